// A stream is the last task that it was given. The legacy stream also follows, and is followed by,
// every blocking stream of its context.
#include "runtime/cuda/order/streams.h"

enum { LEGACY_HANDLE = 1, PER_THREAD_HANDLE = 2, LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

static bool is_blocking(const Stream *stream) { return !(stream->flags & cudaStreamNonBlocking); }

// Its work goes on, and the legacy stream must still follow that.
static void finish_stream(void *object) {
    Stream *stream = object;
    Context *context = stream->object.context;
    leave_capture(stream);
    REMOVE(context->streams, stream);
    if (!task_is_done(stream->last)) {
        Task **orphans = is_blocking(stream) ? &context->orphans : &context->non_blocking_orphans;
        Task *both = task_start(context, NULL, (Task *[]){*orphans, stream->last}, 2, false);
        task_release(*orphans);
        *orphans = both;
    }
    task_release(stream->last);
}

int clamp_priority(int priority) {
    int greatest =
        device_attribute(DEVICE_STREAM_PRIORITIES_SUPPORTED) ? GREATEST_PRIORITY : LEAST_PRIORITY;
    return MAX(greatest, MIN(priority, LEAST_PRIORITY));
}

CudaError stream_create(Stream **stream, Context *context, unsigned flags, int priority) {
    REQUIRE(stream && flags <= cudaStreamNonBlocking);
    REQUIRE_MEMORY(*stream = object_create(sizeof **stream, STREAM, context, finish_stream));
    (*stream)->id = next_id();
    (*stream)->flags = flags;
    (*stream)->priority = clamp_priority(priority);
    return APPEND(context->streams, *stream) ? cudaSuccess
                                             : (object_destroy(*stream), cudaErrorMemoryAllocation);
}

uint64_t thread_id(void) {
    static _Thread_local uint64_t id;
    return id ? id : (id = next_id());
}

static pthread_key_t own_stream;

static void end_own_stream(void *stream) {
    pthread_mutex_lock(&api_lock);
    if (exists(stream, STREAM) && ((Stream *)stream)->thread == thread_id()) object_destroy(stream);
    pthread_mutex_unlock(&api_lock);
}

static CudaError find_own_stream(Stream **stream, Context *context) {
    static bool has_key;
    EACH (known, context->streams)
        if ((*known)->thread == thread_id()) return GIVE(stream, *known);
    TRY(stream_create(stream, context, 0, 0));
    (*stream)->thread = thread_id();
    if (has_key || (has_key = !pthread_key_create(&own_stream, end_own_stream)))
        pthread_setspecific(own_stream, *stream);
    return cudaSuccess;
}

CudaError find_stream(Stream **stream) {
    uintptr_t handle = (uintptr_t)*stream;
    Context *context;
    if (handle > PER_THREAD_HANDLE) {
        REQUIRE_HANDLE(exists(*stream, STREAM));
        context = (*stream)->object.context;
        return context->fault_is_known ? context->fault : cudaSuccess;
    }
    TRY(current_context(&context));
    if (handle == PER_THREAD_HANDLE || (!handle && caller.has_own_stream))
        return find_own_stream(stream, context);
    return GIVE(stream, context->legacy_stream);
}

CudaError stream_append(Stream *stream, Work *work, Task *also_after, bool waits) {
    Context *context = stream->object.context;
    bool is_legacy = stream == context->legacy_stream;
    Task *few[4], **before = is_legacy ? calloc(context->streams.count + 4, sizeof(Task *)) : few;
    REQUIRE_MEMORY(before);
    size_t count = 0;
    before[count++] = stream->last;
    before[count++] = also_after;
    before[count++] = context->barrier;
    if (is_blocking(stream))
        before[count++] = is_legacy ? context->orphans : context->legacy_stream->last;
    EACH (other, context->streams) {
        if (!is_legacy) break;
        if (*other != stream && is_blocking(*other)) before[count++] = (*other)->last;
    }
    Task *task = task_start(context, work, before, count, waits);
    if (before != few) free(before);
    REQUIRE_MEMORY(task);
    task_set_stream(task, stream->id);
    task_set_priority(task, stream->priority);
    task_release(stream->last);
    stream->last = task;
    if (waits) finish_task(task);
    return waits ? meet_fault(context) : cudaSuccess;
}

CudaError stream_issue(Stream *stream, Work *work) {
    if (work->type->issue) TRY(work->type->issue(work, stream));
    return work->type->run ? stream_append(stream, work, NULL, false) : cudaSuccess;
}

CudaError stream_issue_made(Stream *stream, Made made) {
    CudaError error = THEN(made.error, stream_append(stream, made.work, NULL, false));
    return work_release(made.work), error;
}

static CudaError submit_work(Stream *stream, Work *work, bool waits) {
    wait_for_room();
    TRY(find_stream(&stream));
    TRY(check_legacy_use(stream));
    if (stream->capture)
        return waits ? spoil_capture(stream, cudaErrorStreamCaptureUnsupported)
                     : capture_work(stream, work);
    return waits ? stream_append(stream, work, NULL, true) : stream_issue(stream, work);
}

CudaError submit(Stream *handle, Made made) {
    CudaError error = THEN(made.error, submit_work(handle, made.work, false));
    return work_release(made.work), error;
}

CudaError submit_and_wait(Stream *handle, Made made) {
    CudaError error = THEN(made.error, submit_work(handle, made.work, true));
    return work_release(made.work), error;
}

static CudaError follow_context(Stream *stream, Context *context, bool is_total) {
    TRY(stream_append(context->legacy_stream, NULL, NULL, false));
    TRY(stream_append(stream, NULL, context->legacy_stream->last, false));
    if (!is_total) return cudaSuccess;
    EACH (other, context->streams)
        if (!is_blocking(*other)) TRY(stream_append(stream, NULL, (*other)->last, false));
    return stream_append(stream, NULL, context->non_blocking_orphans, false);
}

static CudaError precede_context(Task *task, Context *context, bool is_total) {
    if (is_total) {
        task_release(context->barrier);
        context->barrier = task_retain(task);
    }
    return stream_append(context->legacy_stream, NULL, task, false);
}

static CudaError append_between(Stream *stream, Work *work, Ordering ordering) {
    for (Device *device = devices; device < devices + device_count; device++)
        if (ordering.devices & only(device))
            EACH (context, device->contexts)
                TRY(follow_context(stream, *context, ordering.is_total));
    TRY(stream_append(stream, work, NULL, false));
    for (Device *device = devices; device < devices + device_count; device++)
        if (ordering.devices & only(device))
            EACH (context, device->contexts)
                TRY(precede_context(stream->last, *context, ordering.is_total));
    return cudaSuccess;
}

static CudaError submit_work_between(Stream *stream, Work *work, Ordering ordering) {
    wait_for_room();
    TRY(find_stream(&stream));
    TRY(check_legacy_use(stream));
    if (stream->capture) return spoil_capture(stream, cudaErrorStreamCaptureUnsupported);
    return append_between(stream, work, ordering);
}

CudaError submit_between(Stream *handle, Made made, Ordering ordering) {
    CudaError error = THEN(made.error, submit_work_between(handle, made.work, ordering));
    work_release(made.work);
    return error;
}

CudaError block_if_asked(Stream *stream) {
    return launches_block && !stream->capture ? stream_append(stream, NULL, NULL, true)
                                              : cudaSuccess;
}

CudaError meet_fault(Context *context) {
    context->fault_is_known = context->fault;
    return context->fault;
}

CudaError synchronize_context(Context *context) {
    EACH (stream, context->streams)
        if ((*stream)->capture) return spoil_capture(*stream, cudaErrorStreamCaptureUnsupported);
    wait_for_context(context);
    return meet_fault(context);
}

static CudaError query(Stream *stream) {
    let_time_pass();
    TRY(find_stream(&stream));
    TRY(check_legacy_use(stream));
    if (stream->capture) return spoil_capture(stream, cudaErrorStreamCaptureUnsupported);
    Context *context = stream->object.context;
    bool is_done = task_is_done(stream->last) &&
                   (stream != context->legacy_stream || task_is_done(context->orphans));
    EACH (other, context->streams)
        is_done &= stream != context->legacy_stream || !is_blocking(*other) ||
                   task_is_done((*other)->last);
    if (is_done) wait_for_task(stream->last);
    return is_done ? meet_fault(context) : cudaErrorNotReady;
}

static CudaError give_priorities(int *least, int *greatest) {
    if (least) *least = LEAST_PRIORITY;
    if (greatest) *greatest = clamp_priority(GREATEST_PRIORITY);
    return cudaSuccess;
}

// Attributes are hints about caches, waiting and order. They are kept, and change no result.
static CudaError set_attribute(Stream *stream, int id, const CudaLaunchAttributeValue *value) {
    REQUIRE(value);
    TRY(check_attribute(id, value, FOR_STREAMS));
    stream->attributes[id] = *value;
    if (id == cudaLaunchAttributePriority) stream->priority = clamp_priority(value->priority);
    return cudaSuccess;
}

CudaLaunchAttributeValue stream_attribute(const Stream *stream, int id) {
    CudaLaunchAttributeValue value = stream->attributes[id];
    if (id == cudaLaunchAttributePriority) value.priority = stream->priority;
    return value;
}

static CudaError copy_attributes(Stream *to, Stream *from) {
    TRY(find_stream(&from));
    REQUIRE(to->object.context == from->object.context);
    memmove(to->attributes, from->attributes, sizeof to->attributes);
    to->priority = from->priority;
    return cudaSuccess;
}

#define FOUND(...) THEN(find_stream(&stream), __VA_ARGS__)

// clang-format off
RUNTIME(cudaStreamCreate, (Stream **stream), WITH_CONTEXT(stream_create(stream, context, 0, 0)))
BOTH(cuStreamCreate, cudaStreamCreateWithFlags, (Stream **stream, unsigned flags),
     WITH_CONTEXT(stream_create(stream, context, flags, 0)))
BOTH(cuStreamCreateWithPriority, cudaStreamCreateWithPriority,
     (Stream **stream, unsigned flags, int priority),
     WITH_CONTEXT(stream_create(stream, context, flags, priority)))
BOTH(cuStreamDestroy_v2, cudaStreamDestroy, (Stream *stream), destroy_handle(stream, STREAM))
BOTH_PTSZ(cuStreamSynchronize, cudaStreamSynchronize, (Stream *stream),
          submit_and_wait(stream, (Made){0}))
BOTH_PTSZ(cuStreamQuery, cudaStreamQuery, (Stream *stream), query(stream))
BOTH(cuCtxGetStreamPriorityRange, cudaDeviceGetStreamPriorityRange, (int *least, int *greatest),
     WITH_CONTEXT(give_priorities(least, greatest)))
BOTH_PTSZ(cuStreamGetPriority, cudaStreamGetPriority, (Stream *stream, int *priority),
          FOUND(GIVE(priority, stream->priority)))
BOTH_PTSZ(cuStreamGetFlags, cudaStreamGetFlags, (Stream *stream, unsigned *flags),
          FOUND(GIVE(flags, stream->flags)))
BOTH_PTSZ(cuStreamGetId, cudaStreamGetId, (Stream *stream, uint64_t *id),
          FOUND(GIVE(id, stream->id)))
BOTH_PTSZ(cuStreamGetDevice, cudaStreamGetDevice, (Stream *stream, int *ordinal),
          FOUND(GIVE(ordinal, stream->object.context->device->ordinal)))
DRIVER_PTSZ(cuStreamGetCtx, (Stream *stream, Context **context),
            FOUND(GIVE(context, stream->object.context)))
DRIVER_PTSZ(cuStreamGetCtx_v2, (Stream *stream, Context **context, void **green),
            FOUND((green ? *green = NULL : NULL), GIVE(context, stream->object.context)))
BOTH_PTSZ(cuStreamSetAttribute, cudaStreamSetAttribute,
          (Stream *stream, int id, const CudaLaunchAttributeValue *value),
          FOUND(set_attribute(stream, id, value)))
BOTH_PTSZ(cuStreamGetAttribute, cudaStreamGetAttribute,
          (Stream *stream, int id, CudaLaunchAttributeValue *value),
          IF_VALID(is_attribute_for(id, FOR_STREAMS),
                   FOUND(GIVE(value, stream_attribute(stream, id)))))
BOTH_PTSZ(cuStreamCopyAttributes, cudaStreamCopyAttributes, (Stream *stream, Stream *from),
          FOUND(copy_attributes(stream, from)))
