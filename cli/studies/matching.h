// Joins predicted launches with measured ones.
#pragma once
#include "cli/reports/result.h"

// How much of one side has a time on the other to be compared with.
typedef struct {
    size_t launches, compared_launches;
    double nanoseconds, compared_nanoseconds;
} Share;

typedef struct {
    Share measured, predicted;
    size_t estimates; // among the predictions that were compared
} Coverage;

// Adds objects with `kernel`, `predicted` and `measured` to `pairs`, and counts the launches that
// are left over, by kernel, in `unpredicted` and `unmeasured`. One that was stopped has no part.
Coverage match_launches(json_t *result, json_t *measured, json_t *pairs, json_t *unpredicted,
                        json_t *unmeasured);
