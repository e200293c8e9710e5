// The video instructions, which work on bytes and half-words that their operands select.
//
// From sm_70 on, GPUs no longer have those for whole words. ptxas builds them from others, and its
// code departs from the ISA in some corners. There Heddle gives what the code does.
#include "ptx/ops/once/once.h"

#include <stdlib.h>

typedef enum {
    SUM,
    DIFFERENCE,
    AVERAGE,
    DISTANCE,
    LESSER,
    GREATER,
    LEFT,
    RIGHT,
    COMPARISON
} Operation;
typedef enum { NO_SECOND, THEN_ADD, THEN_MIN, THEN_MAX } Second;

typedef struct {
    unsigned operation : 4, second : 2, relation : 3, scale : 4;
    bool signed_d : 1, signed_a : 1, signed_b : 1;
    bool saturates : 1, wraps : 1, plus_one : 1, in_bytes : 1;
} Video;

static Video video_of(const Op *op) { return BIT_CAST(uint32_t, Video, op->variant); }

static void describe(Op *op, const Opcode *opcode) {
    static const char *const names[] = {"vadd", "vsub", "vavrg", "vabsdiff", "vmin",
                                        "vmax", "vshl", "vshr",  "vset"};
    unsigned operation = 0;
    while (operation < COMPARISON &&
           strncmp(opcode->text, names[operation], strlen(names[operation])) != 0)
        operation++;
    bool compares = !opcode->types[2];
    const Type *sources = opcode->types + !compares;
    Video video = {operation & 15,
                   (unsigned)(opcode_choice(opcode, "add|min|max") + 1) & 3,
                   (unsigned)opcode_choice(opcode, "eq|ne|lt|le|gt|ge") & 7,
                   opcode_has(opcode, "shr7")    ? 7
                   : opcode_has(opcode, "shr15") ? 15
                                                 : 0,
                   !compares && type_is_signed(opcode->types[0]),
                   type_is_signed(sources[0]),
                   type_is_signed(sources[1]),
                   opcode_has(opcode, "sat"),
                   opcode_has(opcode, "wrap"),
                   opcode_has(opcode, "po"),
                   strchr(opcode->text, '.')[-1] == '4'};
    op->variant = BIT_CAST(Video, uint32_t, video);
}

static const char *selector_of(const Op *op, unsigned operand) {
    const Operand *given = &op->instruction->operands[operand];
    return given->kind == OPERAND_REGISTER ? given->selector : NULL;
}

static unsigned bits_of(const char *selector) { return !selector ? 32 : *selector == 'b' ? 8 : 16; }
static unsigned shift_of(const char *selector) {
    return selector ? bits_of(selector) * (unsigned)(selector[1] - '0') : 0;
}

static s64 selected(const Op *op, unsigned operand, u64 word, bool is_signed) {
    const char *selector = selector_of(op, operand);
    return (s64)extend(word >> shift_of(selector), bits_of(selector), is_signed);
}

static s64 clamp(s128 value, unsigned bits, bool is_signed) {
    s64 most = (s64)low_bits(bits - is_signed), least = is_signed ? -most - 1 : 0;
    return (s64)MAX(least, MIN(value, most));
}

static s64 operate(Video video, s64 a, s64 b) {
    unsigned shift = (unsigned)(video.wraps ? b & 31 : MIN(b, 32));
    switch ((Operation)video.operation) {
    case SUM: return a + b;
    case DIFFERENCE: return a - b;
    case AVERAGE: return (a + b + (a + b >= 0)) >> 1;
    case DISTANCE: return llabs(a - b);
    case LESSER: return MIN(a, b);
    case GREATER: return MAX(a, b);
    case LEFT: return (s64)((u64)a << shift);
    case RIGHT: return a >> shift;
    default: return (bool[]){a == b, a != b, a<b, a <= b, a> b, a >= b}[video.relation];
    }
}

static bool is_emulated(const Warp *warp) {
    return warp->launch->hardware.compute_capability >= 70;
}

// A part takes a negative number for a large one, and an unsigned word has no upper limit.
static s64 saturated_by_code(Video video, s64 result, unsigned bits) {
    if (video.operation == LEFT || video.operation == RIGHT)
        return clamp(result, 32, video.signed_d);
    if (bits < 32) return clamp((u64)result, bits, video.signed_d);
    return video.signed_d ? clamp(result, 32, true) : (u32)MAX(result, 0);
}

static s64 with_third(Video video, s64 result, u64 c, bool emulated) {
    bool is_signed = video.operation == COMPARISON ? emulated && video.signed_a : video.signed_d;
    s64 third = (s64)extend(c, 32, is_signed);
    if (video.second == THEN_ADD) return result + third;
    if (emulated && video.operation <= DIFFERENCE) result = (s32)result;
    bool is_less = emulated && !is_signed ? (u64)result < (u64)third : result < third;
    return is_less == (video.second == THEN_MIN) ? result : third;
}

static u64 whole_word(const Op *op, u64 a, u64 b, u64 c, bool emulated) {
    Video video = video_of(op);
    const char *merged = selector_of(op, 0);
    unsigned bits = bits_of(merged), shift = shift_of(merged);
    s64 result =
        operate(video, selected(op, 1, a, video.signed_a), selected(op, 2, b, video.signed_b));
    if (!emulated || video.saturates) result = (s64)extend((u64)result, 34, true);
    if (video.saturates)
        result =
            emulated ? saturated_by_code(video, result, bits) : clamp(result, bits, video.signed_d);
    if (video.second) result = with_third(video, result, c, emulated);
    // The code does not move a result into the upper half-word.
    u64 field = low_bits(bits) << shift,
        moved = (u64)result << (emulated && bits == 16 ? 0 : shift);
    return (moved & field) | (c & ~field);
}

ONE_BY_ONE(video, whole_word(op, a, b, c, is_emulated(warp)))
SELECT(video) { return describe(op, opcode), video; }

static u64 multiply_add(const Op *op, u64 a, u64 b, u64 c, bool emulated) {
    Video video = video_of(op);
    const Operand *operands = op->instruction->operands;
    bool negates_product = operands[1].minus != operands[2].minus,
         negates_c = !negates_product && operands[3].minus;
    bool is_signed = video.signed_a || video.signed_b || negates_product || negates_c;
    s64 x = selected(op, 1, a, video.signed_a), y = selected(op, 2, b, video.signed_b);
    s128 product = emulated ? (s128)(s32)x * (s32)y : (s128)x * y,
         third = (s64)extend(c, 32, is_signed || emulated);
    s128 sum =
        (negates_product ? -product : product) + (negates_c ? -third : third) + video.plus_one;
    if (emulated && !is_signed && video.scale) sum = (u64)sum;
    sum >>= video.scale;
    return video.saturates ? (u64)clamp(sum, 32, is_signed) : (u64)sum;
}

ONE_BY_ONE(video_mad, multiply_add(op, a, b, c, is_emulated(warp)))
SELECT(video_mad) { return describe(op, opcode), video_mad; }

// A source's selector names, from the top, which parts of b:a it takes.
static s64 part_of(const char *selector, unsigned part, unsigned bits, u64 both, bool is_signed) {
    return (s64)extend(both >> bits * (unsigned)(selector[32 / bits - part] - '0'), bits,
                       is_signed);
}

static u64 in_parts(const Op *op, u64 a, u64 b, u64 c) {
    Video video = video_of(op);
    unsigned bits = video.in_bytes ? 8 : 16;
    const char *mask = selector_of(op, 0), *from_a = selector_of(op, 1),
               *from_b = selector_of(op, 2);
    if (!from_a) from_a = video.in_bytes ? "b3210" : "h10";
    if (!from_b) from_b = video.in_bytes ? "b7654" : "h32";
    for (unsigned part = 0; part < 32 / bits; part++) {
        if (mask && !strchr(mask, (int)('0' + part))) continue;
        s64 result = operate(video, part_of(from_a, part, bits, b << 32 | a, video.signed_a),
                             part_of(from_b, part, bits, b << 32 | a, video.signed_b));
        if (video.saturates) result = clamp(result, bits, video.signed_d);
        u64 field = low_bits(bits) << bits * part;
        c = video.second ? c + (u64)result : ((u64)result << bits * part & field) | (c & ~field);
    }
    return c;
}

ONE_BY_ONE(video_parts, in_parts(op, a, b, c))
SELECT(video_parts) { return describe(op, opcode), video_parts; }

static u64 pack_two(Type type, u64 a, u64 b, u64 c) {
    unsigned bits = MIN(type_bits(type), 16);
    u64 upper = (u64)clamp((s32)a, bits, type_is_signed(type)),
        lower = (u64)clamp((s32)b, bits, type_is_signed(type));
    return c << 2 * bits | (upper & low_bits(bits)) << bits | (lower & low_bits(bits));
}

ONE_BY_ONE(cvt_pack, pack_two(opcode_of(op)->types[0], a, b, c))
SELECT(cvt_pack) { return cvt_pack; }
