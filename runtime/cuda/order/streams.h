// Streams and events, and the capture of what they are given.
#pragma once
#include "runtime/cuda/order/attributes.h"
#include "runtime/cuda/order/edges.h"
#include "runtime/cuda/order/work.h"

typedef struct Capture Capture;

struct Stream {
    Object object;
    uint64_t id, thread; // the second where it is a thread's default stream
    unsigned flags;
    int priority;
    Task *last;
    Capture *capture;
    Dependencies frontier; // that the next captured node will follow
    CudaLaunchAttributeValue attributes[LAUNCH_ATTRIBUTES];
};

// An event that other processes see is two counts in shared memory.
typedef struct {
    uint32_t recorded, completed;
} SharedEvent;

struct Event {
    Object object;
    unsigned flags;
    Task *task;          // NULL until it is recorded
    uint64_t capture_id; // or it was last recorded in this capture, after these nodes
    Dependencies frontier;
    SharedEvent *shared;
    int shared_file;
};

// streams.c

CudaError stream_create(Stream **stream, Context *context, unsigned flags, int priority);
CudaError find_stream(Stream **stream); // from a handle, which may stand for a default stream

// These take a handle, and capture the work if the stream is being captured.
CudaError submit(Stream *handle, Made made);
CudaError submit_and_wait(Stream *handle, Made made);

// The devices whose earlier work something follows, and whose later work follows it.
typedef struct {
    DeviceSet devices;
    bool is_total; // or that leaves out their non-blocking streams
} Ordering;

CudaError submit_between(Stream *handle, Made made, Ordering ordering); // cannot be captured
CudaError block_if_asked(Stream *stream); // after a launch, for CUDA_LAUNCH_BLOCKING
int clamp_priority(int priority);
CudaLaunchAttributeValue stream_attribute(const Stream *stream, int id);

// These take a stream that has been found, and that is not being captured.
CudaError stream_issue(Stream *stream, Work *work);
CudaError stream_issue_made(Stream *stream, Made made); // or a mere marker, for no work
CudaError stream_append(Stream *stream, Work *work, Task *also_after, bool waits);

CudaError synchronize_context(Context *context);
CudaError meet_fault(Context *context); // after a wait: makes a fault known, and gives it
uint64_t thread_id(void);

// host_work.c

Made host_work(const CudaHostNodeParams *parameters);
const CudaHostNodeParams *host_work_parameters(const Work *work);
Made value_wait_work(void *address, size_t bytes, uint64_t value, unsigned test);
Made value_write_work(void *address, size_t bytes, uint64_t value);

// events.c

CudaError event_create(Event **event, unsigned flags);
CudaError event_record(Event *event, Stream *handle, unsigned flags);
Made event_work(Event *event, bool records);
Event *event_of_work(const Work *work);

// capture.c

CudaError capture_work(Stream *stream, Work *work);
void relax_dependencies(Dependencies *list, CudaGraphEdgeData data); // those on kernels
CudaError capture_event_record(Stream *stream, Event *event);
CudaError capture_event_wait(Stream *stream, Event *event);
CudaError check_captured_event(const Event *event);
CudaError spoil_capture(Stream *stream, CudaError error); // gives the error
CudaError check_legacy_use(const Stream *stream);
CudaError forbid_during_capture(void); // for a call that a graph could not repeat
void leave_capture(Stream *stream);
bool is_being_captured(const Graph *graph);
CudaError capture_graph(Stream *stream, const Graph *child);
