// Reads DWARF's line-number programs, versions 2 to 4, with NVIDIA's extension for inlined calls.
#pragma once
#include "frontend/containers/cubin.h"

typedef struct {
    const char *folder, *name; // The folder may be empty.
} LineFile;

typedef struct {
    LIST(LineFile) files; // A row's `file` is 1 for the first.
    bool is_first;
    uint64_t names_offset; // of its part of .debug_str
} LineUnit;

// It holds for the machine code from its address up to the next row's.
typedef struct {
    CodeAddress address;
    const LineUnit *unit;
    uint32_t file, line;  // Line 0 ends a sequence.
    uint32_t caller;      // 1 + the position of the row of the call that was inlined, or 0
    uint64_t name_offset; // of the function that was inlined, from the unit's `names_offset`
} LineRow;

typedef LIST(LineRow) LineRows;

LineRows read_line_table(Arena *arena, const Cubin *cubin, const char *section_name);
