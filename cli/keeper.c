#include "cli/keeper.h"

#include "runtime/process/inheritance.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TICKS_PER_SECOND = 100 };
// Leftovers get time to end by themselves, then after SIGTERM, and then after SIGKILL.
enum {
    GRACE_TICKS = 2 * TICKS_PER_SECOND,
    TERM_TICKS = 2 * TICKS_PER_SECOND,
    KILL_TICKS = 5 * TICKS_PER_SECOND
};

typedef struct {
    pid_t program; // 0 once it has ended
    sigset_t awaited;
    bool must_end;   // even though the program has not
    bool is_hurried; // so that leftovers get no grace
    Outcome *outcome;
} Keeper;

sigset_t ending_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    return signals;
}

int shell_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static bool redirect(int descriptor, const char *path, int flags) {
    if (!path) return true;
    int file = open(path, flags, 0666);
    return file >= 0 && (file == descriptor || (dup2(file, descriptor) >= 0 && !close(file)));
}

static bool redirect_all(const KeptProgram *program) {
    enum { WRITING = O_WRONLY | O_CREAT | O_TRUNC };
    if (!redirect(STDIN_FILENO, program->input, O_RDONLY) ||
        !redirect(STDOUT_FILENO, program->output, WRITING))
        return false;
    if (program->errors && program->errors == program->output)
        return dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
    return redirect(STDERR_FILENO, program->errors, WRITING);
}

// Where the program cannot start, the pipe gets the errno.
static pid_t start_program(const char *path, const KeptProgram *program, int error_pipe) {
    pid_t keeper = getpid(), child = fork();
    if (child > 0) return child;
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        // The command's handlers must not run here.
        for (int number = 1; number < NSIG; number++)
            if (signal(number, SIG_DFL) == SIG_IGN) signal(number, SIG_IGN);
        sigprocmask(SIG_SETMASK, &program->signal_mask, NULL);
        if (getppid() == keeper && redirect_all(program))
            execve(path, (char *const *)program->words->items, program->environment);
    }
    (void)!write(error_pipe, &errno, sizeof errno);
    _exit(EXIT_BAD_INPUT);
}

// False where no child is left.
static bool reap(Keeper *keeper) {
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
        if (child != keeper->program) continue;
        keeper->program = 0;
        keeper->outcome->status = status;
        keeper->is_hurried |= WIFSIGNALED(status);
    }
    return !child;
}

// Without a limit, it waits for as long as nothing happens.
static void wait_for_signal(Keeper *keeper, const struct timespec *limit) {
    int number = sigtimedwait(&keeper->awaited, NULL, limit);
    if (number <= 0 || number == SIGCHLD) return;
    keeper->is_hurried = true;
    keeper->must_end |= number == END_EVERYTHING;
    if (keeper->program && !keeper->must_end) kill(keeper->program, number);
}

// The first signal to each child is SIGTERM.
static void signal_child(Outcome *outcome, pid_t child, const char *name, bool kills) {
    size_t i = 0;
    while (i < outcome->leftover_count && outcome->leftovers[i].process != child) i++;
    bool is_new = i == outcome->leftover_count;
    if (is_new || kills) kill(child, kills ? SIGKILL : SIGTERM);
    if (!is_new || i == MAX_NAMED_LEFTOVERS) return;
    outcome->leftovers[i].process = child;
    snprintf(outcome->leftovers[i].name, sizeof outcome->leftovers[i].name, "%.15s", name);
    outcome->leftover_count++;
}

// The file starts with "PID (NAME) STATE PARENT", and the name may have any characters.
static void signal_if_child(Outcome *outcome, const char *stat_path, bool kills) {
    char line[256] = "";
    FILE *file = fopen(stat_path, "re");
    if (!file) return;
    (void)!fread(line, 1, sizeof line - 1, file);
    fclose(file);
    char *name = strchr(line, '('), *end = strrchr(line, ')');
    if (!name || !end || strtol(end + strlen(") S"), NULL, 10) != getpid()) return;
    *end = '\0';
    signal_child(outcome, (pid_t)strtol(line, NULL, 10), name + 1, kills);
}

// The children of a child that ends become the keeper's, so the next round reaches those.
static void end_leftovers(Keeper *keeper) {
    const struct timespec tick = {.tv_nsec = 1000000000 / TICKS_PER_SECOND};
    for (int i = 0; i < GRACE_TICKS && reap(keeper) && !keeper->is_hurried; i++)
        wait_for_signal(keeper, &tick);
    for (int i = 0; i < TERM_TICKS + KILL_TICKS && reap(keeper); i++) {
        glob_t processes = {0};
        glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &processes);
        for (size_t j = 0; j < processes.gl_pathc; j++)
            signal_if_child(keeper->outcome, processes.gl_pathv[j], i >= TERM_TICKS);
        globfree(&processes);
        nanosleep(&tick, NULL);
    }
}

static _Noreturn void keep(const char *path, const KeptProgram *program, pid_t command,
                           int error_pipe) {
    Outcome unshared = {0};
    Keeper keeper = {.awaited = ending_signals(),
                     .is_hurried = !program->outcome,
                     .outcome = program->outcome ? program->outcome : &unshared};
    sigaddset(&keeper.awaited, SIGCHLD);
    sigaddset(&keeper.awaited, END_EVERYTHING);
    signal(SIGCHLD, SIG_DFL); // Where it is ignored, a child leaves no status.
    prctl(PR_SET_PDEATHSIG, END_EVERYTHING);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    keeper.must_end = getppid() != command;
    keeper.program = start_program(path, program, error_pipe);
    close(error_pipe);
    // A signal to the whole process group, or to every `heddle`, then leaves the keeper to clean
    // up.
    setpgid(0, 0);
    prctl(PR_SET_NAME, "keeper");
    while (reap(&keeper) && keeper.program && !keeper.must_end) wait_for_signal(&keeper, NULL);
    end_leftovers(&keeper);
    if (getppid() != command) remove_leftovers();
    _exit(shell_status(keeper.outcome->status));
}

pid_t start_keeper(const KeptProgram *program) {
    const char *name = *program->words->items;
    char path[PATH_MAX];
    if (!find_program(name, path)) {
        if (!access(name, X_OK)) refuse(name, "it is not on the PATH; try ./%s", name);
        refuse(name, "cannot run it: %s", strerror(ENOENT));
    }
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    int errors[2];
    pid_t command = getpid(), keeper = pipe2(errors, O_CLOEXEC) ? -1 : fork();
    if (!keeper) keep(path, program, command, errors[1]);
    int error = keeper < 0 ? errno : 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (keeper > 0) {
        close(errors[1]);
        (void)!read(errors[0], &error, sizeof error);
        close(errors[0]);
    }
    if (error) refuse(name, "cannot run it: %s", strerror(error));
    return keeper;
}
