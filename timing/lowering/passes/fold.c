// Finds the instructions that take no machine instruction: because their result is an operand of
// others, lies in a register already, or is made by the instruction that uses it.
#include "timing/lowering/passes/passes.h"

enum { FIRST_SM_WITH_THREE_INPUTS = 50, FIRST_SM_WITH_WIDE_IMAD = 70, MOST_READERS = 64 };

static bool is_dead(const Lowering *lowering, const Item *item) {
    bool dead = item->op_class <= CLASS_CONVERT && !item->is_wall;
    FOR_EACH (number, item->writes) dead &= !lowering->values[*number].readers.count;
    return dead;
}

static bool only_renames(const Lowering *lowering, const Item *item) {
    const Opcode *opcode = item->instruction->opcode;
    const Operand *result = operand_of(item, 0), *source = operand_of(item, 1);
    if (item->op_class == CLASS_LOAD || item->op_class == CLASS_STORE)
        return opcode->space == SPACE_PARAM && item->spaces && item->address &&
               item->address->items->kind == OPERAND_SYMBOL;
    if (item->is_wall || is_guarded(item)) return false;
    if (item_is(item, "cvta")) return opcode->space == SPACE_GLOBAL || item_is(item, "to");
    if (item_is(item, "mov") && (result->kind == OPERAND_VECTOR || source->kind == OPERAND_VECTOR))
        return type_bits(item_type(item)) >= 64;
    if (item_is(item, "mov")) return value_of(lowering, source) && !is_constant(lowering, source);
    if (item->op_class != CLASS_INT || !item_is(item, "cvt") || item_is(item, "sat")) return false;
    Type from = opcode->types[1];
    const Item *writer = writer_of(lowering, source);
    if (type_bits(item_type(item)) <= type_bits(from)) return true;
    if (type_bits(from) == 32) return !type_is_signed(from) || !works_on_pairs(lowering, item);
    return writer && writer->op_class == CLASS_LOAD; // which extends what it loads
}

static bool is_modifier(const Item *item) {
    bool is_float = type_is_float(item_type(item));
    return (item_is(item, "neg|abs") && is_float) || (item_is(item, "not") && !is_guarded(item)) ||
           (item->op_class == CLASS_CONVERT && item_is(item, "sat") &&
            item_type(item) == TYPE_F32 && item->instruction->opcode->types[1] == TYPE_F32);
}

static bool is_address_offset(const Lowering *lowering, const Item *item, const Value *result) {
    bool is_offset = item->op_class == CLASS_INT && item_is(item, "add") &&
                     is_number(lowering, operand_of(item, 2));
    FOR_EACH (reader, result->readers)
        is_offset &= (*reader)->address && value_of(lowering, (*reader)->address->items) == result;
    return is_offset;
}

static bool is_logic(const Item *item) {
    return item_is(item, "and|or|xor") && item->op_class == CLASS_INT &&
           !item_is(item, "setp|set|lop3");
}

// IMAD, LEA, IADD3, LOP3, and a comparison that also combines predicates. FFMA changes results, so
// the decoder has made it already.
static bool can_absorb(const Lowering *lowering, const Item *reader, const Item *item) {
    uint32_t sm = lowering->gpu->gpu_compute_capability;
    bool adds = item_is(reader, "add|sub") && !item_is(reader, "cc|sat|atom|red|redux"),
         scales = item_is(item, "shl") && is_number(lowering, operand_of(item, 2));
    if (reader->has_absorbed || is_folded(reader) || reader->op_class > CLASS_F64) return false;
    if (type_is_float(item_type(item)) && !item_is(item, "setp")) return false;
    if (item_is(item, "cvt"))
        return item->op_class == CLASS_INT &&
               type_bits(item->instruction->opcode->types[1]) == 32 &&
               (adds || item_is(reader, "shl"));
    if (reader->op_class != CLASS_INT) return false;
    if (scales || (item_is(item, "mul") && !item_is(item, "hi")))
        return adds && (scales || type_bits(item_type(item)) < 64);
    if (item_is(item, "setp"))
        return is_logic(reader) && item->op_class == CLASS_INT && !works_on_pairs(lowering, item);
    if (sm < FIRST_SM_WITH_THREE_INPUTS || item->has_absorbed) return false;
    if (item_is(item, "add|sub|neg")) return adds && !item_is(item, "cc");
    return is_logic(item) &&
           (is_logic(reader) ||
            (sm >= FIRST_SM_WITH_WIDE_IMAD && item_is(reader, "setp") && item_is(reader, "eq|ne") &&
             is_number(lowering, operand_of(reader, 2)) && item_is(item, "and")));
}

// A product is made again by each of its readers; anything else only by one.
static bool absorb(Lowering *lowering, const Item *item, const Value *result) {
    bool is_repeated = item_is(item, "mul|shl|cvt");
    if (result->readers.count > (is_repeated ? MOST_READERS : 1) || item->op_class > CLASS_F64)
        return false;
    FOR_EACH (reader, result->readers)
        if (!can_absorb(lowering, *reader, item) ||
            (!is_repeated &&
             lowering->flow.block_of[(*reader)->origin] != lowering->flow.block_of[item->origin]))
            return false;
    FOR_EACH (reader, result->readers) (*reader)->has_absorbed = true;
    return true;
}

static bool takes_nothing(Lowering *lowering, const Item *item) {
    const Operand *written = operand_of(item, 0);
    if (item->instruction->contraction == CONTRACTED_PRODUCT) return true;
    if (item->writes.count && lowering->values[*item->writes.items].is_constant) return true;
    if (is_dead(lowering, item) || only_renames(lowering, item) || is_modifier(item)) return true;
    if (writer_of(lowering, written) != item || item->writes.count != 1) return false;
    const Value *result = value_of(lowering, written);
    return is_address_offset(lowering, item, result) || absorb(lowering, item, result);
}

void fold(Lowering *lowering) {
    FOR_ITEMS(item, lowering)
    if (takes_nothing(lowering, item)) item->recipe = FOLDED;
}
