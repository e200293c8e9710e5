// Finds the PTX in whatever holds it.
#pragma once
#include "frontend/containers/cubin.h"

typedef LIST(Input) Inputs;

// A text that was the whole of a section of a cubin.
typedef struct {
    const char *section;
    uint32_t text; // its position among the module's
} EmbeddedText;

typedef struct {
    const Cubin *cubin;
    LIST(EmbeddedText) texts;
} TextHolder;

typedef struct {
    Inputs texts;                   // without byte-order marks or trailing NULs
    LIST(Compilation) compilations; // of each
    LIST(TextHolder) holders;
} FoundTexts;

// Adds the texts of an input; a linked cubin has several. The module gets what the input says about
// how they were compiled.
bool find_texts(Arena *scratch, Input input, unsigned sm, Module *module, FoundTexts *found,
                Failure *failure);

void add_grid_barrier_if_needed(Arena *arena, Inputs *texts); // grid_barrier.c

// source_lines.c. Gives the instructions of those texts the lines that the cubin's tables have.
void add_source_lines(Arena *scratch, const TextHolder *holder, Module *module);
