// What a program can ask about a pointer, and its advice about managed memory. Nothing migrates
// here, so advice is only kept, to be asked about again.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

enum { PAGE_BYTES = 4096 };

static bool is_on_host(const Allocation *allocation) {
    return allocation &&
           (allocation->kind == PINNED_MEMORY || allocation->kind == REGISTERED_MEMORY);
}

static bool is_managed(const Allocation *allocation) {
    return allocation && allocation->kind == MANAGED_MEMORY;
}

// The engine says only whether a range lies within one allocation, so its ends are searched for.
static void measure(const Device *device, char **start, size_t *bytes) {
    const size_t largest_step = (size_t)1 << 40;
    for (size_t step = largest_step; step; step /= 2)
        if (step < (uintptr_t)*start &&
            heddle_locate(device->engine, *start - step, step + 1) == HEDDLE_ON_DEVICE)
            *start -= step;
    *bytes = 0;
    for (size_t step = largest_step; step; step /= 2)
        if (heddle_locate(device->engine, *start, *bytes + step) == HEDDLE_ON_DEVICE)
            *bytes += step;
}

// A module's variable has no record, and is described as device memory.
static bool describe(const void *pointer, Allocation *description) {
    const Allocation *known = allocation_at(pointer);
    Device *device = device_holding(pointer);
    *description = known ? *known : (Allocation){.start = (char *)pointer};
    if (device) description->device = device;
    if (device && !known) measure(device, &description->start, &description->bytes);
    return known || device;
}

// Of reserved addresses, that is the one mapping. It is empty where there is none.
static MappedRange region_at(const Allocation *allocation, const void *pointer) {
    MappedRange region = {0};
    if (allocation->kind == RESERVED_MEMORY)
        find_mapping(&region, allocation, pointer);
    else if (allocation->device)
        region = (MappedRange){allocation->start, allocation->bytes, allocation->device,
                               pool_name(allocation->pool).id ? cudaMemHandleTypePosixFileDescriptor
                                                              : 0};
    return region;
}

// Another device's memory needs peer access. A graph's is not mapped until its stream gets there.
static bool is_reachable(const Allocation *allocation, const void *pointer) {
    const Device *current = &devices[current_ordinal()];
    return allocation->device &&
           (allocation->device == current || allocation->kind == GRAPH_MEMORY ||
            heddle_locate(current->engine, pointer, 1) == HEDDLE_ON_DEVICE);
}

static CudaError runtime_attributes(CudaPointerAttributes *attributes, void *pointer) {
    Allocation found;
    if (!describe(pointer, &found) || !region_at(&found, pointer).bytes)
        return GIVE(attributes, (CudaPointerAttributes){cudaMemoryTypeUnregistered,
                                                        cudaInvalidDeviceId, NULL, pointer});
    int type = is_on_host(&found)   ? cudaMemoryTypeHost
               : is_managed(&found) ? cudaMemoryTypeManaged
                                    : cudaMemoryTypeDevice;
    return GIVE(attributes, (CudaPointerAttributes){type, found.device->ordinal,
                                                    is_reachable(&found, pointer) ? pointer : NULL,
                                                    type == cudaMemoryTypeDevice ? NULL : pointer});
}

// Of a pointer that is not known, every attribute is zero.
static CudaError give_attribute(void *out, int attribute, void *pointer) {
    Allocation found;
    bool known = describe(pointer, &found);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return GIVE((Context **)out, found.id ? found.object.context
                                     : known  ? found.device->primary
                                              : NULL);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return GIVE((int *)out, !known               ? 0
                                : is_on_host(&found) ? cudaMemoryTypeHost
                                                     : cudaMemoryTypeDevice);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return GIVE((void **)out, is_reachable(&found, pointer) ? pointer : NULL);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return GIVE((void **)out, is_on_host(&found) || is_managed(&found) ? pointer : NULL);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return GIVE((bool *)out, found.syncs_copies);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return GIVE((uint64_t *)out, found.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return GIVE((bool *)out, is_managed(&found));
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return GIVE((int *)out, known ? found.device->ordinal : cudaInvalidDeviceId);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return GIVE((bool *)out, found.id && found.kind == DEVICE_MEMORY);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return GIVE((void **)out, known ? found.start : NULL);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return GIVE((size_t *)out, known ? found.bytes : 0);
    case CU_POINTER_ATTRIBUTE_MAPPED: return GIVE((bool *)out, is_mapped(pointer, 1));
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE: return GIVE((bool *)out, false);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return GIVE((unsigned *)out,
                    access_flags(access_at(pointer, 1), &devices[current_ordinal()]));
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return GIVE((uint64_t *)out, (uint64_t)region_at(&found, pointer).handle_types);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return GIVE((size_t *)out, region_at(&found, pointer).bytes);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return GIVE((char **)out, region_at(&found, pointer).start);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return GIVE((Pool **)out, found.pool);
    default: return NOT_IMPLEMENTED("this attribute of a pointer");
    }
}

static CudaError get_attribute(void *out, int attribute, void *pointer) {
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) TRY(current_context(&(Context *){0}));
    REQUIRE(describe(pointer, &(Allocation){0}));
    TRY(give_attribute(out, attribute, pointer));
    bool is_alias = attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER ||
                    attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    return IF_VALID(!is_alias || *(void **)out, cudaSuccess);
}

static CudaError get_attributes(unsigned count, const int *attributes, void **outs, void *pointer) {
    REQUIRE(attributes && outs);
    for (unsigned i = 0; i < count; i++) TRY(give_attribute(outs[i], attributes[i], pointer));
    return cudaSuccess;
}

static CudaError set_attribute(const unsigned *value, int attribute, const void *pointer) {
    Allocation *allocation = allocation_at(pointer);
    return IF_VALID(allocation && value && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                    GIVE(&allocation->syncs_copies, *value));
}

static CudaError address_range(void **start, size_t *bytes, const void *pointer) {
    Allocation found;
    describe(pointer, &found);
    MappedRange region = region_at(&found, pointer);
    REQUIRE_OR(cudaErrorSymbolNotFound, region.bytes);
    if (start) *start = region.start;
    if (bytes) *bytes = region.bytes;
    return cudaSuccess;
}

// A place is 0 for none, 1 for the host, and 2 more than its ordinal for a device. The host's NUMA
// nodes come after those.
enum { FIRST_NUMA_PLACE = 2 + MAX_DEVICES };

typedef struct Advice {
    uint8_t is_read_mostly, preferred, prefetched;
    uint32_t users; // a bit for each place
} Advice;

typedef struct {
    Advice *first, *end;
} Pages;

static CudaError pages_of(const void *pointer, size_t bytes, Pages *pages) {
    Allocation *allocation = allocation_at(pointer);
    REQUIRE(is_managed(allocation) && bytes && is_device_memory(pointer, bytes));
    if (!allocation->advice)
        REQUIRE_MEMORY(allocation->advice =
                           calloc(divide_up(allocation->bytes, PAGE_BYTES), sizeof(Advice)));
    size_t offset = (size_t)((const char *)pointer - allocation->start);
    return GIVE(pages, (Pages){allocation->advice + offset / PAGE_BYTES,
                               allocation->advice + divide_up(offset + bytes, PAGE_BYTES)});
}

static CudaMemLocation location_of(int ordinal) {
    return (CudaMemLocation){
        ordinal == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, ordinal};
}

static CudaError place_of(CudaMemLocation location, uint8_t *place) {
    REQUIRE(location.type >= cudaMemLocationTypeDevice &&
            location.type <= cudaMemLocationTypeHostNumaCurrent);
    if (location.type == cudaMemLocationTypeHost) return GIVE(place, 1);
    if (location.type == cudaMemLocationTypeHostNumaCurrent)
        return GIVE(place, (uint8_t)(FIRST_NUMA_PLACE + device_attribute(DEVICE_HOST_NUMA_ID)));
    if (location.type == cudaMemLocationTypeHostNuma)
        return IF_VALID(location.id >= 0 && location.id <= UINT8_MAX - FIRST_NUMA_PLACE,
                        GIVE(place, (uint8_t)(FIRST_NUMA_PLACE + location.id)));
    REQUIRE_OR(cudaErrorInvalidDevice, device_attribute(DEVICE_CONCURRENT_MANAGED_ACCESS));
    return THEN(check_ordinal(location.id), GIVE(place, (uint8_t)(location.id + 2)));
}

static CudaError advise(const void *pointer, size_t bytes, int advice, CudaMemLocation location) {
    Pages pages;
    uint8_t place = 0;
    TRY(pages_of(pointer, bytes, &pages));
    REQUIRE(advice >= cudaMemAdviseSetReadMostly && advice <= cudaMemAdviseUnsetAccessedBy);
    if (advice == cudaMemAdviseSetPreferredLocation || advice >= cudaMemAdviseSetAccessedBy)
        TRY(place_of(location, &place));
    REQUIRE(advice < cudaMemAdviseSetAccessedBy || place < FIRST_NUMA_PLACE);
    for (Advice *page = pages.first; page < pages.end; page++) {
        if (advice <= cudaMemAdviseUnsetReadMostly)
            page->is_read_mostly = advice == cudaMemAdviseSetReadMostly;
        else if (advice <= cudaMemAdviseUnsetPreferredLocation)
            page->preferred = place;
        else
            page->users = advice == cudaMemAdviseSetAccessedBy ? page->users | 1u << place
                                                               : page->users & ~(1u << place);
    }
    return cudaSuccess;
}

static CudaError prefetch(const void *pointer, size_t bytes, CudaMemLocation location,
                          unsigned flags, Stream *stream) {
    Pages pages;
    uint8_t place = 0;
    REQUIRE(!flags);
    TRY(find_stream(&stream));
    TRY(check_legacy_use(stream));
    TRY(pages_of(pointer, bytes, &pages));
    TRY(place_of(location, &place));
    for (Advice *page = pages.first; page < pages.end; page++) page->prefetched = place;
    return cudaSuccess;
}

static int type_of_place(unsigned place) {
    return !place                     ? cudaMemLocationTypeInvalid
           : place == 1               ? cudaMemLocationTypeHost
           : place < FIRST_NUMA_PLACE ? cudaMemLocationTypeDevice
                                      : cudaMemLocationTypeHostNuma;
}

static int ordinal_of_place(int place) {
    return place < FIRST_NUMA_PLACE ? place - 2 : cudaCpuDeviceId;
}

static int id_of_place(int place) {
    return place < FIRST_NUMA_PLACE ? place - 2 : place - FIRST_NUMA_PLACE;
}

static CudaError range_attribute(int *out, size_t room, int attribute, const void *pointer,
                                 size_t bytes) {
    Pages pages;
    TRY(pages_of(pointer, bytes, &pages));
    REQUIRE(out && (attribute == cudaMemRangeAttributeAccessedBy ? room && room % sizeof *out == 0
                                                                 : room == sizeof *out));
    Advice all = *pages.first;
    for (const Advice *page = pages.first; page < pages.end; page++)
        all = (Advice){all.is_read_mostly && page->is_read_mostly,
                       all.preferred == page->preferred ? all.preferred : 0,
                       all.prefetched == page->prefetched ? all.prefetched : 0,
                       all.users & page->users};
    switch (attribute) {
    case cudaMemRangeAttributeReadMostly: return GIVE(out, all.is_read_mostly);
    case cudaMemRangeAttributePreferredLocation: return GIVE(out, ordinal_of_place(all.preferred));
    case cudaMemRangeAttributePreferredLocationId: return GIVE(out, id_of_place(all.preferred));
    case cudaMemRangeAttributeLastPrefetchLocation:
        return GIVE(out, ordinal_of_place(all.prefetched));
    case cudaMemRangeAttributeLastPrefetchLocationId: return GIVE(out, id_of_place(all.prefetched));
    case cudaMemRangeAttributePreferredLocationType: return GIVE(out, type_of_place(all.preferred));
    case cudaMemRangeAttributeLastPrefetchLocationType:
        return GIVE(out, type_of_place(all.prefetched));
    case cudaMemRangeAttributeAccessedBy:
        for (size_t i = 0; i < room / sizeof *out; i++, all.users &= all.users - 1)
            out[i] = all.users ? (int)lowest_bit(all.users) - 2 : cudaInvalidDeviceId;
        return cudaSuccess;
    default: return cudaErrorInvalidValue;
    }
}

static CudaError range_attributes(int **outs, const size_t *rooms, const int *attributes,
                                  size_t count, const void *pointer, size_t bytes) {
    REQUIRE(outs && rooms && attributes);
    for (size_t i = 0; i < count; i++)
        TRY(range_attribute(outs[i], rooms[i], attributes[i], pointer, bytes));
    return cudaSuccess;
}

// Every stream can reach managed memory at any time here, so the call is only checked.
static CudaError attach(Stream *stream, const void *pointer, size_t bytes, unsigned flags) {
    TRY(find_stream(&stream));
    TRY(check_legacy_use(stream));
    if (stream->capture) return spoil_capture(stream, cudaErrorStreamCaptureUnsupported);
    const Allocation *allocation = allocation_at(pointer);
    REQUIRE(is_managed(allocation) && (!bytes || bytes == allocation->bytes));
    REQUIRE(is_power_of_two(flags) && flags <= cudaMemAttachSingle);
    REQUIRE(flags != cudaMemAttachSingle || stream != stream->object.context->legacy_stream);
    return cudaSuccess;
}

// clang-format off
RUNTIME(cudaPointerGetAttributes, (CudaPointerAttributes *attributes, void *pointer),
        runtime_attributes(attributes, pointer))
DRIVER(cuPointerGetAttribute, (void *out, int attribute, void *pointer),
       get_attribute(out, attribute, pointer))
DRIVER(cuPointerGetAttributes, (unsigned count, const int *attributes, void **outs, void *pointer),
       get_attributes(count, attributes, outs, pointer))
DRIVER(cuPointerSetAttribute, (const unsigned *value, int attribute, void *pointer),
       set_attribute(value, attribute, pointer))
DRIVER(cuMemGetAddressRange_v2, (void **start, size_t *bytes, void *pointer),
       address_range(start, bytes, pointer))
BOTH(cuMemHostGetDevicePointer_v2, cudaHostGetDevicePointer,
     (void **on_device, void *pointer, unsigned flags),
     IF_VALID(!flags && (is_on_host(allocation_at(pointer)) || is_managed(allocation_at(pointer))),
              GIVE(on_device, pointer)))
BOTH(cuMemHostGetFlags, cudaHostGetFlags, (unsigned *flags, void *pointer),
     IF_VALID(is_on_host(allocation_at(pointer)), GIVE(flags, allocation_at(pointer)->flags)))

BOTH(cuMemAdvise, cudaMemAdvise_v1, (void *pointer, size_t bytes, int advice, int ordinal),
     advise(pointer, bytes, advice, location_of(ordinal)))
BOTH(cuMemAdvise_v2, cudaMemAdvise_v2,
     (void *pointer, size_t bytes, int advice, CudaMemLocation location),
     advise(pointer, bytes, advice, location))
BOTH_PTSZ(cuMemPrefetchAsync, cudaMemPrefetchAsync_v1,
          (void *pointer, size_t bytes, int ordinal, Stream *stream),
          prefetch(pointer, bytes, location_of(ordinal), 0, stream))
BOTH_PTSZ(cuMemPrefetchAsync_v2, cudaMemPrefetchAsync_v2,
          (void *pointer, size_t bytes, CudaMemLocation location, unsigned flags, Stream *stream),
          prefetch(pointer, bytes, location, flags, stream))
BOTH(cuMemRangeGetAttribute, cudaMemRangeGetAttribute,
     (int *out, size_t room, int attribute, void *pointer, size_t bytes),
     range_attribute(out, room, attribute, pointer, bytes))
BOTH(cuMemRangeGetAttributes, cudaMemRangeGetAttributes,
     (int **outs, size_t *rooms, int *attributes, size_t count, void *pointer, size_t bytes),
     range_attributes(outs, rooms, attributes, count, pointer, bytes))
BOTH_PTSZ(cuStreamAttachMemAsync, cudaStreamAttachMemAsync,
          (Stream *stream, void *pointer, size_t bytes, unsigned flags),
          attach(stream, pointer, bytes, flags))
