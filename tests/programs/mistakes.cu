// Each argument names a step, and most steps are mistakes. The program ignores every error code.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <fcntl.h>
#include <string>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

__device__ int variable;
__constant__ int constant;
__managed__ int managed;

__global__ void store(int *at) { at[threadIdx.x] = 1; }
__global__ void load(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void update(int *at) { atomicAdd(at, 1); }
__global__ void allocate(int **place) { *place = new int; }
__global__ void allocate_and_free() {
    void *volatile block = malloc(4);
    free(block);
}

__global__ void miss_and_hang(volatile int *data) {
    ((int *)data)[1] = threadIdx.x;
    data[40] = 1;
    while (data[0] != 7) continue; // The kernel hangs here.
}

__device__ __noinline__ int descend(int levels) {
    volatile int frame[16];
    frame[levels & 15] = levels;
    return levels ? descend(levels - 1) + frame[levels & 15] : 0;
}
__global__ void recurse(int *out, int levels) { *out = descend(levels); }

// This has no local variable, so only the machine code tells the size of its frame.
__device__ __noinline__ int walk(volatile int *data, int levels) {
    int a = data[1], b = data[2], c = data[3], d = data[4], e = data[5], f = data[6];
    return levels ? (((((walk(data, levels - 1) ^ a) * b) ^ c) * d) ^ e) * f + data[7] : 0;
}
__global__ void recurse_in_registers(int *data, int levels) { *data = walk(data, levels); }

__global__ void large_frame(int *data) {
    volatile int frame[2000];
    frame[*data] = 1;
    *data = frame[0];
}
__global__ void grow_stack(int *data, int count) {
    volatile int *frame = (int *)alloca(count * sizeof(int));
    frame[*data] = 1;
    *data = frame[0];
}

template <int count> __device__ void keep_live(volatile float *data) {
    float values[count];
#pragma unroll
    for (int i = 0; i < count; i++) values[i] = data[0];
#pragma unroll
    for (int i = 0; i < count; i++) data[0] = values[i];
}
__global__ void hungry(volatile float *data) { keep_live<96>(data); }
__global__ void __launch_bounds__(1024, 2) spilling(volatile float *data) { keep_live<64>(data); }

// With `is_shared`, the map is first copied to shared memory; otherwise its address is a local one.
__global__ void store_tile(CUtensorMap map, bool is_shared) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(128) CUtensorMap copy;
    __shared__ alignas(128) int tile[4];
    copy = map;
    asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [%1];"
                 :: "l"(is_shared ? &copy : &map), "r"((unsigned)__cvta_generic_to_shared(tile)));
#endif
}

// The unwritten words go through shared memory by a bulk copy, and then decide a branch.
__global__ void branch_on_copy(const int *unwritten, int *out) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(16) int tile[4];
    __shared__ uint64_t barrier;
    asm volatile("{.reg .pred p; mbarrier.init.shared.b64 [%2], 1; fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%2], 16;"
                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];"
                 "wait: mbarrier.try_wait.parity.shared.b64 p, [%2], 0; @!p bra wait;}"
                 :: "r"((unsigned)__cvta_generic_to_shared(tile)), "l"(unwritten),
                    "r"((unsigned)__cvta_generic_to_shared(&barrier)) : "memory");
    if (tile[0]) *out = 1;
#endif
}

static CUtensorMap map_over(int *data) {
    CUtensorMap map;
    cuuint64_t size = 4, stride = 0;
    cuuint32_t box = 4, step = 1;
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, data, &size, &stride, &box, &step,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                           CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

// Memory of the first device's pool, which the second may only read.
static int *read_only_for_peer() {
    cudaMemPool_t pool;
    cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtRead};
    int *pointer;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMemPoolSetAccess(pool, &access, 1);
    cudaMallocAsync(&pointer, 4, 0);
    cudaSetDevice(1);
    return pointer;
}

static void launch_as_graph(int threads, int *data) {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable = nullptr;
    void *arguments[] = {&data};
    cudaKernelNodeParams parameters = {(void *)store, dim3(1), dim3(threads), 0, arguments};
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, 0);
}

// Two adjacent mappings, of which the second is read-only.
static int *map_read_only() {
    const size_t bytes = 2 << 20;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUdeviceptr start;
    cuMemAddressReserve(&start, 2 * bytes, 0, 0, 0);
    for (int i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle handle;
        CUmemAccessDesc access = {properties.location, i ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                                         : CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        cuMemCreate(&handle, bytes, &properties, 0);
        cuMemMap(start + i * bytes, bytes, 0, handle, 0);
        cuMemSetAccess(start + i * bytes, bytes, &access, 1);
    }
    return (int *)(start + bytes);
}

static int *device_pointer(const std::string &kind, int *data) {
    int *pointer = data, **place;
    if (kind == "pooled") cudaMallocAsync(&pointer, 16, 0);
    if (kind == "mapped") pointer = map_read_only();
    if (kind == "variable") cudaGetSymbolAddress((void **)&pointer, variable);
    if (kind == "constant") cudaGetSymbolAddress((void **)&pointer, constant);
    if (kind == "managed") cudaMallocManaged(&pointer, 4);
    if (kind == "managed-variable") pointer = &managed;
    if (kind == "pinned") cudaMallocHost(&pointer, 4);
    if (kind == "freed") cudaMallocManaged(&pointer, 4), cudaFree(pointer);
    if (kind == "heap") {
        cudaMallocHost(&place, sizeof pointer);
        allocate<<<1, 1>>>(place);
        cudaDeviceSynchronize();
        pointer = *place;
    }
    return pointer;
}

static void touch(void *pointer) { ++*(volatile int *)pointer; } // The host faults here.

static void use_all_descriptors() {
    rlimit few = {32, 32};
    setrlimit(RLIMIT_NOFILE, &few);
    while (open("/dev/null", O_RDONLY) >= 0) continue;
}

static void prepare_host(const std::string &step) {
    if (step == "no-descriptors") use_all_descriptors();
    if (step == "closefrom") closefrom(3);
    if (step == "clearenv") clearenv();
    if (step == "own-handler") signal(SIGSEGV, [](int) { _exit(42); });
    if (step == "ignore-term") signal(SIGTERM, SIG_IGN);
    if (step == "no-disk") {
        rlimit none = {0, 0};
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &none);
    }
}

static void take_step(const std::string &step, const std::string &value, int *data) {
    int number = atoi(value.c_str());
    cudaStream_t stream;
    unsigned long long id;
    if (step == "right") store<<<1, 32>>>(data);
    if (step == "miss") store<<<1, 32>>>(data + 8);
    if (step == "hang") miss_and_hang<<<1, 2>>>(data);
    if (step == "touch") touch(device_pointer(value, data));
    if (step == "callback") cudaLaunchHostFunc(0, touch, data);
    if (step == "null") touch(nullptr);
    if (step == "read-only-store") store<<<1, 32>>>(map_read_only());
    if (step == "read-only-edge") store<<<1, 32>>>(map_read_only() - 31);
    if (step == "read-only-atomic") update<<<1, 1>>>(map_read_only());
    if (step == "read-only-pool") store<<<1, 1>>>(read_only_for_peer());
    if (step == "read-only-load") load<<<1, 32>>>(map_read_only() - 16, data);
    if (step == "read-only-fill") puts(cudaGetErrorName(cudaMemset(map_read_only(), 0, 4)));
    if (step == "read-only-copy")
        puts(cudaGetErrorName(cudaMemcpy(map_read_only(), &number, 4, cudaMemcpyDefault)));
    if (step == "stack-limit") cudaDeviceSetLimit(cudaLimitStackSize, number);
    if (step == "recurse") recurse<<<1, 1>>>(data, number);
    if (step == "walk") recurse_in_registers<<<1, 1>>>(data, number);
    if (step == "large-frame") large_frame<<<1, 1>>>(data);
    if (step == "alloca") grow_stack<<<1, 1>>>(data, number);
    if (step == "block") store<<<1, number>>>(data);
    if (step == "grid") store<<<number, 1>>>(data);
    if (step == "shared") store<<<1, 1, number>>>(data);
    if (step == "graph") launch_as_graph(number, data);
    if (step == "hungry") hungry<<<1, number>>>((float *)data);
    if (step == "spills") {
        cudaFuncAttributes attributes;
        cudaFuncGetAttributes(&attributes, spilling);
        printf("%zu bytes stack frame\n", attributes.localSizeBytes);
    }
    if (step == "map") store_tile<<<1, 1>>>(map_over(data), value == "shared");
    if (step == "bulk-copy") branch_on_copy<<<1, 1>>>(device_pointer("pooled", data), data);
    if (step == "heap-limit") {
        if (number) allocate_and_free<<<1, 1>>>();
        puts(cudaGetErrorName(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 26)));
    }
    if (step == "register-constant") puts(cudaGetErrorName(cudaHostRegister((void *)"text", 4, 0)));
    if (step == "many")
        while (number--) store<<<1, 1>>>(data);
    if (step == "stream") {
        cudaStreamCreate(&stream);
        cudaStreamGetId(stream, &id);
        printf("\"stream\": %llu\n\"process\": %d\n", id, getpid());
        store<<<1, 1, 0, stream>>>(data);
    }
    if (step == "cycle")
        for (void *large; number--; cudaFree(large))
            if (cudaMalloc(&large, 1 << 30) || cudaMemset(large, 1, 1 << 20)) exit(3);
    if (step == "scatter")
        for (void *block; number--;)
            if (cudaMallocManaged(&block, 4) || (value.back() != 'm' && cudaMalloc(&block, 4))) exit(3);
    if (step == "exec") execlp("true", "true", nullptr);
    if (step == "wait") puts(cudaGetErrorName(cudaDeviceSynchronize()));
    if (step == "pause") usleep(1000 * number);
    if (step == "mark") fclose(fopen(value.c_str(), "w"));
    if (step == "fork") {
        int status;
        if (!fork()) {
            if (number) store<<<1, 1>>>(data);
            _exit(0);
        }
        wait(&status);
        printf("the child gave %d\n", status);
    }
    fflush(stdout);
    if (step == "abort") abort();
    if (step == "exit") exit(number);
    if (step == "_exit") _exit(number);
    if (step == "quick_exit") quick_exit(number);
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) prepare_host(words[i]);
    int *data;
    cudaMalloc(&data, 32 * sizeof(int));
    cudaMemset(data, 0, 32 * sizeof(int));
    for (int i = 1; i < count; i++) {
        std::string word = words[i];
        take_step(word.substr(0, word.find('=')), word.substr(word.find('=') + 1), data);
    }
    cudaDeviceSynchronize();
}
