// Each program runs under a guardian: a fork of this process that adopts the program's orphans, and
// ends them all when the program ends, when it is told to, or when this process has been killed.
// All stay in one process group, so that the terminal's job control reaches them.
#include "cli/children.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// A program has so long after SIGTERM to remove its temporary files.
enum { GRACE_SECONDS = 2, STOP_REQUEST = SIGUSR1 };

static pid_t *guardians;
static size_t guardian_count;

// While children run, the signals that end this process are blocked, so that it can end them first.
static sigset_t awaited, usual_mask;

const char *own_path(void) {
    static char *path;
    if (!path) path = realpath("/proc/self/exe", NULL);
    if (!path) refuse(NULL, "cannot find its own executable: %s", strerror(errno));
    return path;
}

static int status_code(int status) {
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// In /proc/PID/stat, the state and the parent follow the name, which may hold any character.
static pid_t parent_of(long process) {
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/%ld/stat", process);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const char *name_end = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

// Returns whether any could be signalled.
static bool signal_own_children(int number) {
    DIR *processes = opendir("/proc");
    if (!processes) return false;
    bool has_signalled = false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        long process = strtol(entry->d_name, NULL, 10);
        if (process > 0 && parent_of(process) == getpid())
            has_signalled |= !kill((pid_t)process, number);
    }
    closedir(processes);
    return has_signalled;
}

// The children of each that is killed become the guardian's, and go in the next round.
static void kill_descendants(void) {
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (ended) continue;
        if (!signal_own_children(SIGKILL)) return;
        wait(NULL);
    }
}

// Gives the program's status, or that of a killed one once its time to end has run out.
static int watch(pid_t program) {
    sigset_t events;
    sigemptyset(&events);
    sigaddset(&events, SIGCHLD);
    sigaddset(&events, SIGALRM);
    sigaddset(&events, STOP_REQUEST);
    for (;;) {
        int event = sigwaitinfo(&events, NULL), status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == program) return status_code(status);
        if (event == SIGALRM) return 128 + SIGKILL;
        if (event != STOP_REQUEST) continue;
        sigdelset(&events, STOP_REQUEST);
        kill(program, SIGTERM);
        alarm(GRACE_SECONDS);
    }
}

static int spawn(pid_t *program, const Words *command, const char *output, const char *errors) {
    enum { WRITING = O_WRONLY | O_CREAT | O_TRUNC };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (output) posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, WRITING, 0666);
    if (errors && errors == output)
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    if (errors && errors != output)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors, WRITING, 0666);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &usual_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawnp(program, *command->items, &actions, &attributes,
                             (char *const *)command->items, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

// Writes to `report` why the program could not start, or 0.
static _Noreturn void guard(pid_t parent, int report, const Words *command, const char *output,
                            const char *errors) {
    sigset_t blocked;
    sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, STOP_REQUEST);
    pid_t program = 0;
    int error = getppid() == parent ? spawn(&program, command, output, errors) : ESRCH;
    (void)!write(report, &error, sizeof error);
    close(report);
    int status = error ? EXIT_BAD_INPUT : watch(program);
    kill_descendants();
    _exit(status);
}

static void end_children(void) {
    for (size_t i = 0; i < guardian_count; i++) kill(guardians[i], STOP_REQUEST);
    while (guardian_count) waitpid(guardians[--guardian_count], NULL, 0);
}

static void block_ending_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    sigprocmask(SIG_BLOCK, NULL, &usual_mask);
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction action;
        sigaction(endings[i], NULL, &action);
        if (action.sa_handler != SIG_IGN && !sigismember(&usual_mask, endings[i]))
            sigaddset(&awaited, endings[i]);
    }
    signal(SIGCHLD, SIG_DFL); // where it is ignored, a child leaves no status
    sigprocmask(SIG_BLOCK, &awaited, NULL);
}

pid_t start_child(const Words *command, const char *output, const char *errors) {
    if (!guardians) atexit(end_children);
    guardians = checked(realloc(guardians, (guardian_count + 1) * sizeof *guardians));
    if (!guardian_count) block_ending_signals();
    fflush(NULL);
    int report[2], error = 0;
    pid_t parent = getpid(), guardian = pipe2(report, O_CLOEXEC) ? -1 : fork();
    if (guardian < 0) refuse(*command->items, "cannot run it: %s", strerror(errno));
    if (!guardian) guard(parent, report[1], command, output, errors);
    guardians[guardian_count++] = guardian;
    close(report[1]);
    (void)!read(report[0], &error, sizeof error);
    close(report[0]);
    if (error) refuse(*command->items, "cannot run it: %s", strerror(error));
    return guardian;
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
    for (size_t i = 0; i < guardian_count; i++)
        if (guardians[i] == *child) guardians[i] = guardians[--guardian_count];
    if (!guardian_count) sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    return status_code(status);
}

int finish_child(pid_t *child) { return finish(-1, child); }

int run_child(const Words *command, const char *output, const char *errors) {
    pid_t child = start_child(command, output, errors);
    return finish(child, &child);
}
