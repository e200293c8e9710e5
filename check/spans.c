// Cuts a warp's access into the few spans that it usually consists of.
#include "check/run.h"

// A region, with what its spans have in common.
typedef struct {
    Region region;
    Space space;
    Block *owner;
    uint64_t origin; // of a span's `at`
} Home;

ALWAYS_INLINE Home home_of(const Warp *warp, Pointer at) {
    Home home = {region_at(warp, at.space, at.address, false),
                 at.space <= SPACE_GLOBAL ? space_of_generic(at.address) : at.space};
    if (home.region.is_shared) home.owner = block_holding(warp, at.address);
    home.origin = home.space == SPACE_GLOBAL ? 0
                  : home.region.is_shared    ? home.region.start
                                             : at.address & ~(uint64_t)UINT32_MAX;
    return home;
}

ALWAYS_INLINE void place(const Home *home, uint64_t address, Span *span) {
    span->host = home->region.host + (address - home->region.start) +
                 (size_t)span->lane * home->region.lane_stride;
    span->space = home->space;
    span->at = address - home->origin;
    span->owner = home->owner;
}

bool span_at(const Warp *warp, unsigned lane, Pointer at, uint64_t bytes, Span *span) {
    *span = (Span){.bytes = (uint32_t)bytes, (uint32_t)bytes, .lane = (uint8_t)lane, 1};
    Home home = home_of(warp, at);
    if (!region_holds(home.region, at.address, bytes)) return false;
    return place(&home, at.address, span), true;
}

static void describe_mbarriers(const Step *step, Access *access, Space *space) {
    access->lanes = step->lanes;
    access->lane_bytes = sizeof(uint64_t);
    FOR_LANES (lane) {
        Pointer at = pointer_of(step->op, step->warp, step->facts->mbarrier - 1u, lane);
        access->addresses[lane] = at.address;
        *space = at.space;
    }
}

// Each line of a tile is one lane's span.
static void describe_tile(const Step *step, Access *access) {
    const Tile *tile = step->op->table;
    uint64_t start = access_address(step->op, step->warp, 0),
             pitch = tile_pitch(step->op, step->warp);
    access->lanes = (LaneMask)low_bits(tile->lines);
    access->lane_bytes = tile->line_bytes;
    FOR_LANES (line) access->addresses[line] = start + line * pitch;
}

// Invalid and misaligned accesses are left out: running them reports them.
void spans_of_step(const Step *step, Spans *spans) {
    Access access;
    Space space = step->op->space;
    if (step->facts->mbarrier)
        describe_mbarriers(step, &access, &space);
    else if (step->op->flags & OP_TILE)
        describe_tile(step, &access);
    else
        access_describe(step->op, step->warp, step->lanes, &access);

    const Simd *simd = step->run->launch->program->simd;
    uint32_t size = access.lane_bytes, homes = 0, count = 0;
    Slot base = step->facts->mbarrier ? *operand_slots(step->op, step->facts->mbarrier - 1u)
                                      : step->op->slots[step->op->address_slot];
    LaneMask joined = step->op->flags & OP_TILE ? 0 : access.lanes >> 1,
             following = simd->lanes_at_distance(step->warp, base, size) & joined,
             repeating =
                 following == joined ? 0 : simd->lanes_at_distance(step->warp, base, 0) & joined;
    uint64_t lowest = UINT64_MAX, highest = 0;
    Home home = {0};
    for (LaneMask left = access.lanes; left;) {
        unsigned lane = lowest_bit(left), in_turn = lowest_bit(~(following >> lane)),
                 lanes = 1 + in_turn + lowest_bit(~(repeating >> lane));
        uint64_t first = access.addresses[lane];
        Span span = {.bytes = (in_turn + 1) * size, size, .lane = (uint8_t)lane, (uint8_t)lanes};
        if (UNLIKELY(!region_holds(home.region, first, span.bytes)))
            home = home_of(step->warp, (Pointer){space, first}), homes++;
        if (LIKELY(!(first & (MIN(size, 16) - 1)) &&
                   region_holds(home.region, first, span.bytes))) {
            place(&home, first, &span);
            lowest = MIN(lowest, span.at), highest = MAX(highest, span.at + span.bytes);
            spans->items[count++] = span;
        } else if (lanes > 1) {
            following &= ~span_lanes(&span), repeating &= ~span_lanes(&span);
            continue;
        }
        left &= ~span_lanes(&span);
    }
    spans->count = count;
    spans->hull = (Extent){lowest, count && homes == 1 ? highest - lowest : 0};
}
