// The sections, symbols and relocations of a cubin, or of another ELF file.
#pragma once
#include "frontend/containers/targets.h"
#include "frontend/frontend.h"

#include <elf.h>

// With -lineinfo or -G, a cubin keeps the PTX of each of its units, with NUL for newline. The names
// of those sections start so.
#define PTX_SECTION ".nv_debug_ptx_txt"

typedef struct {
    const char *name;
    Cursor bytes;
    uint32_t type, link, info;
} CubinSection;

// It points into its input. One that cannot be read has no sections.
typedef struct {
    Input input;
    Elf64_Ehdr header;
    LIST(CubinSection) sections;
    Cursor symbols, symbol_names;
} Cubin;

static inline Cursor cursor_over(Input input) {
    return (Cursor){input.image, input.image ? input.image + input.bytes : NULL};
}

bool is_elf(Input input);
Cubin *cubin_open(Arena *arena, Input input);

const CubinSection *cubin_section(const Cubin *cubin, const char *name); // or NULL
const CubinSection *cubin_first_ptx(const Cubin *cubin);                 // or NULL
static inline bool holds_ptx(const CubinSection *section) {
    return !strncmp(section->name, PTX_SECTION, strlen(PTX_SECTION));
}

Target cubin_target(const Cubin *cubin);       // with a suffix only where it holds its PTX
unsigned cubin_virtual_sm(const Cubin *cubin); // of the PTX that it was made from; 0 where unknown

static inline size_t cubin_symbol_count(const Cubin *cubin) {
    return cursor_left(&cubin->symbols) / sizeof(Elf64_Sym);
}
Elf64_Sym cubin_symbol(const Cubin *cubin, size_t index); // all zero past the last

// An address in the machine code, which debugging sections give through a relocation.
typedef struct {
    uint32_t symbol; // 0 where it is unknown
    uint64_t offset;
} CodeAddress;

typedef struct {
    const CubinSection *section;
    LIST(Elf64_Rela) by_offset;
    bool has_addends;
} Relocations;

Relocations cubin_relocations(Arena *arena, const Cubin *cubin, const CubinSection *section);
CodeAddress take_code_address(Cursor *cursor, const Relocations *relocations); // in their section
