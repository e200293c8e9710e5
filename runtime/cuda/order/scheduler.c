// Runs tasks on threads that start as they are needed, so that a stream never holds up another.
// With timing they run only the host's work, and simulation.c has the rest.
#include "runtime/cuda/order/task.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

enum { MAX_WORKERS = 128, MAX_PENDING = 1 << 16, QUIET_SECONDS_AT_EXIT = 5 };

static pthread_cond_t work_posted = PTHREAD_COND_INITIALIZER, task_done = PTHREAD_COND_INITIALIZER;
static Task *oldest, *newest, *ready; // the last is a list, by id
static size_t pending, workers, idle_workers, wakeups;
static double host_seconds; // the latest simulated time that the host has waited for

_Thread_local uint64_t running_stream;

Made work_make(const void *model, size_t bytes, size_t spare) {
    Work *work = calloc(1, bytes + spare);
    if (!work) return refused(cudaErrorMemoryAllocation);
    memcpy(work, model, bytes);
    return retained(work);
}

void work_release(Work *work) {
    if (!work || --work->references) return;
    if (work->type->finish) work->type->finish(work);
    free(work);
}

Task *task_retain(Task *task) {
    if (task) task->references++;
    return task;
}

void task_release(Task *task) {
    if (task && !--task->references) free(task);
}

bool task_is_done(const Task *task) { return !task || task->is_done; }
void task_set_stream(Task *task, uint64_t id) { task->stream = id; }
void task_set_priority(Task *task, int priority) { task->priority = priority; }
double task_end(const Task *task) { return task->seconds; }

static bool has_work(const Task *task) { return task->work && task->work->type->run; }
static bool is_simulated(const Task *task) { return is_timed && task->work->resource != THE_HOST; }

static void call_for_worker(void);

static void make_ready(Task *task) {
    if (is_simulated(task)) {
        simulation_add(task);
        return;
    }
    if (is_timed) simulation_note_host_work(1);
    Task **link = &ready;
    while (*link && (*link)->id < task->id) link = &(*link)->next_ready;
    task->next_ready = *link;
    *link = task;
}

double host_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Also completes the tasks that were only waiting for it.
void task_complete(Task *first) {
    first->next_ready = NULL;
    for (Task *task = first, *next; task; task = next) {
        next = task->next_ready;
        task->is_done = true;
        if (!is_timed) task->seconds = host_clock();
        *(task->older ? &task->older->newer : &oldest) = task->newer;
        *(task->newer ? &task->newer->older : &newest) = task->older;
        pending--;
        EACH (later, task->after) {
            (*later)->seconds = MAX((*later)->seconds, task->seconds);
            if (--(*later)->unfinished_before) continue;
            if (has_work(*later))
                make_ready(*later);
            else
                (*later)->next_ready = next, next = *later;
        }
        free(task->after.items);
        if (task->is_awaited) simulation_note_wait(-1), pthread_cond_broadcast(&task_done);
        work_release(task->work);
        task_release(task);
    }
    if (is_timed) call_for_worker();
}

double task_run(Task *task) {
    Context *context = task->context;
    const Work *work = task->work;
    CudaError fault = context ? context->fault : cudaSuccess;
    double seconds = 0;
    running_stream = task->stream;
    if (!fault || work->type->survives_faults) {
        pthread_mutex_unlock(&api_lock);
        fault = work->type->run(work, fault, &seconds);
        pthread_mutex_lock(&api_lock);
    }
    if (context && !context->fault) context->fault = fault;
    return seconds;
}

static void run_first(void) {
    Task *task = ready;
    if (!task) return;
    ready = task->next_ready;
    call_for_worker();
    task_run(task);
    if (is_timed) simulation_note_host_work(-1);
    task_complete(task);
}

static void *work_for_ever(void *unused);

// These threads block signals, so that the program's own threads keep receiving them. But a fault
// in a callback must reach its handler.
bool start_thread(void *(*body)(void *)) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&thread, NULL, body, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

static bool start_worker(void) {
    if (!start_thread(work_for_ever)) return false;
    workers++, idle_workers++;
    return true;
}

// Wakes one worker, which wakes the next if there is more to do.
static void call_for_worker(void) {
    if (wakeups || !ready) return;
    if (!idle_workers && (workers == MAX_WORKERS || !start_worker())) return;
    wakeups++;
    pthread_cond_signal(&work_posted);
}

static void *work_for_ever(UNUSED void *unused) {
    pthread_mutex_lock(&api_lock);
    for (;;) {
        while (!wakeups) pthread_cond_wait(&work_posted, &api_lock);
        wakeups--, idle_workers--;
        while (ready) run_first();
        idle_workers++;
    }
    return NULL;
}

static bool follow(Task *task, Task *before) {
    if (task_is_done(before))
        return task->seconds = MAX(task->seconds, before ? before->seconds : 0), true;
    task->unfinished_before++;
    return APPEND(before->after, task);
}

Task *task_start(Context *context, Work *work, Task *const *before, size_t count, bool waits) {
    Task *task = malloc(sizeof *task);
    if (!task || (!workers && work && !waits && !start_worker()) ||
        (is_timed && !simulation_start()))
        return free(task), NULL;
    *task = (Task){context,         work ? retained(work).work : NULL,
                   next_id(),       .references = 2,
                   .older = newest, .seconds = host_seconds};
    for (size_t i = 0; i < count; i++) {
        if (follow(task, before[i])) continue;
        while (i--)
            if (!task_is_done(before[i])) REMOVE(before[i]->after, task);
        return work_release(work), free(task), NULL;
    }
    *(newest ? &newest->newer : &oldest) = task;
    newest = task;
    pending++;
    if (task->unfinished_before) return task;
    has_work(task) ? make_ready(task) : task_complete(task);
    if (!waits) call_for_worker();
    return task;
}

// Doing it here saves two changes of thread.
void finish_task(Task *task) {
    task_retain(task);
    if (task == ready && !is_timed) run_first();
    call_for_worker();
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it was retained above
    wait_for_task(task);
    task_release(task);
}

static void await(Task *task) {
    if (!task->is_awaited && !task->is_done) simulation_note_wait(1);
    task->is_awaited = true;
}

void wait_for_task(Task *task) {
    if (!task_retain(task)) return;
    for (await(task); !task->is_done;) pthread_cond_wait(&task_done, &api_lock);
    host_seconds = MAX(host_seconds, task->seconds);
    task_release(task);
    flush_kernel_output();
}

// Work that other threads issue meanwhile is not waited for.
void wait_for_context(Context *context) {
    for (uint64_t now = next_id();;) {
        Task *task = newest;
        while (task && (task->id > now || (context && task->context != context)))
            task = task->older;
        if (!task) break;
        wait_for_task(task);
    }
    for (size_t i = 0; context && i < COUNT_OF(context->device->busy_until); i++)
        host_seconds = MAX(host_seconds, context->device->busy_until[i]);
    flush_kernel_output();
}

// The pause lets many tasks end, or the host and a worker would change places after each.
void wait_for_room(void) {
    if (pending < MAX_PENDING) return;
    wait_for_task(oldest);
    if (is_timed) return;
    pthread_mutex_unlock(&api_lock);
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    pthread_mutex_lock(&api_lock);
}

bool has_pending_work(void) { return newest; }

// A GPU would drop what is left, but then its findings would be lost.
void wait_before_exit(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += QUIET_SECONDS_AT_EXIT;
    while (newest) {
        await(newest);
        if (pthread_cond_timedwait(&task_done, &api_lock, &deadline) != ETIMEDOUT) continue;
        fputs("heddle: the program is ending, and waits for work that it has left running\n",
              stderr);
        break;
    }
    wait_for_context(NULL);
}
