// How much stack a kernel uses on a GPU. The driver provides whatever ptxas can bound. Recursion
// and alloca have no such bound, and must keep within cudaLimitStackSize.
#include "runtime/objects.h"

#include <stdlib.h>
#include <string.h>

enum { RETURN_ADDRESS_BYTES = 8 };

typedef struct {
    const Program *program;
    uint32_t *frames; // by Function.index, like the next two
    uint64_t *depths; // of the deepest chain of calls that has each function once
    enum { UNVISITED, BEING_VISITED, VISITED } * states;
    bool is_unbounded;
} CallGraph;

// Without machine code this is a lower bound, so that a kernel which fits is not stopped. nvcc puts
// all the local arrays of a function in one variable.
static uint32_t least_frame(const Function *function) {
    uint64_t largest = 0;
    FOR_EACH (instruction, function->instructions)
        for (uint32_t i = 0; i < instruction->operand_count; i++) {
            const Operand *operand = &instruction->operands[i];
            if (operand->kind == OPERAND_ADDRESS) operand = operand->items;
            if (operand->kind == OPERAND_SYMBOL && operand->symbol->space == SPACE_LOCAL &&
                symbol_is_on_stack(operand->symbol))
                largest = MAX(largest, operand->symbol->bytes);
        }
    return (uint32_t)largest + (function->is_kernel ? 0 : RETURN_ADDRESS_BYTES);
}

static bool names_copy(const char *name, const char *kernel, const char *function) {
    size_t length = strlen(kernel);
    return *name == '$' && !strncmp(name + 1, kernel, length) && name[length + 1] == '$' &&
           !strcmp(name + length + 2, function);
}

// A function that ptxas has inlined, or whose frame it has merged with the kernel's, has none.
static uint32_t real_frame(const ResourceList *list, const Function *kernel,
                           const Function *function) {
    FOR_EACH (known, *list)
        if (!strcmp(known->name, function->name) ||
            names_copy(known->name, kernel->name, function->name))
            return known->frame_bytes;
    return 0;
}

static uint64_t depth_from(CallGraph *graph, const Routine *routine, unsigned calls);

static uint64_t depth_of_call(CallGraph *graph, const Call *call, unsigned calls) {
    if (call->service) return 0;
    if (call->callee) return depth_from(graph, call->callee, calls);
    uint64_t deepest = 0;
    FOR_EACH (callee, graph->program->routines)
        if ((*callee)->function->address_taken && !(*callee)->function->is_kernel) {
            uint64_t depth = depth_from(graph, *callee, calls);
            deepest = MAX(deepest, depth);
        }
    return deepest;
}

static uint64_t depth_from(CallGraph *graph, const Routine *routine, unsigned calls) {
    enum { MOST_CALLS = 1024 }; // so that the host's own stack is safe
    uint32_t index = routine->function->index;
    if (graph->states[index] == VISITED) return graph->depths[index];
    bool is_recursive = graph->states[index] == BEING_VISITED || calls == MOST_CALLS;
    graph->is_unbounded |= is_recursive || routine->allocates;
    if (is_recursive) return 0;
    graph->states[index] = BEING_VISITED;
    uint64_t deepest = 0;
    for (const Op *op = routine->ops; op->instruction; op++) {
        uint64_t depth =
            op_class(op) == CLASS_CALL ? depth_of_call(graph, op->table, calls + 1) : 0;
        deepest = MAX(deepest, depth);
    }
    graph->states[index] = VISITED;
    return graph->depths[index] = graph->frames[index] + deepest;
}

// `list` is NULL where the frames must be estimated.
static uint32_t measure(CallGraph *graph, const ResourceList *list) {
    const Program *program = graph->program;
    FOR_EACH (routine, program->routines) {
        const Function *function = (*routine)->function;
        graph->frames[function->index] =
            list ? real_frame(list, program->kernel, function) : least_frame(function);
        graph->states[function->index] = UNVISITED;
    }
    uint64_t depth = depth_from(graph, program->routines.items[0], 0);
    return (uint32_t)MIN(depth, UINT32_MAX);
}

bool find_stack_use(heddle_kernel *kernel) {
    size_t count = kernel->module->parsed->functions.count;
    CallGraph graph = {kernel->program, calloc(count, sizeof *graph.frames),
                       calloc(count, sizeof *graph.depths), calloc(count, sizeof *graph.states)};
    bool has_room = graph.frames && graph.depths && graph.states;
    if (has_room) {
        kernel->local_bytes = measure(&graph, NULL);
        const ResourceList *list =
            resources_with(kernel, graph.is_unbounded || kernel->module->device->model);
        if (!list && graph.is_unbounded) list = unit_resources_with(kernel);
        kernel->has_estimated_frames = !list;
        if (list) {
            uint32_t known = graph.is_unbounded ? measure(&graph, list) : 0;
            kernel->local_bytes =
                MAX(known, resources_named(list, kernel->function->name)->stack_bytes);
        }
    }
    if (has_room && graph.is_unbounded)
        kernel->frame_sizes = graph.frames;
    else
        free(graph.frames);
    free(graph.depths);
    free(graph.states);
    return has_room || out_of_memory();
}
