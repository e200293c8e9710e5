// Registers and local variables outside any function, which PTX had before ISA 3.0. Each thread has
// one of each, which all functions see.
#include "frontend/parser.h"

#include <string.h>

void static_registers_add(Parser *parser, Symbol *symbol, Type type, unsigned count) {
    symbol->index = parser->statics.registers.count;
    while (count--) LIST_ADD(parser->scratch, parser->statics.registers, (StaticRegister){type});
}

uint32_t static_register(Parser *parser, uint32_t number) {
    StaticRegister *each = &parser->statics.registers.items[number];
    if (!each->copies || each->copies->function != parser->function) {
        StaticCopy *copy = NEW(parser->scratch, StaticCopy);
        *copy = (StaticCopy){parser->function, new_register(parser, each->type), each->copies};
        each->copies = copy;
    }
    each->is_carried |= !parser->function->is_kernel;
    return each->copies->number;
}

static void put_first(Arena *arena, Symbols *formals, Symbol *formal) {
    LIST_ADD(arena, *formals, formal);
    memmove(formals->items + 1, formals->items, (formals->count - 1) * sizeof(Symbol *));
    formals->items[0] = formal;
}

static void pass_first(Parser *parser, Operand *list, Operand first) {
    Operands all = {0};
    LIST_ADD(parser->scratch, all, first);
    for (uint32_t i = 0; i < list->index; i++) LIST_ADD(parser->scratch, all, list->items[i]);
    *list = group(parser, OPERAND_LIST, all, list->place);
}

// Each function has its own copy of the register, which goes into every call and comes back.
static void carry(Parser *parser, const StaticRegister *each, Function *function) {
    const StaticCopy *copy = each->copies;
    while (copy && copy->function != function) copy = copy->next;
    parser->function = function;
    uint32_t number = copy ? copy->number : new_register(parser, each->type);
    FOR_EACH (call, function->instructions) {
        if (call->opcode->form->op_class != CLASS_CALL) continue;
        const Operand *target = &call->operands[1];
        if (target->kind == OPERAND_SYMBOL && !target->symbol->function->is_defined) continue;
        for (int list = 0; list <= 2; list += 2)
            pass_first(
                parser, &call->operands[list],
                (Operand){OPERAND_REGISTER, each->type, .is_written = !list, .index = number});
    }
    if (function->is_kernel) return;
    Symbol *formal = NEW(parser->arena, Symbol);
    *formal = (Symbol){"register",
                       SYMBOL_REGISTER,
                       function->place,
                       SPACE_REG,
                       each->type,
                       1,
                       .bytes = type_bytes(each->type),
                       .index = number};
    put_first(parser->arena, &function->parameters, formal);
    put_first(parser->arena, &function->results, formal);
}

// The variables lie at the bottom of the stack, where a kernel's frame starts.
static void make_room_for_locals(Parser *parser) {
    uint32_t bytes =
        (uint32_t)round_up(parser->statics.local_bytes, MAX(parser->statics.alignment, 16));
    FOR_EACH (symbol, parser->statics.kernels_variables) (*symbol)->offset += bytes;
    FOR_EACH (function, parser->module->functions)
        if ((*function)->is_kernel)
            (*function)->frame_bytes += bytes, (*function)->holds_statics = true;
}

void statics_finish(Parser *parser) {
    enum { MOST_CARRIED = 256 };
    if (parser->statics.local_bytes) make_room_for_locals(parser);
    unsigned carried = 0;
    FOR_EACH (each, parser->statics.registers) {
        if (each->is_carried && ++carried > MOST_CARRIED)
            give_up(parser, each->copies->function->place,
                    "device functions may use at most %d registers of the module", MOST_CARRIED);
        for (uint32_t i = 0; each->is_carried && i < parser->module->functions.count; i++)
            if (parser->module->functions.items[i]->is_defined)
                carry(parser, each, parser->module->functions.items[i]);
    }
}
