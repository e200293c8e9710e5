// What may change in an executable graph, and updating one from another graph.
#include "runtime/cuda/code/code.h"
#include "runtime/cuda/order/graphs.h"

// These give the result of an update.

static int compare_kernels(const Work *old, const Work *fresh, uint64_t flags) {
    if (kernel_work_context(old) != kernel_work_context(fresh) ||
        (uses_dynamic_parallelism(fresh) && !uses_dynamic_parallelism(old)))
        return cudaGraphExecUpdateErrorUnsupportedFunctionChange;
    if (is_cooperative(old) != is_cooperative(fresh) ||
        (flags & cudaGraphInstantiateFlagUseNodePriority &&
         kernel_work_priority(old) != kernel_work_priority(fresh)))
        return cudaGraphExecUpdateErrorAttributesChanged;
    return kernel_work_refusal(fresh) ? cudaGraphExecUpdateErrorParametersChanged
                                      : cudaGraphExecUpdateSuccess;
}

static int compare_work(const Work *old, const Work *fresh, uint64_t flags) {
    int type = old->type->node_type;
    if (type != fresh->type->node_type) return cudaGraphExecUpdateErrorNodeTypeChanged;
    if (type == cudaGraphNodeTypeKernel) return compare_kernels(old, fresh, flags);
    bool is_allowed = type == cudaGraphNodeTypeMemcpy        ? can_update_copy(old, fresh)
                      : type == cudaGraphNodeTypeMemset      ? can_update_fill(old, fresh)
                      : type == cudaGraphNodeTypeConditional ? can_update_conditional(old, fresh)
                                                             : true;
    return is_allowed ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorParametersChanged;
}

// The nodes at fault, by their ids in the graph that the program gave.
typedef struct {
    uint64_t node, from;
} Culprits;

static int compare_edges(Dependencies old, Dependencies fresh, Culprits *culprits) {
    if (old.count != fresh.count) return cudaGraphExecUpdateErrorTopologyChanged;
    for (size_t i = 0; i < old.count; i++) {
        if (old.items[i]->mark == fresh.items[i]->mark &&
            are_same_edges(old.data[i], fresh.data[i]))
            continue;
        culprits->from = fresh.items[i]->origin;
        return cudaGraphExecUpdateErrorTopologyChanged;
    }
    return cudaGraphExecUpdateSuccess;
}

// Both graphs are sorted, so the same topology puts the same nodes in the same places.
static int compare(const Graph *old, const Graph *fresh, uint64_t flags, Culprits *culprits) {
    if (old->nodes.count != fresh->nodes.count) return cudaGraphExecUpdateErrorTopologyChanged;
    for (size_t i = 0; i < old->nodes.count; i++)
        old->nodes.items[i]->mark = fresh->nodes.items[i]->mark = i;
    for (size_t i = 0; i < old->nodes.count; i++) {
        const Node *a = old->nodes.items[i], *b = fresh->nodes.items[i];
        culprits->node = b->origin;
        TRY(compare_edges(a->before, b->before, culprits));
        TRY(compare_work(a->work, b->work, flags));
        if (a->bodies.count != b->bodies.count) return cudaGraphExecUpdateErrorParametersChanged;
        for (size_t j = 0; j < a->bodies.count; j++)
            TRY(compare(a->bodies.items[j], b->bodies.items[j], flags, culprits));
    }
    culprits->node = 0;
    return cudaGraphExecUpdateSuccess;
}

CudaError check_node_update(const Work *old, const Work *fresh) {
    int type = fresh->type->node_type;
    if (type == cudaGraphNodeTypeKernel) TRY(kernel_work_refusal(fresh));
    if (type == cudaGraphNodeTypeMemcpy) REQUIRE(is_line_copy(old) && is_line_copy(fresh));
    if (type == cudaGraphNodeTypeMemset)
        REQUIRE(fill_work_parameters(fresh)->width && fill_work_parameters(fresh)->height);
    return IF_VALID(!compare_work(old, fresh, 0), cudaSuccess);
}

static void exchange_work(Graph *old, Graph *fresh) {
    Works kept = old->keepsakes;
    old->keepsakes = fresh->keepsakes;
    fresh->keepsakes = kept;
    for (size_t i = 0; i < old->nodes.count; i++) {
        Node *a = old->nodes.items[i], *b = fresh->nodes.items[i];
        Work *work = a->work;
        a->work = b->work;
        b->work = work;
        for (size_t j = 0; j < a->bodies.count; j++)
            exchange_work(a->bodies.items[j], b->bodies.items[j]);
    }
}

static Node *find_node(const Graph *graph, uint64_t id) {
    EACH (node, graph->nodes) {
        Node *found = (*node)->id == id ? *node : NULL;
        EACH (body, (*node)->bodies) found = found ?: find_node(*body, id);
        if (found) return found;
    }
    return NULL;
}

CudaError update_graph(Graph *executable, const Graph *model, CudaGraphExecUpdateResultInfo *info) {
    TRY(GIVE(info, (CudaGraphExecUpdateResultInfo){cudaGraphExecUpdateError}));
    REQUIRE(exists(executable, EXECUTABLE) && exists(model, GRAPH));
    Graph *fresh;
    Culprits culprits = {0};
    TRY(graph_copy(&fresh, model, EXECUTABLE));
    info->result = compare(executable, fresh, executable->flags, &culprits);
    if (info->result) {
        info->errorNode = find_node(model, culprits.node);
        info->errorFromNode = find_node(model, culprits.from);
    } else {
        exchange_work(executable, fresh);
    }
    object_destroy(fresh);
    return info->result ? cudaErrorGraphExecUpdateFailure : cudaSuccess;
}

static CudaError update_as_first(Graph *executable, const Graph *model, Node **culprit,
                                 int *result) {
    CudaGraphExecUpdateResultInfo info;
    CudaError error = update_graph(executable, model, &info);
    if (culprit) *culprit = info.errorNode;
    if (result) *result = info.result;
    return error;
}

// clang-format off
DRIVER(cuGraphExecUpdate, (Graph *executable, Graph *model, Node **culprit, int *result),
       update_as_first(executable, model, culprit, result))
BOTH(cuGraphExecUpdate_v2, cudaGraphExecUpdate,
     (Graph *executable, Graph *model, CudaGraphExecUpdateResultInfo *info),
     update_graph(executable, model, info))
