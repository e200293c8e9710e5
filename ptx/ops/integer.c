// Integer arithmetic.
#include "ptx/ops/lanes.h"

// Every operand has the instruction's type; `U` is unsigned, and wraps as that type does.
#define SAME_TYPE(name, T, Wrapping, ...)    \
    LANEWISE3(name, T, T, T, T, ({           \
                  typedef Wrapping UNUSED U; \
                  __VA_ARGS__;               \
              }))
#define INTEGER_OP(name, ...)                  \
    FOR_INTEGERS(SAME_TYPE, name, __VA_ARGS__) \
    SELECT(name) { return BY_INTEGER(name, opcode->types[0]); }

ALWAYS_INLINE s32 saturate32(s64 value) { return (s32)MAX(INT32_MIN, MIN(value, INT32_MAX)); }

FOR_WIDTHS(add, a + b)
SELECT(add) { return BY_WIDTH(add, opcode->types[0]); }

FOR_WIDTHS(sub, a - b)
SELECT(sub) { return BY_WIDTH(sub, opcode->types[0]); }

FOR_WIDTHS(neg, -a)
SELECT(neg) { return BY_WIDTH(neg, opcode->types[0]); }

LANEWISE2(add_sat, s32, s32, s32, saturate32((s64)a + b))
LANEWISE2(sub_sat, s32, s32, s32, saturate32((s64)a - b))
SELECT(add_saturated) { return opcode_has(opcode, "add") ? add_sat : sub_sat; }

INTEGER_OP(abs, a > 0 ? (U)a : -(U)a)
INTEGER_OP(min, MIN(a, b))
INTEGER_OP(max, MAX(a, b))
INTEGER_OP(sad, (U)c + (a < b ? (U)b - (U)a : (U)a - (U)b))

LANEWISE2(min_relu, s32, s32, s32, MAX(MIN(a, b), 0))
LANEWISE2(max_relu, s32, s32, s32, MAX(MAX(a, b), 0))
SELECT(extreme_relu) { return opcode_has(opcode, "min") ? min_relu : max_relu; }

// The ISA leaves division by zero to the machine; here it sets every bit. Dividing by -1 is apart
// because it traps on the host for the most negative number.
#define IS_MINUS_ONE(value) ((f64)(value) == -1)
FOR_INTEGERS(SAME_TYPE, div, b == 0 ? (U)-1 : IS_MINUS_ONE(b) ? -(U)a : (U)(a / b))
FOR_INTEGERS(SAME_TYPE, rem, b == 0 ? (U)-1 : IS_MINUS_ONE(b) ? 0 : (U)(a % b))

// Vector units divide only floats. A double's quotient has the right whole part, for numbers from 0
// to 2^bits, and a divisor other than 0. Any other is left to the handlers above.
#define BY_DOUBLES(name, T, Signed, bits, ...)                                                     \
    HANDLER(name##_by_doubles) {                                                                   \
        ROW_ALIGNED u32 hard[WARP_LANES];                                                          \
        const T *dividends = ROW(1), *divisors = ROW(2);                                           \
        FOR_LANES (lane)                                                                           \
            hard[lane] = (dividends[lane] | divisors[lane] | (divisors[lane] - 1)) >> (bits) != 0; \
        if (UNLIKELY(lanes_nonzero(hard) & lanes)) return run_alone(name, op, warp, lanes);        \
        COMPUTE(T, T, T, u32, u32, ({                                                              \
                    const T mask = ((T)1 << (bits)) - 1;                                           \
                    T quotient = (T)(Signed)((f64)(Signed)(a & mask) /                             \
                                             (f64)(Signed)((b & mask) | (T)((b & mask) == 0)));    \
                    __VA_ARGS__;                                                                   \
                }))                                                                                \
        WRITE_RESULT(result);                                                                      \
    }
#define DIVISION(name, ...)                                                            \
    BY_DOUBLES(name##_u32, u32, s32, 31, __VA_ARGS__)                                  \
    BY_DOUBLES(name##_s32, u32, s32, 31, __VA_ARGS__)                                  \
    BY_DOUBLES(name##_u64, u64, s64, 52, __VA_ARGS__)                                  \
    BY_DOUBLES(name##_s64, u64, s64, 52, __VA_ARGS__)                                  \
    SELECT(name) {                                                                     \
        return ((Handler *[]){name##_u16, name##_s16, name##_u32_by_doubles,           \
                              name##_s32_by_doubles, name##_u64_by_doubles,            \
                              name##_s64_by_doubles})[integer_rank(opcode->types[0])]; \
    }

DIVISION(div, quotient)
DIVISION(rem, a - quotient * b)

// The handlers of mul and mad for a type T whose products have the type Wide.
#define HIGH_HALF(T, Wide, U) (U)((Wide)a * b >> 8 * sizeof(T))
#define HIGH_PRODUCTS(T, Wide, U)                         \
    LANEWISE2(mul_hi_##T, T, T, T, HIGH_HALF(T, Wide, U)) \
    LANEWISE3(mad_hi_##T, T, T, T, T, HIGH_HALF(T, Wide, U) + (U)c)
#define WIDE_PRODUCTS(T, Wide, Bits)                   \
    LANEWISE2(mul_wide_##T, Bits, T, T, ((Wide)a * b)) \
    LANEWISE3(mad_wide_##T, Bits, T, T, Bits, (Bits)((Wide)a * b) + c)

HIGH_PRODUCTS(u16, u32, u32)
HIGH_PRODUCTS(s16, s32, u32)
HIGH_PRODUCTS(u32, u64, u32)
HIGH_PRODUCTS(s32, s64, u32)
HIGH_PRODUCTS(u64, u128, u64)
HIGH_PRODUCTS(s64, s128, u64)
WIDE_PRODUCTS(u16, u32, u32)
WIDE_PRODUCTS(s16, s32, u32)
WIDE_PRODUCTS(u32, u64, u64)
WIDE_PRODUCTS(s32, s64, u64)
FOR_WIDTHS(mul_lo, (a * b))
FOR_WIDTHS(mad_lo, (a * b + c))
LANEWISE3(mad_hi_sat, s32, s32, s32, s32, saturate32(((s64)a * b >> 32) + c))

Handler *const IN_THIS_BUILD(wide_mads)[2] = {mad_wide_u32, mad_wide_s32};

SELECT(mul) {
    static Handler *const wide[] = {mul_wide_u16, mul_wide_s16, mul_wide_u32, mul_wide_s32};
    Type type = opcode->types[0];
    if (opcode_has(opcode, "wide")) return wide[integer_rank(type)];
    return opcode_has(opcode, "lo") ? BY_WIDTH(mul_lo, type) : BY_INTEGER(mul_hi, type);
}

SELECT(mad) {
    static Handler *const wide[] = {mad_wide_u16, mad_wide_s16, mad_wide_u32, mad_wide_s32};
    Type type = opcode->types[0];
    if (opcode_has(opcode, "sat")) return mad_hi_sat;
    if (opcode_has(opcode, "wide")) return wide[integer_rank(type)];
    return opcode_has(opcode, "lo") ? BY_WIDTH(mad_lo, type) : BY_INTEGER(mad_hi, type);
}

enum { HIGH = 1, SIGNED_A = 2, SIGNED_B = 4, TWO_WAY = 8 };

static uint32_t sign_variant(const Opcode *opcode) {
    return (uint32_t)(opcode_has(opcode, "hi") * HIGH |
                      type_is_signed(opcode->types[0]) * SIGNED_A |
                      type_is_signed(opcode->types[1]) * SIGNED_B |
                      opcode_has(opcode, "dp2a") * TWO_WAY);
}

ALWAYS_INLINE u32 product24(u32 a, u32 b, uint32_t variant) {
    return (u32)(extend(a, 24, variant & SIGNED_A) * extend(b, 24, variant & SIGNED_A) >>
                 (variant & HIGH ? 16 : 0));
}

LANEWISE2(mul24, u32, u32, u32, product24(a, b, variant))
LANEWISE3(mad24, u32, u32, u32, u32, product24(a, b, variant) + c)
LANEWISE3(mad24_sat, s32, u32, u32, s32, saturate32((s64)(s32)product24(a, b, variant) + c))

SELECT(mul24) {
    op->variant = sign_variant(opcode);
    return mul24;
}

SELECT(mad24) {
    op->variant = sign_variant(opcode);
    return opcode_has(opcode, "sat") ? mad24_sat : mad24;
}

// Flipping the top bit of a field and taking it away again extends its sign.
ALWAYS_INLINE u32 dot(u32 a, u32 b, u32 sum, unsigned terms, uint32_t variant) {
    u32 bits = 32 / terms, top_a = (u32)((variant & SIGNED_A) != 0) << (bits - 1),
        top_b = (u32)((variant & SIGNED_B) != 0) << 7;
    b >>= 16 * (variant & HIGH);
    UNROLL for (unsigned i = 0; i < terms; i++) sum +=
        (((a >> bits * i & ((1u << bits) - 1)) ^ top_a) - top_a) *
        (((b >> 8 * i & 0xff) ^ top_b) - top_b);
    return sum;
}

LANEWISE3(dp2a, u32, u32, u32, u32, dot(a, b, c, 2, variant))
LANEWISE3(dp4a, u32, u32, u32, u32, dot(a, b, c, 4, variant))

SELECT(dot) {
    op->variant = sign_variant(opcode);
    return op->variant & TWO_WAY ? dp2a : dp4a;
}

// Extended precision. The carry flag is a predicate, in the slots after the sources. A GPU
// subtracts by adding the complement, so the flag is set where there is no borrow. The ISA has it
// the other way round, but nvcc's 128-bit division reads it with addc.
typedef enum { CARRY_ADD, CARRY_SUBTRACT, CARRY_LOW_PRODUCT, CARRY_HIGH_PRODUCT } CarryMode;
enum { CARRY_IN = FIRST_OWN_FLAG, CARRY_OUT = 2 * FIRST_OWN_FLAG };

// The result, with the carry in the bit above it.
static u128 with_carry(Modifiers modifiers, u64 a, u64 b, u64 c, bool carry) {
    unsigned bits = type_bits(modifiers.type);
    if (modifiers.mode == CARRY_ADD) return (u128)a + b + carry;
    if (modifiers.mode == CARRY_SUBTRACT) return (u128)a + (~b & low_bits(bits)) + carry;
    u128 product = type_is_signed(modifiers.type)
                       ? (u128)((s128)(s64)extend(a, bits, true) * (s64)extend(b, bits, true))
                       : (u128)a * b;
    return ((product >> (modifiers.mode == CARRY_HIGH_PRODUCT ? bits : 0)) & low_bits(bits)) + c +
           carry;
}

ALWAYS_INLINE LaneMask carried_in(const Op *op, const Warp *warp, CarryMode mode) {
    if (!(modifiers_of(op).flags & CARRY_IN)) return mode == CARRY_SUBTRACT ? ALL_LANES : 0;
    return predicate_read(warp, op->slots[mode >= CARRY_LOW_PRODUCT ? 4 : 3]);
}

HANDLER(carry_chain) {
    Modifiers modifiers = modifiers_of(op);
    bool multiplies = modifiers.mode >= CARRY_LOW_PRODUCT;
    LaneMask in = carried_in(op, warp, (CarryMode)modifiers.mode), out = 0;
    FOR_ACTIVE (lane, lanes) {
        u128 sum = with_carry(modifiers, lane_read(warp, op->slots[1], lane),
                              lane_read(warp, op->slots[2], lane),
                              multiplies ? lane_read(warp, op->slots[3], lane) : 0, in >> lane & 1);
        lane_write(warp, op->slots[0], lane, (u64)sum);
        out |= (LaneMask)(sum >> type_bits(modifiers.type) & 1) << lane;
    }
    if (modifiers.flags & CARRY_OUT)
        predicate_write(warp, op->slots[op->slot_count - 1], out, lanes);
}

// The same for words, which is what long arithmetic is made of.
ALWAYS_INLINE void carry_words(const Op *op, Handy handy, Warp *warp, LaneMask lanes,
                               CarryMode mode) {
    static const ROW_ALIGNED u32 ones[WARP_LANES] = {[0 ... WARP_LANES - 1] = 1};
    const unsigned flags = modifiers_of(op).flags;
    const u32 *a = ROW(1), *b = ROW(2), *c = ROW(3);
    ROW_ALIGNED u32 in[WARP_LANES], out[WARP_LANES], result[WARP_LANES];
    copy_row(in, ones, sizeof in);
    keep_words(in, carried_in(op, warp, mode));
    FOR_LANES (lane) {
        u32 x = mode == CARRY_LOW_PRODUCT    ? a[lane] * b[lane]
                : mode == CARRY_HIGH_PRODUCT ? (u32)((u64)a[lane] * b[lane] >> 32)
                                             : a[lane],
            y = mode >= CARRY_LOW_PRODUCT ? c[lane]
                : mode == CARRY_SUBTRACT  ? ~b[lane]
                                          : b[lane];
        result[lane] = x + y + in[lane];
        out[lane] = (u32)(x + y < x) | (u32)(result[lane] < in[lane]);
    }
    WRITE_RESULT(result);
    if (flags & CARRY_OUT)
        predicate_write(warp, op->slots[op->slot_count - 1], lanes_nonzero(out), lanes);
}

HANDLER(add_words) { carry_words(op, handy, warp, lanes, CARRY_ADD); }
HANDLER(subtract_words) { carry_words(op, handy, warp, lanes, CARRY_SUBTRACT); }
HANDLER(add_low_words) { carry_words(op, handy, warp, lanes, CARRY_LOW_PRODUCT); }
HANDLER(add_high_words) { carry_words(op, handy, warp, lanes, CARRY_HIGH_PRODUCT); }

SELECT(carry) {
    static Handler *const of_words[] = {add_words, subtract_words, add_low_words, add_high_words};
    int half = opcode_choice(opcode, "lo|hi");
    set_modifiers(op, opcode, half >= 0 ? CARRY_LOW_PRODUCT + half : opcode_has(opcode, "sub|subc"),
                  opcode_has(opcode, "addc|subc|madc") * CARRY_IN |
                      opcode_has(opcode, "cc") * CARRY_OUT);
    Type type = opcode->types[0];
    return type == TYPE_U32 || (type == TYPE_S32 && half < 1) ? of_words[modifiers_of(op).mode]
                                                              : carry_chain;
}

// Two 16-bit integers in a word.
ALWAYS_INLINE u32 on_halves(Modifiers m, u32 a, u32 b) {
    u32 result = 0;
    for (unsigned at = 0; at < 32; at += 16) {
        bool is_signed = m.type == TYPE_S16X2;
        s32 x = is_signed ? (s16)(a >> at) : (u16)(a >> at),
            y = is_signed ? (s16)(b >> at) : (u16)(b >> at);
        s32 half = m.mode == 0 ? x + y : m.mode == 1 ? MIN(x, y) : MAX(x, y);
        result |= (u32)(u16)(m.flags & RELU ? MAX(half, 0) : half) << at;
    }
    return result;
}

LANEWISE2(packed, u32, u32, u32, on_halves(BIT_CAST(uint32_t, Modifiers, variant), a, b))

SELECT(packed) {
    set_modifiers(op, opcode, opcode_choice(opcode, "add|min|max"), 0);
    return packed;
}
