// The host addresses behind device memory.
//
// Normally they are all reserved at once. Where the host refuses that, as under `ulimit -v`, only
// the first granule is, and each allocation is mapped by itself.
//
// A byte that is hidden from the host lies MIRROR_DISTANCE above its device address, and nothing is
// mapped at that address itself. So the host faults when it dereferences the pointer, as it does
// with a GPU.
#pragma once
#include "ptx/ir/types.h"

enum { GRANULE_BITS = 16, RESERVATION_BITS = 38 };
#define RESERVATION_BYTES ((uint64_t)1 << RESERVATION_BITS)
#define MIRROR_DISTANCE RESERVATION_BYTES

typedef struct {
    DeviceAddress start;
    uint64_t bytes;
} Extent;

static inline char *host_pointer(DeviceAddress address) {
    return (char *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

typedef struct {
    DeviceAddress base;
    bool is_reserved, has_mirror;
    bool hides; // new allocations, and the addresses of freed ones
} AddressRange;

bool addresses_claim(AddressRange *range);
bool addresses_add_mirror(AddressRange *range);
void addresses_release(const AddressRange *range); // after addresses_reclaim of every span

// A span is whole granules. It is opened for an allocation, closed when that is freed, and
// reclaimed before its addresses are used again. `padding` is the unused bytes just before it.
bool addresses_open(const AddressRange *range, Extent span, uint64_t padding, bool is_hidden);
void addresses_close(const AddressRange *range, Extent span, bool is_hidden);
void addresses_reclaim(const AddressRange *range, Extent span, bool is_hidden);
