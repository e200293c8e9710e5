// Texture and surface references, which older PTX has in the place of objects.
#include "runtime/cuda/code/code.h"

enum { OVERRIDE_FORMAT = 1 };

static CudaError find_reference(Reference **reference, Module *module, const char *name,
                                Kind kind) {
    heddle_texture declared;
    REQUIRE_HANDLE(exists(module, MODULE));
    REQUIRE(reference && name);
    REQUIRE_OR(cudaErrorSymbolNotFound, !heddle_module_reference(module->engine, name, &declared) &&
                                            declared.is_surface == (kind == SURFACE_REFERENCE));
    EACH (known, module->references)
        if (!strcmp((*known)->name, name)) return GIVE(reference, *known);
    Reference *made = object_create(sizeof *made, kind, NULL, NULL);
    REQUIRE_MEMORY(made);
    *made = (Reference){
        made->object,
        module,
        strdup(name),
        {.pitch2D = {.format = CU_AD_FORMAT_FLOAT, .numChannels = 1}},
        {.filterMode = declared.filters,
         .flags = declared.normalized_coordinates ? CU_TRSF_NORMALIZED_COORDINATES : 0}};
    for (size_t i = 0; i < COUNT_OF(declared.address); i++)
        while (address_modes[made->sampling.addressMode[i]] != declared.address[i])
            made->sampling.addressMode[i]++;
    if (made->name && APPEND(module->references, made)) return GIVE(reference, made);
    return free(made->name), object_destroy(made), cudaErrorMemoryAllocation;
}

// Kernels that were launched before keep what they were launched with. Settings may pass through a
// state that makes no sense, so that only leaves the reference unbound.
static CudaError rebind(Reference *reference) {
    Kind kind = reference->object.kind;
    wait_for_context(reference->module->object.context);
    REQUIRE_HANDLE(exists(reference, kind));
    heddle_texture texture = {0};
    bool is_sound = reference->resource.pitch2D.devPtr &&
                    !describe_texture(&reference->resource, &reference->sampling, &texture);
    heddle_module_bind(reference->module->engine, reference->name, is_sound ? &texture : NULL);
    return cudaSuccess;
}

static CudaError bind_array(Reference *reference, Array *array, int type) {
    REQUIRE_HANDLE(exists(array, ARRAY) &&
                   !array->texels.levels == (type == cudaResourceTypeArray));
    REQUIRE(reference->object.kind != SURFACE_REFERENCE ||
            array->flags & cudaArraySurfaceLoadStore);
    reference->resource = (CuResourceDesc){
        type, {(void *)array, format_for_driver(array->format), array->texels.channels}};
    return cudaSuccess;
}

// Any address will do, so there is no offset for the kernel to add.
static CudaError bind_line(Reference *reference, size_t *offset, void *start, size_t bytes) {
    REQUIRE(!start || is_device_memory(start, 1));
    reference->resource.resType = cudaResourceTypeLinear;
    reference->resource.pitch2D.devPtr = start;
    reference->resource.pitch2D.width = bytes;
    if (offset) *offset = 0;
    return cudaSuccess;
}

static CudaError bind_rows(Reference *reference, const CuArrayDescriptor *rows, void *start,
                           size_t pitch) {
    REQUIRE(rows && is_device_memory(start, 1));
    TRY(check_pitched_texture(start, rows->Width, rows->Height, pitch));
    reference->resource = (CuResourceDesc){
        cudaResourceTypePitch2D,
        {start, rows->Format, rows->NumChannels, rows->Width, rows->Height, pitch}};
    return cudaSuccess;
}

static CudaError set_format(Reference *reference, unsigned format, unsigned channels) {
    CudaChannelFormatDesc described = channels_of_driver(format, channels);
    REQUIRE(!describe_channels(&described, &(heddle_texture){0}));
    reference->resource.pitch2D.format = format;
    reference->resource.pitch2D.numChannels = channels;
    return cudaSuccess;
}

static CudaError get_format(const Reference *reference, unsigned *format, unsigned *channels) {
    if (format) *format = reference->resource.pitch2D.format;
    if (channels) *channels = reference->resource.pitch2D.numChannels;
    return cudaSuccess;
}

static CudaError get_bound(const Reference *reference, void **bound, int type) {
    int own = MIN(reference->resource.resType, cudaResourceTypeLinear);
    void *start = reference->resource.pitch2D.devPtr;
    return IF_VALID(start && own == type, GIVE(bound, start));
}

static CudaError copy_colour(float *to, const float *from) {
    return IF_VALID(to && from, (memcpy(to, from, 4 * sizeof *to), cudaSuccess));
}

#define SAMPLING (reference->sampling)
#define ASKING(kind, ...) (exists(reference, kind) ? (__VA_ARGS__) : cudaErrorInvalidResourceHandle)
#define ASK(name, parameters, ...) DRIVER(name, parameters, ASKING(TEXTURE_REFERENCE, __VA_ARGS__))
#define SET(name, parameters, ...) ASK(name, parameters, THEN(__VA_ARGS__, rebind(reference)))
#define PROPERTY(name, Type, field, is_valid)                            \
    SET(cuTexRefSet##name, (Reference * reference, Type value),          \
        IF_VALID(is_valid, GIVE(&SAMPLING.field, value)))                \
    ASK(cuTexRefGet##name, (typeof(Type) *value, Reference * reference), \
        GIVE(value, SAMPLING.field))

// clang-format off
DRIVER(cuModuleGetTexRef, (Reference **reference, Module *module, const char *name),
       find_reference(reference, module, name, TEXTURE_REFERENCE))
SET(cuTexRefSetArray, (Reference *reference, Array *array, unsigned flags),
    IF_VALID(flags == OVERRIDE_FORMAT, bind_array(reference, array, cudaResourceTypeArray)))
ASK(cuTexRefGetArray, (void **array, Reference *reference),
    get_bound(reference, array, cudaResourceTypeArray))
SET(cuTexRefSetMipmappedArray, (Reference *reference, Array *array, unsigned flags),
    IF_VALID(flags == OVERRIDE_FORMAT,
             bind_array(reference, array, cudaResourceTypeMipmappedArray)))
ASK(cuTexRefGetMipmappedArray, (void **array, Reference *reference),
    get_bound(reference, array, cudaResourceTypeMipmappedArray))
SET(cuTexRefSetAddress_v2, (size_t *offset, Reference *reference, void *start, size_t bytes),
    bind_line(reference, offset, start, bytes))
SET(cuTexRefSetAddress2D_v3,
    (Reference *reference, const CuArrayDescriptor *rows, void *start, size_t pitch),
    bind_rows(reference, rows, start, pitch))
ASK(cuTexRefGetAddress_v2, (void **start, Reference *reference),
    get_bound(reference, start, cudaResourceTypeLinear))
SET(cuTexRefSetFormat, (Reference *reference, unsigned format, unsigned channels),
    set_format(reference, format, channels))
ASK(cuTexRefGetFormat, (unsigned *format, unsigned *channels, Reference *reference),
    get_format(reference, format, channels))
SET(cuTexRefSetAddressMode, (Reference *reference, unsigned axis, unsigned mode),
    IF_VALID(axis < 3 && mode < ADDRESS_MODES, GIVE(&SAMPLING.addressMode[axis], mode)))
ASK(cuTexRefGetAddressMode, (unsigned *mode, Reference *reference, unsigned axis),
    IF_VALID(axis < 3, GIVE(mode, SAMPLING.addressMode[axis])))
SET(cuTexRefSetBorderColor, (Reference *reference, const float *colour),
    copy_colour(SAMPLING.borderColor, colour))
ASK(cuTexRefGetBorderColor, (float *colour, Reference *reference),
    copy_colour(colour, SAMPLING.borderColor))
SET(cuTexRefSetMipmapLevelClamp, (Reference *reference, float least, float most),
    (SAMPLING.minMipmapLevelClamp = least, GIVE(&SAMPLING.maxMipmapLevelClamp, most)))
ASK(cuTexRefGetMipmapLevelClamp, (float *least, float *most, Reference *reference),
    THEN(GIVE(least, SAMPLING.minMipmapLevelClamp), GIVE(most, SAMPLING.maxMipmapLevelClamp)))
PROPERTY(FilterMode, unsigned, filterMode, value <= 1)
PROPERTY(MipmapFilterMode, unsigned, mipmapFilterMode, value <= 1)
PROPERTY(MipmapLevelBias, float, mipmapLevelBias, true)
PROPERTY(MaxAnisotropy, unsigned, maxAnisotropy, true)
PROPERTY(Flags, unsigned, flags, true)
// PyCUDA calls this. A kernel finds its references without it.
DRIVER(cuParamSetTexRef, (UNUSED void *function, UNUSED int unit, Reference *reference),
       ASKING(TEXTURE_REFERENCE, cudaSuccess))

DRIVER(cuModuleGetSurfRef, (Reference **reference, Module *module, const char *name),
       find_reference(reference, module, name, SURFACE_REFERENCE))
DRIVER(cuSurfRefSetArray, (Reference *reference, Array *array, unsigned flags),
       ASKING(SURFACE_REFERENCE,
              IF_VALID(!flags, THEN(bind_array(reference, array, cudaResourceTypeArray),
                                    rebind(reference)))))
DRIVER(cuSurfRefGetArray, (void **array, Reference *reference),
       ASKING(SURFACE_REFERENCE, get_bound(reference, array, cudaResourceTypeArray)))
