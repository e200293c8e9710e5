// A process that has findings does not exit with success, so that a test runner under `heddle exec`
// blames the right test.
#include "runtime/process/process.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

// A child of fork has a copy of these, but is not the process that they name.
static _Atomic pid_t failed_process, finishing_process;
static void (*finish_work)(void);

static void (*original_exit)(int status);

void heddle_process_fail(void) { failed_process = getpid(); }

void heddle_process_at_abrupt_exit(void (*finish)(void)) {
    finish_work = finish;
    finishing_process = finish ? getpid() : 0;
}

static bool is_success(int status) { return !(status & 0xff); }

static int final_status(int status) {
    static const char message[] = "heddle: this process has findings, so it exits with status 1\n";
    if (!is_success(status) || failed_process != getpid() || !is_under_exec()) return status;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    return EXIT_FAILURE;
}

void finish_pending_work(void) {
    if (finishing_process == getpid()) finish_work();
}

static int abrupt_status(int status) {
    if (is_success(status)) finish_pending_work();
    return final_status(status);
}

// In a handler, glibc's exit runs the remaining handlers and then ends with the new status.
static void replace_status(int status, void *unused) {
    (void)unused;
    int replaced = final_status(status);
    if (replaced != status) exit(replaced);
}

// The handler is registered before the program's own and before the loader's, so it runs after all
// destructors. `_exit` is looked up now, since a signal handler or a child of vfork cannot do that.
__attribute__((constructor)) static void watch_exit(void) {
    original_exit = ORIGINAL(_exit);
    on_exit(replace_status, NULL);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the C library's own names
INTERPOSED void _exit(int status) {
    (original_exit ? original_exit : ORIGINAL(_exit))(abrupt_status(status));
    __builtin_unreachable();
}

INTERPOSED void _Exit(int status) { _exit(status); }
// NOLINTEND(bugprone-reserved-identifier)

INTERPOSED void quick_exit(int status) {
    ORIGINAL(quick_exit)(abrupt_status(status));
    __builtin_unreachable();
}
