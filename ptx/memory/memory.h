// Device memory: one range of host addresses, in which each allocation has a gap after it. A device
// address is the host address of the same byte, unless that is hidden; see addresses.h. Devices may
// share a range; each has its own tables of what its kernels can read and write. Any thread may
// call any of these functions.
#pragma once
#include "ptx/memory/addresses.h"
#include "ptx/support/failure.h"

enum { DEFAULT_HEAP_BYTES = 8 << 20, MAX_LOANS = 4096 };

// An entry of those tables has the size of a stretch in its low RESERVATION_BITS, then the bit of
// MIRROR_DISTANCE if the stretch is hidden, and from this bit on the stretch's first granule.
enum { FIRST_GRANULE_SHIFT = 40 };

typedef enum { NO_ACCESS, READ_ONLY, READ_AND_WRITE } Protection;

typedef struct Memory {
    DeviceAddress base;
    uint64_t *readable, *writable; // for each granule, an entry for the stretch that holds it
    struct Reservation *reservation;
    struct Memory *next_sibling;
    uint64_t used_bytes, capacity_bytes;
    uint64_t heap_used, heap_capacity;
    bool heap_was_used; // since it was last reset
} Memory;

// `sibling`, which may be NULL, is a device whose reservation it shares.
bool memory_create(Memory *memory, Memory *sibling, uint64_t capacity_bytes, Failure *failure);
void memory_destroy(Memory *memory);

// Hides from the host all that is allocated from now on. False where the host has no room for that.
bool memory_hide(Memory *memory);
bool memory_has_stopped_hiding(Memory *memory); // because the host was running out of mappings

// The bytes are zero. `label`, which may be NULL, names the allocation in messages.
bool memory_allocate(Memory *memory, uint64_t bytes, const char *label, DeviceAddress *address,
                     Failure *failure);
// The same, but no device can reach the bytes yet, and they use none of its capacity.
bool memory_reserve(Memory *memory, uint64_t bytes, uint64_t alignment, const char *label,
                    bool is_for_host, DeviceAddress *address, Failure *failure);
bool memory_free(Memory *memory, DeviceAddress address, Failure *failure);

// The stretch lies within one allocation, and each of its ends is a granule's or the allocation's.
bool memory_grant(Memory *memory, Extent stretch, Protection protection, Failure *failure);

// Lets every sibling reach some of the host's own memory, until a loan of no bytes ends that.
bool memory_lend(Memory *memory, Extent loan, Failure *failure);
bool memory_has_had_loans(const Memory *memory);
Extent memory_loan(const Memory *memory, DeviceAddress address); // empty where there is none

// For malloc and free in kernels. Taking gives 0 when the heap is full.
DeviceAddress memory_take_from_heap(Memory *memory, uint64_t bytes);
bool memory_return_to_heap(Memory *memory, DeviceAddress address);
bool memory_resize_heap(Memory *memory, uint64_t bytes); // false unless it is empty
void memory_reset_heap(Memory *memory);

typedef struct {
    uint64_t used, capacity, heap_capacity, heap_used;
    bool heap_was_used;
} MemoryUse;

MemoryUse memory_use(Memory *memory);

// The allocation, live or freed, closest to an address, and how far outside it the address is.
typedef struct {
    Extent extent;
    uint64_t distance;
    bool freed;
    char label[152];
} Nearest;

bool memory_nearest(const Memory *memory, DeviceAddress address, Nearest *nearest);
void memory_describe(const Memory *memory, DeviceAddress address, char *text, size_t room);
Extent memory_labelled(const Memory *memory, const char *label); // the latest; empty for none

// Where the byte of any address lies on the host.
char *memory_host(const Memory *memory, DeviceAddress address);
DeviceAddress memory_address_of(const Memory *memory, const char *host); // the inverse

typedef struct {
    DeviceAddress start;
    uint64_t bytes;
    char *host;
} MappedExtent;

// The readable or writable stretch whose granules include an address; empty where there is none.
static inline MappedExtent memory_mapped(const Memory *memory, DeviceAddress address, bool writes) {
    const uint64_t *table = writes ? memory->writable : memory->readable;
    uint64_t offset = address - memory->base;
    uint64_t entry = offset < RESERVATION_BYTES
                         ? __atomic_load_n(&table[offset >> GRANULE_BITS], __ATOMIC_RELAXED)
                         : 0;
    DeviceAddress start = memory->base + (entry >> FIRST_GRANULE_SHIFT << GRANULE_BITS);
    return (MappedExtent){start, entry & low_bits(RESERVATION_BITS),
                          host_pointer(start + (entry & MIRROR_DISTANCE))};
}

static inline Extent memory_extent(const Memory *memory, DeviceAddress address) {
    MappedExtent readable = memory_mapped(memory, address, false);
    return (Extent){readable.start, readable.bytes};
}

static inline bool extent_holds(Extent extent, DeviceAddress address, uint64_t bytes) {
    return address - extent.start < extent.bytes && bytes <= extent.start + extent.bytes - address;
}
