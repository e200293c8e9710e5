// A NaN is born where no operand was one, and an infinity where all were finite.
#include "check/floats/floats.h"
#include "check/support/words.h"

#include <math.h>

// The registers of a matrix have the type of their bits, and the instruction knows the elements'.
static Type type_in(const Step *step, unsigned slot) {
    if (step->facts->action != ACT_TENSOR) return step->facts->operands[slot]->type;
    const Op *op = step->op;
    const MatrixForm *form = &opcode_at(op)->matrix;
    for (unsigned i = op->instruction->operand_count; i-- > 0;) {
        if (op->slots + slot < operand_slots(op, i)) continue;
        if (op->instruction->operands[i].kind != OPERAND_VECTOR) return TYPE_NONE;
        Type type = form->types[!i ? MATRIX_D : MIN(i - 1, MATRIX_C)];
        return type == TYPE_F16 ? TYPE_F16X2 : type == TYPE_BF16 ? TYPE_BF16X2 : type;
    }
    return TYPE_NONE;
}

static void classify(Type type, uint64_t bits, LaneMask lane, LaneMask *nans,
                     LaneMask *infinities) {
    for (unsigned i = 0; i < type_info[type].elements; i++) {
        double value = float_value(type, bits >> i * type_info[type].element_bits);
        if (isnan(value)) *nans |= lane;
        if (isinf(value)) *infinities |= lane;
    }
}

static bool makes_floats(const Step *step) {
    const Facts *facts = step->facts;
    return (facts->action == ACT_COMPUTE || facts->action == ACT_TENSOR) && facts->results &&
           step->op->instruction->contraction != CONTRACTED_PRODUCT &&
           facts->passage == FLOW_MIXES && is_usual_float(type_in(step, 0));
}

void floats_before(const Step *step, FloatInputs *inputs) {
    const Op *op = step->op;
    unsigned first = step->facts->results;
    inputs->with_nan = inputs->with_infinity = inputs->chosen = 0;
    if (step->facts->action != ACT_COMPUTE && step->facts->action != ACT_TENSOR) return;
    for (unsigned slot = first; slot < op->slot_count && slot < first + MOST_FLOAT_INPUTS; slot++) {
        if (step->facts->operands[slot]->type == TYPE_PRED)
            inputs->chosen = predicate_read(step->warp, op->slots[slot]);
        else
            FOR_ACTIVE (lane, step->lanes)
                inputs->bits[slot - first][lane] = lane_read(step->warp, op->slots[slot], lane);
    }
    for (unsigned slot = first;
         step->run->checks & CHECK_FLOAT && makes_floats(step) && slot < op->slot_count; slot++) {
        Type type = type_in(step, slot);
        // What comes from the smallest formats, or through a descriptor, may have been either.
        if ((type_is_float(type) && !is_usual_float(type)) ||
            (step->facts->agent == BY_TENSOR_CORE && type == TYPE_NONE && op->slots[slot].wide))
            inputs->with_nan = ALL_LANES;
        FOR_ACTIVE (lane, is_usual_float(type) ? step->lanes : 0)
            classify(type, lane_read(step->warp, op->slots[slot], lane),
                     step->facts->needs_whole_warp ? ALL_LANES : 1u << lane, &inputs->with_nan,
                     &inputs->with_infinity);
    }
}

static void report(const Step *step, const FloatInputs *inputs, unsigned lane, const char *what) {
    Finding *finding = finding_begin(step, lane, FINDING_FLOAT, NULL);
    if (!finding) return;
    bool is_fused = step->op->instruction->contraction == CONTRACTED_SUM;
    finding_add(finding, "%s%s makes %s", opcode_at(step->op)->text,
                is_fused ? ", fused with its mul," : "", what);
    unsigned first = step->facts->results;
    unsigned count = step->facts->needs_whole_warp ? 0 : step->op->slot_count - first;
    for (unsigned i = 0; i < MIN(count, MOST_FLOAT_INPUTS); i++)
        if (type_in(step, first + i) != TYPE_PRED)
            finding_add(finding, "%s %s", i ? " and" : " of",
                        say_value(type_in(step, first + i), inputs->bits[i][lane]).text);
    if (!step->run->has_births) finding_add(finding, "; it is the first in this launch");
    step->run->has_births = true;
}

void floats_after(const Step *step, const FloatInputs *inputs) {
    if (step->run->checks & CHECK_ROUNDING) rounding_compute(step, inputs);
    if (!(step->run->checks & CHECK_FLOAT) || !makes_floats(step)) return;
    LaneMask nans = 0, infinities = 0;
    for (unsigned slot = 0; slot < step->facts->results; slot++) {
        Type type = type_in(step, slot);
        FOR_ACTIVE (lane, is_usual_float(type) ? step->lanes : 0)
            classify(type, lane_read(step->warp, step->op->slots[slot], lane), 1u << lane, &nans,
                     &infinities);
    }
    FOR_ACTIVE (lane, nans & ~inputs->with_nan) report(step, inputs, lane, "a NaN");
    FOR_ACTIVE (lane, infinities & ~inputs->with_nan & ~inputs->with_infinity)
        report(step, inputs, lane, "an infinity");
}
