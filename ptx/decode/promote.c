// Keeps the parameters of calls in registers. PTX passes them through memory, which costs a copy
// for each lane, and a debug build calls a function for every intrinsic.
//
// Each instruction keeps its place and a frame its size, so no count or address changes.
#include "ptx/decode/program.h"

typedef struct {
    const Symbol *symbol;
    bool stays; // in memory
    uint32_t number;
} Variable;

typedef struct {
    Arena *arena;
    Function *function;
    Variable *variables; // by hash
    size_t mask;
    Opcode *moves; // of 32 and 64 bits
} Pass;

static Type register_type(const Symbol *symbol) { return symbol->bytes == 8 ? TYPE_B64 : TYPE_B32; }

// NULL for what is not on the stack.
static Variable *variable_of(const Pass *pass, const Symbol *symbol) {
    if (!symbol_is_on_stack(symbol)) return NULL;
    size_t i = (uintptr_t)symbol * 0x9e3779b97f4a7c15 >> 32;
    while (pass->variables[i & pass->mask].symbol &&
           pass->variables[i & pass->mask].symbol != symbol)
        i++;
    Variable *variable = &pass->variables[i & pass->mask];
    if (!variable->symbol)
        *variable = (Variable){
            symbol, symbol->space != SPACE_PARAM || (symbol->bytes != 4 && symbol->bytes != 8),
            NO_REGISTER};
    return variable;
}

static Variable *variable_in(const Pass *pass, const Operand *operand) {
    return operand->kind == OPERAND_SYMBOL ? variable_of(pass, operand->symbol) : NULL;
}

static bool is_store(const Instruction *instruction) {
    return instruction->opcode->form->op_class == CLASS_STORE;
}

// The variable that an instruction copies whole, to a register or from one or a constant; or NULL.
static Variable *copied_by(const Pass *pass, const Instruction *instruction) {
    const Opcode *opcode = instruction->opcode;
    if ((!is_store(instruction) && opcode->form->op_class != CLASS_LOAD) ||
        opcode->space != SPACE_PARAM || instruction->operand_count < 2)
        return NULL;
    const Operand *address = &instruction->operands[!is_store(instruction)],
                  *value = &instruction->operands[is_store(instruction)];
    Variable *variable = address->kind == OPERAND_ADDRESS && !address->value
                             ? variable_in(pass, address->items)
                             : NULL;
    if (!variable || (value->kind != OPERAND_REGISTER && value->kind != OPERAND_CONSTANT))
        return NULL;
    Type held = value->kind == OPERAND_REGISTER ? pass->function->registers.items[value->index]
                                                : value->type;
    return type_bytes(opcode->types[0]) == variable->symbol->bytes &&
                   type_bytes(held) == variable->symbol->bytes
               ? variable
               : NULL;
}

static void keep_in_memory(const Pass *pass, const Operand *operand) {
    Variable *variable = variable_in(pass, operand);
    if (variable) variable->stays = true;
    if (operand->kind == OPERAND_ADDRESS || operand->kind == OPERAND_VECTOR)
        for (uint32_t i = 0; i < operand->index; i++) keep_in_memory(pass, &operand->items[i]);
}

static Operand register_for(const Pass *pass, Variable *variable, bool is_written) {
    if (variable->number == NO_REGISTER) {
        variable->number = pass->function->registers.count;
        LIST_ADD(pass->arena, pass->function->registers, register_type(variable->symbol));
    }
    return (Operand){OPERAND_REGISTER, register_type(variable->symbol), .is_written = is_written,
                     .index = variable->number};
}

static void promote_copy(const Pass *pass, Instruction *instruction, Variable *variable) {
    bool stores = is_store(instruction);
    Operand *operands = NEW_ARRAY(pass->arena, Operand, 2);
    operands[stores] = instruction->operands[stores];
    operands[!stores] = register_for(pass, variable, stores);
    instruction->opcode = &pass->moves[variable->symbol->bytes == 8];
    instruction->operands = operands;
    instruction->operand_count = 2;
}

static void promote_call(const Pass *pass, Instruction *call) {
    call->operands = arena_copy(pass->arena, call->operands, call->operand_count * sizeof(Operand));
    for (Operand *list = call->operands; list < call->operands + call->operand_count; list += 2) {
        list->items = arena_copy(pass->arena, list->items, list->index * sizeof(Operand));
        for (uint32_t i = 0; i < list->index; i++) {
            Variable *variable = variable_in(pass, &list->items[i]);
            if (variable && !variable->stays)
                list->items[i] = register_for(pass, variable, list == call->operands);
        }
    }
}

static void promote_formals(const Pass *pass, Symbols *formals) {
    LIST_UNSHARE(pass->arena, *formals);
    FOR_EACH (formal, *formals) {
        Variable *variable = variable_of(pass, *formal);
        if (!variable || variable->stays) continue;
        *formal = arena_copy(pass->arena, *formal, sizeof **formal);
        (*formal)->kind = SYMBOL_REGISTER;
        (*formal)->type = register_type(*formal);
        (*formal)->index = register_for(pass, variable, false).index;
    }
}

static size_t count_symbols(const Operand *operands, size_t count) {
    size_t symbols = 0;
    for (size_t i = 0; i < count; i++)
        symbols += operands[i].kind >= OPERAND_ADDRESS
                       ? count_symbols(operands[i].items, operands[i].index)
                       : operands[i].kind == OPERAND_SYMBOL;
    return symbols;
}

const Function *promote_parameters(UNUSED void *context, Arena *arena, Arena *scratch,
                                   const Function *original) {
    if (!original->frame_bytes) return original;
    Function *function = arena_copy(arena, original, sizeof *original);
    size_t symbols = (size_t)function->parameters.count + function->results.count + 1, stray;
    FOR_EACH (instruction, function->instructions)
        symbols += count_symbols(instruction->operands, instruction->operand_count);
    size_t size = (size_t)4 << highest_bit(symbols);
    Pass pass = {arena, function, NEW_ARRAY(scratch, Variable, size), size - 1,
                 NEW_ARRAY(arena, Opcode, 2)};
    opcode_match("mov.b32", &pass.moves[0], &stray);
    opcode_match("mov.b64", &pass.moves[1], &stray);
    FOR_EACH (instruction, function->instructions) {
        if (copied_by(&pass, instruction)) continue;
        for (uint32_t i = 0; i < instruction->operand_count; i++)
            keep_in_memory(&pass, &instruction->operands[i]);
    }

    LIST_UNSHARE(arena, function->instructions);
    LIST_UNSHARE(arena, function->registers);
    FOR_EACH (instruction, function->instructions) {
        Variable *variable = copied_by(&pass, instruction);
        if (variable && !variable->stays) promote_copy(&pass, instruction, variable);
        if (instruction->opcode->form->op_class == CLASS_CALL) promote_call(&pass, instruction);
    }
    promote_formals(&pass, &function->parameters);
    promote_formals(&pass, &function->results);
    function->leaves_frame_unused = !function->holds_statics;
    for (size_t i = 0; i < size; i++) function->leaves_frame_unused &= !pass.variables[i].stays;
    return function;
}
