// One launch of a kernel: what all its blocks share, and what they find.
#pragma once
#include "ptx/exec/findings.h"
#include "ptx/support/pool.h"

#include <pthread.h>
#include <stdatomic.h>

// What a kernel can learn about the GPU that it runs on.
typedef struct {
    uint32_t compute_capability, sm_count, max_warps, shared_unit, reserved_shared, clock_mhz;
    uint32_t tensor_group, tensor_fraction_bits; // see ptx/ops/tensor_core.c
    bool has_reconvergence_stack;                // rather than independent thread scheduling
} Hardware;

typedef struct Observer Observer;
typedef struct Probe Probe;

// Without timing, an instruction takes as long as each of the 16 warps of a full scheduler waits.
enum { UNTIMED_CYCLES = 16 };

enum { MAX_CLUSTER_BLOCKS = 16 };

// Work that a kernel has issued: a grid, a copy or a fill.
typedef struct Child {
    struct Child *next;
    const Function *kernel;
    Dim3 grid, block;
    uint32_t shared_bytes;
    DeviceAddress parameters; // an allocation of its own
    DeviceAddress to, from;   // the second is 0 for a fill
    uint64_t bytes;
    uint8_t fill;
    uint64_t stream;     // it follows the earlier work of its parent there; 0 for none
    bool follows_events; // and so, to be safe, all the earlier work of its parent
    bool is_tail;        // comes after its parent, and all the others
    uint64_t cycle;      // of the call, with timing
} Child;

void child_free(Child *child, Memory *memory);

typedef struct {
    uint64_t thread;
    uint32_t error;
} ThreadError;

// The stack that each thread has on a GPU. All zero where only Heddle's own limit applies.
typedef struct {
    const uint32_t *frame_sizes; // by Function.index
    uint64_t bytes;
} StackLimit;

typedef struct Block Block;

// Hears now and then, on any thread, from a block of a launch whose counts have just grown.
typedef struct {
    void (*hear)(void *context, Block *block);
    void *context;
    uint64_t interval; // in warp instructions of one host thread
} Supervisor;

typedef struct {
    // Set by the caller.
    const Program *program;
    Memory *memory;
    Hardware hardware;
    Dim3 grid, block, cluster;
    bool has_explicit_cluster;
    uint32_t dynamic_shared_bytes;
    void *const *arguments; // one for each parameter
    uint64_t number;        // of launches before this one
    uint64_t first_cycle;
    const Observer *observer; // the timing model, or NULL
    const Probe *probe;       // the checkers, or NULL
    void (*print)(void *context, const char *text, size_t bytes);
    void *print_context;
    DeviceAddress grid_workspace; // where cooperative groups count a grid's arrivals, or 0
    const char *(*refusal_of)(void *context, const Child *child); // NULL where it can be launched
    void *launch_context;
    uint32_t device_ordinal;
    Supervisor supervisor;
    StackLimit stack;

    // Set by launch_prepare.
    char *constants, *thread_rows, *parameters;
    uint32_t warps_per_block, cluster_blocks, gang_size;
    uint32_t own_shared_bytes, shared_bytes; // without and with what the system reserves
    uint64_t block_count;

    // The outcome.
    _Atomic Status status; // anything but STATUS_OK stops the kernel
    pthread_mutex_t lock;
    Finding **findings;
    uint32_t finding_count;
    void *findings_by_site;       // a tsearch tree of the same
    Child *children, *unlaunched; // the latest first; the caller may take the children
    _Atomic uint64_t handles;     // of streams and events, made so far
    atomic_bool waits_for_events;
    void *thread_errors; // a tsearch tree of ThreadError
    // Far from `status`, which every thread keeps reading.
    _Atomic uint64_t warp_instructions, thread_instructions, ended_blocks;
} Launch;

bool launch_prepare(Launch *launch); // false when out of memory
// The same launch of another decoding of its kernel, which prints nothing. It needs launch_release
// even when this fails.
bool launch_prepare_again(Launch *again, const Launch *launch, const Program *program);
// Goes on with another decoding of its kernel. False when out of memory.
bool launch_change_program(Launch *launch, const Program *program);
void launch_release(Launch *launch);

// Runs the grid from a block on, without timing. `resident_blocks` is how many the GPU holds at
// once.
void launch_run(Launch *launch, Pool *pool, uint64_t first_block, uint64_t resident_blocks);

static inline Dim3 launch_clusters(const Launch *launch) {
    return (Dim3){launch->grid.x / launch->cluster.x, launch->grid.y / launch->cluster.y,
                  launch->grid.z / launch->cluster.z};
}

static inline bool launch_has_stopped(const Launch *launch) {
    return atomic_load_explicit(&launch->status, memory_order_relaxed) != STATUS_OK;
}
void launch_stop(Launch *launch, Status status);
// Finds or adds the finding of a site, with the launch locked. NULL when out of memory.
Finding *launch_finding(Launch *launch, const Instruction *instruction, FindingKind kind);
