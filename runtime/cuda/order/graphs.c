// The structure of graphs: making, copying and asking about them and their nodes.
#include "runtime/cuda/order/graphs.h"
#include "runtime/cuda/code/code.h"

static void finish_node(void *object) {
    Node *node = object;
    EACH (other, node->before) REMOVE((*other)->after, node);
    EACH (other, node->after) remove_dependency(&(*other)->before, node);
    EACH (body, node->bodies) object_destroy(*body);
    work_release(node->work);
    free_dependencies(&node->before);
    free(node->after.items);
    free(node->bodies.items);
}

static void finish_graph(void *object) {
    Graph *graph = object;
    EACH (node, graph->nodes) (*node)->before.count = (*node)->after.count = 0;
    EACH (node, graph->nodes) object_destroy(*node);
    EACH (keepsake, graph->keepsakes) work_release(*keepsake);
    task_release(graph->last_launch);
    if (graph->twin) graph->twin->twin = NULL;
    free(graph->nodes.items), free(graph->keepsakes.items);
}

Graph *graph_create(Kind kind) { return object_create(sizeof(Graph), kind, NULL, finish_graph); }

static CudaError destroy_node(Node *node) {
    REQUIRE(exists(node, NODE));
    REMOVE(node->graph->nodes, node);
    object_destroy(node);
    return cudaSuccess;
}

static CudaError append_node(Node **node, Graph *graph, Work *work) {
    REQUIRE_MEMORY(*node = object_create(sizeof **node, NODE, NULL, finish_node));
    (*node)->graph = graph;
    (*node)->id = next_id();
    (*node)->work = retained(work).work;
    return APPEND(graph->nodes, *node) ? cudaSuccess
                                       : (object_destroy(*node), cudaErrorMemoryAllocation);
}

// Only once the node is whole does the caller see it, since `node` may point into `before`.
static CudaError add_work(Node **node, Graph *graph, Dependencies before, Work *work) {
    Node *added;
    REQUIRE(node && exists(graph, GRAPH) && (before.items || !before.count));
    TRY(check_memory_node(graph, work));
    TRY(append_node(&added, graph, work));
    for (size_t i = 0; i < before.count; i++) {
        CudaError error = add_edge(graph, before.items[i], added, edge_data_at(before, i));
        if (error) destroy_node(added);
        TRY(error);
    }
    note_memory_node(graph, work);
    return GIVE(node, added);
}

CudaError graph_add(Node **node, Graph *graph, Dependencies before, Made made) {
    CudaError error = THEN(made.error, add_work(node, graph, before, made.work));
    work_release(made.work);
    return error;
}

static CudaError add_body(Node *node, const Graph *model, Kind kind) {
    Graph *body;
    TRY(graph_copy(&body, model ? model : &(Graph){0}, kind));
    body->owner = node;
    return APPEND(node->bodies, body) ? cudaSuccess
                                      : (object_destroy(body), cudaErrorMemoryAllocation);
}

CudaError node_add_body(Node *node, const Graph *model) {
    return add_body(node, model, node->graph->object.kind);
}

// Puts each node after those that it follows, and otherwise keeps the order in which they came.
static CudaError sort_nodes(Graph *graph) {
    Nodes sorted = {0};
    bool has_room = true;
    EACH (node, graph->nodes)
        if (!((*node)->mark = (*node)->before.count)) has_room &= APPEND(sorted, *node);
    for (size_t i = 0; i < sorted.count; i++)
        EACH (later, sorted.items[i]->after)
            if (!--(*later)->mark) has_room &= APPEND(sorted, *later);
    bool is_whole = sorted.count == graph->nodes.count;
    if (is_whole && sorted.count)
        memcpy(graph->nodes.items, sorted.items, sorted.count * sizeof(Node *));
    free(sorted.items);
    REQUIRE_MEMORY(has_room);
    return IF_VALID(is_whole, cudaSuccess); // or it has a cycle
}

static CudaError copy_contents(Graph *copy, const Graph *graph) {
    EACH (keepsake, graph->keepsakes) {
        REQUIRE_MEMORY(APPEND(copy->keepsakes, *keepsake));
        retained(*keepsake);
    }
    EACH (node, graph->nodes) {
        Node *twin;
        (*node)->mark = copy->nodes.count;
        TRY(append_node(&twin, copy, (*node)->work));
        twin->origin = (*node)->id;
        twin->is_disabled = (*node)->is_disabled;
        EACH (body, (*node)->bodies) TRY(add_body(twin, *body, copy->object.kind));
    }
    EACH (node, graph->nodes) {
        Dependencies before = (*node)->before;
        for (size_t i = 0; i < before.count; i++)
            TRY(add_edge(copy, copy->nodes.items[before.items[i]->mark],
                         copy->nodes.items[(*node)->mark], before.data[i]));
    }
    copy->has_memory_nodes = graph->has_memory_nodes;
    return copy->object.kind == EXECUTABLE ? sort_nodes(copy) : cudaSuccess;
}

CudaError graph_copy(Graph **copy, const Graph *graph, Kind kind) {
    REQUIRE(copy);
    Graph *made = graph_create(kind);
    REQUIRE_MEMORY(made);
    CudaError error = copy_contents(made, graph);
    return error ? (object_destroy(made), error) : GIVE(copy, made);
}

Node *graph_find_copy(const Graph *graph, uint64_t origin) {
    EACH (node, graph->nodes) {
        Node *found = (*node)->origin == origin ? *node : NULL;
        EACH (body, (*node)->bodies) found = found ? found : graph_find_copy(*body, origin);
        if (found) return found;
    }
    return NULL;
}

CudaError check_copyable(const Graph *graph) {
    REQUIRE_OR(cudaErrorNotSupported, !graph->has_memory_nodes);
    EACH (node, graph->nodes) {
        REQUIRE_OR(cudaErrorNotSupported, node_type(*node) != cudaGraphNodeTypeConditional);
        EACH (body, (*node)->bodies) TRY(check_copyable(*body));
    }
    return cudaSuccess;
}

static CudaError remove_node(Node *node) {
    REQUIRE_OR(cudaErrorIllegalState, !is_being_captured(node->graph));
    REQUIRE(!node->graph->has_memory_nodes);
    return destroy_node(node);
}

static CudaError give_roots(const Graph *graph, Node **out, size_t *count) {
    REQUIRE(exists(graph, GRAPH));
    Nodes roots = {0};
    bool has_room = true;
    EACH (node, graph->nodes) has_room &= (*node)->before.count || APPEND(roots, *node);
    CudaError error = has_room ? give_nodes(roots, out, count) : cudaErrorMemoryAllocation;
    return free(roots.items), error;
}

static void print_graph(FILE *file, const Graph *graph) {
    static const char *const names[] = {
        "KERNEL",     "MEMCPY",       "MEMSET",
        "HOST",       "GRAPH",        "EMPTY",
        "EVENT_WAIT", "EVENT_RECORD", [cudaGraphNodeTypeMemAlloc] = "MEM_ALLOC",
        "MEM_FREE",   "BATCH_MEM_OP", "CONDITIONAL"};
    EACH (node, graph->nodes) {
        fprintf(file, "node%ju [label=\"%s", (uintmax_t)(*node)->id, names[node_type(*node)]);
        if (node_type(*node) == cudaGraphNodeTypeKernel)
            fprintf(file, "\\n%s", kernel_work_name((*node)->work));
        fputs("\"];\n", file);
        EACH (earlier, (*node)->before)
            fprintf(file, "node%ju -> node%ju;\n", (uintmax_t)(*earlier)->id,
                    (uintmax_t)(*node)->id);
        EACH (body, (*node)->bodies) {
            fprintf(file, "subgraph cluster%ju_%td {\n", (uintmax_t)(*node)->id,
                    body - (*node)->bodies.items);
            print_graph(file, *body);
        }
    }
    fputs("}\n", file);
}

static CudaError write_dot(const Graph *graph, const char *path) {
    REQUIRE(exists(graph, GRAPH) && path);
    FILE *file = fopen(path, "we");
    REQUIRE_OR(cudaErrorOperatingSystem, file);
    fputs("digraph dot {\n", file);
    print_graph(file, graph);
    return fclose(file) ? cudaErrorOperatingSystem : cudaSuccess;
}

static CudaError find_in_clone(Node **found, const Node *original, const Graph *clone) {
    REQUIRE(exists(original, NODE) && exists(clone, GRAPH));
    return THEN(GIVE(found, graph_find_copy(clone, original->id)), IF_VALID(*found, cudaSuccess));
}

#define OF_GRAPH(...) IF_VALID(exists(graph, GRAPH), __VA_ARGS__)
#define OF_NODE(...) IF_VALID(exists(node, NODE), __VA_ARGS__)

// clang-format off
BOTH(cuGraphCreate, cudaGraphCreate, (Graph **graph, unsigned flags),
     IF_VALID(!flags, graph_copy(graph, &(Graph){0}, GRAPH)))
BOTH(cuGraphClone, cudaGraphClone, (Graph **clone, Graph *graph),
     OF_GRAPH(THEN(check_copyable(graph), graph_copy(clone, graph, GRAPH))))
BOTH(cuGraphDestroy, cudaGraphDestroy, (Graph *graph),
     OF_GRAPH(graph->owner || is_being_captured(graph) ? cudaErrorIllegalState
                                                       : destroy_handle(graph, GRAPH)))
BOTH(cuGraphDestroyNode, cudaGraphDestroyNode, (Node *node),
     OF_NODE(remove_node(node)))
BOTH(cuGraphNodeFindInClone, cudaGraphNodeFindInClone,
     (Node **found, Node *original, Graph *clone), find_in_clone(found, original, clone))
BOTH(cuGraphNodeGetType, cudaGraphNodeGetType, (Node *node, int *type),
     OF_NODE(GIVE(type, node_type(node))))
BOTH(cuGraphGetNodes, cudaGraphGetNodes, (Graph *graph, Node **nodes, size_t *count),
     OF_GRAPH(give_nodes(graph->nodes, nodes, count)))
BOTH(cuGraphGetRootNodes, cudaGraphGetRootNodes, (Graph *graph, Node **nodes, size_t *count),
     give_roots(graph, nodes, count))
BOTH(cuGraphDebugDotPrint, cudaGraphDebugDotPrint,
     (Graph *graph, const char *path, UNUSED unsigned flags), write_dot(graph, path))
