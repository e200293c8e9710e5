// With timing, one thread does all work for the devices, and kernels meet in the timing model.
//
// How they overlap must not depend on how fast the host is. So simulated time stands still while
// the host issues work, and while a callback runs; it moves when the host waits or asks. A host
// that does neither may be polling memory, so after a while time moves anyway.
#include "runtime/cuda/order/task.h"

#include <time.h>

#define PATIENCE_SECONDS 1.0
#define SIMULATED_SECONDS_AT_ONCE 10e-6

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER, stepped = PTHREAD_COND_INITIALIZER;
static Task *ready, *running; // lists, the first by start and then by id
static int waits, host_works;
static bool has_thread, is_asked;
static double host_acted_at, host_work_began_at, clocks[MAX_DEVICES];

void simulation_add(Task *task) {
    Task **link = &ready;
    while (*link && ((*link)->seconds < task->seconds ||
                     ((*link)->seconds == task->seconds && (*link)->id < task->id)))
        link = &(*link)->next_ready;
    if (!ready && !running) pthread_cond_signal(&changed);
    task->next_ready = *link;
    *link = task;
}

void simulation_note_wait(int change) {
    waits += change;
    host_acted_at = host_clock();
    if (change > 0) pthread_cond_signal(&changed);
}

void simulation_note_host_work(int change) {
    host_works += change;
    if (change > 0) host_work_began_at = host_clock();
    if (!host_works) pthread_cond_signal(&changed);
}

void let_time_pass(void) {
    if (!is_timed) return;
    pthread_cond_signal(&changed);
    for (is_asked = has_thread; is_asked;) pthread_cond_wait(&stepped, &api_lock);
    simulation_note_wait(0);
}

static double *busy_until(const Task *task) {
    const Work *work = task->work;
    return &(work->device ? work->device : task->context->device)->busy_until[work->resource];
}

// What is not a kernel is done at once, and takes its time once its engine is free.
static void begin(Task *task) {
    const WorkType *type = task->work->type;
    if (type->begin && !task->context->fault) {
        running_stream = task->stream;
        task->context->fault =
            type->begin(task->work, task->priority, task->seconds, &task->launch);
    } else {
        double seconds = task_run(task);
        if (task->context)
            *busy_until(task) = task->seconds = MAX(task->seconds, *busy_until(task)) + seconds;
    }
    if (!task->launch) {
        task_complete(task);
        return;
    }
    Task **link = &running;
    while (*link) link = &(*link)->next_ready;
    task->next_ready = NULL;
    *link = task;
}

static void end(Task *task) {
    CudaError fault = task->work->type->end(task->launch, &task->seconds);
    if (!task->context->fault) task->context->fault = fault;
    *busy_until(task) = MAX(*busy_until(task), task->seconds);
    task_complete(task);
}

// The device that is furthest behind goes next.
static void advance(void) {
    const Device *behind = running->work->device;
    for (const Task *task = running; task; task = task->next_ready)
        if (clocks[task->work->device->ordinal] < clocks[behind->ordinal])
            behind = task->work->device;
    pthread_mutex_unlock(&api_lock);
    clocks[behind->ordinal] = heddle_device_advance(behind->engine, SIMULATED_SECONDS_AT_ONCE);
    pthread_mutex_lock(&api_lock);
    for (Task **link = &running, *task; (task = *link);) {
        if (heddle_launch_has_ended(task->launch))
            *link = task->next_ready, end(task);
        else
            link = &task->next_ready;
    }
}

static void answer(void) {
    is_asked = false;
    pthread_cond_broadcast(&stepped);
}

static void *simulate(UNUSED void *unused) {
    pthread_mutex_lock(&api_lock);
    for (;;) {
        double due = MAX(waits || is_asked ? 0 : host_acted_at,
                         !ready && host_works ? host_work_began_at : 0) +
                     PATIENCE_SECONDS;
        Task *task = ready;
        if (!ready && !running) {
            answer();
            pthread_cond_wait(&changed, &api_lock);
        } else if (host_clock() < due) {
            answer();
            struct timespec deadline = {(time_t)due, (long)(1e9 * (due - (double)(time_t)due))};
            pthread_cond_clockwait(&changed, &api_lock, CLOCK_MONOTONIC, &deadline);
        } else if (task) {
            ready = task->next_ready;
            begin(task);
        } else {
            advance();
            answer();
        }
    }
    return NULL;
}

bool simulation_start(void) {
    simulation_note_wait(0);
    return has_thread || (has_thread = start_thread(simulate));
}
