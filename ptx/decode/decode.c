// Decodes a kernel and the functions that it can reach.
#include "ptx/decode/decoder.h"

#include "ptx/calls/call.h"
#include "ptx/passes/contract.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SHARED_BYTES = 1 << 24 };

void decoder_refuse(Decoder *decoder, Status status, Place place, const char *format, ...) {
    failure_begin(decoder->failure, status);
    va_list arguments;
    va_start(arguments, format);
    module_diagnose(decoder->program->image->module, decoder->failure, place, format, arguments);
    va_end(arguments);
    arena_escape();
}

static void reach_function(Decoder *decoder, const Function *function, Place from) {
    Program *program = decoder->program;
    if (program->routine_of[function->index] || service_of(function)) return;
    if (!function->is_defined)
        decoder_refuse(decoder, STATUS_UNSUPPORTED, from,
                       "'%s' is not defined in the modules given, and Heddle does not provide it",
                       function->name);
    if (function->not_built)
        decoder_refuse(decoder, STATUS_UNSUPPORTED, function->not_built_place,
                       "Heddle does not implement '%s' yet", function->not_built);
    Routine *routine = program->routine_of[function->index] = NEW(&program->arena, Routine);
    routine->function = function;
    LIST_ADD(&program->arena, program->routines, routine);
    program->op_count += function->instructions.count + 1;
    program->frame_alignment = MAX(program->frame_alignment, function->frame_alignment);
}

static void reach_variable(Decoder *decoder, const Symbol *symbol, Place from) {
    if (symbol->space == SPACE_SHARED && (!symbol->is_external || !symbol->bytes))
        decoder->program->shared_offsets[symbol->index] = 0;
    else if (symbol->is_external)
        decoder_refuse(decoder, STATUS_UNSUPPORTED, from,
                       "'%s' is not defined in the modules given", symbol->name);
}

static void reach_operand(Decoder *decoder, const Operand *operand) {
    if (operand->kind == OPERAND_ADDRESS || operand->kind == OPERAND_VECTOR)
        for (uint32_t i = 0; i < operand->index; i++) reach_operand(decoder, &operand->items[i]);
    if (operand->kind == OPERAND_SYMBOL && operand->symbol->kind == SYMBOL_VARIABLE)
        reach_variable(decoder, operand->symbol, operand->place);
}

// Arithmetic for a newer target runs on any GPU; these need hardware that it may not have.
static void note_hardware(Program *program, const Opcode *opcode) {
    OpClass kind = opcode->form->op_class;
    bool special = kind == CLASS_TENSOR || kind == CLASS_COPY || kind == CLASS_BULK_COPY ||
                   kind == CLASS_MBARRIER ||
                   (kind == CLASS_BARRIER && opcode_has(opcode, "cluster"));
    if (special && (!program->newest || opcode->minimum_sm > program->newest->minimum_sm))
        program->newest = opcode;
}

static void reach_callees(Decoder *decoder, const Instruction *call, bool *reached_all) {
    const Operand *target = &call->operands[1];
    if (target->kind == OPERAND_SYMBOL) {
        reach_function(decoder, target->symbol->function, target->place);
    } else if (!*reached_all) {
        *reached_all = true;
        FOR_EACH (function, decoder->program->image->module->functions)
            if ((*function)->address_taken && (*function)->is_defined && !(*function)->is_kernel)
                reach_function(decoder, *function, target->place);
    }
}

static void find_reachable(Decoder *decoder) {
    Program *program = decoder->program;
    bool reached_all = false;
    reach_function(decoder, program->kernel, program->kernel->place);
    for (uint32_t i = 0; i < program->routines.count; i++)
        FOR_EACH (instruction, program->routines.items[i]->function->instructions) {
            OpClass op_class = instruction->opcode->form->op_class;
            if (op_class == CLASS_CALL) reach_callees(decoder, instruction, &reached_all);
            program->routines.items[i]->allocates |= op_class == CLASS_STACK;
            note_hardware(program, instruction->opcode);
            for (uint32_t j = 0; j < instruction->operand_count; j++)
                reach_operand(decoder, &instruction->operands[j]);
        }
}

// Static variables come first. Every unsized .extern one names the dynamic part after them.
static void lay_out_shared(Decoder *decoder) {
    Program *program = decoder->program;
    const Symbols *variables = &program->image->module->variables;
    uint64_t used = 0, dynamic_alignment = 1;
    FOR_EACH (variable, *variables) {
        const Symbol *symbol = *variable;
        if (program->shared_offsets[symbol->index] == NOT_PLACED) continue;
        if (symbol->is_external) {
            dynamic_alignment = MAX(dynamic_alignment, MAX(symbol->alignment, 16));
            continue;
        }
        program->shared_offsets[symbol->index] = (uint32_t)round_up(used, symbol->alignment);
        used = program->shared_offsets[symbol->index] + symbol->bytes;
        if (used > MAX_SHARED_BYTES)
            decoder_refuse(decoder, STATUS_BAD_INPUT, symbol->place,
                           "'%s' is larger than any GPU's shared memory", symbol->name);
    }
    program->shared_bytes = (uint32_t)used;
    program->dynamic_shared_offset = (uint32_t)round_up(used, dynamic_alignment);
    FOR_EACH (variable, *variables)
        if ((*variable)->is_external)
            program->shared_offsets[(*variable)->index] = program->dynamic_shared_offset;
}

static void link_control(Decoder *decoder, const Routine *routine, const Flow *flow,
                         uint32_t position) {
    Program *program = decoder->program;
    Op *op = &routine->ops[position];
    const Operand *operands = op->instruction->operands;
    OpClass kind = op_class(op);
    if (kind == CLASS_CALL) {
        Call *call = (Call *)op->table;
        call->caller = routine;
        if (operands[1].kind == OPERAND_SYMBOL) {
            call->callee = program->routine_of[operands[1].symbol->function->index];
            call->service = service_of(operands[1].symbol->function);
            if (call->service) program->features |= call->service->feature;
        }
        op->rejoin = op + 1;
    }
    if (kind != CLASS_BRANCH && kind != CLASS_RETURN) return;
    uint32_t rejoin = flow->blocks.items[flow->block_of[position]].rejoin;
    if (rejoin != NO_BLOCK) op->rejoin = &routine->ops[flow->blocks.items[rejoin].first];
    if (kind == CLASS_RETURN) {
        // The kernel's `ret` needs no target: it ends the thread.
        if (!routine->function->is_kernel)
            op->target = &routine->ops[routine->function->instructions.count];
    } else if (op->instruction->operand_count == 1) {
        op->target = &routine->ops[operands[0].symbol->index];
    } else {
        Targets *targets = NEW(&program->arena, Targets);
        FOR_EACH (label, operands[1].symbol->labels)
            LIST_ADD(&program->arena, *targets, &routine->ops[label->symbol->index]);
        op->table = targets;
    }
}

static void measure_runs(const Routine *routine, const Flow *flow) {
    FOR_EACH (block, flow->blocks)
        for (uint32_t i = block->end; i-- > block->first;) {
            Op *op = &routine->ops[i];
            bool last =
                i + 1 == block->end || op->flags & OP_ENDS_RUN || op[1].straight == UINT16_MAX;
            op->straight = last ? 1 : (uint16_t)(op[1].straight + 1);
        }
}

static uint32_t pack_registers(Decoder *decoder, Routine *routine, const Flow *flow) {
    memset(routine->rows, 0, sizeof routine->rows);
    memset(routine->zeroed_rows, 0, sizeof routine->zeroed_rows);
    if (!routine->function->is_kernel)
        routine->rows[BANK_WORD] = routine->allocates ? ROW_ALLOCATED + 1 : ROW_CALLER + 1;
    uint32_t words = registers_pack(decoder->scratch, flow, decoder->uses, decoder->register_count,
                                    decoder->how.keeps_registers_apart, routine);
    for (Bank bank = 0; bank < REGISTER_BANKS; bank++)
        if (routine->rows[bank] > MAX_BANK_ROWS)
            decoder_refuse(decoder, STATUS_BAD_INPUT, routine->function->place,
                           "a function may have at most %d registers live at once",
                           MAX_BANK_ROWS / 2);
    return words;
}

// The place of a function itself may be that of a prototype in another text.
static bool allows_contraction(const Module *module, const Function *function) {
    if (!function->instructions.count) return false;
    uint32_t text = module_text_at(module, function->instructions.items->place);
    return !module->texts.items[text].compilation.forbids_contraction;
}

static void decode_routine(Decoder *decoder, Routine *routine) {
    Program *program = decoder->program;
    const Decoding *how = &decoder->how;
    if (allows_contraction(program->image->module, routine->function))
        routine->function = contract(&program->arena, decoder->scratch, routine->function);
    if (how->rewrite)
        routine->function =
            how->rewrite(how->context, &program->arena, decoder->scratch, routine->function);
    const Function *function = decoder->function = routine->function;
    uint32_t count = function->instructions.count;
    Flow flow = flow_build(decoder->scratch, function);
    decoder->uses.count = decoder->position = 0;
    decoder->register_count = function->registers.count;

    slots_for_entry(decoder, routine);
    for (; decoder->position < count; decoder->position++) {
        Op *op = &routine->ops[decoder->position];
        op->instruction = &function->instructions.items[decoder->position];
        op->space = op->instruction->opcode->space;
        decoder->place = op->instruction->place;
        slots_for_instruction(decoder, op);
        link_control(decoder, routine, &flow, decoder->position);
    }
    Op *exit = &routine->ops[count];
    *exit = (Op){.run = leave_routine, .flags = OP_IMAGINED | OP_ENDS_RUN, .table = routine};
    slots_for_exit(decoder, routine, exit);

    uint32_t words = pack_registers(decoder, routine, &flow);
    program->live_words = MAX(program->live_words, words);
    for (Op *op = routine->ops; op < exit; op++) {
        // A selector takes this back where the class misleads.
        if (op_class(op) <= CLASS_CONVERT && op->slots[0].written) op->flags |= OP_PURE;
        op_select(program, op);
    }
    if (how->streamlines)
        streamline(decoder, routine, &flow), pack_registers(decoder, routine, &flow);
    measure_runs(routine, &flow);
}

// Marks the branches that close a loop in which a thread may be waiting for another.
static void mark_polling_loops(Program *program) {
    Op *end = program->ops + program->op_count;
    bool callees_poll = false;
    for (Op *op = program->ops + program->kernel->instructions.count; op < end; op++)
        callees_poll |= op->flags & OP_POLLS;
    const Op *latest = NULL;
    for (Op *op = program->ops; op < end; op++) {
        if (op->flags & OP_POLLS || (callees_poll && op_class(op) == CLASS_CALL))
            latest = op;
        else if (latest && op_class(op) == CLASS_BRANCH && op->target && op->target <= latest)
            op->flags |= OP_POLLS;
    }
}

static void decode(void *context, Arena *scratch) {
    Decoder *decoder = context;
    Program *program = decoder->program;
    const Module *module = program->image->module;
    decoder->scratch = scratch;
    program->shared_offsets = NEW_ARRAY(&program->arena, uint32_t, module->variables.count);
    memset(program->shared_offsets, 0xff, module->variables.count * sizeof(uint32_t));
    program->routine_of = NEW_ARRAY(&program->arena, Routine *, module->functions.count);

    program->rows[BANK_BLOCK] = BLOCK_ROWS;
    program->rows[BANK_THREAD] = THREAD_ROWS;
    find_reachable(decoder);
    lay_out_shared(decoder);
    slots_begin(decoder);
    Op *next = program->ops = NEW_ARRAY(&program->arena, Op, program->op_count);
    FOR_EACH (routine, program->routines) {
        (*routine)->ops = next;
        next += (*routine)->function->instructions.count + 1;
        decode_routine(decoder, *routine);
    }
    mark_polling_loops(program);
    const uint32_t *zeroed = program->routines.items[0]->zeroed_rows;
    program->starts_with_zeros = zeroed[BANK_PREDICATE] || zeroed[BANK_WORD] || zeroed[BANK_PAIR] ||
                                 program->kernel->frame_bytes;
}

Program *program_decode(const Image *image, const Function *kernel, const Simd *simd, Decoding how,
                        Failure *failure) {
    Program *program = calloc(1, sizeof *program);
    if (!program) {
        fail(failure, STATUS_NO_MEMORY, "out of host memory");
        return NULL;
    }
    *program = (Program){.image = image, .kernel = kernel, .simd = simd};
    Decoder decoder = {.program = program, .failure = failure, .how = how};
    if (arena_guard(failure, decode, &decoder)) return program;
    program_free(program);
    return NULL;
}

void program_free(Program *program) {
    if (!program) return;
    arena_free(&program->arena);
    free(program);
}
