// Finding textures and surfaces, and the instructions that ask about them.
#include "ptx/ops/once/texels.h"

#include <inttypes.h>

// A kernel's parameter of an opaque type holds a handle.
static bool read_object(const Warp *warp, unsigned lane, Pointer at, Texture *texture) {
    const char *host = access_host(warp, lane, at.space, at.address, sizeof at.address, false);
    if (host && space_of_pointer(at) == SPACE_PARAM) memcpy(&at.address, host, sizeof at.address);
    host = access_host(warp, lane, SPACE_GLOBAL, at.address, sizeof *texture, false);
    if (host) memcpy(texture, host, sizeof *texture);
    return host && texture->magic == TEXTURE_MAGIC;
}

// A kernel could have written over it.
static bool is_sound(const Texture *texture) {
    Type type = texture->channel_type;
    return texture->data && type < TYPE_COUNT && type_bits(type) >= 8 && type_bits(type) <= 32 &&
           texture->channels >= 1 && texture->channels <= 4 && texture->levels <= 32;
}

bool texture_at(Warp *warp, const Op *op, unsigned lane, Pointer at, Type type, Texture *texture) {
    const char *name = type == TYPE_TEXREF    ? "texture"
                       : type == TYPE_SURFREF ? "surface"
                                              : "sampler";
    if (!read_object(warp, lane, at, texture) || texture->type != type)
        report_thread(warp, op, lane, FINDING_OUT_OF_BOUNDS, STATUS_ILLEGAL_ADDRESS,
                      "0x%" PRIx64 " is not a %s", at.address, name);
    else if (type != TYPE_SAMPLERREF && !is_sound(texture))
        report_thread(warp, op, lane, FINDING_OUT_OF_BOUNDS, STATUS_ILLEGAL_ADDRESS,
                      "the %s is not bound to any memory", name);
    else
        return true;
    return false;
}

static u64 level_bytes(const Texture *texture, unsigned level) {
    return (u64)texture_texel_bytes(texture) * texture_extent(texture, 0, level) *
           texture_extent(texture, 1, level) * texture_extent(texture, 2, level) *
           MAX(texture->layers, 1) * (texture->is_cube ? CUBE_FACES : 1);
}

DeviceAddress texture_row(const Texture *texture, unsigned level, u64 slice, u64 y) {
    DeviceAddress start = texture->data;
    for (unsigned finer = 0; finer < level; finer++) start += level_bytes(texture, finer);
    u64 pitch = texture->pitch
                    ? texture->pitch
                    : (u64)texture_texel_bytes(texture) * texture_extent(texture, 0, level);
    return start + (slice * texture_extent(texture, 1, level) + y) * pitch;
}

// The only numbers that the ISA gives for formats are OpenCL's.
static u32 channel_data_type(const Texture *texture) {
    Type type = texture->channel_type;
    u32 width = lowest_bit(type_bytes(type));
    if (type_is_float(type)) return 0x10dc + width;
    if (texture->normalized_values) return (type_is_signed(type) ? 0x10d0 : 0x10d2) + width;
    return (type_is_signed(type) ? 0x10d7 : 0x10da) + width;
}

#define QUERIES                                                                                   \
    "width|height|depth|channel_data_type|channel_order|array_size|normalized_coords|num_mipmap_" \
    "levels|num_samples|"                                                                         \
    "memory_layout|force_unnormalized_coords|filter_mode|addr_mode_0|addr_mode_1|addr_mode_2"
enum { FIRST_ABOUT_SAMPLING = 10 };

static u32 answer(const Texture *t, uint32_t query, u64 level) {
    if (query < 3) return texture_extent(t, query, (unsigned)MIN(level, 31));
    if (query == 3) return channel_data_type(t);
    const Sampler *s = &t->sampler;
    return (u32[]){t->channels == 1   ? 0x10b0
                   : t->channels == 2 ? 0x10b2
                                      : 0x10b5,
                   t->layers,
                   t->normalized_coordinates,
                   t->levels,
                   0,
                   t->is_linear_memory,
                   s->forces_unnormalized,
                   s->filter,
                   s->address[0],
                   s->address[1],
                   s->address[2]}[query - 4];
}

HANDLER(query) {
    FOR_LIVING (lane, lanes) {
        Texture texture;
        Pointer at = pointer_of(op, warp, 1, lane);
        Type type = opcode_has(opcode_of(op), "suq") ? TYPE_SURFREF : TYPE_TEXREF;
        if (op->variant >= FIRST_ABOUT_SAMPLING && read_object(warp, lane, at, &texture) &&
            texture.type == TYPE_SAMPLERREF)
            type = TYPE_SAMPLERREF;
        u64 level = op->instruction->operand_count > 2 ? operand_value(op, warp, 2, lane) : 0;
        if (texture_at(warp, op, lane, at, type, &texture))
            lane_write(warp, op->slots[0], lane, answer(&texture, op->variant, level));
    }
}

SELECT(query) {
    op->variant = (uint32_t)opcode_choice(opcode, QUERIES);
    return query;
}

HANDLER(istypep) {
    LaneMask result = 0;
    FOR_ACTIVE (lane, lanes) {
        Texture texture;
        if (read_object(warp, lane, (Pointer){SPACE_GENERIC, lane_read(warp, op->slots[1], lane)},
                        &texture) &&
            texture.type == opcode_of(op)->types[0])
            result |= 1u << lane;
    }
    predicate_write(warp, op->slots[0], result, lanes);
}

SELECT(istypep) { return istypep; }
