// Which graphs may allocate and free, and what they may free.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/graphs.h"

static bool allocates(const Graph *graph, const Allocation *allocation) {
    EACH (node, graph->nodes)
        if ((*node)->work == allocation->graph_work) return true;
    return false;
}

static bool frees(const Graph *graph, const Allocation *allocation) {
    EACH (node, graph->nodes)
        if (node_type(*node) == cudaGraphNodeTypeMemFree &&
            free_work_pointer((*node)->work) == allocation->start)
            return true;
    return false;
}

static bool is_memory_work(const Work *work) {
    return work->type->node_type == cudaGraphNodeTypeMemAlloc ||
           work->type->node_type == cudaGraphNodeTypeMemFree;
}

CudaError check_memory_node(const Graph *graph, const Work *work) {
    if (!is_memory_work(work)) return cudaSuccess;
    REQUIRE_OR(cudaErrorNotSupported, !graph->owner);
    if (work->type->node_type == cudaGraphNodeTypeMemAlloc) return cudaSuccess;
    const Allocation *allocation = allocation_at(free_work_pointer(work));
    REQUIRE(allocation && allocation->kind == GRAPH_MEMORY && !allocation->is_freed_by_its_graph);
    REQUIRE(!allocation->is_freed_by_another_graph ||
            (!allocates(graph, allocation) && !frees(graph, allocation)));
    return cudaSuccess;
}

void note_memory_node(Graph *graph, const Work *work) {
    graph->has_memory_nodes |= is_memory_work(work);
    if (work->type->node_type != cudaGraphNodeTypeMemFree) return;
    Allocation *allocation = allocation_at(free_work_pointer(work));
    if (allocates(graph, allocation))
        allocation->is_freed_by_its_graph = true;
    else
        allocation->is_freed_by_another_graph = true;
}
