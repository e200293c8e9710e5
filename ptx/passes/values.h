// What ptxas knows of a function's values by the time that it looks for products to fuse: it has
// propagated copies and constants, folded negations into their readers, and removed dead code.
#pragma once
#include "ptx/passes/webs.h"

// In order, so that the least of an instruction's sources bounds its result.
typedef enum {
    VALUE_VARIES,
    VALUE_IN_CONSTANT_BANK, // a kernel's parameter or a .const variable, at a fixed address
    VALUE_KNOWN,            // when the kernel is compiled
} Constancy;

// What a web holds.
typedef struct {
    uint32_t source; // the web that it is a copy of, or itself
    bool is_negated; // which only the copy of a product can be
    Constancy constancy;
    const Operand *literal; // that it is a copy of, or NULL
    uint32_t reads;         // of it and its copies, by instructions that are not dead
} KnownValue;

typedef struct {
    const Function *function;
    Webs webs;
    KnownValue *by_web;
    bool *is_live; // by instruction; a copy that has been propagated is not
} Values;

Values values_find(Arena *arena, const Function *function);

// Of any operand. `source` is NO_POSITION unless it is a register.
KnownValue values_of(const Values *values, uint32_t position, const Operand *operand);

// The position of the `mul` that defines a web, if ptxas may fuse it; or else NO_POSITION.
uint32_t values_product(const Values *values, uint32_t web);

// Whether an instruction is floating-point arithmetic with one of these names, and leaves its
// rounding to the compiler.
bool is_unrounded(const Instruction *instruction, const char *names);

// Whether two instructions have the same type and treat subnormal numbers alike.
bool have_same_format(const Instruction *a, const Instruction *b);
