// Virtual memory management. Physical memory is a file in memory, so it can be mapped twice, or
// handed to another process.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GRANULARITY = 2 << 20 };

// Its properties follow its bytes in the file, for a process that imports it.
typedef struct {
    Object object;
    int file;
    size_t bytes, holders;
    CuMemAllocationProp properties;
} Physical;

struct Mapping {
    char *start;
    size_t bytes;
    Physical *physical;
};

static void finish_physical(void *object) {
    Physical *physical = object;
    devices[physical->properties.location.id].physical_bytes -= physical->bytes;
    close(physical->file);
}

static CudaError check_properties(const CuMemAllocationProp *properties) {
    REQUIRE(properties && properties->type == cudaMemAllocationTypePinned);
    if (properties->location.type > cudaMemLocationTypeDevice ||
        properties->requestedHandleTypes > cudaMemHandleTypePosixFileDescriptor)
        return NOT_IMPLEMENTED("virtual memory on the host, or with this type of handle");
    return location_device(properties->location, &(Device *){0});
}

// Takes the file, and closes it on failure.
static CudaError adopt(Physical **handle, int file, size_t bytes, CuMemAllocationProp properties) {
    Physical *physical =
        file < 0 ? NULL : object_create(sizeof *physical, PHYSICAL_MEMORY, NULL, finish_physical);
    if (!physical && file >= 0) close(file);
    REQUIRE_MEMORY(physical);
    *(*handle = physical) = (Physical){physical->object, file, bytes, 1, properties};
    devices[properties.location.id].physical_bytes += bytes;
    return cudaSuccess;
}

static CudaError create(Physical **handle, size_t bytes, const CuMemAllocationProp *properties,
                        uint64_t flags) {
    TRY(check_properties(properties));
    REQUIRE(handle && bytes && bytes % GRANULARITY == 0 && !flags);
    REQUIRE_MEMORY(has_room(&devices[properties->location.id], bytes));
    CuMemAllocationProp kept = *properties;
    kept.allocFlags.compressionType = 0; // a hint, and the program may ask whether it was taken
    int file = memfd_create("heddle", MFD_CLOEXEC);
    CuMemAllocationProp stored = kept; // another process may number the devices differently
    stored.location.id = (int)devices[kept.location.id].index;
    if (file >= 0 && pwrite(file, &stored, sizeof stored, (off_t)bytes) != sizeof stored)
        close(file), file = -1;
    return adopt(handle, file, bytes, kept);
}

static CudaError release(Physical *physical) {
    REQUIRE(exists(physical, PHYSICAL_MEMORY));
    return --physical->holders ? cudaSuccess : destroy_handle(physical, PHYSICAL_MEMORY);
}

static CudaError export_file(int *file, const Physical *physical, int type) {
    REQUIRE(exists(physical, PHYSICAL_MEMORY) && type == cudaMemHandleTypePosixFileDescriptor &&
            physical->properties.requestedHandleTypes == type);
    return THEN(GIVE(file, fcntl(physical->file, F_DUPFD_CLOEXEC, 0)),
                *file < 0 ? cudaErrorOperatingSystem : cudaSuccess);
}

static CudaError import_file(Physical **handle, int file, int type) {
    struct stat facts;
    CuMemAllocationProp properties;
    REQUIRE(handle && type == cudaMemHandleTypePosixFileDescriptor && !fstat(file, &facts) &&
            facts.st_size % GRANULARITY == sizeof properties);
    size_t bytes = (size_t)facts.st_size - sizeof properties;
    REQUIRE(pread(file, &properties, sizeof properties, (off_t)bytes) == sizeof properties);
    properties.location.id = MAX(visible_ordinal((unsigned)properties.location.id), 0);
    TRY(check_properties(&properties));
    return adopt(handle, fcntl(file, F_DUPFD_CLOEXEC, 0), bytes, properties);
}

// The address that the program would like is a hint, and is not taken.
static CudaError reserve(void **pointer, size_t bytes, size_t alignment, uint64_t flags) {
    Allocation *allocation;
    REQUIRE(pointer && bytes && bytes % (size_t)getpagesize() == 0 &&
            !(alignment & (alignment - 1)) && !flags);
    REQUIRE_MEMORY(
        !heddle_reserve_hidden(devices->engine, bytes, MAX(alignment, GRANULARITY), NULL, pointer));
    return allocation_adopt(&allocation, RESERVED_MEMORY, *pointer, bytes, devices, NULL);
}

static CudaError find_reservation(Allocation **reservation, const char *start, size_t bytes) {
    Allocation *found = *reservation = allocation_at(start);
    return IF_VALID(found && found->kind == RESERVED_MEMORY && bytes &&
                        bytes <= (size_t)(found->start + found->bytes - start) &&
                        ((uintptr_t)start | bytes) % GRANULARITY == 0,
                    cudaSuccess);
}

static size_t overlap(const Mapping *mapping, const char *start, size_t bytes) {
    const char *first = MAX(start, mapping->start),
               *end = MIN(start + bytes, mapping->start + mapping->bytes);
    return first < end ? (size_t)(end - first) : 0;
}

static Mapping *mapping_at(const Allocation *reservation, const char *pointer) {
    EACH (mapping, reservation->mappings)
        if (overlap(*mapping, pointer, 1)) return *mapping;
    return NULL;
}

bool find_mapping(MappedRange *region, const Allocation *reservation, const void *pointer) {
    const Mapping *mapping = mapping_at(reservation, pointer);
    if (!mapping) return false;
    const CuMemAllocationProp *properties = &mapping->physical->properties;
    *region = (MappedRange){mapping->start, mapping->bytes, &devices[properties->location.id],
                            properties->requestedHandleTypes};
    return true;
}

static size_t mapped_bytes(const Allocation *reservation, const char *start, size_t bytes) {
    size_t total = 0;
    EACH (mapping, reservation->mappings) total += overlap(*mapping, start, bytes);
    return total;
}

static CudaError map(char *start, size_t bytes, size_t offset, Physical *physical, uint64_t flags) {
    Allocation *reservation;
    TRY(find_reservation(&reservation, start, bytes));
    REQUIRE_OR(cudaErrorNotSupported, !offset); // the reference says that it must be zero
    REQUIRE(exists(physical, PHYSICAL_MEMORY) && !flags && bytes <= physical->bytes &&
            !mapped_bytes(reservation, start, bytes));
    Mapping *mapping = malloc(sizeof *mapping);
    if (!mapping || !map_file(start, bytes, physical->file, 0) ||
        !APPEND(reservation->mappings, mapping))
        return free(mapping), cudaErrorMemoryAllocation;
    *mapping = (Mapping){start, bytes, physical};
    physical->holders++;
    reservation->device = &devices[physical->properties.location.id];
    return cudaSuccess;
}

static void unmap_within(Allocation *reservation, const char *start, size_t bytes) {
    for (size_t i = reservation->mappings.count; i-- > 0;) {
        Mapping *mapping = reservation->mappings.items[i];
        if (!overlap(mapping, start, bytes)) continue;
        grant(mapping->start, mapping->bytes, all_devices(), false);
        map_file(mapping->start, mapping->bytes, -1, 0);
        release(mapping->physical);
        REMOVE(reservation->mappings, mapping);
        free(mapping);
    }
}

void unmap_all(Allocation *reservation) {
    unmap_within(reservation, reservation->start, reservation->bytes);
    free(reservation->mappings.items);
}

static CudaError unmap(const char *start, size_t bytes) {
    Allocation *reservation;
    wait_for_context(NULL);
    TRY(find_reservation(&reservation, start, bytes));
    EACH (mapping, reservation->mappings)
        REQUIRE(overlap(*mapping, start, bytes) % (*mapping)->bytes == 0);
    unmap_within(reservation, start, bytes);
    return cudaSuccess;
}

static CudaError free_addresses(const char *start, size_t bytes) {
    Allocation *found = allocation_at(start);
    REQUIRE(found && found->kind == RESERVED_MEMORY && found->start == start &&
            found->bytes == bytes && !found->mappings.count);
    return destroy_handle(found, ALLOCATION);
}

static CudaError set_access(char *start, size_t bytes, const CudaMemAccessDesc *list,
                            size_t count) {
    Allocation *reservation;
    DeviceAccess access = {0};
    DeviceSet named;
    TRY(find_reservation(&reservation, start, bytes));
    REQUIRE(mapped_bytes(reservation, start, bytes) == bytes);
    TRY(read_access(list, count, &access, &named));
    grant_access(start, bytes, named, access);
    return cudaSuccess;
}

static CudaError get_access(uint64_t *flags, const CudaMemLocation *location, const void *pointer) {
    Device *device;
    REQUIRE(location && allocation_at(pointer));
    TRY(location_device(*location, &device));
    return GIVE(flags, access_flags(access_at(pointer, 1), device));
}

static CudaError retain_at(Physical **handle, const char *pointer) {
    const Allocation *reservation = allocation_at(pointer);
    REQUIRE(handle && reservation);
    const Mapping *mapping = mapping_at(reservation, pointer);
    REQUIRE(mapping);
    mapping->physical->holders++;
    return GIVE(handle, mapping->physical);
}

// clang-format off
DRIVER(cuMemGetAllocationGranularity,
       (size_t *bytes, const CuMemAllocationProp *properties, unsigned option),
       THEN(check_properties(properties),
            IF_VALID(option <= 1, GIVE(bytes, GRANULARITY))))
DRIVER(cuMemCreate,
       (Physical **handle, size_t bytes, const CuMemAllocationProp *properties, uint64_t flags),
       create(handle, bytes, properties, flags))
DRIVER(cuMemRelease, (Physical *physical), release(physical))
DRIVER(cuMemRetainAllocationHandle, (Physical **handle, char *pointer), retain_at(handle, pointer))
DRIVER(cuMemGetAllocationPropertiesFromHandle,
       (CuMemAllocationProp *properties, Physical *physical),
       IF_VALID(exists(physical, PHYSICAL_MEMORY), GIVE(properties, physical->properties)))
DRIVER(cuMemExportToShareableHandle, (int *file, Physical *physical, int type, uint64_t flags),
       IF_VALID(!flags, export_file(file, physical, type)))
DRIVER(cuMemImportFromShareableHandle, (Physical **handle, intptr_t file, int type),
       import_file(handle, (int)file, type))
DRIVER(cuMemAddressReserve,
       (void **pointer, size_t bytes, size_t alignment, UNUSED void *wanted, uint64_t flags),
       reserve(pointer, bytes, alignment, flags))
DRIVER(cuMemAddressFree, (char *start, size_t bytes), free_addresses(start, bytes))
DRIVER(cuMemMap, (char *start, size_t bytes, size_t offset, Physical *physical, uint64_t flags),
       map(start, bytes, offset, physical, flags))
DRIVER(cuMemUnmap, (char *start, size_t bytes), unmap(start, bytes))
DRIVER(cuMemSetAccess, (char *start, size_t bytes, const CudaMemAccessDesc *list, size_t count),
       set_access(start, bytes, list, count))
DRIVER(cuMemGetAccess, (uint64_t *flags, const CudaMemLocation *location, void *pointer),
       get_access(flags, location, pointer))
