// Memory that a graph allocates. It has the same address in every launch, and kernels can reach it
// only between its allocation and its free.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

// Held by the node that allocates it, by being live, and by tasks that map or unmap it.
typedef struct {
    Work work;
    Allocation *allocation;
    CudaMemAllocNodeParams parameters;
    CudaMemAccessDesc access[MAX_DEVICES];
    DeviceAccess granted;
    bool is_live, is_counted;
} GraphMemory;

typedef struct {
    Work work;
    GraphMemory *memory;
    bool maps;
} MappingWork;

static CudaError change_mapping(const Work *work, UNUSED CudaError fault, UNUSED double *seconds) {
    const MappingWork *own = (const MappingWork *)work;
    grant_access(own->memory->parameters.dptr, own->memory->parameters.bytesize,
                 own->memory->granted.readers,
                 own->maps ? own->memory->granted : (DeviceAccess){0});
    heddle_track(devices->engine, own->memory->parameters.dptr, own->memory->parameters.bytesize,
                 own->maps);
    return cudaSuccess;
}

static void finish_mapping(Work *work) { work_release(&((MappingWork *)work)->memory->work); }

static CudaError set_live(GraphMemory *memory, Stream *stream, bool is_live) {
    static const WorkType type = {NO_NODE, NULL, change_mapping, finish_mapping,
                                  .survives_faults = true};
    REQUIRE(memory->is_live != is_live);
    Made made = MAKE_WORK(MappingWork, {&type}, memory, is_live);
    TRY(made.error);
    memory->is_live = is_live;
    memory->work.references +=
        is_live ? 2 : 0; // on freeing, the task takes over the hold of being live
    if (stream) return stream_issue_made(stream, made);
    change_mapping(made.work, cudaSuccess, NULL);
    return work_release(made.work), cudaSuccess;
}

static CudaError issue_allocation(Work *work, Stream *stream) {
    GraphMemory *memory = (GraphMemory *)work;
    Device *device = memory->allocation->device;
    if (!memory->is_counted) device->graph_bytes += memory->parameters.bytesize;
    device->most_graph_bytes = MAX(device->most_graph_bytes, device->graph_bytes);
    memory->is_counted = true;
    return set_live(memory, stream, true);
}

static void finish_memory(Work *work) {
    GraphMemory *memory = (GraphMemory *)work;
    if (memory->is_counted) memory->allocation->device->graph_bytes -= memory->parameters.bytesize;
    object_destroy(memory->allocation);
}

static CudaError allocate(Made *made, CudaMemAllocNodeParams *parameters) {
    static const WorkType type = {cudaGraphNodeTypeMemAlloc, issue_allocation,
                                  .finish = finish_memory};
    Device *device;
    DeviceAccess access = {0};
    Allocation *allocation;
    REQUIRE(parameters && parameters->bytesize && parameters->accessDescCount <= MAX_DEVICES);
    TRY(location_device(parameters->poolProps.location, &device));
    TRY(read_access(parameters->accessDescs, parameters->accessDescCount, &access,
                    &(DeviceSet){0}));
    access.readers |= only(device);
    access.writers |= only(device);
    TRY(allocation_create(&allocation, GRAPH_MEMORY, parameters->bytesize, device, NULL));
    grant(parameters->dptr = allocation->start, allocation->bytes, only(device), false);
    *made = MAKE_WORK(GraphMemory, {&type}, allocation, *parameters, .granted = access);
    if (made->error) return object_destroy(allocation), made->error;
    GraphMemory *memory = (GraphMemory *)(allocation->graph_work = made->work);
    for (size_t i = 0; i < parameters->accessDescCount; i++)
        memory->access[i] = parameters->accessDescs[i];
    memory->parameters.accessDescs = memory->access;
    return cudaSuccess;
}

Made graph_allocation_work(CudaMemAllocNodeParams *parameters) {
    Made made = {0};
    CudaError error = allocate(&made, parameters);
    return error ? refused(error) : made;
}

const CudaMemAllocNodeParams *graph_allocation_parameters(const Work *work) {
    return &((const GraphMemory *)work)->parameters;
}

CudaError free_graph_memory(Allocation *allocation, Stream *stream) {
    return set_live((GraphMemory *)allocation->graph_work, stream, false);
}

bool is_live_graph_memory(const Work *allocation_work) {
    return ((const GraphMemory *)allocation_work)->is_live;
}

CudaError free_if_live(Work *allocation_work, Stream *stream) {
    GraphMemory *memory = (GraphMemory *)allocation_work;
    return memory->is_live ? set_live(memory, stream, false) : cudaSuccess;
}

// Nothing is reserved beyond what is used, so there is nothing to trim.
static CudaError use_attribute(int ordinal, unsigned attribute, uint64_t *value, bool sets) {
    TRY(check_ordinal(ordinal));
    Device *device = &devices[ordinal];
    bool is_high =
        attribute == cudaGraphMemAttrUsedMemHigh || attribute == cudaGraphMemAttrReservedMemHigh;
    REQUIRE(value && attribute <= cudaGraphMemAttrReservedMemHigh &&
            (!sets || (is_high && !*value)));
    return sets ? GIVE(&device->most_graph_bytes, device->graph_bytes)
                : GIVE(value, is_high ? device->most_graph_bytes : device->graph_bytes);
}

// clang-format off
BOTH(cuDeviceGetGraphMemAttribute, cudaDeviceGetGraphMemAttribute,
     (int ordinal, unsigned attribute, uint64_t *value),
     use_attribute(ordinal, attribute, value, false))
BOTH(cuDeviceSetGraphMemAttribute, cudaDeviceSetGraphMemAttribute,
     (int ordinal, unsigned attribute, uint64_t *value),
     use_attribute(ordinal, attribute, value, true))
BOTH(cuDeviceGraphMemTrim, cudaDeviceGraphMemTrim, (int ordinal), check_ordinal(ordinal))
