// One pass over a launch, and what the checkers keep beside its blocks and warps.
#pragma once
#include "check/facts.h"
#include "check/races/state.h"
#include "ptx/exec/probe.h"

// The variable, or the kernel's parameter, that an address has been derived from.
typedef struct {
    const Symbol *symbol;
    uint64_t start;
    LaneMask lanes; // for which that holds
} Pointee;

// Bits of a value that nothing has written, and where they came from.
typedef struct {
    uint64_t bits;
    Mark mark;
} Unknown;

typedef struct {
    Pointee pointee;
    LaneMask unknown_lanes;
    Unknown *unknowns; // by lane; only those lanes' mean anything
} Register;

// The marks of a block's shared memory, or of a warp's stacks.
typedef struct {
    Mark *marks;
    size_t marked; // how many are not 0
    uint32_t stride;
} Sheet;

typedef struct {
    const Op *op;
    LaneMask lanes;
} Trail;

// Ops that some lanes run or skip by a guard that is unknown.
typedef struct {
    const Op *first, *end;
    LaneMask lanes;
    Mark mark;
} Doubt;

typedef struct Run Run;
typedef struct BlockShadow BlockShadow;

typedef struct {
    Run *run;
    BlockShadow *block;
    Warp *warp;
    uint32_t number; // its block's, then five bits for its own
    LaneMask all;    // the lanes that it began with
    Register *registers[REGISTER_BANKS];
    uint32_t capacity[REGISTER_BANKS];

    uint32_t unknown_registers;
    Doubt doubt;
    Sheet stacks[2]; // the frames, and what alloca gives
    LaneMask offered_lanes, fetched_lanes;
    Unknown offered[WARP_LANES]; // to a collective, or by the texels that it has fetched

    Pointee *stored_pointees; // for each word of its frames
    uint32_t stored_words;

    uint32_t trail_count;
    Trail trails[WARP_LANES]; // the last access of each lane

    WarpOrder order;
    const Op *last_op; // kept by the debugger
} WarpShadow;

struct BlockShadow {
    Run *run;
    Block *block;
    Sheet shared;
    BlockOrder order;
    struct {
        const Op *op;
        uint32_t warp, threads;
    } first_at[BARRIER_COUNT];
    WarpShadow warps[];
};

// The findings of all passes.
typedef struct Verdict {
    Store store;
    Table by_site;
    LIST(Finding *) findings;
} Verdict;

// Which bytes of global memory a pass has written, and what they held before.
typedef struct {
    Table pages;
    bool has_side_effects; // that cannot be undone, or that differ from pass to pass
} Journal;

struct Run {
    Store store;
    Launch *launch;
    const Subject *subject;
    Checking *checking;
    Verdict *verdict;
    Console *console;
    unsigned checks;
    uint64_t schedule, most_steps;
    bool is_rehearsal, is_rerun, keeps_journal, is_endless;

    Table sites_reported, bypasses, open_phases;
    LIST(Block *) clusters;        // all that it has made
    LIST(DeviceAddress) allocated; // by malloc, in a rehearsal
    Journal journal;
    Races races;
    Table origins, origin_stacks, uses;
    LIST(struct Use) use_list;
    struct Accuracy *accuracy;
    bool has_births;
    Finding *writer;
};

// An op that is about to run.
typedef struct {
    Run *run;
    WarpShadow *own;
    Warp *warp;
    const Op *op;
    const Facts *facts;
    LaneMask lanes;
} Step;

static inline BlockShadow *shadow_of_block(const Block *block) { return block->resident; }
static inline WarpShadow *shadow_of(const Warp *warp) {
    return &shadow_of_block(warp->block)->warps[warp->index];
}
static inline const Facts *facts_of(const Run *run, const Op *op) {
    return &run->subject->facts[op - run->subject->program->ops];
}
static inline Step step_of(Warp *warp, const Op *op, LaneMask lanes) {
    WarpShadow *own = shadow_of(warp);
    return (Step){own->run, own, warp, op, facts_of(own->run, op), lanes};
}

static inline bool is_register(Slot slot) { return slot.bank < REGISTER_BANKS; }
static inline Register *register_in(const WarpShadow *own, const Frame *frame, Slot slot) {
    return &own->registers[slot.bank][frame->rows[slot.bank] + slot.index];
}
static inline Register *register_at(const Step *step, unsigned slot) {
    return register_in(step->own, &step->warp->frame, step->op->slots[slot]);
}

// Neighbouring lanes that touch the same valid bytes, or one lot after another.
typedef struct {
    Block *owner; // of shared memory
    char *host;   // for local memory, that of the first lane
    uint64_t at;  // a global address, or an offset in a smaller space
    uint32_t bytes, lane_bytes;
    Space space;
    uint8_t lane, count;
} Span;

typedef struct {
    Span items[WARP_LANES];
    uint32_t count;
    Extent hull; // around them all where they are in one region; else empty
} Spans;

static inline LaneMask span_lanes(const Span *span) {
    return (LaneMask)(low_bits(span->count) << span->lane);
}
static inline uint32_t span_offset(const Span *span, unsigned lane) {
    return span->bytes == span->lane_bytes ? 0 : (lane - span->lane) * span->lane_bytes;
}
#define FOR_SPANS(span, spans) \
    for (const Span *(span) = (spans)->items; (span) < (spans)->items + (spans)->count; (span)++)

// spans.c
void spans_of_step(const Step *step, Spans *spans);
bool span_at(const Warp *warp, unsigned lane, Pointer at, uint64_t bytes, Span *span);

// scheduler.c
void run_blocks(Run *run);

// shadows.c
void shadow_create(Run *run, Block *block);
void shadow_start(Block *block);
void shadow_end_cluster(Block *first);
void shadow_enter(Warp *warp, const Routine *routine, LaneMask lanes);

// steps.c
extern const Probe checking_probe;
typedef struct {
    uint32_t instructions;
    uint32_t parting_odds; // out of 256, that its lanes part at an access
    bool reverses_lanes, shuffles_lanes;
    uint64_t *random;
} Turn;
void run_turn(WarpShadow *own, const Turn *turn);

// SplitMix64, by Steele, Lea and Flood.
static inline uint64_t next_chance(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

// verdict.c

// Counts a finding, and gives it if it is the first of its kind at these places.
Finding *finding_count(Run *run, FindingKind kind, const Instruction *at,
                       const Instruction *related);
// The same at a step, with the thread's name and its calls filled in. `related` may be NULL.
Finding *finding_begin(const Step *step, unsigned lane, FindingKind kind,
                       const Instruction *related);
void finding_name_thread(Finding *finding, const Warp *warp, unsigned lane);
void finding_add(Finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);
void verdict_publish(Verdict *verdict, const Checking *checking);

// bounds.c
void bounds_derive(const Step *step);
void bounds_take_parameter(const Step *step);
void bounds_check(const Step *step, unsigned slot, const Span *span, Purpose purpose);
void bounds_check_all(const Step *step, const Spans *spans);
void bounds_follow_stack(const Step *step, const Spans *spans);
void bounds_pass(WarpShadow *own, Holder from, Holder to, LaneMask lanes);

static inline void bounds_forget_results(const Step *step) {
    for (unsigned i = 0; i < step->facts->results; i++)
        register_at(step, i)->pointee.lanes &= ~step->lanes;
}

// meetings.c
void meetings_leave_trail(const Step *step);
void meetings_check_mask(const Step *step);
void meetings_check_members(const Step *step);
void meetings_check_arrival(Warp *warp);
void meetings_check_barrier(Block *block, unsigned barrier);
void meetings_check_mbarrier(const Step *step, const Spans *spans);
void meetings_check_signal(const Signal *signal, bool ends_phase);

// journal.c
void journal_note(const Step *step, const Span *span);
void journal_swap(Journal *journal); // between what it wrote and what was there before

typedef struct {
    uint64_t bytes;
    DeviceAddress first;
    const Op *writer;
    uint32_t usual, found; // the aligned word there
} Difference;

// Memory holds what `other` wrote, after `usual` was swapped out.
Difference journal_compare(const Journal *usual, const Journal *other);
