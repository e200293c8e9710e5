#include "frontend/containers/cubin.h"

#include <gelf.h>
#include <stdlib.h>

// NVIDIA does not document its part of the format. The architecture is in the lowest byte of the
// flags, with the virtual one in the third. From this version of the ABI on, it is in the second
// byte, and the virtual one is in a note.
enum { ABI_WITH_NOTES = 8 };

bool is_elf(Input input) { return input.bytes >= SELFMAG && !memcmp(input.image, ELFMAG, SELFMAG); }

// Fills in as many sections as there is room for, and counts them all. Nothing may be taken from an
// arena meanwhile, since running out would leak libelf's memory.
static uint32_t read_sections(Cubin *cubin) {
    size_t count = 0, names_index;
    GElf_Shdr names, header;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)cubin->input.image, cubin->input.bytes);
    if (gelf_getclass(elf) != ELFCLASS64 || !gelf_getehdr(elf, &cubin->header) ||
        elf_getshdrnum(elf, &count) || elf_getshdrstrndx(elf, &names_index) ||
        !gelf_getshdr(elf_getscn(elf, names_index), &names))
        count = 0;
    for (size_t i = 0; i < MIN(count, cubin->sections.count); i++) {
        if (!gelf_getshdr(elf_getscn(elf, i), &header)) header = (GElf_Shdr){0};
        Cursor bytes = cursor_over(cubin->input), strings = bytes;
        take_bytes(&bytes, header.sh_offset);
        take_bytes(&strings, names.sh_offset);
        cubin->sections.items[i] =
            (CubinSection){string_at(strings, header.sh_name), take_bytes(&bytes, header.sh_size),
                           header.sh_type, header.sh_link, header.sh_info};
    }
    elf_end(elf);
    return (uint32_t)count;
}

Cubin *cubin_open(Arena *arena, Input input) {
    Cubin *cubin = NEW(arena, Cubin);
    cubin->input = input;
    uint32_t count = read_sections(cubin);
    cubin->sections.items = NEW_ARRAY(arena, CubinSection, count + 1);
    cubin->sections.count = count;
    cubin->sections.count = MIN(read_sections(cubin), count);
    FOR_EACH (section, cubin->sections)
        if (section->type == SHT_SYMTAB && section->link < cubin->sections.count) {
            cubin->symbols = section->bytes;
            cubin->symbol_names = cubin->sections.items[section->link].bytes;
        }
    return cubin;
}

const CubinSection *cubin_section(const Cubin *cubin, const char *name) {
    FOR_EACH (section, cubin->sections)
        if (!strcmp(section->name, name)) return section;
    return NULL;
}

const CubinSection *cubin_first_ptx(const Cubin *cubin) {
    FOR_EACH (section, cubin->sections)
        if (holds_ptx(section)) return section;
    return NULL;
}

static bool has_notes(const Cubin *cubin) {
    return cubin->header.e_ident[EI_ABIVERSION] >= ABI_WITH_NOTES;
}

Target cubin_target(const Cubin *cubin) {
    Target target = {cubin->header.e_flags >> (has_notes(cubin) ? 8 : 0) & 0xff};
    const CubinSection *ptx = cubin_first_ptx(cubin);
    if (ptx) target.suffix = ptx_target(ptx->bytes).suffix;
    return target;
}

// The note's contents start with their version and the virtual architecture, of two bytes each.
unsigned cubin_virtual_sm(const Cubin *cubin) {
    if (!has_notes(cubin)) return cubin->header.e_flags >> 16 & 0xff;
    const CubinSection *section =
        cubin_section(cubin, ".note.nv.cuinfo") ?: cubin_section(cubin, ".note.nv.cuver");
    Cursor bytes = section ? section->bytes : (Cursor){0};
    Elf64_Nhdr note;
    if (!take_struct(&bytes, &note, sizeof note)) return 0;
    take_bytes(&bytes, round_up(note.n_namesz, 4) + 2);
    return (unsigned)take_unsigned(&bytes, 2);
}

Elf64_Sym cubin_symbol(const Cubin *cubin, size_t index) {
    Elf64_Sym symbol = {0};
    Cursor symbols = cubin->symbols;
    take_bytes(&symbols, index * sizeof symbol);
    take_struct(&symbols, &symbol, sizeof symbol);
    return symbol;
}

static int by_offset(const void *left, const void *right) {
    uint64_t a = ((const Elf64_Rela *)left)->r_offset, b = ((const Elf64_Rela *)right)->r_offset;
    return (a > b) - (a < b);
}

Relocations cubin_relocations(Arena *arena, const Cubin *cubin, const CubinSection *section) {
    Relocations found = {section};
    FOR_EACH (table, cubin->sections) {
        if ((table->type != SHT_REL && table->type != SHT_RELA) ||
            table->info != section - cubin->sections.items || found.by_offset.count)
            continue;
        found.has_addends = table->type == SHT_RELA;
        Elf64_Rela entry = {0};
        for (Cursor entries = table->bytes; take_struct(
                 &entries, &entry, found.has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel));)
            LIST_ADD(arena, found.by_offset, entry);
    }
    if (found.by_offset.count)
        qsort(found.by_offset.items, found.by_offset.count, sizeof(Elf64_Rela), by_offset);
    return found;
}

CodeAddress take_code_address(Cursor *cursor, const Relocations *relocations) {
    Elf64_Rela wanted = {(uint64_t)(cursor->at - relocations->section->bytes.at)};
    uint64_t stored = take_unsigned(cursor, sizeof stored);
    const Elf64_Rela *found = relocations->by_offset.count
                                  ? bsearch(&wanted, relocations->by_offset.items,
                                            relocations->by_offset.count, sizeof wanted, by_offset)
                                  : NULL;
    if (!found) return (CodeAddress){0};
    return (CodeAddress){(uint32_t)ELF64_R_SYM(found->r_info),
                         relocations->has_addends ? (uint64_t)found->r_addend : stored};
}
