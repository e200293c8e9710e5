// Watches launches as they run: shows their progress, and cuts short those that run away.
#include "ptx/exec/warp.h"
#include "runtime/jobs.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

enum { INSTRUCTIONS_BETWEEN_REPORTS = 1 << 17 };

// A line appears once the device has worked for a while, and only for a launch that lasts.
static const double QUIET_SECONDS = 1, LEAST_LAUNCH_SECONDS = 0.1, SECONDS_BETWEEN_LINES = 0.2;

static double host_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double seconds_since_first(_Atomic double *first, double now) {
    double known = 0;
    return atomic_compare_exchange_strong(first, &known, now) ? 0 : now - known;
}

typedef struct {
    char text[32];
} Duration;

static Duration duration(double seconds) {
    Duration said;
    double unit = seconds < 120 ? 1 : seconds < 7200 ? 60 : 3600;
    snprintf(said.text, sizeof said.text, "%.0f %s", seconds / unit,
             unit == 1    ? "s"
             : unit == 60 ? "min"
                          : "h");
    return said;
}

// The cursor stays where it was, so that a line which the program has begun is left alone.
static void draw(FILE *terminal, const Job *job, const Launch *launch, double seconds) {
    if (tcgetpgrp(fileno(terminal)) != getpgrp()) return;
    double done = (double)launch->ended_blocks / (double)launch->block_count;
    bool is_sample = launch->observer && job->grid.sample.is_wanted;
    char outlook[64];
    if (done > 0 && !is_sample)
        snprintf(outlook, sizeof outlook, "%.0f%%, %s left", 100 * done,
                 duration(seconds * (1 - done) / done).text);
    else
        snprintf(outlook, sizeof outlook, "%" PRIu64 " million instructions",
                 launch->warp_instructions / 1000000);
    fprintf(terminal, "\0337\033[?7lheddle: launch %" PRIu64 ", %s, %s: %.60s\033[K\033[?7h\0338",
            launch->number + 1, duration(seconds).text, outlook, job->grid.name);
    fflush(terminal);
    job->module->device->progress_line.is_shown = true;
}

static void show_progress(const Job *job, const Launch *launch, double now, double seconds) {
    heddle_device *device = job->module->device;
    ProgressLine *line = &device->progress_line;
    double drawn_at = line->drawn_at;
    if (seconds_since_first(&line->first_heard_at, now) >= QUIET_SECONDS &&
        seconds >= LEAST_LAUNCH_SECONDS && now - drawn_at >= SECONDS_BETWEEN_LINES &&
        atomic_compare_exchange_strong(&line->drawn_at, &drawn_at, now))
        draw(device->options.supervision.terminal, job, launch, seconds);
}

// Snapshots take at most a small share of a launch's time, however many findings it has. True
// where the monitor asks for an interruption.
static bool take_snapshot_if_due(Job *job, Block *block, double now, double seconds) {
    enum { LEAST_PAUSE_IN_SNAPSHOTS = 20 };
    static const double first_seconds = 0.01, seconds_between = 0.1;
    heddle_device *device = job->module->device;
    double due = job->snapshot_due_at;
    if (!device->monitor.on_snapshot || seconds < MAX(due, first_seconds) ||
        !atomic_compare_exchange_strong(&job->snapshot_due_at, &due, INFINITY))
        return false;
    pthread_mutex_lock(&device->lock);
    bool interrupts = publish_snapshot(job, block);
    pthread_mutex_unlock(&device->lock);
    job->snapshot_due_at =
        seconds + MAX(seconds_between, LEAST_PAUSE_IN_SNAPSHOTS * (host_clock() - now));
    return interrupts;
}

static void hear(void *context, Block *block) {
    Job *job = context;
    const heddle_device *device = job->module->device;
    const heddle_supervision *wanted = &device->options.supervision;
    const Launch *launch = block->launch;
    double now = host_clock(), seconds = seconds_since_first(&job->root->first_heard_at, now);
    char reason[96] = "";
    if (device->is_interrupted || take_snapshot_if_due(job, block, now, seconds))
        snprintf(reason, sizeof reason, "the launch was interrupted");
    else if (wanted->max_instructions &&
             job->root->earlier_instructions + launch->warp_instructions > wanted->max_instructions)
        snprintf(reason, sizeof reason,
                 "the launch had passed its limit of %" PRIu64 " warp instructions",
                 wanted->max_instructions);
    else if (wanted->timeout > 0 && seconds > wanted->timeout)
        snprintf(reason, sizeof reason, "the launch had passed its timeout of %.0f ms",
                 1e3 * wanted->timeout);
    if (*reason)
        block_cut_short(block, reason);
    else if (wanted->terminal)
        show_progress(job, launch, now, seconds);
}

Supervisor supervisor_of(Job *job) {
    uint64_t limit = job->module->device->options.supervision.max_instructions;
    return (Supervisor){hear, job,
                        MIN(limit ? limit / 16 : UINT64_MAX, INSTRUCTIONS_BETWEEN_REPORTS)};
}

void supervision_end(const Job *job) {
    heddle_device *device = job->module->device;
    job->root->earlier_instructions += job->launch.warp_instructions;
    if (!atomic_exchange(&device->progress_line.is_shown, false)) return;
    fputs("\033[K", device->options.supervision.terminal);
    fflush(device->options.supervision.terminal);
}

void heddle_device_resume(heddle_device *device) { device->is_interrupted = false; }
void heddle_device_interrupt(heddle_device *device) { device->is_interrupted = true; }
