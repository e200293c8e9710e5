// Which GPUs run the code of a target, by "Compute Capabilities" in the CUDA programming guide.
#pragma once
#include "frontend/containers/cursor.h"

typedef struct {
    unsigned sm; // 90 for sm_90
    char suffix; // 'a' for architecture-specific, 'f' for family-specific, or 0
} Target;

static inline bool cubin_runs_on(Target target, unsigned sm) {
    return target.suffix == 'a' ? target.sm == sm : target.sm / 10 == sm / 10 && target.sm <= sm;
}

static inline bool ptx_runs_on(Target target, unsigned sm) {
    return target.suffix ? cubin_runs_on(target, sm) : target.sm <= sm;
}

typedef struct {
    char text[16];
} TargetName;

TargetName target_name(Target target); // such as "sm_90a"

// From the directives at the top of a text. Its `sm` is 0 where they have none.
Target ptx_target(Cursor text);
