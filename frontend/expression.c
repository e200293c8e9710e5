// Constant expressions, by the rules of section 4.5 of the ISA. A name passes through the few
// operators that operands use: `!p`, `d|p`, `array+4`.
#include "frontend/parser.h"

#include "frontend/grammar.h"
#include "ptx/float/host.h"
#include "ptx/float/softfloat.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static Operand invalid(Parser *parser, const Operand *cause, const char *message) {
    if (cause->kind != OPERAND_INVALID) report(parser, cause->place, "%s", message);
    return number(OPERAND_INVALID, 0, cause->place);
}

static bool is_plain_name(const Operand *operand) {
    return operand->kind == OPERAND_NAME && !operand->negated && !operand->minus &&
           !operand->indexed && !operand->mask_byte;
}

Operand literal_integer(Parser *parser, const char *digits, int base, Place place) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(digits, &end, base);
    if (errno)
        report(parser, place, "this integer does not fit in 64 bits");
    else if (*end && *end != 'U')
        report(parser, place, "'%c' is not an octal digit", *end);
    return number(*end == 'U' || value > INT64_MAX ? OPERAND_UNSIGNED : OPERAND_SIGNED, value,
                  place);
}

Operand fold_unary(Parser *parser, int operation, Operand a, Place place) {
    if (is_plain_name(&a) && (operation == '!' || operation == '-')) {
        a.negated = operation == '!';
        a.minus = operation == '-';
        return a;
    }
    if (a.kind == OPERAND_F64 && (operation == '+' || operation == '-'))
        return number(a.kind, operation == '-' ? f64_bits(-f64_value(a.value)) : a.value, place);
    if (!is_integer(&a)) return invalid(parser, &a, "this operator needs an integer constant");
    switch (operation) {
    case '-': return number(a.kind, -a.value, place);
    case '!': return number(OPERAND_SIGNED, !a.value, place);
    case '~': return number(OPERAND_UNSIGNED, ~a.value, place);
    default: return a;
    }
}

static bool is_comparison(int operation) {
    return operation == '<' || operation == '>' || operation == TOKEN_AT_MOST ||
           operation == TOKEN_AT_LEAST || operation == TOKEN_EQUAL || operation == TOKEN_UNEQUAL;
}

static bool compare(int operation, bool less, bool equal, bool greater) {
    switch (operation) {
    case '<': return less;
    case '>': return greater;
    case TOKEN_AT_MOST: return less || equal;
    case TOKEN_AT_LEAST: return greater || equal;
    case TOKEN_EQUAL: return equal;
    default: return !equal;
    }
}

static Operand fold_floats(Parser *parser, int operation, Operand a, Operand b) {
    double x = f64_value(a.value), y = f64_value(b.value);
    if (is_comparison(operation))
        return number(OPERAND_SIGNED, compare(operation, (x < y), x == y, (x > y)), a.place);
    switch (operation) {
    case '+': return number(OPERAND_F64, f64_bits(x + y), a.place);
    case '-': return number(OPERAND_F64, f64_bits(x - y), a.place);
    case '*': return number(OPERAND_F64, f64_bits(x * y), a.place);
    case '/': return number(OPERAND_F64, f64_bits(x / y), a.place);
    default: return invalid(parser, &a, "this operator needs integer constants");
    }
}

static OperandKind usual_conversion(const Operand *a, const Operand *b) {
    return a->kind == OPERAND_UNSIGNED ? a->kind : b->kind;
}

static uint64_t quotient(uint64_t x, uint64_t y, bool is_signed) {
    if (!is_signed) return x / y;
    return y == UINT64_MAX ? -x : (uint64_t)((int64_t)x / (int64_t)y);
}

static uint64_t shifted_right(uint64_t x, uint64_t count, bool is_signed) {
    if (is_signed) return (uint64_t)((int64_t)x >> MIN(count, 63));
    return count < 64 ? x >> count : 0;
}

static Operand fold_integers(Parser *parser, int operation, Operand a, Operand b) {
    OperandKind kind = usual_conversion(&a, &b);
    uint64_t x = a.value, y = b.value;
    if (is_comparison(operation)) {
        bool less = kind == OPERAND_SIGNED ? (int64_t)x < (int64_t)y : x < y;
        return number(OPERAND_SIGNED, compare(operation, less, x == y, !less && x != y), a.place);
    }
    if ((operation == '/' || operation == '%') && !y)
        return invalid(parser, &b, "division by zero");
    switch (operation) {
    case '+': return number(kind, x + y, a.place);
    case '-': return number(kind, x - y, a.place);
    case '*': return number(kind, x * y, a.place);
    case '/': return number(kind, quotient(x, y, kind == OPERAND_SIGNED), a.place);
    case '%': return number(OPERAND_SIGNED, x % y, a.place);
    case '&': return number(kind, x & y, a.place);
    case '|': return number(kind, x | y, a.place);
    case '^': return number(kind, x ^ y, a.place);
    case TOKEN_SHIFT_LEFT: return number(a.kind, y < 64 ? x << y : 0, a.place);
    case TOKEN_SHIFT_RIGHT:
        return number(a.kind, shifted_right(x, y, a.kind == OPERAND_SIGNED), a.place);
    case TOKEN_BOTH: return number(OPERAND_SIGNED, x && y, a.place);
    default: return number(OPERAND_SIGNED, x || y, a.place);
    }
}

Operand fold_binary(Parser *parser, int operation, Operand a, Operand b) {
    if (is_integer(&a) && is_integer(&b)) return fold_integers(parser, operation, a, b);
    if (a.kind == OPERAND_F64 && b.kind == OPERAND_F64) return fold_floats(parser, operation, a, b);
    if (is_plain_name(&a) && is_integer(&b) && (operation == '+' || operation == '-')) {
        a.value += operation == '+' ? b.value : -b.value;
        a.has_offset = true;
        return a;
    }
    if (operation == '|' && !is_literal(&a) && !is_literal(&b))
        return group(parser, OPERAND_PAIR, (Operands){(Operand[]){a, b}, 2, 2}, a.place);
    return invalid(parser, b.kind == OPERAND_INVALID ? &b : &a,
                   "this operator needs two integer constants, or two floating-point ones");
}

Operand fold_choice(Parser *parser, Operand condition, Operand a, Operand b) {
    if (!is_integer(&condition))
        return invalid(parser, &condition, "'?' needs an integer constant");
    if (!(is_integer(&a) && is_integer(&b)) && (a.kind != OPERAND_F64 || b.kind != OPERAND_F64))
        return invalid(parser, &a, "the two choices must be constants of one kind");
    return number(usual_conversion(&a, &b), condition.value ? a.value : b.value, condition.place);
}

Operand fold_cast(Parser *parser, Type type, Operand a, Place place) {
    if (!is_integer(&a) || (type != TYPE_S64 && type != TYPE_U64))
        return invalid(parser, &a, "only an integer can be cast, and only to .s64 or .u64");
    return number(type == TYPE_S64 ? OPERAND_SIGNED : OPERAND_UNSIGNED, a.value, place);
}

// generic(name), and 0xff00(value), which takes one byte.
Operand fold_function(Parser *parser, Operand function, Operand argument) {
    if (function.kind == OPERAND_NAME) {
        if (strcmp(function.name->text, "generic") != 0 || !is_plain_name(&argument))
            return invalid(parser, &function, "expected generic(variable)");
        argument.generic = true;
        return argument;
    }
    unsigned byte = function.value ? lowest_bit(function.value) / 8 : 0;
    if (function.value != (uint64_t)0xff << 8 * byte)
        return invalid(parser, &function, "a mask must cover exactly one byte");
    if (is_integer(&argument))
        return number(OPERAND_UNSIGNED, argument.value >> 8 * byte & 0xff, function.place);
    if (!is_plain_name(&argument))
        return invalid(parser, &argument, "expected an integer or an address");
    argument.mask_byte = (uint8_t)(byte + 1);
    return argument;
}

Operand fold_index(Parser *parser, Operand array, Operand index) {
    array.indexed = true;
    if (is_integer(&index)) return array.value = index.value, array;
    bool is_in_body = parser->function && !parser->body.outer_function;
    if (is_in_body) resolve_names(parser, &index);
    if (!is_in_body || index.kind != OPERAND_REGISTER ||
        type_is_float(register_type(parser, &index)) || register_type(parser, &index) == TYPE_PRED)
        return invalid(parser, &index, "expected an integer as the index");
    check_scalar(parser, &index, register_type(parser, &index), false, false);
    if (index.kind == OPERAND_INVALID) return index;
    array.index = 1 + as_word(parser, index).index;
    return array;
}

Operand group(Parser *parser, OperandKind kind, Operands items, Place place) {
    Operand result = {.kind = kind, .index = items.count, .place = place};
    result.items = NEW_ARRAY(parser->arena, Operand, items.count);
    for (uint32_t i = 0; i < items.count; i++) {
        // Nothing in PTX nests deeper than a vector in an address, which bounds every recursion.
        OperandKind inner = items.items[i].kind;
        bool nests = inner == OPERAND_PAIR || inner == OPERAND_LIST;
        result.items[i] =
            nests ? invalid(parser, &items.items[i], "this cannot be nested") : items.items[i];
    }
    return result;
}

uint64_t whole_number(Parser *parser, Operand value, uint64_t least, uint64_t most,
                      const char *what) {
    if (is_integer(&value) && value.value >= least && value.value <= most) return value.value;
    if (value.kind != OPERAND_INVALID)
        report(parser, value.place, "%s must be a whole number from %" PRIu64 " to %" PRIu64, what,
               least, most);
    return least;
}

// As in ptxas, an integer never stands for a float, nor a float for an integer; and a 0f constant
// that is used as .f64 keeps its bits, not its value.
bool constant_to_type(Parser *parser, Operand *constant, Type type) {
    Kind kind = type_info[type].kind;
    unsigned bits = constant->kind == OPERAND_F32 ? 32 : 64;
    if (is_integer(constant) && kind != KIND_FLOAT) {
        constant->value = kind == KIND_PREDICATE ? constant->value != 0
                                                 : constant->value & low_bits(type_bits(type));
    } else if (!is_integer(constant) && (type == TYPE_F32 || type == TYPE_F64)) {
        if (bits > type_bits(type))
            constant->value = soft_convert(FORMAT_F32, ROUND_NEAREST, FORMAT_F64, constant->value);
    } else if (is_integer(constant) || kind != KIND_BITS || bits != type_bits(type)) {
        report(parser, constant->place, "%s constant cannot be used as .%s",
               is_integer(constant) ? "an integer" : "this floating-point", type_info[type].name);
        return false;
    }
    constant->kind = OPERAND_CONSTANT;
    return true;
}
