// Memory that is allocated and freed in a stream's order. A pool keeps nothing back for later, so
// that a use after free is found here as anywhere else.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

#include <unistd.h>

struct Pool {
    Object object;
    Device *device;
    CudaMemPoolProps properties;
    DeviceAccess access;
    uint64_t attributes[cudaMemPoolAttrUsedMemHigh + 1];
    PoolName name;
    bool is_imported;
};

static CudaError create(Pool **pool, const CudaMemPoolProps *properties) {
    Device *device;
    REQUIRE(pool && properties && properties->allocType == cudaMemAllocationTypePinned);
    if (properties->location.type > cudaMemLocationTypeDevice ||
        properties->handleTypes > cudaMemHandleTypePosixFileDescriptor)
        return NOT_IMPLEMENTED("a memory pool on the host, or with this type of handle");
    TRY(location_device(properties->location, &device));
    REQUIRE_MEMORY(*pool = object_create(sizeof **pool, POOL, NULL, NULL));
    **pool = (Pool){(*pool)->object,
                    device,
                    *properties,
                    {only(device), only(device)},
                    {[cudaMemPoolReuseFollowEventDependencies] = 1, 1, 1}};
    if (properties->handleTypes) (*pool)->name = (PoolName){next_id(), getpid(), device->index};
    return cudaSuccess;
}

static CudaError create_plain(Pool **pool, int ordinal) {
    return create(pool, &(CudaMemPoolProps){
                            cudaMemAllocationTypePinned, 0, {cudaMemLocationTypeDevice, ordinal}});
}

// A pool of a device that this process cannot see belongs to its first one.
CudaError pool_import(Pool **pool, PoolName name) {
    TRY(create_plain(pool, MAX(visible_ordinal(name.index), 0)));
    (*pool)->name = name;
    (*pool)->is_imported = true;
    return cudaSuccess;
}

bool is_imported_pool(const Pool *pool) { return exists(pool, POOL) && pool->is_imported; }
PoolName pool_name(const Pool *pool) { return exists(pool, POOL) ? pool->name : (PoolName){0}; }

static CudaError default_pool(Pool **pool, int ordinal) {
    TRY(check_ordinal(ordinal));
    if (!devices[ordinal].default_pool) TRY(create_plain(&devices[ordinal].default_pool, ordinal));
    return GIVE(pool, devices[ordinal].default_pool);
}

static CudaError current_pool(Pool **pool, int ordinal) {
    return THEN(check_ordinal(ordinal), devices[ordinal].pool ? GIVE(pool, devices[ordinal].pool)
                                                              : default_pool(pool, ordinal));
}

static CudaError set_pool(int ordinal, Pool *pool) {
    TRY(check_ordinal(ordinal));
    return IF_VALID(exists(pool, POOL) && !pool->is_imported && pool->device == &devices[ordinal],
                    GIVE(&pool->device->pool, pool));
}

static void orphan(Allocation *allocation, void *pool) {
    if (allocation->pool == pool) allocation->pool = NULL;
}

static CudaError destroy(Pool *pool) {
    REQUIRE(exists(pool, POOL) && pool != pool->device->default_pool);
    if (pool->device->pool == pool) pool->device->pool = NULL;
    for_each_allocation(orphan, pool);
    return destroy_handle(pool, POOL);
}

static void count_use(Pool *pool, uint64_t change) {
    uint64_t *of = pool->attributes, used = of[cudaMemPoolAttrReservedMemCurrent] =
                                         of[cudaMemPoolAttrUsedMemCurrent] += change;
    of[cudaMemPoolAttrUsedMemHigh] = MAX(of[cudaMemPoolAttrUsedMemHigh], used);
    of[cudaMemPoolAttrReservedMemHigh] = MAX(of[cudaMemPoolAttrReservedMemHigh], used);
}

CudaError pool_allocate(Allocation **allocation, Pool *pool, size_t bytes) {
    REQUIRE(exists(pool, POOL));
    size_t most = pool->properties.maxSize;
    REQUIRE_MEMORY(!most || bytes <= most - pool->attributes[cudaMemPoolAttrUsedMemCurrent]);
    TRY(allocation_create(allocation, POOLED_MEMORY, bytes, pool->device, NULL));
    if (wanted_checks & HEDDLE_CHECK_LEAKS) (*allocation)->made_by = host_calls();
    grant_access((*allocation)->start, bytes, pool->access.readers, pool->access);
    count_use((*allocation)->pool = pool, bytes);
    return cudaSuccess;
}

// The node keeps the access that the pool has now.
static CudaError capture_allocation(void **pointer, size_t bytes, const Pool *pool,
                                    Stream *stream) {
    CudaMemAccessDesc access[MAX_DEVICES];
    CudaMemAllocNodeParams parameters = {pool->properties, access, 0, bytes};
    for (Device *device = devices; device < devices + device_count; device++)
        if (device != pool->device && access_flags(pool->access, device))
            access[parameters.accessDescCount++] = (CudaMemAccessDesc){
                {cudaMemLocationTypeDevice, device->ordinal}, access_flags(pool->access, device)};
    TRY(submit(stream, graph_allocation_work(&parameters)));
    return GIVE(pointer, parameters.dptr);
}

// From the current pool of the stream's device where `pool` is NULL.
static CudaError allocate(void **pointer, size_t bytes, Pool *pool, Stream *stream) {
    TRY(find_stream(&stream));
    TRY(GIVE(pointer, NULL));
    if (!pool) TRY(current_pool(&pool, stream->object.context->device->ordinal));
    REQUIRE(exists(pool, POOL) && !pool->is_imported);
    if (!bytes) return cudaSuccess;
    TRY(check_legacy_use(stream));
    if (stream->capture) return capture_allocation(pointer, bytes, pool, stream);
    Allocation *allocation;
    // What has been freed may only be waiting for its turn.
    if (!has_room(pool->device, bytes)) wait_for_context(stream->object.context);
    return THEN(pool_allocate(&allocation, pool, bytes), GIVE(pointer, allocation->start));
}

typedef struct {
    Work work;
    void *pointer;
} FreeWork;

static void destroy_allocation(Work *work) { object_destroy(((FreeWork *)work)->pointer); }

// The allocation goes when a task that holds it is done.
CudaError free_in_stream(Allocation *allocation, Stream *stream) {
    static const WorkType holding = {NO_NODE, .finish = destroy_allocation};
    if (allocation->kind == GRAPH_MEMORY) return free_graph_memory(allocation, stream);
    if (allocation->pool) count_use(allocation->pool, -allocation->bytes);
    allocation->made_by.count = 0;
    allocation_forget(allocation);
    object_disown(allocation);
    return stream ? stream_issue_made(stream, MAKE_WORK(FreeWork, {&holding}, allocation))
                  : destroy_handle(allocation, ALLOCATION);
}

void *free_work_pointer(const Work *work) { return ((const FreeWork *)work)->pointer; }

static Allocation *freeable(const void *pointer) {
    Allocation *found = allocation_at(pointer);
    return found && found->start == pointer &&
                   (found->kind == DEVICE_MEMORY || found->kind == POOLED_MEMORY ||
                    found->kind == GRAPH_MEMORY)
               ? found
               : NULL;
}

static CudaError issue_free(Work *work, Stream *stream) {
    Allocation *allocation = freeable(free_work_pointer(work));
    return IF_VALID(allocation, free_in_stream(allocation, stream));
}

Made free_work(void *pointer) {
    static const WorkType type = {cudaGraphNodeTypeMemFree, issue_free};
    return freeable(pointer) ? MAKE_WORK(FreeWork, {&type}, pointer)
                             : refused(refuse_free(pointer));
}

static void apply_access(Allocation *allocation, void *context) {
    const Pool *pool = context;
    if (allocation->pool == pool)
        grant_access(allocation->start, allocation->bytes, all_devices(), pool->access);
}

static CudaError set_access(Pool *pool, const CudaMemAccessDesc *list, size_t count) {
    DeviceAccess access = pool->access;
    TRY(read_access(list, count, &access, &(DeviceSet){0}));
    REQUIRE_OR(cudaErrorInvalidDevice, access.writers & only(pool->device));
    pool->access = access;
    for_each_allocation(apply_access, pool);
    return cudaSuccess;
}

static CudaError get_access(unsigned *flags, const Pool *pool, const CudaMemLocation *location) {
    Device *device;
    REQUIRE(location);
    if (location->type == cudaMemLocationTypeHost) return GIVE(flags, 0);
    return THEN(location_device(*location, &device),
                GIVE(flags, access_flags(pool->access, device)));
}

// The first few are ints. A high-water mark can only be set back.
static CudaError use_attribute(Pool *pool, int attribute, void *value, bool sets) {
    REQUIRE(value && attribute >= cudaMemPoolReuseFollowEventDependencies &&
            attribute <= cudaMemPoolAttrUsedMemHigh);
    size_t bytes = attribute < cudaMemPoolAttrReleaseThreshold ? sizeof(int) : sizeof(uint64_t);
    REQUIRE(
        !sets || attribute <= cudaMemPoolAttrReleaseThreshold ||
        ((attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh) &&
         !*(uint64_t *)value));
    sets ? memcpy(&pool->attributes[attribute], value, bytes)
         : memcpy(value, &pool->attributes[attribute], bytes);
    return count_use(pool, 0), cudaSuccess;
}

#define OF_POOL(...) IF_VALID(exists(pool, POOL), __VA_ARGS__)

// clang-format off
BOTH_PTSZ(cuMemAllocAsync, cudaMallocAsync, (void **pointer, size_t bytes, Stream *stream),
          allocate(pointer, bytes, NULL, stream))
BOTH_PTSZ(cuMemAllocFromPoolAsync, cudaMallocFromPoolAsync,
          (void **pointer, size_t bytes, Pool *pool, Stream *stream),
          OF_POOL(allocate(pointer, bytes, pool, stream)))
BOTH_PTSZ(cuMemFreeAsync, cudaFreeAsync, (void *pointer, Stream *stream),
          pointer ? submit(stream, free_work(pointer)) : cudaSuccess)
BOTH(cuMemPoolCreate, cudaMemPoolCreate, (Pool **pool, const CudaMemPoolProps *properties),
     create(pool, properties))
BOTH(cuMemPoolDestroy, cudaMemPoolDestroy, (Pool *pool), destroy(pool))
BOTH(cuDeviceGetDefaultMemPool, cudaDeviceGetDefaultMemPool, (Pool **pool, int ordinal),
     default_pool(pool, ordinal))
BOTH(cuDeviceGetMemPool, cudaDeviceGetMemPool, (Pool **pool, int ordinal),
     current_pool(pool, ordinal))
BOTH(cuDeviceSetMemPool, cudaDeviceSetMemPool, (int ordinal, Pool *pool), set_pool(ordinal, pool))
BOTH(cuMemPoolSetAccess, cudaMemPoolSetAccess,
     (Pool *pool, const CudaMemAccessDesc *list, size_t count),
     OF_POOL(set_access(pool, list, count)))
BOTH(cuMemPoolGetAccess, cudaMemPoolGetAccess,
     (unsigned *flags, Pool *pool, const CudaMemLocation *location),
     OF_POOL(get_access(flags, pool, location)))
BOTH(cuMemPoolSetAttribute, cudaMemPoolSetAttribute, (Pool *pool, int attribute, void *value),
     OF_POOL(use_attribute(pool, attribute, value, true)))
BOTH(cuMemPoolGetAttribute, cudaMemPoolGetAttribute, (Pool *pool, int attribute, void *value),
     OF_POOL(use_attribute(pool, attribute, value, false)))
BOTH(cuMemPoolTrimTo, cudaMemPoolTrimTo, (Pool *pool, UNUSED size_t bytes), OF_POOL(cudaSuccess))

#define ON_A_DEVICE(...)                                                                  \
    (!location ? cudaErrorInvalidValue                                                    \
     : location->type == cudaMemLocationTypeDevice && type == cudaMemAllocationTypePinned \
         ? (__VA_ARGS__)                                                                  \
         : NOT_IMPLEMENTED("a memory pool on the host, or of managed memory"))
BOTH(cuMemGetDefaultMemPool, cudaMemGetDefaultMemPool,
     (Pool **pool, CudaMemLocation *location, int type),
     ON_A_DEVICE(default_pool(pool, location->id)))
BOTH(cuMemGetMemPool, cudaMemGetMemPool, (Pool **pool, CudaMemLocation *location, int type),
     ON_A_DEVICE(current_pool(pool, location->id)))
BOTH(cuMemSetMemPool, cudaMemSetMemPool, (CudaMemLocation *location, int type, Pool *pool),
     ON_A_DEVICE(set_pool(location->id, pool)))
