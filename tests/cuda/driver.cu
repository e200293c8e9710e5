// The driver API. Its arguments are tests/cli/caller.ptx, tests/cli/callee.ptx and a cubin of
// examples/saxpy.cu. Its input is the PFN_ names of cudaTypedefs.h, one on each line.
#include "check.h"

#include <cstring>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <string>
#include <unistd.h>

static const char *const store = R"(.version 8.0
.target sm_52
.address_size 64
.global .u32 table[100];
.global .attribute(.managed) .u32 managed = 5;
.entry store(.param .u8 value, .param .u64 to) {
    .reg .b32 r; .reg .b64 at;
    ld.param.u8 r, [value]; ld.param.u64 at, [to]; st.global.u32 [at], r;
})";

// cuda.h makes each name stand for its latest revision.
#define FIRST_REVISION(name) ((decltype(&name))dlsym(RTLD_DEFAULT, #name))

static int word_at(CUdeviceptr pointer) {
    int word = -1;
    OK(cuMemcpyDtoH(&word, pointer, sizeof word));
    return word;
}

static CUresult launch(CUfunction function, void **arguments, void **extra = nullptr, unsigned threads = 1) {
    return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments, extra);
}

static void contexts() {
    CUcontext primary, own, current;
    CUdeviceptr pointer;
    int count;
    GIVES(CUDA_ERROR_NOT_INITIALIZED, cuDeviceGetCount(&count));
    OK(cuInit(0));
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuMemAlloc(&pointer, 4));
    OK(cuDevicePrimaryCtxRetain(&primary, 0)), OK(cuCtxSetCurrent(primary));
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate(&own, nullptr, 0, 0));
#else
    OK(cuCtxCreate(&own, 0, 0));
#endif
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemAlloc(&pointer, 0));
    OK((CUresult)cudaMalloc((void **)&pointer, 4));
    OK(cuPointerGetAttribute(&current, CU_POINTER_ATTRIBUTE_CONTEXT, pointer));
    CHECK(current == own);
    unsigned flags;
    int is_active;
    OK(cudaDeviceReset());
    OK(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
    CHECK(is_active);
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuCtxEnablePeerAccess(own, 0));
    CUmodule module;
    CUfunction function;
    char value = 0;
    void *arguments[] = {&value, &pointer};
    OK(cuModuleLoadData(&module, store));
    OK(cuModuleGetFunction(&function, module, "store"));
    OK(cuCtxPushCurrent(primary));
    GIVES(CUDA_ERROR_INVALID_HANDLE, launch(function, arguments)); // it is of another context
    OK(cuCtxPopCurrent(&current));
    OK(cuCtxDestroy(own)), OK(cuCtxGetCurrent(&current));
    CHECK(current == primary);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFree(pointer));
}

static CUfunction modules_and_libraries(CUdeviceptr out) {
    CUmodule module;
    CUlibrary library;
    CUfunction function;
    CUkernel kernel;
    struct { char value; CUdeviceptr to; } packed = {7, out};
    size_t bytes = sizeof packed, offset;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    OK(cuModuleLoadData(&module, store));
    GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction(&function, module, "stor"));
    OK(cuModuleGetFunction(&function, module, "store")), OK(launch(function, nullptr, extra));
    GIVES(CUDA_ERROR_INVALID_VALUE, launch(function, nullptr, extra, 2000));
    CUdeviceptr table, base;
    size_t range;
    OK(cuModuleGetGlobal(&table, nullptr, module, "table"));
    OK(cuMemGetAddressRange(&base, &range, table + 123));
    CHECK(base == table && range == 400);
    OK(cuModuleUnload(module));
    CHECK(word_at(out) == 7);
    GIVES(CUDA_ERROR_INVALID_HANDLE, launch(function, nullptr, extra));

    packed.value = 8;
    OK(cuLibraryLoadData(&library, store, nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cuLibraryGetKernel(&kernel, library, "store")), OK(launch((CUfunction)kernel, nullptr, extra));
    OK(cuKernelGetParamInfo(kernel, 1, &offset, &bytes));
    CHECK(word_at(out) == 8 && offset == 8 && bytes == 8);
    GIVES(CUDA_ERROR_NOT_FOUND, cuLibraryGetManaged(&table, &bytes, library, "table"));
    OK(cuLibraryGetManaged(&table, &bytes, library, "managed"));
    CHECK(*(int *)table == 5);
    OK(cuKernelGetFunction(&function, kernel));
    return function;
}

static void linking_and_cubins(char **files, CUdeviceptr out) {
    CUlinkState linker;
    CUmodule module;
    CUfunction function;
    void *image, *arguments[] = {&out};
    OK(cuLinkCreate(0, nullptr, nullptr, &linker));
    for (int i = 0; i < 2; i++) OK(cuLinkAddFile(linker, CU_JIT_INPUT_PTX, files[i], 0, nullptr, nullptr));
    OK(cuLinkComplete(linker, &image, nullptr)), OK(cuModuleLoadData(&module, image)), OK(cuLinkDestroy(linker));
    OK(cuModuleGetFunction(&function, module, "fill")), OK(launch(function, arguments));
    CHECK(word_at(out) == 42);

    int count = 1;
    float scale = 2;
    void *of_saxpy[] = {&count, &scale, &out, &out};
    OK(cuMemsetD32(out, 0x3f800000, 1)), OK(cuModuleLoad(&module, files[2]));
    OK(cuModuleGetFunction(&function, module, "saxpy")), OK(launch(function, of_saxpy));
    CHECK(word_at(out) == 0x40400000);
    GIVES(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&module, "nowhere"));
}

// One piece of physical memory, twice in a row.
static void virtual_memory(CUfunction function) {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle physical;
    CUdeviceptr start;
    size_t size;
    char value = 9;
    int across[2];
    void *arguments[] = {&value, &start};
    OK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemCreate(&physical, size, &properties, 0)), OK(cuMemAddressReserve(&start, 3 * size, 0, 0, 0));
    GIVES(CUDA_ERROR_NOT_SUPPORTED, cuMemMap(start, size, size, physical, 0));
    OK(cuMemMap(start, size, 0, physical, 0)), OK(cuMemMap(start + size, size, 0, physical, 0)), OK(cuMemRelease(physical));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemSetAccess(start, 3 * size, &access, 1));
    OK(cuMemSetAccess(start, size, &access, 1)), OK(cuMemSetAccess(start + size, size, &access, 1));
    OK(launch(function, arguments)), OK(cuMemcpyDtoH(across, start + size - 4, sizeof across));
    CHECK(across[0] == 0 && across[1] == 9);
    CUdeviceptr base;
    size_t mapped, reserved;
    OK(cuMemGetAddressRange(&base, &mapped, start + size + 5));
    OK(cuPointerGetAttribute(&reserved, CU_POINTER_ATTRIBUTE_RANGE_SIZE, start + size + 5));
    cudaPointerAttributes unmapped;
    OK(cudaPointerGetAttributes(&unmapped, (void *)(start + 2 * size)));
    CHECK(unmapped.type == cudaMemoryTypeUnregistered);
    CHECK(base == start + size && mapped == size && reserved == 3 * size);
    unsigned flags;
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READ;
    OK(cuMemSetAccess(start, size, &access, 1));
    OK(cuPointerGetAttribute(&flags, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, start));
    CHECK(flags == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ);
    OK(cuMemUnmap(start, size));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(start, 0, 1));
    CHECK(word_at(start + size) == 9);
    OK(cuMemUnmap(start + size, size)), OK(cuMemAddressFree(start, 3 * size));
}

static void a_stream_waits_for_a_value(CUdeviceptr flag) {
    CUstream first, second;
    OK(cuStreamCreate(&first, 0)), OK(cuStreamCreate(&second, 0)), OK(cuMemsetD32(flag, 0, 1));
    OK(cuStreamWaitValue32(first, flag, 5, CU_STREAM_WAIT_VALUE_GEQ)), OK(cuMemsetD32Async(flag, 1, 1, first));
    OK(cuStreamWriteValue32(second, flag, 6, 0));
    CHECK(word_at(flag) == 1);

    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuStreamWriteValue32(first, flag, 7, 0));
    OK(cuStreamEndCapture(first, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphLaunch(executable, first));
    CHECK(word_at(flag) == 7);
    // OpenMP's offloading runtimes look it up by its first name.
    OK(FIRST_REVISION(cuStreamDestroy)(second));
}

static void first_revisions_work(CUdeviceptr word) {
    CUevent event;
    CUlinkState linker;
    static int host[1024];
    OK(FIRST_REVISION(cuStreamWriteValue32)(nullptr, word, 3, 0));
    OK(FIRST_REVISION(cuStreamWaitValue32)(nullptr, word, 3, CU_STREAM_WAIT_VALUE_EQ));
    CHECK(word_at(word) == 3);
    OK(cuEventCreate(&event, 0));
    OK(FIRST_REVISION(cuEventDestroy)(event));
    OK(FIRST_REVISION(cuMemHostRegister)(host, sizeof host, 0));
    OK(cuMemHostUnregister(host));
    OK(FIRST_REVISION(cuLinkCreate)(0, nullptr, nullptr, &linker));
    OK(FIRST_REVISION(cuLinkAddData)(linker, CU_JIT_INPUT_PTX, (void *)store, strlen(store) + 1, "store", 0, nullptr, nullptr));
}

// Launches 1,024 threads that each keep 96 values live, which is more registers than a block has.
static CUresult launch_with_register_pressure(CUdeviceptr word, CUjit_option option, uintptr_t value) {
    std::string loads, stores;
    for (int i = 0; i < 96; i++) {
        loads += "ld.volatile.global.u32 r" + std::to_string(i) + ", [at];\n";
        stores += "st.volatile.global.u32 [at], r" + std::to_string(i) + ";\n";
    }
    std::string text = ".version 8.0\n.target sm_75\n.address_size 64\n.entry pressure(.param .u64 p) {\n"
                       ".reg .b32 r<96>; .reg .b64 at; ld.param.u64 at, [p];\n" + loads + stores + "}";
    CUmodule module;
    CUfunction function;
    void *arguments[] = {&word}, *values[] = {(void *)value};
    OK(cuModuleLoadDataEx(&module, text.c_str(), 1, &option, values));
    OK(cuModuleGetFunction(&function, module, "pressure"));
    return launch(function, arguments, nullptr, 1024);
}

static void jit_options_limit_registers(CUdeviceptr word) {
    GIVES(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, launch_with_register_pressure(word, CU_JIT_MAX_REGISTERS, 128));
    OK(launch_with_register_pressure(word, CU_JIT_MAX_REGISTERS, 64));
    OK(launch_with_register_pressure(word, CU_JIT_THREADS_PER_BLOCK, 1024));
    OK(cuCtxSynchronize());
}

// Such a context never returns from a synchronous fill before it has been done.
static void synchronous_memory_operations(CUdeviceptr word) {
    OK(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
    OK(cuLaunchHostFunc(nullptr, [](void *) { usleep(20000); }, nullptr));
    OK(cuMemsetD32(word, 0, 1));
    OK(cuStreamQuery(nullptr));
}

// A revision is there from the version in its name on, and not before.
static void every_entry_point_has_its_version() {
    int count = 0;
    for (char line[128]; fgets(line, sizeof line, stdin); count++) {
        char *name = line + strlen("PFN_"), *end = strstr(name, "_v");
        int version = atoi(end + 2), flags = strstr(end, "_pt") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
        void *then, *before;
        CUdriverProcAddressQueryResult status;
        *end = 0;
        if (version > 13000) continue;
        OK(cuGetProcAddress(name, &then, version, flags, &status));
        OK(cuGetProcAddress(name, &before, version - 10, flags, &status));
        bool is_right = then && then != before && (before || status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
        if (!is_right) printf("%s of version %d\n", name, version);
        CHECK(is_right);
    }
    CHECK(count > 400);
    void *by_default, *by_version;
    cudaDriverEntryPointQueryResult status;
    OK(cudaGetDriverEntryPoint("cuCtxGetDevice", &by_default, 0, &status));
    OK(cuGetProcAddress("cuCtxGetDevice", &by_version, CUDART_VERSION, 0, nullptr));
    CHECK(by_default == by_version);
}

static void entry_points_by_version() {
    void *old, *recent, *own;
    const char *name;
    CUdriverProcAddressQueryResult status;
    OK(cuGetProcAddress("cuGraphAddKernelNode", &old, 11000, 0, &status));
    OK(cuGetProcAddress("cuGraphAddKernelNode", &recent, 12000, 0, &status));
    CHECK(old && old != recent && recent == (void *)cuGraphAddKernelNode);
    OK(cuGetProcAddress("cuMemcpyHtoD", &own, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, &status));
    CHECK(own && own != (void *)cuMemcpyHtoD);
    OK(cuGetProcAddress("cuNothing", &own, 12000, 0, &status)), OK(cuGetErrorName(CUDA_ERROR_NOT_READY, &name));
    CHECK(!own && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND && !strcmp(name, "CUDA_ERROR_NOT_READY"));
    OK(cuGetErrorName(CUDA_ERROR_CONTEXT_ALREADY_CURRENT, &name));
    CHECK(name && !strcmp(name, "CUDA_ERROR_CONTEXT_ALREADY_CURRENT"));
}

// On a GTX 980, with CUDA_MODULE_LOADING=EAGER.
static int an_old_gpu_lacks_features(CUdeviceptr out) {
    CUmodule module;
    CUfunction function;
    CUmoduleLoadingMode mode;
    char value = 0;
    void *arguments[] = {&value, &out}, *managed;
    OK(cuModuleGetLoadingMode(&mode));
    CHECK(mode == CU_MODULE_EAGER_LOADING);
    OK(cuModuleLoadData(&module, store));
    OK(cuModuleGetFunction(&function, module, "store"));
    GIVES(CUDA_ERROR_NOT_SUPPORTED, cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments));
    OK(cudaMallocManaged(&managed, 4));
#if CUDART_VERSION >= 13000
    GIVES(cudaErrorInvalidDevice, cudaMemPrefetchAsync(managed, 4, {cudaMemLocationTypeDevice, 0}, 0));
#endif
    CUtensorMap map;
    cuuint64_t size = 16;
    cuuint32_t box = 16, step = 1;
    GIVES(CUDA_ERROR_NOT_SUPPORTED, cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 1, (void *)out, &size, &size, &box, &step, {}, {}, {}, {}));
    return verdict();
}

int main(int count, char **arguments) {
    CUdeviceptr out;
    contexts();
    OK(cuMemAlloc(&out, 4));
    if (count == 1) return an_old_gpu_lacks_features(out);
    virtual_memory(modules_and_libraries(out));
    linking_and_cubins(arguments + 1, out);
    a_stream_waits_for_a_value(out);
    first_revisions_work(out);
    jit_options_limit_registers(out);
    synchronous_memory_operations(out);
    entry_points_by_version();
    every_entry_point_has_its_version();
    return verdict();
}
