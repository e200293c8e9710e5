// Turns PTX text, or a container that holds some, into a checked module.
#pragma once
#include "frontend/containers/targets.h"
#include "ptx/ir/module.h"

// Input past these limits is refused. docs/reference.md lists them.
#define MAX_PTX_BYTES ((size_t)1 << 30)
#define MAX_VARIABLE_BYTES ((uint64_t)1 << 36)
enum {
    MAX_NESTING = 256,
    MAX_TOKEN_BYTES = 1 << 16,
    MAX_DIAGNOSTICS = 20,
    MAX_INITIALIZER_BYTES = 1 << 30,
    MAX_PARAMETER_BYTES = 32764,
    MAX_CONSTANT_BYTES = 64 << 10,
    MAX_FRAME_BYTES = 512 << 10,
};

typedef struct {
    const char *name;  // what diagnostics call it
    const char *image; // PTX, a fatbin, a cubin, or an object file from `nvcc -dc`
    size_t bytes;
} Input;

// Links the inputs into one module. Of a fatbin it takes the code that a GPU of `sm` would run, or
// else the oldest. Returns NULL on failure; free with module_free.
Module *frontend_load(const Input *inputs, size_t count, unsigned sm, Failure *failure);

// nvcc makes nothing older, so older GPUs accept this target as an exception.
enum { OLDEST_NVCC_SM = 75 };

typedef enum { FITS, FITS_BY_EXCEPTION, DOES_NOT_FIT } Fit;

// Whether the code that frontend_load would take suits the GPU. The rest is set unless it FITS.
typedef struct {
    Fit fit;
    Target target;
    bool is_cubin, is_text;
    bool has_bare_cubin; // that suits the GPU, but holds no PTX
} Suitability;

// False when out of memory. An input that cannot be loaded at all is left for frontend_load to
// refuse.
bool frontend_assess(Input input, unsigned sm, Suitability *suitability, Failure *failure);
