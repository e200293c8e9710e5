// Floating-point arithmetic with IEEE rounding. `exact` defines each operation; the host's FPU
// stands in for it where it gives the same bits.
#include "ptx/memory/tensor_map.h"
#include "ptx/ops/lanes.h"

#include <math.h>

// In the order of OPERATIONS.
typedef enum { ADD, SUBTRACT, MULTIPLY, FMA, DIVIDE, RECIPROCAL, ROOT } Operation;
#define OPERATIONS "add|sub|mul|fma|div|rcp|sqrt"

static int mode_of(Operation operation, int rounding) {
    return (int)operation << 2 | MAX(rounding, 0);
}

// As an operand of a sum, a NaN keeps its sign.
static u64 negative_of(Format f, u64 a) { return soft_is_nan(f, a) ? a : a ^ format_sign(f); }

static u64 operate(Operation operation, Format f, Rounding rounding, u64 a, u64 b, u64 c) {
    switch (operation) {
    case ADD: return soft_add(f, rounding, a, b);
    case SUBTRACT: return soft_add(f, rounding, a, negative_of(f, b));
    case MULTIPLY: return soft_multiply(f, rounding, a, b);
    case FMA: return soft_fma(f, rounding, a, b, c);
    case DIVIDE: return soft_divide(f, rounding, a, b);
    case RECIPROCAL: return soft_divide(f, rounding, format_one(f), a);
    default: return soft_sqrt(f, rounding, a);
    }
}

enum {
    ZEROES_OUT_OF_BOUNDS = FIRST_OWN_FLAG,
    NEGATES_PRODUCT = FIRST_OWN_FLAG << 1,
    NEGATES_ADDEND = FIRST_OWN_FLAG << 2
};

static u64 exact(Modifiers m, Format f, u64 a, u64 b, u64 c) {
    if (m.flags & ZEROES_OUT_OF_BOUNDS &&
        (a == OUT_OF_BOUNDS_NAN || b == OUT_OF_BOUNDS_NAN || c == OUT_OF_BOUNDS_NAN))
        return 0;
    if (m.flags & NEGATES_PRODUCT) a = negative_of(f, a);
    if (m.flags & NEGATES_ADDEND) c = negative_of(f, c);
    f.flushes_results = m.flags & FLUSH;
    u64 result = operate((Operation)(m.mode >> 2), f, (Rounding)(m.mode & 3), flush_input(m, f, a),
                         flush_input(m, f, b), flush_input(m, f, c));
    return clamp_result(m, f, result);
}

ONE_BY_ONE(arithmetic, each_element(exact, modifiers_of(op), a, b, c))

ALWAYS_INLINE f32 in_f32(Operation operation, f32 a, f32 b, f32 c) {
    return operation == ADD          ? a + b
           : operation == SUBTRACT   ? a - b
           : operation == MULTIPLY   ? a * b
           : operation == FMA        ? fmaf(a, b, c)
           : operation == DIVIDE     ? a / b
           : operation == RECIPROCAL ? 1 / a
                                     : sqrtf(a);
}

ALWAYS_INLINE f64 in_f64(Operation operation, f64 a, f64 b, f64 c) {
    return operation == ADD          ? a + b
           : operation == SUBTRACT   ? a - b
           : operation == MULTIPLY   ? a * b
           : operation == FMA        ? fma(a, b, c)
           : operation == DIVIDE     ? a / b
           : operation == RECIPROCAL ? 1 / a
                                     : sqrt(a);
}

// A float holds the product of two halves exactly, and rounds their sum innocuously.
ALWAYS_INLINE u32 in_f16(Operation operation, u32 a, u32 b, u32 c) {
    f32 x = f16_value(a), y = f16_value(b);
    return f16_bits(operation == FMA ? f32_add_to_odd(x * y, f16_value(c))
                                     : in_f32(operation, x, y, 0));
}

// The host's NaNs are not the GPU's. That of an f64 depends on the inputs, so it is left to the
// exact handler.
#define IN_F32(name, ...)                                                \
    HANDLER(name) {                                                      \
        COMPUTE(f32, f32, f32, f32, u32, __VA_ARGS__)                    \
        if (UNLIKELY(any_nan_f32(result)))                               \
            FOR_LANES (lane) result[lane] = f32_canonical(result[lane]); \
        WRITE_RESULT(result);                                            \
    }

#define IN_F64(name, exactly, ...)                    \
    HANDLER(name) {                                   \
        COMPUTE(f64, f64, f64, f64, u32, __VA_ARGS__) \
        if (UNLIKELY(lanes_nan_f64(result) & lanes))  \
            run_alone(exactly, op, warp, lanes);      \
        else                                          \
            WRITE_RESULT(result);                     \
    }

// The host rounds to the spacing of subnormal numbers, so it may give the smallest normal number
// where .ftz gives zero. Only the exact handler can tell.
ALWAYS_INLINE bool has_smallest_normal(const f32 *values, LaneMask lanes) {
    ROW_ALIGNED u32 found[WARP_LANES];
    FOR_LANES (lane) found[lane] = f32_bits(values[lane]) << 1 == F32_SMALLEST_NORMAL << 1;
    return lanes_nonzero(found) & lanes;
}

// Tiny here means above zero, and no more than the smallest normal number.
ALWAYS_INLINE bool any_nan_or_tiny(const f32 *values) {
    Words found = {0};
    UNROLL for (unsigned i = 0; i < WARP_LANES / VECTOR_WORDS; i++) {
        Words magnitude = ((const Words *)values)[i] & INT32_MAX;
        found |= magnitude & ~((Floats)magnitude > f32_value(F32_SMALLEST_NORMAL));
    }
    return share_bits((Pairs)found, (Pairs)found);
}

#define IN_F32_FTZ(name, operation, first, third)                                                  \
    HANDLER(name) {                                                                                \
        COMPUTE(f32, f32, f32, f32, u32,                                                           \
                in_f32(operation, f32_flush(first), f32_flush(b), f32_flush(third)))               \
        if (UNLIKELY(any_nan_or_tiny(result))) {                                                   \
            if (has_smallest_normal(result, lanes)) return run_alone(arithmetic, op, warp, lanes); \
            FOR_LANES (lane) result[lane] = f32_canonical(f32_flush(result[lane]));                \
        }                                                                                          \
        WRITE_RESULT(result);                                                                      \
    }

#define ON_HOST(operation)                                          \
    IN_F32(operation##_f32, in_f32(operation, a, b, c))             \
    IN_F64(operation##_f64, arithmetic, in_f64(operation, a, b, c)) \
    IN_F32_FTZ(operation##_ftz, operation, a, c)

#define HALVES_ON_HOST(operation)                                              \
    LANEWISE3(operation##_f16, u32, u32, u32, u32, in_f16(operation, a, b, c)) \
    LANEWISE3(operation##_f16x2, u32, u32, u32, u32,                           \
              in_f16(operation, a, b, c) | in_f16(operation, a >> 16, b >> 16, c >> 16) << 16)

ON_HOST(ADD)
ON_HOST(SUBTRACT)
ON_HOST(MULTIPLY)
ON_HOST(FMA)
ON_HOST(DIVIDE)
ON_HOST(RECIPROCAL)
ON_HOST(ROOT)
HALVES_ON_HOST(ADD)
HALVES_ON_HOST(SUBTRACT)
HALVES_ON_HOST(MULTIPLY)
HALVES_ON_HOST(FMA)

// Of floats, in a double that rounds to a float as the exact result would.
ALWAYS_INLINE f64 nearly_exact(Operation operation, f64 a, f64 b, f64 c) {
    return operation == ADD        ? f64_add_to_odd(a, b)
           : operation == SUBTRACT ? f64_add_to_odd(a, -b)
           : operation == FMA      ? f64_add_to_odd(a * b, c)
                                   : in_f64(operation, a, b, c);
}

// An f32 operation with any modifiers. Rounding down is rounding the negative up, which also gives
// a sum of zero its sign.
ALWAYS_INLINE f32 modified(Operation operation, u32 mode, u32 flags, f32 a, f32 b, f32 c) {
    const u32 flushes = -(flags & FLUSH), saturates = -(flags / SATURATE & 1), away = mode >> 1 & 1,
              nearest = ((mode | mode >> 1) & 1) - 1, down = (away & ~mode) << 31,
              turn = operation == ROOT ? 0 : down;
#define CHOOSE(mask, yes, no) f32_value((f32_bits(yes) & (mask)) | (f32_bits(no) & ~(mask)))
#define SOURCE(x, sign) f32_value(f32_bits(CHOOSE(flushes, f32_flush(x), x)) ^ (sign))
    f64 wide = nearly_exact(operation, SOURCE(a, turn), SOURCE(b, operation <= SUBTRACT ? turn : 0),
                            SOURCE(c, turn));
    u32 inexact, bits = f32_toward_zero(wide, &inexact);
    bits += inexact & away & ~(bits ^ turn ^ down) >> 31;
    f32 result = SOURCE(CHOOSE(nearest, (f32)wide, f32_value(bits)), turn);
    result =
        CHOOSE(-(u32)(f32_bits((f32)wide) << 1 > F32_INFINITY << 1), f32_value(F32_NAN), result);
    return CHOOSE(saturates, f32_saturate(result), result);
#undef SOURCE
#undef CHOOSE
}

ALWAYS_INLINE u32 in_bf16(Operation operation, u32 a, u32 b, u32 c) {
    f64 wide = nearly_exact(operation, bf16_value(a), bf16_value(b), bf16_value(c));
    u32 inexact, bits = f32_toward_zero(wide, &inexact);
    return isnan((f32)wide) ? 0x7fff : bf16_bits(f32_value(bits | inexact));
}

#define IN_F32_MODIFIED(name, operation, first, third)                                      \
    HANDLER(name) {                                                                         \
        const Modifiers m = BIT_CAST(uint32_t, Modifiers, handy.variant);                   \
        const u32 mode = m.mode & 3, flags = m.flags;                                       \
        COMPUTE(f32, f32, f32, f32, u32, modified(operation, mode, flags, first, b, third)) \
        if (flags & FLUSH && UNLIKELY(has_smallest_normal(result, lanes)))                  \
            run_alone(arithmetic, op, warp, lanes);                                         \
        else                                                                                \
            WRITE_RESULT(result);                                                           \
    }

#define MODIFIED(operation) IN_F32_MODIFIED(operation##_modified, operation, a, c)
#define IN_BF16(operation)                                                       \
    MODIFIED(operation)                                                          \
    LANEWISE3(operation##_bf16, u32, u32, u32, u32, in_bf16(operation, a, b, c)) \
    LANEWISE3(operation##_bf16x2, u32, u32, u32, u32,                            \
              in_bf16(operation, a, b, c) | in_bf16(operation, a >> 16, b >> 16, c >> 16) << 16)

IN_BF16(ADD)
IN_BF16(SUBTRACT)
IN_BF16(MULTIPLY)
IN_BF16(FMA)
MODIFIED(DIVIDE)
MODIFIED(RECIPROCAL)
MODIFIED(ROOT)

// An fma whose first and third sources may be negated, as those of a contracted sum are.
#define SIGNED(source, bits, signs) ((bits) ^ (handy.rows[source].negation & (signs)))
#define SIGNED_F32(source, x) f32_value(SIGNED(source, f32_bits(x), F32_SIGN))
#define SIGNED_F64(source, x) f64_value(f64_bits(x) ^ (u64)handy.rows[source].negation << 63)
#define SIGNED_HALF(in_type, shift)                                                               \
    (in_type(FMA, SIGNED(1, a >> (shift), 0x8000), b >> (shift), SIGNED(3, c >> (shift), 0x8000)) \
     << (shift))

IN_F32(signed_f32, fmaf(SIGNED_F32(1, a), b, SIGNED_F32(3, c)))
IN_F32_FTZ(signed_ftz, FMA, SIGNED_F32(1, a), SIGNED_F32(3, c))
IN_F64(signed_f64, arithmetic, fma(SIGNED_F64(1, a), b, SIGNED_F64(3, c)))
IN_F32_MODIFIED(signed_modified, FMA, SIGNED_F32(1, a), SIGNED_F32(3, c))
LANEWISE3(signed_f16, u32, u32, u32, u32, SIGNED_HALF(in_f16, 0))
LANEWISE3(signed_f16x2, u32, u32, u32, u32, SIGNED_HALF(in_f16, 0) | SIGNED_HALF(in_f16, 16))
LANEWISE3(signed_bf16, u32, u32, u32, u32, SIGNED_HALF(in_bf16, 0))
LANEWISE3(signed_bf16x2, u32, u32, u32, u32, SIGNED_HALF(in_bf16, 0) | SIGNED_HALF(in_bf16, 16))

#define FOUR(suffix) ADD_##suffix, SUBTRACT_##suffix, MULTIPLY_##suffix, FMA_##suffix
#define SEVEN(suffix) FOUR(suffix), DIVIDE_##suffix, RECIPROCAL_##suffix, ROOT_##suffix
#define HANDLER_AMONG(family, suffix, operation, is_signed) \
    ((is_signed) ? signed_##suffix : ((Handler *[]){family(suffix)})[operation])

static Handler *select_operation(Op *op, const Opcode *opcode, Operation operation) {
    int rounding = opcode_choice(opcode, "rn|rz|rm|rp");
    int signs = op->slots[1].negated * NEGATES_PRODUCT | op->slots[3].negated * NEGATES_ADDEND;
    set_modifiers(op, opcode, mode_of(operation, rounding),
                  opcode_has(opcode, "oob") * ZEROES_OUT_OF_BOUNDS | signs);
    unsigned flags = modifiers_of(op).flags & ~(unsigned)signs;
    Type type = opcode->types[0];
    if (type == TYPE_F32 && (rounding > ROUND_NEAREST || flags & SATURATE))
        return HANDLER_AMONG(SEVEN, modified, operation, signs);
    if (rounding > ROUND_NEAREST) return arithmetic;
    if (type == TYPE_F32 && flags == FLUSH) return HANDLER_AMONG(SEVEN, ftz, operation, signs);
    if (flags) return arithmetic;
    switch (type) {
    case TYPE_F32: return HANDLER_AMONG(SEVEN, f32, operation, signs);
    case TYPE_F64: return HANDLER_AMONG(SEVEN, f64, operation, signs);
    case TYPE_F16: return HANDLER_AMONG(FOUR, f16, operation, signs);
    case TYPE_F16X2: return HANDLER_AMONG(FOUR, f16x2, operation, signs);
    case TYPE_BF16: return HANDLER_AMONG(FOUR, bf16, operation, signs);
    default: return HANDLER_AMONG(FOUR, bf16x2, operation, signs);
    }
}

// A mul that also saves its factors for a contracted sum. Its slots are the product, the two copies
// and the two factors, and any result may share a row with a factor.
ALWAYS_INLINE void multiply_and_save(const Op *op, const Member *first, const Member *end,
                                     size_t lane_bytes) {
    const Slot *slots = op->slots;
    ROW_ALIGNED u64 factors[2][MAX_GANG][WARP_LANES];
    for (unsigned i = 0; i < 2; i++)
        for (const Member *member = first; !slots[1 + i].unread && member < end; member++)
            copy_row(factors[i][member - first], slot_row(member->warp, slots[3 + i]),
                     lane_bytes * WARP_LANES);
    Op multiplication = *op;
    multiplication.slots = (Slot[FIRST_SLOTS]){slots[0], slots[3], slots[4], slots[4], slots[4]};
    op->general(&multiplication, first, end);
    for (unsigned i = 0; i < 2; i++)
        for (const Member *member = first; !slots[1 + i].unread && member < end; member++)
            write_row(slot_row(member->warp, slots[1 + i]), factors[i][member - first], lane_bytes,
                      member->lanes);
}

static void multiply_and_save_32(const Op *op, const Member *first, const Member *end) {
    multiply_and_save(op, first, end, sizeof(u32));
}

static void multiply_and_save_64(const Op *op, const Member *first, const Member *end) {
    multiply_and_save(op, first, end, sizeof(u64));
}

SELECT(arithmetic) {
    bool is_fma = op->instruction->contraction == CONTRACTED_SUM || opcode_has(opcode, "mad");
    Handler *handler =
        select_operation(op, opcode, is_fma ? FMA : (Operation)opcode_choice(opcode, OPERATIONS));
    if (!op->slots[1].written) return handler;
    op->general = handler;
    return BY_WIDTH(multiply_and_save, opcode->types[0]);
}

// Signs. A GPU adds -0 to the operand, so a NaN comes out as from any sum.

static u64 with_sign(Modifiers m, Format f, u64 a, UNUSED u64 b, UNUSED u64 c) {
    if (soft_is_nan(f, a)) return soft_nan(f);
    return m.mode ? flush_input(m, f, a) ^ format_sign(f) : soft_magnitude(f, flush_input(m, f, a));
}

ALWAYS_INLINE u32 canonical_halves(u32 a, u32 infinity) {
    return ((a & 0x7fff) > infinity ? 0x7fff : a & 0xffff) |
           ((a >> 16 & 0x7fff) > infinity ? 0x7fff0000 : a & 0xffff0000);
}

ONE_BY_ONE(sign_ftz, each_element(with_sign, modifiers_of(op), a, b, c))
LANEWISE1(neg_halves, u32, u32, canonical_halves(a ^ 0x80008000, variant))
LANEWISE1(abs_halves, u32, u32, canonical_halves(a & 0x7fff7fff, variant))
LANEWISE1(neg_32, f32, f32, f32_canonical(-a))
LANEWISE1(abs_32, f32, f32, f32_canonical(fabsf(a)))
LANEWISE1(neg_ftz, f32, f32, f32_canonical(-f32_flush(a)))
LANEWISE1(abs_ftz, f32, f32, f32_canonical(fabsf(f32_flush(a))))
LANEWISE1(neg_64, u64, u64, a ^ format_sign(FORMAT_F64))
LANEWISE1(abs_64, u64, u64, soft_is_nan(FORMAT_F64, a) ? a : soft_magnitude(FORMAT_F64, a))

SELECT(sign) {
    Type type = opcode->types[0];
    bool negates = opcode_has(opcode, "neg");
    set_modifiers(op, opcode, negates, 0);
    if (opcode_has(opcode, "ftz")) return type != TYPE_F32 ? sign_ftz : negates ? neg_ftz : abs_ftz;
    if (type_info[type].element_bits > 16)
        return negates ? BY_WIDTH(neg, type) : BY_WIDTH(abs, type);
    op->variant = (u32)format_infinity(format_of(type));
    return negates ? neg_halves : abs_halves;
}

LANEWISE2(copysign_32, f32, f32, f32, copysignf(b, a))
LANEWISE2(copysign_64, f64, f64, f64, copysign(b, a))
SELECT(copysign) { return BY_WIDTH(copysign, opcode->types[0]); }

// Minimum and maximum

enum { LARGER = 1, KEEPS_NAN = 2, OF_MAGNITUDES = 4, XOR_SIGN = 8, OF_THREE = 16 };

ALWAYS_INLINE u64 extreme_of_two(unsigned mode, Format f, u64 a, u64 b) {
    bool a_nan = soft_is_nan(f, a), b_nan = soft_is_nan(f, b);
    if ((a_nan && b_nan) || (mode & KEEPS_NAN && (a_nan || b_nan)))
        return soft_add(f, ROUND_NEAREST, a, b);
    if (a_nan || b_nan) return a_nan ? b : a;
    return (soft_order(f, a) > soft_order(f, b)) == (bool)(mode & LARGER) ? a : b;
}

static u64 extreme_value(Modifiers m, Format f, u64 a, u64 b, u64 c) {
    u64 kept = m.mode & OF_MAGNITUDES ? ~format_sign(f) : UINT64_MAX;
    u64 result =
        extreme_of_two(m.mode, f, flush_input(m, f, a) & kept, flush_input(m, f, b) & kept);
    if (m.mode & OF_THREE) result = extreme_of_two(m.mode, f, result, flush_input(m, f, c) & kept);
    return m.mode & XOR_SIGN && !soft_is_nan(f, result) ? result | ((a ^ b) & format_sign(f))
                                                        : result;
}

ONE_BY_ONE(extreme, each_element(extreme_value, modifiers_of(op), a, b, c))

// Equal numbers can differ only as zeros, where the sign bits decide.
ALWAYS_INLINE f32 extreme_f32(f32 a, f32 b, bool larger) {
    f32 tied = f32_value(larger ? f32_bits(a) & f32_bits(b) : f32_bits(a) | f32_bits(b));
    return f32_canonical(a == b ? tied : (larger ? a > b : a < b) | isnan(b) ? a : b);
}

LANEWISE2(min_f32, f32, f32, f32, extreme_f32(a, b, false))
LANEWISE2(max_f32, f32, f32, f32, extreme_f32(a, b, true))

LANEWISE2(min_ftz, f32, f32, f32, extreme_f32(f32_flush(a), f32_flush(b), false))
LANEWISE2(max_ftz, f32, f32, f32, extreme_f32(f32_flush(a), f32_flush(b), true))

// Halves sort as these integers do, with a NaN on the side that loses.
ALWAYS_INLINE u32 extreme_half(u32 a, u32 b, u32 infinity, bool larger) {
    bool a_nan = (a & 0x7fff) > infinity, b_nan = (b & 0x7fff) > infinity;
    s32 x = (s32)(a << 16 ^ (u32)((s32)(a << 16) >> 31) >> 1),
        y = (s32)(b << 16 ^ (u32)((s32)(b << 16) >> 31) >> 1);
    u32 chosen = (larger ? x > y : x < y) ? a : b;
    return (a_nan ? b_nan ? 0x7fff : b : b_nan ? a : chosen) & 0xffff;
}

#define EXTREME_HALVES(name, larger)                \
    LANEWISE2(name, u32, u32, u32,                  \
              extreme_half(a, b, variant, larger) | \
                  extreme_half(a >> 16, b >> 16, variant, larger) << 16)
EXTREME_HALVES(min_halves, false)
EXTREME_HALVES(max_halves, true)

IN_F64(min_f64, extreme, a == b ? f64_value(f64_bits(a) | f64_bits(b)) : (a < b) | isnan(b) ? a : b)
IN_F64(max_f64, extreme, a == b ? f64_value(f64_bits(a) & f64_bits(b)) : (a > b) | isnan(b) ? a : b)

SELECT(extreme) {
    int mode = opcode_has(opcode, "max") * LARGER | opcode_has(opcode, "NaN") * KEEPS_NAN |
               opcode_has(opcode, "abs") * OF_MAGNITUDES |
               opcode_has(opcode, "xorsign") * XOR_SIGN |
               (op->slot_count == 4 && !op->slots[3].absent) * OF_THREE;
    set_modifiers(op, opcode, mode, 0);
    Type type = opcode->types[0];
    if (mode > LARGER) return extreme;
    if (opcode_has(opcode, "ftz")) return type != TYPE_F32 ? extreme : mode ? max_ftz : min_ftz;
    if (type == TYPE_F32) return mode ? max_f32 : min_f32;
    if (type == TYPE_F64) return mode ? max_f64 : min_f64;
    op->variant = (u32)format_infinity(format_of(type));
    return mode ? max_halves : min_halves;
}

// Classification

enum { IS_NORMAL = 1, IS_SUBNORMAL = 2, IS_INFINITE = 4, IS_NAN = 8 };

// Zero counts as normal.
static unsigned classify(Format f, u64 a) {
    if (soft_is_nan(f, a)) return IS_NAN;
    if (soft_magnitude(f, a) == format_infinity(f)) return IS_INFINITE;
    return soft_flush(f, a) == a ? IS_NORMAL : IS_SUBNORMAL;
}

HANDLER(testp) {
    Modifiers m = modifiers_of(op);
    LaneMask result = 0;
    FOR_ACTIVE (lane, lanes)
        if (classify(format_of(m.type), lane_read(warp, op->slots[1], lane)) & m.mode)
            result |= 1u << lane;
    predicate_write(warp, op->slots[0], result, lanes);
}

SELECT(testp) {
    static const int classes[] = {
        IS_NORMAL | IS_SUBNORMAL, IS_INFINITE, IS_NAN - 1, IS_NAN, IS_NORMAL, IS_SUBNORMAL};
    set_modifiers(
        op, opcode,
        classes[opcode_choice(opcode, "finite|infinite|number|notanumber|normal|subnormal")], 0);
    return testp;
}
