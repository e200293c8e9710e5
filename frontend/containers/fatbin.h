// nvcc's container for the PTX and machine code of one translation unit.
#pragma once
#include "frontend/containers/cubin.h"

typedef struct {
    bool is_cubin; // or else PTX
    Target target;
    Input payload;
    Cursor ptxas_options; // with which the driver is to compile PTX
    uint64_t compression; // 0 for none
    uint64_t unpacked_bytes;
} FatbinEntry;

typedef LIST(FatbinEntry) FatbinEntries;

bool is_fatbin(Input input);
bool fatbin_list(Arena *arena, Input fatbin, FatbinEntries *entries, Failure *failure);
bool fatbin_unpack(Arena *arena, const FatbinEntry *entry, Input *unpacked, Failure *failure);
