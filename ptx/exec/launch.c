// Prepares what the blocks of a launch share.
#include "ptx/exec/warp.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

// Cooperative groups keep their scratch space in the part of shared memory that the system
// reserves. Here that comes after the kernel's own, and exists only for a kernel that asks where it
// is.
enum { RESERVED_BYTES = 1024, RESERVED_SCRATCH = 256 };

static uint32_t component(Dim3 size, uint64_t which) {
    return which == 0 ? size.x : which == 1 ? size.y : which == 2 ? size.z : 0;
}

static uint64_t special_value(const Launch *launch, const Constant *constant, unsigned lane) {
    uint64_t allotted = round_up(launch->own_shared_bytes, launch->hardware.shared_unit);
    switch (constant->special) {
    case SPECIAL_NTID: return component(launch->block, constant->value);
    case SPECIAL_NCTAID: return component(launch->grid, constant->value);
    case SPECIAL_NCLUSTERID: return component(launch_clusters(launch), constant->value);
    case SPECIAL_CLUSTER_NCTAID: return component(launch->cluster, constant->value);
    case SPECIAL_CLUSTER_NCTARANK: return launch->cluster_blocks;
    case SPECIAL_IS_EXPLICIT_CLUSTER: return launch->has_explicit_cluster ? ALL_LANES : 0;
    case SPECIAL_LANEID: return lane;
    case SPECIAL_NWARPID: return launch->hardware.max_warps;
    case SPECIAL_NSMID: return launch->hardware.sm_count;
    case SPECIAL_GRIDID: return launch->number + 1;
    case SPECIAL_LANEMASK_EQ: return 1u << lane;
    case SPECIAL_LANEMASK_LE: return low_bits(lane + 1);
    case SPECIAL_LANEMASK_LT: return low_bits(lane);
    case SPECIAL_LANEMASK_GE: return ~low_bits(lane);
    case SPECIAL_LANEMASK_GT: return ~low_bits(lane + 1);
    case SPECIAL_DYNAMIC_SMEM_SIZE: return launch->dynamic_shared_bytes;
    case SPECIAL_TOTAL_SMEM_SIZE: return allotted;
    case SPECIAL_AGGR_SMEM_SIZE: return allotted + launch->hardware.reserved_shared;
    case SPECIAL_RESERVED_BEGIN: return allotted;
    case SPECIAL_RESERVED_SCRATCH: return allotted + RESERVED_SCRATCH;
    case SPECIAL_RESERVED_END: return allotted + RESERVED_BYTES;
    case SPECIAL_RESERVED_CAP: return RESERVED_BYTES;
    case SPECIAL_ENVREG:
        return constant->value == 1   ? launch->grid_workspace >> 32
               : constant->value == 2 ? launch->grid_workspace
                                      : 0;
    default: return 0; // no profiler or graph has set them; mov reads the clocks itself
    }
}

static void fill_constants(Launch *launch) {
    FOR_EACH (constant, launch->program->constants) {
        char *row = launch->constants + (size_t)constant->row * ROW_BYTES;
        FOR_LANES (lane) {
            uint64_t value =
                constant->is_special ? special_value(launch, constant, lane) : constant->value;
            if (constant->wide)
                ((uint64_t *)row)[lane] = value;
            else
                ((uint32_t *)row)[lane] = (uint32_t)value;
        }
    }
}

static void fill_thread_rows(Launch *launch) {
    uint32_t(*rows)[WARP_LANES] = (void *)launch->thread_rows;
    Dim3 id = {0, 0, 0};
    for (uint32_t warp = 0; warp < launch->warps_per_block;
         warp++, rows += launch->program->rows[BANK_THREAD])
        FOR_LANES (lane) {
            for (unsigned i = 0; i < 4; i++) rows[ROW_TID + i][lane] = component(id, i);
            rows[ROW_WARPID][lane] = warp;
            if (++id.x == launch->block.x) id.x = 0, id.y++;
            if (id.y == launch->block.y) id.y = 0, id.z++;
        }
}

static void run_hoisted(Launch *launch) {
    const Program *program = launch->program;
    Warp warp;
    warp.launch = launch, warp.memory = launch->memory, warp.frame = (Frame){0};
    for (Bank bank = 0; bank < BANK_COUNT; bank++) warp.banks[bank] = launch->constants;
    FOR_EACH (op, program->hoisted[BANK_CONSTANT]) run_alone(op->run, op, &warp, ALL_LANES);
    for (size_t i = 0; i < launch->warps_per_block; i++) {
        warp.banks[BANK_THREAD] = launch->thread_rows + i * program->rows[BANK_THREAD] * ROW_BYTES;
        FOR_EACH (op, program->hoisted[BANK_THREAD]) run_alone(op->run, op, &warp, ALL_LANES);
    }
}

// As many warps as keep their registers in the host's nearest cache.
static uint32_t gang_size_for(const Program *program) {
    const uint32_t *rows = program->routines.items[0]->rows;
    enum { CACHED_ROWS = 384, LEAST = 4 };
    uint32_t fit = CACHED_ROWS / (rows[BANK_WORD] + rows[BANK_PAIR] + 1);
    return 1u << highest_bit(MIN(MAX(fit, LEAST), MAX_GANG));
}

bool launch_change_program(Launch *launch, const Program *program) {
    // With a spare row, because a handler may load an operand that it does not have.
    size_t constant_rows = program->rows[BANK_CONSTANT],
           thread_rows = (size_t)launch->warps_per_block * program->rows[BANK_THREAD];
    char *rows = aligned_alloc(64, (constant_rows + thread_rows + 1) * ROW_BYTES);
    if (!rows) return false;
    free(launch->constants);
    launch->program = program;
    launch->gang_size = gang_size_for(program);
    launch->constants = rows;
    launch->thread_rows = rows + constant_rows * ROW_BYTES;
    fill_constants(launch);
    fill_thread_rows(launch);
    run_hoisted(launch);
    return true;
}

bool launch_prepare(Launch *launch) {
    const Program *program = launch->program;
    launch->warps_per_block = (uint32_t)divide_up(dim3_volume(launch->block), WARP_LANES);
    launch->block_count = dim3_volume(launch->grid);
    launch->cluster_blocks = (uint32_t)dim3_volume(launch->cluster);
    launch->shared_bytes = launch->own_shared_bytes =
        launch->dynamic_shared_bytes ? program->dynamic_shared_offset + launch->dynamic_shared_bytes
                                     : program->shared_bytes;
    if (program->uses_reserved_shared)
        launch->shared_bytes =
            (uint32_t)round_up(launch->shared_bytes, launch->hardware.shared_unit) + RESERVED_BYTES;
    pthread_mutex_init(&launch->lock, NULL);

    size_t parameter_bytes = round_up(program->kernel->parameter_bytes, 64) + OVERREAD_BYTES;
    launch->parameters = aligned_alloc(64, parameter_bytes);
    if (!launch->parameters) return false;
    memset(launch->parameters, 0, parameter_bytes);
    void *const *argument = launch->arguments;
    FOR_EACH (parameter, program->kernel->parameters)
        if (argument)
            memcpy(launch->parameters + (*parameter)->offset, *argument++, (*parameter)->bytes);
    return launch_change_program(launch, program);
}

bool launch_prepare_again(Launch *again, const Launch *launch, const Program *program) {
    *again = (Launch){0};
    memcpy(again, launch, offsetof(Launch, constants));
    again->program = program;
    again->observer = NULL;
    again->print = NULL;
    again->arguments = NULL;
    if (!launch_prepare(again)) return false;
    memcpy(again->parameters, launch->parameters, program->kernel->parameter_bytes);
    return true;
}

void child_free(Child *child, Memory *memory) {
    Failure ignored;
    if (child->parameters) memory_free(memory, child->parameters, &ignored);
    free(child);
}

static void free_children(Child *child, Memory *memory) {
    for (Child *next; child; child = next) next = child->next, child_free(child, memory);
}

void launch_release(Launch *launch) {
    free_children(launch->children, launch->memory);
    free_children(launch->unlaunched, launch->memory);
    tdestroy(launch->thread_errors, free);
    free(launch->constants);
    free(launch->parameters);
    tdestroy(launch->findings_by_site, free);
    free(launch->findings);
    pthread_mutex_destroy(&launch->lock);
}

void launch_stop(Launch *launch, Status status) {
    Status running = STATUS_OK;
    atomic_compare_exchange_strong(&launch->status, &running, status);
}
