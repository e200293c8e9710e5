// libFuzzer's targets. HEDDLE_FUZZ names the one to run.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef void FuzzTarget(const char *data, size_t bytes);

// library.c
FuzzTarget fuzz_ptx, fuzz_fatbin, fuzz_cubin, fuzz_description, fuzz_kernel;

// command.c
FuzzTarget fuzz_npy, fuzz_export, fuzz_result;

// mutator.c. Changes PTX so that it is still likely to load, and returns its new length.
size_t mutate_ptx(char *text, size_t length, size_t room, uint64_t seed);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
