// IEEE 754 arithmetic on bit patterns. One unpacked number and one rounding routine serve every
// format; the host's FPU plays no part.
#pragma once
#include "ptx/ir/types.h"

typedef struct {
    unsigned exponent_bits, fraction_bits;
    // As for .ftz: a result is rounded as if the exponent had no lower limit, and becomes zero if
    // it is then below the smallest normal number. Some that IEEE 754 rounds up to that number are.
    bool flushes_results;
} Format;

#define FORMAT_F16 ((Format){5, 10})
#define FORMAT_BF16 ((Format){8, 7})
#define FORMAT_F32 ((Format){8, 23})
#define FORMAT_F64 ((Format){11, 52})

// In the order of "rn|rz|rm|rp".
typedef enum { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP } Rounding;

static inline Format format_of(Type type) {
    if (type == TYPE_F64) return FORMAT_F64;
    if (type == TYPE_F32) return FORMAT_F32;
    return type == TYPE_BF16 || type == TYPE_BF16X2 ? FORMAT_BF16 : FORMAT_F16;
}
static inline unsigned format_bits(Format f) { return 1 + f.exponent_bits + f.fraction_bits; }
static inline uint64_t format_sign(Format f) { return (uint64_t)1 << (format_bits(f) - 1); }
static inline uint64_t format_infinity(Format f) {
    return low_bits(f.exponent_bits) << f.fraction_bits;
}
static inline uint64_t format_one(Format f) {
    return low_bits(f.exponent_bits - 1) << f.fraction_bits;
}
static inline uint64_t soft_magnitude(Format f, uint64_t a) { return a & (format_sign(f) - 1); }
static inline bool soft_is_nan(Format f, uint64_t a) {
    return soft_magnitude(f, a) > format_infinity(f);
}
static inline uint64_t soft_flush(Format f, uint64_t a) {
    return a & format_infinity(f) ? a : a & format_sign(f);
}
// Clamps to [0, 1]; NaN becomes +0.
static inline uint64_t soft_saturate(Format f, uint64_t a) {
    return soft_is_nan(f, a) || a & format_sign(f) ? 0 : MIN(a, format_one(f));
}
// An integer that sorts as the number does, with -0 just below +0.
static inline int64_t soft_order(Format f, uint64_t a) {
    int64_t magnitude = (int64_t)soft_magnitude(f, a);
    return a & format_sign(f) ? ~magnitude : magnitude;
}

// The NaN that an invalid operation gives. Below f64 every NaN result is this one; f64 passes on
// the payload of the first NaN among its inputs.
uint64_t soft_nan(Format f);

uint64_t soft_add(Format f, Rounding rounding, uint64_t a, uint64_t b);
uint64_t soft_multiply(Format f, Rounding rounding, uint64_t a, uint64_t b);
uint64_t soft_fma(Format f, Rounding rounding, uint64_t a, uint64_t b, uint64_t c);
uint64_t soft_divide(Format f, Rounding rounding, uint64_t a, uint64_t b);
uint64_t soft_sqrt(Format f, Rounding rounding, uint64_t a);
uint64_t soft_convert(Format to, Rounding rounding, Format from, uint64_t a);
uint64_t soft_round_to_whole(Format f, Rounding rounding, uint64_t a);
uint64_t soft_from_integer(Format f, Rounding rounding, uint64_t value, bool is_signed);
// Saturates to the integer's range, and gives the result extended to 64 bits. `a` is not NaN.
uint64_t soft_to_integer(Format f, Rounding rounding, uint64_t a, unsigned bits, bool is_signed);

// For formats that may use their top exponent for numbers; `largest` is the encoding of the
// largest. Narrowing rounds to nearest and saturates. `a` is not NaN.
uint64_t soft_narrow(Format to, uint64_t largest, Format from, uint64_t a);
uint64_t soft_widen(Format to, Format from, uint64_t largest, uint64_t a);
