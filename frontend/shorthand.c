// Operands that stand for instructions of their own, such as `%r1+4` and `array[%r1]`. ptxas emits
// those instructions too.
#include "frontend/parser.h"

#include <stdio.h>
#include <string.h>

static void add_sequel_now(Parser *parser, Operand guard, Sequel sequel) {
    uint32_t count = 0;
    while (count < COUNT_OF(sequel.operands) && sequel.operands[count].kind) count++;
    add_instruction(parser, guard, sequel.spelling, sequel.operands->place,
                    (Operands){sequel.operands, count, count});
}

Sequel sequel_of(Parser *parser, const char *stem, const char *end, Operand d, Operand a,
                 Operand b) {
    char text[48];
    int length = snprintf(text, sizeof text, "%s%s", stem, end);
    return (Sequel){name_intern(parser, text, (size_t)length), {d, a, b}};
}

void add_now(Parser *parser, Sequel sequel) { add_sequel_now(parser, (Operand){0}, sequel); }

void add_sequels(Parser *parser, Operand guard, uint32_t first) {
    for (uint32_t i = first; i < parser->sequels.count; i++)
        add_sequel_now(parser, guard, parser->sequels.items[i]);
    parser->sequels.count = first;
}

static Operand computed(Parser *parser, const char *stem, Type type, Type result, Operand a,
                        Operand b) {
    Operand d = {OPERAND_REGISTER, result, .index = new_register(parser, result), .place = a.place};
    add_now(parser, sequel_of(parser, stem, type_info[type].name, d, a, b));
    return d;
}

static Type unsigned_like(Type type) { return type_of(KIND_UNSIGNED, type_bits(type)); }

Operand in_register(Parser *parser, Operand operand, Type type) {
    bool negated = operand.negated;
    operand.negated = false;
    if (type != TYPE_PRED) type = type_of(KIND_BITS, type_bits(type));
    operand = computed(parser, "mov.", type, type, operand, (Operand){0});
    operand.negated = negated;
    return operand;
}

Operand with_constant_added(Parser *parser, Operand operand) {
    Operand constant = number(OPERAND_UNSIGNED, operand.value, operand.place);
    Type held = register_type(parser, &operand);
    operand.value = 0;
    if (!type_is_float(held) && type_bits(held) >= 16)
        return computed(parser, "add.", unsigned_like(held), held, operand, constant);
    reject(parser, &operand, "a constant cannot be added to a .%s register", type_info[held].name);
    return operand;
}

Operand as_word(Parser *parser, Operand operand) {
    Type held = register_type(parser, &operand);
    if (type_bits(held) == 32) return operand;
    return computed(parser, "cvt.u32.", unsigned_like(held), TYPE_B32, operand, (Operand){0});
}

// As in ptxas, the distance from the first element has 32 bits and no sign.
Operand element_address(Parser *parser, Operand element, Type type, bool is_generic) {
    const Symbol *array = element.symbol;
    Operand index = {OPERAND_REGISTER, .index = element.index - 1, .place = element.place},
            start = {OPERAND_SYMBOL, .symbol = array, .place = element.place};
    Operand bytes = computed(parser, "mul.lo.", TYPE_U32, TYPE_B32, index,
                             number(OPERAND_UNSIGNED, type_bytes(array->type), element.place));
    type = unsigned_like(type);
    char stem[16];
    snprintf(stem, sizeof stem, is_generic ? "cvta.%s." : "mov.", space_names[array->space]);
    start = computed(parser, stem, type, type, start, (Operand){0});
    snprintf(stem, sizeof stem, "cvt.%s.", type_info[type].name);
    return computed(parser, "add.", type, type, start,
                    computed(parser, stem, TYPE_U32, type, bytes, (Operand){0}));
}

Operand low_half(Parser *parser, Operand wide, Type type, bool is_written) {
    Operand low = wide.items[0], high = wide.items[1];
    if (is_written)
        LIST_ADD(parser->scratch, parser->sequels,
                 sequel_of(parser, "shr.", type_is_signed(type) ? "s64" : "u64", high, low,
                           number(OPERAND_UNSIGNED, 64, wide.place)));
    return low;
}
