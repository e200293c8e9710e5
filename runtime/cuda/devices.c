// The devices that a program sees, and their attributes, which come from the GPU's description.
#include "runtime/cuda/api.h"
#include "runtime/cuda/order/work.h"

Device devices[MAX_DEVICES];
int device_count;
bool is_timed, launches_block;

static heddle_gpu *gpu;
static int attributes[MAX_DEVICES][LAST_ATTRIBUTE + 1];
static bool has_started;
static CudaError start_error;

// properties.def names them without the prefix.
enum {
#define ATTRIBUTE(name, number, value) name = DEVICE_##name,
#include "runtime/cuda/abi/attributes.def"
};

uint32_t gpu_key(const char *section, const char *key) {
    uint32_t value = 0;
    heddle_gpu_get(gpu, section, key, &value);
    return value;
}

#define KEY(section, key) gpu_key(#section, #key)
#define SINCE(capability) (uint32_t)(KEY(gpu, compute_capability) >= (capability))

uint32_t default_shared_bytes(void) { return MIN(48 << 10, KEY(block, max_shared_bytes)); }

// How many instructions of this kind an SM starts in a cycle.
static double throughput(const char *work) {
    static const char *const units[] = {"alu", "fma", "fp16", "fp64", "xu", "tensor"};
    return (double)gpu_key("units", units[gpu_key(work, "unit")]) /
           gpu_key(work, "interval_cycles");
}

static int single_to_double_ratio(void) {
    return MAX((int)(throughput("f32") / throughput("f64") + 0.5), 1);
}

size_t device_attribute(DeviceAttribute attribute) { return (size_t)attributes[0][attribute]; }

int visible_ordinal(unsigned index) {
    for (int ordinal = 0; ordinal < device_count; ordinal++)
        if (devices[ordinal].index == index) return ordinal;
    return -1;
}

static void find_attributes(int ordinal) {
#define ATTRIBUTE(name, number, value) attributes[ordinal][name] = (int)(value);
#include "runtime/cuda/abi/attributes.def"
}

unsigned setting(const char *variable, unsigned otherwise) {
    bool is_ours = !strncmp(variable, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX));
    const char *value = is_ours ? heddle_process_setting(variable) : getenv(variable);
    return value ? (unsigned)strtoul(value, NULL, 10) : otherwise;
}

// A child of fork has none of the threads that do the work. CUDA does not work there either.
static void lock_for_fork(void) { pthread_mutex_lock(&api_lock); }
static void unlock_after_fork(void) { pthread_mutex_unlock(&api_lock); }
static void disable_in_child(void) {
    start_error = cudaErrorInitializationError;
    unlock_after_fork();
}

static void finish_at_exit(void) {
    pthread_mutex_lock(&api_lock);
    if (!start_error && !is_in_callback) wait_before_exit();
    pthread_mutex_unlock(&api_lock);
}

// The caller may be a signal handler that has interrupted a call, so this only polls, and not for
// ever. A launch that is still running afterwards is reported from its last snapshot.
static void finish_at_abrupt_exit(void) {
    enum { POLLS = 3000, PAUSE_NS = 1000000 };
    for (int i = 0; i < POLLS && !is_in_callback; i++) {
        if (!pthread_mutex_trylock(&api_lock)) {
            bool is_idle = !has_pending_work();
            pthread_mutex_unlock(&api_lock);
            if (is_idle) return;
        }
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
}

static CudaError start(void) {
    REQUIRE_OR(cudaErrorInitializationError, start_output());
    const char *id = heddle_process_setting(GPU_VARIABLE);
    unsigned indices[MAX_DEVICES];
    int wanted = list_visible(indices, MIN(setting(DEVICES_VARIABLE, 1), MAX_DEVICES));
    heddle_options options = output_options();
    wanted_checks = options.checking.checks;
    options.timing = is_timed = setting(TIMING_VARIABLE, 0);
    launches_block = setting("CUDA_LAUNCH_BLOCKING", 0);
    options.flushes_caches = setting(FLUSH_VARIABLE, 0);
    options.threads = setting(THREADS_VARIABLE, 0);
    heddle_status status = heddle_gpu_load(id ? id : "h100", &gpu);
    for (; !status && device_count < wanted; device_count++) {
        options.sibling = devices->engine;
        options.ordinal = (unsigned)(devices[device_count].ordinal = device_count);
        devices[device_count].index = indices[device_count];
        status = heddle_device_create(gpu, &options, &devices[device_count].engine);
        if (!status) monitor_device(devices[device_count].engine);
        find_attributes(device_count);
    }
    if (status)
        return report_finding("unsupported", NULL, heddle_error()), cudaErrorInitializationError;
    pthread_atfork(lock_for_fork, unlock_after_fork, disable_in_child);
    atexit(finish_at_exit);
    heddle_process_at_abrupt_exit(finish_at_abrupt_exit);
    if (device_count) watch_host_accesses();
    return device_count ? cudaSuccess : cudaErrorNoDevice;
}

CudaError initialize(bool starts) {
    if (starts && !has_started) has_started = true, start_error = start();
    return has_started ? start_error : cudaErrorInitializationError;
}

EXPORTED(CudaError, cuInit, unsigned flags) {
    pthread_mutex_lock(&api_lock);
    CudaError error = IF_VALID(!flags, initialize(true));
    pthread_mutex_unlock(&api_lock);
    return error;
}

static size_t total_memory(void) { return (size_t)KEY(gpu, memory_mib) << 20; }

static CudaError get_attribute(int *value, int attribute, int ordinal) {
    TRY(check_ordinal(ordinal));
    REQUIRE(attribute > 0 && attribute <= LAST_ATTRIBUTE);
    return GIVE(value, attributes[ordinal][attribute]);
}

static CudaError get_uuid(char *uuid, int ordinal) {
    TRY(check_ordinal(ordinal));
    REQUIRE(uuid);
    write_uuid(uuid, devices[ordinal].index);
    return cudaSuccess;
}

static CudaError get_name(char *name, int room, int ordinal) {
    TRY(check_ordinal(ordinal));
    REQUIRE(name && room > 0);
    snprintf(name, (size_t)room, "%s", heddle_gpu_name(gpu));
    return cudaSuccess;
}

static CudaError get_identity(CudaDeviceIdentity *identity, int ordinal) {
    REQUIRE(identity);
    *identity = (CudaDeviceIdentity){.totalGlobalMem = total_memory()};
    return THEN(get_name(identity->name, sizeof identity->name, ordinal),
                get_uuid(identity->uuid, ordinal));
}

#define FILL(type, name, ...)                          \
    for (size_t i = 0; i < ELEMENTS(__VA_ARGS__); i++) \
        properties->name[i] = (type)attributes[ordinal][(int[]){__VA_ARGS__}[i]];

static CudaError get_properties_12(CudaDeviceProp12 *properties, int ordinal) {
    TRY(get_identity((CudaDeviceIdentity *)properties, ordinal));
#define PROPERTY FILL
#define ONLY_IN_12 FILL
#define ONLY_IN_13(...)
#include "runtime/cuda/abi/properties.def"
    return cudaSuccess;
}

static CudaError get_properties_13(CudaDeviceProp13 *properties, int ordinal) {
    TRY(get_identity((CudaDeviceIdentity *)properties, ordinal));
#define PROPERTY FILL
#define ONLY_IN_12(...)
#define ONLY_IN_13 FILL
#include "runtime/cuda/abi/properties.def"
    return cudaSuccess;
}

static CudaError get_bus_id(char *text, int room, int ordinal) {
    TRY(check_ordinal(ordinal));
    REQUIRE(text && room > 0);
    snprintf(text, (size_t)room, "0000:%02X:00.0", attributes[ordinal][PCI_BUS_ID]);
    return cudaSuccess;
}

// The text is [domain:]bus:device[.function].
static CudaError find_by_bus_id(int *ordinal, const char *text) {
    REQUIRE(text && strchr(text, ':'));
    bool has_domain = strchr(text, ':') != strrchr(text, ':');
    unsigned long domain = has_domain ? strtoul(text, NULL, 16) : 0;
    unsigned long bus = strtoul(has_domain ? strchr(text, ':') + 1 : text, NULL, 16);
    unsigned long slot = strtoul(strrchr(text, ':') + 1, NULL, 16);
    int found = domain || slot ? -1 : visible_ordinal((unsigned)MIN(bus, INT32_MAX) - 1);
    return THEN(check_ordinal(found), GIVE(ordinal, found));
}

// Programs read the count without looking at the error.
EXPORTED(CudaError, cudaGetDeviceCount, int *count) {
    CudaError refusal = enter((Caller){.is_runtime = true});
    CudaError error = GIVE(count, refusal ? 0 : device_count);
    return leave(THEN(refusal, error));
}

static CudaError get_peer_attribute(int *value, int attribute, int from, int to) {
    TRY(THEN(check_ordinal(from), check_ordinal(to)));
    REQUIRE_OR(cudaErrorInvalidDevice, from != to);
    REQUIRE(attribute >= cudaDevP2PAttrPerformanceRank &&
            attribute <= cudaDevP2PAttrCudaArrayAccessSupported + 1);
    return GIVE(value, attribute > cudaDevP2PAttrPerformanceRank &&
                           attribute <= cudaDevP2PAttrCudaArrayAccessSupported);
}

// clang-format off
DRIVER(cuDeviceGetCount, (int *count), GIVE(count, device_count))
DRIVER(cuDeviceGet, (int *device, int ordinal), THEN(check_ordinal(ordinal), GIVE(device, ordinal)))
BOTH(cuDeviceGetAttribute, cudaDeviceGetAttribute, (int *value, int attribute, int ordinal),
     get_attribute(value, attribute, ordinal))
DRIVER(cuDeviceGetName, (char *name, int room, int ordinal), get_name(name, room, ordinal))
REVISED_DRIVER(cuDeviceGetUuid, (char *uuid, int ordinal), get_uuid(uuid, ordinal))
DRIVER(cuDeviceTotalMem_v2, (size_t *bytes, int ordinal),
       THEN(check_ordinal(ordinal), GIVE(bytes, total_memory())))
DRIVER(cuDeviceComputeCapability, (int *major, int *minor, int ordinal),
       THEN(get_attribute(major, COMPUTE_CAPABILITY_MAJOR, ordinal),
            get_attribute(minor, COMPUTE_CAPABILITY_MINOR, ordinal)))
RUNTIME(cudaGetDeviceProperties_v2, (CudaDeviceProp12 *properties, int ordinal),
        get_properties_12(properties, ordinal))
RUNTIME(cudaGetDeviceProperties_v3, (CudaDeviceProp13 *properties, int ordinal),
        get_properties_13(properties, ordinal))
RUNTIME(cudaChooseDevice, (int *ordinal, const void *wishes), IF_VALID(wishes, GIVE(ordinal, 0)))
BOTH(cuDeviceGetPCIBusId, cudaDeviceGetPCIBusId, (char *text, int room, int ordinal),
     get_bus_id(text, room, ordinal))
BOTH(cuDeviceGetByPCIBusId, cudaDeviceGetByPCIBusId, (int *ordinal, const char *text),
     find_by_bus_id(ordinal, text))
BOTH(cuDeviceGetP2PAttribute, cudaDeviceGetP2PAttribute,
     (int *value, int attribute, int from, int to), get_peer_attribute(value, attribute, from, to))
BOTH(cuDeviceCanAccessPeer, cudaDeviceCanAccessPeer, (int *can, int from, int to),
     THEN(check_ordinal(from), check_ordinal(to) ? cudaErrorInvalidDevice : GIVE(can, from != to)))
DRIVER(cuDeviceGetTexture1DLinearMaxWidth,
       (size_t *width, UNUSED unsigned format, UNUSED unsigned channels, int ordinal),
       THEN(check_ordinal(ordinal), GIVE(width, device_attribute(DEVICE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH))))
RUNTIME(cudaDeviceGetTexture1DLinearMaxWidth, (size_t *width, const void *format, int ordinal),
        THEN(check_ordinal(ordinal),
             IF_VALID(format, GIVE(width, device_attribute(DEVICE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)))))
