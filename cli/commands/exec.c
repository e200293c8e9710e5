// heddle exec: starts a program with Heddle's runtime in it, and follows the records that it sends.
#include "cli/exec/exec.h"

#include "runtime/process/inheritance.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// The handlers use these.
static _Atomic pid_t keeper;
static sem_t *_Atomic wakes_reader;
static atomic_bool was_signalled, was_terminated;

// Signals that end a program are passed on, so that what it has done is still reported. Those from
// the terminal reach it by themselves, but for a hang-up, which only the leader of a session gets.
static void take_signal(int number, siginfo_t *sender, void *unused) {
    int callers_errno = errno;
    (void)unused;
    if (number != SIGCHLD) was_signalled = true;
    bool is_passed_on = number != SIGCHLD && (sender->si_code != SI_KERNEL ||
                                              (number == SIGHUP && getsid(0) == getpid()));
    bool is_insistent = number == SIGTERM && atomic_exchange(&was_terminated, true);
    if (is_passed_on && keeper) kill(keeper, is_insistent ? END_EVERYTHING : number);
    if (wakes_reader) sem_post(wakes_reader);
    errno = callers_errno;
}

static void catch_signals(const sigset_t *signals) {
    const struct sigaction catching = {.sa_sigaction = take_signal,
                                       .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction before;
    sigaction(SIGCHLD, &catching, NULL);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(signals, number) == 1 && !sigaction(number, NULL, &before) &&
            before.sa_handler != SIG_IGN)
            sigaction(number, &catching, NULL);
}

static void follow_keeper(Receiver *receiver, Records *records, Outcome *outcome) {
    int status = 0;
    while (!waitpid(keeper, &status, WNOHANG)) {
        channel_wait(wakes_reader);
        receiver_read(receiver, records);
        if (atomic_exchange(&was_signalled, false)) records_interrupt(records);
    }
    keeper = 0;
    if (WIFSIGNALED(status))
        outcome->status = status; // The keeper was killed, and the program with it.
}

static void run_program(const heddle_gpu *gpu, Records *records, Outcome *outcome) {
    const Options *options = records->report->options;
    Receiver receiver = receiver_open();
    char **environment = prepare_environment(options, gpu, receiver.path);
    sigset_t signals = ending_signals(), mask;
    sigprocmask(SIG_BLOCK, &signals, &mask);
    wakes_reader = &receiver.channel->wakes_reader;
    catch_signals(&signals);
    keeper =
        start_keeper(&(KeptProgram){&options->arguments, environment, mask, .outcome = outcome});
    sigprocmask(SIG_SETMASK, &mask, NULL);
    follow_keeper(&receiver, records, outcome);
    wakes_reader = NULL;
    receiver_close(&receiver, records);
    free(environment);
    if (options->supervision.terminal) fputs("\033[K", stderr); // a line of progress
}

static void report_status(Report *report, const char *program, int status) {
    if (!WIFSIGNALED(status)) {
        json_object_set_new(report->ending, "exit_status", json_integer(WEXITSTATUS(status)));
        return;
    }
    json_object_set_new(report->ending, "signal", json_integer(WTERMSIG(status)));
    fprintf(stderr, "heddle: %s was ended by a signal: %s; what it had done follows\n", program,
            strsignal(WTERMSIG(status)));
}

// A bad pattern is refused before the program starts.
static void try_options(const Options *options, const heddle_gpu *gpu) {
    if (!options->kernel && !options->traces && !options->checking.schedule) return;
    heddle_device *trial;
    heddle_options wanted = {options->timing, 1, .choice = {options->kernel},
                             .checking = options->checking};
    wanted.checking.trace = stderr;
    require(heddle_device_create(gpu, &wanted, &trial));
    heddle_device_destroy(trial);
}

int command_exec(const Options *options) {
    if (!options->arguments.count) refuse(NULL, "which program? Try `heddle exec -- ./program`");
    const char *program = options->arguments.items[0];
    heddle_gpu *gpu = load_gpu(options, options->gpu);
    try_options(options, gpu);
    Report report = report_begin(options);
    Outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    checked(outcome == MAP_FAILED ? NULL : outcome);

    Records records = records_begin(&report);
    char path[PATH_MAX];
    if (find_program(program, path)) check_program(&records, path, false);
    run_program(gpu, &records, outcome);
    report_status(&report, program, outcome->status);
    int status = shell_status(outcome->status);
    records_end(&records, outcome);
    bool has_failed = report_end(&report, gpu, stderr);
    heddle_gpu_free(gpu);
    return status ? status : has_failed ? EXIT_FINDINGS : 0;
}
