// Launching kernels. A launch is checked when it is issued; as on a GPU, a fault shows later.
#include "runtime/cuda/code/code.h"
#include "runtime/cuda/order/streams.h"

enum { MAX_NESTED_LAUNCHES = 16 };

static bool is_event_attribute(int id) {
    return id == cudaLaunchAttributeProgrammaticEvent ||
           id == cudaLaunchAttributeLaunchCompletionEvent;
}

static CudaError check_event(const CudaLaunchAttributeValue *value, const Stream *stream) {
    const Event *event = value->programmaticEvent.event;
    REQUIRE_HANDLE(exists(event, EVENT) && event->object.context == stream->object.context);
    REQUIRE(event->flags & cudaEventDisableTiming && !(event->flags & cudaEventInterprocess));
    REQUIRE(!value->programmaticEvent.flags);
    return cudaSuccess;
}

static CudaError check_attributes(Attributes attributes, const Stream *stream) {
    REQUIRE(attributes.items || !attributes.count);
    EACH (attribute, attributes) {
        TRY(check_attribute(attribute->id, &attribute->val, FOR_LAUNCHES));
        if (is_event_attribute(attribute->id)) TRY(check_event(&attribute->val, stream));
    }
    return cudaSuccess;
}

// An event that may come before the kernel's end comes after it. A graph still tells them apart.
static CudaError record_event(const CudaLaunchAttribute *attribute, Stream *stream) {
    Event *event = attribute->val.programmaticEvent.event;
    TRY(event_record(event, stream, 0));
    CudaGraphEdgeData edge = {cudaGraphKernelNodePortLaunchCompletion};
    if (attribute->id == cudaLaunchAttributeProgrammaticEvent) {
        edge.type = cudaGraphDependencyTypeProgrammatic;
        if (!attribute->val.programmaticEvent.triggerAtBlockStart)
            edge.from_port = cudaGraphKernelNodePortProgrammatic;
    }
    if (stream->capture) relax_dependencies(&event->frontier, edge);
    return cudaSuccess;
}

// A captured kernel keeps the attributes of its stream, unless it has its own.
static void inherit_attributes(AttributeSet *set, const Stream *stream) {
    for (int id = 0; id < LAUNCH_ATTRIBUTES; id++) {
        CudaLaunchAttributeValue value = stream_attribute(stream, id);
        bool is_default = !memcmp(value.pad, (char[sizeof value.pad]){0}, sizeof value.pad);
        if (!is_default && is_attribute_for(id, FOR_NODES) &&
            !find_attribute(attributes_in(set), id))
            put_attribute(set, id, &value);
    }
}

static CudaError submit_kernel(KernelCall call, Stream *stream) {
    const CudaLaunchAttributeValue *overlap =
        find_attribute(call.attributes, cudaLaunchAttributeProgrammaticStreamSerialization);
    AttributeSet kept;
    copy_attributes_for(&kept, call.attributes, FOR_NODES);
    if (stream->capture) inherit_attributes(&kept, stream);
    call.attributes = attributes_in(&kept);
    Made made = kernel_work(&call);
    made.error = THEN(made.error, kernel_work_refusal(made.work));
    if (!made.error && stream->capture && overlap &&
        overlap->programmaticStreamSerializationAllowed)
        relax_dependencies(&stream->frontier,
                           (CudaGraphEdgeData){.from_port = cudaGraphKernelNodePortProgrammatic,
                                               .type = cudaGraphDependencyTypeProgrammatic});
    TRY(submit(stream, made));
    const CudaLaunchAttributeValue *priority =
        find_attribute(call.attributes, cudaLaunchAttributePriority);
    if (priority && !stream->capture)
        task_set_priority(stream->last, clamp_priority(priority->priority));
    return cudaSuccess;
}

// The runtime launches in the current context, and the driver in the stream's.
static CudaError launch(KernelCall call, Stream *stream) {
    TRY(find_stream(&stream));
    call.context = stream->object.context;
    if (caller.is_runtime) TRY(current_context(&call.context));
    REQUIRE_HANDLE(call.context->device == stream->object.context->device);
    REQUIRE_HANDLE(!exists(call.handle, FUNCTION) ||
                   ((const Function *)call.handle)->module->object.context == call.context);
    TRY(check_attributes(call.attributes, stream));
    TRY(submit_kernel(call, stream));
    EACH (attribute, call.attributes)
        if (is_event_attribute(attribute->id)) TRY(record_event(attribute, stream));
    return block_if_asked(stream);
}

static CudaError launch_with(const CudaLaunchConfig *config, const void *handle, void **arguments,
                             void **extra) {
    REQUIRE(config);
    return launch((KernelCall){handle,
                               NULL,
                               config->gridDim,
                               config->blockDim,
                               config->dynamicSmemBytes,
                               arguments,
                               extra,
                               {config->attrs, config->numAttrs}},
                  config->stream);
}

static Attributes cooperative_if(bool is_cooperative) {
    static const CudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative,
                                                  {.cooperative = 1}};
    return (Attributes){&attribute, is_cooperative};
}

// clang-format off
#define KERNEL_LAUNCH(name, is_runtime, parameters, ...) \
    LAUNCH_POINT(name, is_runtime, parameters, report_refusal, handle, __VA_ARGS__)

#define RUNTIME_LAUNCH(name, cooperative)                                                          \
    KERNEL_LAUNCH(                                                                                 \
        name, true,                                                                                \
        (const void *handle, CudaDim3 grid, CudaDim3 block, void **arguments, size_t shared_bytes, \
         Stream *stream),                                                                          \
        launch((KernelCall){handle, NULL, grid, block, shared_bytes, arguments, NULL,              \
                            cooperative_if(cooperative)},                                          \
               stream))
RUNTIME_LAUNCH(cudaLaunchKernel, false)
RUNTIME_LAUNCH(__cudaLaunchKernel, false)
RUNTIME_LAUNCH(cudaLaunchCooperativeKernel, true)
KERNEL_LAUNCH(cudaLaunchKernelExC, true,
              (const CudaLaunchConfig *config, const void *handle, void **arguments),
              launch_with(config, handle, arguments, NULL))

#define DRIVER_LAUNCH                                                                        \
    const void *handle, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, \
        unsigned depth, unsigned shared_bytes, Stream *stream, void **arguments
#define DRIVER_CALL(extra, cooperative)                                                      \
    (KernelCall){handle, NULL, {x, y, z}, {width, height, depth}, shared_bytes, arguments, extra, \
                 cooperative_if(cooperative)}
KERNEL_LAUNCH(cuLaunchKernel, false, (DRIVER_LAUNCH, void **extra),
              launch(DRIVER_CALL(extra, false), stream))
KERNEL_LAUNCH(cuLaunchCooperativeKernel, false, (DRIVER_LAUNCH),
              launch(DRIVER_CALL(NULL, true), stream))
KERNEL_LAUNCH(cuLaunchKernelEx, false,
              (const CuLaunchConfig *config, const void *handle, void **arguments, void **extra),
              launch_with(CONFIG_OF_DRIVER(config), handle, arguments, extra))

// What <<<...>>> holds until the kernel's arguments, which may launch kernels, have been evaluated.
static _Thread_local CudaLaunchConfig pending[MAX_NESTED_LAUNCHES];
static _Thread_local unsigned pending_count;

EXPORTED(CudaError, __cudaPushCallConfiguration, CudaDim3 grid, CudaDim3 block, size_t shared_bytes,
         Stream *stream) {
    if (pending_count == MAX_NESTED_LAUNCHES) return remember(cudaErrorInvalidConfiguration);
    pending[pending_count++] = (CudaLaunchConfig){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

EXPORTED(CudaError, __cudaPopCallConfiguration, CudaDim3 *grid, CudaDim3 *block,
         size_t *shared_bytes, Stream **stream) {
    if (!pending_count) return remember(cudaErrorMissingConfiguration);
    CudaLaunchConfig top = pending[--pending_count];
    *grid = top.gridDim;
    *block = top.blockDim;
    *shared_bytes = top.dynamicSmemBytes;
    *stream = top.stream;
    return cudaSuccess;
}
