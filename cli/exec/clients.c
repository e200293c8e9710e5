// CuPy's wheels hold PTX only for the newest GPUs, so their CUB kernels are refused on any other.
// CuPy has a documented switch to use kernels that it compiles itself instead.
#include "cli/exec/exec.h"

#include <fnmatch.h>
#include <stdlib.h>

#define CUPY_VARIABLE "CUPY_ACCELERATORS"

static bool has_disabled_cub;

void adapt_clients(void) {
    has_disabled_cub = !getenv(CUPY_VARIABLE);
    setenv(CUPY_VARIABLE, "", false);
}

void note_adapted_client(Report *report, const char *code_file) {
    if (has_disabled_cub && !fnmatch("*/cupy/cuda/cub.*", code_file, 0))
        report_note(report, "CuPy ran its own reductions, where a GPU would run CUB's. To choose, "
                            "set " CUPY_VARIABLE ".");
}
