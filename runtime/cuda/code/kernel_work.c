// The work of one kernel: its shape, its attributes and a copy of its arguments.
#include "runtime/cuda/code/code.h"

enum { EXTRA_BUFFER = 1, EXTRA_BUFFER_BYTES = 2 };

typedef struct {
    Work work;
    const void *handle; // by which the program named it
    Function *function;
    Context *context;
    heddle_kernel *engine;
    unsigned features; // of the function, which a graph may outlive
    heddle_shape shape;
    CudaError refusal;
    Attributes attributes;
    void *arguments[]; // and then the attributes, and the values of the arguments
} KernelWork;

// A graph may outlive the module of one of its kernels.
static CudaError check_loaded(Work *work, UNUSED Stream *stream) {
    const KernelWork *own = (const KernelWork *)work;
    return exists(own->function, FUNCTION) && own->function->engine == own->engine
               ? cudaSuccess
               : cudaErrorInvalidDeviceFunction;
}

// The driver raises the stack's limit to what a kernel is known to need, and leaves it there.
static CudaError issue_kernel(Work *work, Stream *stream) {
    const KernelWork *own = (const KernelWork *)work;
    TRY(check_loaded(work, stream));
    size_t needed = (size_t)own->function->attributes[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES];
    if (needed > own->context->limits[cudaLimitStackSize])
        own->context->limits[cudaLimitStackSize] = needed;
    if (own->features & HEDDLE_USES_PRINTF) own->context->has_launched_printf = true;
    return cudaSuccess;
}

static CudaError fault_of(heddle_status status) {
    static const CudaError faults[] = {[HEDDLE_ILLEGAL_ADDRESS] = cudaErrorIllegalAddress,
                                       [HEDDLE_MISALIGNED] = cudaErrorMisalignedAddress,
                                       [HEDDLE_TRAP] = cudaErrorLaunchFailure,
                                       [HEDDLE_ASSERT] = cudaErrorAssert,
                                       [HEDDLE_DEADLOCK] = cudaErrorLaunchTimeout,
                                       [HEDDLE_CUT_SHORT] = cudaErrorLaunchTimeout};
    if (!status || faults[status]) return faults[status];
    report_finding("unsupported", NULL, heddle_error());
    return cudaErrorLaunchFailure;
}

static double gap_seconds(void) { return is_timed ? 1e-9 * gpu_key("gpu", "launch_gap_ns") : 0; }

static heddle_status begin_launch(const KernelWork *own, const heddle_shape *shape, double seconds,
                                  heddle_pending **launch) {
    size_t stack_bytes = own->context->limits[cudaLimitStackSize];
    heddle_launch_options options = {running_stream, MAX(stack_bytes, 1),
                                     own->context->limits[cudaLimitDevRuntimePendingLaunchCount]};
    return heddle_launch_begin_with(own->engine, shape, own->arguments, seconds, &options, launch);
}

static CudaError run_kernel(const Work *work, UNUSED CudaError fault, double *seconds) {
    const KernelWork *own = (const KernelWork *)work;
    double before = heddle_device_seconds(work->device->engine);
    heddle_pending *launch;
    heddle_status status = begin_launch(own, &own->shape, -1, &launch);
    if (!status) status = heddle_launch_end(launch, NULL);
    *seconds = heddle_device_seconds(work->device->engine) - before + gap_seconds();
    return fault_of(status);
}

static CudaError begin_kernel(const Work *work, int priority, double seconds,
                              heddle_pending **launch) {
    const KernelWork *own = (const KernelWork *)work;
    heddle_shape shape = own->shape;
    shape.priority = priority;
    return fault_of(begin_launch(own, &shape, seconds + gap_seconds(), launch));
}

static CudaError end_kernel(heddle_pending *launch, double *seconds) {
    return fault_of(heddle_launch_end(launch, seconds));
}

// For a block that the GPU allows, but not with this kernel's registers or launch bounds.
static bool has_too_many_threads(Function *function, heddle_dim3 block) {
    settle_registers(function);
    return volume_of(block) <= device_attribute(DEVICE_MAX_THREADS_PER_BLOCK) &&
           volume_of(block) >
               (uint64_t)function->attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK];
}

static bool is_between(unsigned preferred, unsigned regular, unsigned grid) {
    return preferred && preferred % regular == 0 && grid % preferred == 0;
}

// A GPU may always fall back on the regular size, and Heddle does.
static CudaError check_preferred_cluster(const heddle_shape *shape, Attributes attributes) {
    const CudaLaunchAttributeValue *value =
        find_attribute(attributes, cudaLaunchAttributePreferredClusterDimension);
    heddle_dim3 size = size_of(value ? value->preferredClusterDim : (CudaDim3){0});
    heddle_dim3 regular = shape->cluster, grid = shape->grid;
    if (!volume_of(regular) || !(size.x || size.y || size.z)) return cudaSuccess;
    REQUIRE_OR(cudaErrorInvalidClusterSize, is_between(size.x, regular.x, grid.x) &&
                                                is_between(size.y, regular.y, grid.y) &&
                                                size.z == regular.z);
    return cudaSuccess;
}

// What is wrong with only its cluster, or with its being cooperative, goes to `refusal`.
static CudaError check_shape(Function *function, heddle_shape *shape, CudaError *refusal) {
    int most_shared_bytes = function->attributes[cudaFuncAttributeMaxDynamicSharedMemorySize];
    if (shape->shared_bytes > (size_t)most_shared_bytes) {
        set_refusal_reason("%zu bytes of dynamic shared memory are more than its "
                           "cudaFuncAttributeMaxDynamicSharedMemorySize of %d",
                           shape->shared_bytes, most_shared_bytes);
        return cudaErrorInvalidValue;
    }
    REQUIRE_OR(cudaErrorNotSupported,
               !shape->cooperative || device_attribute(DEVICE_COOPERATIVE_LAUNCH));
    if (shape->cooperative && function->features & HEDDLE_USES_DYNAMIC_PARALLELISM) {
        set_refusal_reason("a cooperative kernel cannot use dynamic parallelism");
        return cudaErrorNotSupported;
    }
    *refusal = check_cluster(function, shape);
    heddle_status status = heddle_launch_check(function->engine, shape);
    if (!status) return cudaSuccess;
    if (status != HEDDLE_BAD_LAUNCH) return explain_refusal(function, status);
    take_refusal_reason_from_engine();
    if (heddle_kernel_resources(function->engine, shape, &(heddle_resources){0}))
        return has_too_many_threads(function, shape->block) ? cudaErrorLaunchOutOfResources
                                                            : cudaErrorInvalidConfiguration;
    heddle_shape ordinary = *shape;
    ordinary.cooperative = false;
    *refusal = THEN(*refusal, heddle_launch_check(function->engine, &ordinary)
                                  ? cudaErrorInvalidClusterSize
                                  : cudaErrorCooperativeLaunchTooLarge);
    return cudaSuccess;
}

// The driver also takes all the arguments in one buffer, among a list of options.
static CudaError find_buffer(void **extra, size_t needed, const char **buffer) {
    size_t bytes = 0;
    for (; extra && *extra; extra += 2) {
        REQUIRE((uintptr_t)*extra <= EXTRA_BUFFER_BYTES && extra[1]);
        if ((uintptr_t)extra[0] == EXTRA_BUFFER)
            *buffer = extra[1];
        else
            bytes = *(size_t *)extra[1];
    }
    return IF_VALID(!needed || (*buffer && bytes >= needed), cudaSuccess);
}

static CudaError make_kernel_work(Made *made, const KernelCall *call) {
    static const WorkType type = {cudaGraphNodeTypeKernel, issue_kernel, run_kernel,
                                  .begin = begin_kernel, .end = end_kernel};
    Function *function;
    TRY(find_function(&function, call->handle, call->context));
    Context *context = function->module->object.context;
    KernelWork model = {.work = {&type, KERNEL_ENGINE, context->device},
                        .handle = call->handle,
                        .function = function,
                        .context = context,
                        .engine = function->engine,
                        .features = function->features,
                        .shape = {size_of(call->grid), size_of(call->block), call->shared_bytes}};
    apply_attributes(function, &model.shape, call->attributes);
    TRY(check_shape(function, &model.shape, &model.refusal));
    model.refusal = THEN(model.refusal, check_preferred_cluster(&model.shape, call->attributes));

    const char *buffer = NULL;
    void *const *arguments = call->arguments;
    size_t count = heddle_kernel_parameter_count(function->engine);
    heddle_parameter last =
        count ? heddle_kernel_parameter(function->engine, count - 1) : (heddle_parameter){0};
    REQUIRE(!arguments || !call->extra);
    if (!arguments) TRY(find_buffer(call->extra, last.offset + last.bytes, &buffer));
    for (size_t i = 0; arguments && i < count; i++) REQUIRE(arguments[i]);

    size_t attribute_bytes = call->attributes.count * sizeof(CudaLaunchAttribute);
    *made = work_make(&model, sizeof model,
                      count * sizeof(void *) + attribute_bytes + last.offset + last.bytes);
    TRY(made->error);
    KernelWork *own = (KernelWork *)made->work;
    void *attributes = own->arguments + count;
    if (attribute_bytes) memcpy(attributes, call->attributes.items, attribute_bytes);
    own->attributes = (Attributes){attributes, call->attributes.count};
    char *values = (char *)attributes + attribute_bytes;
    for (size_t i = 0; i < count; i++) {
        heddle_parameter parameter = heddle_kernel_parameter(function->engine, i);
        own->arguments[i] =
            memcpy(values + parameter.offset, arguments ? arguments[i] : buffer + parameter.offset,
                   parameter.bytes);
    }
    return cudaSuccess;
}

Made kernel_work(const KernelCall *call) {
    Made made = {0};
    CudaError error = make_kernel_work(&made, call);
    return error ? refused(error) : made;
}

CudaError kernel_work_refusal(const Work *work) { return ((const KernelWork *)work)->refusal; }

CudaError report_kernel_work_refusal(const Work *work) {
    begin_launch_checks();
    return report_refusal(((const KernelWork *)work)->handle, kernel_work_refusal(work));
}

static Made node_work(const CudaKernelNodeParams *p, const void *handle, Context *context,
                      Attributes attributes) {
    begin_launch_checks();
    Made made =
        kernel_work(&(KernelCall){handle, context, p->gridDim, p->blockDim, p->sharedMemBytes,
                                  p->kernelParams, p->extra, attributes});
    report_refusal(handle, made.error);
    return made;
}

Made kernel_node_work(const CudaKernelNodeParams *p) {
    return p ? node_work(p, p->func, NULL, (Attributes){0}) : refused(cudaErrorInvalidValue);
}

Made driver_kernel_node_work(const CuKernelNodeParams *p) {
    if (!p || p->common.func) return kernel_node_work((const CudaKernelNodeParams *)p);
    return node_work(&p->common, p->kern, exists(p->ctx, CONTEXT) ? p->ctx : NULL, (Attributes){0});
}

CudaKernelNodeParams kernel_work_parameters(const Work *work) {
    KernelWork *own = (KernelWork *)work;
    heddle_dim3 grid = own->shape.grid, block = own->shape.block;
    return (CudaKernelNodeParams){caller.is_runtime ? own->handle : own->function,
                                  {grid.x, grid.y, grid.z},
                                  {block.x, block.y, block.z},
                                  (unsigned)own->shape.shared_bytes,
                                  own->arguments};
}

Made kernel_work_with(const Work *work, Attributes attributes) {
    const KernelWork *own = (const KernelWork *)work;
    CudaKernelNodeParams parameters = kernel_work_parameters(work);
    CudaError error = check_loaded((Work *)work, NULL);
    return error ? refused(error) : node_work(&parameters, own->handle, own->context, attributes);
}

Attributes kernel_work_attributes(const Work *work) {
    return ((const KernelWork *)work)->attributes;
}

CudaLaunchAttributeValue kernel_work_attribute(const Work *work, int id) {
    const KernelWork *own = (const KernelWork *)work;
    const CudaLaunchAttributeValue *given = find_attribute(own->attributes, id);
    CudaLaunchAttributeValue value = given ? *given : (CudaLaunchAttributeValue){0};
    heddle_dim3 cluster = own->shape.cluster;
    if (id == cudaLaunchAttributeClusterDimension)
        value.clusterDim = (CudaDim3){cluster.x, cluster.y, cluster.z};
    return value;
}

int kernel_work_priority(const Work *work) {
    return kernel_work_attribute(work, cudaLaunchAttributePriority).priority;
}

const char *kernel_work_name(Work *work) {
    return check_loaded(work, NULL) ? "" : heddle_kernel_symbol(((const KernelWork *)work)->engine);
}

bool uses_dynamic_parallelism(const Work *work) {
    return ((const KernelWork *)work)->features & HEDDLE_USES_DYNAMIC_PARALLELISM;
}

bool is_cooperative(const Work *work) { return ((const KernelWork *)work)->shape.cooperative; }
const Context *kernel_work_context(const Work *work) { return ((const KernelWork *)work)->context; }
