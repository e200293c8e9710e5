#include "frontend/containers/resources.h"

#include <stdlib.h>

// NVIDIA does not document .nv.info. It is a list of attributes, as cuobjdump shows them.
enum { SIZED_FORMAT = 4, FRAME_SIZE = 0x11, MIN_STACK_SIZE = 0x12, REGISTER_COUNT = 0x2f };
#define UNKNOWN_STACK_SIZE UINT32_MAX

typedef struct {
    uint8_t format, kind;
    uint16_t bytes; // that follow, in the sized format
} Attribute;

static void read_attributes(const Cubin *cubin, FunctionResources *by_symbol) {
    const CubinSection *section = cubin_section(cubin, ".nv.info");
    Attribute attribute;
    for (Cursor rest = section ? section->bytes : (Cursor){0};
         take_struct(&rest, &attribute, sizeof attribute);) {
        if (attribute.format != SIZED_FORMAT) continue;
        Cursor fields = take_bytes(&rest, attribute.bytes);
        uint64_t symbol = take_unsigned(&fields, sizeof(uint32_t));
        uint32_t value = (uint32_t)take_unsigned(&fields, sizeof value);
        if (symbol >= cubin_symbol_count(cubin)) continue;
        FunctionResources *own = &by_symbol[symbol];
        if (attribute.kind == REGISTER_COUNT) own->registers = value;
        if ((attribute.kind == FRAME_SIZE || attribute.kind == MIN_STACK_SIZE) &&
            value != UNKNOWN_STACK_SIZE)
            own->stack_bytes = MAX(own->stack_bytes, value);
    }
}

// A prologue moves the stack pointer before it does anything else that DWARF describes.
static uint32_t frame_bytes_in(Cursor instructions) {
    enum { CFA_ADVANCE_LOC4 = 0x04, CFA_DEF_CFA = 0x0c };
    uint64_t opcode;
    while ((opcode = take_unsigned(&instructions, 1)) == CFA_ADVANCE_LOC4)
        take_bytes(&instructions, sizeof(uint32_t));
    if (opcode != CFA_DEF_CFA) return 0;
    take_leb128(&instructions, false); // the register
    return (uint32_t)take_leb128(&instructions, false);
}

typedef struct {
    uint64_t section, address;
    size_t symbol;
} FunctionStart;

static int by_start(const void *left, const void *right) {
    const FunctionStart *a = left, *b = right;
    if (a->section != b->section) return a->section < b->section ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

// .nv.info charges a function that lies within a kernel's code with the kernel's frame. Its own is
// only in the 64-bit DWARF of .debug_frame, which every cubin has.
static void read_frames(Arena *scratch, const Cubin *cubin, FunctionResources *by_symbol) {
    const CubinSection *section = cubin_section(cubin, ".debug_frame");
    LIST(FunctionStart) starts = {0};
    for (size_t i = 0; i < cubin_symbol_count(cubin); i++) {
        Elf64_Sym symbol = cubin_symbol(cubin, i);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_XINDEX)
            LIST_ADD(scratch, starts, (FunctionStart){symbol.st_shndx, symbol.st_value, i});
    }
    if (!section || !starts.count) return;
    qsort(starts.items, starts.count, sizeof *starts.items, by_start);
    Relocations relocations = cubin_relocations(scratch, cubin, section);
    for (Cursor rest = section->bytes; take_unsigned(&rest, sizeof(uint32_t)) == UINT32_MAX;) {
        Cursor entry = take_bytes(&rest, take_unsigned(&rest, sizeof(uint64_t)));
        if (take_unsigned(&entry, sizeof(uint64_t)) == UINT64_MAX) continue; // It is a CIE.
        CodeAddress address = take_code_address(&entry, &relocations);
        take_bytes(&entry, sizeof(uint64_t)); // the length of the code
        Elf64_Sym base = cubin_symbol(cubin, address.symbol);
        const FunctionStart *start =
            bsearch(&(FunctionStart){base.st_shndx, base.st_value + address.offset}, starts.items,
                    starts.count, sizeof *start, by_start);
        if (start) by_symbol[start->symbol].frame_bytes = frame_bytes_in(entry);
    }
}

void add_resources(Arena *scratch, const Cubin *cubin, Arena *arena, ResourceList *resources) {
    size_t count = cubin_symbol_count(cubin);
    FunctionResources *by_symbol = NEW_ARRAY(scratch, FunctionResources, count + 1);
    read_attributes(cubin, by_symbol);
    read_frames(scratch, cubin, by_symbol);
    for (size_t i = 0; i < count; i++) {
        if (!by_symbol[i].registers && !by_symbol[i].frame_bytes) continue;
        const char *name = string_at(cubin->symbol_names, cubin_symbol(cubin, i).st_name);
        by_symbol[i].name = arena_text(arena, name, strnlen(name, MAX_TOKEN_BYTES));
        LIST_ADD(arena, *resources, by_symbol[i]);
    }
}
