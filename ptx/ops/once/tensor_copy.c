// Copies between a box of a tensor in global memory and its packed rows in shared memory.
#include "ptx/memory/tensor_map.h"
#include "ptx/ops/matrix.h"
#include "ptx/ops/once/copy.h"

#include <inttypes.h>

enum { BOX_ALIGNMENT = 128, MAX_ROW_BYTES = 256 * sizeof(u64), MAP_ALIGNMENT = 64 };

// One thread's copy, and the row of the box that it has come to.
typedef struct {
    Warp *warp;
    const Op *op;
    unsigned lane;
    TensorMap map;
    u32 element_bytes, row_bytes;
    u32 pitch; // in shared memory, where a row takes the whole width of a swizzle
    u64 rows;
    s64 start[MAX_TENSOR_RANK], at[MAX_TENSOR_RANK];
    s64 offsets[MAX_TENSOR_RANK]; // of im2col
    bool repeats;                 // a multicast reads global memory only for its first receiver
} Copy;

static bool refuse(const Copy *copy, FindingKind kind, const char *reason) {
    report_thread(copy->warp, copy->op, copy->lane, kind, STATUS_TRAP,
                  "cannot use this tensor map: %s", reason);
    return false;
}

static bool begin(Copy *copy, unsigned operand) {
    const Op *op = copy->op;
    TensorMap *map = &copy->map;
    Pointer at = pointer_of(op, copy->warp, operand, copy->lane);
    if (space_of_pointer(at) == SPACE_LOCAL)
        return refuse(copy, FINDING_TRAP,
                      "it is in local memory, which TMA cannot read. A map that is passed by value "
                      "must be declared `const __grid_constant__`");
    if (space_of_pointer(at) == SPACE_SHARED)
        return refuse(copy, FINDING_TRAP,
                      "it is in shared memory, which TMA cannot read a map from");
    const char *bytes =
        access_checked(copy->warp, op, copy->lane, at, TENSOR_MAP_BYTES, MAP_ALIGNMENT, READING);
    if (bytes) memcpy(map, bytes, sizeof *map);
    bool is_legal;
    const char *fault = tensor_map_fault(map, &is_legal);
    if (fault) return refuse(copy, is_legal ? FINDING_UNSUPPORTED : FINDING_TRAP, fault);
    if (map->rank != opcode_rank(opcode_of(op)) ||
        map->is_im2col != opcode_has(opcode_of(op), "im2col|im2col_no_offs"))
        return refuse(copy, FINDING_TRAP, "its rank or its mode is not the instruction's");

    copy->element_bytes = type_bytes(element_type(map->element));
    copy->row_bytes = map->box[0] * copy->element_bytes;
    copy->pitch = map->swizzle ? (u32)BULK_UNIT << map->swizzle : copy->row_bytes;
    copy->rows = map->is_im2col ? map->box[1] : 1;
    for (unsigned i = 0; i < map->rank; i++) {
        Slot coordinate = operand_slots(op, operand)[OBJECT_COORDINATES + i];
        copy->at[i] = copy->start[i] = (s32)lane_read(copy->warp, coordinate, copy->lane);
        if (i && !map->is_im2col) copy->rows *= divide_up(map->box[i], map->steps[i]);
    }
    if (copy->start[0] * copy->element_bytes % BULK_UNIT == 0) return true;
    report_thread(copy->warp, op, copy->lane, FINDING_MISALIGNED, STATUS_MISALIGNED,
                  "its box starts at element %" PRId64
                  " of a row, which is not a multiple of %d bytes",
                  copy->start[0], BULK_UNIT);
    return false;
}

// im2col walks through the pixels between its corners, and then on to the next image.
static void next_row(Copy *copy) {
    const TensorMap *map = &copy->map;
    for (unsigned i = 1; i < map->rank; i++) {
        if (map->is_im2col && i + 1 == map->rank) {
            copy->at[i]++;
            return;
        }
        s64 last = map->is_im2col ? (s64)map->last[i] + map->upper[i - 1]
                                  : copy->start[i] + map->box[i] - 1;
        if ((copy->at[i] += map->steps[i]) <= last) return;
        copy->at[i] = map->is_im2col ? map->lower[i - 1] : copy->start[i];
    }
}

// The part of the current row that lies within the tensor.
typedef struct {
    char *host; // NULL where there is none
    size_t skipped, bytes;
} Inside;

static Inside inside(const Copy *copy, Purpose purpose) {
    const TensorMap *map = &copy->map;
    s64 first = MAX(copy->at[0], 0), end = MIN(copy->at[0] + map->box[0], (s64)map->last[0] + 1);
    u64 address = map->address + (u64)first * copy->element_bytes;
    for (unsigned i = 1; i < map->rank; i++) {
        u64 index = (u64)(copy->at[i] + copy->offsets[i]);
        if (index > map->last[i]) return (Inside){0};
        address += index * map->strides[i - 1];
    }
    if (first >= end) return (Inside){0};
    size_t bytes = (size_t)(end - first) * copy->element_bytes;
    Pointer at = {SPACE_GLOBAL, address};
    if (!copy->repeats) observe_touch(copy->warp, copy->lane, at, bytes);
    return (Inside){access_checked(copy->warp, copy->op, copy->lane, at, bytes, BULK_UNIT, purpose),
                    (size_t)(first - copy->at[0]) * copy->element_bytes, bytes};
}

// Swizzling only moves pieces within their row.
static char *piece_of(const Copy *copy, char *box, u64 address, u64 row, u32 at) {
    u32 start = (u32)address;
    return box + (swizzled(start + (u32)row * copy->pitch + at, copy->map.swizzle, 0) - start);
}

static void show_row(const Copy *copy, char *box, u64 address, u64 row, Inside part,
                     Purpose of_tensor) {
    for (u32 at = 0; part.host && at < part.bytes; at += BULK_UNIT) {
        const char *piece = piece_of(copy, box, address, row, (u32)part.skipped + at),
                   *in_tensor = part.host + at;
        PROBE(copy->warp, copies, copy->warp, copy->op, of_tensor == READING ? piece : in_tensor,
              of_tensor == READING ? in_tensor : piece, MIN(part.bytes - at, BULK_UNIT));
    }
}

static void round_to_tf32(char *bytes, size_t count) {
    const Format tf32 = {8, 10};
    for (u32 *word = (u32 *)bytes; word < (u32 *)(bytes + count); word++)
        *word = (u32)soft_convert(tf32, ROUND_NEAREST, FORMAT_F32, *word) << 13;
}

static void load_box(Copy copy, char *box, u64 address) {
    ROW_ALIGNED u16 row[MAX_ROW_BYTES / 2];
    for (u64 i = 0; i < copy.rows && copy.warp->live; i++, next_row(&copy)) {
        Inside part = inside(&copy, READING);
        if (!part.host || part.bytes < copy.row_bytes)
            for (u32 at = 0; at < copy.row_bytes / 2; at++)
                row[at] = copy.map.fills_with_nan ? OUT_OF_BOUNDS_NAN : 0;
        if (part.host) memcpy((char *)row + part.skipped, part.host, part.bytes);
        if (part.host && copy.map.element >= ELEMENT_TF32)
            round_to_tf32((char *)row + part.skipped, part.bytes);
        for (u32 at = 0; at < copy.row_bytes; at += BULK_UNIT)
            memcpy(piece_of(&copy, box, address, i, at), (char *)row + at, BULK_UNIT);
        if (UNLIKELY(copy.warp->launch->probe)) show_row(&copy, box, address, i, part, READING);
    }
}

HANDLER(tensor_load) {
    FOR_LIVING (lane, lanes) {
        Copy copy = {warp, op, lane};
        if (!begin(&copy, 1)) return;
        for (unsigned i = 1; copy.map.is_im2col && i + 1 < copy.map.rank; i++)
            copy.offsets[i] = (u16)lane_read(warp, operand_slots(op, 3)[i - 1], lane);
        u32 mask = multicast_mask(warp, op, lane);
        u64 bytes = copy.rows * copy.row_bytes;
        FOR_LIVING (rank, mask ? mask : 1) {
            Pointer target = at_receiver(pointer_of(op, warp, 0, lane), mask, rank);
            char *box = access_checked(warp, op, lane, target, copy.rows * copy.pitch,
                                       BOX_ALIGNMENT, WRITING);
            if (box) load_box(copy, box, target.address);
            copy.repeats = true;
            mbarrier_complete_bytes(warp, op, lane,
                                    at_receiver(pointer_of(op, warp, 2, lane), mask, rank), bytes);
        }
    }
}

SELECT(tensor_load) { return tensor_load; }

static bool can_reduce(Update update, Type type) {
    if (update == NO_UPDATE) return true;
    if (update == INCREMENT || update == DECREMENT) return type == TYPE_U32;
    if (!type_is_float(type)) return type_bits(type) >= 32;
    return update == ADD || (update >= LEAST && type_bits(type) == 16);
}

HANDLER(tensor_store) {
    FOR_LIVING (lane, lanes) {
        Copy copy = {warp, op, lane};
        if (!begin(&copy, 0)) return;
        bool flushes = copy.map.element == ELEMENT_F32_FTZ || copy.map.element == ELEMENT_TF32_FTZ;
        Modifiers m = {element_type(copy.map.element), .mode = (uint8_t)op->variant,
                       .flags = flushes ? FLUSH : 0};
        if (!can_reduce(op->variant, m.type))
            refuse(&copy, FINDING_TRAP, "its type does not have this reduction");
        for (unsigned i = 0; i < copy.map.rank; i++)
            if (copy.start[i] < 0)
                refuse(&copy, FINDING_TRAP, "a store's coordinates cannot be negative");
        Pointer source = pointer_of(op, warp, 1, lane);
        char *box =
            access_checked(warp, op, lane, source, copy.rows * copy.pitch, BOX_ALIGNMENT, READING);
        for (u64 i = 0; box && i < copy.rows && warp->live; i++, next_row(&copy)) {
            Inside part = inside(&copy, WRITING);
            for (u32 at = 0; part.host && at < part.bytes; at += BULK_UNIT)
                deliver(m, part.host + at, piece_of(&copy, box, source.address, i, at),
                        MIN(part.bytes - at, BULK_UNIT));
            if (UNLIKELY(warp->launch->probe) && m.mode == NO_UPDATE)
                show_row(&copy, box, source.address, i, part, WRITING);
        }
    }
}

SELECT(tensor_store) {
    op->variant = update_of(opcode);
    return tensor_store;
}

typedef enum { ADDRESS, RANK, STRIDE, BOX, SIZE, STEP, ELEMENT, INTERLEAVE, SWIZZLE, FILL } Field;

// A value too large for its field becomes one that a copy will refuse.
static void replace(TensorMap *map, Field field, u64 ordinal, u64 value) {
    switch (field) {
    case ADDRESS: map->address = value; break;
    case RANK: map->rank = (uint8_t)MIN(value + 1, UINT8_MAX); break;
    case STRIDE: map->strides[ordinal] = value; break;
    case BOX: map->box[ordinal] = (u16)MIN(value, UINT16_MAX); break;
    case SIZE: map->last[ordinal] = (u32)value - 1; break;
    case STEP: map->steps[ordinal] = (uint8_t)MIN(value, UINT8_MAX); break;
    case ELEMENT: map->element = (ElementType)value; break;
    case INTERLEAVE: map->interleave = (uint8_t)value; break;
    case SWIZZLE: map->swizzle = (uint8_t)value; break;
    case FILL: map->fills_with_nan = (uint8_t)value; break;
    }
    map->magic = TENSOR_MAP_MAGIC; // a kernel may build a whole map from zeros
}

HANDLER(map_replace) {
    FOR_LIVING (lane, lanes) {
        char *map = access_checked(warp, op, lane, pointer_of(op, warp, 0, lane), TENSOR_MAP_BYTES,
                                   MAP_ALIGNMENT, UPDATING);
        if (map)
            replace((TensorMap *)map, op->variant, operand_value(op, warp, 1, lane),
                    operand_value(op, warp, op->instruction->operand_count - 1, lane));
    }
}

SELECT(map_replace) {
    op->variant = (uint32_t)opcode_choice(
        opcode, "global_address|rank|global_stride|box_dim|global_dim|element_stride|"
                "elemtype|interleave_layout|swizzle_mode|fill_mode");
    return map_replace;
}

HANDLER(map_copy) {
    unsigned lane = lowest_bit(lanes);
    const char *from = access_checked(warp, op, lane, pointer_of(op, warp, 1, lane),
                                      TENSOR_MAP_BYTES, MAP_ALIGNMENT, READING);
    char *to = access_checked(warp, op, lane, pointer_of(op, warp, 0, lane), TENSOR_MAP_BYTES,
                              MAP_ALIGNMENT, WRITING);
    if (to && from) memcpy(to, from, TENSOR_MAP_BYTES);
    atomic_thread_fence(memory_order_release);
}

// The lanes meet first, so that the copy has what any of them has replaced.
HANDLER(map_copy_together) {
    if (is_whole_warp(op, warp, lanes)) run_alone(map_copy, op, warp, lanes);
}

SELECT(map_copy) {
    op->flags |= OP_ENDS_RUN;
    return map_copy_together;
}
