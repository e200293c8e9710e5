// What the two ways of running tasks share.
#pragma once
#include "runtime/cuda/order/work.h"

struct Task {
    Context *context;
    Work *work;
    uint64_t id, stream; // the second is an id too
    int priority;
    size_t references, unfinished_before;
    POINTERS(Task) after;
    Task *older, *newer; // among those that are not done
    Task *next_ready;
    heddle_pending *launch; // while it is in the timing model
    double seconds;         // its start, and once it is done, its end
    bool is_done, is_awaited;
};

// scheduler.c

void task_complete(Task *first);
double task_run(Task *task); // without completing it; gives its simulated seconds
bool start_thread(void *(*body)(void *));
double host_clock(void);

// simulation.c

bool simulation_start(void); // false when it has no thread
void simulation_add(Task *task);
void simulation_note_wait(int change);      // in how many tasks the host waits for
void simulation_note_host_work(int change); // in how many callbacks and the like are ready or run
