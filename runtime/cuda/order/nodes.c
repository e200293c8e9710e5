// Each kind of node: adding one, reading it, and changing it in a graph or in an executable one.
#include "runtime/cuda/code/code.h"
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/graphs.h"

static Made empty_work(void) {
    static const WorkType type = {cudaGraphNodeTypeEmpty};
    return MAKE_WORK(Work, &type);
}

CudaError add_child_node(Node **node, Graph *graph, Dependencies before, const Graph *child) {
    static const WorkType type = {cudaGraphNodeTypeGraph};
    Graph *snapshot; // since the child may be the graph itself
    TRY(check_copyable(child));
    TRY(graph_copy(&snapshot, child, GRAPH));
    CudaError error = THEN(graph_add(node, graph, before, MAKE_WORK(Work, &type)),
                           node_add_body(*node, snapshot));
    return object_destroy(snapshot), error;
}

static CudaError replace_work(Node *node, Made made) {
    CudaError error = made.error;
    if (!error && node->graph->object.kind == EXECUTABLE)
        error = check_node_update(node->work, made.work);
    work_release(error ? made.work : node->work);
    return THEN(error, GIVE(&node->work, made.work));
}

// A kernel's attributes are not among its parameters, so they stay.
static CudaError set_parameters(Node *node, const Graph *executable, Work *work) {
    TRY(executable ? executable_node(&node, executable)
                   : IF_VALID(exists(node, NODE), cudaSuccess));
    int type = node_type(node);
    REQUIRE(work && type == work->type->node_type && type != cudaGraphNodeTypeMemAlloc &&
            type != cudaGraphNodeTypeMemFree);
    return replace_work(node, type == cudaGraphNodeTypeKernel
                                  ? kernel_work_with(work, kernel_work_attributes(node->work))
                                  : retained(work));
}

static CudaError set_work(Node *node, const Graph *executable, Made made) {
    CudaError error = THEN(made.error, set_parameters(node, executable, made.work));
    work_release(made.work);
    return error;
}

static bool is_kernel_node(const Node *node) {
    return exists(node, NODE) && node_type(node) == cudaGraphNodeTypeKernel;
}

static CudaError set_attribute(Node *node, int id, const CudaLaunchAttributeValue *value) {
    REQUIRE(is_kernel_node(node) && value);
    TRY(check_attribute(id, value, FOR_NODES));
    AttributeSet set;
    copy_attributes_for(&set, kernel_work_attributes(node->work), FOR_NODES);
    put_attribute(&set, id, value);
    return replace_work(node, kernel_work_with(node->work, attributes_in(&set)));
}

static CudaError get_attribute(const Node *node, int id, CudaLaunchAttributeValue *value) {
    REQUIRE(is_kernel_node(node) && is_attribute_for(id, FOR_NODES));
    return GIVE(value, kernel_work_attribute(node->work, id));
}

static CudaError copy_attributes(Node *to, const Node *from) {
    REQUIRE(is_kernel_node(to) && is_kernel_node(from));
    REQUIRE_OR(cudaErrorDeviceUninitialized,
               kernel_work_context(to->work) == kernel_work_context(from->work));
    return replace_work(to, kernel_work_with(to->work, kernel_work_attributes(from->work)));
}

static CudaError set_child(const Graph *executable, Node *node, const Graph *child) {
    TRY(executable_node(&node, executable));
    REQUIRE(node_type(node) == cudaGraphNodeTypeGraph && exists(child, GRAPH));
    return IF_VALID(
        !update_graph(node->bodies.items[0], child, &(CudaGraphExecUpdateResultInfo){0}),
        cudaSuccess);
}

static Made work_of(CudaGraphNodeParams *p) {
    if (!p) return refused(cudaErrorInvalidValue);
    switch (p->type) {
    case cudaGraphNodeTypeKernel:
        return caller.is_runtime ? kernel_node_work(&p->kernel)
                                 : driver_kernel_node_work(&p->cuKernel);
    case cudaGraphNodeTypeMemcpy:
        return copy_work(caller.is_runtime ? copy_of_runtime(&p->memcpy.copyParams)
                                           : copy_of_driver(&p->cuMemcpy.copyParams));
    case cudaGraphNodeTypeMemset: return fill_node_work(&p->memset);
    case cudaGraphNodeTypeHost: return host_work(&p->host);
    case cudaGraphNodeTypeEmpty: return empty_work();
    case cudaGraphNodeTypeWaitEvent: return event_work(p->eventWait.event, false);
    case cudaGraphNodeTypeEventRecord: return event_work(p->eventRecord.event, true);
    case cudaGraphNodeTypeMemAlloc: return graph_allocation_work(&p->alloc);
    case cudaGraphNodeTypeMemFree: return free_work(p->free.dptr);
    default:
        return refused(IF_VALID((unsigned)p->type <= cudaGraphNodeTypeConditional,
                                NOT_IMPLEMENTED("a graph with a node of this type")));
    }
}

static CudaError add_any(Node **node, Graph *graph, Dependencies before, CudaGraphNodeParams *p) {
    if (p && p->type == cudaGraphNodeTypeConditional)
        return add_conditional_node(node, graph, before, &p->conditional);
    if (!p || p->type != cudaGraphNodeTypeGraph) return graph_add(node, graph, before, work_of(p));
    REQUIRE(exists(p->graph.graph, GRAPH));
    if (p->graph.ownership) return NOT_IMPLEMENTED("a child graph that is moved into its parent");
    TRY(add_child_node(node, graph, before, p->graph.graph));
    return GIVE(&p->graph.graph, (*node)->bodies.items[0]);
}

static CudaError find_switchable(Node **node, const Graph *executable) {
    TRY(executable_node(node, executable));
    return IF_VALID(node_type(*node) <= cudaGraphNodeTypeMemset, cudaSuccess);
}

#define PLACE Node **node, Graph *graph, Node *const *before, size_t count
#define BEFORE given_dependencies(before, NULL, count)
#define ADD(made) graph_add(node, graph, BEFORE, made)
#define OF_TYPE(type, ...) \
    IF_VALID(exists(node, NODE) && node_type(node) == cudaGraphNodeType##type, __VA_ARGS__)
#define IN_EXECUTABLE(made) IF_VALID(executable, set_work(node, executable, made))

// The three calls that take one description of some work.
#define NODE_CALLS(API, add, set, set_in_executable, parameters, made)              \
    API(add, (PLACE, UNWRAPPED parameters), ADD(made))                              \
    API(set, (Node * node, UNWRAPPED parameters), set_work(node, NULL, made))       \
    API(set_in_executable, (Graph * executable, Node * node, UNWRAPPED parameters), \
        IN_EXECUTABLE(made))
#define NAMED_CALLS(API, prefix, name, suffix, ...)        \
    NODE_CALLS(API, prefix##GraphAdd##name##Node##suffix,  \
               prefix##Graph##name##NodeSetParams##suffix, \
               prefix##GraphExec##name##NodeSetParams##suffix, __VA_ARGS__)

// clang-format off
NAMED_CALLS(RUNTIME, cuda, Kernel, , (const CudaKernelNodeParams *p), kernel_node_work(p))
NAMED_CALLS(DRIVER, cu, Kernel, , (const CudaKernelNodeParams *p), kernel_node_work(p))
NAMED_CALLS(DRIVER, cu, Kernel, _v2, (const CuKernelNodeParams *p), driver_kernel_node_work(p))
BOTH(cuGraphKernelNodeGetParams, cudaGraphKernelNodeGetParams,
     (Node *node, CudaKernelNodeParams *p),
     OF_TYPE(Kernel, GIVE(p, kernel_work_parameters(node->work))))
DRIVER(cuGraphKernelNodeGetParams_v2, (Node *node, CuKernelNodeParams *p),
       OF_TYPE(Kernel, GIVE(p, (CuKernelNodeParams){kernel_work_parameters(node->work)})))
BOTH(cuGraphKernelNodeSetAttribute, cudaGraphKernelNodeSetAttribute,
     (Node *node, int id, const CudaLaunchAttributeValue *value),
     set_attribute(node, id, value))
BOTH(cuGraphKernelNodeGetAttribute, cudaGraphKernelNodeGetAttribute,
     (Node *node, int id, CudaLaunchAttributeValue *value), get_attribute(node, id, value))
BOTH(cuGraphKernelNodeCopyAttributes, cudaGraphKernelNodeCopyAttributes, (Node *to, Node *from),
     copy_attributes(to, from))

NAMED_CALLS(RUNTIME, cuda, Memcpy, , (const CudaMemcpy3DParms *p), copy_work(copy_of_runtime(p)))
NAMED_CALLS(RUNTIME, cuda, Memcpy, 1D, (void *to, void *from, size_t bytes, unsigned kind),
            copy_work(linear_copy(to, from, bytes, kind)))
NAMED_CALLS(RUNTIME, cuda, Memcpy, ToSymbol,
            (const void *symbol, void *from, size_t bytes, size_t offset, unsigned kind),
            copy_work(symbol_copy(symbol, offset, from, bytes, kind, true)))
NAMED_CALLS(RUNTIME, cuda, Memcpy, FromSymbol,
            (void *to, const void *symbol, size_t bytes, size_t offset, unsigned kind),
            copy_work(symbol_copy(symbol, offset, to, bytes, kind, false)))
// Two of the driver's three also take a context, which shared addresses make needless.
NAMED_CALLS(DRIVER, cu, Memcpy, , (const CuMemcpy3D *p), copy_work(copy_of_driver(p)))
RUNTIME(cudaGraphMemcpyNodeGetParams, (Node *node, CudaMemcpy3DParms *p),
        OF_TYPE(Memcpy, GIVE(p, copy_for_runtime(node->work))))
DRIVER(cuGraphMemcpyNodeGetParams, (Node *node, CuMemcpy3D *p),
       OF_TYPE(Memcpy, GIVE(p, copy_for_driver(node->work))))

NAMED_CALLS(RUNTIME, cuda, Memset, , (const CudaMemsetParams *p), fill_node_work(p))
NAMED_CALLS(DRIVER, cu, Memset, , (const CudaMemsetParams *p), fill_node_work(p))
BOTH(cuGraphMemsetNodeGetParams, cudaGraphMemsetNodeGetParams, (Node *node, CudaMemsetParams *p),
     OF_TYPE(Memset, GIVE(p, *fill_work_parameters(node->work))))

NAMED_CALLS(RUNTIME, cuda, Host, , (const CudaHostNodeParams *p), host_work(p))
NAMED_CALLS(DRIVER, cu, Host, , (const CudaHostNodeParams *p), host_work(p))
BOTH(cuGraphHostNodeGetParams, cudaGraphHostNodeGetParams, (Node *node, CudaHostNodeParams *p),
     OF_TYPE(Host, GIVE(p, *host_work_parameters(node->work))))

#define EVENT_CALLS(API, prefix, name, type, records)                                              \
    NODE_CALLS(API, prefix##GraphAdd##name##Node, prefix##Graph##name##NodeSetEvent,               \
               prefix##GraphExec##name##NodeSetEvent, (Event *event), event_work(event, records)) \
    API(prefix##Graph##name##NodeGetEvent, (Node *node, Event **event),                          \
        OF_TYPE(type, GIVE(event, event_of_work(node->work))))
EVENT_CALLS(RUNTIME, cuda, EventRecord, EventRecord, true)
EVENT_CALLS(RUNTIME, cuda, EventWait, WaitEvent, false)
EVENT_CALLS(DRIVER, cu, EventRecord, EventRecord, true)
EVENT_CALLS(DRIVER, cu, EventWait, WaitEvent, false)

BOTH(cuGraphAddEmptyNode, cudaGraphAddEmptyNode, (PLACE), ADD(empty_work()))
BOTH(cuGraphAddChildGraphNode, cudaGraphAddChildGraphNode, (PLACE, Graph *child),
     IF_VALID(exists(child, GRAPH), add_child_node(node, graph, BEFORE, child)))
BOTH(cuGraphChildGraphNodeGetGraph, cudaGraphChildGraphNodeGetGraph, (Node *node, Graph **child),
     OF_TYPE(Graph, GIVE(child, node->bodies.items[0])))
BOTH(cuGraphExecChildGraphNodeSetParams, cudaGraphExecChildGraphNodeSetParams,
     (Graph *executable, Node *node, Graph *child), set_child(executable, node, child))
BOTH(cuGraphAddMemAllocNode, cudaGraphAddMemAllocNode, (PLACE, CudaMemAllocNodeParams *p),
     ADD(graph_allocation_work(p)))
BOTH(cuGraphMemAllocNodeGetParams, cudaGraphMemAllocNodeGetParams,
     (Node *node, CudaMemAllocNodeParams *p),
     OF_TYPE(MemAlloc, GIVE(p, *graph_allocation_parameters(node->work))))
BOTH(cuGraphAddMemFreeNode, cudaGraphAddMemFreeNode, (PLACE, void *pointer),
     ADD(free_work(pointer)))
BOTH(cuGraphMemFreeNodeGetParams, cudaGraphMemFreeNodeGetParams, (Node *node, void **pointer),
     OF_TYPE(MemFree, GIVE(pointer, free_work_pointer(node->work))))

BOTH(cuGraphAddNode, cudaGraphAddNode_v1, (PLACE, CudaGraphNodeParams *p),
     add_any(node, graph, BEFORE, p))
BOTH(cuGraphAddNode_v2, cudaGraphAddNode_v2,
     (Node **node, Graph *graph, Node *const *before, const CudaGraphEdgeData *data, size_t count,
      CudaGraphNodeParams *p),
     add_any(node, graph, given_dependencies(before, data, count), p))
BOTH(cuGraphNodeSetParams, cudaGraphNodeSetParams, (Node *node, CudaGraphNodeParams *p),
     set_work(node, NULL, work_of(p)))
BOTH(cuGraphExecNodeSetParams, cudaGraphExecNodeSetParams,
     (Graph *executable, Node *node, CudaGraphNodeParams *p),
     p && p->type == cudaGraphNodeTypeGraph ? set_child(executable, node, p->graph.graph)
                                            : IN_EXECUTABLE(work_of(p)))
BOTH(cuGraphNodeSetEnabled, cudaGraphNodeSetEnabled,
     (Graph *executable, Node *node, unsigned enabled),
     THEN(find_switchable(&node, executable), GIVE(&node->is_disabled, !enabled)))
BOTH(cuGraphNodeGetEnabled, cudaGraphNodeGetEnabled,
     (Graph *executable, Node *node, unsigned *enabled),
     THEN(find_switchable(&node, executable), GIVE(enabled, !node->is_disabled)))
