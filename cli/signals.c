// What happens when Heddle is told to end: a running kernel stops so that it can be reported, and
// unfinished files go away.
#include "cli/cli.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Leftover {
    struct Leftover *older;
    char path[];
} Leftover;

static Leftover *_Atomic leftovers;
static heddle_device *_Atomic interruptible;
static atomic_int received;

// The newest go first, so a folder is empty by its turn.
void remove_leftovers(void) {
    for (const Leftover *leftover = leftovers; leftover; leftover = leftover->older)
        if (unlink(leftover->path)) rmdir(leftover->path);
}

void remove_at_end(const char *path) {
    size_t bytes = strlen(path) + 1;
    Leftover *leftover = checked(malloc(sizeof *leftover + bytes));
    memcpy(leftover->path, path, bytes);
    leftover->older = leftovers;
    leftovers = leftover;
}

static void end_by(int number) {
    remove_leftovers();
    signal(number, SIG_DFL);
    raise(number);
}

static void take_signal(int number) {
    static const char message[] = "heddle: interrupted\n";
    heddle_device *device = atomic_exchange(&interruptible, NULL);
    received = number;
    if (device && number != SIGPIPE) return heddle_device_interrupt(device);
    if (number != SIGPIPE) (void)!write(STDERR_FILENO, message, sizeof message - 1);
    end_by(number);
}

// The write then fails, and says why. Unlike ignoring the signal, this is not passed to programs.
static void take_no_notice(int number) { (void)number; }

void handle_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) || action.sa_handler == SIG_IGN) continue;
        action =
            (struct sigaction){.sa_handler = numbers[i] == SIGXFSZ ? take_no_notice : take_signal,
                               .sa_flags = SA_RESTART};
        sigaction(numbers[i], &action, NULL);
    }
    atexit(remove_leftovers);
}

void interrupt_on_signal(heddle_device *device) { interruptible = device; }
bool was_interrupted(void) { return received; }

void pass_on_interruption(void) {
    if (received) end_by(received);
}
