// Conditional nodes. The handle of a condition is the device address of its value.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/graphs.h"

enum { SWITCH = cudaGraphCondTypeWhile + 1 };

typedef struct {
    Work work;
    Allocation *value;
    uint32_t start;
    bool starts_again; // at each launch
    bool has_node;     // it can serve only one
} Condition;

static CudaError assign_default(Work *work, Stream *stream) {
    const Condition *own = (const Condition *)work;
    return own->starts_again
               ? stream_issue_made(
                     stream, value_write_work(own->value->start, sizeof own->start, own->start))
               : cudaSuccess;
}

static void finish_condition(Work *work) { object_destroy(((Condition *)work)->value); }

static const WorkType condition_type = {NO_NODE, assign_default, .finish = finish_condition};

static CudaError create_condition(uint32_t **handle, Graph *graph, uint32_t start, unsigned flags) {
    REQUIRE(handle && exists(graph, GRAPH) && flags <= cudaGraphCondAssignDefault);
    Allocation *value;
    TRY(allocation_create(&value, MANAGED_MEMORY, sizeof start, devices, NULL));
    Made made = MAKE_WORK(Condition, {&condition_type}, value, start, flags);
    if (made.error) return object_destroy(value), made.error;
    if (!APPEND(graph->keepsakes, made.work))
        return work_release(made.work), cudaErrorMemoryAllocation;
    *(*handle = (uint32_t *)value->start) = start;
    return cudaSuccess;
}

static Condition *find_condition(const Graph *graph, const uint32_t *handle) {
    EACH (keepsake, graph->keepsakes)
        if ((*keepsake)->type == &condition_type &&
            ((Condition *)*keepsake)->value->start == (const char *)handle)
            return (Condition *)*keepsake;
    return graph->owner ? find_condition(graph->owner->graph, handle) : NULL;
}

// In a node it has no bodies. For a launch it has the work of each.
typedef struct {
    Work work;
    const uint32_t *value;
    unsigned type, body_count;
    Works bodies[];
} Conditional;

static CudaError run_conditional(const Work *work, CudaError fault, double *seconds) {
    const Conditional *own = (const Conditional *)work;
    do {
        uint32_t value = __atomic_load_n(own->value, __ATOMIC_ACQUIRE),
                 chosen = own->type == SWITCH ? value : !value;
        if (chosen >= own->body_count) break;
        EACH (step, own->bodies[chosen]) {
            double taken = 0;
            TRY((*step)->type->run(*step, fault, &taken));
            *seconds += taken;
        }
    } while (own->type == cudaGraphCondTypeWhile);
    return cudaSuccess;
}

static void finish_conditional(Work *work) {
    Conditional *own = (Conditional *)work;
    for (Works *body = own->bodies; body < own->bodies + own->body_count; body++) {
        EACH (step, *body) work_release(*step);
        free(body->items);
    }
}

static const WorkType conditional_type = {cudaGraphNodeTypeConditional, NULL, run_conditional,
                                          finish_conditional};

CudaError add_conditional_node(Node **node, Graph *graph, Dependencies before,
                               CudaConditionalNodeParams *p) {
    enum { MAX_BODIES = 1 << 16 };
    Condition *condition = exists(graph, GRAPH) ? find_condition(graph, p->handle) : NULL;
    REQUIRE(condition && !condition->has_node && p->type <= SWITCH && p->size &&
            p->size <= (p->type == SWITCH                ? MAX_BODIES
                        : p->type == cudaGraphCondTypeIf ? 2
                                                         : 1));
    TRY(graph_add(node, graph, before,
                  MAKE_WORK(Conditional, {&conditional_type}, p->handle, p->type)));
    condition->has_node = true;
    while ((*node)->bodies.count < p->size) TRY(node_add_body(*node, NULL));
    p->phGraph_out = (*node)->bodies.items;
    return cudaSuccess;
}

bool can_update_conditional(const Work *old, const Work *fresh) {
    return ((const Conditional *)old)->type == ((const Conditional *)fresh)->type;
}

static CudaError gather(Works *steps, const Graph *body, Stream *stream) {
    EACH (keepsake, body->keepsakes) TRY(stream_issue(stream, *keepsake));
    EACH (each, body->nodes) {
        const Node *node = *each;
        int type = node_type(node);
        if (type == cudaGraphNodeTypeGraph) TRY(gather(steps, node->bodies.items[0], stream));
        if (type == cudaGraphNodeTypeGraph || type == cudaGraphNodeTypeEmpty || node->is_disabled)
            continue;
        if (node->work->type->issue) TRY(node->work->type->issue(node->work, stream));
        Made made = type == cudaGraphNodeTypeConditional ? conditional_launch(node, stream)
                                                         : retained(node->work);
        TRY(made.error);
        if (!APPEND(*steps, made.work)) return work_release(made.work), cudaErrorMemoryAllocation;
    }
    return cudaSuccess;
}

Made conditional_launch(const Node *node, Stream *stream) {
    const Conditional *model = (const Conditional *)node->work;
    Made made = work_make(
        &(Conditional){
            {&conditional_type}, model->value, model->type, (unsigned)node->bodies.count},
        sizeof *model, node->bodies.count * sizeof(Works));
    for (size_t i = 0; !made.error && i < node->bodies.count; i++)
        made.error = gather(&((Conditional *)made.work)->bodies[i], node->bodies.items[i], stream);
    return made.error ? (work_release(made.work), refused(made.error)) : made;
}

// clang-format off
RUNTIME(cudaGraphConditionalHandleCreate,
        (uint32_t **handle, Graph *graph, uint32_t start, unsigned flags),
        create_condition(handle, graph, start, flags))
DRIVER(cuGraphConditionalHandleCreate,
       (uint32_t **handle, Graph *graph, Context *context, uint32_t start, unsigned flags),
       IF_VALID(exists(context, CONTEXT), create_condition(handle, graph, start, flags)))
