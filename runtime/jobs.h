// A launch, with the work that it issues, and the work that that issues.
#pragma once
#include "runtime/objects.h"

typedef enum { UNTIMED, TIMED, ESTIMATED } Treatment;

// A job is complete when its own work has ended, and all its children are complete.
struct heddle_pending {
    heddle_module *module;
    heddle_kernel *kernel; // NULL for a copy or a fill
    heddle_shape shape;
    Launch launch;
    Grid grid;
    Treatment treatment;
    Precedent *precedent; // with sampling
    bool has_had_children;
    size_t child_grids;
    DeviceAddress sought; // see heddle_launch_seeking
    uint64_t touched_bytes;
    heddle_launch_options options; // of a root
    const Checking *checking;      // while the checkers run it
    uint32_t counted_findings, withheld_findings;
    _Atomic double snapshot_due_at; // in seconds from its root's start

    Job *root, *parent;
    Child *issued;        // what its parent asked for
    Jobs children, tails; // that are not complete, in order
    Job *older, *newer;   // among those
    Job *successor;       // in its stream
    void *streams;        // a tsearch tree of the latest child in each
    Job *next;            // in a queue
    bool is_serial;       // it waits for all its older siblings
    bool is_released, has_ended, is_complete;
    Cycle earliest, ended_at, children_ended_at;

    Status status; // of a root, whose other jobs do not start once one has failed
    char *message;
    _Atomic double first_heard_at;         // of a root, on the host's clock
    _Atomic uint64_t earlier_instructions; // of a root: those of its grids that have ended
};

// jobs.c. `ready` gets the jobs that can now start.

void jobs_add(Jobs *queue, Job *job);
Job *jobs_take(Jobs *queue);
void job_adopt_children(Job *parent, Jobs *ready);
void job_end(Job *job, Jobs *ready); // frees those that are complete, but for a root
void job_fail(Job *job);             // with this thread's last failure

// choosing.c. These expect the device to be locked.

void choose_treatment(Job *job); // of a root
void remember_launch(const Job *job);
void estimate_launch(Job *job);

// checking.c

bool is_checked(const Job *job);
bool checking_decode(Job *job); // with the device locked
void checking_run(Job *job);    // a launch that is timed is only rehearsed

// supervising.c

Supervisor supervisor_of(Job *job);
void supervision_end(const Job *job); // of its own grid

// publishing.c. These expect the device to be locked.

void publish_finding(Job *job, const Program *program, Finding *finding);
void publish_findings(Job *job);
void publish_unplaced(const heddle_device *device, FindingKind kind, const char *kernel,
                      const char *message);
bool publish_snapshot(const Job *job, Block *block); // true where the launch is to be cut short
void publish_launch(const Job *job);
Watching device_watching(heddle_device *device);
