// Logic, shifts and bit fields.
#include "ptx/ops/lanes.h"

#define LOGIC_OP(name, ...)                                                                    \
    FOR_WIDTHS(name, __VA_ARGS__)                                                              \
    HANDLER(name##_pred) {                                                                     \
        UNUSED LaneMask a = PREDICATE(1), b = PREDICATE(2);                                    \
        WRITE_PREDICATE(0, __VA_ARGS__);                                                       \
    }                                                                                          \
    SELECT(name) {                                                                             \
        return opcode->types[0] == TYPE_PRED ? name##_pred : BY_WIDTH(name, opcode->types[0]); \
    }

LOGIC_OP(and, (a & b))
LOGIC_OP(or, a | b)
LOGIC_OP(xor, a ^ b)
LOGIC_OP(not, ~a)

#define IS_ZERO(name, T, U, unused) LANEWISE1(name, T, T, a == 0)
FOR_INTEGERS(IS_ZERO, cnot, 0)
SELECT(cnot) { return BY_INTEGER(cnot, opcode->types[0]); }

ALWAYS_INLINE u32 look_up(u32 table, u32 a, u32 b, u32 c) {
    u32 result = 0;
#pragma GCC unroll 8
    for (unsigned row = 0; row < 8; row++)
        result |=
            (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) & -(table >> row & 1);
    return result;
}

LANEWISE4(lop3, u32, u32, u32, u32, u32, look_up(e, a, b, c))

HANDLER(lop3_with_predicate) {
    const Slot *slots = op->slots;
    ROW_ALIGNED u32 result[WARP_LANES];
    FOR_LANES (lane)
        result[lane] = look_up(slot_words(warp, slots[5])[lane], slot_words(warp, slots[2])[lane],
                               slot_words(warp, slots[3])[lane], slot_words(warp, slots[4])[lane]);
    LaneMask nonzero = lanes_nonzero(result), other = predicate_read(warp, slots[6]);
    WRITE(slots[0], result);
    predicate_write(warp, slots[1], op->variant ? nonzero & other : nonzero | other, lanes);
}

SELECT(lop3) {
    op->variant = opcode_has(opcode, "and");
    return opcode_has(opcode, "and|or") ? lop3_with_predicate : lop3;
}

// Amounts past the width are clamped to it.
LANEWISE2(shl_32, u32, u32, u32, b < 32 ? a << (b & 31) : 0)
LANEWISE2(shl_64, u64, u64, u32, b < 64 ? a << (u64)(b & 63) : 0)
SELECT(shl) { return BY_WIDTH(shl, opcode->types[0]); }

LANEWISE2(shr_u16, u32, u16, u32, (u32)a >> MIN(b, 31))
LANEWISE2(shr_s16, s32, s16, u32, (s32)a >> MIN(b, 31))
LANEWISE2(shr_u32, u32, u32, u32, b < 32 ? a >> (b & 31) : 0)
LANEWISE2(shr_s32, s32, s32, u32, a >> MIN(b, 31))
LANEWISE2(shr_u64, u64, u64, u32, b < 64 ? a >> (u64)(b & 63) : 0)
LANEWISE2(shr_s64, s64, s64, u32, a >> (u64)MIN(b, 63))
SELECT(shr) { return BY_INTEGER(shr, opcode->types[0]); }

// The variant of shf, szext and bmsk says whether an amount is clamped to 32, or wraps.
ALWAYS_INLINE u64 amount(u32 given, bool clamps) { return clamps ? MIN(given, 32) : given & 31; }

static Handler *clamping(Op *op, const Opcode *opcode, Handler *handler) {
    op->variant = opcode_has(opcode, "clamp");
    return handler;
}

LANEWISE3(shf_left, u32, u32, u32, u32, ((u64)b << 32 | a) << amount(c, variant) >> 32)
LANEWISE3(shf_right, u32, u32, u32, u32, ((u64)b << 32 | a) >> amount(c, variant))
SELECT(shf) { return clamping(op, opcode, opcode_has(opcode, "l") ? shf_left : shf_right); }

ALWAYS_INLINE u64 extend_field(u64 value, u64 bits, bool is_signed) {
    return bits ? extend(value, (unsigned)bits, is_signed) : 0;
}

LANEWISE2(szext_u32, u32, u32, u32, extend_field(a, amount(b, variant), false))
LANEWISE2(szext_s32, u32, u32, u32, extend_field(a, amount(b, variant), true))
SELECT(szext) {
    return clamping(op, opcode, type_is_signed(opcode->types[0]) ? szext_s32 : szext_u32);
}

LANEWISE2(bmsk, u32, u32, u32, low_bits((unsigned)amount(b, variant)) << amount(a, variant))
SELECT(bmsk) { return clamping(op, opcode, bmsk); }

// Few vector units count bits themselves.
ALWAYS_INLINE u32 ones_in(u32 a) {
    a -= a >> 1 & 0x55555555;
    a = (a & 0x33333333) + (a >> 2 & 0x33333333);
    a = (a + (a >> 4)) & 0x0f0f0f0f;
    a += a >> 8;
    return (a + (a >> 16)) & 63;
}

// A float's exponent tells, once the number cannot round up to the next power of two.
ALWAYS_INLINE u32 leading_zeros(u32 a) {
    u32 exponent = f32_bits((f32)(s32)((a & ~(a >> 1)) >> 1) + 0.5f) >> 23;
    return 157 - exponent + !a;
}

LANEWISE1(popc_32, u32, u32, ones_in(a))
LANEWISE1(popc_64, u32, u64, ones_in((u32)a) + ones_in((u32)(a >> 32)))
SELECT(popc) { return BY_WIDTH(popc, opcode->types[0]); }

LANEWISE1(clz_32, u32, u32, leading_zeros(a))
LANEWISE1(clz_64, u32, u64,
          leading_zeros((u32)(a >> 32)) + (leading_zeros((u32)a) & -(u32) !(u32)(a >> 32)))
SELECT(clz) { return BY_WIDTH(clz, opcode->types[0]); }

static u32 find_top_bit(Modifiers modifiers, u64 a) {
    unsigned bits = type_bits(modifiers.type);
    if (type_is_signed(modifiers.type) && a >> (bits - 1)) a = ~a & low_bits(bits);
    if (!a) return UINT32_MAX;
    return modifiers.mode ? bits - 1 - highest_bit(a) : highest_bit(a);
}

ONE_BY_ONE(bfind, find_top_bit(modifiers_of(op), a))
LANEWISE1(bfind_u32, u32, u32, 31 - leading_zeros(a))
LANEWISE1(shift_amount_u32, u32, u32, leading_zeros(a) | -(u32)!a)

SELECT(bfind) {
    set_modifiers(op, opcode, opcode_has(opcode, "shiftamt"), 0);
    return opcode->types[0] != TYPE_U32 ? bfind
           : modifiers_of(op).mode      ? shift_amount_u32
                                        : bfind_u32;
}

static u32 find_nth_set(u32 mask, u32 base, s32 offset) {
    if (offset == 0) return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    s32 step = offset > 0 ? 1 : -1;
    for (u32 position = base; position < 32; position += (u32)step)
        if (mask >> position & 1 && (offset -= step) == 0) return position;
    return UINT32_MAX;
}

ONE_BY_ONE(fns, find_nth_set((u32)a, (u32)b, (s32)c))
SELECT(fns) { return fns; }

ALWAYS_INLINE u64 reverse(u64 a) {
    a = (a & 0x5555555555555555) << 1 | (a >> 1 & 0x5555555555555555);
    a = (a & 0x3333333333333333) << 2 | (a >> 2 & 0x3333333333333333);
    return __builtin_bswap64((a & 0x0f0f0f0f0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f0f0f0f0f));
}

LANEWISE1(brev_32, u32, u32, reverse(a) >> 32)
LANEWISE1(brev_64, u64, u64, reverse(a))
SELECT(brev) { return BY_WIDTH(brev, opcode->types[0]); }

// `a` is extended to 64 bits, so a field that runs past its top takes its sign. Only the 32-bit
// forms cut a position and a length to eight bits, as in the code that ptxas emits.
ALWAYS_INLINE u64 extract(u64 a, u32 position, u32 length, bool is_signed) {
    u64 moved = is_signed       ? (u64)((s64)a >> MIN(position, 63))
                : position < 64 ? a >> (position & 63)
                                : 0;
    return extend_field(moved, MIN(length, 64), is_signed);
}

LANEWISE3(bfe_u32, u32, u32, u32, u32, extract(a, b & 0xff, c & 0xff, false))
LANEWISE3(bfe_s32, u32, s32, u32, u32, extract((u64)a, b & 0xff, c & 0xff, true))
LANEWISE3(bfe_u64, u64, u64, u32, u32, extract(a, b, c, false))
LANEWISE3(bfe_s64, u64, u64, u32, u32, extract(a, b, c, true))
SELECT(bfe) {
    return ((Handler *[]){bfe_u32, bfe_s32, bfe_u64, bfe_s64})[integer_rank(opcode->types[0]) - 2];
}

ALWAYS_INLINE u64 insert(u64 field, u64 into, u32 position, u32 length) {
    u64 mask = position < 64 ? low_bits(MIN(length, 64)) << (position & 63) : 0;
    return (into & ~mask) | (field << (position & 63) & mask);
}

ALWAYS_INLINE u32 shifted_left(u32 a, u32 count) { return a << (count & 31) & -(u32)(count < 32); }

LANEWISE4(bfi_32, u32, u32, u32, u32, u32,
          b ^ ((b ^ a << (c & 31)) & shifted_left(~shifted_left(UINT32_MAX, e & 0xff), c & 0xff)))
LANEWISE4(bfi_64, u64, u64, u64, u32, u32, insert(a, b, c, e))
SELECT(bfi) { return BY_WIDTH(bfi, opcode->types[0]); }

ALWAYS_INLINE u32 permute(u32 a, u32 b, u32 selectors) {
    u32 result = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
        u32 byte = (selectors & 4 ? b : a) >> 8 * (selectors & 3) & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

// Each mode stands for four selectors of the general form.
static const u16 permute_modes[][4] = {
    {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
    {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
    {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
};

LANEWISE3(prmt, u32, u32, u32, u32, permute(a, b, c))
LANEWISE3(prmt_mode, u32, u32, u32, u32, permute(a, b, permute_modes[variant][c & 3]))

SELECT(prmt) {
    int mode = opcode_choice(opcode, "f4e|b4e|rc8|ecl|ecr|rc16");
    op->variant = (uint32_t)MAX(mode, 0);
    return mode < 0 ? prmt : prmt_mode;
}
