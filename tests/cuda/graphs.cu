// Graphs, built by hand and by capture.
#include "check.h"

#include <atomic>
#include <cooperative_groups.h>
#include <cstdlib>
#include <unistd.h>

#if CUDART_VERSION >= 13000
#define NO_EDGE_DATA nullptr,
#else
#define NO_EDGE_DATA
#endif

__managed__ int number;
__global__ void append(int digit) { number = 10 * number + digit; }
__global__ void append_from(const int *digit) { number = 10 * number + *digit % 10; }
__global__ void count_down(cudaGraphConditionalHandle handle) { cudaGraphSetConditional(handle, --number > 3); }

__global__ void append_shape(int digit) {
    unsigned blocks;
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
    if (!blockIdx.x) number = 100 * digit + 10 * blocks + cooperative_groups::this_grid().is_valid();
}

static cudaStream_t stream, other;
static cudaEvent_t event;

static int result_of(cudaGraphExec_t executable, int start = 0) {
    number = start;
    OK(cudaGraphLaunch(executable, stream)), OK(cudaStreamSynchronize(stream));
    return number;
}

static cudaGraphExec_t instance_of(cudaGraph_t graph, int flags = 0) {
    cudaGraphExec_t executable = nullptr;
    OK(cudaGraphInstantiateWithFlags(&executable, graph, flags));
    return executable;
}

template <class F> static cudaGraph_t captured(F issue, cudaError_t wanted = cudaSuccess) {
    cudaGraph_t graph = nullptr;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    issue();
    GIVES(wanted, cudaStreamEndCapture(stream, &graph));
    CHECK(!graph == !!wanted);
    return graph;
}

static void edges_give_the_order() {
    cudaGraph_t graph, clone;
    cudaGraphNode_t nodes[3], twin;
    int digit;
    void *arguments[] = {&digit};
    cudaKernelNodeParams kernel = {(void *)append, 1, 1, 0, arguments};
    OK(cudaGraphCreate(&graph, 0));
    for (digit = 1; digit <= 3; digit++) OK(cudaGraphAddKernelNode(&nodes[digit - 1], graph, nullptr, 0, &kernel));
    OK(cudaGraphAddDependencies(graph, nodes + 1, nodes, NO_EDGE_DATA 2));
    GIVES(cudaErrorInvalidValue, cudaGraphAddDependencies(graph, nodes + 1, nodes, NO_EDGE_DATA 1));
    cudaGraphExec_t executable = instance_of(graph);
    CHECK(result_of(executable) == 321);
    digit = 7;
    OK(cudaGraphExecKernelNodeSetParams(executable, nodes[0], &kernel)), OK(cudaGraphNodeSetEnabled(executable, nodes[1], 0));
    CHECK(result_of(executable) == 37);

    OK(cudaGraphClone(&clone, graph)), OK(cudaGraphNodeFindInClone(&twin, nodes[2], clone)), OK(cudaGraphDestroyNode(twin));
    CHECK(result_of(instance_of(clone)) == 21);
    OK(cudaGraphAddDependencies(graph, nodes, nodes + 2, NO_EDGE_DATA 1));
    GIVES(cudaErrorInvalidValue, cudaGraphInstantiateWithFlags(&executable, graph, 0)); // a cycle
    OK(cudaGraphDestroy(graph));
    CHECK(result_of(executable) == 37);
}

static void capture_forks_joins_and_updates() {
    auto diamond = [](int digit) {
        return captured([=] {
            append<<<1, 1, 0, stream>>>(1);
            OK(cudaEventRecord(event, stream)), OK(cudaStreamWaitEvent(other, event));
            append<<<1, 1, 0, other>>>(digit);
            OK(cudaLaunchHostFunc(stream, [](void *) {}, nullptr));
            OK(cudaEventRecord(event, other)), OK(cudaStreamWaitEvent(stream, event));
            append<<<1, 1, 0, stream>>>(3);
        });
    };
    number = 0;
    cudaGraph_t graph = diamond(2);
    size_t edges = 0;
    OK(cudaDeviceSynchronize()), OK(cudaGraphGetEdges(graph, nullptr, nullptr, NO_EDGE_DATA & edges));
    CHECK(number == 0 && edges == 4);
    cudaGraphExec_t executable = instance_of(graph);
    cudaGraphExecUpdateResultInfo info;
    OK(cudaGraphExecUpdate(executable, diamond(5), &info));
    cudaGraph_t twice = captured([=] { OK(cudaGraphLaunch(executable, stream)), OK(cudaGraphLaunch(executable, stream)); });
    CHECK(result_of(instance_of(twice)) == 153153);
    GIVES(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(executable, twice, &info));
    CHECK(info.result == cudaGraphExecUpdateErrorTopologyChanged && result_of(executable) == 153);
}

static void capture_has_rules() {
    void *pointer;
    captured([] { GIVES(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(stream)); }, cudaErrorStreamCaptureInvalidated);
    captured([&] { GIVES(cudaErrorStreamCaptureUnsupported, cudaMalloc(&pointer, 1)); }, cudaErrorStreamCaptureInvalidated);
    captured([] { GIVES(cudaErrorStreamCaptureImplicit, cudaEventRecord(event, cudaStreamLegacy)); }, cudaErrorStreamCaptureInvalidated);
    captured([] {
        OK(cudaEventRecord(event, stream)), OK(cudaStreamWaitEvent(other, event));
        append<<<1, 1, 0, other>>>(1);
    }, cudaErrorStreamCaptureUnjoined);
    GIVES(cudaErrorStreamCaptureUnsupported, cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
    captured([] { GIVES(cudaErrorStreamCaptureUnsupported, cudaStreamAttachMemAsync(stream, &number)); }, cudaErrorStreamCaptureInvalidated);
    captured([&] { GIVES(cudaErrorStreamCaptureImplicit, cudaMallocAsync(&pointer, 1, cudaStreamLegacy)); }, cudaErrorStreamCaptureInvalidated);
    OK(cudaEventRecord(event, other));
    captured([] { GIVES(cudaErrorStreamCaptureUnsupported, cudaEventQuery(event)); }, cudaErrorStreamCaptureInvalidated);
}

static void capture_is_isolated_unless_relaxed() {
    cudaGraph_t graph;
    cudaStreamCaptureStatus status;
    OK(cudaEventRecord(event, other));
    captured([] { GIVES(cudaErrorStreamCaptureIsolation, cudaStreamWaitEvent(stream, event)); }, cudaErrorStreamCaptureInvalidated);
    OK(cudaGraphDestroy(captured([&] {
        OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
        CHECK(cudaGraphDestroy(graph) != cudaSuccess);
    })));
    captured([] {
        void *pointer;
        cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
        OK(cudaThreadExchangeStreamCaptureMode(&mode));
        OK(cudaMalloc(&pointer, 1));
        CHECK(mode == cudaStreamCaptureModeGlobal);
        OK(cudaThreadExchangeStreamCaptureMode(&mode));
    });
}

static cudaGraphNode_t first_node(cudaGraph_t graph) {
    cudaGraphNode_t node = nullptr;
    size_t count = 1;
    OK(cudaGraphGetNodes(graph, &node, &count));
    return node;
}

static void launch_with(cudaLaunchAttribute attribute) {
    cudaLaunchConfig_t config = {4, 1, 0, stream, &attribute, 1};
    OK(cudaLaunchKernelEx(&config, append_shape, 1));
}

// `shape` is what append_shape makes of the attribute.
static void a_kernel_node_keeps(cudaLaunchAttribute attribute, int shape) {
    cudaGraph_t graph = captured([=] { launch_with(attribute); }), clone;
    cudaGraphExec_t executable = instance_of(graph);
    cudaGraphNode_t node = first_node(graph), plain;
    int digit = 2;
    void *arguments[] = {&digit};
    cudaKernelNodeParams kernel = {(void *)append_shape, 4, 1, 0, arguments};
    OK(cudaGraphExecKernelNodeSetParams(executable, node, &kernel));
    CHECK(result_of(executable) == 200 + shape);
    digit = 3;
    OK(cudaGraphKernelNodeSetParams(node, &kernel));
    OK(cudaGraphClone(&clone, graph));
    CHECK(result_of(instance_of(clone)) == 300 + shape);
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&plain, graph, nullptr, 0, &kernel));
    OK(cudaGraphKernelNodeCopyAttributes(plain, node));
    CHECK(result_of(instance_of(graph)) == 300 + shape);

    cudaGraphNodeParams generic = {cudaGraphNodeTypeKernel};
    generic.kernel = {(void *)append_shape, 4, 1, 0, arguments};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddNode(&node, graph, nullptr, NO_EDGE_DATA 0, &generic));
    OK(cudaGraphKernelNodeSetAttribute(node, attribute.id, &attribute.val));
    digit = 4;
    OK(cudaGraphNodeSetParams(node, &generic));
    CHECK(result_of(executable = instance_of(graph)) == 400 + shape);
    digit = 5;
    OK(cudaGraphExecNodeSetParams(executable, node, &generic));
    CHECK(result_of(executable) == 500 + shape);
}

static void a_child_graph_is_updated() {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphNodeParams child = {cudaGraphNodeTypeGraph};
    child.graph.graph = captured([] { append<<<1, 1, 0, stream>>>(1); });
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddNode(&node, graph, nullptr, NO_EDGE_DATA 0, &child));
    cudaGraphExec_t executable = instance_of(graph);
    OK(cudaGraphExecChildGraphNodeSetParams(executable, node, captured([] { append<<<1, 1, 0, stream>>>(2); })));
    GIVES(cudaErrorInvalidValue, cudaGraphExecChildGraphNodeSetParams(executable, node, captured([] {})));
    CHECK(result_of(executable) == 2);
    CHECK(result_of(instance_of(graph)) == 1);
}

static void kernel_nodes_have_attributes() {
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension}, cooperative = {cudaLaunchAttributeCooperative};
    cluster.val.clusterDim = {2, 1, 1};
    cooperative.val.cooperative = 1;
    a_kernel_node_keeps(cluster, 20);
    a_kernel_node_keeps(cooperative, 11);

    cudaGraph_t graph = captured([=] { launch_with(cluster); });
    cudaGraphExec_t executable = instance_of(graph);
    cudaGraphExecUpdateResultInfo info;
    GIVES(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(executable, captured([=] { launch_with(cooperative); }), &info));
    CHECK(info.result == cudaGraphExecUpdateErrorAttributesChanged);
    cudaKernelNodeParams kernel;
    OK(cudaGraphKernelNodeGetParams(first_node(graph), &kernel));
    kernel.gridDim = 3;
    GIVES(cudaErrorInvalidClusterSize, cudaGraphExecKernelNodeSetParams(executable, first_node(graph), &kernel));
    OK(cudaGraphKernelNodeSetParams(first_node(graph), &kernel));
    GIVES(cudaErrorInvalidClusterSize, cudaGraphInstantiateWithFlags(&executable, graph, 0));

    cudaLaunchAttributeValue urgent = {}, plain = {}, kept = {};
    urgent.priority = -2;
    OK(cudaStreamSetAttribute(stream, cudaStreamAttributePriority, &urgent));
    graph = captured([] { append<<<1, 1, 0, stream>>>(1); });
    OK(cudaStreamSetAttribute(stream, cudaStreamAttributePriority, &plain));
    OK(cudaGraphKernelNodeGetAttribute(first_node(graph), cudaKernelNodeAttributePriority, &kept));
    CHECK(kept.priority == -2);
    OK(cudaGraphDebugDotPrint(graph, "graph.dot", 0));
    CHECK(!system("grep -q _Z6appendi graph.dot"));
}

static void edges_have_data() {
#if CUDART_VERSION >= 13000
    cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaGraph_t graph;
    OK(cudaGraphClone(&graph, captured([=] {
        append<<<1, 1, 0, stream>>>(1);
        launch_with(overlap);
    })));
    cudaGraphNode_t from, to, empty;
    cudaGraphEdgeData data = {};
    size_t count = 1;
    GIVES(cudaErrorLossyQuery, cudaGraphGetEdges(graph, &from, &to, nullptr, &count));
    OK(cudaGraphGetEdges(graph, &from, &to, &data, &count));
    CHECK(data.type == cudaGraphDependencyTypeProgrammatic && data.from_port == cudaGraphKernelNodePortProgrammatic);
    GIVES(cudaErrorInvalidValue, cudaGraphRemoveDependencies(graph, &from, &to, nullptr, 1));
    OK(cudaGraphRemoveDependencies(graph, &from, &to, &data, 1));
    OK(cudaGraphAddEmptyNode(&empty, graph, nullptr, 0));
    GIVES(cudaErrorInvalidValue, cudaGraphAddDependencies(graph, &from, &empty, &data, 1));
#endif
}

static void copies_and_fills_change_only_so_far() {
    char *device, host[8];
    cudaGraphExecUpdateResultInfo info;
    OK(cudaMalloc(&device, 64));
    auto copying = [=](char *to) { return captured([=] { OK(cudaMemcpyAsync(to, device, 8, cudaMemcpyDefault, stream)); }); };
    cudaGraph_t graph = copying(device + 8), to_host = copying(host);
    cudaGraphExec_t executable = instance_of(graph);
    OK(cudaGraphExecUpdate(executable, copying(device + 16), &info));
    GIVES(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(executable, to_host, &info));
    CHECK(info.result == cudaGraphExecUpdateErrorParametersChanged && info.errorNode == first_node(to_host));
    GIVES(cudaErrorInvalidValue, cudaGraphExecMemcpyNodeSetParams1D(executable, first_node(graph), device + 8, device, 0, cudaMemcpyDefault));

    graph = captured([=] { OK(cudaMemset2DAsync(device, 8, 1, 4, 2, stream)); });
    executable = instance_of(graph);
    cudaMemsetParams moved = {device + 16, 8, 2, 1, 4, 2}, wider = {device, 8, 1, 1, 6, 2};
    OK(cudaGraphExecMemsetNodeSetParams(executable, first_node(graph), &moved));
    GIVES(cudaErrorInvalidValue, cudaGraphExecMemsetNodeSetParams(executable, first_node(graph), &wider));
}

static void graphs_that_allocate_have_rules() {
    void *own, *foreign;
    cudaGraph_t other_graph;
    cudaGraphNode_t node;
    OK(cudaMalloc(&foreign, 4));
    cudaGraph_t graph = captured([&] {
        OK(cudaMallocAsync(&own, 4, stream));
        OK(cudaFreeAsync(own, stream));
    });
    cudaGraphExec_t first = instance_of(graph), second;
    GIVES(cudaErrorNotSupported, cudaGraphInstantiateWithFlags(&second, graph, 0));
    OK(cudaGraphExecDestroy(first));
    instance_of(graph);
    GIVES(cudaErrorNotSupported, cudaGraphClone(&other_graph, graph));
    OK(cudaGraphCreate(&other_graph, 0));
    GIVES(cudaErrorNotSupported, cudaGraphAddChildGraphNode(&node, other_graph, nullptr, 0, graph));
    GIVES(cudaErrorInvalidValue, cudaGraphAddMemFreeNode(&node, other_graph, nullptr, 0, own));
    GIVES(cudaErrorInvalidValue, cudaGraphAddMemFreeNode(&node, other_graph, nullptr, 0, foreign));
    GIVES(cudaErrorInvalidValue, cudaGraphDestroyNode(first_node(graph)));

    // A launch that is refused runs none of its nodes.
    first = instance_of(captured([&] {
        append<<<1, 1, 0, stream>>>(1);
        OK(cudaMallocAsync(&own, 4, stream));
    }));
    result_of(first);
    GIVES(cudaErrorInvalidValue, cudaGraphLaunch(first, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(number == 1);

    OK(cudaGraphAddMemFreeNode(&node, other_graph, nullptr, 0, own));
    GIVES(cudaErrorInvalidValue, cudaGraphAddMemFreeNode(&node, other_graph, nullptr, 0, own));
    result_of(instance_of(other_graph));
    CHECK(result_of(first) == 1);
}

static void instantiation_has_rules() {
    cudaGraph_t graph = captured([] { OK(cudaLaunchHostFunc(stream, [](void *) {}, nullptr)); });
    cudaGraphExec_t executable;
    cudaGraphInstantiateParams for_device = {cudaGraphInstantiateFlagDeviceLaunch}, uploading = {cudaGraphInstantiateFlagUpload, stream};
    unsigned long long flags;
    GIVES(cudaErrorInvalidValue, cudaGraphInstantiateWithParams(&executable, graph, &for_device));
    CHECK(for_device.result_out == cudaGraphInstantiateNodeOperationNotSupported && for_device.errNode_out == first_node(graph));
    OK(cudaGraphInstantiateWithParams(&executable, graph, &uploading));
    OK(cudaGraphExecGetFlags(executable, &flags));
    CHECK(!flags);
}

static void graphs_allocate() {
    int *digit;
    cudaGraph_t graph = captured([&] {
        OK(cudaMallocAsync(&digit, sizeof *digit, stream)), OK(cudaMemsetAsync(digit, 1, sizeof *digit, stream));
        append_from<<<1, 1, 0, stream>>>(digit);
    });
    cudaGraphExec_t executable = instance_of(graph);
    CHECK(result_of(executable) == 0x01010101 % 10);
    GIVES(cudaErrorInvalidValue, cudaGraphLaunch(executable, stream)); // it has not been freed
    OK(cudaFree(digit)), OK(cudaGraphExecDestroy(executable));
    executable = instance_of(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
    CHECK(result_of(executable) == 9 && result_of(executable, 1) == 19);
}

static void a_condition_loops() {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    loop.conditional.type = cudaGraphCondTypeWhile, loop.conditional.size = 1;
    OK(cudaGraphAddNode(&node, graph, nullptr, NO_EDGE_DATA 0, &loop));
    OK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    count_down<<<1, 1, 0, stream>>>(loop.conditional.handle);
    OK(cudaStreamEndCapture(stream, nullptr));
    cudaGraphExec_t executable = instance_of(graph);
    CHECK(result_of(executable, 10) == 3 && result_of(executable, 0) == -1);
    GIVES(cudaErrorNotSupported, cudaGraphClone(&graph, graph));

    int pageable;
    cudaGraph_t body = loop.conditional.phGraph_out[0];
    GIVES(cudaErrorInvalidValue, cudaGraphAddNode(&node, graph, nullptr, NO_EDGE_DATA 0, &loop)); // its handle is taken
    OK(cudaGraphAddMemcpyNode1D(&node, body, nullptr, 0, &pageable, &number, sizeof pageable, cudaMemcpyDefault));
    GIVES(cudaErrorInvalidValue, cudaGraphInstantiateWithFlags(&executable, graph, 0));
}

static void a_user_object_ends_with_its_last_graph() {
    static std::atomic<bool> has_ended;
    cudaGraph_t graph;
    cudaUserObject_t object;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaUserObjectCreate(&object, nullptr, [](void *) { has_ended = true; }, 1, cudaUserObjectNoDestructorSync));
    OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    cudaGraphExec_t executable = instance_of(graph);
    OK(cudaGraphDestroy(graph)), result_of(executable);
    CHECK(!has_ended);
    OK(cudaGraphExecDestroy(executable));
    while (!has_ended) usleep(100);
}

int main() {
    OK(cudaStreamCreate(&stream)), OK(cudaStreamCreate(&other)), OK(cudaEventCreate(&event));
    edges_give_the_order();
    capture_forks_joins_and_updates();
    capture_has_rules();
    capture_is_isolated_unless_relaxed();
    kernel_nodes_have_attributes();
    a_child_graph_is_updated();
    edges_have_data();
    copies_and_fills_change_only_so_far();
    instantiation_has_rules();
    graphs_allocate();
    graphs_that_allocate_have_rules();
    a_condition_loops();
    a_user_object_ends_with_its_last_graph();
    return verdict();
}
