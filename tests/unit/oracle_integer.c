#include "tests/unit/oracle.h"

#include <gmp.h>

static void set_number(mpz_t z, uint64_t bits, unsigned width, bool is_signed) {
    mpz_set_ui(z, bits);
    mpz_fdiv_r_2exp(z, z, width);
    if (is_signed && mpz_tstbit(z, width - 1)) {
        mpz_neg(z, z);
        mpz_fdiv_r_2exp(z, z, width);
        mpz_neg(z, z);
    }
}

static void saturate(mpz_t d, NumberType type) {
    mpz_t bound;
    mpz_init(bound);
    mpz_setbit(bound, type.bits - (type.kind == 's'));
    if (mpz_cmp(d, bound) >= 0) mpz_sub_ui(d, bound, 1);
    mpz_mul_si(bound, bound, type.kind == 's' ? -1 : 0);
    if (mpz_cmp(d, bound) < 0) mpz_set(d, bound);
    mpz_clear(bound);
}

bool relation_holds(const Question *q, int order, bool unordered) {
    if (says(q, "num|nan")) return unordered == says(q, "nan");
    if (unordered) return says(q, "equ|neu|ltu|leu|gtu|geu");
    if (order == 0) return says(q, "eq|le|ge|ls|hs|equ|leu|geu");
    return says(q, order < 0 ? "ne|lt|le|lo|ls|neu|ltu|leu" : "ne|gt|ge|hi|hs|neu|gtu|geu");
}

static void product(const Question *q, mpz_t d, mpz_t *in, const uint64_t *inputs) {
    NumberType type = q->sources[0];
    bool narrow = says(q, "mul24|mad24");
    for (int i = 0; narrow && i < 2; i++) set_number(in[i], inputs[i], 24, type.kind == 's');
    mpz_mul(d, in[0], in[1]);
    if (says(q, "hi")) mpz_fdiv_q_2exp(d, d, narrow ? 16 : type.bits);
    if (q->source_count == 3) mpz_add(d, d, in[2]);
}

// The loops of the ISA, bit by bit. It allows positions and lengths only up to 255; beyond, the
// machine code cuts them to a byte for 32 bits, and not for 64.
static void bit_field(const Question *q, mpz_t d, mpz_t *in, const uint64_t *inputs) {
    unsigned top = q->sources[0].bits - 1;
    uint64_t kept = top < 32 ? 0xff : UINT32_MAX, position = inputs[q->source_count - 2] & kept,
             length = inputs[q->source_count - 1] & kept;
    bool sign = q->result.kind == 's' && length &&
                mpz_tstbit(in[0], position + length - 1 < top ? position + length - 1 : top);
    for (unsigned i = 0; i <= top; i++) {
        bool bit =
            says(q, "bfe")
                ? (i < length && position + i <= top ? mpz_tstbit(in[0], position + i) : sign)
                : (i >= position && i - position < length ? mpz_tstbit(in[0], i - position)
                                                          : mpz_tstbit(in[1], i));
        if (bit) mpz_setbit(d, i);
    }
}

static void scan(const Question *q, mpz_t d, mpz_t a) {
    long bits = q->sources[0].bits;
    if (mpz_sgn(a) < 0) mpz_com(a, a);
    long top = mpz_sgn(a) ? (long)mpz_sizeinbase(a, 2) - 1 : -1;
    if (says(q, "popc")) mpz_set_ui(d, mpz_popcount(a));
    if (says(q, "clz")) mpz_set_si(d, bits - 1 - top);
    if (says(q, "bfind")) mpz_set_si(d, says(q, "shiftamt") && top >= 0 ? bits - 1 - top : top);
    for (long i = 0; says(q, "brev") && i < bits; i++)
        if (mpz_tstbit(a, (mp_bitcnt_t)i)) mpz_setbit(d, (mp_bitcnt_t)(bits - 1 - i));
}

static void compute(const Question *q, mpz_t d, mpz_t *in, const uint64_t *inputs) {
    mp_bitcnt_t shift = inputs[1] < 128 ? inputs[1] : 128;
    int order = mpz_cmp(in[0], in[1]);
    if (says(q, "set"))
        mpz_set_si(d, -relation_holds(q, order, false));
    else if (says(q, "mul|mad|mul24|mad24"))
        product(q, d, in, inputs);
    else if (says(q, "bfe|bfi"))
        bit_field(q, d, in, inputs);
    else if (says(q, "popc|clz|bfind|brev"))
        scan(q, d, in[0]);
    else if (says(q, "add"))
        mpz_add(d, in[0], in[1]);
    else if (says(q, "sub"))
        mpz_sub(d, in[0], in[1]);
    else if (says(q, "sad"))
        mpz_sub(d, in[0], in[1]), mpz_abs(d, d), mpz_add(d, d, in[2]);
    else if (says(q, "div|rem") && !mpz_sgn(in[1]))
        mpz_set_si(d, -1); // docs/instructions.md
    else if (says(q, "div"))
        mpz_tdiv_q(d, in[0], in[1]);
    else if (says(q, "rem"))
        mpz_tdiv_r(d, in[0], in[1]);
    else if (says(q, "abs"))
        mpz_abs(d, in[0]);
    else if (says(q, "neg"))
        mpz_neg(d, in[0]);
    else if (says(q, "min|max"))
        mpz_set(d, in[(order < 0) == says(q, "max")]);
    else if (says(q, "and"))
        mpz_and(d, in[0], in[1]);
    else if (says(q, "or"))
        mpz_ior(d, in[0], in[1]);
    else if (says(q, "xor"))
        mpz_xor(d, in[0], in[1]);
    else if (says(q, "not"))
        mpz_com(d, in[0]);
    else if (says(q, "cnot"))
        mpz_set_ui(d, !mpz_sgn(in[0]));
    else if (says(q, "shl"))
        mpz_mul_2exp(d, in[0], shift);
    else if (says(q, "shr"))
        mpz_fdiv_q_2exp(d, in[0], shift);
    else
        mpz_set(d, in[0]); // cvt
}

uint64_t integer_answer(const Question *q, const uint64_t *inputs) {
    mpz_t d, in[4];
    mpz_inits(d, in[0], in[1], in[2], in[3], NULL);
    for (unsigned i = 0; i < q->source_count; i++)
        set_number(in[i], inputs[i], q->sources[i].bits, q->sources[i].kind == 's');
    compute(q, d, in, inputs);
    if (says(q, "sat")) saturate(d, q->result);
    if (says(q, "relu") && mpz_sgn(d) < 0) mpz_set_ui(d, 0);
    mpz_fdiv_r_2exp(d, d, q->result.bits);
    uint64_t bits = mpz_get_ui(d);
    mpz_clears(d, in[0], in[1], in[2], in[3], NULL);
    return bits;
}
