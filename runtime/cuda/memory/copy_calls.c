// The many ways in which the two APIs describe a copy.
#include "runtime/cuda/code/code.h"
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

#define TO_DEVICE cudaMemcpyHostToDevice
#define TO_HOST cudaMemcpyDeviceToHost
#define ON_DEVICE cudaMemcpyDeviceToDevice

static Copy wrong(CudaError error) { return (Copy){.error = error}; }

static Copy box_copy(End to, End from, CudaExtent extent, unsigned kind) {
    to.must_be_on_device = kind == TO_DEVICE || kind == ON_DEVICE;
    from.must_be_on_device = kind == TO_HOST || kind == ON_DEVICE;
    return kind <= cudaMemcpyDefault ? (Copy){to, from, extent, kind}
                                     : wrong(cudaErrorInvalidMemcpyDirection);
}

static End rows(const void *pointer, size_t pitch) {
    return (End){NULL, (char *)pointer, pitch, 1};
}
static End in_array(Array *array, size_t x, size_t y) { return (End){array, .at = {x, y}}; }

static Copy plane_copy(End to, End from, size_t width, size_t height, unsigned kind) {
    if ((!to.array && to.pitch < width) || (!from.array && from.pitch < width))
        return wrong(cudaErrorInvalidPitchValue);
    return box_copy(to, from, (CudaExtent){width, height, 1}, kind);
}

Copy linear_copy(void *to, const void *from, size_t bytes, unsigned kind) {
    return plane_copy(rows(to, bytes), rows(from, bytes), bytes, 1, kind);
}

static Copy between_devices(Copy copy, int to, int from) {
    CudaError error = THEN(check_ordinal(to), check_ordinal(from));
    if (error) return wrong(error);
    copy.peers = only(&devices[to]) | only(&devices[from]);
    return copy;
}

// Where a context is NULL, the address alone says which device is meant.
static Copy between_contexts(Copy copy, const Context *to, const Context *from) {
    if ((to && !exists(to, CONTEXT)) || (from && !exists(from, CONTEXT)))
        return wrong(cudaErrorDeviceUninitialized);
    copy.peers = (to ? only(to->device) : 0) | (from ? only(from->device) : 0);
    return copy;
}

// For the older calls, which run on from one row into the next. NULL where that is out of bounds.
static char *within(const Array *array, size_t x, size_t y) {
    if (!exists(array, ARRAY)) return NULL;
    size_t pitch = array->texel_bytes * array->extent.width;
    return x < pitch && y < array->extent.height ? (char *)array->texels.data + y * pitch + x
                                                 : NULL;
}

Copy symbol_copy(const void *symbol, size_t offset, void *other, size_t bytes, unsigned kind,
                 bool to_symbol) {
    char *start;
    size_t size;
    CudaError error = find_symbol(symbol, &start, &size);
    if (error) return wrong(error);
    if (kind != (to_symbol ? TO_DEVICE : TO_HOST) && kind != ON_DEVICE && kind != cudaMemcpyDefault)
        return wrong(cudaErrorInvalidMemcpyDirection);
    if (offset > size || bytes > size - offset) return wrong(cudaErrorInvalidValue);
    return to_symbol ? linear_copy(start + offset, other, bytes, kind)
                     : linear_copy(other, start + offset, bytes, kind);
}

static size_t texel_bytes(const Array *array) {
    return array && exists(array, ARRAY) ? array->texel_bytes : 1;
}

static End end_of_runtime(Array *array, CudaPos at, CudaPitchedPtr memory) {
    return (End){array,
                 memory.ptr,
                 memory.pitch,
                 memory.ysize,
                 {MIN(at.x, INT32_MAX) * texel_bytes(array), at.y, at.z}};
}

// Where an array takes part, the width counts its texels, as does a position in it.
Copy copy_of_runtime(const CudaMemcpy3DParms *p) {
    if (!p || !p->srcArray == !p->srcPtr.ptr || !p->dstArray == !p->dstPtr.ptr ||
        ((p->srcArray || p->dstArray) && p->extent.width > INT32_MAX) ||
        (p->srcArray && p->dstArray && texel_bytes(p->srcArray) != texel_bytes(p->dstArray)))
        return wrong(cudaErrorInvalidValue);
    CudaExtent extent = {p->extent.width * texel_bytes(p->dstArray ? p->dstArray : p->srcArray),
                         p->extent.height, p->extent.depth};
    return box_copy(end_of_runtime(p->dstArray, p->dstPos, p->dstPtr),
                    end_of_runtime(p->srcArray, p->srcPos, p->srcPtr), extent, p->kind);
}

static Copy copy_of_peers(const CudaMemcpy3DPeerParms *p) {
    if (!p) return wrong(cudaErrorInvalidValue);
    CudaMemcpy3DParms plain = {p->srcArray, p->srcPos, p->srcPtr, p->dstArray,
                               p->dstPos,   p->dstPtr, p->extent, ON_DEVICE};
    return between_devices(copy_of_runtime(&plain), p->dstDevice, p->srcDevice);
}

CudaMemcpy3DParms copy_for_runtime(const Work *work) {
    const Copy *copy = copy_of_work(work);
    End to = copy->to, from = copy->from;
    return (CudaMemcpy3DParms){from.array,
                               {from.at.x / texel_bytes(from.array), from.at.y, from.at.z},
                               {from.pointer, from.pitch, from.pitch, from.height},
                               to.array,
                               {to.at.x / texel_bytes(to.array), to.at.y, to.at.z},
                               {to.pointer, to.pitch, to.pitch, to.height},
                               {copy->extent.width / texel_bytes(to.array ? to.array : from.array),
                                copy->extent.height, copy->extent.depth},
                               copy->kind};
}

// A pitch or a height of 0 means that the box is packed.
static End end_of_driver(CuEnd3D end, CudaExtent extent) {
    unsigned type = end.MemoryType;
    char *pointer = type == cudaMemoryTypeHost                                      ? end.Host
                    : type == cudaMemoryTypeDevice || type == CU_MEMORYTYPE_UNIFIED ? end.Device
                                                                                    : NULL;
    return (End){type == CU_MEMORYTYPE_ARRAY ? end.Array : NULL,
                 pointer,
                 end.Pitch ? end.Pitch : extent.width,
                 end.Height ? end.Height : extent.height,
                 {end.XInBytes, end.Y, end.Z},
                 type == cudaMemoryTypeDevice};
}

Copy copy_of_driver(const CuMemcpy3D *p) {
    if (!p || p->src.LOD || p->dst.LOD) return wrong(cudaErrorInvalidValue);
    CudaExtent extent = {p->WidthInBytes, p->Height, p->Depth};
    return (Copy){end_of_driver(p->dst, extent), end_of_driver(p->src, extent), extent,
                  cudaMemcpyDefault};
}

static CuEnd3D deepened(CuEnd2D end) {
    return (CuEnd3D){end.XInBytes,      end.Y,      .MemoryType = end.MemoryType,
                     end.Host,          end.Device, end.Array,
                     .Pitch = end.Pitch};
}

static Copy plane_of_driver(const CuMemcpy2D *p) {
    return copy_of_driver(
        p ? &(CuMemcpy3D){deepened(p->src), deepened(p->dst), p->WidthInBytes, p->Height, 1}
          : NULL);
}

static CuEnd3D end_for_driver(End end) {
    unsigned type = end.array                  ? CU_MEMORYTYPE_ARRAY
                    : end.must_be_on_device    ? cudaMemoryTypeDevice
                    : is_pageable(end.pointer) ? cudaMemoryTypeHost
                                               : CU_MEMORYTYPE_UNIFIED;
    return (CuEnd3D){end.at.x,    end.at.y,  end.at.z, 0,         type,      end.pointer,
                     end.pointer, end.array, NULL,     end.pitch, end.height};
}

CuMemcpy3D copy_for_driver(const Work *work) {
    const Copy *copy = copy_of_work(work);
    return (CuMemcpy3D){end_for_driver(copy->from), end_for_driver(copy->to), copy->extent.width,
                        copy->extent.height, copy->extent.depth};
}

// A call, and its twin that takes a stream.
#define COPY_CALLS(API, name, asynchronous, parameters, copy)               \
    API##_PTDS(name, parameters, issue_copy(copy, NULL, false)) API##_PTSZ( \
        asynchronous, (UNWRAPPED parameters, Stream * stream), issue_copy(copy, stream, true))
#define RUNTIME_COPY(name, ...) COPY_CALLS(RUNTIME, name, name##Async, __VA_ARGS__)
#define DRIVER_COPY(name, suffix, ...) \
    COPY_CALLS(DRIVER, name##suffix, name##Async##suffix, __VA_ARGS__)

// clang-format off
RUNTIME_COPY(cudaMemcpy, (void *to, void *from, size_t bytes, unsigned kind),
             linear_copy(to, from, bytes, kind))
RUNTIME_COPY(cudaMemcpyPeer, (void *to, int to_device, void *from, int from_device, size_t bytes),
             between_devices(linear_copy(to, from, bytes, ON_DEVICE), to_device, from_device))
RUNTIME_COPY(cudaMemcpyToSymbol,
             (const void *symbol, void *from, size_t bytes, size_t offset, unsigned kind),
             symbol_copy(symbol, offset, from, bytes, kind, true))
RUNTIME_COPY(cudaMemcpyFromSymbol,
             (void *to, const void *symbol, size_t bytes, size_t offset, unsigned kind),
             symbol_copy(symbol, offset, to, bytes, kind, false))
RUNTIME_COPY(cudaMemcpy2D,
             (void *to, size_t to_pitch, void *from, size_t from_pitch, size_t width, size_t height,
              unsigned kind),
             plane_copy(rows(to, to_pitch), rows(from, from_pitch), width, height, kind))
RUNTIME_COPY(cudaMemcpy2DToArray,
             (Array *to, size_t x, size_t y, void *from, size_t pitch, size_t width, size_t height,
              unsigned kind),
             plane_copy(in_array(to, x, y), rows(from, pitch), width, height, kind))
RUNTIME_COPY(cudaMemcpy2DFromArray,
             (void *to, size_t pitch, Array *from, size_t x, size_t y, size_t width, size_t height,
              unsigned kind),
             plane_copy(rows(to, pitch), in_array(from, x, y), width, height, kind))
RUNTIME_PTDS(cudaMemcpy2DArrayToArray,
             (Array *to, size_t to_x, size_t to_y, Array *from, size_t x, size_t y, size_t width,
              size_t height, unsigned kind),
             issue_copy(plane_copy(in_array(to, to_x, to_y), in_array(from, x, y), width, height,
                                   kind),
                        NULL, false))
RUNTIME_COPY(cudaMemcpyToArray,
             (Array *to, size_t x, size_t y, void *from, size_t bytes, unsigned kind),
             linear_copy(within(to, x, y), from, bytes, kind))
RUNTIME_COPY(cudaMemcpyFromArray,
             (void *to, Array *from, size_t x, size_t y, size_t bytes, unsigned kind),
             linear_copy(to, within(from, x, y), bytes, kind))
RUNTIME_PTDS(cudaMemcpyArrayToArray,
             (Array *to, size_t to_x, size_t to_y, Array *from, size_t x, size_t y, size_t bytes,
              unsigned kind),
             issue_copy(linear_copy(within(to, to_x, to_y), within(from, x, y), bytes, kind), NULL,
                        false))
RUNTIME_COPY(cudaMemcpy3D, (const CudaMemcpy3DParms *p), copy_of_runtime(p))
RUNTIME_COPY(cudaMemcpy3DPeer, (const CudaMemcpy3DPeerParms *p), copy_of_peers(p))

DRIVER_COPY(cuMemcpy, , (void *to, void *from, size_t bytes),
            linear_copy(to, from, bytes, cudaMemcpyDefault))
DRIVER_COPY(cuMemcpyHtoD, _v2, (void *to, void *from, size_t bytes),
            linear_copy(to, from, bytes, TO_DEVICE))
DRIVER_COPY(cuMemcpyDtoH, _v2, (void *to, void *from, size_t bytes),
            linear_copy(to, from, bytes, TO_HOST))
DRIVER_COPY(cuMemcpyDtoD, _v2, (void *to, void *from, size_t bytes),
            linear_copy(to, from, bytes, ON_DEVICE))
DRIVER_COPY(cuMemcpyPeer, ,
            (void *to, Context *to_context, void *from, Context *from_context, size_t bytes),
            between_contexts(linear_copy(to, from, bytes, ON_DEVICE), to_context, from_context))
DRIVER_COPY(cuMemcpyHtoA, _v2, (Array *to, size_t x, void *from, size_t bytes),
            linear_copy(within(to, x, 0), from, bytes, TO_DEVICE))
DRIVER_COPY(cuMemcpyAtoH, _v2, (void *to, Array *from, size_t x, size_t bytes),
            linear_copy(to, within(from, x, 0), bytes, TO_HOST))
DRIVER_PTDS(cuMemcpyDtoA_v2, (Array *to, size_t x, void *from, size_t bytes),
            issue_copy(linear_copy(within(to, x, 0), from, bytes, ON_DEVICE), NULL, false))
DRIVER_PTDS(cuMemcpyAtoD_v2, (void *to, Array *from, size_t x, size_t bytes),
            issue_copy(linear_copy(to, within(from, x, 0), bytes, ON_DEVICE), NULL, false))
DRIVER_PTDS(cuMemcpyAtoA_v2, (Array *to, size_t to_x, Array *from, size_t x, size_t bytes),
            issue_copy(linear_copy(within(to, to_x, 0), within(from, x, 0), bytes, ON_DEVICE), NULL,
                       false))
DRIVER_COPY(cuMemcpy2D, _v2, (const CuMemcpy2D *p), plane_of_driver(p))
DRIVER_PTDS(cuMemcpy2DUnaligned_v2, (const CuMemcpy2D *p),
            issue_copy(plane_of_driver(p), NULL, false))
DRIVER_COPY(cuMemcpy3D, _v2, (const CuMemcpy3D *p), copy_of_driver(p))
DRIVER_COPY(cuMemcpy3DPeer, , (const CuMemcpy3D *p),
            between_contexts(copy_of_driver(p), p ? p->dst.Context : NULL,
                             p ? p->src.Context : NULL))
