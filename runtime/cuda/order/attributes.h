// Launch attributes, which streams, kernel nodes and launches share.
#pragma once
#include "runtime/cuda/api.h"

// The toolkits of CUDA 12 have no name for the last of them.
enum { NVLINK_SCHEDULING_ATTRIBUTE = 16, LAUNCH_ATTRIBUTES };

typedef enum { FOR_STREAMS = 1, FOR_NODES = 2, FOR_LAUNCHES = 4 } AttributeUse;

bool is_attribute_for(int id, AttributeUse use);
CudaError check_attribute(int id, const CudaLaunchAttributeValue *value, AttributeUse use);

typedef struct {
    const CudaLaunchAttribute *items;
    size_t count;
} Attributes;

// The last that has this id, or NULL.
const CudaLaunchAttributeValue *find_attribute(Attributes attributes, int id);

// It has one of each id at most.
typedef struct {
    CudaLaunchAttribute items[LAUNCH_ATTRIBUTES];
    size_t count;
} AttributeSet;

void put_attribute(AttributeSet *set, int id, const CudaLaunchAttributeValue *value);
void copy_attributes_for(AttributeSet *set, Attributes from, AttributeUse use); // empties it first

static inline Attributes attributes_in(const AttributeSet *set) {
    return (Attributes){set->items, set->count};
}
