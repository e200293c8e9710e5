// Contexts, and which one each thread has. The runtime uses the primary context of a device.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

enum { MAX_NESTED_CONTEXTS = 64, KNOWN_FLAGS = 0xff, API_VERSION = 3020, FOUR_BYTE_BANKS = 1 };

static _Thread_local Context *stack[MAX_NESTED_CONTEXTS];
static _Thread_local unsigned depth;

static Context *top(void) { return depth ? stack[depth - 1] : NULL; }

static CudaError push(Context *context) {
    REQUIRE_OR(cudaErrorDeviceUninitialized, exists(context, CONTEXT));
    REQUIRE_MEMORY(depth < MAX_NESTED_CONTEXTS);
    stack[depth++] = context;
    return cudaSuccess;
}

static CudaError pop(Context **context) {
    REQUIRE_OR(cudaErrorDeviceUninitialized, depth);
    if (context) *context = top();
    depth--;
    return cudaSuccess;
}

static CudaError set_current(Context *context) {
    REQUIRE_OR(cudaErrorDeviceUninitialized, !context || exists(context, CONTEXT));
    depth -= depth > 0;
    return context ? push(context) : cudaSuccess;
}

static CudaError activate(Context *context) {
    static const size_t limits[] = {
        [cudaLimitStackSize] = 1024,           [cudaLimitPrintfFifoSize] = 1 << 20,
        [cudaLimitDevRuntimeSyncDepth] = 2,    [cudaLimitDevRuntimePendingLaunchCount] = 2048,
        [cudaLimitMaxL2FetchGranularity] = 64, [cudaLimitPersistingL2CacheSize] = 0};
    if (context->is_active) return cudaSuccess;
    TRY(stream_create(&context->legacy_stream, context, 0, 0));
    REQUIRE_MEMORY(APPEND(context->device->contexts, context));
    for (size_t i = 0; i < COUNT_OF(limits); i++) context->limits[i] = limits[i];
    context->id = next_id();
    context->is_active = true;
    return cudaSuccess;
}

static void deactivate(Context *context) {
    Device *device = context->device;
    wait_for_context(context);
    while (context->objects) object_destroy(context->objects);
    REMOVE(device->contexts, context);
    task_release(context->orphans);
    task_release(context->non_blocking_orphans);
    task_release(context->barrier);
    free(context->streams.items);
    *context = (Context){context->object, device, .flags = context->flags};
    if (context != device->primary) return;
    heddle_check_heap(device->engine);
    heddle_reset_heap(device->engine);
    device->visitors = 0;
    for (Device *peer = devices; peer < devices + device_count; peer++)
        set_peer_access(device, peer, false);
}

static CudaError make_context(Context **context, int ordinal) {
    TRY(check_ordinal(ordinal));
    REQUIRE_MEMORY(*context = object_create(sizeof **context, CONTEXT, NULL, NULL));
    (*context)->device = &devices[ordinal];
    return cudaSuccess;
}

static CudaError find_primary(int ordinal, Context **context) {
    TRY(check_ordinal(ordinal));
    if (!devices[ordinal].primary) TRY(make_context(&devices[ordinal].primary, ordinal));
    return GIVE(context, devices[ordinal].primary);
}

static CudaError retain_primary(Context **context, int ordinal) {
    TRY(find_primary(ordinal, context));
    TRY(activate(*context));
    devices[ordinal].primary_uses++;
    return cudaSuccess;
}

static CudaError release_primary(int ordinal) {
    TRY(check_ordinal(ordinal));
    Device *device = &devices[ordinal];
    REQUIRE_OR(cudaErrorDeviceUninitialized, device->primary_uses);
    if (!--device->primary_uses && !device->runtime_uses_primary) deactivate(device->primary);
    return cudaSuccess;
}

static CudaError reset_primary(int ordinal) {
    Context *context;
    TRY(find_primary(ordinal, &context));
    deactivate(context);
    context->device->runtime_uses_primary = false;
    return cudaSuccess;
}

CudaError primary_context(int ordinal, Context **context) {
    TRY(find_primary(ordinal, context));
    devices[ordinal].runtime_uses_primary = true;
    return activate(*context);
}

static CudaError set_device(int ordinal) {
    Context *context;
    return THEN(primary_context(ordinal, &context), set_current(context));
}

int current_ordinal(void) { return exists(top(), CONTEXT) ? top()->device->ordinal : 0; }

CudaError known_fault(void) {
    return exists(top(), CONTEXT) && top()->fault_is_known ? top()->fault : cudaSuccess;
}

CudaError current_context(Context **context) {
    if (caller.is_runtime &&
        (!top() || (exists(top(), CONTEXT) && top() == top()->device->primary)))
        TRY(set_device(current_ordinal()));
    *context = top();
    REQUIRE_OR(cudaErrorDeviceUninitialized, *context);
    REQUIRE_OR(cudaErrorContextIsDestroyed, exists(*context, CONTEXT) && (*context)->is_active);
    return (*context)->fault_is_known ? (*context)->fault : cudaSuccess;
}

// NULL stands for the thread's own.
static CudaError given_context(Context **context) {
    if (!*context) return current_context(context);
    REQUIRE_OR(cudaErrorDeviceUninitialized, exists(*context, CONTEXT));
    return (*context)->is_active ? cudaSuccess : cudaErrorContextIsDestroyed;
}

static bool are_valid_flags(unsigned flags) {
    return flags <= KNOWN_FLAGS && count_bits(flags & cudaDeviceScheduleMask) <= 1;
}

static CudaError create(Context **context, unsigned flags, int ordinal) {
    REQUIRE(context && are_valid_flags(flags));
    TRY(make_context(context, ordinal));
    (*context)->flags = flags;
    return THEN(activate(*context), push(*context));
}

// What CUctxCreateParams can ask for is execution affinity, and sharing with graphics.
static CudaError create_with(Context **context, void *const *parameters, unsigned flags,
                             int ordinal) {
    return parameters && (parameters[0] || parameters[2])
               ? NOT_IMPLEMENTED("a context with parameters")
               : create(context, flags, ordinal);
}

static CudaError destroy(Context *context) {
    REQUIRE(context);
    REQUIRE_OR(cudaErrorDeviceUninitialized,
               exists(context, CONTEXT) && context != context->device->primary);
    if (top() == context) depth--;
    deactivate(context);
    object_destroy(context);
    return cudaSuccess;
}

static CudaError set_flags(Context *context, unsigned flags) {
    REQUIRE(are_valid_flags(flags));
    context->flags = flags;
    return cudaSuccess;
}

static CudaError set_primary_flags(int ordinal, unsigned flags) {
    Context *context;
    return THEN(find_primary(ordinal, &context), set_flags(context, flags));
}

static CudaError primary_state(int ordinal, unsigned *flags, int *active) {
    Context *context;
    TRY(find_primary(ordinal, &context));
    return THEN(GIVE(flags, context->flags), GIVE(active, context->is_active));
}

static CudaError set_valid_devices(const int *ordinals, int count) {
    REQUIRE(count >= 0 && count <= device_count && (ordinals || !count));
    for (int i = 0; i < count; i++) TRY(check_ordinal(ordinals[i]));
    return count && !top() ? set_device(*ordinals) : cudaSuccess;
}

// A context that the program has made itself outlives this, and so does the primary one then.
static CudaError reset_device(void) {
    forget_last_error();
    if (exists(top(), CONTEXT) && top() != top()->device->primary) return cudaSuccess;
    return reset_primary(current_ordinal());
}

static CudaError check_limit(unsigned limit) {
    bool has_device_synchronize = gpu_key("gpu", "compute_capability") < 90;
    REQUIRE_OR(cudaErrorUnsupportedLimit, limit <= cudaLimitPersistingL2CacheSize);
    REQUIRE_OR(cudaErrorUnsupportedLimit,
               limit != cudaLimitDevRuntimeSyncDepth || has_device_synchronize);
    return cudaSuccess;
}

// Only the limits of the heap and the stack are enforced. Printing and child grids have more room.
static CudaError set_limit(Context *context, unsigned limit, size_t value) {
    TRY(check_limit(limit));
    REQUIRE(limit != cudaLimitPrintfFifoSize || !context->has_launched_printf);
    if (limit == cudaLimitPersistingL2CacheSize)
        value = MIN(value, device_attribute(DEVICE_MAX_PERSISTING_L2_CACHE_SIZE));
    if (limit == cudaLimitStackSize) wait_for_context(context); // Those kernels keep the old one.
    context->limits[limit] = value;
    if (limit != cudaLimitMallocHeapSize) return cudaSuccess;
    TRY(synchronize_context(context));
    REQUIRE(!heddle_heap_was_used(context->device->engine));
    return IF_VALID(heddle_resize_heap(context->device->engine, value), cudaSuccess);
}

static CudaError get_limit(Context *context, size_t *value, unsigned limit) {
    TRY(check_limit(limit));
    return GIVE(value, limit == cudaLimitMallocHeapSize ? heddle_heap_size(context->device->engine)
                                                        : context->limits[limit]);
}

static CudaError change_peer_access(Context *context, Device *peer, bool allowed) {
    REQUIRE_OR(cudaErrorInvalidDevice, peer != context->device);
    REQUIRE_OR(allowed ? cudaErrorPeerAccessAlreadyEnabled : cudaErrorPeerAccessNotEnabled,
               allowed == !(peer->visitors & only(context->device)));
    if (!allowed) wait_for_context(context);
    set_peer_access(context->device, peer, allowed);
    return cudaSuccess;
}

static CudaError peer_by_ordinal(int ordinal, bool allowed) {
    TRY(check_ordinal(ordinal));
    return WITH_CONTEXT(change_peer_access(context, &devices[ordinal], allowed));
}

static CudaError peer_by_context(Context *peer, bool allowed) {
    REQUIRE_OR(cudaErrorDeviceUninitialized, exists(peer, CONTEXT) && peer != top());
    return WITH_CONTEXT(change_peer_access(context, peer->device, allowed));
}

// clang-format off
DRIVER(cuCtxCreate_v2, (Context **made, unsigned flags, int ordinal), create(made, flags, ordinal))
DRIVER(cuCtxCreate_v3, (Context **made, void *affinity, int count, unsigned flags, int ordinal),
       create_with(made, (void *[]){count ? affinity : NULL, NULL, NULL}, flags, ordinal))
DRIVER(cuCtxCreate_v4, (Context **made, void *const *parameters, unsigned flags, int ordinal),
       create_with(made, parameters, flags, ordinal))
REVISED_DRIVER(cuCtxDestroy, (Context *context), destroy(context))
DRIVER(cuCtxDetach, (Context *context), destroy(context))
REVISED_DRIVER(cuCtxPushCurrent, (Context *context), push(context))
REVISED_DRIVER(cuCtxPopCurrent, (Context **context), pop(context))
DRIVER(cuCtxSetCurrent, (Context *context), set_current(context))
DRIVER(cuCtxGetCurrent, (Context **context), GIVE(context, top()))
DRIVER(cuCtxGetDevice, (int *ordinal),
       exists(top(), CONTEXT) ? GIVE(ordinal, current_ordinal()) : cudaErrorDeviceUninitialized)
DRIVER(cuCtxGetDevice_v2, (int *ordinal, Context *context),
       THEN(given_context(&context), GIVE(ordinal, context->device->ordinal)))
DRIVER(cuCtxGetId, (Context *context, uint64_t *id),
       THEN(given_context(&context), GIVE(id, context->id)))
DRIVER(cuCtxGetApiVersion, (Context *context, unsigned *version),
       THEN(given_context(&context), GIVE(version, API_VERSION)))
DRIVER(cuCtxGetFlags, (unsigned *flags), WITH_CONTEXT(GIVE(flags, context->flags)))
DRIVER(cuCtxSetFlags, (unsigned flags), WITH_CONTEXT(set_flags(context, flags)))
DRIVER(cuDevicePrimaryCtxRetain, (Context **context, int ordinal),
       retain_primary(context, ordinal))
REVISED_DRIVER(cuDevicePrimaryCtxRelease, (int ordinal), release_primary(ordinal))
REVISED_DRIVER(cuDevicePrimaryCtxReset, (int ordinal), reset_primary(ordinal))
REVISED_DRIVER(cuDevicePrimaryCtxSetFlags, (int ordinal, unsigned flags),
               set_primary_flags(ordinal, flags))
DRIVER(cuDevicePrimaryCtxGetState, (int ordinal, unsigned *flags, int *active),
       primary_state(ordinal, flags, active))

RUNTIME(cudaSetDevice, (int ordinal), set_device(ordinal))
RUNTIME(cudaGetDevice, (int *ordinal), GIVE(ordinal, current_ordinal()))
RUNTIME(cudaSetValidDevices, (const int *ordinals, int count),
        set_valid_devices(ordinals, count))
RUNTIME(cudaInitDevice, (int ordinal, unsigned flags, unsigned has_flags),
        IF_VALID(has_flags <= cudaInitDeviceFlagsAreValid,
                 THEN(primary_context(ordinal, &(Context *){0}),
                      has_flags ? set_primary_flags(ordinal, flags) : cudaSuccess)))
RUNTIME(cudaSetDeviceFlags, (unsigned flags), set_primary_flags(current_ordinal(), flags))
RUNTIME(cudaGetDeviceFlags, (unsigned *flags),
        WITH_CONTEXT(GIVE(flags, context->flags | cudaDeviceMapHost)))

// The runtime of CUDA 12 also has some of these under older names.
#define THREE(driver, runtime, older, ...) \
    BOTH(driver, runtime, __VA_ARGS__) RUNTIME(older, __VA_ARGS__)
RUNTIME(cudaDeviceReset, (void), reset_device())
RUNTIME(cudaThreadExit, (void), reset_device())
THREE(cuCtxSynchronize, cudaDeviceSynchronize, cudaThreadSynchronize, (void),
      WITH_CONTEXT(synchronize_context(context)))
DRIVER(cuCtxSynchronize_v2, (Context *context),
       THEN(given_context(&context), synchronize_context(context)))
THREE(cuCtxSetLimit, cudaDeviceSetLimit, cudaThreadSetLimit, (unsigned limit, size_t value),
      WITH_CONTEXT(set_limit(context, limit, value)))
THREE(cuCtxGetLimit, cudaDeviceGetLimit, cudaThreadGetLimit, (size_t *value, unsigned limit),
      WITH_CONTEXT(get_limit(context, value, limit)))

THREE(cuCtxSetCacheConfig, cudaDeviceSetCacheConfig, cudaThreadSetCacheConfig,
      (unsigned preference),
      WITH_CONTEXT(IF_VALID(preference < CACHE_PREFERENCES,
                            GIVE(&context->cache_preference, preference))))
THREE(cuCtxGetCacheConfig, cudaDeviceGetCacheConfig, cudaThreadGetCacheConfig,
      (unsigned *preference), WITH_CONTEXT(GIVE(preference, context->cache_preference)))
// A GPU is free to ignore this too.
BOTH(cuCtxSetSharedMemConfig, cudaDeviceSetSharedMemConfig, (unsigned banks),
     WITH_CONTEXT(IF_VALID(banks <= 2, cudaSuccess)))
BOTH(cuCtxGetSharedMemConfig, cudaDeviceGetSharedMemConfig, (unsigned *banks),
     WITH_CONTEXT(GIVE(banks, FOUR_BYTE_BANKS)))
BOTH(cuCtxResetPersistingL2Cache, cudaCtxResetPersistingL2Cache, (void), WITH_CONTEXT(cudaSuccess))

DRIVER(cuCtxEnablePeerAccess, (Context *peer, unsigned flags),
       IF_VALID(!flags, peer_by_context(peer, true)))
DRIVER(cuCtxDisablePeerAccess, (Context *peer), peer_by_context(peer, false))
RUNTIME(cudaDeviceEnablePeerAccess, (int peer, unsigned flags),
        IF_VALID(!flags, peer_by_ordinal(peer, true)))
RUNTIME(cudaDeviceDisablePeerAccess, (int peer), peer_by_ordinal(peer, false))
