// A float as it would be without rounding, and which line is to blame for the difference.
#pragma once
#include "check/floats/floats.h"

#include <mpfr.h>

enum { EXACT_BITS = 256 };

typedef struct {
    uint64_t bits; // of the float that it stands beside; if those have changed, it is stale
    Type type;     // none where there is no such float
    int kind;      // the fields of an MPFR number
    mpfr_exp_t exponent;
    mp_limb_t limbs[EXACT_BITS / GMP_NUMB_BITS];

    // Errors are in bits. The line that made it may have run many times over, as in a sum.
    float error, error_before_line, culprit_loss;
    uint32_t line; // 1 + its position among the accuracy's lines
    uint32_t culprit;
} Exact;

typedef enum {
    EXACT_NONE, // its result counts as exact
    EXACT_COPY,
    EXACT_CHOICE,
    EXACT_ADD,
    EXACT_SUB,
    EXACT_MUL,
    EXACT_FMA,
    EXACT_DIV,
    EXACT_MIN,
    EXACT_MAX,
    EXACT_CVT,
    EXACT_ABS,
    EXACT_NEG,
    EXACT_RCP,
    EXACT_SQRT,
    EXACT_RSQRT,
    EXACT_SIN,
    EXACT_COS,
    EXACT_LG2,
    EXACT_EX2,
    EXACT_TANH,
} Arithmetic;

Arithmetic arithmetic_of(const Op *op);
Exact exact_from(Type type, uint64_t bits);
double exact_value(Exact *exact);
void exact_negate(Exact *exact);

// `bits` is what the op gave. `line` is the number of its line.
Exact exact_compute(Arithmetic arithmetic, Exact *inputs, unsigned count, Type type, uint64_t bits,
                    uint32_t line);
