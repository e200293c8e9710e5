// Executable graphs. A launch issues the nodes to the stream one after another, which is one of the
// orders that their edges allow.
#include "runtime/cuda/code/code.h"
#include "runtime/cuda/order/graphs.h"

enum { KNOWN_FLAGS = 15 };

// What the device runs by itself cannot involve the host, arrays, events or allocation.
static bool is_allowed(const Node *node, bool is_for_device, bool is_in_condition) {
    int type = node_type(node);
    if (!is_for_device && !is_in_condition) return true;
    if (type == cudaGraphNodeTypeMemcpy) return !needs_host_or_array(node->work);
    if (type <= cudaGraphNodeTypeMemset || type == cudaGraphNodeTypeGraph ||
        type == cudaGraphNodeTypeEmpty)
        return true;
    return !is_for_device && type == cudaGraphNodeTypeConditional;
}

static CudaError check_nodes(const Graph *graph, bool is_in_condition,
                             CudaGraphInstantiateParams *p) {
    EACH (each, graph->nodes) {
        Node *node = p->errNode_out = *each;
        if (!is_allowed(node, p->flags & cudaGraphInstantiateFlagDeviceLaunch, is_in_condition)) {
            p->result_out = cudaGraphInstantiateNodeOperationNotSupported;
            return cudaErrorInvalidValue;
        }
        if (node_type(node) == cudaGraphNodeTypeKernel) TRY(report_kernel_work_refusal(node->work));
        EACH (body, node->bodies)
            TRY(check_nodes(*body,
                            is_in_condition || node_type(node) == cudaGraphNodeTypeConditional, p));
    }
    p->errNode_out = NULL;
    return cudaSuccess;
}

static CudaError instantiate_with(Graph **executable, Graph *graph, CudaGraphInstantiateParams *p) {
    REQUIRE(p);
    p->errNode_out = NULL;
    p->result_out = cudaGraphInstantiateError;
    REQUIRE(executable && exists(graph, GRAPH) && p->flags <= KNOWN_FLAGS);
    REQUIRE(!(p->flags & cudaGraphInstantiateFlagDeviceLaunch) ||
            (graph->nodes.count && !(p->flags & cudaGraphInstantiateFlagAutoFreeOnLaunch)));
    REQUIRE_OR(cudaErrorIllegalState, !is_being_captured(graph));
    REQUIRE_OR(cudaErrorNotSupported, !graph->twin);
    if (p->flags & cudaGraphInstantiateFlagUpload) TRY(find_stream(&(Stream *){p->uploadStream}));
    TRY(check_nodes(graph, false, p));
    CudaError error = graph_copy(executable, graph, EXECUTABLE);
    if (error == cudaErrorInvalidValue) p->result_out = cudaGraphInstantiateInvalidStructure;
    TRY(error);
    (*executable)->flags = p->flags & ~(uint64_t)cudaGraphInstantiateFlagUpload;
    if (graph->has_memory_nodes) {
        graph->twin = *executable;
        (*executable)->twin = graph;
    }
    return GIVE(&p->result_out, cudaGraphInstantiateSuccess);
}

static CudaError instantiate(Graph **executable, Graph *graph, uint64_t flags) {
    REQUIRE(!(flags & cudaGraphInstantiateFlagUpload));
    return instantiate_with(executable, graph, &(CudaGraphInstantiateParams){flags});
}

// The first revisions give the node that is at fault, and have room for a log.
static CudaError instantiate_with_log(Graph **executable, Graph *graph, Node **culprit, char *log,
                                      size_t room) {
    CudaGraphInstantiateParams parameters = {0};
    CudaError error = instantiate_with(executable, graph, &parameters);
    if (culprit) *culprit = parameters.errNode_out;
    if (log && room) *log = 0;
    return error;
}

CudaError executable_node(Node **node, const Graph *executable) {
    REQUIRE(exists(executable, EXECUTABLE) && exists(*node, NODE));
    return IF_VALID(*node = graph_find_copy(executable, (*node)->id), cudaSuccess);
}

static CudaError issue_graph(const Graph *graph, Stream *stream, bool uses_priorities);

static CudaError issue_node(const Node *node, Stream *stream, bool uses_priorities) {
    int type = node_type(node);
    if (type == cudaGraphNodeTypeGraph)
        return issue_graph(node->bodies.items[0], stream, uses_priorities);
    if (type == cudaGraphNodeTypeMemAlloc) TRY(free_if_live(node->work, stream));
    Made made = type == cudaGraphNodeTypeConditional ? conditional_launch(node, stream)
                                                     : retained(node->work);
    CudaError error = THEN(made.error, stream_issue(stream, made.work));
    work_release(made.work);
    if (!error && type == cudaGraphNodeTypeKernel && uses_priorities)
        task_set_priority(stream->last, clamp_priority(kernel_work_priority(node->work)));
    return error;
}

// Conditions get their defaults first, and everything that the graph keeps is held until the end.
static CudaError issue_graph(const Graph *graph, Stream *stream, bool uses_priorities) {
    EACH (keepsake, graph->keepsakes) TRY(stream_issue(stream, *keepsake));
    EACH (node, graph->nodes)
        if (!(*node)->is_disabled) TRY(issue_node(*node, stream, uses_priorities));
    EACH (keepsake, graph->keepsakes) TRY(stream_append(stream, *keepsake, NULL, false));
    return cudaSuccess;
}

// Nothing of the graph runs while what its last launch allocated is still there.
static CudaError check_freed(const Graph *executable) {
    if (!executable->has_memory_nodes ||
        executable->flags & cudaGraphInstantiateFlagAutoFreeOnLaunch)
        return cudaSuccess;
    EACH (node, executable->nodes)
        REQUIRE(node_type(*node) != cudaGraphNodeTypeMemAlloc ||
                !is_live_graph_memory((*node)->work));
    return cudaSuccess;
}

static CudaError launch(Graph *executable, Stream *stream) {
    wait_for_room();
    REQUIRE(exists(executable, EXECUTABLE) && !executable->owner);
    TRY(find_stream(&stream));
    TRY(check_legacy_use(stream));
    if (stream->capture) return capture_graph(stream, executable);
    TRY(check_freed(executable));
    TRY(stream_append(stream, NULL, executable->last_launch, false));
    bool uses_priorities = setting("CUDA_GRAPHS_USE_NODE_PRIORITY",
                                   !!(executable->flags & cudaGraphInstantiateFlagUseNodePriority));
    CudaError error = issue_graph(executable, stream, uses_priorities);
    task_release(executable->last_launch);
    executable->last_launch = task_retain(stream->last);
    return THEN(error, block_if_asked(stream));
}

#define OF_EXECUTABLE(...) IF_VALID(exists(executable, EXECUTABLE), __VA_ARGS__)

// clang-format off
BOTH(cuGraphInstantiateWithFlags, cudaGraphInstantiateWithFlags,
     (Graph **executable, Graph *graph, uint64_t flags), instantiate(executable, graph, flags))
RUNTIME(cudaGraphInstantiate, (Graph **executable, Graph *graph, uint64_t flags),
        instantiate(executable, graph, flags))
REVISED_DRIVER(cuGraphInstantiate,
               (Graph **executable, Graph *graph, Node **culprit, char *log, size_t room),
               instantiate_with_log(executable, graph, culprit, log, room))
BOTH_PTSZ(cuGraphInstantiateWithParams, cudaGraphInstantiateWithParams,
          (Graph **executable, Graph *graph, CudaGraphInstantiateParams *parameters),
          instantiate_with(executable, graph, parameters))
#define GRAPH_LAUNCH(name, is_runtime)                                                      \
    LAUNCH_POINT(name, is_runtime, (Graph *executable, Stream *stream), report_refusal_of, \
                 "a graph", launch(executable, stream))
GRAPH_LAUNCH(cuGraphLaunch, false)
GRAPH_LAUNCH(cudaGraphLaunch, true)
BOTH_PTSZ(cuGraphUpload, cudaGraphUpload, (Graph *executable, Stream *stream),
          OF_EXECUTABLE(find_stream(&stream)))
BOTH(cuGraphExecDestroy, cudaGraphExecDestroy, (Graph *executable),
     OF_EXECUTABLE(destroy_handle(executable, EXECUTABLE)))
BOTH(cuGraphExecGetFlags, cudaGraphExecGetFlags, (Graph *executable, uint64_t *flags),
     OF_EXECUTABLE(GIVE(flags, executable->flags)))
