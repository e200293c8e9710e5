// Where each launch attribute may be given, and which values it takes.
#include "runtime/cuda/order/attributes.h"

enum { FOR_KERNELS = FOR_NODES | FOR_LAUNCHES, FOR_ALL = FOR_STREAMS | FOR_KERNELS };

static const unsigned uses[LAUNCH_ATTRIBUTES] = {
    [cudaLaunchAttributeIgnore] = FOR_LAUNCHES,
    [cudaLaunchAttributeAccessPolicyWindow] = FOR_ALL,
    [cudaLaunchAttributeCooperative] = FOR_KERNELS,
    [cudaLaunchAttributeSynchronizationPolicy] = FOR_STREAMS,
    [cudaLaunchAttributeClusterDimension] = FOR_KERNELS,
    [cudaLaunchAttributeClusterSchedulingPolicyPreference] = FOR_KERNELS,
    [cudaLaunchAttributeProgrammaticStreamSerialization] = FOR_LAUNCHES,
    [cudaLaunchAttributeProgrammaticEvent] = FOR_LAUNCHES,
    [cudaLaunchAttributePriority] = FOR_ALL,
    [cudaLaunchAttributeMemSyncDomainMap] = FOR_ALL,
    [cudaLaunchAttributeMemSyncDomain] = FOR_ALL,
    [cudaLaunchAttributePreferredClusterDimension] = FOR_KERNELS,
    [cudaLaunchAttributeLaunchCompletionEvent] = FOR_LAUNCHES,
    [cudaLaunchAttributeDeviceUpdatableKernelNode] = FOR_KERNELS,
    [cudaLaunchAttributePreferredSharedMemoryCarveout] = FOR_KERNELS,
    [NVLINK_SCHEDULING_ATTRIBUTE] = FOR_ALL};

bool is_attribute_for(int id, AttributeUse use) {
    return id >= 0 && id < LAUNCH_ATTRIBUTES && uses[id] & use;
}

static bool is_valid_value(int id, const CudaLaunchAttributeValue *value) {
    switch (id) {
    case cudaLaunchAttributeAccessPolicyWindow:
        return value->accessPolicyWindow.num_bytes <=
                   device_attribute(DEVICE_MAX_ACCESS_POLICY_WINDOW_SIZE) &&
               value->accessPolicyWindow.hitRatio >= 0 && value->accessPolicyWindow.hitRatio <= 1;
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
        return value->clusterSchedulingPolicyPreference <= cudaClusterSchedulingPolicyLoadBalancing;
    case cudaLaunchAttributeDeviceUpdatableKernelNode:
        return value->deviceUpdatableKernelNode.deviceUpdatable <= 1;
    case cudaLaunchAttributePreferredSharedMemoryCarveout:
        return value->sharedMemCarveout >= -1 && value->sharedMemCarveout <= 100;
    default: return true;
    }
}

CudaError check_attribute(int id, const CudaLaunchAttributeValue *value, AttributeUse use) {
    REQUIRE(is_attribute_for(id, use) && is_valid_value(id, value));
    if (id == cudaLaunchAttributeDeviceUpdatableKernelNode &&
        value->deviceUpdatableKernelNode.deviceUpdatable)
        return NOT_IMPLEMENTED("a kernel node that the device can update");
    return cudaSuccess;
}

const CudaLaunchAttributeValue *find_attribute(Attributes attributes, int id) {
    for (size_t i = attributes.count; i-- > 0;)
        if (attributes.items[i].id == id) return &attributes.items[i].val;
    return NULL;
}

void put_attribute(AttributeSet *set, int id, const CudaLaunchAttributeValue *value) {
    size_t at = 0;
    while (at < set->count && set->items[at].id != id) at++;
    set->items[at] = (CudaLaunchAttribute){id, *value};
    set->count = MAX(set->count, at + 1);
}

void copy_attributes_for(AttributeSet *set, Attributes from, AttributeUse use) {
    set->count = 0;
    for (size_t i = 0; i < from.count; i++)
        if (is_attribute_for(from.items[i].id, use))
            put_attribute(set, from.items[i].id, &from.items[i].val);
}
