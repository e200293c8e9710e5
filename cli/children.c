#include "cli/children.h"

#include "cli/keeper.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t *keepers;
static size_t keeper_count;

// While children run, the signals that end this process are blocked, so that it can end them first.
static sigset_t awaited, usual_mask;

const char *own_path(void) {
    static char *path;
    if (!path) path = realpath("/proc/self/exe", NULL);
    if (!path) refuse(NULL, "cannot find its own executable: %s", strerror(errno));
    return path;
}

const char *library_folder(void) {
    static char *folder;
    if (folder) return folder;
    Dl_info library;
    char *path = dladdr(heddle_version(), &library) ? realpath(library.dli_fname, NULL) : NULL;
    if (!path) refuse(NULL, "cannot find libheddle");
    folder = dirname(path);
    return folder;
}

static void end_children(void) {
    for (size_t i = 0; i < keeper_count; i++) kill(keepers[i], END_EVERYTHING);
    while (keeper_count) waitpid(keepers[--keeper_count], NULL, 0);
}

static void block_ending_signals(void) {
    sigprocmask(SIG_BLOCK, NULL, &usual_mask);
    awaited = ending_signals();
    sigaddset(&awaited, SIGPIPE);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigismember(&awaited, number) != 1) continue;
        sigaction(number, NULL, &action);
        if (action.sa_handler == SIG_IGN || sigismember(&usual_mask, number))
            sigdelset(&awaited, number);
    }
    sigaddset(&awaited, SIGCHLD);
    signal(SIGCHLD, SIG_DFL); // where it is ignored, a child leaves no status
    sigprocmask(SIG_BLOCK, &awaited, NULL);
}

pid_t start_child(const Words *command, const char *output, const char *errors) {
    if (!keepers) atexit(end_children);
    keepers = checked(realloc(keepers, (keeper_count + 1) * sizeof *keepers));
    if (!keeper_count) block_ending_signals();
    fflush(NULL);
    pid_t keeper =
        start_keeper(&(KeptProgram){command, environ, usual_mask, "/dev/null", output, errors});
    return keepers[keeper_count++] = keeper;
}

// Another thread may take SIGCHLD, so no wait is long.
static void await_signal(long nanoseconds) {
    int number = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_nsec = nanoseconds});
    if (number < 0 || number == SIGCHLD) return;
    end_children();
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    raise(number);
    exit(128 + number);
}

// Of one child, or of any where `wanted` is -1.
static int finish(pid_t wanted, pid_t *child) {
    enum { POLL_NANOSECONDS = 50000000 };
    int status;
    await_signal(0);
    while (!(*child = waitpid(wanted, &status, WNOHANG))) await_signal(POLL_NANOSECONDS);
    if (*child < 0) refuse(NULL, "cannot wait for a program: %s", strerror(errno));
    for (size_t i = 0; i < keeper_count; i++)
        if (keepers[i] == *child) keepers[i] = keepers[--keeper_count];
    if (!keeper_count) sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    return shell_status(status);
}

int finish_child(pid_t *child) { return finish(-1, child); }

int run_child(const Words *command, const char *output, const char *errors) {
    pid_t child = start_child(command, output, errors);
    return finish(child, &child);
}
