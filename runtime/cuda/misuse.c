// What `--check memory` and `--check leaks` find in the program's own calls.
#include "runtime/cuda/memory/memory.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

enum { OWN_FRAMES = 16 };

unsigned wanted_checks;

static const struct link_map *object_holding(const void *code) {
    Dl_info ignored;
    struct link_map *object;
    return dladdr1(code, &ignored, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

HostCalls host_calls(void) {
    void *all[MAX_HOST_CALLS + OWN_FRAMES];
    HostCalls calls = {0};
    int count = backtrace(all, COUNT_OF(all)), first = 0;
    // A sanitizer puts a frame of its own before Heddle's.
    const struct link_map *ours = object_holding(&wanted_checks);
    while (first < count && object_holding(all[first]) != ours) first++;
    while (first < count && object_holding(all[first]) == ours) first++;
    for (int i = first; i < count && calls.count < MAX_HOST_CALLS; i++)
        calls.returns[calls.count++] = all[i];
    return calls;
}

// A frame names an object and an address in it. `heddle exec` makes functions and lines of those.
void report_host_finding(const HostCalls *calls, const char *kind, const char *kernel,
                         const char *message) {
    heddle_frame frames[MAX_HOST_CALLS];
    char addresses[MAX_HOST_CALLS][24], *program = realpath("/proc/self/exe", NULL);
    size_t depth = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct link_map *object = object_holding(calls->returns[i]);
        if (!object) continue;
        snprintf(addresses[depth], sizeof *addresses, "0x%zx",
                 (size_t)calls->returns[i] - object->l_addr - 1);
        frames[depth] =
            (heddle_frame){addresses[depth], *object->l_name ? object->l_name : program};
        depth++;
    }
    record_finding(&(heddle_finding){kind, message, kernel, .count = 1, .stack = frames, depth});
    free(program);
}

static CudaError report_misuse(const char *kind, const char *what, const void *pointer) {
    char place[320] = "which is not device memory", message[512];
    if (!(wanted_checks & HEDDLE_CHECK_MEMORY)) return cudaErrorInvalidValue;
    if (!is_pageable(pointer))
        heddle_describe_address(devices->engine, pointer, place, sizeof place);
    snprintf(message, sizeof message, "the program %s %p, %s", what, pointer, place);
    HostCalls calls = host_calls();
    report_host_finding(&calls, strstr(place, "into the freed") ? "use-after-free" : kind, NULL,
                        message);
    return cudaErrorInvalidValue;
}

CudaError refuse_free(const void *pointer) {
    const Allocation *known = allocation_at(pointer);
    return report_misuse("use-after-free",
                         known && known->start == pointer ? "uses the wrong call to free" : "frees",
                         pointer);
}

CudaError refuse_range(const char *verb, const void *first, size_t bytes) {
    char what[64];
    snprintf(what, sizeof what, "%s %zu bytes at", verb, bytes);
    return report_misuse("out-of-bounds", what, first);
}

void report_read_only(const char *verb, const void *first, size_t bytes) {
    char what[80];
    snprintf(what, sizeof what, "%s %zu bytes of read-only memory at", verb, bytes);
    report_misuse("out-of-bounds", what, first);
}

void report_leak(Allocation *allocation, UNUSED void *context) {
    char message[160];
    if (!allocation->made_by.count) return;
    snprintf(message, sizeof message, "%zu bytes of %s memory at %p are never freed",
             allocation->bytes,
             allocation->kind == PINNED_MEMORY    ? "pinned"
             : allocation->kind == MANAGED_MEMORY ? "managed"
                                                  : "device",
             (void *)allocation->start);
    report_host_finding(&allocation->made_by, "leak", NULL, message);
    allocation->made_by.count = 0;
}

// This runs after the destructors of the program's own static objects.
__attribute__((destructor)) static void report_leaks(void) {
    if (!(wanted_checks & HEDDLE_CHECK_LEAKS) || pthread_mutex_trylock(&api_lock)) return;
    for (int i = 0; !initialize(false) && i < device_count; i++)
        heddle_check_heap(devices[i].engine);
    if (!initialize(false)) for_each_allocation(report_leak, NULL);
    pthread_mutex_unlock(&api_lock);
}
