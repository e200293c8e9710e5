// Proves that a cluster can never finish, and says where the warps of a block are.
//
// A warp spins for ever if a clone of it comes back to an earlier state without touching global
// memory or changing anything that another warp could see. If every warp of a cluster does so or is
// blocked, nothing is left that could let one go.
#include "ptx/memory/access.h"

#include <string.h>

enum { MOST_STEPS = 1 << 15 };

static bool stays_within(const Op *op, const Warp *warp, LaneMask lanes, Space first, Space last) {
    if (op->flags & (OP_TILE | OP_ROWS)) return false;
    FOR_ACTIVE (lane, lanes) {
        Space space = op->space ? op->space : space_of_generic(access_address(op, warp, lane));
        if (space < first || space > last) return false;
    }
    return true;
}

static bool leaves_no_trace(const Op *op, const Warp *warp, LaneMask lanes) {
    switch (op_class(op)) {
    case CLASS_MOVE: return op->flags & OP_POLLS || !(op->flags & OP_ENDS_RUN); // not the clock
    case CLASS_LOAD: return stays_within(op, warp, lanes, SPACE_SHARED, SPACE_PARAM);
    case CLASS_STORE: return stays_within(op, warp, lanes, SPACE_LOCAL, SPACE_LOCAL);
    case CLASS_MBARRIER:
    case CLASS_BARRIER: return op->flags & OP_POLLS;
    case CLASS_CALL: return !((const Call *)op->table)->service;
    case CLASS_RETURN:
        return op > warp->launch->program->ops + warp->launch->program->kernel->instructions.count;
    case CLASS_TENSOR:
    case CLASS_ATOMIC:
    case CLASS_COPY:
    case CLASS_BULK_COPY:
    case CLASS_TEXTURE:
    case CLASS_STACK:
    case CLASS_EXIT: return false;
    default: return true;
    }
}

static bool same_course(const Warp *a, const Warp *b) {
    if (a->pc != b->pc || a->active != b->active || a->polls != b->polls ||
        a->diverged_turns != b->diverged_turns || a->join != b->join ||
        a->path_count != b->path_count || a->joins_in_use != b->joins_in_use ||
        !same_frame(&a->frame, &b->frame))
        return false;
    for (unsigned i = 0; i < a->path_count; i++) {
        const Path *x = &a->paths[i], *y = &b->paths[i];
        if (x->pc != y->pc || x->lanes != y->lanes || x->state != y->state ||
            !same_frame(&x->frame, &y->frame))
            return false;
    }
    FOR_ACTIVE (i, a->joins_in_use)
        if (a->joins[i].pc != b->joins[i].pc || a->joins[i].arrived != b->joins[i].arrived)
            return false;
    return a->votes == b->votes && !memcmp(a->offered, b->offered, sizeof a->offered) &&
           !memcmp(a->offered_high, b->offered_high, sizeof a->offered_high);
}

// Brent's search for a cycle: the state to come back to moves on after each power of two of steps.
static bool spins_for_ever(const Warp *warp) {
    Warp clone, earlier = {0};
    bool able = warp_clone(&clone, warp), spins = false;
    for (uint32_t step = 1; able && !spins && step < MOST_STEPS; step++) {
        if (is_power_of_two(step)) {
            warp_release(&earlier);
            able = warp_clone(&earlier, &clone);
        }
        LaneMask lanes = op_lanes(clone.pc, &clone);
        if (!able || (lanes && !leaves_no_trace(clone.pc, &clone, lanes))) break;
        clone.state = WARP_READY;
        warp_step(&clone, lanes);
        able = clone.state <= WARP_YIELDED;
        spins = able && same_course(&clone, &earlier) && warps_hold_the_same(&clone, &earlier);
    }
    warp_release(&clone);
    warp_release(&earlier);
    return spins;
}

// The instruction that a spinning path keeps coming back to: the nearest that polls, if any.
static const Op *polled_from(const Op *pc) {
    enum { LONGEST_LOOP = 64 };
    const Op *op = pc;
    for (int step = 0; step < LONGEST_LOOP && !(op->flags & OP_IMAGINED); step++) {
        if (op->flags & OP_POLLS && op_class(op) != CLASS_BRANCH) return op;
        bool loops = opcode_has(op->instruction->opcode, "bra") && op->target <= op;
        op = loops ? op->target : op + 1;
    }
    return pc->flags & OP_IMAGINED ? pc - 1 : pc;
}

static const Op *op_waited_at(const Warp *warp, const Path *path) {
    if (!path) return warp->state == WARP_AT_BARRIER ? warp->barrier_op : polled_from(warp->pc);
    if (path->state == PATH_READY) return polled_from(path->pc);
    return path->state == PATH_AT_ALIGNED ? path->pc : path->pc - 1;
}

typedef struct {
    Failure text;
    Warp *first;
    const Op *op;
    unsigned lane;
} Waits;

static void add_wait(Waits *waits, Warp *warp, const Path *path) {
    LaneMask lanes = path ? path->lanes : warp->active;
    const Op *op = op_waited_at(warp, path);
    if (!waits->first) waits->first = warp, waits->op = op, waits->lane = lowest_bit(lanes);
    failure_add(&waits->text, "; warp %u", warp->index);
    if (warp->launch->cluster_blocks > 1)
        failure_add(&waits->text, " of rank %u", warp->block->rank);
    if (lanes != ALL_LANES) failure_add(&waits->text, " lanes 0x%08x", lanes);
    if (op->instruction)
        failure_add(&waits->text, " at %s on line %u", op->instruction->opcode->text,
                    op->instruction->place.line);
}

static void add_waits(Waits *waits, Block *block) {
    FOR_WARPS (warp, block) {
        if (warp->active) add_wait(waits, warp, NULL);
        for (unsigned i = 0; warp->live && i < warp->path_count; i++)
            add_wait(waits, warp, &warp->paths[i]);
    }
}

static void report(const Waits *waits, const char *what) {
    if (waits->first)
        report_thread(waits->first, waits->op, waits->lane, FINDING_DEADLOCK, STATUS_DEADLOCK,
                      "%s:%s", what, waits->text.message + 1);
}

void block_report_deadlock(Block *block) {
    Waits waits = {0};
    add_waits(&waits, block);
    report(&waits, "every thread of the block waits for another");
}

void cluster_check_progress(Block *block) {
    if (launch_has_stopped(block->launch)) return;
    cluster_complete_barrier(block);
    FOR_PEERS (peer, block)
        FOR_WARPS (warp, *peer)
            if (warp->state <= WARP_YIELDED && !spins_for_ever(warp)) return;
    Waits waits = {0};
    FOR_PEERS (peer, block) add_waits(&waits, *peer);
    report(&waits, "every thread waits or loops, and none can change what another sees");
}

// A warp that runs tells more than one that waits for it, and that more than one that has ended.
ThreadPlace block_running_thread(Block *block) {
    Warp *chosen = block->warps;
    FOR_WARPS (warp, block)
        if (MAX(warp->state, WARP_YIELDED) < MAX(chosen->state, WARP_YIELDED)) chosen = warp;
    const Path *path = !chosen->active && chosen->path_count ? chosen->paths : NULL;
    LaneMask lanes = path ? path->lanes : chosen->active;
    const Op *op = lanes ? op_waited_at(chosen, path) : chosen->pc;
    if ((!lanes || !op->instruction) && op > block->launch->program->ops) op--;
    if (!op->instruction && op > block->launch->program->ops) op--;
    return (ThreadPlace){chosen, op, lanes ? lowest_bit(lanes) : 0};
}

void block_cut_short(Block *block, const char *reason) {
    ThreadPlace place = block_running_thread(block);
    report_thread(place.warp, place.op, place.lane, FINDING_CUT_SHORT, STATUS_CUT_SHORT,
                  "it was here when %s", reason);
}
