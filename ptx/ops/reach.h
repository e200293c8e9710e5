// Checks the bounds of a whole warp's access at once.
#pragma once
#include "ptx/memory/access.h"
#include "ptx/ops/lanes.h"

// Lane n's bytes are at host + offsets[n], for the active lanes.
typedef struct {
    ROW_ALIGNED u32 offsets[WARP_LANES];
    char *host;
    u32 first; // the offset of the lowest active lane
    bool is_shared, is_lent;
} Reach;

// Handlers are specialised for global and shared memory. This stands for "whatever the op says".
#define ANY_SPACE SPACE_COUNT

// Offsets have 31 bits, so a larger allocation is narrowed to the part around the first lane.
ALWAYS_INLINE Region within_a_gigabyte(Region region, u64 address) {
    const u64 span = (u64)1 << 30;
    if (LIKELY(region.bytes <= span)) return region;
    u64 offset = MIN(address - region.start, region.bytes);
    u64 skipped = offset > span / 2 ? (offset - span / 2) & ~(u64)0xffff : 0;
    return (Region){region.host + skipped, region.start + skipped,
                    MIN(region.bytes - skipped, span), .is_lent = region.is_lent};
}

// False unless every active lane is aligned and inside the same region.
ALWAYS_INLINE bool reach(const Op *op, const Warp *warp, LaneMask lanes, Space known, bool writes,
                         Reach *out) {
    Space space = known == ANY_SPACE ? op->space : known;
    Slot base = op->slots[op->address_slot];
    u64 added = known == ANY_SPACE ? access_offset(op, warp) : op->offset;
    u32 bytes = op->lane_bytes, lead = lowest_bit(lanes);
    ROW_ALIGNED u32 wrong[WARP_LANES];
    Region region;
    if (space <= SPACE_GLOBAL) {
        const u64 *addresses = slot_pairs(warp, base);
        u64 first = addresses[lead] + added;
        region = within_a_gigabyte(region_at(warp, space, first, writes), first);
        added -= region.start;
        out->first = (u32)(first - region.start);
        FOR_LANES (lane) {
            out->offsets[lane] = (u32)(addresses[lane] + added);
            wrong[lane] = (u32)((addresses[lane] + added) >> 32);
        }
    } else {
        const u32 *addresses = read_words(warp, base, out->offsets);
        region = region_at(warp, space, addresses[lead] + (u32)added, writes);
        added -= region.start;
        out->first = addresses[lead] + (u32)added;
        FOR_LANES (lane) {
            out->offsets[lane] = addresses[lane] + (u32)added;
            wrong[lane] = 0;
        }
    }
    u32 last = (u32)region.bytes - bytes, skew = space <= SPACE_GLOBAL ? (u32)region.start : 0;
    FOR_LANES (lane)
        wrong[lane] |=
            ((out->offsets[lane] + skew) & (bytes - 1)) | -(u32)(out->offsets[lane] > last);
    if (UNLIKELY(region.bytes < bytes || lanes_nonzero(wrong) & lanes) &&
        !(op->flags & OP_OVERHANGS))
        return false;
    out->host = region.host;
    out->is_shared = region.is_shared;
    out->is_lent = region.is_lent;
    if (known == ANY_SPACE && region.lane_stride) {
        FOR_LANES (lane) out->offsets[lane] += lane * region.lane_stride;
        out->first += lead * region.lane_stride;
    }
    return true;
}

// What a handler does when `reach` fails: it tries each lane alone. A lane that still fails, and is
// not excused, reads zero and writes nothing.
static __attribute__((noinline, unused)) void retry_alone(Handler *handler, const Op *op,
                                                          Warp *warp, LaneMask lanes) {
    if (lanes & (lanes - 1)) {
        FOR_ACTIVE (lane, lanes) run_alone(handler, op, warp, 1u << lane);
        return;
    }
    unsigned lane = lowest_bit(lanes);
    if (access_excuse(warp, op, lane)) {
        Op excused = *op;
        excused.flags |= OP_OVERHANGS;
        run_alone(handler, &excused, warp, lanes);
        return;
    }
    for (unsigned i = 0; i < op->address_slot; i++)
        if (!op->slots[i].unread) lane_write(warp, op->slots[i], lane, 0);
}

// Defines name_global, name_shared and name_any, which call `body(op, warp, lanes, &reach, ...)`.
#define ACCESS_IN(name, space, writes, body, ...)                    \
    HANDLER(name) {                                                  \
        Reach reached;                                               \
        if (LIKELY(reach(op, warp, lanes, space, writes, &reached))) \
            body(op, warp, lanes, &reached, __VA_ARGS__);            \
        else                                                         \
            retry_alone(name, op, warp, lanes);                      \
    }
#define ACCESS(name, writes, body, ...)                               \
    ACCESS_IN(name##_global, SPACE_GLOBAL, writes, body, __VA_ARGS__) \
    ACCESS_IN(name##_shared, SPACE_SHARED, writes, body, __VA_ARGS__) \
    ACCESS_IN(name##_any, ANY_SPACE, writes, body, __VA_ARGS__)
#define BY_SPACE(name, space) \
    ((space) == SPACE_GLOBAL ? name##_global : (space) == SPACE_SHARED ? name##_shared : name##_any)
