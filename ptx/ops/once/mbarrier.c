// mbarrier objects, and the barrier of a cluster.
#include "ptx/memory/mbarrier.h"
#include "ptx/ops/once/once.h"

enum { MOST = (1 << MBARRIER_COUNT_BITS) - 1 };

static void misuse(Warp *warp, const Op *op, unsigned lane, Pointer at, const char *problem) {
    report_thread(warp, op, lane, FINDING_SYNC, STATUS_TRAP, "the mbarrier at 0x%x %s",
                  (u32)at.address, problem);
}

// One that has been invalidated still holds its counts, so the kernel can go on.
static Mbarrier *find(Warp *warp, const Op *op, unsigned lane, Pointer at, bool initialising) {
    Mbarrier *barrier =
        (Mbarrier *)access_checked(warp, op, lane, at, sizeof *barrier, sizeof *barrier, UPDATING);
    if (!barrier) return NULL;
    if (space_of_pointer(at) != SPACE_SHARED)
        return misuse(warp, op, lane, at, "is not in shared memory"), NULL;
    if (initialising || barrier->mark == MBARRIER_INITIALISED) return barrier;
    if (barrier->mark != MBARRIER_INVALIDATED)
        return misuse(warp, op, lane, at, "has not been initialised"), NULL;
    report_thread(warp, op, lane, FINDING_SYNC, STATUS_OK,
                  "the mbarrier at 0x%x is used after mbarrier.inval", (u32)at.address);
    return barrier;
}

u64 signal_deliver(const Signal *signal) {
    Warp *warp = signal->warp;
    const Op *op = signal->op;
    unsigned lane = signal->lane;
    Pointer at = signal->at;
    Mbarrier *barrier = find(warp, op, lane, at, false);
    if (!barrier) return 0;
    Mbarrier before = *barrier;
    s64 pending = (s64)before.pending - signal->arrivals,
        expected = (s64)before.expected - signal->drops, bytes = before.bytes + signal->bytes;
    if (pending < 0 || expected < 0)
        misuse(warp, op, lane, at, "gets more arrivals than its phase expects");
    else if (bytes < -MOST || bytes > MOST)
        misuse(warp, op, lane, at, "counts more than 2^20 - 1 bytes");
    bool completes = !pending && !bytes;
    PROBE(warp, signals, signal, completes);
    if (completes && warp->launch->observer)
        warp->launch->observer->phase_ends(block_holding(warp, at.address));
        // The field is signed, so the compiler cannot see that a mask would fit it.
#pragma GCC diagnostic ignored "-Wconversion"
    *barrier = (Mbarrier){expected, completes ? expected : pending, bytes, before.phase ^ completes,
                          before.mark};
    return BIT_CAST(Mbarrier, u64, before);
}

// With timing, a signal of a copy or to another block takes a while. Those return no state.
static u64 send(Signal signal) {
    const Observer *observer = signal.warp->launch->observer;
    return observer && observer->defer(&signal) ? 0 : signal_deliver(&signal);
}

void mbarrier_complete_bytes(Warp *warp, const Op *op, unsigned lane, Pointer barrier, u64 bytes) {
    send((Signal){warp, op, lane, barrier, .bytes = -(s64)bytes});
}

HANDLER(initialise) {
    FOR_LIVING (lane, lanes) {
        Pointer at = pointer_of(op, warp, 0, lane);
        Mbarrier *barrier = find(warp, op, lane, at, true);
        u64 count = operand_value(op, warp, 1, lane);
        if (!count || count > MOST)
            misuse(warp, op, lane, at, "needs a count from 1 to 2^20 - 1");
        else if (barrier)
            *barrier = (Mbarrier){count, count, .mark = MBARRIER_INITIALISED};
    }
}

// Programs invalidate whole arrays of barriers, of which they may have used only some.
HANDLER(invalidate) {
    FOR_LIVING (lane, lanes) {
        Mbarrier *barrier = find(warp, op, lane, pointer_of(op, warp, 0, lane), true);
        if (barrier && barrier->mark == MBARRIER_INITIALISED) barrier->mark = MBARRIER_INVALIDATED;
    }
}

enum { ARRIVES = 1, DROPS = 2, EXPECTS = 4, COMPLETES = 8 };

HANDLER(arrive) {
    FOR_LIVING (lane, lanes) {
        bool is_given = op->instruction->operand_count > 2 && !operand_slots(op, 2)->absent;
        s64 value = is_given ? (s64)operand_value(op, warp, 2, lane) : 1,
            count = op->variant & EXPECTS ? 1 : value;
        Signal signal = {warp,
                         op,
                         lane,
                         pointer_of(op, warp, 1, lane),
                         count,
                         op->variant & DROPS ? count : 0,
                         op->variant & EXPECTS ? value : 0};
        lane_write(warp, op->slots[0], lane, send(signal));
    }
}

HANDLER(count_bytes) {
    FOR_LIVING (lane, lanes) {
        s64 bytes = (s64)operand_value(op, warp, 1, lane);
        send((Signal){warp, op, lane, pointer_of(op, warp, 0, lane),
                      .bytes = op->variant & COMPLETES ? -bytes : bytes});
    }
}

// Without .noinc, the phase first comes to expect this arrival too.
HANDLER(arrive_after_copies) {
    FOR_LIVING (lane, lanes) {
        Pointer at = pointer_of(op, warp, 0, lane);
        if (!(op->variant & ARRIVES)) signal_deliver(&(Signal){warp, op, lane, at, -1});
        send((Signal){warp, op, lane, at, 1});
    }
}

SELECT(mbarrier) {
    op->variant = (uint32_t)(opcode_has(opcode, "noinc") * ARRIVES |
                             opcode_has(opcode, "arrive_drop") * DROPS |
                             opcode_has(opcode, "expect_tx") * EXPECTS |
                             opcode_has(opcode, "complete_tx") * COMPLETES);
    if (opcode_has(opcode, "cp")) return arrive_after_copies;
    if (opcode_has(opcode, "arrive|arrive_drop")) return arrive;
    return opcode_has(opcode, "init")    ? initialise
           : opcode_has(opcode, "inval") ? invalidate
                                         : count_bytes;
}

// The variant says whether the phase is given by its parity.
HANDLER(test) {
    LaneMask complete = 0;
    FOR_LIVING (lane, lanes) {
        const Mbarrier *barrier = find(warp, op, lane, pointer_of(op, warp, 1, lane), false);
        u64 given = operand_value(op, warp, 2, lane);
        u64 phase = op->variant ? given & 1 : BIT_CAST(u64, Mbarrier, given).phase;
        if (barrier && barrier->phase != phase) complete |= 1u << lane;
    }
    predicate_write(warp, op->slots[0], complete, lanes);
    if (complete != lanes) warp_lose_patience(warp);
}

SELECT(mbarrier_test) {
    op->flags |= OP_POLLS;
    op->variant = opcode_has(opcode, "parity");
    return test;
}

ONE_BY_ONE(pending_count, BIT_CAST(u64, Mbarrier, a).pending)
SELECT(pending_count) { return pending_count; }

HANDLER(cluster_arrive) {
    cluster_complete_barrier(warp->block); // the threads that it lacked may have exited
    if (warp->at_cluster_barrier & lanes)
        report_thread(warp, op, lowest_bit(warp->at_cluster_barrier & lanes), FINDING_SYNC,
                      STATUS_TRAP, "arrives at the cluster's barrier twice in one phase");
    warp->at_cluster_barrier |= lanes;
    cluster_complete_barrier(warp->block);
}

SELECT(cluster_arrive) { return cluster_arrive; }

HANDLER(cluster_wait) {
    if (warp->at_cluster_barrier & lanes) cluster_complete_barrier(warp->block);
    if (warp->at_cluster_barrier & lanes) warp_repeat(warp, op, lanes);
}

SELECT(cluster_wait) {
    op->flags |= OP_POLLS | OP_ENDS_RUN;
    return cluster_wait;
}
