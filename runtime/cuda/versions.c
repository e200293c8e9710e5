// What programs ask about the driver and the runtime themselves. None of it needs a device.
#include "runtime/cuda/api.h"

#include <dlfcn.h>
#include <limits.h>

EXPORTED(CudaError, cuDriverGetVersion, int *version) { return GIVE(version, CUDA_RELEASE); }
EXPORTED(CudaError, cudaDriverGetVersion, int *version) {
    return remember(GIVE(version, CUDA_RELEASE));
}
EXPORTED(CudaError, cudaRuntimeGetVersion_v1, int *version) {
    return remember(GIVE(version, LAST_RELEASE_12));
}
EXPORTED(CudaError, cudaRuntimeGetVersion_v2, int *version) {
    return remember(GIVE(version, CUDA_RELEASE));
}

EXPORTED(CudaError, cuGetProcAddress_v2, const char *name, void **function, int version,
         uint64_t flags, int *status) {
    return find_entry_point(name, function, version, flags, status);
}

EXPORTED(CudaError, cuGetProcAddress, const char *name, void **function, int version,
         uint64_t flags) {
    return THEN(find_entry_point(name, function, version, flags, NULL),
                *function ? cudaSuccess : cudaErrorSymbolNotFound);
}

static uint64_t or_by_default(uint64_t flags) {
    return !flags && caller.has_own_stream ? cudaEnablePerThreadDefaultStream : flags;
}

RUNTIME_PTSZ(cudaGetDriverEntryPointByVersion,
             (const char *name, void **function, int version, uint64_t flags, int *status),
             find_entry_point(name, function, version, or_by_default(flags), status))

// Heddle knows only the major release of the program's runtime.
static CudaError find_for_release(const char *name, void **function, int release, uint64_t flags,
                                  int *status) {
    enum { MAJOR_RELEASE = 1000 };
    void *oldest;
    char note[320];
    TRY(find_entry_point(name, function, release, flags, status));
    TRY(find_entry_point(name, &oldest, release - release % MAJOR_RELEASE, flags, NULL));
    if (!oldest || oldest == *function) return cudaSuccess;
    snprintf(note, sizeof note,
             "cudaGetDriverEntryPoint gave %.80s as in CUDA 12.9. An earlier runtime would give an "
             "older form; cudaGetDriverEntryPointByVersion leaves no doubt.",
             name);
    report_note(note);
    return cudaSuccess;
}

// This one uses the version of the runtime that the program was linked with.
#define BY_RELEASE(call, release)                                                        \
    RUNTIME_PTSZ(call, (const char *name, void **function, uint64_t flags, int *status), \
                 find_for_release(name, function, release, or_by_default(flags), status))
BY_RELEASE(cudaGetDriverEntryPoint_v1, LAST_RELEASE_12)
BY_RELEASE(cudaGetDriverEntryPoint_v2, CUDA_RELEASE)

// NVIDIA's own runtime asks for these private tables before anything else. It is inside whatever
// calls this, where the loader's auditor could not replace it.
static CudaError refuse_private_table(const void **table, const void *return_address) {
    static POINTERS(void) told;
    Dl_info object = {"the program"};
    char message[PATH_MAX + 400];
    dladdr(return_address, &object);
    snprintf(
        message, sizeof message,
        "%s needs private parts of NVIDIA's driver. If it is a closed library, such as cuBLAS, "
        "cuFFT or cuDNN, Heddle cannot run it. If it is yours, it was stripped; link it with "
        "`-cudart shared`, or do not strip it",
        object.dli_fname);
    // NVIDIA's compilers ask too, and do without.
    bool is_compiler =
        strstr(object.dli_fname, "libnvrtc") || strstr(object.dli_fname, "libnvJitLink");
    pthread_mutex_lock(&api_lock);
    if (!is_compiler && !CONTAINS(told, object.dli_fbase) && APPEND(told, object.dli_fbase))
        report_finding("unsupported", NULL, message);
    pthread_mutex_unlock(&api_lock);
    if (table) *table = NULL;
    return cudaErrorNotSupported;
}

EXPORTED(CudaError, cuGetExportTable, const void **table, UNUSED const void *id) {
    return refuse_private_table(table, __builtin_return_address(0));
}
EXPORTED(CudaError, cudaGetExportTable, const void **table, UNUSED const void *id) {
    return remember(refuse_private_table(table, __builtin_return_address(0)));
}

static int loading_mode(void) {
    const char *mode = getenv("CUDA_MODULE_LOADING");
    return mode && !strcmp(mode, "EAGER") ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
}

// No profiler is attached, and then these do nothing on a GPU either.
BOTH(cuProfilerStart, cudaProfilerStart, (void), cudaSuccess)
BOTH(cuProfilerStop, cudaProfilerStop, (void), cudaSuccess)
DRIVER(cuModuleGetLoadingMode, (int *mode), GIVE(mode, loading_mode()))
