// A real GPU, through NVIDIA's driver, for `make check-hardware`.
#pragma once
#include "tests/unit/harness.h"

// Ends the program where there is no GPU. Recordings go to a folder for this GPU within `folder`.
void hardware_open(const char *folder);

// The directives that start a module for this GPU and its driver.
const char *hardware_head(void);

// Runs a kernel on a copy of `data`, and copies that back. False where the GPU does not have one of
// its instructions.
bool hardware_run(const char *ptx, const char *kernel, heddle_shape shape, void *data,
                  size_t bytes);

// A recording is named after the current test, and replaces an earlier one only when it is whole.
FILE *recording_begin(void);
void recording_end(FILE *out, const char *extension);

// Calls `record` with the recording's stream, for each line of the current test's file.
void hardware_record(const char *extension, bool expands, void (*record)(void *out, char *line));

// One test for each recording in tests/recordings, or in the folder HEDDLE_RECORDINGS.
void add_replays(const char *extension, void (*function)(void));
