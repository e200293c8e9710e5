// Which devices may read, and which may write, pooled or mapped memory.
#include "runtime/cuda/memory/memory.h"

CudaError read_access(const CudaMemAccessDesc *list, size_t count, DeviceAccess *access,
                      DeviceSet *named) {
    REQUIRE(list || !count);
    *named = 0;
    for (const CudaMemAccessDesc *each = list; count--; each++) {
        Device *device;
        TRY(location_device(each->location, &device));
        REQUIRE(each->flags <= cudaMemAccessFlagsProtRead ||
                each->flags == cudaMemAccessFlagsProtReadWrite);
        *named |= only(device);
        access->readers &= ~only(device);
        access->writers &= ~only(device);
        if (each->flags) access->readers |= only(device);
        if (each->flags == cudaMemAccessFlagsProtReadWrite) access->writers |= only(device);
    }
    return cudaSuccess;
}

void grant_access(void *start, size_t bytes, DeviceSet which, DeviceAccess access) {
    grant(start, bytes, which & access.writers, true);
    grant(start, bytes, which & ~access.readers, false);
    for (Device *device = devices; device < devices + device_count; device++)
        if (which & access.readers & ~access.writers & only(device))
            heddle_grant_reading(device->engine, start, bytes);
}

unsigned access_flags(DeviceAccess access, const Device *device) {
    if (access.writers & only(device)) return cudaMemAccessFlagsProtReadWrite;
    return access.readers & only(device) ? cudaMemAccessFlagsProtRead : 0;
}

DeviceAccess access_at(const void *pointer, size_t bytes) {
    DeviceAccess access = {0};
    for (Device *device = devices; device < devices + device_count; device++) {
        if (heddle_locate(device->engine, pointer, bytes) != HEDDLE_ON_DEVICE) continue;
        access.readers |= only(device);
        if (!heddle_is_read_only(device->engine, pointer, bytes)) access.writers |= only(device);
    }
    return access;
}

bool is_read_only(const void *pointer, size_t bytes) {
    DeviceAccess access = access_at(pointer, bytes);
    return access.readers && !access.writers;
}
