// The attributes and the occupancy of functions.
#include "runtime/cuda/code/code.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8, MOST_CLUSTER_BLOCKS = 16, WARP_THREADS = 32 };

CudaError explain_refusal(Function *function, heddle_status status) {
    if (status == HEDDLE_BAD_LAUNCH) return cudaErrorInvalidConfiguration;
    if (!function->was_refused)
        report_finding("unsupported", heddle_kernel_name(function->engine), heddle_error());
    function->was_refused = true;
    return status == HEDDLE_NO_MEMORY ? cudaErrorMemoryAllocation : cudaErrorNotSupported;
}

static CudaError make_ready(Function *function) {
    heddle_resources own;
    if (function->is_ready) return cudaSuccess;
    heddle_status status = heddle_kernel_resources(function->engine, NULL, &own);
    if (status) return explain_refusal(function, status);
    heddle_module_info module = heddle_module_describe(function->module->engine);
    size_t values[FUNCTION_ATTRIBUTES] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = own.max_block_threads,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = own.static_shared_bytes,
        [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = module.constant_bytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = own.local_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = own.registers,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = module.target,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = gpu_key("gpu", "compute_capability"),
        [cudaFuncAttributeMaxDynamicSharedMemorySize] =
            default_shared_bytes() - MIN(own.static_shared_bytes, default_shared_bytes()),
        [cudaFuncAttributePreferredSharedMemoryCarveout] = SIZE_MAX,
        [cudaFuncAttributeClusterDimMustBeSet] = own.cluster.x != 0,
        [cudaFuncAttributeRequiredClusterWidth] = own.cluster.x,
        own.cluster.y,
        own.cluster.z};
    for (size_t i = 0; i < FUNCTION_ATTRIBUTES; i++) function->attributes[i] = (int)values[i];
    function->features = heddle_kernel_features(function->engine);
    function->is_ready = true;
    return cudaSuccess;
}

CudaError find_function(Function **function, const void *handle, Context *context) {
    const Kernel *kernel = exists(handle, KERNEL) ? handle : registered_kernel(handle);
    if (kernel) {
        Module *module;
        if (!context) TRY(current_context(&context));
        TRY(library_module(&module, kernel->library, context));
        REQUIRE_OR(cudaErrorInvalidDeviceFunction,
                   !module_function(function, module, kernel->name));
    } else {
        REQUIRE_OR(cudaErrorInvalidDeviceFunction, exists(handle, FUNCTION));
        *function = (Function *)handle;
    }
    return make_ready(*function);
}

static CudaError set_attribute(Function *function, int attribute, int value) {
    int *own = function->attributes;
    REQUIRE(attribute >= cudaFuncAttributeMaxDynamicSharedMemorySize &&
            attribute < FUNCTION_ATTRIBUTES && attribute != cudaFuncAttributeClusterDimMustBeSet);
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout)
        return IF_VALID(value >= -1 && value <= 100, GIVE(&own[attribute], value));
    REQUIRE(value >= 0);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize)
        REQUIRE((int64_t)own[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] + value <=
                gpu_key("block", "max_shared_bytes"));
    if (attribute == cudaFuncAttributeClusterSchedulingPolicyPreference)
        REQUIRE(value <= cudaClusterSchedulingPolicyLoadBalancing);
    bool is_size = attribute >= cudaFuncAttributeRequiredClusterWidth &&
                   attribute <= cudaFuncAttributeRequiredClusterDepth;
    REQUIRE_OR(cudaErrorNotPermitted, !is_size || !own[cudaFuncAttributeClusterDimMustBeSet]);
    return GIVE(&own[attribute], value);
}

// The engine asks ptxas for a kernel's registers only when it sees a large block.
void settle_registers(Function *function) {
    heddle_resources own;
    if (function->has_settled_registers) return;
    function->has_settled_registers = true;
    heddle_shape largest = {{1, 1, 1},
                            {(uint32_t)device_attribute(DEVICE_MAX_THREADS_PER_BLOCK), 1, 1}};
    heddle_kernel_resources(function->engine, &largest, &own);
    if (heddle_kernel_resources(function->engine, NULL, &own)) return;
    function->attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = (int)own.max_block_threads;
    function->attributes[CU_FUNC_ATTRIBUTE_NUM_REGS] = (int)own.registers;
}

static CudaError get_attribute(Function *function, unsigned attribute, int *value) {
    settle_registers(function);
    return IF_VALID(attribute < FUNCTION_ATTRIBUTES, GIVE(value, function->attributes[attribute]));
}

static CudaError get_attributes(Function *function, CudaFuncAttributes *attributes) {
    settle_registers(function);
    const int *own = function->attributes;
    return GIVE(
        attributes,
        (CudaFuncAttributes){
            (size_t)own[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
            (size_t)own[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
            (size_t)own[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
            own[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK], own[CU_FUNC_ATTRIBUTE_NUM_REGS],
            own[CU_FUNC_ATTRIBUTE_PTX_VERSION], own[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
            own[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA], own[cudaFuncAttributeMaxDynamicSharedMemorySize],
            own[cudaFuncAttributePreferredSharedMemoryCarveout],
            own[cudaFuncAttributeClusterDimMustBeSet], own[cudaFuncAttributeRequiredClusterWidth],
            own[cudaFuncAttributeRequiredClusterHeight], own[cudaFuncAttributeRequiredClusterDepth],
            own[cudaFuncAttributeClusterSchedulingPolicyPreference],
            own[cudaFuncAttributeNonPortableClusterSizeAllowed]});
}

static CudaError parameter_info(const Function *function, size_t index, size_t *offset,
                                size_t *bytes) {
    REQUIRE(index < heddle_kernel_parameter_count(function->engine));
    heddle_parameter parameter = heddle_kernel_parameter(function->engine, index);
    if (bytes) *bytes = parameter.bytes;
    return GIVE(offset, parameter.offset);
}

static unsigned most_cluster_blocks(const Function *function) {
    return function->attributes[cudaFuncAttributeNonPortableClusterSizeAllowed]
               ? MOST_CLUSTER_BLOCKS
               : PORTABLE_CLUSTER_BLOCKS;
}

static bool is_specified(heddle_dim3 cluster) { return cluster.x || cluster.y || cluster.z; }

CudaError check_cluster(const Function *function, heddle_shape *shape) {
    const int *required = function->attributes + cudaFuncAttributeRequiredClusterWidth;
    heddle_dim3 own = {(uint32_t)required[0], (uint32_t)required[1], (uint32_t)required[2]};
    if (!is_specified(shape->cluster)) shape->cluster = own;
    heddle_dim3 size = shape->cluster;
    bool is_right = !is_specified(size) ||
                    (volume_of(size) && volume_of(size) <= most_cluster_blocks(function) &&
                     (!is_specified(own) || !memcmp(&own, &size, sizeof own)));
    return is_right ? cudaSuccess : cudaErrorInvalidClusterSize;
}

// The kernel's attribute comes before its own preference for a cache, and that before its
// context's.
static void prefer_carveout(const Function *function, heddle_shape *shape) {
    static const int percents[CACHE_PREFERENCES] = {-1, 100, 0, 50};
    int percent = function->attributes[cudaFuncAttributePreferredSharedMemoryCarveout];
    if (percent < 0) percent = percents[function->cache_preference];
    if (percent < 0) percent = percents[function->module->object.context->cache_preference];
    shape->has_carveout = percent >= 0;
    shape->carveout_percent = (unsigned)MAX(percent, 0);
}

// The other attributes are hints about caches, order and placement.
void apply_attributes(const Function *function, heddle_shape *shape, Attributes attributes) {
    prefer_carveout(function, shape);
    EACH (attribute, attributes) {
        const CudaLaunchAttributeValue *value = &attribute->val;
        if (attribute->id == cudaLaunchAttributeClusterDimension)
            shape->cluster = size_of(value->clusterDim);
        if (attribute->id == cudaLaunchAttributeCooperative)
            shape->cooperative = value->cooperative;
        if (attribute->id == cudaLaunchAttributePreferredSharedMemoryCarveout &&
            value->sharedMemCarveout >= 0) {
            shape->has_carveout = true;
            shape->carveout_percent = (unsigned)value->sharedMemCarveout;
        }
    }
}

// A shape that cannot run has none.
static int blocks_per_sm(Function *function, heddle_dim3 block, size_t shared_bytes) {
    settle_registers(function);
    heddle_resources resources = {0};
    heddle_shape shape = {{1, 1, 1}, block, shared_bytes};
    prefer_carveout(function, &shape);
    if (shared_bytes <= (size_t)function->attributes[cudaFuncAttributeMaxDynamicSharedMemorySize])
        heddle_kernel_resources(function->engine, &shape, &resources);
    return (int)resources.blocks_per_sm;
}

static heddle_dim3 row_of(int threads) { return (heddle_dim3){(uint32_t)threads, 1, 1}; }

static CudaError count_blocks(int *blocks, Function *function, int threads, size_t shared_bytes,
                              unsigned flags) {
    return IF_VALID(threads > 0 && flags <= 1,
                    GIVE(blocks, blocks_per_sm(function, row_of(threads), shared_bytes)));
}

typedef size_t SharedBytes(int threads);

// The largest block among those that give the most threads.
static CudaError best_block(int *blocks, int *threads, Function *function, SharedBytes *shared_for,
                            size_t shared_bytes, int limit) {
    REQUIRE(blocks && threads && limit >= 0);
    settle_registers(function);
    int most = function->attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK], best = 0;
    *blocks = *threads = 0;
    for (int size = limit ? MIN(limit, most) : most; size > 0;
         size = (size - 1) / WARP_THREADS * WARP_THREADS) {
        int count =
            blocks_per_sm(function, row_of(size), shared_for ? shared_for(size) : shared_bytes);
        if (count * size > best)
            best = count * size, *threads = size, *blocks = count * (int)gpu_key("gpu", "sm_count");
    }
    return cudaSuccess;
}

static CudaError spare_shared(size_t *bytes, Function *function, int blocks, int threads) {
    REQUIRE(blocks > 0 && threads > 0 && blocks_per_sm(function, row_of(threads), 0) >= blocks);
    size_t fits = 0;
    for (size_t step = 1 << 22; step; step /= 2)
        if (blocks_per_sm(function, row_of(threads), fits + step) >= blocks) fits += step;
    return GIVE(bytes, fits);
}

static CudaError count_clusters(int *count, Function *function, const CudaLaunchConfig *config,
                                bool gives_size) {
    REQUIRE(config && (config->attrs || !config->numAttrs));
    heddle_shape shape = {0};
    if (!gives_size)
        apply_attributes(function, &shape, (Attributes){config->attrs, config->numAttrs});
    TRY(check_cluster(function, &shape));
    REQUIRE_OR(cudaErrorInvalidClusterSize, gives_size || is_specified(shape.cluster));
    unsigned blocks =
        (unsigned)blocks_per_sm(function, size_of(config->blockDim), config->dynamicSmemBytes) *
        gpu_key("gpu", "sm_count");
    if (gives_size)
        return GIVE(count, (int)(shape.cluster.x ? volume_of(shape.cluster)
                                                 : MIN(blocks, most_cluster_blocks(function))));
    return GIVE(count, (int)(blocks / MAX(volume_of(shape.cluster), 1)));
}

#define IN_CONTEXT(context, ...)                                      \
    ({                                                                \
        Function *function;                                           \
        THEN(find_function(&function, handle, context), __VA_ARGS__); \
    })
#define FOUND(...) IN_CONTEXT(NULL, __VA_ARGS__)
// A kernel's attributes are kept for each context, and a device stands for its primary one.
#define ON_DEVICE(...)                                                                 \
    ({                                                                                 \
        Context *context;                                                              \
        THEN(context_for_device(ordinal, &context), IN_CONTEXT(context, __VA_ARGS__)); \
    })

static CudaError context_for_device(int ordinal, Context **context) {
    return !current_context(context) && (*context)->device->ordinal == ordinal
               ? cudaSuccess
               : primary_context(ordinal, context);
}

// clang-format off
BOTH(cuFuncSetAttribute, cudaFuncSetAttribute, (const void *handle, int attribute, int value),
     FOUND(set_attribute(function, attribute, value)))
DRIVER(cuFuncGetAttribute, (int *value, unsigned attribute, const void *handle),
       FOUND(get_attribute(function, attribute, value)))
RUNTIME(cudaFuncGetAttributes, (CudaFuncAttributes *attributes, const void *handle),
        FOUND(get_attributes(function, attributes)))
DRIVER(cuKernelSetAttribute, (int attribute, int value, const void *handle, int ordinal),
       ON_DEVICE(set_attribute(function, attribute, value)))
RUNTIME(cudaKernelSetAttributeForDevice,
        (const void *handle, int attribute, int value, int ordinal),
        ON_DEVICE(set_attribute(function, attribute, value)))
DRIVER(cuKernelGetAttribute, (int *value, unsigned attribute, const void *handle, int ordinal),
       ON_DEVICE(get_attribute(function, attribute, value)))
BOTH(cuFuncGetName, cudaFuncGetName, (const char **name, const void *handle),
     FOUND(GIVE(name, heddle_kernel_symbol(function->engine))))
DRIVER(cuKernelGetName, (const char **name, const Kernel *kernel),
       IF_VALID(exists(kernel, KERNEL), GIVE(name, kernel->name)))
DRIVER(cuKernelGetLibrary, (Library **library, const Kernel *kernel),
       IF_VALID(exists(kernel, KERNEL), GIVE(library, kernel->library)))
BOTH(cuFuncGetParamInfo, cudaFuncGetParamInfo,
     (const void *handle, size_t index, size_t *offset, size_t *bytes),
     FOUND(parameter_info(function, index, offset, bytes)))
DRIVER(cuKernelGetParamInfo, (const void *handle, size_t index, size_t *offset, size_t *bytes),
       FOUND(parameter_info(function, index, offset, bytes)))
BOTH(cuKernelGetFunction, cudaGetFuncBySymbol, (Function **found, const void *handle),
     FOUND(GIVE(found, function)))
DRIVER(cuFuncGetModule, (Module **module, const void *handle),
       FOUND(GIVE(module, function->module)))
DRIVER(cuFuncLoad, (const void *handle), FOUND(cudaSuccess))
DRIVER(cuFuncIsLoaded, (int *state, const Function *function),
       exists(function, FUNCTION) ? GIVE(state, function->is_ready)
                                  : cudaErrorInvalidResourceHandle)

// PyCUDA calls this. The shape is for cuLaunchGrid, which is not implemented, so it is only checked.
DRIVER(cuFuncSetBlockShape, (const void *handle, unsigned x, unsigned y, unsigned z),
       FOUND(IF_VALID(blocks_per_sm(function, (heddle_dim3){x, y, z}, 0), cudaSuccess)))

BOTH(cuFuncSetCacheConfig, cudaFuncSetCacheConfig, (const void *handle, unsigned preference),
     FOUND(IF_VALID(preference < CACHE_PREFERENCES, GIVE(&function->cache_preference, preference))))
DRIVER(cuKernelSetCacheConfig, (const void *handle, unsigned preference, int ordinal),
       ON_DEVICE(IF_VALID(preference < CACHE_PREFERENCES, GIVE(&function->cache_preference, preference))))
// A GPU is free to ignore this too.
BOTH(cuFuncSetSharedMemConfig, cudaFuncSetSharedMemConfig, (const void *handle, unsigned banks),
     FOUND(IF_VALID(banks <= 2, cudaSuccess)))

BOTH(cuOccupancyMaxActiveBlocksPerMultiprocessor, cudaOccupancyMaxActiveBlocksPerMultiprocessor,
     (int *blocks, const void *handle, int threads, size_t shared_bytes),
     FOUND(count_blocks(blocks, function, threads, shared_bytes, 0)))
BOTH(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
     cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
     (int *blocks, const void *handle, int threads, size_t shared_bytes, unsigned flags),
     FOUND(count_blocks(blocks, function, threads, shared_bytes, flags)))
#define BEST_BLOCK                                                                               \
    int *blocks, int *threads, const void *handle, SharedBytes *shared_for, size_t shared_bytes, \
        int limit
DRIVER(cuOccupancyMaxPotentialBlockSize, (BEST_BLOCK),
       FOUND(best_block(blocks, threads, function, shared_for, shared_bytes, limit)))
DRIVER(cuOccupancyMaxPotentialBlockSizeWithFlags, (BEST_BLOCK, unsigned flags),
       IF_VALID(flags <= 1,
                FOUND(best_block(blocks, threads, function, shared_for, shared_bytes, limit))))
BOTH(cuOccupancyAvailableDynamicSMemPerBlock, cudaOccupancyAvailableDynamicSMemPerBlock,
     (size_t *bytes, const void *handle, int blocks, int threads),
     FOUND(spare_shared(bytes, function, blocks, threads)))
RUNTIME(cudaOccupancyMaxActiveClusters,
        (int *count, const void *handle, const CudaLaunchConfig *config),
        FOUND(count_clusters(count, function, config, false)))
RUNTIME(cudaOccupancyMaxPotentialClusterSize,
        (int *size, const void *handle, const CudaLaunchConfig *config),
        FOUND(count_clusters(size, function, config, true)))
DRIVER(cuOccupancyMaxActiveClusters, (int *count, const void *handle, const CuLaunchConfig *config),
       FOUND(count_clusters(count, function, CONFIG_OF_DRIVER(config), false)))
DRIVER(cuOccupancyMaxPotentialClusterSize,
       (int *size, const void *handle, const CuLaunchConfig *config),
       FOUND(count_clusters(size, function, CONFIG_OF_DRIVER(config), true)))
