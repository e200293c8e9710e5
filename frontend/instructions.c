// Checks an instruction against the table, and adds it to its function.
#include "frontend/parser.h"

#include <string.h>

static const Opcode *read_opcode(Parser *parser, Name *spelling, Place place) {
    if (spelling->opcode) return spelling->opcode;
    const char *text = spelling->text;
    Opcode opcode;
    size_t stray;
    Match match = opcode_match(text, &opcode, &stray);
    int name_length = (int)strcspn(text, ".");
    if (match == MATCH_UNKNOWN_NAME) {
        report(parser, place, "'%.*s' is not a PTX instruction", name_length, text);
    } else if (match == MATCH_UNKNOWN_FORM && stray) {
        place.offset += (uint32_t)stray;
        report(parser, place, "%.*s does not take '%.*s'", name_length, text,
               (int)strcspn(text + stray + 1, ".") + 1, text + stray);
    } else if (match == MATCH_UNKNOWN_FORM) {
        report(parser, place,
               "'%s' is not a form of %.*s: a modifier is missing, or two do not go together", text,
               name_length, text);
    } else {
        Opcode *last = arena_copy(parser->arena, &opcode, sizeof opcode);
        for (spelling->opcode = last; last->other_operands; last = (Opcode *)last->alternative) {
            opcode = opcode_alternative(last);
            last->alternative = arena_copy(parser->arena, &opcode, sizeof opcode);
        }
    }
    return spelling->opcode;
}

static Name *with_modifier(Parser *parser, const Name *spelling, const char *modifier) {
    size_t length = spelling->length + strlen(modifier);
    char *text = arena_alloc(parser->scratch, length + 1);
    stpcpy(stpcpy(text, spelling->text), modifier);
    return name_intern(parser, text, length);
}

// Before sm_20, f32 arithmetic always flushed. ptxas reads such a module in the same way.
static Name *as_on_sm_1x(Parser *parser, Name *spelling) {
    Opcode probe = {.text = spelling->text};
    if (!opcode_has(&probe, "f32")) return spelling;
    if (opcode_has(&probe, "cvt") && opcode_has(&probe, "f64|s64|u64") &&
        parser->header.version <= 14)
        return spelling;
    Name *flushing = with_modifier(parser, spelling, ".ftz");
    size_t stray;
    return opcode_match(flushing->text, &probe, &stray) == MATCH_FOUND ? flushing : spelling;
}

static Name *in_todays_spelling(Parser *parser, Name *spelling) {
    Opcode probe = {.text = spelling->text};
    const Header *header = &parser->header;
    if (header->version < 63 && opcode_has(&probe, "wmma") && !opcode_has(&probe, "aligned"))
        return with_modifier(parser, spelling, ".aligned");
    if ((header->version < 32 || header->target < 20) && opcode_has(&probe, "mad") &&
        opcode_has(&probe, "f32") && !opcode_has(&probe, "rn|rz|rm|rp"))
        spelling = with_modifier(parser, spelling, ".rn");
    return header->target < 20 ? as_on_sm_1x(parser, spelling) : spelling;
}

static void check_target(Parser *parser, const Opcode *opcode, Place place) {
    const Header *header = &parser->header;
    unsigned needs = opcode->form->target;
    if (needs & BEFORE_ISA_6_5 && header->version >= 65)
        report(parser, place, "'%s' was removed in PTX ISA 6.5", opcode->text);
    if (needs & RETIRED && header->version >= 64 && header->target >= 70)
        report(parser, place, "'%s' needs .sync from sm_70 on", opcode->text);
    if (MAX(header->target, 20) < opcode->minimum_sm || (needs & SUFFIXED && !header->has_suffix) ||
        (needs & NO_LATER && header->target != opcode->minimum_sm))
        report(parser, place, "'%s' needs .target sm_%u%s%s", opcode->text, opcode->minimum_sm,
               needs & SUFFIXED ? "a" : "", needs & NO_LATER ? "" : " or higher");
}

static Operand carry_flag(Parser *parser, bool is_written) {
    if (parser->body.carry_register == NO_REGISTER)
        parser->body.carry_register = new_register(parser, TYPE_PRED);
    return (Operand){.kind = OPERAND_REGISTER,
                     .type = TYPE_PRED,
                     .is_written = is_written,
                     .index = parser->body.carry_register};
}

static void count_operands(const Opcode *opcode, uint32_t *least, uint32_t *most) {
    *least = *most = 0;
    for (const OperandRule *rule = opcode->rules; rule < opcode->rules + opcode->rule_count;
         rule++) {
        if (rule->role >= ROLE_REREAD) continue;
        bool policy = rule->wants_policy && strstr(opcode->text, ".L2::cache_hint");
        *least += !rule->optional || policy;
        *most += !rule->wants_policy || policy;
    }
}

// A form's ways to write its operands differ in their number, or in which are vectors or
// predicates.
static bool has_outline_of(Parser *parser, const Opcode *opcode, Operands given) {
    uint32_t least, most;
    count_operands(opcode, &least, &most);
    if (given.count < least || given.count > most) return false;
    for (uint32_t i = 0; i < given.count; i++) {
        const Operand *operand = &given.items[i];
        const OperandRule *rule = &opcode->rules[i];
        bool is_predicate =
            operand->kind == OPERAND_REGISTER && register_type(parser, operand) == TYPE_PRED;
        if (rule->role == ROLE_SOURCE &&
            ((operand->kind == OPERAND_VECTOR) != (rule->elements > 1 || rule->is_tuple) ||
             (operand->kind == OPERAND_REGISTER && is_predicate != (rule->type == TYPE_PRED))))
            return false;
    }
    return true;
}

static const Opcode *choose_alternative(Parser *parser, const Opcode *first, Operands given) {
    FOR_EACH (operand, given) resolve_names(parser, operand);
    for (const Opcode *opcode = first; opcode; opcode = opcode->alternative)
        if (has_outline_of(parser, opcode, given)) return opcode;
    return first;
}

static Operand reread(Parser *parser, Operand destination) {
    if (destination.kind != OPERAND_VECTOR) return destination; // it has been reported
    Operand source = group(parser, OPERAND_VECTOR,
                           (Operands){destination.items, destination.index, destination.index},
                           destination.place);
    for (uint32_t i = 0; i < source.index; i++) source.items[i].is_written = false;
    return source;
}

static void match_rules(Parser *parser, Instruction *instruction, Operands given) {
    if (instruction->opcode->alternative)
        instruction->opcode = choose_alternative(parser, instruction->opcode, given);
    const Opcode *opcode = instruction->opcode;
    uint32_t least, most;
    count_operands(opcode, &least, &most);
    if (given.count < least || given.count > most) {
        uint32_t nearest = given.count < least ? least : most;
        report(parser, instruction->place, "'%s' takes %s%u operand%s, not %u", opcode->text,
               least == most         ? ""
               : given.count < least ? "at least "
                                     : "at most ",
               nearest, nearest == 1 ? "" : "s", given.count);
        return;
    }
    instruction->operand_count = opcode->rule_count;
    instruction->operands = NEW_ARRAY(parser->arena, Operand, opcode->rule_count);
    uint32_t spare = given.count - least, next = 0;
    for (uint32_t i = 0; i < opcode->rule_count; i++) {
        const OperandRule *rule = &opcode->rules[i];
        if (rule->role == ROLE_REREAD) {
            instruction->operands[i] = reread(parser, instruction->operands[0]);
        } else if (rule->role >= ROLE_CARRY_IN) {
            instruction->operands[i] = carry_flag(parser, rule->role == ROLE_CARRY_OUT);
        } else if (next < given.count && (!rule->optional || rule->wants_policy || spare)) {
            spare -= rule->optional && !rule->wants_policy;
            instruction->operands[i] = given.items[next++];
            check_operand(parser, opcode, rule, &instruction->operands[i]);
        }
    }
}

// Only a scalar mov can read a clock, or take an address on the stack.
static void read_before_unpacking(Parser *parser, Instruction *instruction) {
    Operand *operands = instruction->operands;
    if (instruction->operand_count == 2 && operands[0].kind == OPERAND_VECTOR &&
        (operands[1].kind == OPERAND_SPECIAL || operands[1].kind == OPERAND_SYMBOL))
        operands[1] = in_register(parser, operands[1], operands[1].type);
}

void add_instruction(Parser *parser, Operand guard, Name *spelling, Place place,
                     Operands operands) {
    Instruction instruction = {
        .opcode = read_opcode(parser, in_todays_spelling(parser, spelling), place),
        .guard = NO_REGISTER,
        .forbids_unrolling = parser->forbids_unrolling || parser->forbids_all_unrolling,
        .place = place,
        .source = parser->body.source};
    parser->forbids_unrolling = false;
    uint32_t first_sequel = parser->sequels.count;
    if (guard.kind != OPERAND_ABSENT) {
        resolve_names(parser, &guard);
        if (guard.kind == OPERAND_SPECIAL) guard = in_register(parser, guard, TYPE_PRED);
        check_scalar(parser, &guard, TYPE_PRED, false, false);
        instruction.guard = guard.index;
        instruction.guard_negated = guard.negated;
    }
    if (!instruction.opcode) return;
    if (!opcode_is_built(instruction.opcode)) {
        function_lacks(parser, spelling->text, place);
        FOR_EACH (operand, operands) resolve_names(parser, operand);
    } else if (instruction.opcode->form->op_class == CLASS_CALL) {
        check_call(parser, &instruction, operands);
    } else {
        match_rules(parser, &instruction, operands);
        read_before_unpacking(parser, &instruction);
    }
    check_target(parser, instruction.opcode, place);
    if (instruction.opcode->form->op_class == CLASS_RETURN) store_wide_results(parser);
    LIST_ADD(parser->arena, parser->function->instructions, instruction);
    add_sequels(parser, guard, first_sequel);
}
