// An event is a task that does nothing, at the place in a stream where it was last recorded.
#include "runtime/cuda/order/streams.h"

#include <sys/mman.h>
#include <unistd.h>

enum { KNOWN_FLAGS = 7 };

// A shared event's page stays mapped while work may still touch it.
static void finish_event(void *object) {
    Event *event = object;
    if (event->shared) {
        wait_for_context(NULL);
        munmap(event->shared, sizeof *event->shared);
        close(event->shared_file);
    }
    task_release(event->task);
    free_dependencies(&event->frontier);
}

CudaError event_create(Event **event, unsigned flags) {
    Context *context;
    TRY(current_context(&context));
    REQUIRE(event && flags <= KNOWN_FLAGS &&
            (!(flags & cudaEventInterprocess) || flags & cudaEventDisableTiming));
    REQUIRE_MEMORY(*event = object_create(sizeof **event, EVENT, context, finish_event));
    (*event)->flags = flags;
    return cudaSuccess;
}

static CudaError record_now(Event *event, Stream *stream) {
    SharedEvent *shared = event->shared;
    TRY(stream_issue_made(
        stream, shared
                    ? value_write_work(&shared->completed, sizeof shared->completed,
                                       __atomic_add_fetch(&shared->recorded, 1, __ATOMIC_RELAXED))
                    : (Made){0}));
    task_release(event->task);
    event->task = task_retain(stream->last);
    event->capture_id = 0;
    return cudaSuccess;
}

static Made wait_for_shared(SharedEvent *shared) {
    return value_wait_work(&shared->completed, sizeof shared->completed,
                           __atomic_load_n(&shared->recorded, __ATOMIC_RELAXED),
                           CU_STREAM_WAIT_VALUE_GEQ);
}

static CudaError wait_now(Event *event, Stream *stream) {
    return event->shared ? stream_issue_made(stream, wait_for_shared(event->shared))
                         : stream_append(stream, NULL, event->task, false);
}

typedef struct {
    Work work;
    Event *event;
} EventWork;

Event *event_of_work(const Work *work) { return ((const EventWork *)work)->event; }

static CudaError issue(Work *work, Stream *stream) {
    Event *event = event_of_work(work);
    REQUIRE_HANDLE(exists(event, EVENT));
    return work->type->node_type == cudaGraphNodeTypeEventRecord ? record_now(event, stream)
                                                                 : wait_now(event, stream);
}

Made event_work(Event *event, bool records) {
    static const WorkType waiting = {cudaGraphNodeTypeWaitEvent, issue},
                          recording = {cudaGraphNodeTypeEventRecord, issue};
    if (!exists(event, EVENT)) return refused(cudaErrorInvalidResourceHandle);
    return MAKE_WORK(EventWork, {records ? &recording : &waiting}, event);
}

CudaError event_record(Event *event, Stream *handle, unsigned flags) {
    Stream *stream = handle;
    TRY(find_stream(&stream));
    REQUIRE_HANDLE(exists(event, EVENT) && event->object.context == stream->object.context);
    REQUIRE(flags <= cudaEventRecordExternal);
    REQUIRE_OR(cudaErrorIllegalState, !flags || stream->capture);
    return stream->capture && !flags ? capture_event_record(stream, event)
                                     : submit(handle, event_work(event, true));
}

static CudaError wait_in_stream(Stream *handle, Event *event, unsigned flags) {
    Stream *stream = handle;
    TRY(find_stream(&stream));
    REQUIRE_HANDLE(exists(event, EVENT));
    REQUIRE(flags <= cudaEventWaitExternal);
    REQUIRE_OR(cudaErrorIllegalState, !flags || stream->capture);
    return (stream->capture || event->capture_id) && !flags
               ? capture_event_wait(stream, event)
               : submit(handle, event_work(event, false));
}

static bool is_done(const Event *event) {
    const SharedEvent *shared = event->shared;
    if (!shared) return task_is_done(event->task);
    uint32_t recorded = __atomic_load_n(&shared->recorded, __ATOMIC_RELAXED);
    return (int32_t)(__atomic_load_n(&shared->completed, __ATOMIC_ACQUIRE) - recorded) >= 0;
}

static CudaError synchronize(Event *event, bool waits) {
    if (!waits) let_time_pass();
    REQUIRE_HANDLE(exists(event, EVENT));
    TRY(check_captured_event(event));
    if (!waits) TRY(forbid_during_capture());
    REQUIRE_OR(cudaErrorNotReady, waits || is_done(event));
    Context *context = event->object.context;
    Made made = event->shared ? wait_for_shared(event->shared) : (Made){0};
    Task *task =
        made.error ? NULL : task_start(context, made.work, &event->task, !event->shared, true);
    work_release(made.work);
    REQUIRE_MEMORY(task);
    finish_task(task);
    task_release(task);
    return meet_fault(context);
}

static bool has_time(const Event *event) {
    return exists(event, EVENT) && !(event->flags & cudaEventDisableTiming) && event->task &&
           !event->capture_id;
}

static CudaError elapsed(float *milliseconds, const Event *start, const Event *end) {
    REQUIRE(milliseconds);
    REQUIRE_HANDLE(has_time(start) && has_time(end) &&
                   start->object.context == end->object.context);
    REQUIRE_OR(cudaErrorNotReady, is_done(start) && is_done(end));
    return GIVE(milliseconds, (float)(1e3 * (task_end(end->task) - task_end(start->task))));
}

// clang-format off
RUNTIME(cudaEventCreate, (Event **event), event_create(event, 0))
BOTH(cuEventCreate, cudaEventCreateWithFlags, (Event **event, unsigned flags),
     event_create(event, flags))
BOTH(cuEventDestroy_v2, cudaEventDestroy, (Event *event), destroy_handle(event, EVENT))
BOTH_PTSZ(cuEventRecord, cudaEventRecord, (Event *event, Stream *stream),
          event_record(event, stream, 0))
BOTH_PTSZ(cuEventRecordWithFlags, cudaEventRecordWithFlags,
          (Event *event, Stream *stream, unsigned flags), event_record(event, stream, flags))
BOTH_PTSZ(cuStreamWaitEvent, cudaStreamWaitEvent, (Stream *stream, Event *event, unsigned flags),
          wait_in_stream(stream, event, flags))
BOTH(cuEventSynchronize, cudaEventSynchronize, (Event *event), synchronize(event, true))
BOTH(cuEventQuery, cudaEventQuery, (Event *event), synchronize(event, false))
BOTH(cuEventElapsedTime, cudaEventElapsedTime, (float *milliseconds, Event *start, Event *end),
     elapsed(milliseconds, start, end))
BOTH(cuEventElapsedTime_v2, cudaEventElapsedTime_v2,
     (float *milliseconds, Event *start, Event *end), elapsed(milliseconds, start, end))
