// ld, st and fences. The variant of a load says whether it is signed; that of a store, how many
// elements it has.
#include "ptx/ops/near.h"

enum { MAX_LANE_BYTES = 32 };

ALWAYS_INLINE bool is_contiguous(const Reach *reach, LaneMask lanes, u32 bytes) {
    ROW_ALIGNED u32 apart[WARP_LANES];
    u32 start = reach->first - lowest_bit(lanes) * bytes;
    FOR_LANES (lane) apart[lane] = reach->offsets[lane] ^ (start + lane * bytes);
    return !(lanes_nonzero(apart) & lanes);
}

// Reduces whole words to the bytes at the offsets.
ALWAYS_INLINE void extract(u32 *words, const u32 *offsets, u32 bytes, bool is_signed) {
    u32 spare = 32 - 8 * bytes, kept = is_signed ? UINT32_MAX : UINT32_MAX >> spare;
    FOR_LANES (lane)
        words[lane] = (u32)((s32)(words[lane] >> 8 * (offsets[lane] & 3) << spare) >> spare) & kept;
}

ALWAYS_INLINE void load_word(const Op *op, Warp *warp, LaneMask lanes, Reach *reach,
                             unsigned bytes) {
    ROW_ALIGNED u32 words[WARP_LANES];
    if (UNLIKELY(reach->is_lent)) {
        FOR_LANES (lane) {
            u32 word = 0;
            if (lanes >> lane & 1) memcpy(&word, reach->host + reach->offsets[lane], bytes);
            words[lane] = (u32)extend(word, 8 * bytes, op->variant);
        }
    } else if (bytes == 4) {
        lanes_gather(words, reach->host, reach->offsets, reach->first, lanes);
    } else {
        ROW_ALIGNED u32 whole[WARP_LANES];
        FOR_LANES (lane) whole[lane] = reach->offsets[lane] & ~3u;
        lanes_gather(words, reach->host, whole, reach->first & ~3u, lanes);
        extract(words, reach->offsets, bytes, op->variant);
    }
    write_words(warp, op->slots[0], words, op->variant, lanes);
}

// A lane's bytes move in one piece, since kernels rely on a vector access not being torn.
#define WITH_CONSTANT_SIZE(bytes, statement) \
    switch (bytes) {                         \
    case 1: {                                \
        enum { SIZE = 1 };                   \
        statement;                           \
    } break;                                 \
    case 2: {                                \
        enum { SIZE = 2 };                   \
        statement;                           \
    } break;                                 \
    case 4: {                                \
        enum { SIZE = 4 };                   \
        statement;                           \
    } break;                                 \
    case 8: {                                \
        enum { SIZE = 8 };                   \
        statement;                           \
    } break;                                 \
    case 16: {                               \
        enum { SIZE = 16 };                  \
        statement;                           \
    } break;                                 \
    default: {                               \
        enum { SIZE = MAX_LANE_BYTES };      \
        statement;                           \
    }                                        \
    }

#define WITH_CONSTANT_COUNT(count, statement) \
    if ((count) == 1) {                       \
        enum { COUNT = 1 };                   \
        statement;                            \
    } else if ((count) == 2) {                \
        enum { COUNT = 2 };                   \
        statement;                            \
    } else if ((count) == 8) {                \
        enum { COUNT = 8 };                   \
        statement;                            \
    } else {                                  \
        enum { COUNT = 4 };                   \
        statement;                            \
    }

// `staged` holds each lane's elements in turn.
#define DEAL_OUT(name, T, S, Row)                                                              \
    static void name(const Op *op, Warp *warp, LaneMask lanes, const void *staged) {           \
        for (unsigned i = 0; i < op->address_slot; i++) {                                      \
            ROW_ALIGNED Row row[WARP_LANES];                                                   \
            Row kept = (T)-1 | (op->variant ? (Row)-1 : 0);                                    \
            WITH_CONSTANT_COUNT(op->address_slot,                                              \
                                FOR_LANES (lane) row[lane] =                                   \
                                    (Row)((const S *)staged)[(size_t)lane * COUNT + i] & kept) \
            if (sizeof(Row) == 8)                                                              \
                WRITE(op->slots[i], row);                                                      \
            else                                                                               \
                write_words(warp, op->slots[i], (const u32 *)row, op->variant, lanes);         \
        }                                                                                      \
    }

DEAL_OUT(deal_bytes, uint8_t, int8_t, u32)
DEAL_OUT(deal_halves, u16, s16, u32)
DEAL_OUT(deal_words, u32, s32, u32)
DEAL_OUT(deal_pairs, u64, s64, u64)

typedef void Deal(const Op *op, Warp *warp, LaneMask lanes, const void *staged);

ALWAYS_INLINE void load_staged(const Op *op, Warp *warp, LaneMask lanes, Reach *reach,
                               UNUSED int unused) {
    ROW_ALIGNED char staged[WARP_LANES * MAX_LANE_BYTES];
    const char *from = staged;
    if (lanes == ALL_LANES && !(op->flags & OP_ORDERED) &&
        is_contiguous(reach, lanes, op->lane_bytes) && op->address_slot == 1) {
        from = reach->host + reach->first;
    } else {
        WITH_CONSTANT_SIZE(
            op->lane_bytes,
            FOR_LANES (lane) memcpy(
                staged + (size_t)lane * SIZE,
                reach->host + (lanes >> lane & 1 ? reach->offsets[lane] : reach->first), SIZE))
    }
    static Deal *const deals[] = {deal_bytes, deal_halves, deal_words, deal_pairs};
    deals[lowest_bit(op->lane_bytes) - lowest_bit(op->address_slot)](op, warp, lanes, from);
}

ACCESS(load_8, false, load_word, 1)
ACCESS(load_16, false, load_word, 2)
ACCESS(load_32, false, load_word, 4)
ACCESS(load_wide, false, load_staged, 0)

ALWAYS_INLINE bool load_word_near(UNUSED const Op *op, Handy handy, const Warp *warp,
                                  LaneMask lanes, Stretch stretch, u32 bytes) {
    ROW_ALIGNED u32 words[WARP_LANES], apart[WARP_LANES];
    if (!load_near(words, apart, stretch, warp, ROW(1), lanes, bytes)) return false;
    if (bytes < 4) extract(words, apart, bytes, handy.variant);
    WRITE_RESULT(words);
    return true;
}

// Two or four words for each lane, which are all the same or follow each other. No elements at all
// means one of 64 bits.
ALWAYS_INLINE bool load_series(UNUSED const Op *op, Handy handy, const Warp *warp, LaneMask lanes,
                               Stretch stretch, u32 elements) {
    const void *addresses = elements == 4 ? ROW(4) : elements ? ROW(2) : ROW(1);
    u32 bytes = elements == 4 ? 16 : 8;
    const char *each = find_series(stretch, warp, addresses, lanes, bytes, bytes),
               *all = each ? NULL : find_series(stretch, warp, addresses, lanes, bytes, 0);
    if (!each && !all) return false;
    ROW_ALIGNED u32 staged[4 * WARP_LANES], words[WARP_LANES];
    if (each)
        load_row(staged, each, (size_t)bytes * WARP_LANES);
    else
        memcpy(staged, all, bytes);
    if (!elements) {
        for (unsigned lane = 1; all && lane < WARP_LANES; lane++)
            memcpy(staged + (size_t)2 * lane, staged, 8);
        write_row(ROW(0), staged, 8, lanes);
    }
    UNROLL for (unsigned i = 0; i < elements; i++) {
        if (each)
            FOR_LANES (lane) words[lane] = staged[lane * elements + i];
        else
            FOR_LANES (lane) words[lane] = staged[i];
        write_row(ROW(i), words, 4, lanes);
    }
    return true;
}

QUICK(load_64_series, false, load_series, 0)
QUICK(load_two_series, false, load_series, 2)
QUICK(load_four_series, false, load_series, 4)
QUICK(load_8_near, false, load_word_near, 1)
QUICK(load_16_near, false, load_word_near, 2)
QUICK(load_32_near, false, load_word_near, 4)

// A kernel's parameter, whose bounds were checked on decoding.
#define LOAD_PARAMETER(name, T)                                        \
    HANDLER(name) {                                                    \
        T value = *(const T *)(warp->launch->parameters + op->offset); \
        ROW_ALIGNED T row[WARP_LANES];                                 \
        FOR_LANES (lane) row[lane] = value;                            \
        WRITE(op->slots[0], row);                                      \
    }

LOAD_PARAMETER(load_parameter_32, u32)
LOAD_PARAMETER(load_parameter_64, u64)

// Whether a load has a fixed address that is valid, in a space that no kernel can change.
static bool reads_fixed_value(const Op *op) {
    const Operand *address = &op->instruction->operands[1], *base = &address->items[0];
    return (op->space == SPACE_PARAM || op->space == SPACE_CONST) && base->kind == OPERAND_SYMBOL &&
           op->offset % op->lane_bytes == 0 && address->value < base->symbol->bytes &&
           address->value + op->lane_bytes <= base->symbol->bytes;
}

static bool is_plain_parameter(const Op *op) {
    return op->flags & OP_PURE && op->space == SPACE_PARAM && op->address_slot == 1 &&
           op->lane_bytes == (op->slots[0].wide ? 8 : 4);
}

// These cost nothing on x86, whose own ordering is as strong.
HANDLER(load_acquire) {
    run_alone(load_wide_any, op, warp, lanes);
    atomic_thread_fence(memory_order_acquire);
}

static bool are_words(const Slot *slots, unsigned count) {
    while (count && !slots[count - 1].wide) count--;
    return !count;
}

static void describe_access(Op *op, const Opcode *opcode) {
    op->lane_bytes = (uint8_t)(type_bytes(opcode->types[0]) * opcode->vector);
    op->variant = type_is_signed(opcode->types[0]);
    if (opcode_has(opcode, "volatile|relaxed|acquire|release|cv")) op->flags |= OP_ORDERED;
}

SELECT(ld) {
    describe_access(op, opcode);
    if (op->flags & OP_ORDERED || opcode_has(opcode, "cg")) op->flags |= OP_POLLS;
    if (opcode_has(opcode, "acquire")) return load_acquire;
    if (reads_fixed_value(op)) op->flags |= OP_PURE;
    if (is_plain_parameter(op)) return op->slots[0].wide ? load_parameter_64 : load_parameter_32;
    unsigned count = op->address_slot, bytes = op->lane_bytes;
    if (count == 1 && bytes == 8) return QUICK_OR(load_wide, load_64_series);
    if (count == 1 && bytes == 4 && op->slots[0].wide) return BY_SPACE(load_32, op->space);
    if (!are_words(op->slots, count)) return BY_SPACE(load_wide, op->space);
    if (count == 2 && bytes == 8) return QUICK_OR(load_wide, load_two_series);
    if (count == 4 && bytes == 16) return QUICK_OR(load_wide, load_four_series);
    return count > 1    ? BY_SPACE(load_wide, op->space)
           : bytes == 4 ? QUICK_OR(load_32, load_32_near)
           : bytes == 2 ? QUICK_OR(load_16, load_16_near)
                        : QUICK_OR(load_8, load_8_near);
}

// Where several lanes write one address, the highest wins.
ALWAYS_INLINE void store_word(const Op *op, Warp *warp, LaneMask lanes, Reach *reach,
                              UNUSED int unused) {
    ROW_ALIGNED u32 spare[WARP_LANES];
    const u32 *words = read_words(warp, op->slots[1], spare);
    if (is_contiguous(reach, lanes, 4))
        store_some_words(reach->host + reach->first - (size_t)4 * lowest_bit(lanes), words, lanes);
    else
        FOR_ACTIVE (lane, lanes) memcpy(reach->host + reach->offsets[lane], &words[lane], 4);
}

static unsigned stored_elements(const Op *op) { return op->variant; }

#define COLLECT(name, T, Row)                                                               \
    static void name(const Op *op, const Warp *warp, void *staged) {                        \
        for (unsigned i = 0; i < stored_elements(op); i++) {                                \
            ROW_ALIGNED u32 spare[WARP_LANES];                                              \
            const Row *row = sizeof(Row) == 8                                               \
                                 ? slot_row(warp, op->slots[1 + i])                         \
                                 : (const void *)read_words(warp, op->slots[1 + i], spare); \
            WITH_CONSTANT_COUNT(stored_elements(op),                                        \
                                FOR_LANES (lane)((T *)staged)[(size_t)lane * COUNT + i] =   \
                                    (T)row[lane])                                           \
        }                                                                                   \
    }

COLLECT(collect_bytes, uint8_t, u32)
COLLECT(collect_halves, u16, u32)
COLLECT(collect_words, u32, u32)
COLLECT(collect_pairs, u64, u64)

typedef void Collect(const Op *op, const Warp *warp, void *staged);

ALWAYS_INLINE void store_staged(const Op *op, Warp *warp, LaneMask lanes, Reach *reach,
                                UNUSED int unused) {
    static Collect *const collects[] = {collect_bytes, collect_halves, collect_words,
                                        collect_pairs};
    ROW_ALIGNED char staged[WARP_LANES * MAX_LANE_BYTES];
    collects[lowest_bit(op->lane_bytes) - lowest_bit(stored_elements(op))](op, warp, staged);
    WITH_CONSTANT_SIZE(op->lane_bytes,
                       FOR_ACTIVE (lane, lanes) memcpy(reach->host + reach->offsets[lane],
                                                       staged + (size_t)lane * SIZE, SIZE))
}

ACCESS(store_32, true, store_word, 0)
ACCESS(store_other, true, store_staged, 0)

// Each lane has `count` elements of `size` bytes, in registers of their own width.
ALWAYS_INLINE bool store_series(UNUSED const Op *op, Handy handy, const Warp *warp, LaneMask lanes,
                                Stretch stretch, u32 size, u32 count) {
    bool is_word = size == 4 && count == 1;
    char *to = is_word || lanes == ALL_LANES
                   ? find_series(stretch, warp, ROW(0), lanes, size * count, size * count)
                   : NULL;
    if (!to) return false;
    ROW_ALIGNED union {
        uint8_t bytes[WARP_LANES];
        u16 halves[WARP_LANES];
        u32 words[4 * WARP_LANES];
    } staged;
    const u32 *x = ROW(1), *y = ROW(2), *z = ROW(3), *w = ROW(4);
    FOR_LANES (lane) {
        if (size == 1) staged.bytes[lane] = (uint8_t)x[lane];
        if (size == 2) staged.halves[lane] = (u16)x[lane];
        if (count > 1)
            staged.words[(size_t)count * lane] = x[lane],
                                         staged.words[(size_t)count * lane + 1] = y[lane];
        if (count > 2) staged.words[4 * lane + 2] = z[lane], staged.words[4 * lane + 3] = w[lane];
    }
    if (lanes == ALL_LANES)
        store_row(to, size < 4 || count > 1 ? (const void *)&staged : x,
                  (size_t)size * count * WARP_LANES);
    else
        store_some_words(to, x, lanes);
    return true;
}

QUICK(store_8_series, true, store_series, 1, 1)
QUICK(store_16_series, true, store_series, 2, 1)
QUICK(store_32_series, true, store_series, 4, 1)
QUICK(store_64_series, true, store_series, 8, 1)
QUICK(store_two_series, true, store_series, 4, 2)
QUICK(store_four_series, true, store_series, 4, 4)

HANDLER(store_release) {
    atomic_thread_fence(memory_order_release);
    run_alone(store_other_any, op, warp, lanes);
}

SELECT(st) {
    describe_access(op, opcode);
    const Operand *data = &op->instruction->operands[1];
    op->variant = data->kind == OPERAND_VECTOR ? data->index : 1;
    if (opcode_has(opcode, "release")) return store_release;
    unsigned count = op->variant, bytes = op->lane_bytes;
    if (count == 1 && bytes == 8) return QUICK_OR(store_other, store_64_series);
    if (!are_words(op->slots + 1, count)) return BY_SPACE(store_other, op->space);
    if (count == 2 && bytes == 8) return QUICK_OR(store_other, store_two_series);
    if (count == 4 && bytes == 16) return QUICK_OR(store_other, store_four_series);
    return count > 1    ? BY_SPACE(store_other, op->space)
           : bytes == 4 ? QUICK_OR(store_32, store_32_series)
           : bytes == 2 ? QUICK_OR(store_other, store_16_series)
                        : QUICK_OR(store_other, store_8_series);
}

HANDLER(fence) { atomic_thread_fence(memory_order_seq_cst); }
SELECT(fence) { return fence; }
