// Checks calls, and what they pass.
#include "frontend/parser.h"

#include <stdio.h>

// A vector or a .b128 is several registers, which are passed together through the stack.

static Symbol *room_for(Parser *parser, const char *name, Operand parts) {
    Symbol *room = NEW(parser->arena, Symbol);
    uint32_t bytes = parts.index * type_bytes(register_type(parser, parts.items));
    *room = (Symbol){name, SYMBOL_VARIABLE,  parts.place,        SPACE_PARAM,   TYPE_B8,
                     1,    .is_array = true, .alignment = bytes, .bytes = bytes};
    give_storage(parser, room);
    return room;
}

static Sequel transfer(Parser *parser, const Symbol *room, Operand parts, bool loads) {
    Operand base = {OPERAND_SYMBOL, .symbol = room, .place = parts.place},
            address = group(parser, OPERAND_ADDRESS, (Operands){&base, 1, 1}, parts.place),
            own = group(parser, OPERAND_VECTOR, (Operands){parts.items, parts.index, parts.index},
                        parts.place);
    char end[16];
    snprintf(end, sizeof end, "v%u.b%u", parts.index, 8 * (unsigned)room->bytes / parts.index);
    return loads ? sequel_of(parser, "ld.param.", end, own, address, (Operand){0})
                 : sequel_of(parser, "st.param.", end, address, own, (Operand){0});
}

static void pass_through_stack(Parser *parser, Operand *parts, bool is_result) {
    if (!parts->is_one_register) return;
    Symbol *room = room_for(parser, "vector", *parts);
    if (is_result)
        LIST_ADD(parser->scratch, parser->sequels, transfer(parser, room, *parts, true));
    else
        add_now(parser, transfer(parser, room, *parts, false));
    *parts = (Operand){OPERAND_SYMBOL, .symbol = room, .place = parts->place};
}

Symbol *wide_formal(Parser *parser, Operand name, bool is_result) {
    const char *text = name.name->text;
    resolve_names(parser, &name);
    Symbol *room = room_for(parser, text, name);
    if (is_result)
        LIST_ADD(parser->scratch, parser->body.wide_results, (WideResult){room, name});
    else
        add_now(parser, transfer(parser, room, name, true));
    return room;
}

void store_wide_results(Parser *parser) {
    FOR_EACH (result, parser->body.wide_results)
        add_now(parser, transfer(parser, result->room, result->parts, false));
}

bool ends_without_size(const Symbols *formals) {
    return formals->count && !formals->items[formals->count - 1]->bytes;
}

void make_room_for_varying_arguments(Parser *parser) {
    FOR_EACH (each, parser->module->functions) {
        Function *function = *each;
        if (!function->is_defined || !ends_without_size(&function->parameters)) continue;
        Symbol *rest = function->parameters.items[function->parameters.count - 1];
        rest->offset = round_up(function->frame_bytes, rest->alignment);
        rest->bytes = MAX(parser->longest_argument, 2 * sizeof(uint64_t));
        function->frame_bytes = (uint32_t)(rest->offset + rest->bytes);
        function->is_variadic = true;
    }
}

// Takes a parenthesised list from the front of `rest`; it is empty where there is none.
static Operand take_list(Parser *parser, Operands *rest, Place place) {
    Operand *first = rest->items;
    bool present = rest->count && (first->kind == OPERAND_LIST || first->parenthesized);
    if (!present) return (Operand){.kind = OPERAND_LIST, .place = place};
    rest->items++;
    rest->count--;
    return first->kind == OPERAND_LIST
               ? *first
               : group(parser, OPERAND_LIST, (Operands){first, 1, 1}, first->place);
}

static Type natural_type(Parser *parser, const Operand *operand) {
    if (operand->kind == OPERAND_REGISTER) return register_type(parser, operand);
    return operand->kind == OPERAND_F32 ? TYPE_B32 : TYPE_B64;
}

// `formals` is NULL for an indirect call, whose target is checked when it runs.
static void check_passed(Parser *parser, Operand *list, const Symbols *formals, bool are_results) {
    bool may_omit = formals && !are_results && ends_without_size(formals);
    if (formals && list->index != formals->count &&
        (!may_omit || list->index + 1 != formals->count)) {
        report(parser, list->place, "the function has %u %s, and the call has %u", formals->count,
               are_results ? "results" : "parameters", list->index);
        return;
    }
    for (uint32_t i = 0; i < list->index; i++) {
        Operand *item = &list->items[i];
        const Symbol *formal = formals ? formals->items[i] : NULL;
        if (item->kind == OPERAND_VECTOR) pass_through_stack(parser, item, are_results);
        if (item->kind == OPERAND_SYMBOL && symbol_is_on_stack(item->symbol) && !item->indexed) {
            parser->longest_argument = MAX(parser->longest_argument, item->symbol->bytes);
            if (formal && formal->bytes && formal->bytes != item->symbol->bytes)
                report(parser, item->place, "'%s' and the parameter '%s' differ in size",
                       item->symbol->name, formal->name);
        } else if (item->kind != OPERAND_SINK || !are_results) {
            Type type = !formal ? natural_type(parser, item)
                        : formal->is_array
                            ? type_of(KIND_BITS, 8 * (unsigned)MIN(formal->bytes, 16))
                            : formal->type;
            check_scalar(parser, item, type ? type : natural_type(parser, item), are_results,
                         false);
        }
    }
}

void check_call(Parser *parser, Instruction *instruction, Operands given) {
    FOR_EACH (operand, given) resolve_names(parser, operand);
    Operand results = take_list(parser, &given, instruction->place);
    if (!given.count) {
        report(parser, instruction->place, "a call needs a function");
        return;
    }
    Operand target = *given.items++;
    given.count--;
    Operand arguments = take_list(parser, &given, target.place);

    const Function *callee = target.kind == OPERAND_SYMBOL ? target.symbol->function : NULL;
    if (target.kind == OPERAND_INVALID) return;
    if (callee && (callee->is_kernel || given.count)) {
        report(parser, target.place, "%s",
               callee->is_kernel ? "a kernel cannot be called"
                                 : "a direct call ends with its arguments");
    } else if (!callee && target.kind != OPERAND_REGISTER) {
        report(parser, target.place, "expected a function, or a register that points to one");
    } else if (!callee && (given.count != 1 || given.items[0].kind != OPERAND_SYMBOL)) {
        report(parser, target.place, "an indirect call ends with a prototype or a list of targets");
    } else if (!callee) {
        check_scalar(parser, &target, TYPE_U32, false, true);
    }
    check_passed(parser, &results, callee ? &callee->results : NULL, true);
    check_passed(parser, &arguments, callee ? &callee->parameters : NULL, false);
    Operand parts[] = {results, target, arguments};
    instruction->operands = arena_copy(parser->arena, parts, sizeof parts);
    instruction->operand_count = 3;
}
