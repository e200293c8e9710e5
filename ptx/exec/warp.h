// Warps and blocks, and how lanes part and meet.
//
// A warp runs one path at a time: some lanes, at one op, in one frame. Its other lanes are on
// parked paths, or have arrived at a join and wait there for the rest of its members.
#pragma once
#include "ptx/exec/launch.h"

typedef struct {
    uint32_t rows[REGISTER_BANKS]; // where the function's registers start
    uint32_t local, local_end;     // its part of each thread's stack
    uint32_t gpu_stack_bytes;      // that its callers' frames would take on a GPU
} Frame;

typedef enum __attribute__((packed)) {
    PATH_READY,
    PATH_AT_COLLECTIVE, // waits for the lanes of its member mask
    PATH_AT_BARRIER,
    PATH_AT_ALIGNED, // waits for the whole warp to reach the same op
} PathState;

enum { MAX_JOINS = 32, NO_JOIN = MAX_JOINS, BARRIER_COUNT = 16 };

typedef struct {
    const Op *pc; // the op after the one it waits at, except for PATH_AT_ALIGNED
    Frame frame;
    LaneMask lanes;
    uint8_t join;
    PathState state;
    uint8_t barrier;
} Path;

typedef struct {
    const Op *pc;
    Frame frame;
    LaneMask members, arrived;
    uint8_t parent;
} Join;

typedef enum __attribute__((packed)) {
    WARP_READY,
    WARP_YIELDED, // could go on, but seems to wait for another thread
    WARP_AT_BARRIER,
    WARP_STUCK,
    WARP_DONE,
} WarpState;

struct Warp {
    char *banks[BANK_COUNT];
    const Op *pc;
    const Op *rejoin; // the op of the innermost join
    LaneMask active, live;
    WarpState state;
    uint8_t join, path_count, barrier;
    uint32_t polls, diverged_turns;
    uint64_t instructions, thread_instructions;
    Block *block;
    Launch *launch;
    const Memory *memory;
    char *shared;
    uint32_t shared_bytes;
    Frame frame;

    char *local; // each lane's stack, one after another
    uint32_t local_stride;
    char *allocated; // the same for what alloca gives
    uint32_t allocated_stride;
    uint32_t allocated_bytes[WARP_LANES];
    char *registers; // in its block's storage, until calls need more
    bool owns_registers;
    uint32_t capacity[REGISTER_BANKS]; // in rows; predicates are counted singly
    uint32_t index;                    // in the block
    uint32_t joins_in_use;
    uint32_t barrier_threads;
    const Op *barrier_op;
    LaneMask at_cluster_barrier; // have arrived, and it is not complete
    uint32_t wgmma_groups;       // that it has committed
    uint64_t slept;

    // What lanes offer each other in a collective instruction.
    LaneMask votes;
    _Alignas(64) LaneMask members[WARP_LANES];
    uint32_t offered[WARP_LANES], offered_high[WARP_LANES];

    Path paths[WARP_LANES];
    Join joins[MAX_JOINS];
};

typedef struct {
    uint32_t arrived_warps, expected_warps; // none expected means all that have not exited
    uint32_t waiting;                       // a bit for each warp
    uint32_t voters, ayes;
} Barrier;

typedef struct {
    uint64_t warp_instructions, thread_instructions, ended_blocks;
} Counts;

struct Block {
    _Alignas(64) uint32_t rows[MAX_BLOCK_ROWS][WARP_LANES];
    Launch *launch;
    uint64_t number;                  // within the grid, cluster by cluster
    uint32_t rank;                    // within its cluster
    Block *peers[MAX_CLUSTER_BLOCKS]; // its cluster, by rank
    bool cluster_ended;
    Dim3 id;
    uint32_t live_warps;
    uint32_t woken; // warps that a barrier has let go, for the timing model to clear
    uint32_t busy_barriers;
    Counts counted;           // by progress_note
    uint64_t cycle;           // kept by the timing model
    void *resident;           // the same
    const Barrier *releasing; // while its warps finish their instruction
    char *shared;
    Barrier barriers[BARRIER_COUNT];
    Warp warps[];
};

// Accesses may read this far past the end of any space; see lanes_gather.
enum { OVERREAD_BYTES = 128 };

static inline void *slot_row(const Warp *warp, Slot slot) {
    return __builtin_assume_aligned(warp->banks[slot.bank] + (size_t)slot.index * ROW_BYTES, 64);
}
static inline uint32_t *slot_words(const Warp *warp, Slot slot) { return slot_row(warp, slot); }
static inline uint64_t *slot_pairs(const Warp *warp, Slot slot) { return slot_row(warp, slot); }

static inline uint64_t lane_read(const Warp *warp, Slot slot, unsigned lane) {
    return slot.wide ? slot_pairs(warp, slot)[lane] : slot_words(warp, slot)[lane];
}
static inline void lane_write(const Warp *warp, Slot slot, unsigned lane, uint64_t value) {
    if (slot.wide)
        slot_pairs(warp, slot)[lane] = value;
    else
        slot_words(warp, slot)[lane] = (uint32_t)value;
}

static inline LaneMask predicate_read(const Warp *warp, Slot slot) {
    return ((const LaneMask *)warp->banks[slot.bank])[slot.index] ^ -(LaneMask)slot.negated;
}
static inline void predicate_write(const Warp *warp, Slot slot, LaneMask value, LaneMask lanes) {
    LaneMask *predicate = (LaneMask *)warp->banks[slot.bank] + slot.index;
    *predicate = (*predicate & ~lanes) | (value & lanes);
}

// The lanes that execute an op.
static inline LaneMask op_lanes(const Op *op, const Warp *warp) {
    return op->flags & OP_GUARDED ? warp->active & predicate_read(warp, op->guard) : warp->active;
}

// frames.c
size_t registers_bytes(const uint32_t *capacity);
bool warp_reserve(Warp *warp, Frame frame, const Routine *routine); // false when out of memory
void warp_set_frame(Warp *warp, Frame frame);
void warp_clear_frame(Warp *warp, const Routine *routine, LaneMask lanes);
bool warp_reserve_allocated(Warp *warp, uint32_t bytes);
void warp_release(Warp *warp);
bool warp_clone(Warp *clone, const Warp *warp); // needs warp_release even when it fails
bool warps_hold_the_same(const Warp *a, const Warp *b);

static inline bool same_frame(const Frame *a, const Frame *b) {
    return a->rows[BANK_WORD] == b->rows[BANK_WORD] && a->rows[BANK_PAIR] == b->rows[BANK_PAIR] &&
           a->rows[BANK_PREDICATE] == b->rows[BANK_PREDICATE] && a->local == b->local &&
           a->local_end == b->local_end && a->gpu_stack_bytes == b->gpu_stack_bytes;
}

// warp.c. Handlers call these with `pc` already at the next op.
void warp_send(Warp *warp, LaneMask lanes, const Op *to, Frame frame, const Op *rejoin);
void warp_park(Warp *warp, LaneMask lanes, PathState state);
void warp_poll(Warp *warp);
void warp_lose_patience(Warp *warp);                        // its next poll yields
void warp_repeat(Warp *warp, const Op *op, LaneMask lanes); // they yield, and then try it again
void warp_merge_paths(Warp *warp);
void warp_pick_path(Warp *warp);

static inline void warp_retire(Warp *warp, LaneMask lanes) {
    warp->live &= ~lanes;
    warp->active &= ~lanes;
}

// Call after any op that ends a run.
static inline void warp_settle(Warp *warp) {
    if (warp->pc == warp->rejoin || !warp->active) warp_pick_path(warp);
}

// Executes the op at `pc` for the given lanes, and moves every active lane past it.
static inline void warp_step(Warp *warp, LaneMask lanes) {
    const Op *op = warp->pc++;
    warp->instructions++;
    warp->thread_instructions += count_bits(warp->active);
    if (lanes) run_alone(op->run, op, warp, lanes);
    warp_settle(warp);
}

// barrier.c
void barrier_wait(const Op *op, Warp *warp, LaneMask lanes, uint32_t barrier, uint32_t threads);
bool barrier_gather(Warp *warp); // the warp arrives, if all its parked lanes are at one barrier
void barrier_note_exit(Block *block);

// block.c
typedef enum { BLOCK_DONE, BLOCK_RUNNING, BLOCK_POLLING } BlockState;

size_t block_bytes(const Launch *launch);
// `block` has that many zeros, aligned to 64. It needs block_release even when this fails.
bool block_init(Block *block, Launch *launch);
void block_release(Block *block);
void block_start(Block *block, uint64_t number, uint32_t sm);
BlockState block_run(Block *block); // gives each warp a turn
// The same for blocks that are too small to fill a gang. False once none of them can go on.
bool blocks_run_together(Block *const *blocks, unsigned count);
Dim3 block_id(const Launch *launch, uint64_t number);
Dim3 thread_id(const Warp *warp, unsigned lane);

// Within the grid.
static inline uint64_t thread_number(const Warp *warp, unsigned lane) {
    return (warp->block->number * warp->launch->warps_per_block + warp->index) * WARP_LANES + lane;
}

// cluster.c. Any block of a cluster stands for all of it.
#define FOR_PEERS(peer, block)                  \
    for (Block *const *(peer) = (block)->peers; \
         (peer) < (block)->peers + (block)->launch->cluster_blocks; (peer)++)
#define FOR_WARPS(warp, block)           \
    for (Warp * (warp) = (block)->warps; \
         (warp) < (block)->warps + (block)->launch->warps_per_block; (warp)++)

void cluster_join(Block *const *blocks, uint32_t count);
Block *cluster_create(Launch *launch); // gives its first block; NULL when out of memory
void cluster_destroy(Block *first);
void cluster_start(Block *first, uint64_t number); // without timing
bool cluster_is_done(Block *block); // stays true for it, though its peers may be used again
void cluster_complete_barrier(const Block *block); // if every thread has arrived or exited

// progress.c

// What one host thread has counted, and not yet added to its launch.
typedef struct {
    Counts counts;
    uint32_t notes;
} Progress;

void progress_note(Progress *progress, Block *block);   // it reports when enough has gathered
void progress_report(Progress *progress, Block *block); // at once

// deadlock.c

typedef struct {
    Warp *warp;
    const Op *op;
    unsigned lane;
} ThreadPlace;

ThreadPlace block_running_thread(Block *block);         // or a waiting one, where none is running
void block_cut_short(Block *block, const char *reason); // stops its launch, and says where it was
void block_report_deadlock(Block *block);
void cluster_check_progress(Block *block); // reports a deadlock where it can prove one
