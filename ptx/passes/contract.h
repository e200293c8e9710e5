// Contraction: ptxas makes one fused multiply-add of a `mul` and an `add` or `sub` that name no
// rounding mode, so a GPU rounds such a pair once.
#pragma once
#include "ptx/ir/module.h"

// Gives the function itself if nothing fuses, and otherwise a copy in `arena`. Every instruction
// keeps its position and its opcode; see Contraction for what changes.
const Function *contract(Arena *arena, Arena *scratch, const Function *function);
