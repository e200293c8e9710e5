// The quick way to memory, for a warp whose addresses all lie in the 128 bytes from its first
// lane's, or follow each other without gaps. Anything else is left to the general handler.
#pragma once
#include "ptx/ops/reach.h"

// The memory that a gang's first warp reaches. Its other warps most likely reach the same.
typedef struct {
    u64 added, bytes; // an address register plus `added` is an offset within the `bytes`
    char *host;
    bool is_shared;
} Stretch;

ALWAYS_INLINE Stretch stretch_for(const Op *op, const Member *member, bool is_shared, bool writes) {
    const Warp *warp = member->warp;
    if (is_shared) return (Stretch){op->offset, warp->shared_bytes, .is_shared = true};
    MappedExtent extent = memory_mapped(
        warp->memory,
        slot_pairs(warp, op->slots[op->address_slot])[lowest_bit(member->lanes)] + op->offset,
        writes);
    return (Stretch){op->offset - extent.start, extent.bytes, extent.host};
}

ALWAYS_INLINE char *host_of(Stretch stretch, const Warp *warp) {
    return stretch.is_shared ? warp->shared : stretch.host;
}

ALWAYS_INLINE u64 offset_of(Stretch stretch, const void *addresses, unsigned lane) {
    return stretch.is_shared ? ((const u32 *)addresses)[lane] + (u32)stretch.added
                             : ((const u64 *)addresses)[lane] + stretch.added;
}

// Whether each active lane's offset is `from` + `step` times its number, give or take the bits of
// `slack`. `apart` gets what it gives.
ALWAYS_INLINE bool lie_along(Stretch stretch, const void *addresses, LaneMask lanes, u64 from,
                             u32 step, u32 slack, u32 *apart) {
    u64 shift = stretch.added - from;
    if (stretch.is_shared) {
        FOR_LANES (lane) apart[lane] = ((const u32 *)addresses)[lane] + (u32)shift - step * lane;
        if (UNLIKELY(lanes != ALL_LANES)) keep_words(apart, lanes);
        return !any_bits(apart, ROW_BYTES, ~slack * 0x100000001u);
    }
    ROW_ALIGNED u64 wide[WARP_LANES];
    FOR_LANES (lane) wide[lane] = ((const u64 *)addresses)[lane] + shift - (u64)step * lane;
    if (UNLIKELY(lanes != ALL_LANES)) keep_pairs(wide, lanes);
    FOR_LANES (lane) apart[lane] = (u32)wide[lane];
    return !any_bits(wide, (size_t)2 * ROW_BYTES, ~(u64)slack);
}

// Later warps and blocks most often go on where this one is. They read many streams in turn, which
// is more than the host follows by itself.
ALWAYS_INLINE void prefetch_ahead(const char *memory) {
    enum { AHEAD = 2048 };
    __builtin_prefetch(memory + AHEAD), __builtin_prefetch(memory + AHEAD + 64);
}

// Gives the word that holds each lane's bytes, and how far they are from where the first word
// starts.
ALWAYS_INLINE bool load_near(u32 *words, u32 *apart, Stretch stretch, const Warp *warp,
                             const void *addresses, LaneMask lanes, u32 bytes) {
    u64 from = offset_of(stretch, addresses, lanes == ALL_LANES ? 0 : lowest_bit(lanes)) & ~(u64)3;
    u32 span = NEAR_BYTES;
    if (UNLIKELY(from >= stretch.bytes || stretch.bytes - from < NEAR_BYTES)) {
        if (from >= stretch.bytes || stretch.bytes - from < bytes) return false;
        while (span > stretch.bytes - from) span /= 2;
    }
    if (!lie_along(stretch, addresses, lanes, from, 0, span - bytes, apart)) return false;
    if (!stretch.is_shared) prefetch_ahead(stretch.host + from);
    lanes_pick(words, host_of(stretch, warp) + from, apart);
    return true;
}

// Where lane 0's bytes are, if the active lanes' are `step` apart; else NULL.
ALWAYS_INLINE char *find_series(Stretch stretch, const Warp *warp, const void *addresses,
                                LaneMask lanes, u32 bytes, u32 step) {
    ROW_ALIGNED u32 unused[WARP_LANES];
    unsigned lead = lanes == ALL_LANES ? 0 : lowest_bit(lanes);
    u64 from = offset_of(stretch, addresses, lead) - (u64)lead * step;
    return from < stretch.bytes && stretch.bytes - from >= (WARP_LANES - 1) * step + bytes &&
                   from % bytes == 0 && lie_along(stretch, addresses, lanes, from, step, 0, unused)
               ? host_of(stretch, warp) + from
               : NULL;
}

// `attempt` is an expression that gives false, having changed nothing, to hand a warp over.
#define QUICK_IN(name, is_shared, writes, attempt)                                        \
    static void name(const Op *op, const Member *member, const Member *end) {             \
        const Handy handy = handy_of(op);                                                 \
        const Stretch stretch = stretch_for(op, member, is_shared, writes);               \
        Member left[MAX_GANG], *next = left;                                              \
        do {                                                                              \
            Warp *warp = member->warp;                                                    \
            LaneMask lanes = member->lanes;                                               \
            if (!(LIKELY(lanes == ALL_LANES) ? (lanes = ALL_LANES, attempt) : (attempt))) \
                *next++ = *member;                                                        \
        } while (++member < end);                                                         \
        if (next > left) op->general(op, left, next);                                     \
    }
#define QUICK(name, writes, function, ...)                                                         \
    QUICK_IN(name##_global, false, writes, function(op, handy, warp, lanes, stretch, __VA_ARGS__)) \
    QUICK_IN(name##_shared, true, writes, function(op, handy, warp, lanes, stretch, __VA_ARGS__))

static inline Handler *quick_or(Op *op, Handler *general, Handler *global, Handler *shared) {
    bool is_wide = op->slots[op->address_slot].wide;
    op->general = general;
    return op->space <= SPACE_GLOBAL && is_wide    ? global
           : op->space == SPACE_SHARED && !is_wide ? shared
                                                   : general;
}
#define QUICK_OR(general, name) \
    quick_or(op, BY_SPACE(general, op->space), name##_global, name##_shared)
