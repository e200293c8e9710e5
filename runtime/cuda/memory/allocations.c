// Allocating and freeing, and which devices can reach what.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PITCH_ALIGNMENT = 512, KNOWN_HOST_FLAGS = 7 };

static void *allocations;

// Ranges that overlap are equal.
static int by_range(const void *left, const void *right) {
    const Allocation *a = left, *b = right;
    uintptr_t x = (uintptr_t)a->start, y = (uintptr_t)b->start;
    return x < y ? -(y - x >= a->bytes) : x - y >= b->bytes;
}

static Allocation *overlapping(const void *pointer, size_t bytes) {
    Allocation **found =
        tfind(&(Allocation){.start = (char *)pointer, bytes}, &allocations, by_range);
    return found ? *found : NULL;
}

Allocation *allocation_at(const void *pointer) { return overlapping(pointer, 1); }

typedef struct {
    void (*visit)(Allocation *allocation, void *context);
    void *context;
} Walk;

static void visit_node(const void *node, VISIT order, void *walk) {
    if (order == postorder || order == leaf)
        ((Walk *)walk)->visit(*(Allocation *const *)node, ((Walk *)walk)->context);
}

void for_each_allocation(void (*visit)(Allocation *allocation, void *context), void *context) {
    twalk_r(allocations, visit_node, &(Walk){visit, context});
}

void grant(void *start, size_t bytes, DeviceSet which, bool allowed) {
    for (Device *device = devices; device < devices + device_count; device++)
        if (which & only(device)) heddle_grant(device->engine, start, bytes, allowed);
}

bool map_file(void *start, size_t bytes, int file, size_t offset) {
    return mmap(host_view(start), bytes, PROT_READ | PROT_WRITE,
                MAP_FIXED | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED),
                file, (off_t)offset) != MAP_FAILED;
}

// Pooled memory leaves the tree when it is freed, and its bytes go later, in a stream's order.
static void finish_allocation(void *object) {
    Allocation *allocation = object;
    if (allocation_at(allocation->start) == allocation) tdelete(allocation, &allocations, by_range);
    report_leak(allocation, NULL); // its context has ended
    unmap_all(allocation);
    if (allocation->file >= 0)
        map_file(allocation->start, allocation->bytes, -1, 0), close(allocation->file);
    if (allocation->kind == REGISTERED_MEMORY)
        heddle_lend(devices->engine, allocation->start, 0);
    else
        heddle_free(devices->engine, allocation->start);
    free(allocation->advice);
}

void allocation_forget(Allocation *allocation) { tdelete(allocation, &allocations, by_range); }

CudaError allocation_adopt(Allocation **allocation, MemoryKind kind, void *start, size_t bytes,
                           Device *device, Context *context) {
    Allocation wanted = {.start = start, bytes, kind, device, next_id(), .file = -1};
    if (!(*allocation = object_create(sizeof wanted, ALLOCATION, context, finish_allocation)))
        return finish_allocation(&wanted), cudaErrorMemoryAllocation;
    wanted.object = (*allocation)->object;
    **allocation = wanted;
    return tsearch(*allocation, &allocations, by_range)
               ? cudaSuccess
               : (object_destroy(*allocation), cudaErrorMemoryAllocation);
}

static size_t free_bytes(const Device *device, size_t *total) {
    size_t used;
    heddle_memory_use(device->engine, &used, total);
    return *total - MIN(*total, used + device->physical_bytes);
}

bool has_room(const Device *device, size_t bytes) {
    return bytes <= free_bytes(device, &(size_t){0});
}

CudaError allocation_create(Allocation **allocation, MemoryKind kind, size_t bytes, Device *device,
                            Context *context) {
    void *start;
    bool uses_capacity = kind == DEVICE_MEMORY || kind == POOLED_MEMORY || kind == GRAPH_MEMORY;
    if (uses_capacity)
        REQUIRE_MEMORY(has_room(device, bytes) &&
                       !heddle_allocate(device->engine, bytes, NULL, &start));
    else if (kind == IMPORTED_MEMORY)
        REQUIRE_MEMORY(!heddle_reserve_hidden(device->engine, bytes, 0, NULL, &start));
    else
        REQUIRE_MEMORY(!heddle_reserve(device->engine, bytes, 0, NULL, &start));
    grant(start, bytes,
          kind == PINNED_MEMORY || kind == MANAGED_MEMORY ? all_devices()
          : kind == DEVICE_MEMORY                         ? device->visitors
          : kind == IMPORTED_MEMORY                       ? device->visitors | only(device)
                                                          : 0,
          true);
    heddle_track(device->engine, start, bytes, uses_capacity);
    return allocation_adopt(allocation, kind, start, bytes, device, context);
}

typedef struct {
    Device *visitor, *owner;
    bool allowed;
} Visit;

static void change_access(Allocation *allocation, void *context) {
    const Visit *visit = context;
    if (allocation->device == visit->owner &&
        (allocation->kind == DEVICE_MEMORY || allocation->kind == IMPORTED_MEMORY))
        grant(allocation->start, allocation->bytes, only(visit->visitor), visit->allowed);
}

void set_peer_access(Device *visitor, Device *owner, bool allowed) {
    if (visitor == owner) return;
    owner->visitors = allowed ? owner->visitors | only(visitor) : owner->visitors & ~only(visitor);
    for_each_allocation(change_access, &(Visit){visitor, owner, allowed});
}

// Graph memory may not be mapped until the stream has come that far.
bool is_device_memory(const void *pointer, size_t bytes) {
    const Allocation *known = allocation_at(pointer);
    if (known && known->kind != RESERVED_MEMORY)
        return bytes <= (size_t)(known->start + known->bytes - (const char *)pointer);
    return is_mapped(pointer, bytes);
}

bool is_mapped(const void *pointer, size_t bytes) {
    for (Device *device = devices; device < devices + device_count; device++)
        if (heddle_locate(device->engine, pointer, bytes) == HEDDLE_ON_DEVICE) return true;
    return false;
}

bool is_pageable(const void *pointer) {
    return heddle_locate(devices->engine, pointer, 1) == HEDDLE_ON_HOST;
}

// Arrays and the variables of modules have no record, and only their own device reaches them.
Device *device_holding(const void *pointer) {
    const Allocation *known = allocation_at(pointer);
    MappedRange mapped;
    if (known && known->kind == RESERVED_MEMORY)
        return find_mapping(&mapped, known, pointer) ? mapped.device : NULL;
    if (known)
        return known->kind == PINNED_MEMORY || known->kind == REGISTERED_MEMORY ? NULL
                                                                                : known->device;
    for (Device *device = devices; device < devices + device_count; device++)
        if (heddle_locate(device->engine, pointer, 1) == HEDDLE_ON_DEVICE) return device;
    return NULL;
}

// Also where the host may look at the memory next.
bool always_synchronizes(const void *pointer, const Context *context) {
    const Allocation *known = allocation_at(pointer);
    return context->flags & cudaDeviceSyncMemops ||
           (known && (known->kind == PINNED_MEMORY || known->kind == REGISTERED_MEMORY ||
                      known->kind == MANAGED_MEMORY || known->syncs_copies));
}

CudaError location_device(CudaMemLocation location, Device **device) {
    REQUIRE(location.type == cudaMemLocationTypeDevice);
    return THEN(check_ordinal(location.id), GIVE(device, &devices[location.id]));
}

static CudaError allocate(void **pointer, size_t bytes, MemoryKind kind, unsigned flags) {
    Context *context;
    Allocation *allocation;
    TRY(current_context(&context));
    TRY(GIVE(pointer, NULL));
    TRY(forbid_during_capture());
    if (!bytes) return IF_VALID(caller.is_runtime || kind == PINNED_MEMORY, cudaSuccess);
    TRY(allocation_create(&allocation, kind, bytes, context->device, context));
    allocation->flags = flags;
    if (wanted_checks & HEDDLE_CHECK_LEAKS) allocation->made_by = host_calls();
    return GIVE(pointer, allocation->start);
}

static CudaError allocate_rows(void **pointer, size_t *pitch, CudaExtent extent) {
    size_t bytes;
    REQUIRE(pitch && extent.width <= INT32_MAX);
    *pitch = round_up(extent.width, PITCH_ALIGNMENT);
    REQUIRE_MEMORY(!__builtin_mul_overflow(*pitch, extent.height, &bytes) &&
                   !__builtin_mul_overflow(bytes, extent.depth, &bytes));
    return allocate(pointer, bytes, DEVICE_MEMORY, 0);
}

static CudaError allocate_volume(CudaPitchedPtr *volume, CudaExtent extent) {
    TRY(GIVE(volume, (CudaPitchedPtr){.xsize = extent.width, extent.height}));
    return allocate_rows((void **)&volume->ptr, &volume->pitch, extent);
}

// Freeing waits for the work that may still use the memory.
CudaError free_allocation(void *pointer, unsigned kinds) {
    TRY(forbid_during_capture());
    Allocation *allocation = allocation_at(pointer);
    if (!allocation || allocation->start != pointer || !(kinds >> allocation->kind & 1))
        return refuse_free(pointer);
    allocation->made_by.count = 0;
    if (allocation->kind == POOLED_MEMORY || allocation->kind == GRAPH_MEMORY)
        return free_in_stream(allocation, NULL);
    Context *context = allocation->object.context;
    REQUIRE(context); // or it is a variable
    wait_for_context(allocation->kind == DEVICE_MEMORY && !allocation->device->visitors ? context
                                                                                        : NULL);
    TRY(meet_fault(context));
    return IF_VALID(allocation_at(pointer) == allocation, destroy_handle(allocation, ALLOCATION));
}

static CudaError free_any(void *pointer, unsigned kinds) {
    Context *context;
    if (caller.is_runtime) TRY(current_context(&context));
    return pointer ? free_allocation(pointer, kinds) : cudaSuccess;
}

// Each line of that file starts with "FIRST-END rwxp", in the order of their addresses.
static bool host_can_write(uintptr_t start, size_t bytes) {
    FILE *mappings = fopen("/proc/self/maps", "re");
    char *line = NULL, *rest;
    uintptr_t writable_until = start;
    for (size_t room = 0;
         mappings && writable_until - start < bytes && getline(&line, &room, mappings) > 0;) {
        uintptr_t first = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (first <= writable_until && writable_until < end && !strncmp(rest, " rw", 3))
            writable_until = end;
    }
    free(line);
    if (mappings) fclose(mappings);
    return writable_until - start >= bytes;
}

static CudaError register_host(void *pointer, size_t bytes, unsigned flags) {
    Context *context;
    Allocation *allocation;
    TRY(current_context(&context));
    REQUIRE(pointer && bytes && bytes <= UINTPTR_MAX - (uintptr_t)pointer &&
            flags < 2 * cudaHostRegisterReadOnly);
    if (flags >= cudaHostRegisterIoMemory) return cudaErrorNotSupported; // as the attributes say
    const Allocation *known = overlapping(pointer, bytes);
    REQUIRE_OR(cudaErrorHostMemoryAlreadyRegistered, !known || known->kind != REGISTERED_MEMORY);
    REQUIRE(!known && is_pageable(pointer) && host_can_write((uintptr_t)pointer, bytes));
    REQUIRE_MEMORY(!heddle_lend(devices->engine, pointer, bytes));
    TRY(allocation_adopt(&allocation, REGISTERED_MEMORY, pointer, bytes, context->device, context));
    allocation->flags = flags;
    return cudaSuccess;
}

static CudaError unregister_host(void *pointer) {
    const Allocation *known = allocation_at(pointer);
    REQUIRE(pointer);
    REQUIRE_OR(cudaErrorHostMemoryNotRegistered, known && known->kind == REGISTERED_MEMORY);
    return free_allocation(pointer, 1 << REGISTERED_MEMORY);
}

static CudaError memory_info(const Device *device, size_t *available, size_t *total) {
    size_t capacity, left = free_bytes(device, &capacity);
    if (available) *available = left;
    if (total) *total = capacity;
    return cudaSuccess;
}

// clang-format off
BOTH(cuMemAlloc_v2, cudaMalloc, (void **pointer, size_t bytes),
     allocate(pointer, bytes, DEVICE_MEMORY, 0))
BOTH(cuMemAllocHost_v2, cudaMallocHost, (void **pointer, size_t bytes),
     allocate(pointer, bytes, PINNED_MEMORY, 0))
BOTH(cuMemHostAlloc, cudaHostAlloc, (void **pointer, size_t bytes, unsigned flags),
     IF_VALID(flags <= KNOWN_HOST_FLAGS, allocate(pointer, bytes, PINNED_MEMORY, flags)))
BOTH(cuMemAllocManaged, cudaMallocManaged, (void **pointer, size_t bytes, unsigned flags),
     IF_VALID(bytes && (flags == cudaMemAttachGlobal || flags == cudaMemAttachHost),
              allocate(pointer, bytes, MANAGED_MEMORY, 0)))
RUNTIME(cudaMallocPitch, (void **pointer, size_t *pitch, size_t width, size_t height),
        allocate_rows(pointer, pitch, (CudaExtent){width, height, 1}))
DRIVER(cuMemAllocPitch_v2,
       (void **pointer, size_t *pitch, size_t width, size_t height, unsigned element_bytes),
       IF_VALID(element_bytes == 4 || element_bytes == 8 || element_bytes == 16,
                allocate_rows(pointer, pitch, (CudaExtent){width, height, 1})))
RUNTIME(cudaMalloc3D, (CudaPitchedPtr *volume, CudaExtent extent), allocate_volume(volume, extent))
BOTH(cuMemFree_v2, cudaFree, (void *pointer),
     free_any(pointer,
              1 << DEVICE_MEMORY | 1 << MANAGED_MEMORY | 1 << POOLED_MEMORY | 1 << GRAPH_MEMORY))
BOTH(cuMemFreeHost, cudaFreeHost, (void *pointer), free_any(pointer, 1 << PINNED_MEMORY))
BOTH(cuMemHostRegister_v2, cudaHostRegister, (void *pointer, size_t bytes, unsigned flags),
     register_host(pointer, bytes, flags))
BOTH(cuMemHostUnregister, cudaHostUnregister, (void *pointer), unregister_host(pointer))
BOTH(cuMemGetInfo_v2, cudaMemGetInfo, (size_t *available, size_t *total),
     WITH_CONTEXT(memory_info(context->device, available, total)))
