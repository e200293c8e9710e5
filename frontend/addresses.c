// Checks the operands that stand in square brackets.
#include "frontend/parser.h"

static void check_base(Parser *parser, Space space, Operand *base) {
    if (base->negated || base->minus || (base->kind == OPERAND_REGISTER && base->selector)) {
        reject(parser, base, "expected an address such as [%%rd1+4]");
    } else if (base->kind == OPERAND_REGISTER) {
        base->type = register_type(parser, base);
        unsigned needed = space == SPACE_GENERIC || space == SPACE_GLOBAL ? 64 : 8;
        if (!parser->header.has_address_size && type_bits(base->type) < needed)
            give_up(parser, base->place, "Heddle runs only modules with 64-bit pointers");
        if (type_is_float(base->type) || type_bits(base->type) < needed)
            reject(parser, base, "a %s address needs an integer register%s", space_names[space],
                   needed == 64 ? " of 64 bits" : "");
        else if (type_bits(base->type) < 32)
            *base = as_word(parser, *base);
    } else if (base->kind == OPERAND_SYMBOL && base->symbol->kind == SYMBOL_VARIABLE) {
        base->type = TYPE_U64;
        if (space && space != base->symbol->space)
            reject(parser, base, "'%s' is in the .%s space, not .%s", base->symbol->name,
                   space_names[base->symbol->space], space_names[space]);
        else if (base->index)
            *base = element_address(parser, *base, TYPE_U64, !space);
    } else if (is_integer(base)) {
        constant_to_type(parser, base, base->type = TYPE_U64);
    } else {
        reject(parser, base, "expected a register, a variable or a number as the address");
    }
}

// Moves the constant from the base to the whole. False if it is not an address of so many parts.
static bool split(Parser *parser, Space space, Operand *operand, uint32_t least, uint32_t most) {
    if (operand->kind == OPERAND_SYMBOL && operand->indexed)
        *operand = group(parser, OPERAND_ADDRESS, (Operands){operand, 1, 1}, operand->place);
    if (operand->kind != OPERAND_ADDRESS || operand->index < least || operand->index > most) {
        reject(parser, operand, "expected %s",
               least > 1 ? "an object and its coordinates, such as [%rd1, {%r1, %r2}]"
                         : "an address such as [%rd1+4]");
        return false;
    }
    operand->value = operand->items[0].value;
    operand->items[0].value = 0;
    check_base(parser, space, &operand->items[0]);
    return true;
}

void check_address(Parser *parser, const Opcode *opcode, const OperandRule *rule,
                   Operand *operand) {
    if (!split(parser, rule->space, operand, 1, 1)) return;
    Operand *base = &operand->items[0];
    OpClass kind = opcode->form->op_class;
    if (kind == CLASS_STORE && rule->space == SPACE_PARAM && base->kind == OPERAND_REGISTER &&
        parser->function->is_kernel)
        reject(parser, base, "a kernel's parameters are read-only");
    if (base->kind == OPERAND_SYMBOL && (kind == CLASS_STORE || kind == CLASS_ATOMIC) &&
        (base->symbol->is_kernel_parameter || base->symbol->space == SPACE_CONST))
        reject(parser, base, "'%s' is read-only", base->symbol->name);
}

static Operands base_and_offset(Parser *parser, Operand *address) {
    Operand *base = &address->items[0];
    if (base->kind == OPERAND_SYMBOL && symbol_is_on_stack(base->symbol))
        reject(parser, base, "this instruction cannot reach a thread's own memory");
    Operands parts = {0};
    LIST_ADD(parser->scratch, parts, *base);
    LIST_ADD(parser->scratch, parts,
             (Operand){OPERAND_CONSTANT, TYPE_U64, .value = address->value});
    return parts;
}

void check_pointer(Parser *parser, UNUSED const Opcode *opcode, const OperandRule *rule,
                   Operand *operand) {
    if (split(parser, rule->space, operand, 1, 1))
        *operand = group(parser, OPERAND_VECTOR, base_and_offset(parser, operand), operand->place);
}

void check_object(Parser *parser, const Opcode *opcode, const OperandRule *rule, Operand *operand) {
    bool samples = opcode_has(opcode, "tex|tld4");
    if (!split(parser, SPACE_GENERIC, operand, 2, 2u + samples)) return;
    Operands parts = base_and_offset(parser, operand);
    Operand sampler = {0}, *coordinates = &operand->items[operand->index - 1];
    if (operand->index == 3)
        sampler = operand->items[1], check_base(parser, SPACE_GENERIC, &sampler);
    LIST_ADD(parser->scratch, parts, sampler);

    OperandRule each = {ROLE_SOURCE, rule->type, rule->elements};
    // Old PTX gives four coordinates whatever the geometry.
    if (opcode->form->op_class == CLASS_TEXTURE && coordinates->kind == OPERAND_VECTOR &&
        (coordinates->index == 2 || coordinates->index == 4))
        each.elements = (uint8_t)MAX(each.elements, coordinates->index);
    check_data(parser, opcode, &each, coordinates);
    if (coordinates->kind != OPERAND_VECTOR) LIST_ADD(parser->scratch, parts, *coordinates);
    for (uint32_t i = 0; coordinates->kind == OPERAND_VECTOR && i < coordinates->index; i++)
        LIST_ADD(parser->scratch, parts, coordinates->items[i]);
    *operand = group(parser, OPERAND_VECTOR, parts, operand->place);
}
