// What a profiler measured.
#pragma once
#include "cli/values.h"

#define TIME_METRIC "gpu__time_duration.sum" // in nanoseconds

// An array of objects with `kernel` and `metrics`, under Nsight Compute's names and in its base
// units. They may have `grid` and `block`. `kind` is "launch", "mean" (of all the kernel's
// launches), or "row" for one of a plain table, which may be either. `lacks_time` marks a time of
// n/a.
json_t *read_export(const char *path, const Options *options);
