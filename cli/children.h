// Runs further copies of this command, and other programs. Neither they nor anything that they
// start outlives this process, however it ends.
#pragma once
#include "cli/cli.h"

#include <sys/types.h>

const char *own_path(void);
// That of libheddle. The libraries for `heddle exec` lie in its subfolder `heddle` or, in a build
// tree, beside it.
const char *library_folder(void);

// `output` and `errors` are files to write, or NULL to keep this program's; they may be the same.
pid_t start_child(const Words *command, const char *output, const char *errors);
int finish_child(pid_t *child); // waits for any of them, and gives its status
int run_child(const Words *command, const char *output, const char *errors);
