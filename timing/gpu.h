// A GPU description: the values of the keys in gpu_keys.def, and where each came from.
#pragma once
#include "ptx/support/basics.h"
#include "ptx/support/failure.h"
#include "timing/counters.h"
#include "timing/policies.h"

#include <stdio.h>

enum {
#define KEY(section, name, ...) KEY_##section##_##name,
#include "timing/gpu_keys.def"
    KEY_COUNT
};

#define GPU_FORMAT_VERSION "1" // also of a description that names none

enum { SECTOR_BYTES = 32 };

// The values of the choices, in the order of their words.
enum { EVIDENCE_NONE, EVIDENCE_RELATIVES, EVIDENCE_OWN };
enum { INDEPENDENT_THREADS, RECONVERGENCE_STACK };
typedef enum { BY_SECTORS, BY_LINES, BY_SEGMENTS } Coalescing;
enum { BROADCAST_ONE, BROADCAST_MANY, BROADCAST_PAIRS };
enum { ALLOCATE_ON_MISS, ALLOCATE_ON_FILL };
typedef enum { WRITE_THROUGH, WRITE_BACK, WRITE_EVICT } WritePolicy;
enum { WRITE_NO_ALLOCATE, WRITE_FETCH, WRITE_VALIDATE };
enum { CACHES_ALL, CACHES_READ_ONLY, CACHES_NONE };
enum { INVALIDATE_LINES, KEEP_LINES };
enum { ROW_HITS_FIRST, IN_ORDER };

typedef struct {
    const char *section, *name;
    uint32_t least, most;
    const char *help;
    const char *words; // of a choice, with | between them; else NULL
} GpuKey;

extern const GpuKey gpu_keys[KEY_COUNT];

typedef struct {
    union {
        struct {
#define KEY(section, name, ...) uint32_t section##_##name;
#include "timing/gpu_keys.def"
        };
        uint32_t values[KEY_COUNT];
    };
    char sources[KEY_COUNT][96];
    bool given[KEY_COUNT];
    char id[256];   // what the user called it
    char name[128]; // what programs are told
} Gpu;

const char *gpu_built_in(size_t index); // NULL past the last

// `id` is a built-in name or a file.
bool gpu_load(Gpu *gpu, const char *id, Failure *failure);
// Visits the file of a description and those of its bases, as far as they can be read.
void gpu_visit_files(const char *id, void (*visit)(void *context, const char *path), void *context);
int gpu_find_key(const char *section, const char *name);          // -1 where there is none
bool gpu_set(Gpu *gpu, const char *assignment, Failure *failure); // "section.key=value"

void gpu_write_value(const Gpu *gpu, int key, FILE *file);
void gpu_write_source(const Gpu *gpu, int key, FILE *file); // in parentheses, where there is one

// gpu_rules.c: checks the rules that tie keys together, once all have been set.
bool gpu_check(const Gpu *gpu, Failure *failure);

static inline double gpu_dram_bytes_per_second(const Gpu *gpu) {
    return 1e6 * gpu->dram_transfers_mhz * gpu->dram_channels * gpu->dram_bus_bits / 8;
}

static inline Tick gpu_ticks_in(const Gpu *gpu, uint64_t nanoseconds) {
    return (nanoseconds * gpu->gpu_clock_mhz << TICK_BITS) / 1000;
}

// One cycle of another clock.
static inline Tick gpu_period(const Gpu *gpu, uint32_t clock_mhz) {
    return clock_mhz ? divide_up((uint64_t)gpu->gpu_clock_mhz << TICK_BITS, clock_mhz)
                     : 1 << TICK_BITS;
}

static inline double gpu_seconds_of(const Gpu *gpu, Cycle cycles) {
    return (double)cycles / (1e6 * gpu->gpu_clock_mhz);
}
