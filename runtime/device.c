// Devices and their memory.
#include "runtime/jobs.h"

#include "ptx/support/spelling.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

_Static_assert((int)HEDDLE_CUT_SHORT == (int)STATUS_CUT_SHORT, "the two lists of statuses agree");

enum { MAX_HOST_THREADS = 1024, LEAST_BLOCKS_TO_STREAMLINE = 8 };

Failure *last_failure(void) {
    static _Thread_local Failure failure;
    return &failure;
}

const char *heddle_error(void) { return last_failure()->message; }
const char *heddle_version(void) { return PACKAGE_VERSION; }

const char *heddle_closest(const char *typed, const char *const *words) {
    Guess guess = {typed};
    for (const char *const *word = words; *word; word++) guess_consider(&guess, *word);
    while (*words && strcmp(*words, guess.best) != 0) words++;
    return *words;
}

static unsigned usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : (unsigned)CPU_COUNT(&cores);
}

static bool choose_streamlining(heddle_device *device, Failure *failure) {
    const char *wanted = getenv("HEDDLE_STREAMLINE");
    device->least_blocks_to_streamline = !wanted || !*wanted         ? LEAST_BLOCKS_TO_STREAMLINE
                                         : !strcmp(wanted, "always") ? 1
                                         : !strcmp(wanted, "never")  ? UINT64_MAX
                                                                     : 0;
    return device->least_blocks_to_streamline ||
           fail(failure, STATUS_BAD_INPUT, "HEDDLE_STREAMLINE is '%s'; it can be always or never",
                wanted);
}

static bool set_up(heddle_device *device, Failure *failure) {
    unsigned threads = device->options.threads ? device->options.threads : usable_cores();
    if (device->options.watched_sm >= device->gpu.gpu_sm_count)
        return fail(failure, STATUS_BAD_INPUT,
                    "%s: error: there is no SM %u to watch; they go from 0 to %u", device->gpu.id,
                    device->options.watched_sm, device->gpu.gpu_sm_count - 1);
    if (!gpu_check(&device->gpu, failure) ||
        !chooser_init(&device->chooser, &device->options.choice) ||
        !(device->simd = simd_choose(failure)) || !choose_streamlining(device, failure) ||
        !memory_create(&device->memory,
                       device->options.sibling ? &device->options.sibling->memory : NULL,
                       (uint64_t)device->gpu.gpu_memory_mib << 20, failure) ||
        !checking_set_up(device))
        return false;
    device->pool = pool_create(MIN(threads, MAX_HOST_THREADS));
    if (device->pool && device->options.timing)
        device->model = model_create(&device->gpu, device->pool, device->options.flushes_caches,
                                     device_watching(device));
    return (device->pool && (device->model || !device->options.timing)) || out_of_memory();
}

heddle_status heddle_device_create(const heddle_gpu *gpu, const heddle_options *options,
                                   heddle_device **device) {
    *device = calloc(1, sizeof **device);
    if (!*device) return status_of(out_of_memory());
    pthread_mutex_init(&(*device)->lock, NULL);
    pthread_mutex_init(&(*device)->timed.lock, NULL);
    (*device)->gpu = gpu->gpu;
    if (options) (*device)->options = *options;
    if (set_up(*device, last_failure())) return HEDDLE_OK;
    heddle_device_destroy(*device);
    *device = NULL;
    return status_of(false);
}

void heddle_device_destroy(heddle_device *device) {
    if (!device) return;
    while (device->modules) module_release(device->modules);
    chooser_release(&device->chooser);
    model_destroy(device->model);
    pool_destroy(device->pool);
    marks_release(device->marks);
    console_destroy(device->console);
    memory_destroy(&device->memory);
    pthread_mutex_destroy(&device->lock);
    pthread_mutex_destroy(&device->timed.lock);
    free(device);
}

void heddle_device_monitor(heddle_device *device, const heddle_monitor *monitor) {
    device->monitor = *monitor;
}

double heddle_device_seconds(heddle_device *device) {
    pthread_mutex_lock(&device->lock);
    double seconds = device->seconds;
    pthread_mutex_unlock(&device->lock);
    return seconds;
}

static void note_visible_memory(heddle_device *device) {
    if (memory_has_stopped_hiding(&device->memory) &&
        !atomic_exchange(&device->has_noted_visible_memory, true))
        publish_note(device,
                     "Managed or pinned allocations are too scattered for the host's mappings, so "
                     "later memory is not hidden, and the host can dereference pointers to it.");
}

heddle_status heddle_allocate(heddle_device *device, size_t bytes, const char *label,
                              void **pointer) {
    DeviceAddress address;
    bool allocated = memory_allocate(&device->memory, bytes, label, &address, last_failure());
    *pointer = host_pointer(address);
    note_visible_memory(device);
    return status_of(allocated);
}

static heddle_status reserve(heddle_device *device, size_t bytes, size_t alignment,
                             const char *label, bool is_for_host, void **pointer) {
    DeviceAddress address = 0;
    bool reserved =
        alignment & (alignment - 1)
            ? fail(last_failure(), STATUS_BAD_INPUT, "%zu is not a power of two", alignment)
            : memory_reserve(&device->memory, bytes, alignment, label, is_for_host, &address,
                             last_failure());
    *pointer = host_pointer(address);
    note_visible_memory(device);
    return status_of(reserved);
}

heddle_status heddle_reserve(heddle_device *device, size_t bytes, size_t alignment,
                             const char *label, void **pointer) {
    return reserve(device, bytes, alignment, label, true, pointer);
}

heddle_status heddle_reserve_hidden(heddle_device *device, size_t bytes, size_t alignment,
                                    const char *label, void **pointer) {
    return reserve(device, bytes, alignment, label, false, pointer);
}

heddle_status heddle_hide_memory(heddle_device *device) {
    return status_of(memory_hide(&device->memory) ||
                     fail(last_failure(), STATUS_NO_MEMORY,
                          "the host has too few addresses to hide device memory"));
}

void *heddle_host_view(heddle_device *device, const void *pointer) {
    return memory_host(&device->memory, (uintptr_t)pointer);
}

heddle_status heddle_free(heddle_device *device, void *pointer) {
    Nearest nearest;
    if (device->marks && memory_nearest(&device->memory, (uintptr_t)pointer, &nearest) &&
        nearest.extent.start == (uintptr_t)pointer)
        marks_forget(device->marks, nearest.extent.start, nearest.extent.bytes);
    return status_of(memory_free(&device->memory, (uintptr_t)pointer, last_failure()));
}

heddle_status heddle_grant(heddle_device *device, void *pointer, size_t bytes, bool allowed) {
    return status_of(memory_grant(&device->memory, (Extent){(uintptr_t)pointer, bytes},
                                  allowed ? READ_AND_WRITE : NO_ACCESS, last_failure()));
}

heddle_status heddle_grant_reading(heddle_device *device, void *pointer, size_t bytes) {
    return status_of(memory_grant(&device->memory, (Extent){(uintptr_t)pointer, bytes}, READ_ONLY,
                                  last_failure()));
}

bool heddle_is_read_only(heddle_device *device, const void *pointer, size_t bytes) {
    DeviceAddress address = (uintptr_t)pointer;
    MappedExtent writable = memory_mapped(&device->memory, address, true);
    return extent_holds(memory_extent(&device->memory, address), address, bytes) &&
           !extent_holds((Extent){writable.start, writable.bytes}, address, bytes);
}

heddle_status heddle_lend(heddle_device *device, void *pointer, size_t bytes) {
    return status_of(
        memory_lend(&device->memory, (Extent){(uintptr_t)pointer, bytes}, last_failure()));
}

heddle_place heddle_locate(heddle_device *device, const void *pointer, size_t bytes) {
    const Memory *memory = &device->memory;
    DeviceAddress address = (uintptr_t)pointer;
    if (address - memory->base >= RESERVATION_BYTES)
        return extent_holds(memory_loan(memory, address), address, bytes) ? HEDDLE_ON_DEVICE
                                                                          : HEDDLE_ON_HOST;
    return extent_holds(memory_extent(memory, address), address, bytes) ? HEDDLE_ON_DEVICE
                                                                        : HEDDLE_DANGLING;
}

void heddle_memory_use(heddle_device *device, size_t *used, size_t *total) {
    MemoryUse use = memory_use(&device->memory);
    *used = use.used;
    *total = use.capacity;
}

size_t heddle_heap_size(heddle_device *device) { return memory_use(&device->memory).heap_capacity; }

bool heddle_heap_was_used(heddle_device *device) {
    return memory_use(&device->memory).heap_was_used;
}

bool heddle_resize_heap(heddle_device *device, size_t bytes) {
    return memory_resize_heap(&device->memory, bytes);
}

void heddle_reset_heap(heddle_device *device) { memory_reset_heap(&device->memory); }

void heddle_will_fill(void *pointer, size_t bytes) {
    const uintptr_t huge = HUGE_PAGE_BYTES, start = round_up((uintptr_t)pointer, huge),
                    end = ((uintptr_t)pointer + bytes) / huge * huge;
    if (start < end) madvise(host_pointer(start), end - start, MADV_HUGEPAGE);
}
