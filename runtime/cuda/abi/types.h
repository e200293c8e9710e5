// The structs of the runtime (Cuda...) and of the driver (Cu...), where they differ. Fields have
// NVIDIA's names, so that a test can compare them with the toolkit's. Reserved space at the end of
// a struct is left out, since it has grown between releases.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { CUDA_RELEASE = 13000, LAST_RELEASE_12 = 12090, LAST_ATTRIBUTE = 147 };

typedef struct Array Array;
typedef struct Context Context;
typedef struct Event Event;
typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Stream Stream;

typedef struct {
    unsigned x, y, z;
} CudaDim3;
typedef struct {
    size_t width, height, depth;
} CudaExtent;
typedef struct {
    size_t x, y, z;
} CudaPos;
typedef struct {
    int type, id;
} CudaMemLocation;

// What __cudaRegisterFatBinary is given. With -rdc=true its version is 2, and the PTX is in the
// fatbins that were linked, whose list ends in NULL.
typedef struct {
    int magic, version;
    const unsigned char *data;
    const unsigned char *const *linked;
} FatbinWrapper;

typedef struct {
    char name[256], uuid[16], luid[8];
    unsigned luidDeviceNodeMask;
    size_t totalGlobalMem;
} CudaDeviceIdentity;

#define ELEMENTS(...) ELEMENTS_OF(__VA_ARGS__, 3, 2, 1, 0)
#define ELEMENTS_OF(a, b, c, count, ...) count
#define PROPERTY_FIELD(type, name, ...) type name[ELEMENTS(__VA_ARGS__)];

typedef struct {
    CudaDeviceIdentity identity;
#define PROPERTY PROPERTY_FIELD
#define ONLY_IN_12 PROPERTY_FIELD
#define ONLY_IN_13(...)
#include "runtime/cuda/abi/properties.def"
} CudaDeviceProp12;

typedef struct {
    CudaDeviceIdentity identity;
#define PROPERTY PROPERTY_FIELD
#define ONLY_IN_12(...)
#define ONLY_IN_13 PROPERTY_FIELD
#include "runtime/cuda/abi/properties.def"
} CudaDeviceProp13;

typedef struct {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
    int maxDynamicSharedSizeBytes, preferredShmemCarveout, clusterDimMustBeSet;
    int requiredClusterWidth, requiredClusterHeight, requiredClusterDepth;
    int clusterSchedulingPolicyPreference, nonPortableClusterSizeAllowed;
} CudaFuncAttributes;

typedef union {
    char pad[64];
    struct {
        void *base_ptr;
        size_t num_bytes;
        float hitRatio;
    } accessPolicyWindow;
    int cooperative, programmaticStreamSerializationAllowed, priority, sharedMemCarveout;
    unsigned clusterSchedulingPolicyPreference;
    CudaDim3 clusterDim, preferredClusterDim;
    struct {
        Event *event;
        int flags, triggerAtBlockStart; // a launch completion event lacks the second
    } programmaticEvent, launchCompletionEvent;
    struct {
        unsigned deviceUpdatable;
    } deviceUpdatableKernelNode;
} CudaLaunchAttributeValue;

typedef struct {
    int id;
    CudaLaunchAttributeValue val;
} CudaLaunchAttribute;

typedef struct {
    CudaDim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    Stream *stream;
    const CudaLaunchAttribute *attrs;
    unsigned numAttrs;
} CudaLaunchConfig;

typedef struct {
    CudaDim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    Stream *hStream;
    const CudaLaunchAttribute *attrs;
    unsigned numAttrs;
} CuLaunchConfig;

typedef struct {
    int x, y, z, w, f;
} CudaChannelFormatDesc;

typedef struct {
    size_t Width, Height;
    unsigned Format, NumChannels;
} CuArrayDescriptor;

typedef struct {
    size_t Width, Height, Depth;
    unsigned Format, NumChannels, Flags;
} CuArray3DDescriptor;

typedef struct {
    char *ptr;
    size_t pitch, xsize, ysize;
} CudaPitchedPtr;

typedef struct {
    Array *srcArray;
    CudaPos srcPos;
    CudaPitchedPtr srcPtr;
    Array *dstArray;
    CudaPos dstPos;
    CudaPitchedPtr dstPtr;
    CudaExtent extent;
    unsigned kind;
} CudaMemcpy3DParms;

typedef struct {
    Array *srcArray;
    CudaPos srcPos;
    CudaPitchedPtr srcPtr;
    int srcDevice;
    Array *dstArray;
    CudaPos dstPos;
    CudaPitchedPtr dstPtr;
    int dstDevice;
    CudaExtent extent;
} CudaMemcpy3DPeerParms;

// The driver's structs name each of these twice, with "src" and "dst" in front.
typedef struct {
    size_t XInBytes, Y;
    unsigned MemoryType;
    char *Host, *Device;
    struct Array *Array;
    size_t Pitch;
} CuEnd2D;

typedef struct {
    size_t XInBytes, Y, Z, LOD;
    unsigned MemoryType;
    char *Host, *Device;
    struct Array *Array;
    struct Context *Context; // only in a copy between peers
    size_t Pitch, Height;
} CuEnd3D;

typedef struct {
    CuEnd2D src, dst;
    size_t WidthInBytes, Height;
} CuMemcpy2D;

typedef struct {
    CuEnd3D src, dst;
    size_t WidthInBytes, Height, Depth;
} CuMemcpy3D;

typedef struct {
    unsigned srcAccessOrder;
    CudaMemLocation srcLocHint, dstLocHint;
    unsigned flags;
} CudaMemcpyAttributes;

typedef struct {
    char *dst;
    size_t pitch;
    unsigned value, elementSize;
    size_t width, height;
} CudaMemsetParams;

// In these two, an array is in `devPtr`, and the bytes of linear memory are in `width`.
typedef struct {
    int resType;
    struct {
        void *devPtr;
        CudaChannelFormatDesc desc;
        size_t width, height, pitchInBytes;
    } pitch2D;
} CudaResourceDesc;

typedef struct {
    int resType;
    struct {
        void *devPtr;
        unsigned format, numChannels;
        size_t width, height, pitchInBytes;
    } pitch2D;
} CuResourceDesc;

typedef struct {
    unsigned addressMode[3], filterMode, readMode;
    int sRGB;
    float borderColor[4];
    int normalizedCoords;
    unsigned maxAnisotropy, mipmapFilterMode;
    float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
    int disableTrilinearOptimization, seamlessCubemap;
} CudaTextureDesc;

typedef struct {
    unsigned addressMode[3], filterMode, flags, maxAnisotropy, mipmapFilterMode;
    float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp, borderColor[4];
} CuTextureDesc;

typedef struct {
    int type, device;
    void *devicePointer, *hostPointer;
} CudaPointerAttributes;

typedef struct {
    CudaMemLocation location;
    unsigned flags;
} CudaMemAccessDesc;

typedef struct {
    int allocType, handleTypes;
    CudaMemLocation location;
    void *win32SecurityAttributes;
    size_t maxSize;
    char reserved[56];
} CudaMemPoolProps;

typedef struct {
    int type, requestedHandleTypes;
    CudaMemLocation location;
    void *win32HandleMetaData;
    struct {
        unsigned char compressionType, others[7];
    } allocFlags;
} CuMemAllocationProp;

typedef struct {
    char reserved[64];
} CudaIpcHandle;

typedef struct {
    const void *func;
    CudaDim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
} CudaKernelNodeParams;

typedef struct {
    CudaKernelNodeParams common;
    const void *kern;
    Context *ctx;
} CuKernelNodeParams;

typedef struct {
    void (*fn)(void *data);
    void *userData;
} CudaHostNodeParams;

typedef struct {
    CudaMemPoolProps poolProps;
    const CudaMemAccessDesc *accessDescs;
    size_t accessDescCount, bytesize;
    void *dptr;
} CudaMemAllocNodeParams;

typedef struct {
    uint32_t *handle;
    unsigned type, size;
    Graph **phGraph_out;
} CudaConditionalNodeParams;

// Both APIs share this, but for the members that start with "cu".
typedef struct {
    int type, reserved0[3];
    union {
        CudaKernelNodeParams kernel;
        CuKernelNodeParams cuKernel;
        struct {
            int flags, reserved[3];
            CudaMemcpy3DParms copyParams;
        } memcpy;
        struct {
            int flags, reserved;
            Context *copyCtx;
            CuMemcpy3D copyParams;
        } cuMemcpy;
        CudaMemsetParams memset;
        CudaHostNodeParams host;
        struct {
            Graph *graph;
            int ownership;
        } graph;
        struct {
            Event *event;
        } eventWait, eventRecord;
        CudaMemAllocNodeParams alloc;
        struct {
            void *dptr;
        } free;
        CudaConditionalNodeParams conditional;
    };
} CudaGraphNodeParams;

typedef struct {
    unsigned char from_port, to_port, type, reserved[5];
} CudaGraphEdgeData;

typedef struct {
    unsigned long long flags;
    Stream *uploadStream;
    Node *errNode_out;
    int result_out;
} CudaGraphInstantiateParams;

typedef struct {
    int result;
    Node *errorNode, *errorFromNode;
} CudaGraphExecUpdateResultInfo;
