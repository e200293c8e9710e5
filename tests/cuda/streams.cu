// Streams, events, callbacks and host threads.
#include "gate.h"

#include <cstring>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

__global__ void wait_for(volatile int *flag) { while (!*flag) {} }
__global__ void append(int *number, int digit) { *number = 10 * *number + digit; }
__global__ void count(int *total) { atomicAdd(total, 1); }

static cudaStream_t stream_with(unsigned flags) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static int *managed_zero() {
    int *number;
    OK(cudaMallocManaged(&number, sizeof *number));
    return *number = 0, number;
}

static void a_launch_returns_before_it_ends() {
    int *flag = managed_zero(), *other = managed_zero();
    cudaStream_t first = stream_with(0), second = stream_with(0);
    wait_for<<<1, 1, 0, first>>>(flag);
    GIVES(cudaErrorNotReady, cudaStreamQuery(first));
    GIVES(cudaErrorNotReady, cudaStreamQuery(cudaStreamLegacy));
    OK(cudaGetLastError());
    *flag = 1;
    OK(cudaStreamSynchronize(first));
    wait_for<<<1, 1, 0, first>>>(other);
    append<<<1, 1, 0, second>>>(other, 1);
    OK(cudaDeviceSynchronize());
}

static void the_legacy_stream_meets_only_blocking_ones() {
    int *number = managed_zero();
    cudaStream_t blocking = stream_with(0), apart = stream_with(cudaStreamNonBlocking);
    Gate gate(blocking);
    append<<<1, 1, 0, blocking>>>(number, 2);
    OK(cudaStreamDestroy(blocking));
    append<<<1, 1, 0, cudaStreamLegacy>>>(number, 3);
    append<<<1, 1, 0, cudaStreamPerThread>>>(number, 4);
    append<<<1, 1, 0, apart>>>(number, 1);
    OK(cudaStreamSynchronize(apart));
    gate.is_open = true;
    OK(cudaDeviceSynchronize());
    CHECK(*number == 1234);
    GIVES(cudaErrorInvalidResourceHandle, cudaStreamSynchronize(blocking));
}

// Stream 0 is the legacy stream or the thread's own, by how this was compiled.
static void the_default_stream_is_the_one_compiled_for() {
    cudaStream_t blocking = stream_with(0);
    Gate gate(blocking);
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    OK(cudaStreamSynchronize(0));
#else
    GIVES(cudaErrorNotReady, cudaStreamQuery(0));
#endif
    gate.is_open = true;
    OK(cudaDeviceSynchronize());
}

static void an_event_stands_for_its_latest_record() {
    int *number = managed_zero();
    cudaStream_t first = stream_with(0), second = stream_with(0);
    cudaEvent_t start, end;
    float milliseconds;
    OK(cudaEventCreate(&start)), OK(cudaEventCreate(&end)), OK(cudaEventQuery(end));
    OK(cudaEventRecord(start, first));
    Gate gate(first);
    append<<<1, 1, 0, first>>>(number, 1);
    OK(cudaEventRecord(end, first)), OK(cudaStreamWaitEvent(second, end));
    GIVES(cudaErrorNotReady, cudaEventElapsedTime(&milliseconds, start, end));
    OK(cudaEventRecord(end, stream_with(0))), OK(cudaEventSynchronize(end)), OK(cudaEventDestroy(end));
    append<<<1, 1, 0, second>>>(number, 2);
    gate.is_open = true;
    OK(cudaDeviceSynchronize());
    CHECK(*number == 12);
}

static void arguments_and_small_copies_are_taken_at_once() {
    int *on_device, value = 7, back = 0;
    cudaStream_t stream = stream_with(0);
    OK(cudaMalloc(&on_device, sizeof value));
    Gate gate(stream);
    OK(cudaMemcpyAsync(on_device, &value, sizeof value, cudaMemcpyHostToDevice, stream));
    value = 1;
    append<<<1, 1, 0, stream>>>(on_device, value);
    value = 0;
    gate.is_open = true;
    OK(cudaMemcpyAsync(&back, on_device, sizeof back, cudaMemcpyDeviceToHost, stream));
    CHECK(back == 71);
}

static void the_legacy_stream_is_busy_with_a_destroyed_one() {
    cudaStream_t blocking = stream_with(0);
    Gate gate(blocking);
    OK(cudaStreamDestroy(blocking));
    GIVES(cudaErrorNotReady, cudaStreamQuery(cudaStreamLegacy));
    gate.is_open = true;
    OK(cudaDeviceSynchronize());
}

static void attributes() {
    cudaStream_t urgent = stream_with(0), copy = stream_with(0);
    cudaStreamAttrValue value = {};
    int greatest, priority;
    value.priority = -100;
    OK(cudaDeviceGetStreamPriorityRange(nullptr, &greatest));
    OK(cudaStreamSetAttribute(urgent, cudaStreamAttributePriority, &value));
    OK(cudaStreamCopyAttributes(copy, urgent));
    OK(cudaStreamGetPriority(copy, &priority));
    CHECK(priority == greatest);
    GIVES(cudaErrorInvalidValue, cudaStreamSetAttribute(urgent, cudaLaunchAttributeCooperative, &value));
}

static void attaching_memory() {
    int *number = managed_zero();
    cudaStream_t stream = stream_with(0);
    OK(cudaStreamAttachMemAsync(stream, number, sizeof *number));
    GIVES(cudaErrorInvalidValue, cudaStreamAttachMemAsync(stream, number, 1));
    GIVES(cudaErrorInvalidValue, cudaStreamAttachMemAsync(cudaStreamLegacy, number));
}

// The first copy reads its source when the stream gets there, and the second during the call.
static void a_batch_of_copies() {
#if CUDART_VERSION >= 13000
    int *on_device, values[2] = {1, 2}, back[2];
    cudaStream_t stream = stream_with(0);
    OK(cudaMalloc(&on_device, sizeof values));
    void *to[] = {on_device, on_device + 1};
    const void *from[] = {values, values + 1};
    size_t sizes[] = {sizeof(int), sizeof(int)}, firsts[] = {0, 1};
    cudaMemcpyAttributes orders[] = {{cudaMemcpySrcAccessOrderStream}, {cudaMemcpySrcAccessOrderDuringApiCall}};
    GIVES(cudaErrorInvalidValue, cudaMemcpyBatchAsync(to, from, sizes, 2, orders, firsts, 2, cudaStreamLegacy));
    GIVES(cudaErrorInvalidValue, cudaMemcpyBatchAsync(to, from, sizes, 2, orders, firsts + 1, 1, stream));
    Gate gate(stream);
    OK(cudaMemcpyBatchAsync(to, from, sizes, 2, orders, firsts, 2, stream));
    values[0] = values[1] = 9;
    gate.is_open = true;
    OK(cudaMemcpyAsync(back, on_device, sizeof back, cudaMemcpyDefault, stream));
    CHECK(back[0] == 9 && back[1] == 2);
#endif
}

// With CUDA_LAUNCH_BLOCKING=1, a launch returns once it has ended.
static int launches_block() {
    int *number = managed_zero();
    cudaStream_t stream = stream_with(0);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 2);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cudaLaunchHostFunc(stream, [](void *) { usleep(50000); }, nullptr));
    append<<<1, 1, 0, stream>>>(number, 1);
    CHECK(*number == 1);
    OK(cudaLaunchHostFunc(stream, [](void *) { usleep(50000); }, nullptr));
    OK(cudaGraphLaunch(executable, stream));
    CHECK(*number == 12);
    return verdict();
}

static void a_callback_cannot_call() {
    cudaError_t inner = cudaSuccess;
    OK(cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t, void *out) { *(cudaError_t *)out = cudaFree(nullptr); }, &inner, 0));
    OK(cudaStreamSynchronize(0));
    GIVES(cudaErrorNotPermitted, inner);
}

static void many_threads_call_at_once() {
    int *total = managed_zero();
    std::vector<std::thread> threads;
    for (int i = 0; i < 8; i++)
        threads.emplace_back([=] {
            for (int round = 0; round < 50; round++) {
                int *own, seen = -1;
                OK(cudaMallocAsync(&own, sizeof *own, cudaStreamPerThread));
                OK(cudaMemsetAsync(own, 0, sizeof *own, cudaStreamPerThread));
                count<<<2, 8, 0, cudaStreamPerThread>>>(own);
                count<<<1, 1>>>(total);
                OK(cudaMemcpyAsync(&seen, own, sizeof seen, cudaMemcpyDefault, cudaStreamPerThread));
                OK(cudaFreeAsync(own, cudaStreamPerThread));
                CHECK(seen == 16);
            }
        });
    for (auto &thread : threads) thread.join();
    OK(cudaDeviceSynchronize());
    CHECK(*total == 400);
}

static void a_child_of_fork_gets_an_error() {
    fflush(stdout);
    int status = -1;
    if (!fork()) exit(cudaFree(nullptr) != cudaErrorInitializationError);
    CHECK(wait(&status) > 0 && status == 0);
}

int main(int count, char **) {
    if (count > 1) return launches_block();
    a_launch_returns_before_it_ends();
    the_legacy_stream_meets_only_blocking_ones();
    the_default_stream_is_the_one_compiled_for();
    an_event_stands_for_its_latest_record();
    arguments_and_small_copies_are_taken_at_once();
    the_legacy_stream_is_busy_with_a_destroyed_one();
    attributes();
    attaching_memory();
    a_batch_of_copies();
    a_callback_cannot_call();
    many_threads_call_at_once();
    a_child_of_fork_gets_an_error();
    return verdict();
}
