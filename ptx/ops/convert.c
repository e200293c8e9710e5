// cvt. `convert` defines every form; the common ones also have vector handlers.
#include "ptx/ops/lanes.h"

#include <math.h>

enum { TO_WHOLE = FIRST_OWN_FLAG };

static u64 saturate_integer(u64 value, bool from_signed, Type to) {
    unsigned bits = type_bits(to) - type_is_signed(to);
    if (!from_signed || (s64)value >= 0) return MIN(value, low_bits(bits));
    return type_is_signed(to) ? MAX(value, ~low_bits(bits)) : 0;
}

// .ftz applies only to f32, on either side. ptxas drops it from a conversion to f16.
static u64 flush_source(Modifiers m, u64 a) {
    return m.source_type == TYPE_F32 && m.type != TYPE_F16 ? flush_input(m, FORMAT_F32, a) : a;
}

static u64 float_to_integer(Modifiers m, u64 a) {
    Format from = format_of(m.source_type);
    unsigned bits = type_bits(m.type);
    if (!soft_is_nan(from, a))
        return soft_to_integer(from, (Rounding)m.mode, a, bits, type_is_signed(m.type));
    return m.source_type == TYPE_F64 || bits == 64 ? (u64)1 << (bits - 1) : 0;
}

static u64 to_float(Modifiers m, u64 a) {
    Format to = format_of(m.type);
    to.flushes_results = m.type == TYPE_F32 && m.flags & FLUSH;
    Rounding rounding = (Rounding)m.mode;
    // ptxas makes a move or a shift of these, so a NaN keeps its payload.
    if (!m.flags && m.type == m.source_type && type_bits(m.type) >= 32) return a;
    if (!m.flags && m.type == TYPE_F32 && m.source_type == TYPE_BF16) return a << 16;
    u64 result = !type_is_float(m.source_type)
                     ? soft_from_integer(to, rounding, a, type_is_signed(m.source_type))
                 : m.flags & TO_WHOLE ? soft_round_to_whole(to, rounding, a)
                                      : soft_convert(to, rounding, format_of(m.source_type), a);
    return clamp_result(m, to, result);
}

// The result is extended to 64 bits, for a register that is wider than its type.
static u64 convert(Modifiers m, u64 a) {
    bool from_signed = type_is_signed(m.source_type);
    a = flush_source(m, extend(a, type_bits(m.source_type), from_signed));
    if (type_is_float(m.type)) return to_float(m, a);
    if (type_is_float(m.source_type))
        a = float_to_integer(m, a);
    else if (m.flags & SATURATE)
        a = saturate_integer(a, from_signed, m.type);
    return extend(a, type_bits(m.type), type_is_signed(m.type));
}

ONE_BY_ONE(cvt, convert(modifiers_of(op), a))
ONE_BY_ONE(cvt_two, convert(modifiers_of(op), a) << 16 | convert(modifiers_of(op), b))

// Between integers of up to 32 bits: the variant holds how many bits of a word each type leaves
// spare, and whether it is signed.
ALWAYS_INLINE u32 extend_word(u32 value, uint32_t shape) {
    u32 spare = shape & 31, raised = value << spare;
    return shape & 32 ? (u32)((s32)raised >> spare) : raised >> spare;
}

static uint32_t word_shape(Type type) {
    return (32 - MIN(type_bits(type), 32)) | (uint32_t)type_is_signed(type) << 5;
}

LANEWISE1(word_from_word, u32, u32, extend_word(extend_word(a, variant), variant >> 8))
LANEWISE1(word_from_pair, u32, u64, extend_word(extend_word((u32)a, variant), variant >> 8))
LANEWISE1(pair_from_signed, s64, u32, (s32)extend_word(a, variant))
LANEWISE1(pair_from_unsigned, u64, u32, extend_word(a, variant))
LANEWISE1(pair_from_signed_pair, s64, u64, (s32)a)
LANEWISE1(pair_from_unsigned_pair, u64, u64, (u32)a)

static Handler *between_integers(Op *op, Type to, Type from) {
    bool wide_result = op->slots[0].wide, wide_source = op->slots[1].wide;
    if (wide_result && wide_source && type_bits(to) == 64 && type_bits(from) == 32)
        return type_is_signed(from) ? pair_from_signed_pair : pair_from_unsigned_pair;
    if (wide_result && (wide_source || type_bits(to) != 64)) return cvt;
    op->variant = word_shape(from) | word_shape(to) << 8;
    if (wide_result) return type_is_signed(from) ? pair_from_signed : pair_from_unsigned;
    return wide_source ? word_from_pair : word_from_word;
}

ALWAYS_INLINE s32 truncate_to_s32(f32 a) {
    s32 inside = (s32)(fabsf(a) < 0x1p31f ? a : 0);
    return a >= 0x1p31f ? INT32_MAX : a <= -0x1p31f ? INT32_MIN : inside;
}

ALWAYS_INLINE u32 truncate_to_u32(f32 a) {
    u32 inside = (u32)(((a > 0) & (a < 0x1p32f)) ? a : 0);
    return a >= 0x1p32f ? UINT32_MAX : inside;
}

// A NaN gives the least.
ALWAYS_INLINE s32 double_to_s32(f64 a) {
    return (s32)(a > 0x1p31 - 1 ? 0x1p31 - 1 : a > -0x1p31 ? a : -0x1p31);
}

LANEWISE1(u32_truncated, u32, f32, truncate_to_u32(a))
LANEWISE1(s32_floor, s32, f32, truncate_to_s32(floorf(a)))
LANEWISE1(s32_double_truncated, s32, f64, double_to_s32(a))
LANEWISE1(s32_double_nearest, s32, f64, double_to_s32(rint(a)))
LANEWISE1(f32_saturated, f32, f32, f32_saturate(a))
LANEWISE1(f32_flushed_saturated, f32, f32, f32_saturate(f32_flush(a)))
LANEWISE1(f32_from_s16, f32, s16, a)
LANEWISE1(f32_from_u16, f32, u16, a)
LANEWISE1(f32_from_s64, f32, s64, a)
LANEWISE1(f32_from_u64, f32, u64, a)
LANEWISE1(f64_from_s64, f64, s64, a)
LANEWISE1(f64_from_u64, f64, u64, a)
LANEWISE1(f32_from_bf16, f32, u32, bf16_value(a))
LANEWISE1(bf16_from_f32, u32, f32, bf16_bits(a))
LANEWISE2(bf16x2_from_f32, u32, f32, f32, bf16_bits(a) << 16 | bf16_bits(b))
LANEWISE2(f16x2_from_f32, u32, f32, f32, f16_bits(a) << 16 | f16_bits(b))
LANEWISE1(f32_from_s32, f32, s32, a)
LANEWISE1(f32_from_u32, f32, u32, a)
LANEWISE1(f64_from_s32, f64, s32, a)
LANEWISE1(f64_from_u32, f64, u32, a)
LANEWISE1(s32_truncated, s32, f32, truncate_to_s32(a))
LANEWISE1(s32_nearest, s32, f32, truncate_to_s32(rintf(a)))
LANEWISE1(f32_nearest, f32, f32, f32_canonical(rintf(a)))
LANEWISE1(f32_truncated, f32, f32, f32_canonical(truncf(a)))
LANEWISE1(f32_floor, f32, f32, f32_canonical(floorf(a)))
LANEWISE1(f32_ceiling, f32, f32, f32_canonical(ceilf(a)))
LANEWISE1(f32_from_f16, f32, u32, f32_canonical(f16_value(a)))
LANEWISE1(f16_from_f32, u32, f32, f16_bits(a))
LANEWISE1(f64_from_f32, f64, f32, a)
LANEWISE1(f32_from_f64, f32, f64, a)

SELECT(cvt) {
    static const struct {
        const char *spelling;
        Handler *handler;
    } common[] = {
        {"cvt.rn.f32.s32", f32_from_s32},
        {"cvt.rn.f32.u32", f32_from_u32},
        {"cvt.rn.f64.s32", f64_from_s32},
        {"cvt.rn.f64.u32", f64_from_u32},
        {"cvt.rzi.s32.f32", s32_truncated},
        {"cvt.rni.s32.f32", s32_nearest},
        {"cvt.rni.f32.f32", f32_nearest},
        {"cvt.rzi.f32.f32", f32_truncated},
        {"cvt.rmi.f32.f32", f32_floor},
        {"cvt.rpi.f32.f32", f32_ceiling},
        {"cvt.f32.f16", f32_from_f16},
        {"cvt.rn.f16.f32", f16_from_f32},
        {"cvt.rn.ftz.f16.f32", f16_from_f32},
        {"cvt.f64.f32", f64_from_f32},
        {"cvt.rn.f32.f64", f32_from_f64},
        {"cvt.rzi.u32.f32", u32_truncated},
        {"cvt.rmi.s32.f32", s32_floor},
        {"cvt.rzi.ftz.s32.f32", s32_truncated},
        {"cvt.rzi.ftz.u32.f32", u32_truncated},
        {"cvt.rzi.s32.f64", s32_double_truncated},
        {"cvt.rni.s32.f64", s32_double_nearest},
        {"cvt.sat.f32.f32", f32_saturated},
        {"cvt.ftz.sat.f32.f32", f32_flushed_saturated},
        {"cvt.rn.f32.s16", f32_from_s16},
        {"cvt.rn.f32.u16", f32_from_u16},
        {"cvt.rn.f32.s64", f32_from_s64},
        {"cvt.rn.f32.u64", f32_from_u64},
        {"cvt.rn.f64.s64", f64_from_s64},
        {"cvt.rn.f64.u64", f64_from_u64},
        {"cvt.f32.bf16", f32_from_bf16},
        {"cvt.rn.bf16.f32", bf16_from_f32},
        {"cvt.rn.bf16x2.f32", bf16x2_from_f32},
        {"cvt.rn.f16x2.f32", f16x2_from_f32},
    };
    Type to = opcode->types[0], from = opcode->types[1];
    int whole = opcode_choice(opcode, "rni|rzi|rmi|rpi");
    set_modifiers(op, opcode, MAX(whole, opcode_choice(opcode, "rn|rz|rm|rp")),
                  (whole >= 0) * TO_WHOLE);
    if (!type_is_float(to) && !type_is_float(from) && !opcode_has(opcode, "sat"))
        return between_integers(op, to, from);
    bool natural =
        op->slots[0].wide == (type_bits(to) == 64) && op->slots[1].wide == (type_bits(from) == 64);
    for (size_t i = 0; natural && i < COUNT_OF(common); i++)
        if (!strcmp(common[i].spelling, opcode->text)) return common[i].handler;
    return type_info[to].elements == 2 ? cvt_two : cvt;
}
