#include "ptx/calls/call.h"

#include "ptx/exec/probe.h"

#include <inttypes.h>
#include <string.h>

static const Slot CALLER_SLOT = {ROW_CALLER, .bank = BANK_WORD};
static const Slot ALLOCATED_SLOT = {ROW_ALLOCATED, .bank = BANK_WORD};

// A view of one frame's registers and stack.
typedef struct {
    char *banks[BANK_COUNT];
    char *local;
    uint32_t local_stride;
    const Frame *frame;
} View;

// `frame` is a copy of the warp's current one that outlasts a change of that.
ALWAYS_INLINE View view_of(const Warp *warp, const Frame *frame) {
    View view = {.local = warp->local ? warp->local + frame->local : NULL,
                 .local_stride = warp->local_stride,
                 .frame = frame};
    memcpy(view.banks, warp->banks, sizeof view.banks);
    return view;
}

static char *bytes_of(const View *view, const Passed *passed, unsigned lane) {
    if (passed->on_stack) return view->local + (size_t)lane * view->local_stride + passed->offset;
    const Slot *slot = passed->slot;
    return view->banks[slot->bank] + (size_t)slot->index * ROW_BYTES +
           ((size_t)lane << (2 + slot->wide));
}

static void pass(const View *from_view, const Passed *from, const View *to_view, const Passed *to,
                 LaneMask lanes) {
    if (to->is_predicate) {
        LaneMask *predicate = (LaneMask *)to_view->banks[BANK_PREDICATE] + to->slot->index;
        LaneMask value = 0;
        if (from->is_predicate)
            value = ((LaneMask *)from_view->banks[from->slot->bank])[from->slot->index] ^
                    -(LaneMask)from->slot->negated;
        *predicate = (*predicate & ~lanes) | (value & lanes);
    } else if (!from->is_predicate) {
        if (lanes == ALL_LANES && !from->on_stack && !to->on_stack &&
            from->slot->wide == to->slot->wide) {
            memcpy(bytes_of(to_view, to, 0), bytes_of(from_view, from, 0),
                   (size_t)ROW_BYTES << to->slot->wide);
            return;
        }
        FOR_ACTIVE (lane, lanes)
            memcpy(bytes_of(to_view, to, lane), bytes_of(from_view, from, lane),
                   MIN(from->bytes, to->bytes));
    }
}

static void pass_all(Warp *warp, const View *from_view, const PassedList *from, const View *to_view,
                     const PassedList *to, LaneMask lanes) {
    for (uint32_t i = 0; i < from->count; i++) {
        pass(from_view, &from->items[i], to_view, &to->items[i], lanes);
        PROBE(warp, passes, warp, (Holder){from_view->frame, &from->items[i]},
              (Holder){to_view->frame, &to->items[i]}, lanes);
    }
}

// Every frame starts at a multiple of the strictest alignment in the program.
static uint32_t stack_step(const Warp *warp, const Routine *caller) {
    return (uint32_t)round_up(caller->function->frame_bytes,
                              warp->launch->program->frame_alignment);
}

static uint32_t gpu_frame_bytes(const Warp *warp, const Function *function) {
    const uint32_t *sizes = warp->launch->stack.frame_sizes;
    return sizes ? sizes[function->index] : 0;
}

bool check_stack_limit(Warp *warp, const Op *op, unsigned lane, const Frame *frame,
                       const Function *function, uint64_t allocated_bytes) {
    uint64_t limit = warp->launch->stack.bytes,
             used = allocated_bytes + frame->gpu_stack_bytes + gpu_frame_bytes(warp, function);
    if (!limit || used <= limit) return true;
    report_thread(warp, op, lane, FINDING_OUT_OF_BOUNDS, STATUS_ILLEGAL_ADDRESS,
                  "overflows its stack of %" PRIu64 " bytes, and needs at least %" PRIu64
                  " here. cudaDeviceSetLimit(cudaLimitStackSize, BYTES) gives threads more",
                  limit, used);
    return false;
}

static Frame callee_frame(const Warp *warp, const Routine *caller, const Routine *callee) {
    Frame frame = warp->frame;
    for (Bank bank = 0; bank < REGISTER_BANKS; bank++) frame.rows[bank] += caller->rows[bank];
    frame.local += stack_step(warp, caller);
    frame.gpu_stack_bytes += gpu_frame_bytes(warp, caller->function);
    frame.local_end = frame.local + callee->function->frame_bytes;
    return frame;
}

static Frame caller_frame(const Warp *warp, Frame frame, const Routine *caller) {
    for (Bank bank = 0; bank < REGISTER_BANKS; bank++) frame.rows[bank] -= caller->rows[bank];
    frame.local -= stack_step(warp, caller);
    frame.gpu_stack_bytes -= gpu_frame_bytes(warp, caller->function);
    frame.local_end = frame.local + caller->function->frame_bytes;
    return frame;
}

// With timing an access may take effect after its function has returned, so nothing is trusted.
CallStack call_stack(const Warp *warp, const Op *op, unsigned lane) {
    const Program *program = warp->launch->program;
    const char *words = warp->banks[BANK_WORD] - (size_t)warp->frame.rows[BANK_WORD] * ROW_BYTES;
    CallStack stack = {1, {op->instruction}};
    for (Frame frame = warp->frame;
         stack.depth < MAX_CALLS && function_holding(program, stack.at[stack.depth - 1]) !=
                                        program->routines.items[0]->function;) {
        size_t row = frame.rows[BANK_WORD] + ROW_CALLER;
        uint32_t site = ((const uint32_t *)(words + row * ROW_BYTES))[lane];
        if (site >= program->op_count || op_class(&program->ops[site]) != CLASS_CALL) break;
        const Routine *caller = ((const Call *)program->ops[site].table)->caller;
        if (caller->rows[BANK_WORD] > frame.rows[BANK_WORD]) break;
        stack.at[stack.depth++] = program->ops[site].instruction;
        frame = caller_frame(warp, frame, caller);
    }
    return stack;
}

static void enter(const Op *op, Warp *warp, LaneMask lanes, const Routine *callee) {
    const Call *call = op->table;
    Frame outer = warp->frame, inner = callee_frame(warp, call->caller, callee);
    if (inner.local_end + 4 * ((uint64_t)inner.rows[BANK_WORD] + inner.rows[BANK_PAIR] +
                               inner.rows[BANK_PREDICATE]) >
        MAX_STACK_BYTES) {
        report_thread(warp, op, lowest_bit(lanes), FINDING_OUT_OF_BOUNDS, STATUS_ILLEGAL_ADDRESS,
                      "calling '%s' overflows the stack of %d bytes", callee->function->name,
                      MAX_STACK_BYTES);
        return;
    }
    FOR_ACTIVE (lane, warp->launch->stack.bytes ? lanes : 0)
        if (!check_stack_limit(warp, op, lane, &inner, callee->function,
                               warp->allocated_bytes[lane]))
            return;
    if (!warp_reserve(warp, inner, callee)) {
        launch_stop(warp->launch, STATUS_NO_MEMORY);
        warp_retire(warp, ALL_LANES);
        return;
    }
    View from = view_of(warp, &outer);
    warp_set_frame(warp, inner);
    View to = view_of(warp, &inner);
    warp_clear_frame(warp, callee, lanes);
    PROBE(warp, enters, warp, callee, lanes);
    pass_all(warp, &from, &call->arguments, &to, &callee->parameters, lanes);
    uint32_t site = (uint32_t)(op - warp->launch->program->ops);
    uint32_t *sites = slot_words(warp, CALLER_SLOT);
    if (lanes == ALL_LANES)
        FOR_LANES (lane) sites[lane] = site;
    else
        FOR_ACTIVE (lane, lanes) sites[lane] = site;
    FOR_ACTIVE (lane, callee->allocates ? lanes : 0)
        lane_write(warp, ALLOCATED_SLOT, lane, warp->allocated_bytes[lane]);
    if (lanes != warp->active) warp_set_frame(warp, outer); // The other lanes go on.
    warp_send(warp, lanes, callee->ops, inner, op->rejoin);
}

static LaneMask lanes_like_first(const Warp *warp, Slot slot, LaneMask lanes) {
    uint64_t first = lane_read(warp, slot, lowest_bit(lanes));
    LaneMask same = 0;
    uint32_t differences = slot.wide;
    FOR_LANES (lane) differences |= slot_words(warp, slot)[lane] ^ (uint32_t)first;
    if (!differences) return lanes;
    FOR_ACTIVE (lane, lanes) same |= (LaneMask)(lane_read(warp, slot, lane) == first) << lane;
    return same;
}

static void call_through_pointer(const Op *op, Warp *warp, LaneMask lanes) {
    const Call *call = op->table;
    const Program *program = warp->launch->program;
    Slot pointer = op->slots[call->results.count];
    while (lanes & warp->active) {
        LaneMask group = lanes_like_first(warp, pointer, lanes);
        uint64_t address = lane_read(warp, pointer, lowest_bit(group));
        uint64_t index = (address - FUNCTION_BASE) / FUNCTION_SPACING;
        bool valid =
            address % FUNCTION_SPACING == 0 && index < program->image->module->functions.count;
        const Routine *callee = valid ? program->routine_of[index] : NULL;
        if (callee && !callee->function->is_kernel &&
            callee->parameters.count - call->arguments.count <= callee->function->is_variadic &&
            callee->results.count == call->results.count)
            enter(op, warp, group, callee);
        else
            report_thread(warp, op, lowest_bit(group), FINDING_TRAP, STATUS_TRAP,
                          "calls 0x%" PRIx64 ", which is not a function with these parameters",
                          address);
        lanes &= ~group;
    }
}

static void call_service(const Op *op, Warp *warp, LaneMask lanes) {
    const Call *call = op->table;
    View view = view_of(warp, &warp->frame);
    FOR_ACTIVE (lane, lanes) {
        if (!warp->live) return;
        Request request = {warp, op, lane};
        for (uint32_t i = 0; i < call->arguments.count; i++) {
            const Passed *passed = &call->arguments.items[i];
            if (!passed->is_predicate)
                memcpy(&request.arguments[i], bytes_of(&view, passed, lane),
                       MIN(passed->bytes, sizeof *request.arguments));
        }
        uint64_t result = call->service->provide(&request);
        const Passed *passed = call->results.items;
        if (call->results.count && passed->bytes >= 4)
            memcpy(bytes_of(&view, passed, lane), &result, MIN(passed->bytes, sizeof result));
    }
}

static void call_from(const Op *op, Warp *warp, LaneMask lanes) {
    const Call *call = op->table;
    if (call->service)
        call_service(op, warp, lanes);
    else if (call->callee)
        enter(op, warp, lanes, call->callee);
    else
        call_through_pointer(op, warp, lanes);
}

void call_routine(const Op *op, const Member *first, const Member *end) {
    for (; first < end; first++) call_from(op, first->warp, first->lanes);
}

static void leave(const Op *op, Warp *warp, LaneMask lanes) {
    const Routine *callee = op->table;
    warp->instructions--; // this op is not an instruction
    warp->thread_instructions -= count_bits(lanes);
    if (callee->function->is_kernel) {
        warp_retire(warp, lanes);
        return;
    }
    FOR_ACTIVE (lane, callee->allocates ? lanes : 0)
        warp->allocated_bytes[lane] = (uint32_t)lane_read(warp, ALLOCATED_SLOT, lane);
    Frame inner = warp->frame;
    View from = view_of(warp, &inner);
    while (lanes) {
        LaneMask group = lanes_like_first(warp, CALLER_SLOT, lanes);
        const Op *site =
            warp->launch->program->ops + lane_read(warp, CALLER_SLOT, lowest_bit(group));
        const Call *call = site->table;
        Frame outer = caller_frame(warp, inner, call->caller);
        warp_set_frame(warp, outer);
        View to = view_of(warp, &outer);
        pass_all(warp, &from, &callee->results, &to, &call->results, group);
        if (group != warp->active) warp_set_frame(warp, inner); // The other lanes go on.
        warp_send(warp, group, site + 1, outer, NULL);
        lanes &= ~group;
    }
}

void leave_routine(const Op *op, const Member *first, const Member *end) {
    for (; first < end; first++) leave(op, first->warp, first->lanes);
}
