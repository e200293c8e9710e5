// From a thread's address to host memory, with every access checked.
#pragma once
#include "ptx/exec/warp.h"

// A stretch of one space that is contiguous on the host.
typedef struct {
    char *host;
    uint64_t start, bytes;
    uint32_t lane_stride; // not 0 where each lane has its own copy
    bool is_shared;
    bool is_lent; // by the host, so nothing past its end may be read
} Region;

// Above these bits, a shared address has 1 + the rank of a block in the cluster, or 0 for one's
// own.
enum { PEER_SHIFT = 24 };
// The local addresses of what alloca gives start above those of the frames.
enum { MAX_STACK_BYTES = 1 << 20, ALLOCATED_BASE = MAX_STACK_BYTES }; // of one thread

ALWAYS_INLINE Region shared_region(const Warp *warp, uint64_t window, uint64_t address) {
    uint64_t peer = (address - window) >> PEER_SHIFT;
    if (LIKELY(!peer) || peer > warp->launch->cluster_blocks)
        return (Region){warp->shared, window, warp->shared_bytes, 0, true};
    return (Region){warp->block->peers[peer - 1]->shared, window + (peer << PEER_SHIFT),
                    warp->shared_bytes, 0, true};
}

static inline Region allocated_region(const Warp *warp, uint64_t window) {
    uint32_t most = 0;
    FOR_LANES (lane) most = MAX(most, warp->allocated_bytes[lane]);
    return (Region){warp->allocated, window + ALLOCATED_BASE, most, warp->allocated_stride};
}

// The region in which an address would lie if it were valid. Addresses are within `space`.
ALWAYS_INLINE Region region_at(const Warp *warp, Space space, uint64_t address, bool writes) {
    const Launch *launch = warp->launch;
    uint64_t window = 0;
    if (space == SPACE_GENERIC || space == SPACE_GLOBAL) {
        MappedExtent mapped = memory_mapped(warp->memory, address, writes);
        if (LIKELY(mapped.bytes)) return (Region){mapped.host, mapped.start, mapped.bytes, 0};
        Space windowed = space_of_generic(address);
        // The window of the kernel's parameters lies within global memory.
        if (windowed == SPACE_GLOBAL || (space == SPACE_GLOBAL && windowed != SPACE_PARAM)) {
            Extent extent = memory_loan(warp->memory, address);
            return (Region){host_pointer(extent.start), extent.start, extent.bytes,
                            .is_lent = true};
        }
        space = windowed;
        window = window_of(space);
    }
    if (space == SPACE_SHARED) return shared_region(warp, window, address);
    if (space == SPACE_LOCAL && UNLIKELY(warp->allocated && address - window >= ALLOCATED_BASE))
        return allocated_region(warp, window);
    if (space == SPACE_LOCAL)
        return (Region){warp->local, window, warp->frame.local_end, warp->local_stride};
    if (writes) return (Region){0};
    if (space == SPACE_PARAM)
        return (Region){launch->parameters, window, launch->program->kernel->parameter_bytes, 0};
    const Image *image = launch->program->image;
    return (Region){memory_mapped(warp->memory, image->constants, false).host, 0,
                    image->module->constant_bytes, 0};
}

static inline bool region_holds(Region region, uint64_t address, uint64_t bytes) {
    uint64_t offset = address - region.start;
    return offset < region.bytes && bytes <= region.bytes - offset;
}

// NULL unless all the bytes are valid.
static inline char *access_host(const Warp *warp, unsigned lane, Space space, uint64_t address,
                                uint64_t bytes, bool writes) {
    Region region = region_at(warp, space, address, writes);
    if (!region_holds(region, address, bytes)) return NULL;
    return region.host + (address - region.start) + (size_t)lane * region.lane_stride;
}

// What an op adds to each lane's address register.
static inline uint64_t access_offset(const Op *op, const Warp *warp) {
    return op->offset + (op->flags & OP_FRAME_RELATIVE ? warp->frame.local : 0);
}

// Addresses in the small spaces have 32 bits, whatever register holds them.
static inline uint64_t access_address(const Op *op, const Warp *warp, unsigned lane) {
    uint64_t address = lane_read(warp, op->slots[op->address_slot], lane) + access_offset(op, warp);
    return op->space <= SPACE_GLOBAL ? address : (uint32_t)address;
}

typedef struct {
    Space space;
    uint64_t address;
} Pointer;

// Where it leads, also if it is generic.
static inline Space space_of_pointer(Pointer at) {
    return at.space ? at.space : space_of_generic(at.address);
}

// An operand that the table gives as `&`, or the object of a `[`.
Pointer pointer_of(const Op *op, const Warp *warp, unsigned operand, unsigned lane);

typedef enum { READING, WRITING, UPDATING } Purpose;

// NULL, after a report, if the bytes are misaligned or out of bounds. The kernel then stops, unless
// a GPU would have survived it.
char *access_checked(Warp *warp, const Op *op, unsigned lane, Pointer at, uint64_t bytes,
                     uint32_t alignment, Purpose purpose);

// The same for an op's own access, of which not all is in bounds. True if it should go ahead.
bool access_excuse(Warp *warp, const Op *op, unsigned lane);

// The bytes from one line of a tile to the next. The stride is the op's last operand.
static inline uint64_t tile_pitch(const Op *op, const Warp *warp) {
    const Tile *tile = op->table;
    Slot stride = op->slots[op->slot_count - 1];
    return stride.absent ? tile->line_bytes : lane_read(warp, stride, 0) * tile->element_bits / 8;
}

// How many lanes give the address of a row. The other slot of the op is that address.
static inline unsigned row_count(const Op *op) { return 8u * (op->slot_count - 1u); }

// What an observer sees of a memory instruction. Addresses are generic unless the op names the
// shared, local, constant or parameter space.
typedef struct {
    LaneMask lanes;
    uint32_t lane_bytes;
    DeviceAddress addresses[WARP_LANES];
} Access;

void access_describe(const Op *op, const Warp *warp, LaneMask lanes, Access *access);

// An access whose operands have been read, and which takes effect later. Those of its destination
// registers that are ever read must not be used until then.
enum { MAX_HELD_SLOTS = 12, MAX_HELD_ROWS = 12 };
typedef struct {
    _Alignas(64) char rows[MAX_HELD_ROWS + 2][ROW_BYTES]; // the last pair takes unread results
    Op op;
    Slot slots[MAX_HELD_SLOTS];
    Warp *warp;
    Frame frame;
    LaneMask lanes;
} HeldAccess;

void access_hold(const Op *op, Warp *warp, LaneMask lanes, HeldAccess *held);
void access_take_effect(HeldAccess *held);
