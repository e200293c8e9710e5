// What the result of a sweep's point depends on, besides its command line and its GPU.
#pragma once
#include "cli/values.h"

#include <time.h>

// An object that has, for each such file or variable, a text that changes when it does.
json_t *stamps_of(const Options *point, const heddle_gpu *gpu);

// Adds the files among the program's arguments that `stamps` lacks. After a run, it has made those.
void stamp_new_files(const Options *point, json_t *stamps);

// Adds the programs and the files of kernels that a run has found by itself, as its result lists
// them. It leaves out those that have changed since `start`, which the run has made.
void stamp_found_files(const json_t *result, struct timespec start, json_t *stamps);
// Adds the same files as they are now.
void restamp_found_files(const json_t *result, const json_t *earlier, json_t *now);

const char *changed_stamp(json_t *earlier, json_t *now); // a key, or NULL where they agree
