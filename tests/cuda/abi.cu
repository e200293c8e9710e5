// Compiles only if Heddle's idea of the two APIs is the toolkit's.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <cuda.h>

namespace ours {
#include "runtime/cuda/abi/types.h"
}
// nvcc includes this header again further down, and it has no guard.
namespace toolkit {
#include <fatbinary_section.h>
}

#define CONSTANT(name, value) static_assert((int)name == value, #name);
#include "runtime/cuda/abi/constants.def"

#define AT(Ours, field, Theirs, theirs) static_assert(offsetof(ours::Ours, field) == offsetof(Theirs, theirs), #Ours "." #field);
#define FIELD(Ours, Theirs, name) AT(Ours, name, Theirs, name)
#define WHOLE(Ours, Theirs, last) FIELD(Ours, Theirs, last) static_assert(sizeof(ours::Ours) == sizeof(Theirs), #Ours);

#define PROPERTY(type, name, ...) static_assert(sizeof(Properties::name) == sizeof(cudaDeviceProp::name) && offsetof(Properties, name) == offsetof(cudaDeviceProp, name), #name);
#if CUDART_VERSION >= 13000
using Properties = ours::CudaDeviceProp13;
#define ONLY_IN_12(...)
#define ONLY_IN_13 PROPERTY
#define ATTRIBUTE(name, number, value) static_assert(CU_DEVICE_ATTRIBUTE_##name == number, #name);
#include "runtime/cuda/abi/attributes.def"
static_assert(CU_DEVICE_ATTRIBUTE_MAX > ours::LAST_ATTRIBUTE, "");
#else
using Properties = ours::CudaDeviceProp12;
#define ONLY_IN_12 PROPERTY
#define ONLY_IN_13(...)
#endif
#include "runtime/cuda/abi/properties.def"

FIELD(CudaDeviceIdentity, cudaDeviceProp, totalGlobalMem)
AT(FatbinWrapper, linked, toolkit::__fatBinC_Wrapper_t, filename_or_fatbins)
WHOLE(CudaDim3, dim3, z)
FIELD(CudaFuncAttributes, cudaFuncAttributes, ptxVersion)
FIELD(CudaFuncAttributes, cudaFuncAttributes, nonPortableClusterSizeAllowed)
WHOLE(CudaLaunchAttribute, cudaLaunchAttribute, val.clusterDim.z)
WHOLE(CudaLaunchAttribute, CUlaunchAttribute, id)
FIELD(CudaLaunchAttribute, cudaLaunchAttribute, val.accessPolicyWindow.hitRatio)
FIELD(CudaLaunchAttribute, cudaLaunchAttribute, val.programmaticEvent.triggerAtBlockStart)
WHOLE(CudaLaunchConfig, cudaLaunchConfig_t, numAttrs)
WHOLE(CuLaunchConfig, CUlaunchConfig, hStream)
WHOLE(CudaChannelFormatDesc, cudaChannelFormatDesc, f)
WHOLE(CuArrayDescriptor, CUDA_ARRAY_DESCRIPTOR, NumChannels)
WHOLE(CuArray3DDescriptor, CUDA_ARRAY3D_DESCRIPTOR, Flags)
WHOLE(CudaMemcpy3DParms, cudaMemcpy3DParms, dstPtr.ysize)
WHOLE(CudaMemcpy3DPeerParms, cudaMemcpy3DPeerParms, dstDevice)
WHOLE(CuMemcpy2D, CUDA_MEMCPY2D, Height)
AT(CuMemcpy2D, dst.Array, CUDA_MEMCPY2D, dstArray)
WHOLE(CuMemcpy3D, CUDA_MEMCPY3D, Depth)
AT(CuMemcpy3D, dst.Pitch, CUDA_MEMCPY3D_PEER, dstPitch)
WHOLE(CudaMemsetParams, cudaMemsetParams, elementSize)
WHOLE(CudaMemsetParams, CUDA_MEMSET_NODE_PARAMS, width)
AT(CudaResourceDesc, pitch2D.pitchInBytes, cudaResourceDesc, res.pitch2D.pitchInBytes)
AT(CudaResourceDesc, pitch2D.width, cudaResourceDesc, res.linear.sizeInBytes)
AT(CuResourceDesc, pitch2D.width, CUDA_RESOURCE_DESC, res.linear.sizeInBytes)
WHOLE(CudaTextureDesc, cudaTextureDesc, normalizedCoords)
FIELD(CuTextureDesc, CUDA_TEXTURE_DESC, borderColor)
FIELD(CudaPointerAttributes, cudaPointerAttributes, hostPointer)
WHOLE(CudaMemAccessDesc, CUmemAccessDesc, flags)
WHOLE(CudaMemPoolProps, cudaMemPoolProps, maxSize)
WHOLE(CudaMemPoolProps, CUmemPoolProps, maxSize)
WHOLE(CuMemAllocationProp, CUmemAllocationProp, allocFlags.compressionType)
WHOLE(CudaIpcHandle, cudaIpcMemHandle_t, reserved)
WHOLE(CudaIpcHandle, cudaMemPoolPtrExportData, reserved)
WHOLE(CudaKernelNodeParams, cudaKernelNodeParams, extra)
WHOLE(CuKernelNodeParams, CUDA_KERNEL_NODE_PARAMS, ctx)
WHOLE(CudaMemAllocNodeParams, cudaMemAllocNodeParams, dptr)
FIELD(CudaGraphNodeParams, cudaGraphNodeParams, memcpy.copyParams.kind)
FIELD(CudaGraphNodeParams, cudaGraphNodeParams, conditional.phGraph_out)
AT(CudaGraphNodeParams, cuMemcpy.copyParams, CUgraphNodeParams, memcpy.copyParams)
WHOLE(CudaGraphEdgeData, cudaGraphEdgeData, type)
WHOLE(CudaGraphInstantiateParams, cudaGraphInstantiateParams, result_out)
WHOLE(CudaGraphExecUpdateResultInfo, cudaGraphExecUpdateResultInfo, errorFromNode)

#if CUDART_VERSION >= 13000
WHOLE(CudaMemcpyAttributes, cudaMemcpyAttributes, flags)
#define RUNTIME_ERROR(name, number, text) static_assert(name == number, #name);
#define DRIVER_ERROR RUNTIME_ERROR
#define ERROR(name, number, driver_name, text) static_assert(name == number && driver_name == number, #name);
#include "runtime/cuda/abi/rare_errors.def"
#undef RUNTIME_ERROR
#undef ERROR
#endif

// Run without Heddle, this asks NVIDIA's runtime for its texts. It also lists the names of errors.
int main() {
    for (int error = 0; error <= cudaErrorApiFailureBase; error++)
        if (!strncmp(cudaGetErrorName((cudaError_t)error), "cuda", 4)) printf("%d %s\n", error, cudaGetErrorName((cudaError_t)error));
#define RUNTIME_ERROR(name, number, text) \
    static_assert(name == number, #name); \
    if (strcmp(cudaGetErrorString(name), text)) return puts(#name);
#define ERROR(name, number, driver_name, text) \
    static_assert(driver_name == number, #name); \
    RUNTIME_ERROR(name, number, text)
#include "runtime/cuda/abi/errors.def"
}
