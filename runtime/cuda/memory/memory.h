// Allocations of every kind, arrays, and the work that copies and fills them.
#pragma once
#include "runtime/cuda/order/work.h"

// allocations.c

// Where Heddle itself finds the bytes at a pointer, since device memory is hidden from the host.
static inline char *host_view(const void *pointer) {
    return heddle_host_view(devices->engine, pointer);
}

typedef enum {
    DEVICE_MEMORY,
    PINNED_MEMORY,
    REGISTERED_MEMORY, // the program's own
    MANAGED_MEMORY,
    POOLED_MEMORY,
    GRAPH_MEMORY,    // keeps its addresses between launches
    RESERVED_MEMORY, // addresses, over which physical memory is mapped
    IMPORTED_MEMORY, // from another process
} MemoryKind;

typedef struct Pool Pool;
typedef struct Mapping Mapping;

typedef struct {
    Object object;
    char *start;
    size_t bytes;
    MemoryKind kind;
    Device *device;
    uint64_t id;
    unsigned flags; // of host memory
    bool syncs_copies;
    int file;               // that is mapped over it, or -1
    unsigned further_opens; // of imported memory, beyond the first
    Pool *pool;
    Work *graph_work; // that allocates it
    bool is_freed_by_its_graph, is_freed_by_another_graph;
    struct Advice *advice; // for each page of managed memory, or NULL
    POINTERS(Mapping) mappings;
    HostCalls made_by; // where leaks are looked for, and the program must free it
} Allocation;

// It ends with `context`, unless that is NULL.
CudaError allocation_create(Allocation **allocation, MemoryKind kind, size_t bytes, Device *device,
                            Context *context);
CudaError allocation_adopt(Allocation **allocation, MemoryKind kind, void *start, size_t bytes,
                           Device *device, Context *context);
Allocation *allocation_at(const void *pointer); // NULL where there is none
void for_each_allocation(void (*visit)(Allocation *allocation, void *context), void *context);
void grant(void *start, size_t bytes, DeviceSet which, bool allowed);
void set_peer_access(Device *visitor, Device *owner, bool allowed);
void allocation_forget(Allocation *allocation); // calls no longer find it by its address
CudaError free_allocation(void *pointer,
                          unsigned kinds); // a bit for each MemoryKind that it may be
bool has_room(const Device *device, size_t bytes);
bool is_device_memory(const void *pointer,
                      size_t bytes); // all of it, by the time that a stream gets there
bool is_mapped(const void *pointer, size_t bytes); // now, for some device; needs no lock
bool is_pageable(const void *pointer);
Device *device_holding(const void *pointer); // NULL for the host's memory, and for none
bool always_synchronizes(const void *pointer, const Context *context); // a copy or a fill there
bool map_file(void *start, size_t bytes, int file, size_t offset);     // anonymous memory for -1
CudaError location_device(CudaMemLocation location, Device **device);

void report_leak(Allocation *allocation, void *context); // in misuse.c

// access.c

typedef struct {
    DeviceSet readers, writers;
} DeviceAccess;

// Changes `access` for the devices that the list names, which `named` gets.
CudaError read_access(const CudaMemAccessDesc *list, size_t count, DeviceAccess *access,
                      DeviceSet *named);
void grant_access(void *start, size_t bytes, DeviceSet which, DeviceAccess access);
unsigned access_flags(DeviceAccess access, const Device *device);
DeviceAccess access_at(const void *pointer, size_t bytes);
bool is_read_only(const void *pointer, size_t bytes); // for every device that can reach it

// pools.c

Made free_work(void *pointer);
void *free_work_pointer(const Work *work);
CudaError free_in_stream(Allocation *allocation, Stream *stream); // at once for NULL
CudaError pool_allocate(Allocation **allocation, Pool *pool, size_t bytes);

// What other processes know a pool by. All zero for one that cannot be exported.
typedef struct {
    uint64_t id;
    int process;
    unsigned index; // of its device
} PoolName;

PoolName pool_name(const Pool *pool);
bool is_imported_pool(const Pool *pool);
CudaError pool_import(Pool **pool, PoolName name);

// graph_memory.c

Made graph_allocation_work(CudaMemAllocNodeParams *parameters); // fills in the address
const CudaMemAllocNodeParams *graph_allocation_parameters(const Work *work);
CudaError free_graph_memory(Allocation *allocation, Stream *stream);
bool is_live_graph_memory(const Work *allocation_work);
CudaError free_if_live(Work *allocation_work, Stream *stream);

// virtual.c

// A range of device addresses, and what is mapped there.
typedef struct {
    char *start;
    size_t bytes;
    Device *device;
    int handle_types;
} MappedRange;

bool find_mapping(MappedRange *region, const Allocation *reservation, const void *pointer);
void unmap_all(Allocation *reservation);

// arrays.c

struct Array {
    Object object;
    heddle_texture texels;
    CudaChannelFormatDesc format;
    CudaExtent given, extent; // the second has no zeros; its depth also counts layers and faces
    size_t texel_bytes;
    unsigned flags;
    Array *mipmap; // that it is a level of, or NULL
    Array *levels[18];
};

CudaError describe_channels(const CudaChannelFormatDesc *format, heddle_texture *texture);
CudaChannelFormatDesc channels_of_driver(unsigned format, unsigned count);
unsigned format_for_driver(CudaChannelFormatDesc format);

// textures.c

enum { ADDRESS_MODES = cudaAddressModeBorder + 1 };
extern const heddle_address_mode address_modes[ADDRESS_MODES]; // by CUDA's numbers

CudaError check_pitched_texture(const void *start, size_t width, size_t height, size_t pitch);
CudaError describe_texture(const CuResourceDesc *given, const CuTextureDesc *how,
                           heddle_texture *texture);

// copies.c

// Where the program says that one end of a copy is.
typedef struct {
    Array *array;
    char *pointer;
    size_t pitch, height;
    CudaPos at; // its x is in bytes, like the copy's width
    bool must_be_on_device;
} End;

typedef struct {
    End to, from;
    CudaExtent extent;
    unsigned kind;
    CudaError error;
    DeviceSet peers; // that a copy between peers names
} Copy;

Made copy_work(Copy copy);
const Copy *copy_of_work(const Work *work);
CudaError issue_copy(Copy copy, Stream *handle, bool is_async);
bool can_update_copy(const Work *old, const Work *fresh); // in an executable graph
bool needs_host_or_array(const Work *work); // a copy of pageable memory, or of an array
bool is_line_copy(const Work *work);        // of one row, which is not empty
double transfer_seconds(size_t bytes, bool crosses_link);
CudaError check_still_mapped(const void *first, size_t span, const char *what); // as the work runs

// copy_calls.c

Copy linear_copy(void *to, const void *from, size_t bytes, unsigned kind);
Copy symbol_copy(const void *symbol, size_t offset, void *other, size_t bytes, unsigned kind,
                 bool to_symbol);
Copy copy_of_runtime(const CudaMemcpy3DParms *parameters);
Copy copy_of_driver(const CuMemcpy3D *parameters);
CudaMemcpy3DParms copy_for_runtime(const Work *work);
CuMemcpy3D copy_for_driver(const Work *work);

// fills.c

Made fill_node_work(const CudaMemsetParams *parameters);
const CudaMemsetParams *fill_work_parameters(const Work *work);
bool can_update_fill(const Work *old, const Work *fresh);

// The bytes from the first of a box to its last; SIZE_MAX where they cannot be counted.
static inline size_t span_of(CudaExtent extent, size_t pitch, size_t height) {
    size_t rows, bytes;
    return __builtin_mul_overflow(extent.depth - 1, height, &rows) ||
                   __builtin_add_overflow(rows, extent.height - 1, &rows) ||
                   __builtin_mul_overflow(rows, pitch, &bytes) ||
                   __builtin_add_overflow(bytes, extent.width, &bytes)
               ? SIZE_MAX
               : bytes;
}
