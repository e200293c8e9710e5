// Which writes of a register reach which reads. PTX may reuse a register for unrelated values, so a
// pass works on webs: a web is a set of writes together with all the reads that they reach.
#pragma once
#include "ptx/ir/flow.h"

#define NO_POSITION UINT32_MAX

// One read or write of a register.
typedef struct RegisterReference {
    const Operand *operand; // NULL for a guard, or for a result that the function's exit reads
    uint32_t number;        // of the register
    uint32_t position;      // of the instruction
    uint32_t web;
    uint32_t overwritten_at; // the next write of the register in this block, or NO_POSITION
    bool is_write;
    const struct RegisterReference *next_write; // in the same web
} RegisterReference;

typedef struct {
    const RegisterReference *writes; // a list
    bool is_live_at_entry; // as a parameter is, or a register that is read before any write
    bool is_only_web;      // of its register
} Web;

typedef struct {
    Flow flow;
    Indices order; // the blocks that can be reached, in reverse post-order
    bool *is_reachable;
    // These are in program order, with an instruction's reads before its writes.
    LIST(RegisterReference) references;
    uint32_t *first_reference; // for each instruction, then for the exit, then the end
    Web *all;
    uint32_t count; // of webs
} Webs;

// Instructions that cannot be reached have no references.
Webs webs_build(Arena *arena, const Function *function);

#define FOR_REFERENCES(reference, webs, position)                                          \
    for (const RegisterReference *(reference) =                                            \
             (webs)->references.items + (webs)->first_reference[position];                 \
         (reference) < (webs)->references.items + (webs)->first_reference[(position) + 1]; \
         (reference)++)

// NULL unless the operand of that instruction is a register.
const RegisterReference *webs_find(const Webs *webs, uint32_t position, const Operand *operand);

// The write that every read of the web sees, or NULL. It dominates those reads, and is guarded only
// if there are none.
static inline const RegisterReference *web_definition(const Webs *webs, uint32_t number) {
    const Web *web = &webs->all[number];
    return web->writes && !web->writes->next_write && !web->is_live_at_entry ? web->writes : NULL;
}
