// Every entry point that no other file defines, and finding entry points by name.
#include "runtime/cuda/api.h"

// One that is missing names itself once, and returns "not supported".
#define MISSING(name, result)                                          \
    __attribute__((weak, visibility("default"))) CudaError name(void); \
    CudaError name(void) { return result(NOT_IMPLEMENTED(#name)); }

#define ENTRY(name) MISSING(name, remember)
#define CHANGED(name, in_12, in_13)
#include "runtime/cuda/abi/runtime_names.def"
#undef ENTRY

#define ENTRY(name, since) MISSING(name, )
#include "runtime/cuda/abi/driver_names.def"
#undef ENTRY

typedef struct {
    const char *name;
    CudaError (*function)(void);
    int since;
} DriverCall;

static const DriverCall *call_named(const char *base, const char *revision, const char *suffix) {
    static const DriverCall known[] = {
#define ENTRY(name, since) {#name, name, since},
#include "runtime/cuda/abi/driver_names.def"
    };
    char name[128];
    snprintf(name, sizeof name, "%s%s%s", base, revision, suffix);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (!strcmp(known[i].name, name)) return &known[i];
    return NULL;
}

// The newest revision that the version has, or else the oldest of all.
static const DriverCall *choose_revision(const char *name, int version, bool is_per_thread) {
    static const char *const revisions[] = {"_v4", "_v3", "_v2", ""};
    const DriverCall *call = NULL;
    for (size_t i = 0; i < COUNT_OF(revisions); i++) {
        call = call_named(name, revisions[i], "");
        if (!call || call->since > version) continue;
        if (!is_per_thread) return call;
        const DriverCall *twin =
            call_named(name, revisions[i], "_ptsz") ?: call_named(name, revisions[i], "_ptds");
        return twin && twin->since <= version ? twin : call;
    }
    return call;
}

CudaError find_entry_point(const char *name, void **function, int version, uint64_t flags,
                           int *status) {
    REQUIRE(name && function && (unsigned)version <= CUDA_RELEASE &&
            flags <= cudaEnablePerThreadDefaultStream);
    const DriverCall *call =
        choose_revision(name, version, flags == cudaEnablePerThreadDefaultStream);
    *function = call && call->since <= version ? (void *)call->function : NULL;
    if (status)
        *status = *function ? cudaDriverEntryPointSuccess
                  : call    ? cudaDriverEntryPointVersionNotSufficent
                            : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}
