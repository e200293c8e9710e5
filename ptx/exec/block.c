// A block's storage, which one block after another uses, and the turns that its warps take.
#include "ptx/exec/warp.h"

#include <string.h>

static Frame kernel_frame(const Program *program) {
    return (Frame){.local_end = program->kernel->frame_bytes};
}

static bool set_up_warp(Block *block, uint32_t index, char *registers) {
    Launch *launch = block->launch;
    Warp *warp = &block->warps[index];
    warp->block = block;
    warp->launch = launch;
    warp->memory = launch->memory;
    warp->shared = block->shared;
    warp->shared_bytes = launch->shared_bytes;
    warp->index = index;
    warp->registers = registers;
    memcpy(warp->capacity, launch->program->routines.items[0]->rows, sizeof warp->capacity);
    warp_set_frame(warp, kernel_frame(launch->program));
    warp->banks[BANK_CONSTANT] = launch->constants;
    warp->banks[BANK_BLOCK] = (char *)block->rows;
    warp->banks[BANK_THREAD] =
        launch->thread_rows + (size_t)index * launch->program->rows[BANK_THREAD] * ROW_BYTES;
    return warp_reserve(warp, warp->frame, launch->program->routines.items[0]);
}

// An odd number of cache lines, so that the same row of each warp is in a different set.
static size_t registers_apart(const Launch *launch) {
    return registers_bytes(launch->program->routines.items[0]->rows) | 64;
}

static size_t shared_offset(const Launch *launch) {
    return sizeof(Block) + launch->warps_per_block * (sizeof(Warp) + registers_apart(launch));
}

size_t block_bytes(const Launch *launch) {
    return shared_offset(launch) + round_up(launch->shared_bytes, 64) + OVERREAD_BYTES;
}

bool block_init(Block *block, Launch *launch) {
    block->launch = launch;
    block->shared = (char *)block + shared_offset(launch);
    char *registers = (char *)(block->warps + launch->warps_per_block);
    for (uint32_t i = 0; i < launch->warps_per_block; i++)
        if (!set_up_warp(block, i, registers + i * registers_apart(launch))) return false;
    return true;
}

void block_release(Block *block) {
    FOR_WARPS (warp, block) warp_release(warp);
}

Dim3 thread_id(const Warp *warp, unsigned lane) {
    return dim3_position(warp->launch->block, warp->index * WARP_LANES + lane);
}

static void start_warp(Warp *warp, const Program *program, LaneMask lanes) {
    warp->pc = program->ops;
    warp->rejoin = NULL;
    warp->active = warp->live = lanes;
    warp->state = WARP_READY;
    warp->join = NO_JOIN;
    warp->path_count = 0;
    warp->joins_in_use = warp->polls = warp->diverged_turns = warp->at_cluster_barrier = 0;
    warp->wgmma_groups = 0;
    if (warp->allocated) memset(warp->allocated_bytes, 0, sizeof warp->allocated_bytes);
    warp->instructions = warp->thread_instructions = warp->slept = 0;
    if (program->routines.count > 1) warp_set_frame(warp, kernel_frame(program));
    if (program->starts_with_zeros) warp_clear_frame(warp, program->routines.items[0], lanes);
}

static void fill_row(Block *block, unsigned row, uint32_t value) {
    FOR_LANES (lane) block->rows[row][lane] = value;
}

static void fill_rows(Block *block, BlockRow first, Dim3 id) {
    fill_row(block, first, id.x);
    fill_row(block, first + 1, id.y);
    fill_row(block, first + 2, id.z);
}

Dim3 block_id(const Launch *launch, uint64_t number) {
    if (launch->cluster_blocks <= 1) return dim3_position(launch->grid, number);
    Dim3 size = launch->cluster,
         cluster = dim3_position(launch_clusters(launch), number / launch->cluster_blocks),
         within = dim3_position(size, number % launch->cluster_blocks);
    return (Dim3){cluster.x * size.x + within.x, cluster.y * size.y + within.y,
                  cluster.z * size.z + within.z};
}

static void place_block(Block *block) {
    const Launch *launch = block->launch;
    block->id = block_id(launch, block->number);
    fill_rows(block, ROW_CTAID, block->id);
    if (!launch->program->knows_its_cluster) return;
    fill_rows(block, ROW_CLUSTERID,
              dim3_position(launch_clusters(launch), block->number / launch->cluster_blocks));
    fill_rows(block, ROW_CLUSTER_CTAID, dim3_position(launch->cluster, block->rank));
    fill_row(block, ROW_CLUSTER_CTARANK, block->rank);
}

void block_start(Block *block, uint64_t number, uint32_t sm) {
    const Launch *launch = block->launch;
    block->number = number;
    block->cluster_ended = false;
    block->counted = (Counts){0};
    block->rank = launch->cluster_blocks > 1 ? (uint32_t)(number % launch->cluster_blocks) : 0;
    place_block(block);
    fill_row(block, ROW_SMID, sm);
    block->live_warps = launch->warps_per_block;
    FOR_ACTIVE (index, block->busy_barriers) block->barriers[index] = (Barrier){0};
    block->busy_barriers = block->woken = 0;
    memset(block->shared, 0, round_up(launch->shared_bytes, 64));
    uint32_t threads = (uint32_t)dim3_volume(launch->block);
    for (uint32_t i = 0; i < launch->warps_per_block; i++)
        start_warp(&block->warps[i], launch->program, (LaneMask)low_bits(threads - i * WARP_LANES));
    FOR_EACH (op, launch->program->hoisted[BANK_BLOCK])
        run_alone(op->run, op, block->warps, ALL_LANES);
}

typedef struct {
    Warp *warps[MAX_GANG];
    unsigned count;
    bool progressed, polls;
} Turn;

static void take_turn(Turn *turn) {
    if (!turn->count) return;
    turn->warps[0]->launch->program->simd->run_warps(turn->warps, turn->count);
    turn->progressed = true;
    while (turn->count) turn->polls |= turn->warps[--turn->count]->state == WARP_YIELDED;
}

static Turn give_turns(Block *const *blocks, unsigned count) {
    Turn turn;
    turn.count = 0, turn.progressed = turn.polls = false;
    for (unsigned i = 0; i < count; i++)
        FOR_WARPS (warp, blocks[i]) {
            if (warp->state > WARP_YIELDED) continue;
            warp->state = WARP_READY;
            turn.warps[turn.count++] = warp;
            if (turn.count == warp->launch->gang_size) take_turn(&turn);
        }
    take_turn(&turn);
    return turn;
}

BlockState block_run(Block *block) {
    Turn turn = block->live_warps ? give_turns(&block, 1) : (Turn){0};
    if (!block->live_warps || launch_has_stopped(block->launch)) return BLOCK_DONE;
    if (turn.progressed) return turn.polls ? BLOCK_POLLING : BLOCK_RUNNING;
    block_report_deadlock(block);
    return BLOCK_DONE;
}

bool blocks_run_together(Block *const *blocks, unsigned count) {
    Turn turn = give_turns(blocks, count);
    return turn.progressed && !turn.polls && !launch_has_stopped(blocks[0]->launch);
}
