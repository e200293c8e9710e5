// Floating point on the host's FPU, without branches, for loops that the compiler vectorises.
// These give the same bits as softfloat.c under the default floating-point environment.
#pragma once
#include "ptx/support/basics.h"

ALWAYS_INLINE uint32_t f32_bits(float value) { return BIT_CAST(float, uint32_t, value); }
ALWAYS_INLINE float f32_value(uint32_t bits) { return BIT_CAST(uint32_t, float, bits); }
ALWAYS_INLINE uint64_t f64_bits(double value) { return BIT_CAST(double, uint64_t, value); }
ALWAYS_INLINE double f64_value(uint64_t bits) { return BIT_CAST(uint64_t, double, bits); }

#define F32_SIGN 0x80000000u
#define F32_SMALLEST_NORMAL 0x00800000u
#define F32_INFINITY 0x7f800000u
#define F32_NAN 0x7fffffffu

ALWAYS_INLINE float f32_canonical(float value) {
    return __builtin_isnan(value) ? f32_value(F32_NAN) : value;
}

ALWAYS_INLINE float f32_flush(float value) {
    uint32_t bits = f32_bits(value);
    return f32_value(bits & F32_INFINITY ? bits : bits & F32_SIGN);
}

// Reads the low 16 bits.
ALWAYS_INLINE float f16_value(uint32_t half) {
    uint32_t magnitude = half & 0x7fff;
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000u : 0x38000000u);
    uint32_t subnormal = f32_bits((float)(int32_t)magnitude * 0x1p-24f);
    return f32_value((half & 0x8000) << 16 | (magnitude < 0x400 ? subnormal : normal));
}

// Rounds to nearest even.
ALWAYS_INLINE uint32_t f16_bits(float value) {
    uint32_t magnitude = f32_bits(value) & ~F32_SIGN;
    uint32_t normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // Next to 0.5 the spacing of floats is that of subnormal halves, so the FPU does the rounding.
    uint32_t subnormal = f32_bits(f32_value(magnitude) + 0.5f) - f32_bits(0.5f);
    uint32_t half = magnitude < 0x38800000 ? subnormal : MIN(normal, 0x7c00);
    return magnitude > F32_INFINITY ? 0x7fff : half | (f32_bits(value) >> 16 & 0x8000);
}

// a + b, rounded to the odd neighbour when inexact: rounding that again to a narrower format gives
// what one rounding would have.
ALWAYS_INLINE float f32_add_to_odd(float a, float b) {
    float sum = a + b, from_b = sum - a;
    float error = (a - (sum - from_b)) + (b - from_b);
    uint32_t toward_zero = f32_bits(sum) - ((f32_bits(sum) ^ f32_bits(error)) >> 31);
    return __builtin_fabsf(error) > 0 ? f32_value(toward_zero | 1) : sum;
}

ALWAYS_INLINE double f64_add_to_odd(double a, double b) {
    double sum = a + b, from_b = sum - a;
    double error = (a - (sum - from_b)) + (b - from_b);
    uint64_t toward_zero = f64_bits(sum) - ((f64_bits(sum) ^ f64_bits(error)) >> 63);
    return __builtin_fabs(error) > 0 ? f64_value(toward_zero | 1) : sum;
}

// The bits of the float next toward zero. `inexact` becomes 1 if that is not the value itself.
ALWAYS_INLINE uint32_t f32_toward_zero(double value, uint32_t *inexact) {
    float nearest = (float)value;
    *inexact = f64_bits(nearest) != f64_bits(value);
    return f32_bits(nearest) - (f64_bits(nearest) > f64_bits(value));
}

// Both of these read or give the low 16 bits.
ALWAYS_INLINE float bf16_value(uint32_t half) { return f32_value(half << 16); }

ALWAYS_INLINE uint32_t bf16_bits(float value) {
    uint32_t bits = f32_bits(value);
    return (bits & ~F32_SIGN) > F32_INFINITY ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// To the range from 0 to 1; a NaN becomes 0.
ALWAYS_INLINE float f32_saturate(float value) {
    uint32_t bits = f32_bits(value);
    return f32_value(MIN(bits, 0x3f800000) & -(uint32_t)(bits <= F32_INFINITY));
}
