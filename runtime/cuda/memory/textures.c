// Texture and surface objects. A handle is the address of device memory that holds the encoding.
#include "runtime/cuda/memory/memory.h"

// The encoding is followed by the address of this.
typedef struct {
    Object object;
    void *handle;
    CudaResourceDesc resource;
    CudaTextureDesc sampling;
} Texture;

static CudaError describe_resource(const CudaResourceDesc *resource, heddle_texture *texture) {
    const __typeof__(resource->pitch2D) *memory = &resource->pitch2D;
    if (resource->resType == cudaResourceTypeArray ||
        resource->resType == cudaResourceTypeMipmappedArray) {
        const Array *array = memory->devPtr;
        REQUIRE_HANDLE(exists(array, ARRAY) &&
                       !array->texels.levels == (resource->resType == cudaResourceTypeArray));
        return GIVE(texture, array->texels);
    }
    bool has_rows = resource->resType == cudaResourceTypePitch2D;
    REQUIRE(has_rows || resource->resType == cudaResourceTypeLinear);
    TRY(describe_channels(&memory->desc, texture));
    size_t width = has_rows ? memory->width
                            : memory->width / (texture->channels * (size_t)memory->desc.x / 8),
           height = has_rows ? memory->height : 0;
    REQUIRE(width <= device_attribute(DEVICE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH) &&
            height <= INT32_MAX && is_device_memory(memory->devPtr, 1));
    texture->data = memory->devPtr;
    texture->size[0] = (uint32_t)width;
    texture->size[1] = (uint32_t)height;
    texture->pitch = has_rows ? memory->pitchInBytes : 0;
    texture->is_linear_memory = true;
    return cudaSuccess;
}

const heddle_address_mode address_modes[ADDRESS_MODES] = {[cudaAddressModeWrap] = HEDDLE_WRAP,
                                                          [cudaAddressModeClamp] = HEDDLE_CLAMP,
                                                          [cudaAddressModeMirror] = HEDDLE_MIRROR,
                                                          [cudaAddressModeBorder] = HEDDLE_BORDER};

static CudaError describe_sampling(const CudaTextureDesc *given, heddle_texture *texture) {
    bool is_one_line = texture->is_linear_memory && !texture->size[1],
         is_float = *texture->type == 'f';
    REQUIRE(given->filterMode <= 1 && given->mipmapFilterMode <= 1 && given->readMode <= 1);
    for (int i = 0; i < 3; i++) {
        REQUIRE(given->addressMode[i] <= cudaAddressModeBorder);
        texture->address[i] = address_modes[given->addressMode[i]];
    }
    if (!is_one_line) memcpy(texture->border, given->borderColor, sizeof texture->border);
    texture->filters = given->filterMode && !is_one_line;
    texture->filters_levels = given->mipmapFilterMode;
    // Reading as floats applies only to the integers that can be normalised.
    texture->normalized_values = given->readMode && !is_float && texture->type[1] != '3';
    texture->normalized_coordinates = given->normalizedCoords;
    texture->srgb = given->sRGB;
    texture->is_seamless = given->seamlessCubemap;
    texture->anisotropy = given->maxAnisotropy;
    texture->level_bias = given->mipmapLevelBias;
    texture->least_level = given->minMipmapLevelClamp;
    texture->most_level = given->maxMipmapLevelClamp;
    return texture->filters && !is_float && !texture->normalized_values
               ? cudaErrorInvalidFilterSetting
               : cudaSuccess;
}

static bool is_aligned(const void *start) {
    return (uintptr_t)start % device_attribute(DEVICE_TEXTURE_ALIGNMENT) == 0;
}

CudaError check_pitched_texture(const void *start, size_t width, size_t height, size_t pitch) {
    REQUIRE(is_aligned(start) && pitch % device_attribute(DEVICE_TEXTURE_PITCH_ALIGNMENT) == 0);
    REQUIRE(width <= device_attribute(DEVICE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
            height <= device_attribute(DEVICE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
            pitch <= device_attribute(DEVICE_MAXIMUM_TEXTURE2D_LINEAR_PITCH));
    return cudaSuccess;
}

// A reference is set one call at a time, so only an object must meet all of these at once.
static CudaError check_object(const CudaResourceDesc *resource, const heddle_texture *texels) {
    const __typeof__(resource->pitch2D) *memory = &resource->pitch2D;
    REQUIRE(!texels->levels || texels->normalized_coordinates);
    if (resource->resType == cudaResourceTypePitch2D)
        return check_pitched_texture(memory->devPtr, memory->width, memory->height,
                                     memory->pitchInBytes);
    REQUIRE(resource->resType != cudaResourceTypeLinear || is_aligned(memory->devPtr));
    return cudaSuccess;
}

static Texture **back_pointer(void *handle) {
    return (Texture **)(host_view(handle) + HEDDLE_OBJECT_BYTES);
}

static void finish_texture(void *object) {
    Texture *texture = object;
    if (texture->handle) heddle_free(devices->engine, texture->handle);
}

// A surface where `sampling` is NULL.
static CudaError create(void **handle, const CudaResourceDesc *resource,
                        const CudaTextureDesc *sampling, const void *view) {
    Context *context;
    heddle_texture texels = {0};
    TRY(current_context(&context));
    if (view) return NOT_IMPLEMENTED("a texture with a resource view");
    REQUIRE(handle && resource && (sampling || resource->resType == cudaResourceTypeArray));
    TRY(describe_resource(resource, &texels));
    if (sampling) TRY(describe_sampling(sampling, &texels));
    TRY(check_object(resource, &texels));
    texels.is_surface = !sampling;
    Texture *texture = object_create(sizeof *texture, TEXTURE, context, finish_texture);
    REQUIRE_MEMORY(texture);
    if (heddle_allocate(context->device->engine, HEDDLE_OBJECT_BYTES + sizeof(Texture *),
                        sampling ? "texture object" : "surface object", &texture->handle))
        return object_destroy(texture), cudaErrorMemoryAllocation;
    if (heddle_texture_encode(&texels, host_view(texture->handle)))
        return object_destroy(texture), cudaErrorInvalidValue;
    texture->resource = *resource;
    if (sampling) texture->sampling = *sampling;
    *back_pointer(*handle = texture->handle) = texture;
    return cudaSuccess;
}

static Texture *texture_of(void *handle) {
    bool has_one = (uintptr_t)handle % sizeof(Texture *) == 0 &&
                   is_mapped(handle, HEDDLE_OBJECT_BYTES + sizeof(Texture *));
    return has_one && exists(*back_pointer(handle), TEXTURE) ? *back_pointer(handle) : NULL;
}

// Kernels that were launched with it may still be to come.
static CudaError destroy(void *handle) {
    if (!handle) return cudaSuccess;
    REQUIRE(texture_of(handle));
    wait_for_context(texture_of(handle)->object.context);
    return destroy_handle(texture_of(handle), TEXTURE);
}

static CudaResourceDesc resource_of_driver(const CuResourceDesc *given) {
    return (CudaResourceDesc){
        given->resType,
        {given->pitch2D.devPtr,
         channels_of_driver(given->pitch2D.format, given->pitch2D.numChannels),
         given->pitch2D.width, given->pitch2D.height, given->pitch2D.pitchInBytes}};
}

static CudaTextureDesc sampling_of_driver(const CuTextureDesc *how) {
    CudaTextureDesc sampling = {{0},
                                how->filterMode,
                                !(how->flags & CU_TRSF_READ_AS_INTEGER),
                                !!(how->flags & CU_TRSF_SRGB),
                                {0},
                                !!(how->flags & CU_TRSF_NORMALIZED_COORDINATES),
                                how->maxAnisotropy,
                                how->mipmapFilterMode,
                                how->mipmapLevelBias,
                                how->minMipmapLevelClamp,
                                how->maxMipmapLevelClamp,
                                !!(how->flags & CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
                                !!(how->flags & CU_TRSF_SEAMLESS_CUBEMAP)};
    memcpy(sampling.addressMode, how->addressMode, sizeof sampling.addressMode);
    memcpy(sampling.borderColor, how->borderColor, sizeof sampling.borderColor);
    return sampling;
}

static CudaError create_for_driver(void **handle, const CuResourceDesc *given,
                                   const CuTextureDesc *how, const void *view) {
    REQUIRE(given);
    CudaResourceDesc resource = resource_of_driver(given);
    if (!how) return create(handle, &resource, NULL, NULL);
    CudaTextureDesc sampling = sampling_of_driver(how);
    return create(handle, &resource, &sampling, view);
}

CudaError describe_texture(const CuResourceDesc *given, const CuTextureDesc *how,
                           heddle_texture *texture) {
    CudaResourceDesc resource = resource_of_driver(given);
    CudaTextureDesc sampling = sampling_of_driver(how);
    return THEN(describe_resource(&resource, texture), describe_sampling(&sampling, texture));
}

// clang-format off
RUNTIME(cudaCreateTextureObject,
        (void **handle, const CudaResourceDesc *resource, const CudaTextureDesc *sampling,
         const void *view),
        IF_VALID(sampling, create(handle, resource, sampling, view)))
RUNTIME(cudaCreateSurfaceObject, (void **handle, const CudaResourceDesc *resource),
        create(handle, resource, NULL, NULL))
DRIVER(cuTexObjectCreate,
       (void **handle, const CuResourceDesc *resource, const CuTextureDesc *sampling,
        const void *view),
       IF_VALID(sampling, create_for_driver(handle, resource, sampling, view)))
DRIVER(cuSurfObjectCreate, (void **handle, const CuResourceDesc *resource),
       create_for_driver(handle, resource, NULL, NULL))
BOTH(cuTexObjectDestroy, cudaDestroyTextureObject, (void *handle), destroy(handle))
BOTH(cuSurfObjectDestroy, cudaDestroySurfaceObject, (void *handle), destroy(handle))
RUNTIME(cudaGetTextureObjectResourceDesc, (CudaResourceDesc *resource, void *handle),
        IF_VALID(texture_of(handle), GIVE(resource, texture_of(handle)->resource)))
RUNTIME(cudaGetSurfaceObjectResourceDesc, (CudaResourceDesc *resource, void *handle),
        IF_VALID(texture_of(handle), GIVE(resource, texture_of(handle)->resource)))
RUNTIME(cudaGetTextureObjectTextureDesc, (CudaTextureDesc *sampling, void *handle),
        IF_VALID(texture_of(handle), GIVE(sampling, texture_of(handle)->sampling)))
