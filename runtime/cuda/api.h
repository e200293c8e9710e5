// How an entry point of the driver or of the runtime is defined, and what all of them share.
//
// The two APIs have one implementation. Each file of it ends with its entry points, each of which
// is one expression that runs under one lock. Only waiting, and the work of streams, is done
// without that lock.
#pragma once
#include "ptx/support/basics.h"
#include "runtime/cuda/abi/types.h"
#include "runtime/heddle.h"
#include "runtime/process/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef int CudaError;

enum {
#define ERROR(name, number, ...) name = (number),
#define RUNTIME_ERROR ERROR
#define DRIVER_ERROR ERROR
#include "runtime/cuda/abi/errors.def"
#include "runtime/cuda/abi/rare_errors.def"
#undef ERROR
#undef DRIVER_ERROR
#undef RUNTIME_ERROR
};

enum {
#define CONSTANT(name, value) name = (value),
#include "runtime/cuda/abi/constants.def"
};

#define TRY(call)                    \
    do {                             \
        CudaError failure = (call);  \
        if (failure) return failure; \
    } while (0)
#define REQUIRE_OR(error, condition) TRY((condition) ? cudaSuccess : (error))
#define REQUIRE(condition) REQUIRE_OR(cudaErrorInvalidValue, condition)
#define REQUIRE_HANDLE(condition) REQUIRE_OR(cudaErrorInvalidResourceHandle, condition)
#define REQUIRE_MEMORY(condition) REQUIRE_OR(cudaErrorMemoryAllocation, condition)

static inline bool is_given(const void *pointer) { return pointer; }

// As expressions: a result through a pointer that must not be NULL, and one step after another.
#define GIVE(place, ...) \
    (is_given(place) ? (*(place) = (__VA_ARGS__), cudaSuccess) : cudaErrorInvalidValue)
#define THEN(first, ...) ((first) ?: (__VA_ARGS__))
#define IF_VALID(condition, ...) ((condition) ? (__VA_ARGS__) : cudaErrorInvalidValue)

// The call that this thread is in.
typedef struct {
    bool is_runtime, has_own_stream;
} Caller;

extern _Thread_local Caller caller;
extern _Thread_local bool is_in_callback;
extern pthread_mutex_t api_lock;

CudaError enter(Caller call);
CudaError leave(CudaError error);
CudaError remember(CudaError error); // for cudaGetLastError
void forget_last_error(void);
const char *error_name(CudaError error); // in the API of the thread's call
const char *error_text(CudaError error);

#define EXPORTED(Result, name, ...)                                  \
    __attribute__((visibility("default"))) Result name(__VA_ARGS__); \
    Result name(__VA_ARGS__)
#define UNWRAPPED(...) __VA_ARGS__
#define ENTRY_POINT(name, is_runtime, has_own_stream, parameters, ...)   \
    EXPORTED(CudaError, name, UNWRAPPED parameters) {                    \
        CudaError refusal = enter((Caller){is_runtime, has_own_stream}); \
        return leave(refusal ? refusal : (__VA_ARGS__));                 \
    }

// Those that use a default stream have a second name, for programs with one for each thread.
#define DRIVER(name, ...) ENTRY_POINT(name, false, false, __VA_ARGS__)
#define RUNTIME(name, ...) ENTRY_POINT(name, true, false, __VA_ARGS__)
#define DRIVER_PTSZ(name, ...) \
    DRIVER(name, __VA_ARGS__) ENTRY_POINT(name##_ptsz, false, true, __VA_ARGS__)
#define DRIVER_PTDS(name, ...) \
    DRIVER(name, __VA_ARGS__) ENTRY_POINT(name##_ptds, false, true, __VA_ARGS__)
#define RUNTIME_PTSZ(name, ...) \
    RUNTIME(name, __VA_ARGS__) ENTRY_POINT(name##_ptsz, true, true, __VA_ARGS__)
#define RUNTIME_PTDS(name, ...) \
    RUNTIME(name, __VA_ARGS__) ENTRY_POINT(name##_ptds, true, true, __VA_ARGS__)
#define BOTH(driver, runtime, ...) DRIVER(driver, __VA_ARGS__) RUNTIME(runtime, __VA_ARGS__)
#define BOTH_PTSZ(driver, runtime, ...) \
    DRIVER_PTSZ(driver, __VA_ARGS__) RUNTIME_PTSZ(runtime, __VA_ARGS__)
#define REVISED_DRIVER(name, ...) DRIVER(name, __VA_ARGS__) DRIVER(name##_v2, __VA_ARGS__)

// objects.c. A handle is the address of a struct that starts with an Object.

typedef enum {
    CONTEXT,
    STREAM,
    EVENT,
    ALLOCATION,
    POOL,
    PHYSICAL_MEMORY,
    ARRAY,
    TEXTURE,
    TEXTURE_REFERENCE,
    SURFACE_REFERENCE,
    LIBRARY,
    KERNEL,
    MODULE,
    FUNCTION,
    LINKER,
    GRAPH,
    NODE,
    EXECUTABLE,
    USER_OBJECT,
} Kind;

typedef struct Object {
    Kind kind;
    Context *context;             // that it ends with, or NULL
    struct Object **link, *next;  // among that context's
    void (*finish)(void *object); // frees what it holds, or NULL
} Object;

void *object_create(size_t bytes, Kind kind, Context *context, void (*finish)(void *)); // zeroed
bool is_registered(const void *handle, Kind kind);
static inline bool exists(const void *handle, Kind kind) {
    return handle && is_registered(handle, kind);
}
void object_destroy(void *handle);
void object_disown(void *handle); // it no longer ends with its context
CudaError destroy_handle(void *handle, Kind kind);
uint64_t next_id(void);

// An array of pointers that grows.
#define POINTERS(Type) \
    struct {           \
        Type **items;  \
        size_t count;  \
    }
#define APPEND(list, item) append_pointer((void ***)&(list).items, &(list).count, item)
#define REMOVE(list, item) remove_pointer((void **)(list).items, &(list).count, item)
#define CONTAINS(list, item) \
    (find_pointer((void **)(list).items, (list).count, item) < (list).count)
#define EACH(item, list)                                   \
    for (__typeof__(*(list).items) *(item) = (list).items; \
         (item) && (item) < (list).items + (list).count; (item)++)
bool append_pointer(void ***items, size_t *count, void *item);      // false when out of memory
bool remove_pointer(void **items, size_t *count, const void *item); // false where it is not there
size_t find_pointer(void **items, size_t count, const void *item);

// output.c

bool start_output(void); // False where `heddle exec` cannot be reached.
heddle_options output_options(void);
void monitor_device(heddle_device *engine);
void flush_kernel_output(void);
void record_finding(const heddle_finding *finding);
void record_refusal(const char *kernel, const char *error, const char *reason, uint64_t count);
void record_code_file(const char *path);
void report_note(const char *message);
void report_finding(const char *kind, const char *kernel, const char *message);

// Tells the user once, and makes `heddle exec` fail.
CudaError not_implemented(const char *what, bool *reported);
#define NOT_IMPLEMENTED(what)             \
    ({                                    \
        static bool reported;             \
        not_implemented(what, &reported); \
    })

// devices.c

enum { CACHE_PREFERENCES = 4 };

typedef enum {
#define ATTRIBUTE(name, number, value) DEVICE_##name = (number),
#include "runtime/cuda/abi/attributes.def"
} DeviceAttribute;

typedef uint32_t DeviceSet; // a bit for each ordinal

typedef struct {
    heddle_device *engine;
    int ordinal;
    unsigned index;             // in the machine, whatever CUDA_VISIBLE_DEVICES says
    POINTERS(Context) contexts; // that are active
    Context *primary;
    unsigned primary_uses;
    bool runtime_uses_primary;
    DeviceSet visitors; // peers that can reach its allocations
    struct Pool *default_pool, *pool;
    size_t physical_bytes; // from cuMemCreate
    uint64_t graph_bytes, most_graph_bytes;
    double busy_until[3]; // in simulated time, by Resource
} Device;

extern Device devices[MAX_DEVICES];
extern int device_count;
extern bool is_timed, launches_block;

CudaError initialize(bool starts);                          // only checks, unless it `starts`
unsigned setting(const char *variable, unsigned otherwise); // from the environment
uint32_t gpu_key(const char *section, const char *key);
uint32_t default_shared_bytes(void);                // that a block may use without opting in
size_t device_attribute(DeviceAttribute attribute); // one that all devices share
int visible_ordinal(unsigned index);                // -1 for a device that is hidden

static inline CudaError check_ordinal(int ordinal) {
    return ordinal >= 0 && ordinal < device_count ? cudaSuccess : cudaErrorInvalidDevice;
}
static inline DeviceSet only(const Device *device) { return 1u << device->ordinal; }
static inline DeviceSet all_devices(void) { return (DeviceSet)low_bits((unsigned)device_count); }

// visibility.c

enum { UUID_BYTES = 16 };

void write_uuid(char *uuid, unsigned index);
int list_visible(unsigned *indices, unsigned installed); // gives their count

// misuse.c

enum { MAX_HOST_CALLS = 8 };

typedef struct {
    size_t count;
    void *returns[MAX_HOST_CALLS];
} HostCalls;

extern unsigned wanted_checks;

HostCalls host_calls(void); // of the program, that have led here
// These give cudaErrorInvalidValue, and a finding where memory is checked.
CudaError refuse_free(const void *pointer);
CudaError refuse_range(const char *verb, const void *first, size_t bytes);
// The finding alone, for a write that the caller refuses.
void report_read_only(const char *verb, const void *first, size_t bytes);
// `kernel` may be NULL.
void report_host_finding(const HostCalls *calls, const char *kind, const char *kernel,
                         const char *message);

// host_faults.c. Makes the host fault on a pointer to device memory, and reports it when it does.
void watch_host_accesses(void);

// contexts.c

struct Context {
    Object object;
    Device *device;
    Object *objects;
    uint64_t id;
    bool is_active;
    unsigned flags, cache_preference;
    _Atomic size_t limits[cudaLimitPersistingL2CacheSize + 1];
    bool has_launched_printf; // so that the size of its buffer is fixed
    Stream *legacy_stream;
    POINTERS(Stream) streams;
    struct Task *orphans;              // done when the blocking streams that were destroyed are
    struct Task *non_blocking_orphans; // the same for the others
    struct Task *barrier;              // a copy between devices, which all later work follows
    CudaError fault;                   // of a kernel; the rest of the context's work is dropped
    bool fault_is_known;               // a call has waited and met it, so now every call fails
};

// The thread's context. For the runtime, that is at first its device's primary one.
CudaError current_context(Context **context);
CudaError primary_context(int ordinal, Context **context);
CudaError known_fault(void); // of the thread's context
int current_ordinal(void);   // 0 for a thread without a context
#define WITH_CONTEXT(...)                             \
    ({                                                \
        Context *context;                             \
        THEN(current_context(&context), __VA_ARGS__); \
    })

// entry_points.c. As cuGetProcAddress.
CudaError find_entry_point(const char *name, void **function, int version, uint64_t flags,
                           int *status);
