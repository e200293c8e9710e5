#include "ptx/float/softfloat.h"

typedef unsigned __int128 Wide;

// significand * 2^exponent. Bits that an operation drops are kept as a 1 in the lowest place, which
// is enough because operations leave several bits below those that any format keeps.
typedef struct {
    bool negative, infinite;
    int exponent;
    Wide significand;
} Number;

static int bias(Format f) { return (int)low_bits(f.exponent_bits - 1); }
static int least_exponent(Format f) { return 1 - bias(f) - (int)f.fraction_bits; }
static bool is_zero(Number n) { return !n.infinite && !n.significand; }

static int top_bit(Wide value) {
    uint64_t high = (uint64_t)(value >> 64);
    return (int)(high ? 64 + highest_bit(high) : highest_bit((uint64_t)value));
}

static Number unpack(Format f, uint64_t a) {
    uint64_t field = soft_magnitude(f, a) >> f.fraction_bits;
    uint64_t hidden = field ? low_bits(f.fraction_bits) + 1 : 0;
    return (Number){.negative = a & format_sign(f),
                    .infinite = field == low_bits(f.exponent_bits),
                    .exponent = least_exponent(f) + (field ? (int)field - 1 : 0),
                    .significand = hidden | (a & low_bits(f.fraction_bits))};
}

static Number with_top_bit(Number n, int position) {
    int shift = position - top_bit(n.significand);
    n.significand <<= shift;
    n.exponent -= shift;
    return n;
}

static Wide shift_right_sticky(Wide value, int shift) {
    if (shift >= 128) return value != 0;
    return value >> shift | ((value >> shift << shift) != value);
}

// The number as a whole count of 2^exponent.
static Wide round_to_units(Number n, int exponent, Rounding rounding) {
    int dropped = exponent - n.exponent;
    if (dropped <= 0) return n.significand << -dropped;
    Wide quarters =
        dropped == 1 ? n.significand << 1 : shift_right_sticky(n.significand, dropped - 2);
    Wide units = quarters >> 2;
    unsigned rest = (unsigned)quarters & 3;
    if (rounding == ROUND_NEAREST) return units + (rest > 2 || (rest == 2 && units & 1));
    return units + (rest && rounding == (n.negative ? ROUND_DOWN : ROUND_UP));
}

// The encoding of a finite number's magnitude, as if the exponent had no top.
static Wide encode(Format f, Rounding rounding, Number n) {
    if (!n.significand) return 0;
    int exponent = n.exponent + top_bit(n.significand) - (int)f.fraction_bits;
    exponent = MAX(exponent, least_exponent(f));
    // The hidden bit, and a carry out of the fraction, each add one to the exponent field.
    return ((Wide)(exponent - least_exponent(f)) << f.fraction_bits) +
           round_to_units(n, exponent, rounding);
}

// Whether a finite number is below the smallest normal one after rounding to full precision.
static bool is_tiny(Format f, Rounding rounding, Number n) {
    if (!n.significand) return true;
    int exponent = n.exponent + top_bit(n.significand) - (int)f.fraction_bits;
    if (exponent >= least_exponent(f)) return false;
    bool carries = round_to_units(n, exponent, rounding) >> (f.fraction_bits + 1);
    return exponent + carries < least_exponent(f);
}

static uint64_t pack(Format f, Rounding rounding, Number n) {
    uint64_t sign = n.negative ? format_sign(f) : 0;
    if (n.infinite) return sign | format_infinity(f);
    if (f.flushes_results && is_tiny(f, rounding, n)) return sign;
    Wide magnitude = encode(f, rounding, n);
    if (magnitude < format_infinity(f)) return sign | (uint64_t)magnitude;
    bool to_infinity =
        rounding == ROUND_NEAREST || rounding == (n.negative ? ROUND_DOWN : ROUND_UP);
    return sign | (format_infinity(f) - !to_infinity);
}

uint64_t soft_nan(Format f) {
    return format_bits(f) == 64 ? 0xfff8000000000000 : format_sign(f) - 1;
}

static uint64_t quiet_bit(Format f) { return (uint64_t)1 << (f.fraction_bits - 1); }

// The result where an input is NaN, else 0.
static uint64_t passed_nan(Format f, uint64_t a, uint64_t b, uint64_t c) {
    uint64_t first = soft_is_nan(f, a) ? a : soft_is_nan(f, b) ? b : c;
    if (!soft_is_nan(f, first)) return 0;
    return format_bits(f) == 64 ? first | quiet_bit(f) : soft_nan(f);
}

static uint64_t sum(Format f, Rounding rounding, Number a, Number b) {
    if (a.infinite && b.infinite && a.negative != b.negative) return soft_nan(f);
    if (a.infinite || b.infinite) return pack(f, rounding, a.infinite ? a : b);
    if (is_zero(a) != is_zero(b)) return pack(f, rounding, is_zero(a) ? b : a);
    Number total = a;
    if (!is_zero(a)) {
        a = with_top_bit(a, 124);
        b = with_top_bit(b, 124);
        bool a_larger =
            a.exponent != b.exponent ? a.exponent > b.exponent : a.significand > b.significand;
        Number small = a_larger ? b : a;
        total = a_larger ? a : b;
        Wide aligned = shift_right_sticky(small.significand, total.exponent - small.exponent);
        total.significand += a.negative == b.negative ? aligned : -aligned;
    }
    if (!total.significand && a.negative != b.negative) total.negative = rounding == ROUND_DOWN;
    return pack(f, rounding, total);
}

// False for zero times infinity.
static bool product(Number a, Number b, Number *result) {
    *result = (Number){a.negative != b.negative, a.infinite || b.infinite, a.exponent + b.exponent,
                       a.significand * b.significand};
    return !(result->infinite && (is_zero(a) || is_zero(b)));
}

uint64_t soft_add(Format f, Rounding rounding, uint64_t a, uint64_t b) {
    uint64_t nan = passed_nan(f, a, b, 0);
    return nan ? nan : sum(f, rounding, unpack(f, a), unpack(f, b));
}

uint64_t soft_multiply(Format f, Rounding rounding, uint64_t a, uint64_t b) {
    uint64_t nan = passed_nan(f, a, b, 0);
    if (nan) return nan;
    Number exact;
    return product(unpack(f, a), unpack(f, b), &exact) ? pack(f, rounding, exact) : soft_nan(f);
}

uint64_t soft_fma(Format f, Rounding rounding, uint64_t a, uint64_t b, uint64_t c) {
    uint64_t nan = passed_nan(f, a, b, c);
    if (nan) return nan;
    Number exact;
    if (!product(unpack(f, a), unpack(f, b), &exact)) return soft_nan(f);
    return sum(f, rounding, exact, unpack(f, c));
}

uint64_t soft_divide(Format f, Rounding rounding, uint64_t a, uint64_t b) {
    uint64_t nan = passed_nan(f, a, b, 0);
    if (nan) return nan;
    Number top = unpack(f, a), bottom = unpack(f, b);
    if ((top.infinite && bottom.infinite) || (is_zero(top) && is_zero(bottom))) return soft_nan(f);
    Number quotient = {.negative = top.negative != bottom.negative,
                       .infinite = top.infinite || is_zero(bottom)};
    if (!quotient.infinite && !bottom.infinite && top.significand && bottom.significand) {
        top = with_top_bit(top, 124);
        quotient.exponent = top.exponent - bottom.exponent;
        quotient.significand =
            top.significand / bottom.significand | (top.significand % bottom.significand != 0);
    }
    return pack(f, rounding, quotient);
}

uint64_t soft_sqrt(Format f, Rounding rounding, uint64_t a) {
    uint64_t nan = passed_nan(f, a, 0, 0);
    if (nan) return nan;
    Number n = unpack(f, a);
    if (is_zero(n)) return a;
    if (n.negative) return soft_nan(f);
    if (n.infinite) return a;
    n = with_top_bit(n, 124);
    if (n.exponent & 1) n = with_top_bit(n, 125);
    uint64_t root = 0;
    for (uint64_t bit = (uint64_t)1 << 62; bit; bit >>= 1)
        if ((Wide)(root | bit) * (root | bit) <= n.significand) root |= bit;
    bool inexact = (Wide)root * root != n.significand;
    return pack(f, rounding, (Number){.exponent = n.exponent / 2, .significand = root | inexact});
}

uint64_t soft_convert(Format to, Rounding rounding, Format from, uint64_t a) {
    if (!soft_is_nan(from, a)) return pack(to, rounding, unpack(from, a));
    if (format_bits(to) != 64 && format_bits(from) != 64) return soft_nan(to);
    // The unit that handles f64 keeps the sign and as much of the payload as fits.
    uint64_t payload = a << (64 - from.fraction_bits) >> (64 - to.fraction_bits);
    uint64_t sign = a & format_sign(from) ? format_sign(to) : 0;
    return sign | format_infinity(to) | quiet_bit(to) | payload;
}

static Number whole(Number n, Rounding rounding) {
    if (n.infinite || n.exponent >= 0) return n;
    return (Number){.negative = n.negative, .significand = round_to_units(n, 0, rounding)};
}

uint64_t soft_round_to_whole(Format f, Rounding rounding, uint64_t a) {
    uint64_t nan = passed_nan(f, a, 0, 0);
    return nan ? nan : pack(f, rounding, whole(unpack(f, a), rounding));
}

uint64_t soft_from_integer(Format f, Rounding rounding, uint64_t value, bool is_signed) {
    bool negative = is_signed && (int64_t)value < 0;
    uint64_t magnitude = negative ? -value : value;
    return pack(f, rounding, (Number){.negative = negative, .significand = magnitude});
}

uint64_t soft_to_integer(Format f, Rounding rounding, uint64_t a, unsigned bits, bool is_signed) {
    Number n = whole(unpack(f, a), rounding);
    uint64_t limit = is_signed ? low_bits(bits - 1) + n.negative : n.negative ? 0 : low_bits(bits);
    bool huge = n.infinite || n.exponent >= 64;
    uint64_t magnitude = huge ? limit : (uint64_t)MIN(n.significand << n.exponent, limit);
    return n.negative ? -magnitude : magnitude;
}

uint64_t soft_narrow(Format to, uint64_t largest, Format from, uint64_t a) {
    Number n = unpack(from, a);
    Wide magnitude = n.infinite ? largest : encode(to, ROUND_NEAREST, n);
    return (n.negative ? format_sign(to) : 0) | (uint64_t)MIN(magnitude, largest);
}

uint64_t soft_widen(Format to, Format from, uint64_t largest, uint64_t a) {
    Number n = unpack(from, a);
    n.infinite = soft_magnitude(from, a) > largest;
    if (n.infinite && soft_is_nan(from, a)) return soft_nan(to);
    return pack(to, ROUND_NEAREST, n);
}
