// CUDA arrays. An array is packed device memory, and a mipmap has its levels one after another.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

EXPORTED(CudaChannelFormatDesc, cudaCreateChannelDesc, int x, int y, int z, int w, int kind) {
    return (CudaChannelFormatDesc){x, y, z, w, kind};
}

CudaError describe_channels(const CudaChannelFormatDesc *format, heddle_texture *texture) {
    static const char *const types[][3] = {[cudaChannelFormatKindSigned] = {"s8", "s16", "s32"},
                                           [cudaChannelFormatKindUnsigned] = {"u8", "u16", "u32"},
                                           [cudaChannelFormatKindFloat] = {NULL, "f16", "f32"}};
    if (format->f > cudaChannelFormatKindNone)
        return NOT_IMPLEMENTED("a texture of a packed or compressed format");
    int bits = format->x;
    texture->channels = format->w ? 4 : format->y ? 2 : 1;
    bool alike = format->y == (texture->channels > 1 ? bits : 0) &&
                 format->z == (texture->channels > 2 ? bits : 0) && format->w == format->z;
    bool known = (unsigned)format->f <= cudaChannelFormatKindFloat &&
                 (bits == 8 || bits == 16 || bits == 32);
    texture->type = alike && known ? types[format->f][bits / 16] : NULL;
    return texture->type ? cudaSuccess : cudaErrorInvalidChannelDescriptor;
}

// The driver numbers its integer formats of 8, 16 and 32 bits in a row.
CudaChannelFormatDesc channels_of_driver(unsigned format, unsigned count) {
    unsigned as_unsigned = format - CU_AD_FORMAT_UNSIGNED_INT8,
             as_signed = format - CU_AD_FORMAT_SIGNED_INT8;
    int bits = as_unsigned < 3               ? 8 << as_unsigned
               : as_signed < 3               ? 8 << as_signed
               : format == CU_AD_FORMAT_HALF ? 16
                                             : 32;
    int kind = as_unsigned < 3 ? cudaChannelFormatKindUnsigned
               : as_signed < 3 ? cudaChannelFormatKindSigned
               : format == CU_AD_FORMAT_HALF || format == CU_AD_FORMAT_FLOAT
                   ? cudaChannelFormatKindFloat
                   : cudaChannelFormatKindNone + (format > CU_AD_FORMAT_FLOAT);
    return (CudaChannelFormatDesc){count && count <= 4 ? bits : 0, count > 1 ? bits : 0,
                                   count > 2 ? bits : 0, count > 3 ? bits : 0, kind};
}

unsigned format_for_driver(CudaChannelFormatDesc format) {
    if (format.f == cudaChannelFormatKindFloat)
        return format.x == 16 ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_FLOAT;
    return (unsigned)((format.f == cudaChannelFormatKindSigned ? CU_AD_FORMAT_SIGNED_INT8
                                                               : CU_AD_FORMAT_UNSIGNED_INT8) +
                      format.x / 16);
}

static size_t bytes_of(const Array *array) {
    return array->texel_bytes * array->extent.width * array->extent.height * array->extent.depth;
}

static void set_size(Array *array, CudaExtent given) {
    array->given = given;
    array->extent = (CudaExtent){given.width, MAX(given.height, 1), MAX(given.depth, 1)};
    array->texels.size[0] = (uint32_t)given.width;
    array->texels.size[1] = (uint32_t)given.height;
    array->texels.size[2] =
        array->flags & (cudaArrayLayered | cudaArrayCubemap) ? 0 : (uint32_t)given.depth;
}

static size_t half(size_t size) { return size > 1 ? size / 2 : size; }

// To the next level of a mipmap.
static void halve(Array *array) {
    CudaExtent size = array->given;
    set_size(array, (CudaExtent){half(size.width), half(size.height),
                                 array->texels.size[2] ? half(size.depth) : size.depth});
}

static void finish_array(void *object) {
    Array *array = object;
    for (size_t i = 0; i < COUNT_OF(array->levels); i++)
        if (array->levels[i]) object_destroy(array->levels[i]);
    if (!array->mipmap) heddle_free(devices->engine, array->texels.data);
}

static CudaError keep(Array **handle, Array array, Context *context) {
    if (!(*handle = object_create(sizeof array, ARRAY, context, finish_array)))
        return finish_array(&array), cudaErrorMemoryAllocation;
    array.object = (*handle)->object;
    return GIVE(*handle, array);
}

// The attributes that bound each dimension of an array; 0 for a dimension that it lacks.
typedef struct {
    DeviceAttribute width, height, depth;
} Limits;

#define LIMITS_1D(name) \
    { DEVICE_MAXIMUM_##name##_WIDTH }
#define LIMITS_2D(name) \
    { DEVICE_MAXIMUM_##name##_WIDTH, DEVICE_MAXIMUM_##name##_HEIGHT }

typedef enum {
    LINE,
    PLANE,
    VOLUME,
    LAYERED_LINE,
    LAYERED_PLANE,
    CUBE,
    LAYERED_CUBE,
    SHAPES
} ArrayShape;

// clang-format off
#define LIMITS_OF(use) {                                                                          \
    [LINE] = LIMITS_1D(use##1D),                                                                  \
    [PLANE] = LIMITS_2D(use##2D),                                                                 \
    [VOLUME] = {DEVICE_MAXIMUM_##use##3D_WIDTH, DEVICE_MAXIMUM_##use##3D_HEIGHT, DEVICE_MAXIMUM_##use##3D_DEPTH},      \
    [LAYERED_LINE] = {DEVICE_MAXIMUM_##use##1D_LAYERED_WIDTH, 0, DEVICE_MAXIMUM_##use##1D_LAYERED_LAYERS},      \
    [LAYERED_PLANE] = {DEVICE_MAXIMUM_##use##2D_LAYERED_WIDTH, DEVICE_MAXIMUM_##use##2D_LAYERED_HEIGHT,         \
                       DEVICE_MAXIMUM_##use##2D_LAYERED_LAYERS},                                         \
    [CUBE] = LIMITS_1D(use##CUBEMAP),                                                             \
    [LAYERED_CUBE] = {DEVICE_MAXIMUM_##use##CUBEMAP_LAYERED_WIDTH, 0,                                    \
                      DEVICE_MAXIMUM_##use##CUBEMAP_LAYERED_LAYERS}}
// clang-format on

static ArrayShape shape_of(CudaExtent extent, unsigned flags) {
    if (flags & cudaArrayCubemap) return flags & cudaArrayLayered ? LAYERED_CUBE : CUBE;
    if (flags & cudaArrayLayered) return extent.height ? LAYERED_PLANE : LAYERED_LINE;
    return extent.depth ? VOLUME : extent.height ? PLANE : LINE;
}

static bool fits(CudaExtent extent, Limits limits) {
    return extent.width <= device_attribute(limits.width) &&
           (!limits.height || extent.height <= device_attribute(limits.height)) &&
           (!limits.depth || extent.depth <= device_attribute(limits.depth));
}

static bool is_within_limits(CudaExtent extent, unsigned flags, bool is_mipmap) {
    static const Limits textures[SHAPES] = LIMITS_OF(TEXTURE),
                        surfaces[SHAPES] = LIMITS_OF(SURFACE);
    static const Limits mipmaps[] = {
        [LINE] = LIMITS_1D(TEXTURE1D_MIPMAPPED), [PLANE] = LIMITS_2D(TEXTURE2D_MIPMAPPED)};
    static const Limits gathers = LIMITS_2D(TEXTURE2D_GATHER);
    static const Limits deep_volumes = {DEVICE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE,
                                        DEVICE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE,
                                        DEVICE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE};
    ArrayShape shape = shape_of(extent, flags);
    if (flags & cudaArraySurfaceLoadStore && !fits(extent, surfaces[shape])) return false;
    if (flags & cudaArrayTextureGather) return fits(extent, gathers);
    if (is_mipmap && shape <= PLANE) return fits(extent, mipmaps[shape]);
    return fits(extent, textures[shape]) || (shape == VOLUME && fits(extent, deep_volumes));
}

static CudaError create(Array **handle, const CudaChannelFormatDesc *format, CudaExtent extent,
                        unsigned levels, unsigned flags) {
    Context *context;
    TRY(current_context(&context));
    TRY(forbid_during_capture());
    if (flags >= 2 * cudaArrayTextureGather)
        return NOT_IMPLEMENTED("an array that is sparse, deferred or for graphics");
    bool is_cube = flags & cudaArrayCubemap, is_layered = flags & cudaArrayLayered;
    size_t faces = is_cube ? 6 : 1;
    REQUIRE(handle && format && extent.width);
    REQUIRE(is_cube || is_layered ? extent.depth != 0 : !extent.depth || extent.height);
    REQUIRE(!is_cube || (extent.width == extent.height &&
                         (is_layered ? extent.depth % faces == 0 : extent.depth == faces)));
    REQUIRE(!(flags & cudaArrayTextureGather) || (extent.height && !extent.depth));
    REQUIRE(is_within_limits(extent, flags, levels));
    Array array = {.texels = {.layers = is_layered ? (uint32_t)(extent.depth / faces) : 0,
                              .levels = levels != 0,
                              .is_cube = is_cube},
                   .format = *format,
                   .flags = flags};
    set_size(&array, extent);
    TRY(describe_channels(format, &array.texels));
    array.texel_bytes = array.texels.channels * (size_t)format->x / 8;
    size_t bytes = bytes_of(&array);
    for (Array level = array;
         array.texels.levels < levels &&
         (level.texels.size[0] | level.texels.size[1] | level.texels.size[2]) > 1;
         array.texels.levels++) {
        halve(&level);
        bytes += bytes_of(&level);
    }
    REQUIRE_MEMORY(!heddle_allocate(context->device->engine, bytes, "array", &array.texels.data));
    return keep(handle, array, context);
}

static CudaError create_for_driver(Array **handle, const CuArray3DDescriptor *given,
                                   unsigned levels) {
    REQUIRE(given);
    CudaChannelFormatDesc format = channels_of_driver(given->Format, given->NumChannels);
    return create(handle, &format, (CudaExtent){given->Width, given->Height, given->Depth}, levels,
                  given->Flags);
}

static CudaError find_level(Array **handle, Array *mipmap, unsigned number) {
    REQUIRE_HANDLE(exists(mipmap, ARRAY));
    REQUIRE(handle && number < mipmap->texels.levels);
    Array level = {.texels = mipmap->texels,
                   mipmap->format,
                   mipmap->given,
                   mipmap->extent,
                   mipmap->texel_bytes,
                   mipmap->flags,
                   mipmap};
    for (unsigned i = 0; i < number; i++, halve(&level))
        level.texels.data = (char *)level.texels.data + bytes_of(&level);
    level.texels.levels = 0;
    if (!mipmap->levels[number]) TRY(keep(&mipmap->levels[number], level, NULL));
    return GIVE(handle, mipmap->levels[number]);
}

static CudaError destroy(Array *array) {
    if (!array && caller.is_runtime) return cudaSuccess;
    REQUIRE_HANDLE(exists(array, ARRAY) && !array->mipmap);
    wait_for_context(array->object.context);
    return destroy_handle(array, ARRAY);
}

static CudaError give_info(CudaChannelFormatDesc *format, CudaExtent *extent, unsigned *flags,
                           const Array *array) {
    if (format) *format = array->format;
    if (extent) *extent = array->given;
    if (flags) *flags = array->flags;
    return cudaSuccess;
}

#define OF_ARRAY(...) (exists(array, ARRAY) ? (__VA_ARGS__) : cudaErrorInvalidResourceHandle)

// clang-format off
RUNTIME(cudaMallocArray,
        (Array **array, const CudaChannelFormatDesc *format, size_t width, size_t height,
         unsigned flags),
        create(array, format, (CudaExtent){width, height, 0}, 0, flags))
RUNTIME(cudaMalloc3DArray,
        (Array **array, const CudaChannelFormatDesc *format, CudaExtent extent, unsigned flags),
        create(array, format, extent, 0, flags))
RUNTIME(cudaMallocMipmappedArray,
        (Array **array, const CudaChannelFormatDesc *format, CudaExtent extent, unsigned levels,
         unsigned flags),
        create(array, format, extent, MAX(levels, 1), flags))
DRIVER(cuArrayCreate_v2, (Array **array, const CuArrayDescriptor *given),
       IF_VALID(given, create_for_driver(array,
                                         &(CuArray3DDescriptor){given->Width, given->Height, 0,
                                                                given->Format, given->NumChannels},
                                         0)))
DRIVER(cuArray3DCreate_v2, (Array **array, const CuArray3DDescriptor *given),
       create_for_driver(array, given, 0))
DRIVER(cuMipmappedArrayCreate, (Array **array, const CuArray3DDescriptor *given, unsigned levels),
       create_for_driver(array, given, MAX(levels, 1)))
BOTH(cuMipmappedArrayGetLevel, cudaGetMipmappedArrayLevel,
     (Array **level, Array *mipmap, unsigned number), find_level(level, mipmap, number))
BOTH(cuArrayDestroy, cudaFreeArray, (Array *array), destroy(array))
BOTH(cuMipmappedArrayDestroy, cudaFreeMipmappedArray, (Array *array), destroy(array))
RUNTIME(cudaArrayGetInfo,
        (CudaChannelFormatDesc *format, CudaExtent *extent, unsigned *flags, Array *array),
        OF_ARRAY(give_info(format, extent, flags, array)))
RUNTIME(cudaGetChannelDesc, (CudaChannelFormatDesc *format, Array *array),
        OF_ARRAY(GIVE(format, array->format)))
DRIVER(cuArrayGetDescriptor_v2, (CuArrayDescriptor *given, Array *array),
       OF_ARRAY(GIVE(given, (CuArrayDescriptor){array->given.width, array->given.height,
                                                format_for_driver(array->format),
                                                array->texels.channels})))
DRIVER(cuArray3DGetDescriptor_v2, (CuArray3DDescriptor *given, Array *array),
       OF_ARRAY(GIVE(given,
                     (CuArray3DDescriptor){array->given.width, array->given.height,
                                           array->given.depth, format_for_driver(array->format),
                                           array->texels.channels, array->flags})))
