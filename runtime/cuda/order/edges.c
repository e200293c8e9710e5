// The edges of graphs, and their data.
#include "runtime/cuda/order/graphs.h"

bool has_edge_data(Dependencies list) {
    for (size_t i = 0; i < list.count; i++)
        if (!are_same_edges(edge_data_at(list, i), (CudaGraphEdgeData){0})) return true;
    return false;
}

CudaGraphEdgeData edge_data_from(Dependencies list, const Node *node) {
    return edge_data_at(list, find_pointer((void **)list.items, list.count, node));
}

// The room of the data doubles with that of the nodes.
CudaError add_dependency(Dependencies *list, Node *node, CudaGraphEdgeData data) {
    if (!list->count || is_power_of_two(list->count)) {
        CudaGraphEdgeData *longer = reallocarray(list->data, MAX(2 * list->count, 1), sizeof data);
        REQUIRE_MEMORY(longer);
        list->data = longer;
    }
    list->data[list->count] = data;
    REQUIRE_MEMORY(APPEND(*list, node));
    return cudaSuccess;
}

// Two different edges from one node become a full dependency, which implies both.
CudaError merge_dependencies(Dependencies *list, Dependencies more) {
    for (size_t i = 0; i < more.count; i++) {
        size_t at = find_pointer((void **)list->items, list->count, more.items[i]);
        if (at == list->count)
            TRY(add_dependency(list, more.items[i], edge_data_at(more, i)));
        else if (!are_same_edges(list->data[at], edge_data_at(more, i)))
            list->data[at] = (CudaGraphEdgeData){0};
    }
    return cudaSuccess;
}

void remove_dependency(Dependencies *list, const Node *node) {
    size_t at = find_pointer((void **)list->items, list->count, node);
    if (REMOVE(*list, node))
        memmove(list->data + at, list->data + at + 1, (list->count - at) * sizeof *list->data);
}

void free_dependencies(Dependencies *list) {
    free(list->items);
    free(list->data);
    *list = (Dependencies){0};
}

// Only kernels have further ports, and only two kernels can have a programmatic dependency.
CudaError check_edge(const Node *from, const Node *to, CudaGraphEdgeData data) {
    REQUIRE(data.from_port <= cudaGraphKernelNodePortLaunchCompletion && !data.to_port &&
            data.type <= cudaGraphDependencyTypeProgrammatic);
    REQUIRE((!data.from_port && !data.type) || node_type(from) == cudaGraphNodeTypeKernel);
    REQUIRE(!data.type || !to || node_type(to) == cudaGraphNodeTypeKernel);
    return cudaSuccess;
}

static bool is_node_of(const Node *node, const Graph *graph) {
    return exists(node, NODE) && node->graph == graph;
}

CudaError add_edge(Graph *graph, Node *from, Node *to, CudaGraphEdgeData data) {
    REQUIRE(is_node_of(from, graph) && is_node_of(to, graph) && from != to &&
            !CONTAINS(to->before, from));
    TRY(check_edge(from, to, data));
    TRY(add_dependency(&to->before, from, data));
    if (APPEND(from->after, to)) return cudaSuccess;
    to->before.count--;
    return cudaErrorMemoryAllocation;
}

static CudaError remove_edge(Graph *graph, Node *from, Node *to, CudaGraphEdgeData data) {
    REQUIRE(!graph->has_memory_nodes && is_node_of(from, graph) && is_node_of(to, graph));
    REQUIRE(CONTAINS(to->before, from) && are_same_edges(edge_data_from(to->before, from), data));
    remove_dependency(&to->before, from);
    REMOVE(from->after, to);
    return cudaSuccess;
}

static CudaError change_edges(Graph *graph, Dependencies from, Node *const *to, bool adds) {
    REQUIRE(exists(graph, GRAPH) && ((from.items && to) || !from.count));
    for (size_t i = 0; i < from.count; i++)
        TRY((adds ? add_edge : remove_edge)(graph, from.items[i], to[i], edge_data_at(from, i)));
    return cudaSuccess;
}

CudaError give_nodes(Nodes nodes, Node **out, size_t *count) {
    REQUIRE(count);
    for (size_t i = 0; out && i < *count; i++) out[i] = i < nodes.count ? nodes.items[i] : NULL;
    return GIVE(count, out ? MIN(*count, nodes.count) : nodes.count);
}

static CudaError give_dependencies(Dependencies list, Node **out, CudaGraphEdgeData *data,
                                   size_t *count) {
    REQUIRE(count && (out || !data));
    if (out) list.count = MIN(list.count, *count);
    REQUIRE_OR(cudaErrorLossyQuery, !out || data || !has_edge_data(list));
    for (size_t i = 0; data && i < *count; i++)
        data[i] = i < list.count ? list.data[i] : (CudaGraphEdgeData){0};
    return give_nodes((Nodes){list.items, list.count}, out, count);
}

static CudaError give_dependents(const Node *node, Node **out, CudaGraphEdgeData *data,
                                 size_t *count) {
    Dependencies list = {0};
    CudaError error = cudaSuccess;
    EACH (later, node->after)
        error = THEN(error, add_dependency(&list, *later, edge_data_from((*later)->before, node)));
    error = THEN(error, give_dependencies(list, out, data, count));
    free_dependencies(&list);
    return error;
}

static CudaError list_edges(const Graph *graph, Dependencies *starts, Nodes *ends) {
    EACH (node, graph->nodes) {
        Dependencies before = (*node)->before;
        for (size_t i = 0; i < before.count; i++) {
            TRY(add_dependency(starts, before.items[i], before.data[i]));
            REQUIRE_MEMORY(APPEND(*ends, *node));
        }
    }
    return cudaSuccess;
}

static CudaError give_edges(const Graph *graph, Node **from, Node **to, CudaGraphEdgeData *data,
                            size_t *count) {
    REQUIRE(exists(graph, GRAPH) && count && !from == !to);
    Dependencies starts = {0};
    Nodes ends = {0};
    size_t room = from ? *count : 0;
    CudaError error = list_edges(graph, &starts, &ends);
    error = THEN(error, give_dependencies(starts, from, data, &room));
    error = THEN(error, give_nodes(ends, to, count));
    free_dependencies(&starts);
    free(ends.items);
    return error;
}

// clang-format off
// The second revision of each of these takes the data of edges, between `front` and `back`.
#define WITH_EDGES(name, front, back, call)                     \
    BOTH(cu##name, cuda##name##_v1, (UNWRAPPED front, back), ({ \
             CudaGraphEdgeData *data = NULL;                    \
             call;                                              \
         }))                                                    \
    BOTH(cu##name##_v2, cuda##name##_v2, (UNWRAPPED front, CudaGraphEdgeData *data, back), call)
WITH_EDGES(GraphGetEdges, (Graph *graph, Node **from, Node **to), size_t *count,
           give_edges(graph, from, to, data, count))
WITH_EDGES(GraphNodeGetDependencies, (Node *node, Node **nodes), size_t *count,
           IF_VALID(exists(node, NODE), give_dependencies(node->before, nodes, data, count)))
WITH_EDGES(GraphNodeGetDependentNodes, (Node *node, Node **nodes), size_t *count,
           IF_VALID(exists(node, NODE), give_dependents(node, nodes, data, count)))
WITH_EDGES(GraphAddDependencies, (Graph *graph, Node *const *from, Node *const *to), size_t count,
           change_edges(graph, given_dependencies(from, data, count), to, true))
WITH_EDGES(GraphRemoveDependencies, (Graph *graph, Node *const *from, Node *const *to),
           size_t count, change_edges(graph, given_dependencies(from, data, count), to, false))
