#include "frontend/containers/line_tables.h"

enum {
    LNS_EXTENDED = 0,
    LNS_COPY = 1,
    LNS_ADVANCE_PC = 2,
    LNS_ADVANCE_LINE = 3,
    LNS_SET_FILE = 4,
    LNS_CONST_ADD_PC = 8,
    LNS_FIXED_ADVANCE_PC = 9,
};
enum { LNE_END_SEQUENCE = 1, LNE_SET_ADDRESS = 2, LNE_NVIDIA_INLINED_CALL = 0x90 };

typedef struct {
    Arena *arena;
    Relocations relocations;
    LineRows rows;

    // From the header of a unit.
    uint64_t instruction_bytes, line_range, opcode_base;
    int8_t line_base;
    Cursor operand_counts;

    LineRow row;
    uint32_t sequence_start; // the position of its first row
} LineMachine;

static void read_files(Arena *arena, Cursor *header, LineUnit *unit) {
    LIST(const char *) folders = {0};
    LIST_ADD(arena, folders, "");
    for (const char *folder; *(folder = take_string(header));) LIST_ADD(arena, folders, folder);
    for (const char *name; *(name = take_string(header));) {
        uint64_t folder = take_leb128(header, false);
        take_leb128(header, false); // its time
        take_leb128(header, false); // its size
        LIST_ADD(
            arena, unit->files,
            (LineFile){folders.items[folder < folders.count && *name != '/' ? folder : 0], name});
    }
}

// False for a unit that cannot be read.
static bool read_header(LineMachine *machine, Cursor *program, LineUnit *unit) {
    uint64_t version = take_unsigned(program, 2);
    Cursor header = take_bytes(program, take_unsigned(program, 4));
    machine->instruction_bytes = take_unsigned(&header, 1);
    take_bytes(&header, version >= 4 ? 2 : 1); // operations in an instruction, and `is_stmt`
    machine->line_base = (int8_t)take_unsigned(&header, 1);
    machine->line_range = take_unsigned(&header, 1);
    machine->opcode_base = take_unsigned(&header, 1);
    machine->operand_counts = take_bytes(&header, machine->opcode_base - 1);
    read_files(machine->arena, &header, unit);
    unit->names_offset = take_unsigned(&header, 4);
    return version >= 2 && version <= 4 && machine->line_range && machine->opcode_base;
}

static void begin_sequence(LineMachine *machine, const LineUnit *unit) {
    machine->row = (LineRow){.unit = unit, .file = 1, .line = 1};
    machine->sequence_start = machine->rows.count;
}

static void add_row(LineMachine *machine) { LIST_ADD(machine->arena, machine->rows, machine->row); }

static void advance(LineMachine *machine, uint64_t instructions) {
    machine->row.address.offset += instructions * machine->instruction_bytes;
}

static void run_extended(LineMachine *machine, Cursor operands) {
    uint64_t opcode = take_unsigned(&operands, 1);
    if (opcode == LNE_SET_ADDRESS) {
        machine->row.address = take_code_address(&operands, &machine->relocations);
    } else if (opcode == LNE_END_SEQUENCE) {
        machine->row.line = 0;
        add_row(machine);
        begin_sequence(machine, machine->row.unit);
    } else if (opcode == LNE_NVIDIA_INLINED_CALL) {
        // The call is given as the number of an earlier row of the sequence.
        uint64_t call = take_leb128(&operands, false);
        bool is_earlier = call && call <= machine->rows.count - machine->sequence_start;
        machine->row.caller = is_earlier ? machine->sequence_start + (uint32_t)call : 0;
        machine->row.name_offset = take_leb128(&operands, false);
    }
}

static void skip_operands(const LineMachine *machine, Cursor *program, uint64_t opcode) {
    Cursor counts = machine->operand_counts;
    take_bytes(&counts, opcode - 1);
    for (uint64_t count = take_unsigned(&counts, 1); count; count--) take_leb128(program, false);
}

static void run_opcode(LineMachine *machine, Cursor *program) {
    uint64_t opcode = take_unsigned(program, 1);
    if (opcode >= machine->opcode_base) {
        uint64_t special = opcode - machine->opcode_base;
        advance(machine, special / machine->line_range);
        machine->row.line += (uint32_t)(machine->line_base + (int)(special % machine->line_range));
        return add_row(machine);
    }
    switch (opcode) {
    case LNS_EXTENDED:
        run_extended(machine, take_bytes(program, take_leb128(program, false)));
        break;
    case LNS_COPY: add_row(machine); break;
    case LNS_ADVANCE_PC: advance(machine, take_leb128(program, false)); break;
    case LNS_ADVANCE_LINE: machine->row.line += (uint32_t)take_leb128(program, true); break;
    case LNS_SET_FILE: machine->row.file = (uint32_t)take_leb128(program, false); break;
    case LNS_CONST_ADD_PC:
        advance(machine, (UINT8_MAX - machine->opcode_base) / machine->line_range);
        break;
    case LNS_FIXED_ADVANCE_PC: machine->row.address.offset += take_unsigned(program, 2); break;
    default: skip_operands(machine, program, opcode);
    }
}

LineRows read_line_table(Arena *arena, const Cubin *cubin, const char *section_name) {
    const CubinSection *section = cubin_section(cubin, section_name);
    if (!section) return (LineRows){0};
    LineMachine machine = {arena, cubin_relocations(arena, cubin, section)};
    for (Cursor rest = section->bytes; cursor_left(&rest);) {
        LineUnit *unit = NEW(arena, LineUnit);
        unit->is_first = rest.at == section->bytes.at;
        Cursor program = take_bytes(&rest, take_unsigned(&rest, 4));
        if (!read_header(&machine, &program, unit)) break;
        begin_sequence(&machine, unit);
        while (cursor_left(&program)) run_opcode(&machine, &program);
    }
    return machine.rows;
}
