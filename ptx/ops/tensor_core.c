// A tensor core adds a group of exact products and the accumulator in one step. It aligns them to
// the largest exponent among them, where a product's is the sum of its inputs', truncates each to a
// fixed number of fraction bits, and adds them exactly. An f32 result is then truncated, and an
// f16 result is rounded to nearest. Khattak and Mikaitis recorded the results that this matches.
#include "ptx/ops/tensor_core.h"

#include <float.h>
#include <math.h>

enum { NO_EXPONENT = -1000, MAX_FLOAT_K = 64, MAX_K = 256, BLOCK = 8, FP8_FRACTION_BITS = 13 };

// Left as a loop, so that the compiler vectorises it and does not unroll it first.
#define ALONG_ROW(j, n) _Pragma("GCC unroll 1") for (size_t(j) = 0; (j) < (n); (j)++)

typedef struct {
    size_t group; // counting the zeros of a sparse A
    s32 fraction_bits, result_bits;
    s32 least_a, least_b, least_c; // the exponents of subnormals
    bool half_result;
    bool adds_c_last;      // with an ordinary addition, after starting from zero
    bool by_fma;           // there is no tensor core in it
    bool low_halves_first; // of each word of A and B
} Adder;

static s32 least_exponent(Type type) {
    return type == TYPE_E4M3 ? -6 : type == TYPE_F16 || type == TYPE_E5M2 ? -14 : -126;
}

// ptxas builds some forms from other instructions. The exceptions here follow its machine code.
static Adder adder_for(const MatrixForm *form, const Hardware *hardware) {
    const Type *types = form->types;
    unsigned bits = type_bits(types[MATRIX_A]);
    Adder adder = {hardware->tensor_group * 16 / bits,
                   (s32)hardware->tensor_fraction_bits,
                   23,
                   least_exponent(types[MATRIX_A]),
                   least_exponent(types[MATRIX_B]),
                   least_exponent(types[MATRIX_C]),
                   .half_result = types[MATRIX_D] == TYPE_F16};
    if (bits == 8 && form->family == BY_MMA && hardware->compute_capability >= 90) {
        adder.group = (size_t)form->k >> (1 + form->sparse);
        adder.least_a = adder.least_b = least_exponent(TYPE_F16);
        adder.adds_c_last = true;
        adder.low_halves_first = !form->sparse;
    } else if (bits == 8) {
        adder.fraction_bits = adder.result_bits = FP8_FRACTION_BITS;
    } else if (bits == 32 && form->family == BY_WMMA) {
        adder.group = MIN(adder.group, 4);
    } else if (matrix_is_quartered(form) && hardware->compute_capability >= 80) {
        adder.by_fma = adder.adds_c_last = true;
    }
    adder.group = MIN(MAX(adder.group, 2) << form->sparse, form->k);
    return adder;
}

// f16 has e4m3's digits, with a bias that is larger by eight.
ALWAYS_INLINE f32 e4m3_value(u32 bits) {
    return (bits & 0x7f) == 0x7f ? f32_value(F32_NAN)
                                 : f16_value((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256;
}

ALWAYS_INLINE void widen(f32 *restrict values, const uint8_t *restrict bytes, Type type,
                         size_t count) {
    const u16 *halves = (const u16 *)bytes;
    if (type == TYPE_F16)
        ALONG_ROW (i, count) values[i] = f16_value(halves[i]);
    if (type == TYPE_BF16)
        ALONG_ROW (i, count) values[i] = f32_value((u32)halves[i] << 16);
    if (type == TYPE_TF32)
        ALONG_ROW (i, count) values[i] = f32_value(((const u32 *)bytes)[i] >> 13 << 13);
    if (type == TYPE_E5M2)
        ALONG_ROW (i, count) values[i] = f16_value((u32)bytes[i] << 8);
    if (type == TYPE_E4M3)
        ALONG_ROW (i, count) values[i] = e4m3_value(bytes[i]);
}

ALWAYS_INLINE s32 exponent_of(f32 value, s32 least) {
    s32 exponent = (s32)(f32_bits(value) >> 23 & 0xff) - 127,
        is_zero = -(s32) !(f32_bits(value) << 1);
    return (MAX(exponent, least) & ~is_zero) | (NO_EXPONENT & is_zero);
}

// A as k rows of STRIP, or BLOCK rows of B.
typedef struct {
    ROW_ALIGNED f32 values[MAX_FLOAT_K * STRIP];
    s32 exponents[MAX_FLOAT_K * STRIP];
} Multiplicand;

// Whether every number is zero or within 2^reach either way, where f32 holds all that a step needs.
ALWAYS_INLINE bool find_exponents(s32 *restrict exponents, const f32 *restrict values, size_t count,
                                  s32 least, s32 reach) {
    u32 extreme = 0;
    ALONG_ROW (i, count) {
        exponents[i] = exponent_of(values[i], least);
        extreme |= (u32)(exponents[i] > reach) |
                   (u32)((exponents[i] < -reach) & (exponents[i] != NO_EXPONENT));
    }
    return !extreme;
}

static f32 to_result(f64 sum, const Adder *adder) {
    if (adder->half_result)
        return f16_value((u32)soft_convert(FORMAT_F16, ROUND_NEAREST, FORMAT_F64, f64_bits(sum)));
    if (!(fabs(sum) < 0x1p128)) return (f32)sum;
    u32 spare = 23 - (u32)adder->result_bits;
    return f32_value((u32)soft_convert(FORMAT_F32, ROUND_ZERO, FORMAT_F64, f64_bits(sum)) >>
                     spare << spare);
}

// The definition, for one sum of any numbers. `kept` has a bit for each k that takes part.
static f32 add_products(f32 sum, const Multiplicand *a, size_t row, const Multiplicand *b,
                        size_t column, size_t k_count, u64 kept, const Adder *adder) {
    for (size_t first = 0; first < k_count; first += adder->group) {
        f64 terms[MAX_FLOAT_K + 1] = {sum}, plain = sum, total = 0;
        s32 largest = exponent_of(sum, adder->least_c);
        size_t count = 1;
        for (size_t k = first; k < first + adder->group; k++) {
            if (!(kept >> k & 1)) continue;
            size_t in_a = k * STRIP + row, in_b = column * k_count + k;
            plain += terms[count++] = (f64)a->values[in_a] * b->values[in_b];
            largest = MAX(largest, a->exponents[in_a] + b->exponents[in_b]);
            if (adder->by_fma) sum = fmaf(a->values[in_a], b->values[in_b], sum);
        }
        if (adder->by_fma) continue;
        while (count--) total += trunc(ldexp(terms[count], adder->fraction_bits - largest));
        sum = to_result(isfinite(plain) ? ldexp(total, largest - adder->fraction_bits) : plain,
                        adder);
    }
    return sum;
}

#define FOR_COLUMNS(j) UNROLL for (size_t(j) = 0; (j) < BLOCK; (j)++)
#define VECTOR_AT(T, array, line) (*(T *)((array) + (line)*STRIP + top))

// The same for BLOCK strips of sums, where no number is extreme.
ALWAYS_INLINE void add_group(f32 *restrict sums, const Multiplicand *a, const Multiplicand *b,
                             size_t k_count, size_t first, const Adder *adder) {
    enum { FLOOR = -100, COUNT = BLOCK * STRIP };
    // Two totals, because sixteen products can overflow one.
    ROW_ALIGNED s32 exponents[COUNT], totals[2][COUNT];
    size_t half = adder->group / 2;
    s32 fraction_bits = adder->fraction_bits, least = MAX(adder->least_c, FLOOR);
    ALONG_ROW (i, COUNT) {
        s32 own = exponent_of(sums[i], least);
        exponents[i] = MAX(own, FLOOR);
    }
    for (size_t top = 0; top < STRIP; top += VECTOR_WORDS) {
        Words largest[BLOCK], total[BLOCK];
        Floats scale[BLOCK];
        FOR_COLUMNS(j) largest[j] = VECTOR_AT(Words, exponents, j);
        for (size_t k = first; k < first + 2 * half; k++) FOR_COLUMNS(j)
        largest[j] = larger_words(largest[j], VECTOR_AT(const Words, a->exponents, k) +
                                                  b->exponents[j * k_count + k]);
        FOR_COLUMNS(j) {
            VECTOR_AT(Words, exponents, j) = largest[j];
            scale[j] = (Floats)((127 + fraction_bits - largest[j]) << 23);
            Words finite = VECTOR_AT(Words, sums, j) & (largest[j] < 128);
            total[j] = __builtin_convertvector((Floats)finite * scale[j], Words);
        }
        for (size_t part = 0, k = first; part < 2; part++) {
            for (size_t end = k + half; k < end; k++) FOR_COLUMNS(j)
            total[j] += __builtin_convertvector(VECTOR_AT(const Floats, a->values, k) *
                                                    b->values[j * k_count + k] * scale[j],
                                                Words);
            FOR_COLUMNS(j) VECTOR_AT(Words, totals[part], j) = total[j], total[j] = (Words){0};
        }
    }
    u32 rounds = adder->half_result;
    u64 kept = UINT64_MAX << (52 - (rounds ? 23 : adder->result_bits));
    ALONG_ROW (i, COUNT) {
        f64 exact = (f64)totals[0][i] + totals[1][i], truncated = f64_value(f64_bits(exact) & kept);
        f32 unit = f32_value((u32)(127 - fraction_bits + exponents[i]) << 23);
        f32 sum = f32_value(f32_bits((f32)truncated) | (rounds & (exact != truncated))) * unit;
        sums[i] = fabsf(sums[i]) < INFINITY ? sum : sums[i];
    }
    if (rounds)
        ALONG_ROW (i, COUNT) sums[i] = f16_value(f16_bits(sums[i]));
}

static void put_low_halves_first(f32 *values, size_t rows, size_t k) {
    for (f32 row[MAX_FLOAT_K], *at = values; at < values + rows * k; at += k) {
        for (size_t i = 0; i < k; i++) row[i / 4 * 2 + i % 2 + (i & 2 ? k / 2 : 0)] = at[i];
        memcpy(at, row, k * sizeof *at);
    }
}

static u64 kept_elements(const Product *product, size_t row) {
    if (!product->kept) return UINT64_MAX;
    u64 elements = 0;
    for (size_t k = 0, bytes = type_bytes(product->form->types[MATRIX_A]); k < product->form->k;
         k++)
        elements |= (product->kept[row] >> k * bytes & 1) << k;
    return elements;
}

// NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): `widen` has a case for every type here
ALWAYS_INLINE bool prepare_a(Multiplicand *a, const Product *product, const Adder *adder,
                             size_t k) {
    ROW_ALIGNED f32 rows[STRIP * MAX_FLOAT_K];
    widen(rows, product->a, product->form->types[MATRIX_A], STRIP * k);
    if (adder->low_halves_first) put_low_halves_first(rows, STRIP, k);
    if (product->manner.negates)
        ALONG_ROW (i, STRIP * k) rows[i] = -rows[i];
    for (size_t row = 0; row < STRIP; row++)
        _Pragma("GCC unroll 16") for (size_t i = 0; i < k; i++) a->values[i * STRIP + row] =
            rows[row * k + i];
    return find_exponents(a->exponents, a->values, STRIP * k, adder->least_a, 40);
}
// NOLINTEND(clang-analyzer-core.uninitialized.Assign)

ALWAYS_INLINE void multiply_floats(const Product *product, size_t k) {
    const MatrixForm *form = product->form;
    Adder adder = adder_for(form, product->hardware);
    Multiplicand a, b;
    bool a_is_plain = prepare_a(&a, product, &adder, k) && !adder.by_fma;
    for (size_t left = 0; left < form->n; left += BLOCK) {
        ROW_ALIGNED f32 c[BLOCK * STRIP];
        ROW_ALIGNED s32 c_exponents[BLOCK * STRIP];
        f32 *sums = (f32 *)product->sums + left * STRIP;
        if (adder.adds_c_last) memcpy(c, sums, sizeof c), memset(sums, 0, sizeof c);
        widen(b.values, product->b + left * product->row_bytes, form->types[MATRIX_B], BLOCK * k);
        if (adder.low_halves_first) put_low_halves_first(b.values, BLOCK, k);
        if (find_exponents(b.exponents, b.values, BLOCK * k, adder.least_b, 40) && a_is_plain &&
            find_exponents(c_exponents, sums, COUNT_OF(c), -126, 80)) {
            for (size_t first = 0; first < k; first += adder.group)
                add_group(sums, &a, &b, k, first, &adder);
        } else {
            for (size_t i = 0; i < COUNT_OF(c); i++)
                sums[i] = add_products(sums[i], &a, i % STRIP, &b, i / STRIP, k,
                                       kept_elements(product, i % STRIP), &adder);
        }
        if (!adder.adds_c_last) continue;
        // Two halves are added with one rounding.
        ALONG_ROW (i, COUNT_OF(c))
            sums[i] =
                adder.half_result && !adder.by_fma ? f32_add_to_odd(sums[i], c[i]) : sums[i] + c[i];
    }
}

static void keep_finite(const Product *product) {
    f32 *sums = product->sums, most = product->form->types[MATRIX_D] == TYPE_F16 ? 65504 : FLT_MAX;
    for (size_t i = 0; i < (size_t)product->form->n * STRIP; i++)
        sums[i] = isnan(sums[i]) ? 0 : MAX(-most, MIN(sums[i], most));
}

static void multiply_doubles(const Product *product) {
    const u64 *a = (const u64 *)product->a, *b = (const u64 *)product->b;
    u64 *sums = product->sums;
    size_t k_count = product->form->k;
    for (size_t j = 0; j < product->form->n; j++)
        for (size_t i = 0; i < product->form->m; i++)
            for (size_t k = 0; k < k_count; k++) {
                u64 x = a[i * k_count + k], y = b[j * k_count + k], *sum = &sums[j * STRIP + i];
                f64 quick = fma(f64_value(x), f64_value(y), f64_value(*sum));
                *sum = product->manner.rounding || isnan(quick)
                           ? soft_fma(FORMAT_F64, product->manner.rounding, x, y, *sum)
                           : f64_bits(quick);
            }
}

static void unpack_integers(s32 *values, size_t step, const uint8_t *row, Type type, size_t k) {
    unsigned bits = type_bits(type);
    bool is_signed = type_is_signed(type);
    for (size_t i = 0; i < k; i++)
        values[i * step] = (s32)extend((u64)row[i * bits / 8] >> i * bits % 8, bits, is_signed);
}

static void multiply_integers(const Product *product) {
    const MatrixForm *form = product->form;
    ROW_ALIGNED s32 a[MAX_K * STRIP], b[MAX_K];
    for (size_t i = 0; i < STRIP; i++)
        unpack_integers(a + i, STRIP, product->a + i * product->row_bytes, form->types[MATRIX_A],
                        form->k);
    for (size_t j = 0; j < form->n; j++) {
        ROW_ALIGNED s32 totals[STRIP] = {0};
        s32 *sums = (s32 *)product->sums + j * STRIP;
        unpack_integers(b, 1, product->b + j * product->row_bytes, form->types[MATRIX_B], form->k);
        for (size_t k = 0; k < form->k; k++)
            ALONG_ROW (i, STRIP)
                totals[i] += product->manner.counts_differences ? a[k * STRIP + i] ^ b[k]
                                                                : a[k * STRIP + i] * b[k];
        ALONG_ROW (i, STRIP) {
            s64 sum = (s64)sums[i] + totals[i];
            sums[i] = (s32)(product->manner.saturates ? MAX(INT32_MIN, MIN(sum, INT32_MAX)) : sum);
        }
    }
}

void IN_THIS_BUILD(tensor_core_multiply)(const Product *product) {
    Type result = product->form->types[MATRIX_D];
    if (result == TYPE_S32)
        multiply_integers(product);
    else if (result == TYPE_F64)
        multiply_doubles(product);
    else if (product->form->k == 16)
        multiply_floats(product, 16);
    else
        multiply_floats(product, product->form->k);
    // From sm_80 on, ptxas drops the modifier.
    if (product->manner.saturates && result != TYPE_S32 &&
        product->hardware->compute_capability < 80)
        keep_finite(product);
}
