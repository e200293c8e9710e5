#include "ptx/passes/values.h"

#include "ptx/float/softfloat.h"

static OpClass class_of(const Instruction *instruction) {
    return instruction->opcode->form->op_class;
}

static const Instruction *instruction_at(const Values *values, uint32_t position) {
    return &values->function->instructions.items[position];
}

static bool is_float_arithmetic(const Instruction *instruction, const char *names) {
    OpClass op_class = class_of(instruction);
    return (op_class == CLASS_F16 || op_class == CLASS_F32 || op_class == CLASS_F64) &&
           opcode_has(instruction->opcode, names);
}

bool is_unrounded(const Instruction *instruction, const char *names) {
    return instruction->operand_count == 3 && is_float_arithmetic(instruction, names) &&
           !opcode_has(instruction->opcode, "rn|rz|rm|rp");
}

bool have_same_format(const Instruction *a, const Instruction *b) {
    return a->opcode->types[0] == b->opcode->types[0] &&
           opcode_has(a->opcode, "ftz") == opcode_has(b->opcode, "ftz");
}

KnownValue values_of(const Values *values, uint32_t position, const Operand *operand) {
    const RegisterReference *reference = webs_find(&values->webs, position, operand);
    if (reference) return values->by_web[reference->web];
    bool is_literal = operand->kind == OPERAND_CONSTANT;
    bool is_known = is_literal || operand->kind == OPERAND_ABSENT ||
                    (operand->kind == OPERAND_SYMBOL && !symbol_is_on_stack(operand->symbol));
    return (KnownValue){.source = NO_POSITION,
                        .constancy = is_known ? VALUE_KNOWN : VALUE_VARIES,
                        .literal = is_literal ? operand : NULL};
}

// 1 or -1 for a literal with that value, or else 0.
static int unit_sign(const Values *values, uint32_t position, const Operand *factor) {
    const Operand *literal = values_of(values, position, factor).literal;
    if (!literal || type_info[factor->type].elements != 1) return 0;
    Format format = format_of(factor->type);
    if (soft_magnitude(format, literal->value) != format_one(format)) return 0;
    return literal->value & format_sign(format) ? -1 : 1;
}

// ptxas folds products of f32 and f64 that it can work out, and makes moves of those with a unit.
uint32_t values_product(const Values *values, uint32_t web) {
    const RegisterReference *definition =
        web == NO_POSITION ? NULL : web_definition(&values->webs, web);
    if (!definition) return NO_POSITION;
    uint32_t position = definition->position;
    const Instruction *mul = instruction_at(values, position);
    if (!is_unrounded(mul, "mul") || opcode_has(mul->opcode, "sat") ||
        (class_of(mul) != CLASS_F16 && values->by_web[web].constancy == VALUE_KNOWN) ||
        unit_sign(values, position, &mul->operands[1]) ||
        unit_sign(values, position, &mul->operands[2]))
        return NO_POSITION;
    return position;
}

// The source must hold its value for as long as the copy does, so it must have one definition.
static void note_copy(Values *values, uint32_t position, const Operand *result, KnownValue source) {
    const RegisterReference *write = webs_find(&values->webs, position, result);
    if (!write || web_definition(&values->webs, write->web) != write) return;
    if (source.source == NO_POSITION || !web_definition(&values->webs, source.source))
        source.source = write->web;
    values->by_web[write->web] = source;
}

// The `mov` that defines a value, or NO_POSITION.
static uint32_t defining_move(const Values *values, KnownValue value) {
    const RegisterReference *definition =
        value.source == NO_POSITION ? NULL : web_definition(&values->webs, value.source);
    return definition && opcode_has(instruction_at(values, definition->position)->opcode, "mov")
               ? definition->position
               : NO_POSITION;
}

static bool is_vector_of(const Operand *operand, uint32_t elements) {
    return operand->kind == OPERAND_VECTOR && operand->index == elements;
}

// Unpacking what was packed gives back the elements.
static void follow_unpack(Values *values, uint32_t position, const Operand *operands) {
    uint32_t pack = defining_move(values, values_of(values, position, &operands[1]));
    if (pack == NO_POSITION) return;
    const Operand *whole = instruction_at(values, pack)->operands, *packed = whole + 1;
    if (whole->kind == OPERAND_VECTOR) return;
    for (uint32_t i = 0; is_vector_of(packed, operands[0].index) && i < packed->index; i++)
        note_copy(values, position, &operands[0].items[i],
                  values_of(values, pack, &packed->items[i]));
}

// Packing what was unpacked, in the same order, gives back the whole.
static void follow_pack(Values *values, uint32_t position, const Operand *operands) {
    uint32_t unpack = defining_move(values, values_of(values, position, operands[1].items));
    if (unpack == NO_POSITION) return;
    const Operand *unpacked = instruction_at(values, unpack)->operands;
    if (!is_vector_of(unpacked, operands[1].index) || unpacked[1].kind == OPERAND_VECTOR) return;
    for (uint32_t i = 0; i < unpacked->index; i++) {
        const RegisterReference *element = webs_find(&values->webs, unpack, &unpacked->items[i]);
        if (!element || element->web != values_of(values, position, &operands[1].items[i]).source)
            return;
    }
    note_copy(values, position, operands, values_of(values, unpack, &unpacked[1]));
}

static void follow_move(Values *values, uint32_t position) {
    const Operand *operands = instruction_at(values, position)->operands;
    bool unpacks = operands[0].kind == OPERAND_VECTOR, packs = operands[1].kind == OPERAND_VECTOR;
    if (!packs && !unpacks)
        note_copy(values, position, operands, values_of(values, position, &operands[1]));
    else if (!packs)
        follow_unpack(values, position, operands);
    else if (!unpacks)
        follow_pack(values, position, operands);
    else
        for (uint32_t i = 0; is_vector_of(operands, operands[1].index) && i < operands->index; i++)
            note_copy(values, position, &operands[0].items[i],
                      values_of(values, position, &operands[1].items[i]));
}

// For an instruction that gives `operand` again, perhaps with the other sign.
static void follow_product(Values *values, uint32_t position, const Operand *operand,
                           bool negates) {
    const Instruction *instruction = instruction_at(values, position);
    KnownValue value = values_of(values, position, operand);
    uint32_t product = values_product(values, value.source);
    if (product == NO_POSITION) return;
    const Instruction *mul = instruction_at(values, product);
    Type type = instruction->opcode->types[0];
    if (type != mul->opcode->types[0] || type == TYPE_BF16X2) return;
    if (opcode_has(instruction->opcode, "ftz") &&
        (type != TYPE_F32 || !have_same_format(instruction, mul)))
        return;
    value.is_negated ^= negates;
    note_copy(values, position, instruction->operands, value);
}

static void follow_copies(Values *values, uint32_t position) {
    const Instruction *instruction = instruction_at(values, position);
    const Operand *operands = instruction->operands;
    if (class_of(instruction) == CLASS_MOVE && opcode_has(instruction->opcode, "mov")) {
        follow_move(values, position);
    } else if (is_float_arithmetic(instruction, "neg")) {
        follow_product(values, position, &operands[1], true);
    } else if (is_unrounded(instruction, "mul") && !opcode_has(instruction->opcode, "sat")) {
        for (unsigned factor = 1; factor <= 2; factor++) {
            int sign = unit_sign(values, position, &operands[factor]);
            if (sign) follow_product(values, position, &operands[3 - factor], sign < 0);
        }
    }
}

static Constancy least_constancy(const Values *values, uint32_t position, const Operand *operands,
                                 uint32_t count) {
    Constancy least = VALUE_KNOWN;
    for (const Operand *operand = operands; least && operand < operands + count; operand++) {
        Constancy own = operand->kind >= OPERAND_ADDRESS
                            ? least_constancy(values, position, operand->items, operand->index)
                            : values_of(values, position, operand).constancy;
        least = MIN(least, own);
    }
    return least;
}

// A value in the constant bank stays an operand from there through what machine instructions can do
// to their operands.
static Constancy constancy_of_result(const Values *values, uint32_t position) {
    const Instruction *instruction = instruction_at(values, position);
    const Opcode *opcode = instruction->opcode;
    bool loads_constant = class_of(instruction) == CLASS_LOAD &&
                          (opcode->space == SPACE_CONST || opcode->space == SPACE_PARAM);
    if (!loads_constant && class_of(instruction) > CLASS_CONVERT) return VALUE_VARIES;
    Constancy sources = least_constancy(values, position, instruction->operands + 1,
                                        instruction->operand_count - 1);
    if (loads_constant) return sources == VALUE_KNOWN ? VALUE_IN_CONSTANT_BANK : VALUE_VARIES;
    if (sources != VALUE_IN_CONSTANT_BANK) return sources;
    bool is_modifier = opcode_has(opcode, "mov") || is_float_arithmetic(instruction, "neg|abs");
    return is_modifier ? sources : VALUE_VARIES;
}

static void propagate(Values *values, uint32_t position) {
    bool defines = false;
    FOR_REFERENCES (reference, &values->webs, position) {
        if (web_definition(&values->webs, reference->web) != reference) continue;
        values->by_web[reference->web].constancy = constancy_of_result(values, position);
        defines = true;
    }
    if (defines) follow_copies(values, position);
}

static void make_live(Arena *arena, Values *values, uint32_t position, Indices *pending) {
    if (!values->is_live[position]) LIST_ADD(arena, *pending, position);
    values->is_live[position] = true;
}

static void count_reads(Arena *arena, Values *values) {
    uint32_t count = values->function->instructions.count;
    Indices pending = {0};
    for (uint32_t i = 0; i <= count; i++)
        if (i == count || class_of(instruction_at(values, i)) > CLASS_CONVERT)
            make_live(arena, values, i, &pending);
    while (pending.count) {
        uint32_t position = pending.items[--pending.count];
        FOR_REFERENCES (reference, &values->webs, position) {
            uint32_t source = values->by_web[reference->web].source;
            if (reference->is_write || values->by_web[source].reads++) continue;
            for (const RegisterReference *write = values->webs.all[source].writes; write;
                 write = write->next_write)
                make_live(arena, values, write->position, &pending);
        }
    }
}

Values values_find(Arena *arena, const Function *function) {
    Values values = {.function = function, .webs = webs_build(arena, function)};
    values.by_web = NEW_ARRAY(arena, KnownValue, values.webs.count);
    values.is_live = NEW_ARRAY(arena, bool, function->instructions.count + 1);
    for (uint32_t web = 0; web < values.webs.count; web++) values.by_web[web].source = web;
    // In this order a definition comes before its reads.
    FOR_EACH (number, values.webs.order) {
        const BasicBlock *block = &values.webs.flow.blocks.items[*number];
        for (uint32_t i = block->first; i < block->end; i++) propagate(&values, i);
    }
    count_reads(arena, &values);
    return values;
}
