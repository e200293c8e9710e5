// Each kind of memory, on two devices and in two processes.
#include "gate.h"

#include <cstring>
#include <cuda.h>
#include <functional>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

__managed__ int everywhere = 5;
__device__ int on_each = 1;

__global__ void add(int *to, const int *from) { to[threadIdx.x] += from[threadIdx.x]; }
__global__ void add_bytes(int *to, const signed char *from) { atomicAdd(to, from[threadIdx.x]); }
__global__ void bump() { everywhere += ++on_each; }

static cudaMemoryType type_of(void *pointer) {
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

static void boxes() {
    cudaPitchedPtr volume;
    char host[2][3][4];
    OK(cudaMalloc3D(&volume, {5, 4, 3}));
    OK(cudaMemset3D(volume, 1, {5, 4, 3}));
    OK(cudaMemset2D((char *)volume.ptr + 6 * volume.pitch + 2, volume.pitch, 9, 2, 1));
    cudaMemcpy3DParms copy = {nullptr, {1, 1, 1}, volume, nullptr, {}, {host, 4, 4, 3}, {4, 3, 2}, cudaMemcpyDeviceToHost};
    OK(cudaMemcpy3D(&copy));
    CHECK(!memcmp(host[0][1], "\1\11\11\1", 4) && host[1][2][3] == 1);
    copy.srcPos.z = 2;
    GIVES(cudaErrorInvalidValue, cudaMemcpy3D(&copy));
    GIVES(cudaErrorInvalidPitchValue, cudaMemcpy2D(host, 3, volume.ptr, volume.pitch, 4, 2, cudaMemcpyDefault));
}

// The last bytes of a page, with nothing mapped after them.
static void registered_memory() {
    char *page = (char *)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page + 4096, 4096);
    int *words = (int *)(page + 4084), *mapped;
    words[0] = 1, words[1] = 2, words[2] = 0x0100ff00;
    CHECK(type_of(words) == cudaMemoryTypeUnregistered);
    OK(cudaHostRegister(page + 4083, 13, cudaHostRegisterMapped));
    GIVES(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(page, 4096, 0));
    OK(cudaHostGetDevicePointer(&mapped, words, 0));
    add<<<1, 1>>>(mapped, mapped + 2);
    add_bytes<<<1, 3>>>(mapped + 1, (signed char *)page + 4092);
    OK(cudaDeviceSynchronize());
    CHECK(words[0] == 0x0100ff01 && words[1] == 1 && type_of(words) == cudaMemoryTypeHost);
    GIVES(cudaErrorInvalidValue, cudaFree(page + 4083));
    OK(cudaHostUnregister(page + 4083));
    GIVES(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(page + 4083));
}

static void a_copy_is_not_partly_of_registered_memory() {
    char *pages = (char *)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *to;
    OK(cudaMalloc(&to, 8192));
    OK(cudaHostRegister(pages, 4096, 0));
    GIVES(cudaErrorInvalidValue, cudaMemcpy(to, pages, 8192, cudaMemcpyDefault));
    OK(cudaHostUnregister(pages));
    GIVES(cudaErrorInvalidPitchValue, cudaMemcpy2D(to, 4, pages, (size_t)1 << 31, 4, 2, cudaMemcpyDefault));
}

static void managed_memory() {
    char *pages;
    int where[2];
    OK(cudaMallocManaged(&pages, 3 * 4096));
#if CUDART_VERSION >= 13000
    cudaMemLocation second = {cudaMemLocationTypeDevice, 1};
    OK(cudaMemPrefetchAsync(pages, 4096, second, 0));
#else
    int second = 1;
    OK(cudaMemPrefetchAsync(pages, 4096, second));
#endif
    OK(cudaMemAdvise(pages + 4096, 8192, cudaMemAdviseSetAccessedBy, second));
    OK(cudaMemRangeGetAttribute(where, sizeof where, cudaMemRangeAttributeAccessedBy, pages + 5000, 5000));
    CHECK(where[0] == 1 && where[1] == cudaInvalidDeviceId && type_of(pages) == cudaMemoryTypeManaged);
    OK(cudaMemRangeGetAttribute(where, sizeof *where, cudaMemRangeAttributeLastPrefetchLocation, pages, 4097));
    CHECK(where[0] == cudaInvalidDeviceId);
#if CUDART_VERSION >= 13000
    cudaMemLocation node = {cudaMemLocationTypeHostNuma, 0};
    OK(cudaMemAdvise(pages, 4096, cudaMemAdviseSetPreferredLocation, node));
    OK(cudaMemRangeGetAttribute(where, sizeof *where, cudaMemRangeAttributePreferredLocationType, pages, 4096));
    OK(cudaMemRangeGetAttribute(where + 1, sizeof *where, cudaMemRangeAttributePreferredLocationId, pages, 4096));
    CHECK(where[0] == node.type && where[1] == node.id);
    GIVES(cudaErrorInvalidValue, cudaMemAdvise(pages, 4096, cudaMemAdviseSetAccessedBy, node));
#endif
    for (int device : {1, 0}) {
        OK(cudaSetDevice(device));
        bump<<<1, 1>>>();
        OK(cudaDeviceSynchronize());
    }
    CHECK(everywhere == 9);
    OK(cudaMemcpyFromSymbol(where, everywhere, sizeof *where));
    CHECK(where[0] == 9);
}

static void pools() {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    cudaMemPool_t pool;
    void *pointer;
    uint64_t used, most;
    size_t before, after, total;
    OK(cudaMemGetInfo(&before, &total)), OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaMallocFromPoolAsync(&pointer, 1000, pool, 0)), OK(cudaFreeAsync(pointer, 0));
    GIVES(cudaErrorInvalidValue, cudaFreeAsync(pointer, 0));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most));
    OK(cudaMemPoolDestroy(pool)), OK(cudaDeviceSynchronize()), OK(cudaMemGetInfo(&after, &total));
    CHECK(used == 0 && most == 1000 && after == before);
}

static void peers() {
    int *near, *far, value = 21;
    OK(cudaSetDevice(1)), OK(cudaMalloc(&far, sizeof value)), OK(cudaSetDevice(0)), OK(cudaMalloc(&near, sizeof value));
    OK(cudaMemcpy(far, &value, sizeof value, cudaMemcpyDefault));
    OK(cudaMemcpyPeer(near, 0, far, 1, sizeof value));
    cudaPointerAttributes before, after;
    OK(cudaPointerGetAttributes(&before, far));
    OK(cudaDeviceEnablePeerAccess(1, 0));
    OK(cudaPointerGetAttributes(&after, far));
    CHECK(!before.devicePointer && after.devicePointer == far);
    GIVES(cudaErrorPeerAccessAlreadyEnabled, cudaDeviceEnablePeerAccess(1, 0));
    add<<<1, 1>>>(far, near);
    OK(cudaMemcpy(&value, far, sizeof value, cudaMemcpyDefault));
    CHECK(value == 42);
    OK(cudaDeviceDisablePeerAccess(1));
    GIVES(cudaErrorPeerAccessNotEnabled, cudaDeviceDisablePeerAccess(1));
}

// Device 0 writes the source, `copy` is called with `current` as the current device, and device 1
// reads the target. Nothing but the copy orders them. The pause lets a wrong order show.
static bool is_ordered(int current, unsigned stream_flags, std::function<cudaError_t(int *, int *)> copy) {
    int *words[2], *seen;
    cudaStream_t streams[2];
    OK(cudaMallocHost(&seen, sizeof *seen));
    for (int device : {1, 0}) {
        OK(cudaSetDevice(device));
        OK(cudaStreamCreateWithFlags(&streams[device], stream_flags));
        OK(cudaMalloc(&words[device], sizeof(int)));
        OK(cudaMemset(words[device], 0, sizeof(int)));
        OK(cudaDeviceSynchronize());
    }
    Gate gate(streams[0]);
    OK(cudaMemsetAsync(words[0], 1, sizeof(int), streams[0]));
    OK(cudaSetDevice(current));
    OK(copy(words[1], words[0]));
    OK(cudaMemcpyAsync(seen, words[1], sizeof(int), cudaMemcpyDefault, streams[1]));
    usleep(10000);
    gate.is_open = true;
    OK(cudaStreamSynchronize(streams[1]));
    OK(cudaSetDevice(0));
    OK(cudaDeviceSynchronize());
    return *seen == 0x01010101;
}

static cudaError_t copy_between_contexts(int *to, int *from) {
    CUcontext contexts[2];
    for (int device : {0, 1}) OK(cuDevicePrimaryCtxRetain(&contexts[device], device));
    return (cudaError_t)cuMemcpyPeer((CUdeviceptr)to, contexts[1], (CUdeviceptr)from, contexts[0], 4);
}

static void copies_between_devices_are_ordered() {
    for (int current : {0, 1}) {
        CHECK(is_ordered(current, cudaStreamNonBlocking, [](int *to, int *from) { return cudaMemcpyPeer(to, 1, from, 0, 4); }));
        CHECK(is_ordered(current, cudaStreamNonBlocking, copy_between_contexts));
        CHECK(is_ordered(current, 0, [](int *to, int *from) { return cudaMemcpy(to, from, 4, cudaMemcpyDefault); }));
        CHECK(is_ordered(current, 0, [](int *to, int *from) { return cudaMemcpy2D(to, 2, from, 2, 2, 2, cudaMemcpyDefault); }));
        CHECK(is_ordered(current, 0, [](int *to, int *from) { return cudaMemcpyAsync(to, from, 4, cudaMemcpyDefault, cudaStreamLegacy); }));
        CHECK(is_ordered(current, 0, [](int *to, int *from) {
            cudaMemcpy3DPeerParms box = {nullptr, {}, {from, 4, 4, 1}, 0, nullptr, {}, {to, 4, 4, 1}, 1, {4, 1, 1}};
            return cudaMemcpy3DPeer(&box);
        }));
    }
}

static void a_captured_allocation_keeps_the_access_of_its_pool() {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
    cudaMemAllocNodeParams parameters;
    cudaMemPool_t pool;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    size_t count = 1;
    void *pointer;
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaMemPoolSetAccess(pool, &access, 1));
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    OK(cudaMallocFromPoolAsync(&pointer, 4, pool, cudaStreamPerThread));
    OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    OK(cudaGraphGetNodes(graph, &node, &count));
    OK(cudaGraphMemAllocNodeGetParams(node, &parameters));
    CHECK(parameters.accessDescCount == 1 && parameters.accessDescs->location.id == 1);
}

struct Handles {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
};

static int double_for_parent() {
    Handles handles;
    int *shared;
    cudaEvent_t done;
    CHECK(fread(&handles, sizeof handles, 1, stdin) == 1);
    OK(cudaIpcOpenMemHandle((void **)&shared, handles.memory, cudaIpcMemLazyEnablePeerAccess));
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, shared));
    CHECK(attributes.device == 1); // this process sees the two devices the other way round
    void *again;
    OK(cudaIpcOpenMemHandle(&again, handles.memory, cudaIpcMemLazyEnablePeerAccess));
    CHECK(again == shared);
    OK(cudaIpcCloseMemHandle(again));
    OK(cudaIpcOpenEventHandle(&done, handles.event));
    add<<<1, 1>>>(shared, shared);
    OK(cudaEventRecord(done)), OK(cudaIpcCloseMemHandle(shared));
    return failures;
}

static void another_process(std::string self) {
    Handles handles;
    int *shared, value = 4;
    cudaEvent_t done;
    OK(cudaMalloc(&shared, sizeof value)), OK(cudaMemcpy(shared, &value, sizeof value, cudaMemcpyDefault));
    OK(cudaEventCreateWithFlags(&done, cudaEventInterprocess | cudaEventDisableTiming));
    OK(cudaIpcGetMemHandle(&handles.memory, shared)), OK(cudaIpcGetEventHandle(&handles.event, done));
    void *own;
    GIVES(cudaErrorDeviceUninitialized, cudaIpcOpenMemHandle(&own, handles.memory, cudaIpcMemLazyEnablePeerAccess));
    FILE *child = popen(("CUDA_VISIBLE_DEVICES=1,0 " + self + " child").c_str(), "w");
    CHECK(fwrite(&handles, sizeof handles, 1, child) == 1 && pclose(child) == 0);
    OK(cudaStreamWaitEvent(0, done)), OK(cudaMemcpy(&value, shared, sizeof value, cudaMemcpyDefault));
    CHECK(value == 8);
}

// Each pool takes only its own pointers.
static void shared_pools() {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypePosixFileDescriptor, {cudaMemLocationTypeDevice, 0}};
    cudaMemPool_t pools[2], imported[2];
    cudaMemPoolPtrExportData data;
    void *pointer;
    for (int i = 0, file; i < 2; i++) {
        OK(cudaMemPoolCreate(&pools[i], &properties));
        OK(cudaMemPoolExportToShareableHandle(&file, pools[i], properties.handleTypes, 0));
        OK(cudaMemPoolImportFromShareableHandle(&imported[i], (void *)(intptr_t)file, properties.handleTypes, 0));
    }
    OK(cudaMallocFromPoolAsync(&pointer, 4, pools[1], 0)), OK(cudaMemPoolExportPointer(&data, pointer));
    GIVES(cudaErrorInvalidValue, cudaMemPoolImportPointer(&pointer, imported[0], &data));
    OK(cudaMemPoolImportPointer(&pointer, imported[1], &data));
    GIVES(cudaErrorInvalidValue, cudaMallocFromPoolAsync(&pointer, 4, imported[1], 0));
    GIVES(cudaErrorInvalidValue, cudaDeviceSetMemPool(0, imported[1]));
}

static void properties() {
    cudaDeviceProp gpu;
    int count, version;
    OK(cudaGetDeviceCount(&count)), OK(cudaGetDeviceProperties(&gpu, 1)), OK(cudaRuntimeGetVersion(&version));
    CHECK(count == 2 && gpu.major == 9 && gpu.multiProcessorCount == 132 && gpu.memoryBusWidth == 5120);
    CHECK(gpu.sharedMemPerBlockOptin == 227 << 10 && gpu.clusterLaunch && version / 1000 == CUDART_VERSION / 1000);
    GIVES(cudaErrorInvalidDevice, cudaGetDeviceProperties(&gpu, 2));
    int wishes[] = {0, 2};
    GIVES(cudaErrorInvalidDevice, cudaSetValidDevices(wishes, 2));
    GIVES(cudaErrorInvalidValue, cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield));
    GIVES(cudaErrorUnsupportedLimit, cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4));
}

// One line for each: its UUID, its bus id, and its ratio of single to double precision.
static int list_devices() {
    int count = -1;
    cudaGetDeviceCount(&count);
    printf("%d devices\n", count);
    for (int device = 0, found, ratio; device < count; device++) {
        cudaDeviceProp gpu;
        char bus[16];
        OK(cudaGetDeviceProperties(&gpu, device));
        OK(cudaDeviceGetPCIBusId(bus, sizeof bus, device));
        OK(cudaDeviceGetByPCIBusId(&found, bus));
        OK(cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, device));
        CHECK(found == device);
        printf("GPU");
        for (int i = 0; i < 16; i++)
            printf(i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", (unsigned char)gpu.uuid.bytes[i]);
        printf(" %s %d:1\n", bus, ratio);
    }
    return failures;
}

int main(int count, char **arguments) {
    if (count > 1) return strcmp(arguments[1], "list") ? double_for_parent() : list_devices();
    boxes();
    registered_memory();
    a_copy_is_not_partly_of_registered_memory();
    managed_memory();
    pools();
    peers();
    copies_between_devices_are_ordered();
    a_captured_allocation_keeps_the_access_of_its_pool();
    another_process(*arguments);
    shared_pools();
    properties();
    return verdict();
}
