// What the result of a sweep's point depends on, besides its command line and its GPU.
#pragma once
#include "cli/values.h"

// An object that has, for each such file or variable, a text that changes when it does.
json_t *stamps_of(const Options *point, const heddle_gpu *gpu);

// Adds the files among the program's arguments that `stamps` lacks. After a run, it has made those.
void stamp_new_files(const Options *point, json_t *stamps);

const char *changed_stamp(json_t *earlier, json_t *now); // a key, or NULL where they agree
