#include "tests/unit/oracle.h"

#include <math.h>
#include <mpfr.h>
#include <string.h>

static long largest_exponent(NumberType type) {
    return 1L << (type.bits - type.precision - 1);
} // as MPFR counts
static long smallest_unit(NumberType type) { return 3 - largest_exponent(type) - type.precision; }

static void decode(mpfr_t x, uint64_t bits, NumberType type) {
    uint64_t top = (uint64_t)1 << (type.bits - 1), hidden = (uint64_t)1 << (type.precision - 1);
    if (type.kind != 'f') {
        if (type.kind == 's')
            mpfr_set_si(x, (long)((bits ^ top) - top), MPFR_RNDN);
        else
            mpfr_set_ui(x, bits, MPFR_RNDN);
        return;
    }
    long field = (long)((bits & ~top) / hidden);
    if (field == 2 * largest_exponent(type) - 1)
        bits % hidden ? mpfr_set_nan(x) : mpfr_set_inf(x, 1);
    else
        mpfr_set_ui_2exp(x, bits % hidden + (field ? hidden : 0),
                         smallest_unit(type) + (field ? field - 1 : 0), MPFR_RNDN);
    mpfr_setsign(x, x, bits & top, MPFR_RNDN);
}

// `x` is a value of the type. NaN becomes the canonical one.
static uint64_t encode(mpfr_t x, NumberType type) {
    uint64_t top = (uint64_t)1 << (type.bits - 1), hidden = (uint64_t)1 << (type.precision - 1),
             sign = mpfr_signbit(x) ? top : 0;
    if (mpfr_nan_p(x)) return top - 1;
    if (!mpfr_regular_p(x)) return sign | (mpfr_inf_p(x) ? top - hidden : 0);
    long unit = mpfr_get_exp(x) - type.precision;
    if (unit < smallest_unit(type)) unit = smallest_unit(type);
    return sign | ((uint64_t)(unit - smallest_unit(type)) * hidden +
                   (uint64_t)ldexp(fabs(mpfr_get_d(x, MPFR_RNDN)), (int)-unit));
}

// In a conversion, .ftz is for f32 alone; and one to f16 ignores it.
static void flush(const Question *q, mpfr_t x, NumberType type) {
    bool gives_f16 = q->result.kind == 'f' && q->result.precision == 11;
    bool applies =
        says(q, "ftz") && type.kind == 'f' && (!says(q, "cvt") || (type.bits == 32 && !gives_f16));
    if (applies && mpfr_regular_p(x) && mpfr_get_exp(x) < smallest_unit(type) + type.precision)
        mpfr_set_zero(x, mpfr_sgn(x));
}

static mpfr_rnd_t rounding_of(const Question *q) {
    return says(q, "rz|rzi")   ? MPFR_RNDZ
           : says(q, "rm|rmi") ? MPFR_RNDD
           : says(q, "rp|rpi") ? MPFR_RNDU
                               : MPFR_RNDN;
}

static int extreme(const Question *q, mpfr_t d, mpfr_t a, mpfr_t b) {
    bool differ = mpfr_signbit(a) != mpfr_signbit(b);
    if (says(q, "abs")) mpfr_abs(a, a, MPFR_RNDN), mpfr_abs(b, b, MPFR_RNDN);
    (says(q, "min") ? mpfr_min : mpfr_max)(d, a, b, MPFR_RNDN);
    if (says(q, "NaN") && mpfr_unordered_p(a, b)) mpfr_set_nan(d);
    return says(q, "xorsign") ? mpfr_setsign(d, d, differ, MPFR_RNDN) : 0;
}

// Returns MPFR's ternary value.
static int compute(const Question *q, mpfr_t d, mpfr_t *in) {
    mpfr_rnd_t mode = rounding_of(q);
    if (says(q, "min|max")) return extreme(q, d, in[0], in[1]);
    if (says(q, "add")) return mpfr_add(d, in[0], in[1], mode);
    if (says(q, "sub")) return mpfr_sub(d, in[0], in[1], mode);
    if (says(q, "mul")) return mpfr_mul(d, in[0], in[1], mode);
    if (says(q, "fma|mad")) return mpfr_fma(d, in[0], in[1], in[2], mode);
    if (says(q, "div")) return mpfr_div(d, in[0], in[1], mode);
    if (says(q, "rcp")) return mpfr_ui_div(d, 1, in[0], mode);
    if (says(q, "sqrt")) return mpfr_sqrt(d, in[0], mode);
    if (says(q, "rsqrt"))
        return mpfr_zero_p(in[0]) ? mpfr_ui_div(d, 1, in[0], mode) : mpfr_rec_sqrt(d, in[0], mode);
    if (says(q, "sin")) return mpfr_sin(d, in[0], mode);
    if (says(q, "cos")) return mpfr_cos(d, in[0], mode);
    if (says(q, "lg2")) return mpfr_log2(d, in[0], mode);
    if (says(q, "ex2")) return mpfr_exp2(d, in[0], mode);
    if (says(q, "tanh")) return mpfr_tanh(d, in[0], mode);
    if (says(q, "abs")) return mpfr_abs(d, in[0], mode);
    if (says(q, "neg")) return mpfr_neg(d, in[0], mode);
    if (says(q, "copysign")) return mpfr_copysign(d, in[1], in[0], mode);
    if (says(q, "rni|rzi|rmi|rpi")) mpfr_rint(in[0], in[0], mode);
    return mpfr_set(d, in[0], mode);
}

static void round_into_range(const Question *q, mpfr_t d, int ternary) {
    // `d` has been rounded to its precision with an unbounded exponent, which is what .ftz judges.
    flush(q, d, q->result);
    if (mpfr_zero_p(d)) ternary = 0;
    mpfr_exp_t emin = mpfr_get_emin(), emax = mpfr_get_emax();
    mpfr_set_emin(smallest_unit(q->result) + 1);
    mpfr_set_emax(largest_exponent(q->result));
    mpfr_subnormalize(d, mpfr_check_range(d, ternary, rounding_of(q)), rounding_of(q));
    if (says(q, "satfinite") && mpfr_inf_p(d))
        mpfr_signbit(d) ? mpfr_nextabove(d) : mpfr_nextbelow(d);
    mpfr_set_emin(emin);
    mpfr_set_emax(emax);
    if ((says(q, "sat|relu") && !mpfr_nan_p(d) && mpfr_signbit(d)) ||
        (says(q, "sat") && mpfr_nan_p(d)))
        mpfr_set_zero(d, 1);
    if (says(q, "sat") && mpfr_cmp_ui(d, 1) > 0) mpfr_set_ui(d, 1, MPFR_RNDN);
}

static uint64_t to_integer(const Question *q, mpfr_t a) {
    NumberType type = q->result;
    uint64_t top = (uint64_t)1 << (type.bits - 1), all = 2 * top - 1;
    if (mpfr_nan_p(a)) return type.bits == 64 || q->sources[0].bits == 64 ? top : 0;
    mpfr_rint(a, a, rounding_of(q));
    if (type.kind == 'u')
        return mpfr_sgn(a) < 0 ? 0 : mpfr_cmp_ui(a, all) > 0 ? all : mpfr_get_ui(a, MPFR_RNDN);
    if (mpfr_cmp_ui(a, top - 1) > 0) return top - 1;
    return mpfr_cmp_si_2exp(a, -1, type.bits - 1) < 0 ? top
                                                      : (uint64_t)mpfr_get_si(a, MPFR_RNDN) & all;
}

// The bounds of the ISA's section on each instruction. `want` is the correctly rounded result.
static bool is_close_enough(const Question *q, double a, double b, double got, double want) {
    double error = fabs(got - want),
           unit = ldexp(1, (int)fmax(ilogb(want) + 1 - (int)q->result.precision,
                                     (double)smallest_unit(q->result)));
    double smallest_normal = ldexp(1, (int)(smallest_unit(q->result) + q->result.precision - 1));
    if (says(q, "div") && says(q, "approx") && fabs(b) > 0x1p126)
        return isinf(a) || isnan(a) ? isnan(got) : got == 0;
    if (says(q, "sin|cos") && isfinite(a) && a != 0)
        return error <= (fabs(a) <= 2 * M_PI     ? exp2(-20.5)
                         : fabs(a) <= 100 * M_PI ? exp2(-14.7)
                                                 : 2);
    if (says(q, "ftz") && fabs(got) <= smallest_normal && fabs(want) <= smallest_normal &&
        signbit(got) == signbit(want))
        return true;
    if (!isfinite(want) || want == 0) return false;
    // The other bounds are no tighter than one unit in the last place.
    return error <= (says(q, "div|ex2") && q->result.bits == 32 ? 2 : 1) * unit;
}

bool float_answer_is(const Question *q, const uint64_t *inputs, uint64_t got, uint64_t *wanted) {
    mpfr_t in[3], d, result;
    mpfr_inits2(64, in[0], in[1], in[2], result, NULL);
    mpfr_init2(d, q->result.kind == 'f' ? q->result.precision : 64);
    for (unsigned i = 0; i < q->source_count; i++)
        decode(in[i], inputs[i], q->sources[i]), flush(q, in[i], q->sources[i]);
    bool accepted = false;
    if (says(q, "set")) {
        bool unordered = mpfr_unordered_p(in[0], in[1]);
        *wanted =
            relation_holds(q, unordered ? 0 : mpfr_cmp(in[0], in[1]), unordered) ? UINT32_MAX : 0;
    } else if (q->result.kind != 'f') {
        *wanted = to_integer(q, in[0]);
    } else {
        double a = mpfr_get_d(in[0], MPFR_RNDN), b = mpfr_get_d(in[1], MPFR_RNDN);
        round_into_range(q, d, compute(q, d, in));
        *wanted = encode(d, q->result);
        decode(result, got, q->result);
        // The ISA leaves a NaN's bits open where f64 is involved, and where nothing is computed.
        bool any_nan = q->result.bits == 64 || q->sources[0].bits == 64 || says(q, "copysign") ||
                       !strcmp(q->spelling, "cvt.f32.f32") || !strcmp(q->spelling, "cvt.f32.bf16");
        accepted = any_nan && mpfr_nan_p(d) && mpfr_nan_p(result);
        if (says(q, "approx|full"))
            accepted |=
                is_close_enough(q, a, b, mpfr_get_d(result, MPFR_RNDN), mpfr_get_d(d, MPFR_RNDN));
    }
    mpfr_clears(in[0], in[1], in[2], result, d, NULL);
    return accepted || got == *wanted;
}
