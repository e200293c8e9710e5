// Cooperative, cluster and nested launches, and a call into another unit. It needs -rdc=true.
#include "check.h"

#include <cooperative_groups.h>
#include <cstdlib>
#include <cstring>

extern __device__ int triple(int value);
__managed__ int number, errors[2], values[512];

__global__ void reverse() {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    int mine = values[grid.thread_rank()];
    grid.sync();
    values[grid.size() - 1 - grid.thread_rank()] = triple(mine);
}

__global__ void measure_cluster() { number = cooperative_groups::this_cluster().num_blocks(); }

__global__ void append(int digit) { number = 10 * number + digit; }

__global__ void middle() {
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(3);
    append<<<1, 1>>>(2);
}

__global__ void parent() {
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(5);
    append<<<1, 1>>>(1);
    middle<<<1, 1>>>();
    append<<<1, 1>>>(4);
    cudaMemcpyAsync(values, &number, sizeof number, cudaMemcpyDeviceToDevice);
    append<<<1, 2000>>>(9);
    errors[0] = cudaGetLastError(), errors[1] = cudaGetLastError();
}

__managed__ char error_name[64];

__global__ void take_and_free(int *block) { values[0] = *block, errors[1] = cudaFree(block); }

// A child in one stream waits for a fill in another.
__global__ void organise() {
    int *block;
    cudaStream_t filling, reading;
    cudaEvent_t filled;
    cudaMalloc(&block, sizeof *block), cudaGetDevice(&number);
    cudaStreamCreateWithFlags(&filling, cudaStreamNonBlocking), cudaStreamCreateWithFlags(&reading, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&filled, cudaEventDisableTiming);
    cudaMemsetAsync(block, 7, sizeof *block, filling);
    cudaEventRecord(filled, filling), cudaStreamWaitEvent(reading, filled);
    take_and_free<<<1, 1, 0, reading>>>(block);
    cudaEventDestroy(filled), cudaStreamDestroy(filling), cudaStreamDestroy(reading);
    append<<<1, 2000>>>(9);
    cudaPeekAtLastError();
    const char *name = cudaGetErrorName(cudaGetLastError());
    for (int i = 0; name[i]; i++) error_name[i] = name[i];
}

__global__ void __launch_bounds__(64) bounded() {}

static void launches_are_checked() {
    bounded<<<1, 128>>>();
    GIVES(cudaErrorLaunchOutOfResources, cudaGetLastError());

    int clusters;
    cudaLaunchAttribute attribute = {cudaLaunchAttributeSynchronizationPolicy}; // which is for streams
    cudaLaunchConfig_t config = {4, 1, 0, 0, &attribute, 1};
    GIVES(cudaErrorInvalidValue, cudaLaunchKernelEx(&config, bounded));
    attribute = {cudaLaunchAttributeProgrammaticEvent};
    OK(cudaEventCreate(&attribute.val.programmaticEvent.event)); // it must not have timing
    GIVES(cudaErrorInvalidValue, cudaLaunchKernelEx(&config, bounded));
    attribute = {cudaLaunchAttributeIgnore};
    GIVES(cudaErrorInvalidClusterSize, cudaOccupancyMaxActiveClusters(&clusters, bounded, &config));

    OK(cudaFuncSetAttribute(bounded, cudaFuncAttributeRequiredClusterWidth, 2));
    OK(cudaFuncSetAttribute(bounded, cudaFuncAttributeRequiredClusterHeight, 1));
    OK(cudaFuncSetAttribute(bounded, cudaFuncAttributeRequiredClusterDepth, 1));
    OK(cudaLaunchKernelEx(&config, bounded));
    attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {4, 1, 1};
    GIVES(cudaErrorInvalidClusterSize, cudaLaunchKernelEx(&config, bounded));
#if CUDART_VERSION >= 13000
    attribute = {cudaLaunchAttributePreferredClusterDimension};
    attribute.val.preferredClusterDim = {3, 1, 1};
    GIVES(cudaErrorInvalidClusterSize, cudaLaunchKernelEx(&config, bounded));
#endif
}

static void dynamic_parallelism_has_limits() {
    CHECK(cudaLaunchCooperativeKernel((void *)middle, 1, 1, nullptr) != cudaSuccess);
    cudaGetLastError();

    cudaGraph_t graphs[2];
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo update;
    void *kernels[] = {(void *)measure_cluster, (void *)middle};
    for (int i = 0; i < 2; i++) {
        cudaGraphNode_t node;
        cudaKernelNodeParams parameters = {kernels[i], dim3(1), dim3(1)};
        OK(cudaGraphCreate(&graphs[i], 0));
        OK(cudaGraphAddKernelNode(&node, graphs[i], nullptr, 0, &parameters));
    }
    OK(cudaGraphInstantiate(&executable, graphs[0]));
    GIVES(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(executable, graphs[1], &update));
    CHECK(update.result == cudaGraphExecUpdateErrorUnsupportedFunctionChange);
    OK(cudaGraphInstantiate(&executable, graphs[1]));
    OK(cudaGraphExecUpdate(executable, graphs[0], &update));
}

__global__ void may_print(bool prints) {
    if (prints) printf("%d\n", number);
}

static void printf_fixes_the_size_of_its_buffer() {
    OK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1 << 21));
    may_print<<<1, 1>>>(false);
    GIVES(cudaErrorInvalidValue, cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1 << 22));
}

__device__ int started;

__global__ void take_a_while() {
    atomicAdd(&started, 1);
    for (long long start = clock64(); clock64() < start + 20000;) {}
}

__global__ void count_started() { number = started; }

// With timing, on a GPU that holds two blocks: whether a later kernel overtakes an earlier one.
static bool overtakes(int priority, bool is_graph, int graph_flags = 0) {
    enum { BLOCKS = 12 };
    cudaStream_t first, second;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaLaunchAttribute attribute = {cudaLaunchAttributePriority};
    attribute.val.priority = priority;
    OK(cudaStreamCreate(&first));
    OK(cudaStreamCreate(&second));
    OK(cudaMemcpyToSymbol(started, "\0\0\0", sizeof started));
    take_a_while<<<BLOCKS, 1, 0, first>>>();
    cudaLaunchConfig_t config = {1, 1, 0, second, &attribute, 1};
    if (is_graph) OK(cudaStreamBeginCapture(second, cudaStreamCaptureModeGlobal));
    OK(cudaLaunchKernelEx(&config, count_started));
    if (is_graph) {
        OK(cudaStreamEndCapture(second, &graph));
        OK(cudaGraphInstantiateWithFlags(&executable, graph, graph_flags));
        OK(cudaGraphLaunch(executable, second));
    }
    OK(cudaDeviceSynchronize());
    return number < BLOCKS / 2;
}

static int priorities() {
    CHECK(!overtakes(0, false) && overtakes(-1, false));
    CHECK(!overtakes(-1, true) && overtakes(-1, true, cudaGraphInstantiateFlagUseNodePriority));
    setenv("CUDA_GRAPHS_USE_NODE_PRIORITY", "1", true);
    CHECK(overtakes(-1, true));
    setenv("CUDA_GRAPHS_USE_NODE_PRIORITY", "0", true);
    CHECK(!overtakes(-1, true, cudaGraphInstantiateFlagUseNodePriority));
    return verdict();
}

// The result says how much shared memory the SMs then had.
static int carveout() {
    cudaLaunchAttribute attribute = {cudaLaunchAttributePreferredSharedMemoryCarveout};
    cudaLaunchConfig_t config = {1, 1, 0, 0, &attribute, 1};
    attribute.val.sharedMemCarveout = 100;
    OK(cudaLaunchKernelEx(&config, count_started));
    return verdict();
}

int main(int count, char **arguments) {
    if (count > 1) return strcmp(arguments[1], "carveout") ? priorities() : carveout();
    for (int i = 0; i < 512; i++) values[i] = i;
    OK(cudaLaunchCooperativeKernel((void *)reverse, 8, 64, nullptr)), OK(cudaDeviceSynchronize());
    CHECK(values[0] == 3 * 511 && values[500] == 3 * 11);
    int blocks;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 1024, 0));
    CHECK(blocks == 2);
    GIVES(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel((void *)reverse, 2 * 132 + 1, 1024, nullptr));

    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {8, 1, 0, 0, &cluster, 1};
    OK(cudaLaunchKernelEx(&config, measure_cluster)), OK(cudaDeviceSynchronize());
    CHECK(number == 4);
    config.gridDim = 6;
    GIVES(cudaErrorInvalidClusterSize, cudaLaunchKernelEx(&config, measure_cluster));

    number = 0;
    parent<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    CHECK(number == 12345 && values[0] == 1234 && errors[0] == cudaErrorInvalidConfiguration && !errors[1]);

    errors[1] = -1;
    organise<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    CHECK(values[0] == 0x07070707 && !errors[1] && number == 0 && !strcmp(error_name, "cudaErrorInvalidConfiguration"));
    launches_are_checked();
    dynamic_parallelism_has_limits();
    printf_fixes_the_size_of_its_buffer();
    return verdict();
}
