// The files that a command reads, as far as its command line tells.
#pragma once
#include "cli/cli.h"

typedef enum {
    INPUT_FILE,
    INPUT_SOURCE, // of a kernel
    INPUT_BUFFER,
    INPUT_DESCRIPTION,
    INPUT_PROGRAM,
    INPUT_MENTIONED // among a program's arguments, so it may be an output, or no file at all
} InputKind;

typedef struct {
    const char *path;
    InputKind kind;
    const char *argument; // of a buffer: NAME=FILE
} CommandInput;

typedef void InputVisitor(void *context, const CommandInput *input);

void visit_inputs(const Options *options, InputVisitor *visit, void *context);

char *find_on_path(const char *program); // as execvp does; NULL where there is none
bool is_on_path(const char *program);
