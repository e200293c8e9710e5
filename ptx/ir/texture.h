// What a texture, sampler or surface is. This lies in device memory: a .texref variable holds one,
// and a handle is the address of one.
#pragma once
#include "ptx/ir/types.h"

// These two are in the order that txq reports.
typedef enum __attribute__((packed)) { FILTER_NEAREST, FILTER_LINEAR } Filter;
typedef enum __attribute__((packed)) {
    ADDRESS_WRAP,
    ADDRESS_MIRROR,
    ADDRESS_CLAMP_OGL,
    ADDRESS_CLAMP,
    ADDRESS_BORDER,
} AddressMode;

typedef struct {
    AddressMode address[3];
    Filter filter, level_filter;
    bool forces_unnormalized, is_seamless;
    uint8_t anisotropy; // the most probes along a gradient
    float level_bias, least_level, most_level;
    uint32_t border[4];
} Sampler;

enum { TEXTURE_MAGIC = 0x7e87e87e, CUBE_FACES = 6, MAX_ANISOTROPY = 16 };

// Each level follows the one before. Within a level come layers, then faces or slices, then rows.
typedef struct {
    uint32_t magic;
    Type type; // TYPE_TEXREF, TYPE_SAMPLERREF or TYPE_SURFREF
    Type channel_type;
    uint8_t channels;
    bool is_cube, is_linear_memory;
    bool normalized_coordinates, normalized_values, srgb;
    DeviceAddress data;      // 0 until it is bound
    uint64_t pitch;          // of the first level's rows; 0 where they are packed
    uint32_t size[3];        // 0 for a dimension that it does not have
    uint32_t layers, levels; // 0 where it is not layered, or not mipmapped
    Sampler sampler;
} Texture;

static inline Texture texture_unbound(Type type) {
    return (Texture){TEXTURE_MAGIC, type,
                     .sampler.address = {ADDRESS_CLAMP, ADDRESS_CLAMP, ADDRESS_CLAMP}};
}

static inline uint32_t texture_texel_bytes(const Texture *texture) {
    return texture->channels * type_bytes(texture->channel_type);
}

static inline uint32_t texture_extent(const Texture *texture, unsigned axis, unsigned level) {
    return MAX(texture->size[axis] >> level, 1);
}
