// Batches of copies, whose attributes say until when each source may be read.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

typedef struct {
    void *const *to, *const *from;
    const size_t *sizes;
    size_t count;
    const CudaMemcpyAttributes *attributes;
    const size_t *firsts; // the first copy that each attribute is for
    size_t attribute_count;
} Batch;

static Copy copy_in(const Batch *batch, size_t i) {
    return linear_copy(batch->to[i], batch->from[i], batch->sizes[i], cudaMemcpyDefault);
}

static CudaError check_attributes(const Batch *batch) {
    REQUIRE(batch->attributes && batch->firsts && batch->attribute_count);
    for (size_t i = 0; i < batch->attribute_count; i++) {
        unsigned order = batch->attributes[i].srcAccessOrder;
        REQUIRE(order >= cudaMemcpySrcAccessOrderStream && order <= cudaMemcpySrcAccessOrderAny);
        REQUIRE(i ? batch->firsts[i] > batch->firsts[i - 1] : !batch->firsts[i]);
        REQUIRE(batch->firsts[i] < batch->count);
    }
    return cudaSuccess;
}

static CudaError check_copies(const Batch *batch, size_t *failed) {
    for (size_t i = 0; i < batch->count; i++) {
        Made made = copy_work(copy_in(batch, i));
        work_release(made.work);
        if (made.error && failed) *failed = i;
        TRY(made.error);
    }
    return cudaSuccess;
}

// An ordinary asynchronous copy has read pageable memory by the time that it returns.
static CudaError issue_one(Copy copy, unsigned order, Stream *stream) {
    if (order != cudaMemcpySrcAccessOrderDuringApiCall) return submit(stream, copy_work(copy));
    return is_pageable(copy.from.pointer) ? issue_copy(copy, stream, true)
                                          : submit_and_wait(stream, copy_work(copy));
}

static CudaError issue_batch(const Batch *batch, size_t *failed, Stream *stream) {
    if (failed) *failed = SIZE_MAX;
    TRY(find_stream(&stream));
    REQUIRE(stream != stream->object.context->legacy_stream);
    if (stream->capture)
        return spoil_capture(stream, NOT_IMPLEMENTED("a captured batch of copies"));
    REQUIRE(batch->to && batch->from && batch->sizes);
    TRY(check_attributes(batch));
    TRY(check_copies(batch, failed));
    for (size_t i = 0, group = 0; i < batch->count; i++) {
        if (group + 1 < batch->attribute_count && batch->firsts[group + 1] == i) group++;
        TRY(issue_one(copy_in(batch, i), batch->attributes[group].srcAccessOrder, stream));
    }
    return cudaSuccess;
}

// clang-format off
#define PARAMETERS                                                         \
    void *const *to, void *const *from, const size_t *sizes, size_t count, \
        const CudaMemcpyAttributes *attributes, const size_t *firsts, size_t attribute_count
#define BATCH (&(Batch){to, from, sizes, count, attributes, firsts, attribute_count})
BOTH_PTSZ(cuMemcpyBatchAsync, cudaMemcpyBatchAsync_v1, (PARAMETERS, size_t *failed, Stream *stream),
          issue_batch(BATCH, failed, stream))
BOTH_PTSZ(cuMemcpyBatchAsync_v2, cudaMemcpyBatchAsync_v2, (PARAMETERS, Stream *stream),
          issue_batch(BATCH, NULL, stream))
