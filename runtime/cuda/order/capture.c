// Capturing streams into a graph. A call against the rules spoils the capture, which then only
// ends.
#include "runtime/cuda/order/graphs.h"

struct Capture {
    uint64_t id, thread;
    unsigned mode;
    Graph *graph;
    bool owns_graph, is_spoilt;
    POINTERS(Stream) streams; // the one that began it, then those that joined
};

static POINTERS(Capture) captures;
static _Thread_local unsigned thread_mode;

CudaError spoil_capture(Stream *stream, CudaError error) {
    stream->capture->is_spoilt = true;
    return error;
}

static Capture *capture_of(const Event *event) {
    EACH (capture, captures)
        if ((*capture)->id == event->capture_id) return *capture;
    return NULL;
}

bool is_being_captured(const Graph *graph) {
    EACH (capture, captures)
        for (const Graph *own = (*capture)->graph; own; own = own->owner ? own->owner->graph : NULL)
            if (own == graph) return true;
    return false;
}

CudaError forbid_during_capture(void) {
    EACH (each, captures) {
        Capture *capture = *each;
        bool forbids = capture->thread == thread_id()
                           ? capture->mode != cudaStreamCaptureModeRelaxed &&
                                 thread_mode != cudaStreamCaptureModeRelaxed
                           : capture->mode == cudaStreamCaptureModeGlobal &&
                                 thread_mode == cudaStreamCaptureModeGlobal;
        if (forbids)
            return spoil_capture(capture->streams.items[0], cudaErrorStreamCaptureUnsupported);
    }
    return cudaSuccess;
}

static Stream *blocking_captured(const Stream *stream) {
    const Context *context = stream->object.context;
    if (captures.count && stream == context->legacy_stream)
        EACH (other, context->streams)
            if ((*other)->capture && !((*other)->flags & cudaStreamNonBlocking)) return *other;
    return NULL;
}

CudaError check_legacy_use(const Stream *stream) {
    Stream *captured = blocking_captured(stream);
    return captured ? spoil_capture(captured, cudaErrorStreamCaptureImplicit) : cudaSuccess;
}

CudaError check_captured_event(const Event *event) {
    Capture *capture = capture_of(event);
    if (capture) capture->is_spoilt = true;
    return capture ? cudaErrorCapturedEvent : IF_VALID(!event->capture_id, cudaSuccess);
}

static CudaError check_unspoilt(const Stream *stream) {
    return stream->capture->is_spoilt ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

static CudaError advance(Stream *stream, Node *node) {
    stream->frontier.count = 0;
    return add_dependency(&stream->frontier, node, (CudaGraphEdgeData){0});
}

void relax_dependencies(Dependencies *list, CudaGraphEdgeData data) {
    for (size_t i = 0; i < list->count; i++)
        if (node_type(list->items[i]) == cudaGraphNodeTypeKernel) list->data[i] = data;
}

// What is no kernel cannot wait for a programmatic event itself.
static Dependencies frontier_for(Stream *stream, int type) {
    for (size_t i = 0; type != cudaGraphNodeTypeKernel && i < stream->frontier.count; i++)
        if (stream->frontier.data[i].type) stream->frontier.data[i] = (CudaGraphEdgeData){0};
    return stream->frontier;
}

CudaError capture_work(Stream *stream, Work *work) {
    Node *node;
    TRY(check_unspoilt(stream));
    if (work->type->node_type == NO_NODE)
        return spoil_capture(stream, cudaErrorStreamCaptureUnsupported);
    TRY(graph_add(&node, stream->capture->graph, frontier_for(stream, work->type->node_type),
                  retained(work)));
    return advance(stream, node);
}

CudaError capture_graph(Stream *stream, const Graph *child) {
    Node *node;
    TRY(check_unspoilt(stream));
    TRY(add_child_node(&node, stream->capture->graph, frontier_for(stream, cudaGraphNodeTypeGraph),
                       child));
    return advance(stream, node);
}

CudaError capture_event_record(Stream *stream, Event *event) {
    TRY(check_unspoilt(stream));
    event->capture_id = stream->capture->id;
    event->frontier.count = 0;
    return merge_dependencies(&event->frontier, stream->frontier);
}

static CudaError join(Stream *stream, Capture *capture) {
    REQUIRE_OR(cudaErrorStreamCaptureUnsupported, stream != stream->object.context->legacy_stream);
    REQUIRE_MEMORY(APPEND(capture->streams, stream));
    stream->capture = capture;
    return cudaSuccess;
}

CudaError capture_event_wait(Stream *stream, Event *event) {
    Capture *capture = capture_of(event);
    if (!capture && !stream->capture) return cudaErrorInvalidValue; // its capture has ended
    if (!capture)
        return event->task || event->capture_id
                   ? spoil_capture(stream, cudaErrorStreamCaptureIsolation)
                   : cudaSuccess;
    if (stream == stream->object.context->legacy_stream)
        return spoil_capture(capture->streams.items[0], cudaErrorStreamCaptureImplicit);
    if (!stream->capture) TRY(join(stream, capture));
    if (stream->capture != capture)
        return capture->is_spoilt = true, spoil_capture(stream, cudaErrorStreamCaptureMerge);
    TRY(check_unspoilt(stream));
    return merge_dependencies(&stream->frontier, event->frontier);
}

static void drop_stream(Stream *stream) {
    free_dependencies(&stream->frontier);
    stream->capture = NULL;
}

static void discard(Capture *capture) {
    EACH (stream, capture->streams) drop_stream(*stream);
    REMOVE(captures, capture);
    if (capture->owns_graph) object_destroy(capture->graph);
    free(capture->streams.items);
    free(capture);
}

void leave_capture(Stream *stream) {
    Capture *capture = stream->capture;
    if (capture && capture->streams.items[0] == stream)
        discard(capture);
    else if (capture)
        REMOVE(capture->streams, stream), drop_stream(stream);
}

static CudaError set_frontier(Stream *stream, Node *const *nodes, const CudaGraphEdgeData *data,
                              size_t count, unsigned flags) {
    REQUIRE((nodes || !count) && flags <= cudaStreamSetCaptureDependencies);
    REQUIRE_OR(cudaErrorIllegalState, stream->capture);
    Dependencies given = given_dependencies(nodes, data, count);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(exists(nodes[i], NODE) && nodes[i]->graph == stream->capture->graph);
        TRY(check_edge(nodes[i], NULL, edge_data_at(given, i)));
    }
    Dependencies fresh = {0}; // since `nodes` may be the frontier itself
    CudaError error = flags ? cudaSuccess : merge_dependencies(&fresh, stream->frontier);
    error = THEN(error, merge_dependencies(&fresh, given));
    free_dependencies(&stream->frontier);
    stream->frontier = fresh;
    return error;
}

// Into a graph of its own where `graph` is NULL.
static CudaError begin(Stream *stream, Graph *graph, Node *const *before,
                       const CudaGraphEdgeData *data, size_t count, unsigned mode) {
    TRY(find_stream(&stream));
    REQUIRE(mode <= cudaStreamCaptureModeRelaxed);
    REQUIRE_OR(cudaErrorIllegalState, !stream->capture);
    Capture *capture = malloc(sizeof *capture);
    REQUIRE_MEMORY(capture);
    *capture = (Capture){next_id(), thread_id(), mode, graph ? graph : graph_create(GRAPH)};
    capture->owns_graph = !graph && capture->graph;
    CudaError error =
        capture->graph && APPEND(captures, capture)
            ? THEN(join(stream, capture), set_frontier(stream, before, data, count, 0))
            : cudaErrorMemoryAllocation;
    if (error) discard(capture);
    return error;
}

// Whether the first stream follows all that the others have done.
static bool is_joined(const Capture *capture) {
    Nodes reached = {0};
    EACH (node, capture->graph->nodes) (*node)->mark = false;
    bool joined = true;
    EACH (node, capture->streams.items[0]->frontier) joined &= APPEND(reached, *node);
    EACH (node, reached) (*node)->mark = true;
    for (size_t i = 0; reached.items && i < reached.count; i++)
        EACH (earlier, reached.items[i]->before)
            if (!(*earlier)->mark) (*earlier)->mark = true, joined &= APPEND(reached, *earlier);
    free(reached.items);
    EACH (stream, capture->streams)
        EACH (node, (*stream)->frontier) joined &= (*node)->mark != 0;
    return joined;
}

static CudaError end(Stream *stream, Graph **graph) {
    TRY(find_stream(&stream));
    Capture *capture = stream->capture;
    REQUIRE_OR(cudaErrorIllegalState, capture);
    if (capture->streams.items[0] != stream)
        return spoil_capture(stream, cudaErrorStreamCaptureUnmatched);
    CudaError error =
        capture->mode != cudaStreamCaptureModeRelaxed && capture->thread != thread_id()
            ? cudaErrorStreamCaptureWrongThread
            : THEN(check_unspoilt(stream),
                   is_joined(capture) ? cudaSuccess : cudaErrorStreamCaptureUnjoined);
    if (graph) *graph = error ? NULL : capture->graph;
    capture->owns_graph &= error || !graph;
    discard(capture);
    return error;
}

static CudaError describe(Stream *stream, int *status, uint64_t *id, Graph **graph, Node ***nodes,
                          const CudaGraphEdgeData **data, size_t *count) {
    TRY(find_stream(&stream));
    REQUIRE_OR(cudaErrorStreamCaptureImplicit, !blocking_captured(stream));
    const Capture *capture = stream->capture;
    TRY(GIVE(status, !capture             ? cudaStreamCaptureStatusNone
                     : capture->is_spoilt ? cudaStreamCaptureStatusInvalidated
                                          : cudaStreamCaptureStatusActive));
    REQUIRE(nodes || !data);
    REQUIRE_OR(cudaErrorLossyQuery, !nodes || data || !has_edge_data(stream->frontier));
    if (id) *id = capture ? capture->id : 0;
    if (graph) *graph = capture ? capture->graph : NULL;
    if (nodes) *nodes = stream->frontier.items;
    if (data) *data = stream->frontier.data;
    if (count) *count = stream->frontier.count;
    return cudaSuccess;
}

static CudaError exchange_mode(unsigned *mode) {
    REQUIRE(mode && *mode <= cudaStreamCaptureModeRelaxed);
    unsigned before = thread_mode;
    thread_mode = *mode;
    return GIVE(mode, before);
}

// clang-format off
BOTH_PTSZ(cuStreamBeginCapture_v2, cudaStreamBeginCapture, (Stream *stream, unsigned mode),
          begin(stream, NULL, NULL, NULL, 0, mode))
BOTH_PTSZ(cuStreamBeginCaptureToGraph, cudaStreamBeginCaptureToGraph,
          (Stream *stream, Graph *graph, Node *const *before, const CudaGraphEdgeData *data,
           size_t count, unsigned mode),
          IF_VALID(exists(graph, GRAPH), begin(stream, graph, before, data, count, mode)))
BOTH_PTSZ(cuStreamEndCapture, cudaStreamEndCapture, (Stream *stream, Graph **graph),
          end(stream, graph))
BOTH(cuThreadExchangeStreamCaptureMode, cudaThreadExchangeStreamCaptureMode, (unsigned *mode),
     exchange_mode(mode))
BOTH_PTSZ(cuStreamIsCapturing, cudaStreamIsCapturing, (Stream *stream, int *status),
          describe(stream, status, NULL, NULL, NULL, NULL, NULL))
BOTH_PTSZ(cuStreamGetCaptureInfo, cudaStreamGetCaptureInfo_v1,
          (Stream *stream, int *status, uint64_t *id),
          describe(stream, status, id, NULL, NULL, NULL, NULL))
BOTH_PTSZ(cuStreamGetCaptureInfo_v2, cudaStreamGetCaptureInfo_v2,
          (Stream *stream, int *status, uint64_t *id, Graph **graph, Node ***nodes, size_t *count),
          describe(stream, status, id, graph, nodes, NULL, count))
BOTH_PTSZ(cuStreamGetCaptureInfo_v3, cudaStreamGetCaptureInfo_v3,
          (Stream *stream, int *status, uint64_t *id, Graph **graph, Node ***nodes,
           const CudaGraphEdgeData **data, size_t *count),
          describe(stream, status, id, graph, nodes, data, count))
BOTH_PTSZ(cuStreamUpdateCaptureDependencies, cudaStreamUpdateCaptureDependencies_v1,
          (Stream *stream, Node *const *nodes, size_t count, unsigned flags),
          THEN(find_stream(&stream), set_frontier(stream, nodes, NULL, count, flags)))
BOTH_PTSZ(cuStreamUpdateCaptureDependencies_v2, cudaStreamUpdateCaptureDependencies_v2,
          (Stream *stream, Node *const *nodes, const CudaGraphEdgeData *data, size_t count,
           unsigned flags),
          THEN(find_stream(&stream), set_frontier(stream, nodes, data, count, flags)))
