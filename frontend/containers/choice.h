// Chooses the code of an input as the driver does: the cubin that suits the GPU, and otherwise the
// newest PTX that does. Heddle runs that cubin through the PTX that it was made from.
#pragma once
#include "frontend/containers/fatbin.h"

typedef struct {
    const FatbinEntry *entry; // PTX, or a cubin that holds some
    const Cubin *holder;      // the entry, where it is a cubin
    const Cubin *cubin;       // that the GPU would run, or NULL
    Target cubin_target;
    bool is_other_code; // The entry is not what that cubin was made from.
    bool is_text;       // The input is PTX by itself.
    Fit fit;
} Choice;

// It fails only where the input is damaged or has no PTX. Where nothing suits the GPU, it chooses
// the oldest code.
bool choose_code(Arena *arena, Input input, unsigned sm, Choice *choice, Failure *failure);
