// Work that the host does in a stream's order: callbacks, and waiting for or writing a value.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

#include <time.h>

typedef void Callback(Stream *stream, CudaError status, void *data);

typedef struct {
    Work work;
    CudaHostNodeParams function;
    Callback *callback;
    Stream *handle;
} HostWork;

static CudaError call_host(const Work *work, CudaError fault, UNUSED double *seconds) {
    const HostWork *own = (const HostWork *)work;
    flush_kernel_output();
    is_in_callback = true;
    own->callback ? own->callback(own->handle, fault, own->function.userData)
                  : own->function.fn(own->function.userData);
    is_in_callback = false;
    return cudaSuccess;
}

Made host_work(const CudaHostNodeParams *parameters) {
    static const WorkType type = {cudaGraphNodeTypeHost, .run = call_host};
    if (!parameters || !parameters->fn) return refused(cudaErrorInvalidValue);
    return MAKE_WORK(HostWork, {&type, THE_HOST}, *parameters);
}

const CudaHostNodeParams *host_work_parameters(const Work *work) {
    return &((const HostWork *)work)->function;
}

static Made callback_work(Callback *callback, Stream *handle, void *data) {
    static const WorkType type = {NO_NODE, .run = call_host, .survives_faults = true};
    return MAKE_WORK(HostWork, {&type, THE_HOST}, {NULL, data}, callback, handle);
}

typedef struct {
    Work work;
    void *address; // as the host sees it
    size_t bytes;
    uint64_t value;
    unsigned test;
} ValueWork;

static bool passes(const ValueWork *own) {
    unsigned bits = 8 * (unsigned)own->bytes;
    uint64_t seen = bits == 32 ? __atomic_load_n((uint32_t *)own->address, __ATOMIC_ACQUIRE)
                               : __atomic_load_n((uint64_t *)own->address, __ATOMIC_ACQUIRE);
    switch (own->test) {
    case CU_STREAM_WAIT_VALUE_GEQ: return (int64_t)extend(seen - own->value, bits, true) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return seen == own->value;
    case CU_STREAM_WAIT_VALUE_AND: return seen & own->value;
    default: return ~(seen | own->value) & low_bits(bits);
    }
}

static CudaError wait_for_value(const Work *work, UNUSED CudaError fault, UNUSED double *seconds) {
    enum { LONGEST_PAUSE_NS = 1000000 };
    for (long pause = 1000; !passes((const ValueWork *)work);
         pause = MIN(2 * pause, LONGEST_PAUSE_NS))
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    return cudaSuccess;
}

static CudaError write_value(const Work *work, UNUSED CudaError fault, UNUSED double *seconds) {
    const ValueWork *own = (const ValueWork *)work;
    own->bytes == 4
        ? __atomic_store_n((uint32_t *)own->address, (uint32_t)own->value, __ATOMIC_RELEASE)
        : __atomic_store_n((uint64_t *)own->address, own->value, __ATOMIC_RELEASE);
    return cudaSuccess;
}

Made value_wait_work(void *address, size_t bytes, uint64_t value, unsigned test) {
    static const WorkType type = {CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, .run = wait_for_value};
    return MAKE_WORK(ValueWork, {&type, THE_HOST}, host_view(address), bytes, value, test);
}

Made value_write_work(void *address, size_t bytes, uint64_t value) {
    static const WorkType type = {CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, .run = write_value};
    return MAKE_WORK(ValueWork, {&type, THE_HOST}, host_view(address), bytes, value);
}

static bool is_word(const void *address, size_t bytes) {
    const Allocation *known = allocation_at(address);
    return (uintptr_t)address % bytes == 0 && is_device_memory(address, bytes) &&
           !(known && known->kind == MANAGED_MEMORY);
}

// The device's attributes say that it cannot flush remote writes.
static CudaError wait_in_stream(Stream *stream, void *address, size_t bytes, uint64_t value,
                                unsigned flags) {
    REQUIRE_OR(cudaErrorNotSupported, !(flags & CU_STREAM_WAIT_VALUE_FLUSH));
    REQUIRE(is_word(address, bytes) && flags <= CU_STREAM_WAIT_VALUE_NOR);
    return submit(stream, value_wait_work(address, bytes, value, flags));
}

// clang-format off
BOTH_PTSZ(cuLaunchHostFunc, cudaLaunchHostFunc,
          (Stream *stream, void (*function)(void *), void *data),
          submit(stream, host_work(&(CudaHostNodeParams){function, data})))
BOTH_PTSZ(cuStreamAddCallback, cudaStreamAddCallback,
          (Stream *stream, Callback *callback, void *data, unsigned flags),
          IF_VALID(callback && !flags, submit(stream, callback_work(callback, stream, data))))

// The flag of a write is about a fence, which is always done.
#define VALUE_CALLS(wait, write, Word)                                                      \
    DRIVER_PTSZ(wait, (Stream *stream, void *address, Word value, unsigned flags),         \
                wait_in_stream(stream, address, sizeof value, value, flags))                \
    DRIVER_PTSZ(write, (Stream *stream, void *address, Word value, unsigned flags),        \
                IF_VALID(is_word(address, sizeof value) && flags <= 1 &&                    \
                             !is_read_only(address, sizeof value),                          \
                         submit(stream, value_write_work(address, sizeof value, value))))
VALUE_CALLS(cuStreamWaitValue32_v2, cuStreamWriteValue32_v2, uint32_t)
VALUE_CALLS(cuStreamWaitValue64_v2, cuStreamWriteValue64_v2, uint64_t)
