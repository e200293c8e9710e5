// Gives each operand a slot: registers await packing, and everything else goes in a shared bank.
#include "ptx/decode/decoder.h"

static const Slot TRUE_SLOT = {.bank = BANK_CONSTANT};

static bool same_constant(const Constant *a, const Constant *b) {
    return a->value == b->value && a->wide == b->wide && a->is_special == b->is_special &&
           a->special == b->special;
}

static uint32_t *table_entry(Decoder *decoder, const Constant *constant) {
    for (uint64_t i = (constant->value + constant->special) * 0x9e3779b97f4a7c15 >> 40;; i++) {
        uint32_t *entry = &decoder->constant_table[i & (decoder->constant_table_size - 1)];
        if (!*entry || same_constant(&decoder->program->constants.items[*entry - 1], constant))
            return entry;
    }
}

static Slot constant_slot(Decoder *decoder, Constant constant) {
    Program *program = decoder->program;
    if (program->constants.count >= decoder->constant_table_size / 2) {
        decoder->constant_table_size = MAX(256, 4 * decoder->constant_table_size);
        decoder->constant_table =
            NEW_ARRAY(decoder->scratch, uint32_t, decoder->constant_table_size);
        for (uint32_t i = 0; i < program->constants.count; i++)
            *table_entry(decoder, &program->constants.items[i]) = i + 1;
    }
    uint32_t *entry = table_entry(decoder, &constant);
    if (!*entry) {
        constant.row = (uint16_t)program->rows[BANK_CONSTANT];
        program->rows[BANK_CONSTANT] += 1u + constant.wide;
        if (program->rows[BANK_CONSTANT] > MAX_BANK_ROWS)
            decoder_refuse(decoder, STATUS_BAD_INPUT, decoder->place,
                           "a kernel may have at most %d words of distinct constants",
                           MAX_BANK_ROWS);
        LIST_ADD(&program->arena, program->constants, constant);
        *entry = program->constants.count;
    }
    return (Slot){program->constants.items[*entry - 1].row, BANK_CONSTANT, .wide = constant.wide};
}

Slot literal_slot(Decoder *decoder, uint64_t value, bool wide) {
    return constant_slot(decoder,
                         (Constant){.value = wide ? value : (uint32_t)value, .wide = wide});
}

// The two predicates among the constants come first, where a predicate's index can reach them.
void slots_begin(Decoder *decoder) {
    literal_slot(decoder, UINT32_MAX, false);
    constant_slot(decoder, (Constant){.is_special = true, .special = SPECIAL_IS_EXPLICIT_CLUSTER});
}

static Slot cluster_slot(Decoder *decoder, unsigned row) {
    decoder->program->knows_its_cluster = true;
    return (Slot){(uint16_t)row, .bank = BANK_BLOCK};
}

static Slot truth_slot(bool truth) {
    Slot slot = TRUE_SLOT;
    slot.negated = !truth;
    return slot;
}

static Slot special_slot(Decoder *decoder, const Operand *operand) {
    uint16_t component = (uint16_t)operand->value;
    decoder->program->uses_reserved_shared |=
        operand->index == SPECIAL_RESERVED_BEGIN || operand->index == SPECIAL_RESERVED_SCRATCH;
    switch ((Special)operand->index) {
    case SPECIAL_TID: return (Slot){(uint16_t)(ROW_TID + component), .bank = BANK_THREAD};
    case SPECIAL_WARPID: return (Slot){ROW_WARPID, .bank = BANK_THREAD};
    case SPECIAL_CLUSTERID: return cluster_slot(decoder, ROW_CLUSTERID + component);
    case SPECIAL_CLUSTER_CTAID: return cluster_slot(decoder, ROW_CLUSTER_CTAID + component);
    case SPECIAL_CLUSTER_CTARANK: return cluster_slot(decoder, ROW_CLUSTER_CTARANK);
    case SPECIAL_CTAID: return (Slot){(uint16_t)(ROW_CTAID + component), .bank = BANK_BLOCK};
    case SPECIAL_SMID: return (Slot){ROW_SMID, .bank = BANK_BLOCK};
    case SPECIAL_IS_EXPLICIT_CLUSTER:
        return (Slot){WARP_LANES, BANK_CONSTANT, .negated = operand->negated};
    default:
        return constant_slot(decoder, (Constant){.is_special = true,
                                                 .wide = type_bits(operand->type) == 64,
                                                 .special = (Special)operand->index,
                                                 .value = component});
    }
}

// Within the symbol's space; for one on the stack, within the frame.
static uint64_t symbol_address(Decoder *decoder, Op *op, const Symbol *symbol) {
    if (symbol_is_on_stack(symbol)) op->flags |= OP_FRAME_RELATIVE;
    if (symbol->space == SPACE_LOCAL || symbol->space == SPACE_PARAM) return symbol->offset;
    if (symbol->space == SPACE_SHARED) return decoder->program->shared_offsets[symbol->index];
    return image_address(decoder->program->image, symbol);
}

static void use_register(Decoder *decoder, Slot *slot, uint32_t number, Type type, bool written) {
    bool wide = type_bits(type) == 64;
    *slot = (Slot){.bank = type == TYPE_PRED ? BANK_PREDICATE
                           : wide            ? BANK_PAIR
                                             : BANK_WORD,
                   .wide = wide,
                   .written = written};
    LIST_ADD(decoder->scratch, decoder->uses,
             (RegisterUse){decoder->position, number, .slot = slot});
}

static void place_value(Decoder *decoder, Op *op, const Operand *operand, Slot *slot) {
    bool wide = type_bits(operand->type) == 64;
    switch (operand->kind) {
    case OPERAND_REGISTER:
        use_register(decoder, slot, operand->index,
                     decoder->function->registers.items[operand->index], operand->is_written);
        slot->negated = operand->negated;
        break;
    case OPERAND_SINK:
        use_register(decoder, slot, decoder->register_count++, operand->type, true);
        break;
    case OPERAND_SPECIAL: *slot = special_slot(decoder, operand); break;
    case OPERAND_SYMBOL:
        *slot = literal_slot(decoder, symbol_address(decoder, op, operand->symbol) + operand->value,
                             wide);
        if (symbol_is_on_stack(operand->symbol)) op->space = SPACE_LOCAL;
        break;
    case OPERAND_CONSTANT:
        *slot = operand->type == TYPE_PRED ? truth_slot(operand->value)
                                           : literal_slot(decoder, operand->value, wide);
        if (op->instruction->contraction == CONTRACTED_SUM) slot->negated = operand->negated;
        break;
    default: *slot = literal_slot(decoder, 0, false); slot->absent = true;
    }
}

static void place_address(Decoder *decoder, Op *op, const Operand *address, Slot *slot) {
    const Operand *base = &address->items[0];
    op->offset = address->value;
    if (base->kind != OPERAND_SYMBOL) {
        // In a device function, .param without ::entry means the function's own.
        if (op->space == SPACE_PARAM && !decoder->function->is_kernel &&
            !opcode_has(op->instruction->opcode, "param::entry"))
            op->space = SPACE_LOCAL;
        place_value(decoder, op, base, slot);
        return;
    }
    op->space = symbol_is_on_stack(base->symbol) ? SPACE_LOCAL : base->symbol->space;
    op->offset += symbol_address(decoder, op, base->symbol);
    *slot = literal_slot(decoder, 0, op->space == SPACE_GLOBAL);
}

static bool is_label(const Operand *operand) {
    return operand->kind == OPERAND_SYMBOL &&
           (operand->symbol->kind == SYMBOL_LABEL || operand->symbol->kind == SYMBOL_LABEL_LIST);
}

static Slot *make_slots(Decoder *decoder, Op *op, uint32_t count) {
    if (count > UINT16_MAX)
        decoder_refuse(decoder, STATUS_BAD_INPUT, decoder->place, "too many operands");
    Slot *slots = NEW_ARRAY(&decoder->program->arena, Slot, MAX(count, FIRST_SLOTS));
    for (uint32_t i = count; i < FIRST_SLOTS; i++) slots[i] = TRUE_SLOT;
    op->slots = slots;
    op->slot_count = (uint16_t)count;
    return slots;
}

// An instruction's reads must be listed before its writes, and a guarded write kills nothing.
static void order_uses(Decoder *decoder, uint32_t first, bool guarded) {
    RegisterUse *uses = decoder->uses.items;
    for (uint32_t i = first, reads = first; i < decoder->uses.count; i++) {
        RegisterUse use = uses[i];
        uses[i].kills = use.slot->written && !guarded;
        if (use.slot->written) continue;
        uses[i] = uses[reads];
        uses[reads++] = use;
    }
}

static PassedList describe_passed(Decoder *decoder, const Operand *list, const Slot *slots) {
    PassedList all = {0};
    for (uint32_t i = 0; i < list->index; i++) {
        const Operand *item = &list->items[i];
        Passed passed = {.slot = &slots[i],
                         .bytes = type_bytes(item->type),
                         .is_predicate = item->type == TYPE_PRED};
        if (item->kind == OPERAND_SYMBOL)
            passed = (Passed){true, (uint32_t)item->symbol->offset,
                              .bytes = (uint32_t)item->symbol->bytes};
        LIST_ADD(&decoder->program->arena, all, passed);
    }
    return all;
}

void slots_for_instruction(Decoder *decoder, Op *op) {
    const Instruction *instruction = op->instruction;
    const Operand *operands = instruction->operands, *end = operands + instruction->operand_count;
    uint32_t count = 0, first_use = decoder->uses.count;
    for (const Operand *operand = operands; operand < end; operand++)
        count += operand_is_spread(operand) ? operand->index : !is_label(operand);

    Slot *slots = make_slots(decoder, op, count), *next = slots;
    for (const Operand *operand = operands; operand < end; operand++) {
        if (operand_is_spread(operand)) {
            for (uint32_t i = 0; i < operand->index; i++)
                place_value(decoder, op, &operand->items[i], next++);
        } else if (operand->kind == OPERAND_ADDRESS) {
            op->address_slot = (uint8_t)(next - slots);
            place_address(decoder, op, operand, next++);
        } else if (!is_label(operand)) {
            place_value(decoder, op, operand, next++);
        }
    }
    if (instruction->guard != NO_REGISTER) {
        op->flags |= OP_GUARDED;
        use_register(decoder, &op->guard, instruction->guard, TYPE_PRED, false);
        op->guard.negated = instruction->guard_negated;
    }
    order_uses(decoder, first_use, op->flags & OP_GUARDED);

    if (op_class(op) != CLASS_CALL) return;
    Call *call = NEW(&decoder->program->arena, Call);
    call->results = describe_passed(decoder, &operands[0], slots);
    call->arguments = describe_passed(decoder, &operands[2], slots + operands[0].index + 1);
    op->table = call;
}

static PassedList describe_formals(Decoder *decoder, const Symbols *formals, Slot *slots,
                                   bool written) {
    PassedList all = {0};
    FOR_EACH (formal, *formals) {
        const Symbol *symbol = *formal;
        Passed passed = {symbol->kind != SYMBOL_REGISTER, (uint32_t)symbol->offset,
                         (uint32_t)symbol->bytes, slots, symbol->type == TYPE_PRED};
        *slots = TRUE_SLOT;
        if (!passed.on_stack) {
            use_register(decoder, slots, symbol->index, symbol->type, written);
            decoder->uses.items[decoder->uses.count - 1].pinned = written;
        }
        slots++;
        LIST_ADD(&decoder->program->arena, all, passed);
    }
    return all;
}

void slots_for_entry(Decoder *decoder, Routine *routine) {
    const Symbols *parameters = &routine->function->parameters;
    if (routine->function->is_kernel) return;
    Slot *slots = NEW_ARRAY(&decoder->program->arena, Slot, parameters->count);
    routine->parameters = describe_formals(decoder, parameters, slots, true);
}

void slots_for_exit(Decoder *decoder, Routine *routine, Op *exit) {
    const Symbols *results = &routine->function->results;
    routine->results =
        describe_formals(decoder, results, make_slots(decoder, exit, results->count), false);
}
