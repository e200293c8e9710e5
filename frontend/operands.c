// Resolves the names in an operand, and checks it against its rule in the instruction table.
#include "frontend/parser.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void reject(Parser *parser, Operand *operand, const char *format, ...) {
    Failure text = {0};
    va_list arguments;
    va_start(arguments, format);
    failure_add_list(&text, format, arguments);
    va_end(arguments);
    if (operand->kind != OPERAND_INVALID) report(parser, operand->place, "%s", text.message);
    operand->kind = OPERAND_INVALID;
}

static bool is_group(const Operand *operand) {
    return operand->kind >= OPERAND_ADDRESS && operand->kind <= OPERAND_LIST;
}

// 0 to 3 for .x to .w, or for .r to .a.
static int component_of(const char *suffix) {
    const char *letters = "xyzwrgba", *found = strchr(letters, suffix[1]);
    return found && suffix[1] && !suffix[2] ? (int)(found - letters) % 4 : -1;
}

// Makes `count` operands like `first`, with successive registers or components.
static Operand spread(Parser *parser, Operand first, uint32_t count, bool is_static) {
    Operand items[4];
    for (uint32_t i = 0; i < count; i++) {
        items[i] = first;
        if (first.kind != OPERAND_REGISTER)
            items[i].value += i;
        else
            items[i].index = is_static ? static_register(parser, first.index + i) : first.index + i;
    }
    if (count == 1) return *items;
    Operand all = group(parser, OPERAND_VECTOR, (Operands){items, count, count}, first.place);
    all.parenthesized = first.parenthesized;
    all.is_one_register = first.kind == OPERAND_REGISTER;
    if (first.has_offset) reject(parser, &all, "a constant cannot be added to a vector");
    return all;
}

static void resolve_register(Parser *parser, Operand *operand, const Symbol *symbol,
                             const char *suffix) {
    uint32_t count = symbol->type == TYPE_B128 ? 2 : MIN(symbol->vector, 4);
    int component = suffix ? component_of(suffix) : 0;
    bool selects = suffix && (suffix[1] == 'b' || suffix[1] == 'h') && suffix[2];
    if (selects) {
        component = 0;
    } else if (suffix && (component < 0 || component >= symbol->vector || symbol->vector == 1)) {
        reject(parser, operand, "'%s' has no component %s", symbol->name, suffix);
        return;
    }
    operand->kind = OPERAND_REGISTER;
    operand->selector = selects ? suffix + 1 : NULL;
    operand->index = symbol->index + (uint32_t)component;
    *operand = spread(parser, *operand, suffix ? 1 : count, symbol->is_static);
}

static void resolve_special(Parser *parser, Operand *operand, const Name *name,
                            const char *suffix) {
    SpecialInfo info;
    if (!special_named(name->text, &info)) {
        reject(parser, operand, "'%s' is not declared", name->text);
        return;
    }
    int component = suffix ? component_of(suffix) : 0;
    if (suffix && (component < 0 || !info.has_components)) {
        reject(parser, operand, "'%s' has no component %s", name->text, suffix);
        return;
    }
    if (info.special == SPECIAL_ENVREG)
        component = (int)strtol(name->text + strlen("%envreg"), NULL, 10);
    Operand special = {.kind = OPERAND_SPECIAL,
                       .type = info.type,
                       .negated = operand->negated,
                       .index = info.special,
                       .place = operand->place,
                       .value = (uint64_t)component};
    Operand written = *operand;
    *operand = spread(parser, special, info.has_components && !suffix ? 4 : 1, false);
    if (!written.has_offset) return;
    *operand = in_register(parser, *operand, info.type);
    operand->value = written.value;
    *operand = with_constant_added(parser, *operand);
}

void resolve_names(Parser *parser, Operand *operand) {
    for (uint32_t i = 0; is_group(operand) && i < operand->index; i++)
        resolve_names(parser, &operand->items[i]);
    if (operand->kind != OPERAND_NAME) return;

    Name *name = operand->name;
    const char *suffix = memchr(name->text, '.', name->length);
    if (suffix) name = name_intern(parser, name->text, (size_t)(suffix - name->text));
    const Symbol *symbol = name_lookup(parser, name);
    if (operand->generic || operand->mask_byte) {
        reject(parser, operand, "generic() and masks belong in initialisers");
    } else if (!symbol && !operand->indexed) {
        resolve_special(parser, operand, name, suffix);
    } else if (!symbol) {
        reject(parser, operand, "'%s' is not a declared array", name->text);
    } else if (symbol->kind == SYMBOL_REGISTER && !operand->indexed) {
        resolve_register(parser, operand, symbol, suffix);
    } else if (suffix || (operand->indexed && !symbol->is_array)) {
        reject(parser, operand, "'%s' has no elements", symbol->name);
    } else {
        // ptxas counts scalars, even in an array of vectors.
        if (operand->indexed) operand->value *= type_bytes(symbol->type);
        operand->kind = OPERAND_SYMBOL;
        operand->symbol = symbol;
    }
}

// Sections 6.1 and 9.4.1 of the ISA.
static bool is_compatible(Type have, Type want, bool relaxed) {
    if (type_bits(have) < type_bits(want) || (type_bits(have) > type_bits(want) && !relaxed))
        return false;
    if (type_info[have].kind == KIND_BITS || type_info[want].kind == KIND_BITS) return true;
    return have == want || ((!type_is_float(have) || have == TYPE_F16X2) && !type_is_float(want));
}

void check_scalar(Parser *parser, Operand *operand, Type type, bool is_written, bool relaxed) {
    operand->is_written = is_written;
    if (operand->minus || (operand->negated && (type != TYPE_PRED || is_written))) {
        reject(parser, operand, "this operand cannot be negated");
    } else if (operand->kind == OPERAND_REGISTER) {
        Type have = register_type(parser, operand);
        if (operand->value && is_written)
            reject(parser, operand, "a result needs a register alone");
        else if (operand->selector)
            reject(parser, operand, "this operand cannot select .%s", operand->selector);
        else if (!is_compatible(have, type, relaxed))
            reject(parser, operand, "this register is .%s, and the instruction needs .%s",
                   type_info[have].name, type_info[type].name);
        else if (operand->value)
            *operand = with_constant_added(parser, *operand);
    } else if (is_literal(operand) && !is_written) {
        if (!constant_to_type(parser, operand, type)) operand->kind = OPERAND_INVALID;
    } else {
        reject(parser, operand, "expected a .%s register%s", type_info[type].name,
               is_written ? "" : " or constant");
    }
    operand->type = type;
}

static void check_special(Parser *parser, Operand *operand, Type type, bool is_read_in_place) {
    // Old PTX reads the low bits of the registers that have since grown.
    if (!is_compatible(operand->type, type, type != TYPE_PRED))
        reject(parser, operand, "this special register is .%s, and the instruction needs .%s",
               type_info[operand->type].name, type_info[type].name);
    else if (!is_read_in_place)
        *operand = in_register(parser, *operand, operand->type);
    operand->type = type;
}

static void check_symbol_address(Parser *parser, const Opcode *opcode, Operand *operand,
                                 Type type) {
    const Symbol *symbol = operand->symbol;
    unsigned needed = symbol->space == SPACE_GLOBAL ? 64 : symbol->function ? 32 : 16;
    if (symbol->kind != SYMBOL_VARIABLE && symbol->kind != SYMBOL_FUNCTION)
        reject(parser, operand, "'%s' has no address", symbol->name);
    else if (type_is_float(type) || type_bits(type) < needed || operand->negated || operand->minus)
        reject(parser, operand, "the address of '%s' needs a %u-bit integer", symbol->name, needed);
    else if (opcode->space && opcode->space != symbol->space && !symbol_is_on_stack(symbol))
        reject(parser, operand, "'%s' is not in the .%s space", symbol->name,
               space_names[opcode->space]);
    else if (symbol->function)
        symbol->function->address_taken = true;
    else if (operand->index)
        *operand = element_address(parser, *operand, type, false);
    operand->type = type;
}

static const char *selector_pattern(const Opcode *opcode, bool is_written) {
    char ways = opcode->text[strcspn(opcode->text, ".") - 1];
    if (ways == '2') return is_written ? "h@(0|1|10)" : "h[0-3][0-3]";
    if (ways == '4') return is_written ? "b?(3)?(2)?(1)?(0)" : "b[0-7][0-7][0-7][0-7]";
    return "@(b[0-3]|h[01])";
}

static void check_video(Parser *parser, const Opcode *opcode, const OperandRule *rule,
                        Operand *operand) {
    bool is_written = rule->role == ROLE_DESTINATION;
    Operand plain = *operand;
    plain.minus &= !rule->negatable;
    if (rule->may_select && plain.selector &&
        !fnmatch(selector_pattern(opcode, is_written), plain.selector, FNM_EXTMATCH))
        plain.selector = NULL;
    if (rule->must_select && !operand->selector)
        reject(parser, &plain, "a merge needs a selector such as .b0 here");
    check_scalar(parser, &plain, rule->type, is_written, false);
    operand->kind = plain.kind;
    operand->index = plain.index;
    operand->type = plain.type;
    operand->is_written = is_written;
}

static void check_element(Parser *parser, const Opcode *opcode, const OperandRule *rule,
                          Operand *operand, Type type, bool is_part) {
    bool is_written = rule->role == ROLE_DESTINATION, moves = opcode->form->op_class == CLASS_MOVE;
    if (operand->kind == OPERAND_SINK && is_written && (is_part || rule->may_sink)) {
        operand->type = type;
        operand->is_written = true;
    } else if (rule->must_sink) {
        reject(parser, operand, "this form gives no result; expected _");
    } else if (operand->kind == OPERAND_REGISTER && (rule->may_select || rule->negatable)) {
        check_video(parser, opcode, rule, operand);
    } else if (operand->kind == OPERAND_SPECIAL && !is_written && (rule->special || is_part)) {
        bool is_clock = special_is_time((Special)operand->index);
        check_special(parser, operand, type, rule->special && (!is_clock || (moves && !is_part)));
    } else if (operand->kind == OPERAND_SPECIAL && !is_written) {
        reject(parser, operand, "only mov and cvt can read a special register");
    } else if (operand->kind == OPERAND_SYMBOL && !is_written && !is_part && moves) {
        check_symbol_address(parser, opcode, operand, type);
    } else if (operand->kind == OPERAND_SYMBOL && !is_written && type_bits(type) >= 16 &&
               (operand->has_offset || operand->symbol->function)) {
        *operand = in_register(parser, *operand, type);
    } else if (operand->kind == OPERAND_REGISTER && is_part && type != TYPE_PRED &&
               type_bits(register_type(parser, operand)) == type_bits(type)) {
        // In a vector, ptxas looks only at widths.
        check_scalar(parser, operand, register_type(parser, operand), is_written, false);
        operand->type = type;
    } else {
        check_scalar(parser, operand, type, is_written, rule->relaxed);
    }
}

void check_data(Parser *parser, const Opcode *opcode, const OperandRule *rule, Operand *operand) {
    if (operand->kind == OPERAND_VECTOR && operand->index == 1) *operand = operand->items[0];
    Type type = rule->type;
    if (type == TYPE_B128 && is_integer(operand))
        *operand =
            group(parser, OPERAND_VECTOR,
                  (Operands){(Operand[]){*operand, {OPERAND_UNSIGNED}}, 2, 2}, operand->place);
    if (rule->relaxed && rule->elements == 1 && type != TYPE_B128 && operand->is_one_register &&
        operand->kind == OPERAND_VECTOR && register_type(parser, operand->items) == TYPE_B64)
        *operand = low_half(parser, *operand, type, rule->role == ROLE_DESTINATION);
    uint32_t have = operand->kind == OPERAND_VECTOR ? operand->index : 1, want = rule->elements;
    if (rule->packable && (have == 2 || have == 4) && type_bits(type) / have >= 8) {
        want = have;
        type = type_of(KIND_BITS, type_bits(type) / have);
    } else if (type == TYPE_B128) {
        if (want > 1) reject(parser, operand, "a vector cannot have .b128 elements");
        want *= 2;
        type = TYPE_B64;
    }
    if (have != want && want == 1) {
        reject(parser, operand, "expected one .%s value, not a vector", type_info[type].name);
    } else if (have != want) {
        reject(parser, operand, "expected a vector of %u .%s elements", want, type_info[type].name);
    } else if (want == 1) {
        check_element(parser, opcode, rule, operand, type, false);
    } else {
        for (uint32_t i = 0; i < have; i++)
            check_element(parser, opcode, rule, &operand->items[i], type, true);
    }
}

// A destination that may be paired always ends in a predicate, or in a sink for one.
static void check_pair(Parser *parser, const Opcode *opcode, const OperandRule *rule,
                       Operand *operand) {
    if (operand->kind != OPERAND_PAIR) {
        if (rule->must_pair)
            reject(parser, operand, "expected a destination and a predicate, as in d|p");
        Operand both[] = {*operand, {.kind = OPERAND_SINK, .place = operand->place}};
        *operand = group(parser, OPERAND_PAIR, (Operands){both, 2, 2}, operand->place);
    }
    check_data(parser, opcode, rule, &operand->items[0]);
    check_element(parser, opcode, rule, &operand->items[1], TYPE_PRED, true);
    const Operand *data = &operand->items[0];
    if (data->kind != OPERAND_VECTOR) return;
    Operands all = {0};
    for (uint32_t i = 0; i < data->index; i++) LIST_ADD(parser->scratch, all, data->items[i]);
    LIST_ADD(parser->scratch, all, operand->items[1]);
    *operand = group(parser, OPERAND_VECTOR, all, operand->place);
}

static bool is_listed(const char *values, int64_t value) {
    for (char *at = (char *)values;; at++) {
        if (strtol(at, &at, 10) == value) return true;
        if (*at != '|') return false;
    }
}

static void check_immediate(Parser *parser, const OperandRule *rule, Operand *operand) {
    if (!is_integer(operand))
        reject(parser, operand, "expected an integer constant");
    else if (rule->values && !is_listed(rule->values, (int64_t)operand->value))
        reject(parser, operand, "expected one of %.*s", (int)strcspn(rule->values, " "),
               rule->values);
    else
        check_scalar(parser, operand, rule->type, false, false);
}

void check_operand(Parser *parser, const Opcode *opcode, const OperandRule *rule,
                   Operand *operand) {
    if (rule->role == ROLE_LABEL) {
        if (operand->kind == OPERAND_NAME && !operand->value && !operand->negated)
            label_use(parser, operand);
        else
            reject(parser, operand, "expected a label");
        return;
    }
    resolve_names(parser, operand);
    if (rule->role == ROLE_LABEL_LIST) {
        if (operand->kind != OPERAND_SYMBOL || operand->symbol->kind != SYMBOL_LABEL_LIST)
            reject(parser, operand, "expected the label of a .branchtargets list");
    } else if (rule->role == ROLE_ADDRESS) {
        check_address(parser, opcode, rule, operand);
    } else if (rule->role == ROLE_POINTER) {
        check_pointer(parser, opcode, rule, operand);
    } else if (rule->role == ROLE_OBJECT) {
        check_object(parser, opcode, rule, operand);
    } else if (rule->role == ROLE_IMMEDIATE) {
        check_immediate(parser, rule, operand);
    } else if (rule->paired) {
        check_pair(parser, opcode, rule, operand);
    } else {
        check_data(parser, opcode, rule, operand);
    }
}
