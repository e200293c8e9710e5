// A warp's registers and its threads' stacks, which grow as calls need them.
#include "ptx/exec/warp.h"

#include <stdlib.h>
#include <string.h>

static size_t bytes_of(Bank bank, uint32_t rows) {
    return (size_t)rows * (bank == BANK_PREDICATE ? sizeof(LaneMask) : ROW_BYTES);
}

static size_t bank_offset(const uint32_t *capacity, Bank bank) {
    size_t offset = 0;
    for (Bank before = 0; before < bank; before++)
        offset += round_up(bytes_of(before, capacity[before]), 64);
    return offset;
}

// With a spare pair of rows, because a handler may load an operand that it does not have.
size_t registers_bytes(const uint32_t *capacity) {
    return bank_offset(capacity, REGISTER_BANKS) + (size_t)2 * ROW_BYTES;
}

void warp_set_frame(Warp *warp, Frame frame) {
    warp->frame = frame;
    for (Bank bank = 0; bank < REGISTER_BANKS; bank++)
        warp->banks[bank] =
            warp->registers + bank_offset(warp->capacity, bank) + bytes_of(bank, frame.rows[bank]);
}

static bool reserve_registers(Warp *warp, Frame frame, const Routine *routine) {
    uint32_t capacity[REGISTER_BANKS];
    bool enough = true;
    for (Bank bank = 0; bank < REGISTER_BANKS; bank++) {
        uint32_t needed = frame.rows[bank] + routine->rows[bank], have = warp->capacity[bank];
        capacity[bank] = needed <= have ? have : MAX(needed, 2 * have);
        enough &= needed <= have;
    }
    if (enough) return true;
    size_t bytes = registers_bytes(capacity);
    char *moved = aligned_alloc(64, bytes);
    if (!moved) return false;
    memset(moved, 0, bytes);
    for (Bank bank = 0; bank < REGISTER_BANKS; bank++)
        memcpy(moved + bank_offset(capacity, bank),
               warp->registers + bank_offset(warp->capacity, bank),
               bytes_of(bank, warp->capacity[bank]));
    if (warp->owns_registers) free(warp->registers);
    warp->registers = moved;
    warp->owns_registers = true;
    memcpy(warp->capacity, capacity, sizeof capacity);
    warp_set_frame(warp, warp->frame);
    return true;
}

static size_t stacks_bytes(uint32_t stride) { return (size_t)stride * WARP_LANES + OVERREAD_BYTES; }

static bool reserve_stacks(char **stacks, uint32_t *stride, uint32_t bytes) {
    if (bytes <= *stride) return true;
    uint32_t wider = (uint32_t)round_up(MAX(bytes, 2 * *stride), 32);
    char *moved = calloc(1, stacks_bytes(wider));
    if (!moved) return false;
    if (*stacks)
        FOR_LANES (lane)
            memcpy(moved + (size_t)lane * wider, *stacks + (size_t)lane * *stride, *stride);
    free(*stacks);
    *stacks = moved;
    *stride = wider;
    return true;
}

bool warp_reserve_allocated(Warp *warp, uint32_t bytes) {
    return reserve_stacks(&warp->allocated, &warp->allocated_stride, bytes);
}

bool warp_reserve(Warp *warp, Frame frame, const Routine *routine) {
    return reserve_registers(warp, frame, routine) &&
           reserve_stacks(&warp->local, &warp->local_stride, frame.local_end);
}

// What a thread reads before writing it is zero, so that runs repeat on any number of host threads.
void warp_clear_frame(Warp *warp, const Routine *routine, LaneMask lanes) {
    for (uint16_t i = 0; i < routine->zeroed_rows[BANK_PREDICATE]; i++)
        predicate_write(warp, (Slot){i, BANK_PREDICATE}, 0, lanes);
    for (Bank bank = BANK_WORD; bank < REGISTER_BANKS; bank++) {
        bool wide = bank == BANK_PAIR;
        if (lanes == ALL_LANES) {
            memset(warp->banks[bank], 0, bytes_of(bank, routine->zeroed_rows[bank]));
            continue;
        }
        for (uint32_t row = 0; row < routine->zeroed_rows[bank]; row += 1u + wide)
            FOR_ACTIVE (lane, lanes)
                lane_write(warp, (Slot){(uint16_t)row, bank, .wide = wide}, lane, 0);
    }
    const Frame *frame = &warp->frame;
    if (frame->local_end == frame->local || routine->function->leaves_frame_unused) return;
    FOR_ACTIVE (lane, lanes)
        memset(warp->local + (size_t)lane * warp->local_stride + frame->local, 0,
               frame->local_end - frame->local);
}

void warp_release(Warp *warp) {
    if (warp->owns_registers) free(warp->registers);
    free(warp->local);
    free(warp->allocated);
}

static char *duplicate(const char *bytes, size_t count) {
    char *copy = bytes ? aligned_alloc(64, count) : NULL;
    return copy ? memcpy(copy, bytes, count) : NULL;
}

bool warp_clone(Warp *clone, const Warp *warp) {
    *clone = *warp;
    clone->owns_registers = true;
    clone->registers = duplicate(warp->registers, registers_bytes(warp->capacity));
    clone->local = duplicate(warp->local, stacks_bytes(warp->local_stride));
    clone->allocated = duplicate(warp->allocated, stacks_bytes(warp->allocated_stride));
    if (!clone->registers || (warp->local && !clone->local) ||
        (warp->allocated && !clone->allocated))
        return false;
    warp_set_frame(clone, warp->frame);
    return true;
}

static bool same_stacks(const char *a, uint32_t a_stride, const char *b, uint32_t b_stride) {
    return a_stride == b_stride && (!a_stride || !memcmp(a, b, stacks_bytes(a_stride)));
}

bool warps_hold_the_same(const Warp *a, const Warp *b) {
    return !memcmp(a->capacity, b->capacity, sizeof a->capacity) &&
           !memcmp(a->registers, b->registers, registers_bytes(a->capacity)) &&
           same_stacks(a->local, a->local_stride, b->local, b->local_stride) &&
           same_stacks(a->allocated, a->allocated_stride, b->allocated, b->allocated_stride);
}
