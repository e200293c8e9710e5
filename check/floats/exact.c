#include "check/floats/exact.h"

#include "check/support/words.h"
#include "ptx/float/softfloat.h"

#include <math.h>

static bool is_scalar_float(Type type) {
    return is_usual_float(type) && type_info[type].elements == 1;
}

// Mathematical libraries round to a whole number by adding 1.5 * 2^23 or 1.5 * 2^52.
static bool rounds_on_purpose(const Op *op) {
    for (uint32_t i = 1; i < op->instruction->operand_count; i++) {
        const Operand *operand = &op->instruction->operands[i];
        if (operand->kind != OPERAND_CONSTANT || !is_scalar_float(operand->type)) continue;
        double ratio = ldexp(fabs(float_value(operand->type, operand->value)),
                             -(int)format_of(operand->type).fraction_bits);
        if (fabs(ratio - 1.5) < 1e-3) return true;
    }
    return op_is(op, "rz|rm|rp|rni|rzi|rmi|rpi|sat|relu|xorsign");
}

Arithmetic arithmetic_of(const Op *op) {
    const Opcode *opcode = opcode_at(op);
    if (op_is(op, "mov") && op->slot_count == 2) return EXACT_COPY;
    if (op_is(op, "selp")) return EXACT_CHOICE;
    if (!is_scalar_float(opcode->types[0]) ||
        (opcode->types[1] && !is_scalar_float(opcode->types[1])) || op_is(op, "set|setp") ||
        rounds_on_purpose(op))
        return EXACT_NONE;
    if (op->instruction->contraction == CONTRACTED_SUM) return EXACT_FMA;
    int choice = opcode_choice(
        opcode, "add|sub|mul|fma|div|min|max|cvt|abs|neg|rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh");
    if ((choice + EXACT_ADD == EXACT_MIN || choice + EXACT_ADD == EXACT_MAX) && op->slot_count > 3)
        return EXACT_NONE;
    return choice >= 0        ? (Arithmetic)(EXACT_ADD + choice)
           : op_is(op, "mad") ? EXACT_FMA
                              : EXACT_NONE;
}

static void open_number(mpfr_t number, Exact *exact) {
    mpfr_custom_init_set(number, exact->kind, exact->exponent, EXACT_BITS, exact->limbs);
}

static void close_number(mpfr_t number, Exact *exact) {
    exact->kind = mpfr_custom_get_kind(number);
    exact->exponent = mpfr_regular_p(number) ? mpfr_custom_get_exp(number) : 0;
}

Exact exact_from(Type type, uint64_t bits) {
    Exact exact = {bits & low_bits(type_bits(type)), type, MPFR_ZERO_KIND};
    mpfr_t number;
    open_number(number, &exact);
    mpfr_set_d(number, float_value(type, bits), MPFR_RNDN);
    close_number(number, &exact);
    return exact;
}

double exact_value(Exact *exact) {
    mpfr_t number;
    open_number(number, exact);
    return mpfr_get_d(number, MPFR_RNDN);
}

void exact_negate(Exact *exact) {
    exact->bits ^= format_sign(format_of(exact->type));
    mpfr_t number;
    open_number(number, exact);
    mpfr_neg(number, number, MPFR_RNDN);
    close_number(number, exact);
}

static double absolute_error(Exact *exact) {
    mpfr_t number;
    MPFR_DECL_INIT(difference, 53);
    open_number(number, exact);
    mpfr_sub_d(difference, number, float_value(exact->type, exact->bits), MPFR_RNDN);
    return fabs(mpfr_get_d(difference, MPFR_RNDN));
}

// How many of its last bits are wrong.
static float error_of(Exact *exact) {
    Format format = format_of(exact->type);
    double value = exact_value(exact), precision = format.fraction_bits + 1;
    int least = 2 - (1 << (format.exponent_bits - 1)),
        exponent = value == 0 ? least : MAX(ilogb(value), least);
    if (!isfinite(value)) return 0;
    double last_places = ldexp(absolute_error(exact), (int)format.fraction_bits - exponent);
    return (float)(isnan(last_places) ? precision : MIN(log2(1 + last_places), precision));
}

static void evaluate(Arithmetic arithmetic, mpfr_t result, mpfr_t *x) {
    typedef int Unary(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    typedef int Binary(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
    static Binary *const binaries[] = {
        [EXACT_ADD] = mpfr_add, mpfr_sub, mpfr_mul, [EXACT_DIV] = mpfr_div, mpfr_min, mpfr_max};
    static Unary *const unaries[] = {[EXACT_CVT] = mpfr_set,
                                     mpfr_abs,
                                     mpfr_neg,
                                     [EXACT_SQRT] = mpfr_sqrt,
                                     mpfr_rec_sqrt,
                                     mpfr_sin,
                                     mpfr_cos,
                                     mpfr_log2,
                                     mpfr_exp2,
                                     mpfr_tanh};
    if (arithmetic == EXACT_FMA)
        mpfr_fma(result, x[0], x[1], x[2], MPFR_RNDN);
    else if (arithmetic == EXACT_RCP)
        mpfr_ui_div(result, 1, x[0], MPFR_RNDN);
    else if (arithmetic < EXACT_CVT)
        binaries[arithmetic](result, x[0], x[1], MPFR_RNDN);
    else
        unaries[arithmetic](result, x[0], MPFR_RNDN);
}

// The input whose error moves the result most.
static const Exact *worst_input(Arithmetic arithmetic, Exact *inputs, unsigned count) {
    const Exact *worst = inputs;
    double most = 0;
    for (unsigned i = 0; i < count; i++) {
        double effect = inputs[i].error > 0 ? absolute_error(&inputs[i]) : 0;
        if (effect > 0 && i < 2 && arithmetic >= EXACT_MUL && arithmetic <= EXACT_DIV)
            effect *= fabs(exact_value(&inputs[1 - i]));
        if (effect > most) most = effect, worst = &inputs[i];
    }
    return worst;
}

Exact exact_compute(Arithmetic arithmetic, Exact *inputs, unsigned count, Type type, uint64_t bits,
                    uint32_t line) {
    Exact exact = {bits & low_bits(type_bits(type)), type, MPFR_ZERO_KIND, .line = line};
    mpfr_t result, operands[MOST_FLOAT_INPUTS];
    for (unsigned i = 0; i < count; i++) open_number(operands[i], &inputs[i]);
    open_number(result, &exact);
    evaluate(arithmetic, result, operands);
    close_number(result, &exact);

    const Exact *worst = worst_input(arithmetic, inputs, count);
    exact.error = error_of(&exact);
    exact.error_before_line = worst->line == line ? worst->error_before_line : worst->error;
    float loss = exact.error - exact.error_before_line;
    bool is_culprit = loss >= worst->culprit_loss || worst->culprit == line;
    exact.culprit = is_culprit ? line : worst->culprit;
    exact.culprit_loss = is_culprit ? loss : worst->culprit_loss;
    return exact;
}
