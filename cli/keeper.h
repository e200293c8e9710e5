// Every program that the command starts runs under a keeper: a fork of the command that is the
// program's parent and adopts its orphans. The keeper ends them all when the program has ended, and
// also when the command is killed, which the command cannot do for itself.
#pragma once
#include "cli/cli.h"

#include <signal.h>

enum { END_EVERYTHING = SIGUSR1 }; // a signal for a keeper
enum { MAX_NAMED_LEFTOVERS = 256 };

// What a keeper tells the command, in memory that they share.
typedef struct {
    int status; // the program's, as waitpid gives it
    size_t leftover_count;
    struct {
        pid_t process;
        char name[16];
    } leftovers[MAX_NAMED_LEFTOVERS]; // that outlived the program, and were ended
} Outcome;

typedef struct {
    const Words *words;
    char *const *environment;
    sigset_t signal_mask;
    // These are files, or NULL to keep the command's streams. The last two may be equal.
    const char *input, *output, *errors;
    Outcome *outcome; // Where this is not NULL, leftovers get some time to end by themselves.
} KeptProgram;

// A keeper passes these signals on to its program.
sigset_t ending_signals(void);

// Refuses a program that cannot be started. The keeper exits with shell_status of the program.
pid_t start_keeper(const KeptProgram *program);

int shell_status(int wait_status);
