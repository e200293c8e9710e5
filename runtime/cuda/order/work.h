// Work, and the tasks that do it on other threads.
#pragma once
#include "runtime/cuda/api.h"

// What work occupies, in simulated time. Work for the host may block, and takes none.
typedef enum { KERNEL_ENGINE, INWARD_ENGINE, OUTWARD_ENGINE, THE_HOST } Resource;

typedef struct Work Work;

typedef struct {
    int node_type; // or NO_NODE where a graph cannot hold it
    // Under the lock, as it joins a stream. It may refuse, or submit other work. May be NULL.
    CudaError (*issue)(Work *work, Stream *stream);
    // Without the lock. An error is a fault of the context. NULL where `issue` does it all.
    CudaError (*run)(const Work *work, CudaError fault, double *seconds);
    void (*finish)(Work *work); // under the lock; may be NULL
    bool survives_faults;
    // With timing, a kernel in a stream has these in the place of `run`.
    CudaError (*begin)(const Work *work, int priority, double seconds, heddle_pending **launch);
    CudaError (*end)(heddle_pending *launch, double *seconds);
} WorkType;

enum { NO_NODE = -1 };

// Each kind of work is a struct that starts with this. It never changes once it is made, so a graph
// can launch it again and again.
struct Work {
    const WorkType *type;
    Resource resource;
    Device *device; // whose resource it is, or NULL for that of its stream
    size_t references;
};

// New work, which whoever is given it must release, or why there is none.
typedef struct {
    Work *work;
    CudaError error;
} Made;

// Copies a struct that starts with a Work, and leaves `spare` zeroed bytes after it.
Made work_make(const void *model, size_t bytes, size_t spare);
#define MAKE_WORK(Type, ...) work_make(&(Type){__VA_ARGS__}, sizeof(Type), 0)
static inline Made refused(CudaError error) { return (Made){NULL, error}; }
static inline Made retained(Work *work) { return work->references++, (Made){work}; }
void work_release(Work *work); // takes NULL

// One doing of some work, once the tasks before it are done.
typedef struct Task Task;

// `work` and any of `before` may be NULL. The caller releases the task. NULL when out of memory.
// If the caller `waits`, it must go on to finish_task, which may do the work on this thread.
Task *task_start(Context *context, Work *work, Task *const *before, size_t count, bool waits);
Task *task_retain(Task *task); // these two take NULL
void task_release(Task *task);
void task_set_stream(Task *task, uint64_t id);
void task_set_priority(Task *task, int priority);
bool task_is_done(const Task *task); // true of NULL
double task_end(const Task *task);   // in seconds: simulated with timing, else the host's

extern _Thread_local uint64_t running_stream; // the id of the stream whose work this thread does

// These give up the lock while they wait.
void finish_task(Task *task);
void wait_for_task(Task *task);
void wait_for_context(Context *context); // NULL for all of them
void wait_for_room(void);                // so that a program cannot issue without end
void wait_before_exit(void);
bool has_pending_work(void);
void let_time_pass(void); // before a query, since simulated time moves only when the host lets it
