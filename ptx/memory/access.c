#include "ptx/exec/probe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// A GPU maps memory in large pages, and gives blocks and threads their memory in units, so it
// survives accesses that miss by about this much.
enum { GLOBAL_TOLERANCE = 1 << GRANULE_BITS, SMALL_SPACE_TOLERANCE = 1024 };

typedef struct {
    FindingKind kind;
    bool survivable;
    char text[320];
} Miss;

static Miss describe_global(const Memory *memory, DeviceAddress address, bool writes) {
    Miss miss = {.kind = FINDING_OUT_OF_BOUNDS};
    Nearest nearest;
    memory_describe(memory, address, miss.text, sizeof miss.text);
    if (!memory_nearest(memory, address, &nearest)) return miss;
    bool inside = extent_holds(nearest.extent, address, 1),
         barred = inside && !nearest.freed && !memory_mapped(memory, address, writes).bytes;
    if (inside && nearest.freed) miss.kind = FINDING_USE_AFTER_FREE;
    miss.survivable = nearest.distance < GLOBAL_TOLERANCE && !barred;
    size_t used = strlen(miss.text);
    if (barred)
        snprintf(miss.text + used, sizeof miss.text - used, ", which is %s for this device",
                 memory_extent(memory, address).bytes ? "mapped read-only" : "not mapped");
    return miss;
}

static Miss describe_small_space(const Warp *warp, Space space, uint32_t address, bool writes) {
    Region region = region_at(warp, space, address, false);
    bool read_only = writes && (space == SPACE_PARAM || space == SPACE_CONST);
    Miss miss = {FINDING_OUT_OF_BOUNDS,
                 .survivable =
                     !read_only && address - region.start < region.bytes + SMALL_SPACE_TOLERANCE};
    snprintf(miss.text, sizeof miss.text, "and that space %s %" PRIu64 " bytes",
             read_only ? "is read-only, with" : "has", region.bytes);
    return miss;
}

static void report(Warp *warp, const Op *op, unsigned lane, Pointer at, uint64_t bytes,
                   uint32_t alignment, Purpose purpose) {
    const char *verb = (const char *[]){"reads", "writes", "updates"}[purpose];
    Space space = space_of_pointer(at);
    uint64_t address = space == SPACE_GLOBAL ? at.address : (uint32_t)at.address;
    Miss miss = space == SPACE_GLOBAL
                    ? describe_global(warp->memory, address, purpose != READING)
                    : describe_small_space(warp, space, (uint32_t)address, purpose != READING);
    if (address % alignment)
        report_thread(warp, op, lane, FINDING_MISALIGNED, STATUS_MISALIGNED,
                      "%s %" PRIu64 " bytes at %s address 0x%" PRIx64
                      ", which is not a multiple of %u",
                      verb, bytes, space_names[space], address, alignment);
    else
        report_thread(warp, op, lane, miss.kind,
                      miss.survivable ? STATUS_OK : STATUS_ILLEGAL_ADDRESS,
                      "%s %" PRIu64 " bytes at %s address 0x%" PRIx64 ", %s", verb, bytes,
                      space_names[space], address, miss.text);
}

// Compilers read up to a variable's alignment: three words as four, or a byte as a half-word.
static bool may_be_widened(const Warp *warp, const Op *op, uint64_t address, uint64_t start) {
    const Image *image = warp->launch->program->image;
    if (space_of_pointer((Pointer){op->space, address}) != SPACE_GLOBAL) return true;
    FOR_EACH (variable, image->module->variables)
        if (image->variables[(*variable)->index] == start)
            return (*variable)->alignment >= op->lane_bytes;
    return false;
}

// An aligned access that only ends out of bounds goes ahead, since libcu++ makes its atomics on
// single bytes of those. Heddle's own memory is padded for it.
bool access_excuse(Warp *warp, const Op *op, unsigned lane) {
    OpClass kind = op_class(op);
    Purpose purpose = kind == CLASS_STORE ? WRITING : kind == CLASS_ATOMIC ? UPDATING : READING;
    uint64_t address = access_address(op, warp, lane);
    Region region = region_at(warp, op->space, address, purpose != READING);
    bool overhangs =
        address % op->lane_bytes == 0 && !region.is_lent && region_holds(region, address, 1);
    if (!overhangs || purpose != READING || !may_be_widened(warp, op, address, region.start))
        report(warp, op, lane, (Pointer){op->space, address}, op->lane_bytes, op->lane_bytes,
               purpose);
    return overhangs && warp->live;
}

char *access_checked(Warp *warp, const Op *op, unsigned lane, Pointer at, uint64_t bytes,
                     uint32_t alignment, Purpose purpose) {
    char *host = at.address & (alignment - 1)
                     ? NULL
                     : access_host(warp, lane, at.space, at.address, bytes, purpose != READING);
    if (host)
        PROBE(warp, reaches, warp, op, lane, at, bytes, purpose);
    else
        report(warp, op, lane, at, bytes, alignment, purpose);
    return host;
}

Pointer pointer_of(const Op *op, const Warp *warp, unsigned operand, unsigned lane) {
    const Slot *slots = operand_slots(op, operand);
    const Operand *base = &op->instruction->operands[operand].items[POINTER_BASE];
    Space space = base->kind == OPERAND_SYMBOL ? base->symbol->space
                                               : op->instruction->opcode->rules[operand].space;
    uint64_t address =
        lane_read(warp, slots[POINTER_BASE], lane) + lane_read(warp, slots[POINTER_OFFSET], lane);
    return (Pointer){space, space <= SPACE_GLOBAL ? address : (uint32_t)address};
}

// The lanes share a tile out evenly.
static void describe_tile(const Op *op, const Warp *warp, Access *access) {
    const Tile *tile = op->table;
    uint64_t start = access_address(op, warp, 0), pitch = tile_pitch(op, warp);
    unsigned shift = lowest_bit(WARP_LANES / tile->lines);
    FOR_LANES (lane)
        access->addresses[lane] =
            start + (lane >> shift) * pitch + (lane & low_bits(shift)) * access->lane_bytes;
}

void access_describe(const Op *op, const Warp *warp, LaneMask lanes, Access *access) {
    access->lanes = op->flags & OP_ROWS ? (LaneMask)low_bits(row_count(op)) : lanes;
    access->lane_bytes = op->lane_bytes;
    if (op->flags & OP_TILE)
        describe_tile(op, warp, access);
    else
        warp->launch->program->simd->list_addresses(op, warp, access->addresses);
}

void access_hold(const Op *op, Warp *warp, LaneMask lanes, HeldAccess *held) {
    held->op = *op;
    held->op.slots = held->slots;
    held->warp = warp;
    held->frame = warp->frame;
    held->lanes = lanes;
    uint16_t row = 0;
    for (unsigned i = 0; i < MAX(op->slot_count, FIRST_SLOTS); i++) {
        Slot slot = held->slots[i] = op->slots[i];
        if (slot.written && slot.unread)
            held->slots[i].bank = BANK_HELD, held->slots[i].index = MAX_HELD_ROWS;
        if (slot.written || slot.bank >= REGISTER_BANKS) continue;
        memcpy(held->rows[row], slot_row(warp, slot), (size_t)ROW_BYTES << slot.wide);
        held->slots[i].bank = BANK_HELD;
        held->slots[i].index = row;
        row = (uint16_t)(row + 1 + slot.wide);
    }
}

void access_take_effect(HeldAccess *held) {
    Warp *warp = held->warp;
    Frame now = warp->frame;
    bool moved = !same_frame(&now, &held->frame);
    if (moved) warp_set_frame(warp, held->frame);
    warp->banks[BANK_HELD] = (char *)held->rows;
    run_alone(held->op.run, &held->op, warp, held->lanes);
    if (moved) warp_set_frame(warp, now);
}
