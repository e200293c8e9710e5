// What a program needs in order to run under Heddle. `heddle exec` uses this for the first process,
// and each process for its children. Nothing here allocates, so a child of vfork may use it.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

// An environment is a list of NAME=VALUE that ends in NULL. NULL itself is an empty one.
const char *environment_value(char *const *environment, const char *name); // or NULL

// The room that complete_environment needs, in pointers.
size_t completed_environment_size(char *const *given, char *const *settings);

// Fills `room` with an environment that has all that is `given`, and that loads Heddle's libraries.
// Unless `given` is already that of a `heddle exec`, it also gets the `settings` that it lacks.
void complete_environment(char **room, char *const *given, char *const *settings);

// Finds the file that execvp would run. False where there is none.
bool find_program(const char *name, char path[PATH_MAX]);
