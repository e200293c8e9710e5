// The order of child grids. With timing, only streams, events and tail launches order them. Without
// it each runs after its parent and its older siblings, which is one of the orders that those
// allow.
#include "runtime/jobs.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

void jobs_add(Jobs *queue, Job *job) {
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

Job *jobs_take(Jobs *queue) {
    Job *job = queue->first;
    if (job) queue->first = job->next;
    return job;
}

void job_fail(Job *job) {
    if (job->root->status) return;
    job->root->status = last_failure()->status;
    job->root->message = strdup(last_failure()->message);
}

static void release(Job *job, Cycle cycle, Jobs *ready) {
    if (!job || job->is_released) return;
    job->is_released = true;
    job->earliest = MAX(job->earliest, cycle);
    jobs_add(ready, job);
}

static int by_stream(const void *left, const void *right) {
    uint64_t a = ((const Job *)left)->issued->stream, b = ((const Job *)right)->issued->stream;
    return (a > b) - (a < b);
}

// Without the memory to remember its stream, a job falls back on waiting for all before it.
static void add_child(Job *parent, Job *job, Jobs *ready) {
    job->older = parent->children.last;
    *(job->older ? &job->older->newer : &parent->children.first) = job;
    parent->children.last = job;
    Job **latest =
        job->is_serial || !job->issued->stream ? &job : tsearch(job, &parent->streams, by_stream);
    if (!latest) job->is_serial = job->issued->follows_events = true;
    if (job->is_serial ? !job->older : *latest == job) release(job, 0, ready);
    if (job->is_serial || *latest == job) return;
    (*latest)->successor = job;
    *latest = job;
}

static Job *job_for(Job *parent, Child *child) {
    const heddle_device *device = parent->module->device;
    Job *job = calloc(1, sizeof *job);
    if (!job) return NULL;
    *job = (Job){parent->module,
                 child->kernel ? module_kernel_of(parent->module, child->kernel) : NULL,
                 shape_of_child(child),
                 .sought = parent->sought,
                 .root = parent->root,
                 .parent = parent,
                 .issued = child,
                 .treatment = parent->treatment == TIMED ? TIMED : UNTIMED,
                 .is_serial = parent->treatment != TIMED || child->follows_events || child->is_tail,
                 .earliest =
                     child->cycle +
                     (gpu_ticks_in(&device->gpu, device->gpu.gpu_child_launch_ns) >> TICK_BITS)};
    job->shape.priority = parent->shape.priority;
    return job;
}

// Whether so many are pending at once on a GPU depends on its timing, so they are not refused.
static void count_child_grid(Job *parent) {
    size_t limit = parent->root->options.pending_launches;
    if (limit && parent->child_grids++ == limit)
        publish_note(
            parent->module->device,
            "A grid launches more grids than cudaLimitDevRuntimePendingLaunchCount, so a GPU "
            "may refuse some of them.");
}

void job_adopt_children(Job *parent, Jobs *ready) {
    Child *in_order = NULL;
    for (Child *child; (child = parent->launch.children);)
        parent->launch.children = child->next, child->next = in_order, in_order = child;
    for (Child *child; (child = in_order);) {
        in_order = child->next;
        parent->has_had_children = true;
        if (child->kernel) count_child_grid(parent);
        Job *job = job_for(parent, child);
        if (!job)
            out_of_memory(), job_fail(parent), child_free(child, &parent->module->device->memory);
        else if (child->is_tail)
            jobs_add(&parent->tails, job);
        else
            add_child(parent, job, ready);
    }
}

static void leave_parent(Job *job, Jobs *ready) {
    Job *parent = job->parent;
    *(job->older ? &job->older->newer : &parent->children.first) = job->newer;
    *(job->newer ? &job->newer->older : &parent->children.last) = job->older;
    parent->children_ended_at = MAX(parent->children_ended_at, job->ended_at);
    if (!job->is_serial && job->issued->stream && !job->successor)
        tdelete(job, &parent->streams, by_stream);
    release(job->successor, job->ended_at, ready);
    if (parent->children.first && parent->children.first->is_serial)
        release(parent->children.first, parent->children_ended_at, ready);
    child_free(job->issued, &job->module->device->memory);
    free(job);
}

void job_end(Job *job, Jobs *ready) {
    job->has_ended = true;
    while (job->has_ended && !job->children.first) {
        Job *tail = jobs_take(&job->tails), *parent = job->parent;
        job->ended_at = MAX(job->ended_at, job->children_ended_at);
        if (tail) {
            tail->earliest = MAX(tail->earliest, job->ended_at);
            add_child(job, tail, ready);
            return;
        }
        job->is_complete = true;
        if (!parent) return;
        leave_parent(job, ready);
        job = parent;
    }
}
