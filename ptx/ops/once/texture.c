// tex and tld4, by the CUDA programming guide's appendix on texture fetching.
#include "ptx/ops/once/texels.h"

#include <math.h>

// The weights of linear filtering have eight fraction bits.
enum { WEIGHT_STEPS = 256, CHANNELS = 4, OUTSIDE = -1 };
typedef enum { BASE, LEVEL, GRADIENT } Mipmapping;

// What the instruction's spelling says.
typedef struct {
    unsigned axes : 2, mipmapping : 2, channel : 2;
    bool is_layered : 1, is_cube : 1, has_whole_coordinates : 1, gathers : 1, has_samples : 1;
} Lookup;

// One thread's look-up. What was found for the thread before is kept, since it is mostly the same.
typedef struct {
    Warp *warp;
    const Op *op;
    unsigned lane, axes;
    Lookup lookup;
    const Slot *object;
    bool has_options;
    u64 handle, sampler_handle;
    Texture texture;
    Region first_level; // the valid memory from its first texel on
    u64 pitch;          // of its rows
    u32 channel_bytes;
    f64 at[3]; // in texels of the first level, or else normalised
    s64 offsets[3];
    u64 slice;
    bool normalized;
} Fetch;

typedef struct {
    u32 channels[CHANNELS]; // f32 or integers, as the texture gives
} Texel;

// The portable build would call the C library for this. `x` is well within the range of s64.
static s64 floor_of(f64 x) { return (s64)x - (x < (f64)(s64)x); }

static bool gives_floats(const Texture *texture) {
    return type_is_float(texture->channel_type) || texture->normalized_values;
}

static u32 channel_value(const Texture *texture, u32 bits, size_t channel) {
    Type type = texture->channel_type;
    if (type == TYPE_F32) return bits;
    if (type == TYPE_F16) return f32_bits(f16_value(bits));
    s64 whole = (s64)extend(bits, type_bits(type), type_is_signed(type));
    if (!texture->normalized_values) return (u32)whole;
    f64 value = fmax((f64)whole / (f64)low_bits(type_bits(type) - type_is_signed(type)), -1);
    if (texture->srgb && channel < 3)
        value = value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
    return f32_bits((f32)value);
}

// Wrapping and mirroring need normalised coordinates. Linear memory reads zero past its ends.
ALWAYS_INLINE s64 resolve(const Fetch *fetch, unsigned axis, s64 index, s64 size) {
    AddressMode mode = fetch->texture.sampler.address[axis];
    if (index >= 0 && index < size) return index;
    if (mode == ADDRESS_BORDER || (fetch->texture.is_linear_memory && !fetch->texture.size[1]))
        return OUTSIDE;
    if (mode > ADDRESS_MIRROR || !fetch->normalized || fetch->lookup.is_cube)
        return index < 0 ? 0 : size - 1;
    s64 period = mode == ADDRESS_WRAP ? size : 2 * size,
        within = (index % period + period) % period;
    return within < size ? within : period - 1 - within;
}

ALWAYS_INLINE Texel read_texel(const Fetch *fetch, unsigned level, const s64 *indices) {
    const Texture *texture = &fetch->texture;
    Texel texel = {{0, 0, 0, gives_floats(texture) ? f32_bits(1) : 1}};
    s64 at[3] = {0};
    for (unsigned axis = 0; axis < fetch->axes; axis++)
        if ((at[axis] = resolve(fetch, axis, indices[axis] + fetch->offsets[axis],
                                texture_extent(texture, axis, level))) == OUTSIDE)
            return memcpy(&texel, texture->sampler.border, sizeof texel), texel;
    u32 each = fetch->channel_bytes, bytes = each * texture->channels;
    u64 slice = fetch->slice + (u64)at[2],
        offset = (slice * texture_extent(texture, 1, 0) + (u64)at[1]) * fetch->pitch +
                 (u64)at[0] * bytes;
    bool is_plain =
        !level && offset < fetch->first_level.bytes && bytes <= fetch->first_level.bytes - offset;
    Pointer place = {SPACE_GLOBAL,
                     LIKELY(is_plain)
                         ? texture->data + offset
                         : texture_row(texture, level, slice, (u64)at[1]) + (u64)at[0] * bytes};
    const char *host =
        is_plain && !fetch->warp->launch->probe
            ? fetch->first_level.host + offset
            : access_checked(fetch->warp, fetch->op, fetch->lane, place, bytes, 1, READING);
    observe_touch(fetch->warp, fetch->lane, place, bytes);
    for (size_t i = 0; host && i < texture->channels; i++) {
        u32 bits = 0;
        each == 4   ? memcpy(&bits, host + 4 * i, 4)
        : each == 2 ? memcpy(&bits, host + 2 * i, 2)
                    : memcpy(&bits, host + i, 1);
        texel.channels[i] = channel_value(texture, bits, i);
    }
    return texel;
}

// The texel at or before a point, and in `weights` how far the point is towards the next.
ALWAYS_INLINE void locate(const Fetch *fetch, unsigned level, bool filters, s64 *indices,
                          f64 *weights) {
    for (unsigned axis = 0; axis < fetch->axes; axis++) {
        f64 x = fetch->at[axis] *
                (fetch->normalized ? texture_extent(&fetch->texture, axis, level) : 1);
        x = isnan(x) ? 0 : MAX(-0x1p40, MIN(x, 0x1p40));
        s64 steps = filters ? floor_of((x - 0.5) * WEIGHT_STEPS + 0.5) : floor_of(x) * WEIGHT_STEPS;
        indices[axis] = steps >> lowest_bit(WEIGHT_STEPS);
        weights[axis] = (f64)(steps & (WEIGHT_STEPS - 1)) / WEIGHT_STEPS;
    }
}

static void add_weighted(f64 *sums, Texel texel, f64 weight) {
    for (size_t i = 0; i < CHANNELS; i++) sums[i] += weight * f32_value(texel.channels[i]);
}

static Texel rounded(const f64 *sums) {
    Texel texel;
    for (size_t i = 0; i < CHANNELS; i++) texel.channels[i] = f32_bits(f32_canonical((f32)sums[i]));
    return texel;
}

// Turns a direction into a face and a point on it. Returns the length along the face's axis.
static f64 project_on_cube(Fetch *fetch) {
    f64 x = fetch->at[0], y = fetch->at[1], z = fetch->at[2];
    unsigned axis = fabs(x) > fabs(y) && fabs(x) > fabs(z) ? 0 : fabs(y) > fabs(z) ? 1 : 2;
    f64 major = fabs(fetch->at[axis]), sign = fetch->at[axis] < 0 ? -1 : 1;
    f64 s = axis == 0 ? -sign * z : axis == 1 ? x : sign * x, t = axis == 1 ? sign * z : -y;
    fetch->slice = fetch->slice * CUBE_FACES + (u64)2 * axis + (sign < 0);
    fetch->at[0] = (s / major + 1) / 2;
    fetch->at[1] = (t / major + 1) / 2;
    fetch->axes = 2;
    fetch->normalized = true;
    return major;
}

// Past an edge lies the first texel of the next face. Past a corner lies the mean of three.
static Texel read_across_faces(const Fetch *fetch, unsigned level, const s64 *indices) {
    s64 size = texture_extent(&fetch->texture, 0, level), x = indices[0], y = indices[1],
        inner_x = MAX(0, MIN(x, size - 1)), inner_y = MAX(0, MIN(y, size - 1));
    if (x == inner_x && y == inner_y) return read_texel(fetch, level, indices);
    if (x != inner_x && y != inner_y) {
        f64 sums[CHANNELS] = {0};
        for (int i = 0; i < 3; i++)
            add_weighted(sums,
                         read_across_faces(fetch, level,
                                           (s64[]){i == 1 ? x : inner_x, i == 2 ? y : inner_y, 0}),
                         1.0 / 3);
        return rounded(sums);
    }
    f64 s = (f64)(2 * x + 1) / (f64)size - 1, t = (f64)(2 * y + 1) / (f64)size - 1;
    const f64 directions[CUBE_FACES][3] = {{1, -t, -s}, {-1, -t, s}, {s, 1, t},
                                           {s, -1, -t}, {s, -t, 1},  {-s, -t, -1}};
    Fetch beyond = *fetch;
    memcpy(beyond.at, directions[fetch->slice % CUBE_FACES], sizeof beyond.at);
    beyond.slice /= CUBE_FACES;
    project_on_cube(&beyond);
    s64 there[3] = {0};
    locate(&beyond, level, false, there, (f64[3]){0});
    return read_texel(&beyond, level, there);
}

ALWAYS_INLINE Texel read_neighbour(const Fetch *fetch, unsigned level, const s64 *indices) {
    return UNLIKELY(fetch->lookup.is_cube && fetch->texture.sampler.is_seamless)
               ? read_across_faces(fetch, level, indices)
               : read_texel(fetch, level, indices);
}

static Texel sample_level(const Fetch *fetch, unsigned level) {
    bool filters = fetch->texture.sampler.filter == FILTER_LINEAR &&
                   gives_floats(&fetch->texture) && !fetch->lookup.has_whole_coordinates;
    s64 first[3] = {0};
    f64 weights[3] = {0}, sums[CHANNELS] = {0};
    locate(fetch, level, filters, first, weights);
    if (!filters) return read_texel(fetch, level, first);
    for (unsigned corner = 0; corner < 1u << fetch->axes; corner++) {
        s64 indices[3];
        f64 weight = 1;
        for (unsigned axis = 0; axis < 3; axis++) {
            indices[axis] = first[axis] + (corner >> axis & 1);
            weight *= corner >> axis & 1 ? weights[axis] : 1 - weights[axis];
        }
        if (weight > 0) add_weighted(sums, read_neighbour(fetch, level, indices), weight);
    }
    return rounded(sums);
}

static Texel sample(const Fetch *fetch, f64 detail) {
    const Sampler *sampler = &fetch->texture.sampler;
    if (fetch->lookup.mipmapping == BASE || fetch->texture.levels < 2)
        return sample_level(fetch, 0);
    detail = fmin(fmax(detail + sampler->level_bias, sampler->least_level), sampler->most_level);
    detail = floor(fmin(fmax(detail, 0), fetch->texture.levels - 1) * WEIGHT_STEPS) / WEIGHT_STEPS;
    f64 weight = detail - floor(detail), sums[CHANNELS] = {0};
    if (sampler->level_filter == FILTER_NEAREST || !gives_floats(&fetch->texture) || weight == 0)
        return sample_level(fetch, (unsigned)(detail + 0.5));
    add_weighted(sums, sample_level(fetch, (unsigned)detail), 1 - weight);
    add_weighted(sums, sample_level(fetch, (unsigned)detail + 1), weight);
    return rounded(sums);
}

// One channel of the four texels that filtering would mix, anticlockwise from the lower left.
static Texel gather(const Fetch *fetch) {
    static const s64 steps[CHANNELS][2] = {{0, 1}, {1, 1}, {1, 0}, {0, 0}};
    s64 first[3] = {0};
    f64 weights[3];
    Texel four;
    locate(fetch, 0, true, first, weights);
    for (size_t i = 0; i < CHANNELS; i++)
        four.channels[i] =
            read_neighbour(fetch, 0, (s64[]){first[0] + steps[i][0], first[1] + steps[i][1], 0})
                .channels[fetch->lookup.channel];
    return four;
}

static f64 number_in(const Fetch *fetch, Slot slot, bool is_whole) {
    u32 bits = (u32)lane_read(fetch->warp, slot, fetch->lane);
    return is_whole ? (f64)(s32)bits : (f64)f32_value(bits);
}

// How far one of the two gradients goes, in texels.
static f64 read_gradient(const Fetch *fetch, unsigned which, f64 scale, f64 *gradient) {
    f64 square = 0;
    for (unsigned axis = 0; axis < fetch->lookup.axes; axis++) {
        gradient[axis] = number_in(fetch, operand_slots(fetch->op, 2 + which)[axis], false);
        f64 step = gradient[axis] * scale *
                   (fetch->normalized
                        ? texture_extent(&fetch->texture, fetch->lookup.is_cube ? 0 : axis, 0)
                        : 1);
        square += step * step;
    }
    return sqrt(square);
}

// CUDA does not say how it filters anisotropically. This is the scheme that OpenGL's
// EXT_texture_filter_anisotropic suggests: probes along the longer gradient, of a finer level.
static Texel sample_by_gradients(const Fetch *start) {
    Fetch fetch = *start;
    f64 scale = fetch.lookup.is_cube ? 0.5 / project_on_cube(&fetch) : 1, gradients[2][3] = {{0}};
    f64 x = read_gradient(&fetch, 0, scale, gradients[0]),
        y = read_gradient(&fetch, 1, scale, gradients[1]), longer = fmax(x, y);
    f64 probes = longer > 0 && gives_floats(&fetch.texture)
                     ? fmin(ceil(longer / fmin(x, y)), fetch.texture.sampler.anisotropy)
                     : 1;
    if (probes <= 1) return sample(&fetch, log2(longer));
    f64 sums[CHANNELS] = {0};
    for (unsigned i = 1; i <= (unsigned)probes; i++) {
        fetch = *start;
        for (unsigned axis = 0; axis < fetch.axes; axis++)
            fetch.at[axis] += gradients[y > x][axis] * (i / (probes + 1) - 0.5);
        if (fetch.lookup.is_cube) project_on_cube(&fetch);
        add_weighted(sums, sample(&fetch, log2(longer / probes)), 1 / probes);
    }
    return rounded(sums);
}

ALWAYS_INLINE Texel look_up(Fetch *fetch) {
    Lookup lookup = fetch->lookup;
    if (lookup.mipmapping == GRADIENT) return sample_by_gradients(fetch);
    if (lookup.is_cube) project_on_cube(fetch);
    if (lookup.gathers) return gather(fetch);
    return sample(fetch, lookup.mipmapping == LEVEL ? number_in(fetch, *operand_slots(fetch->op, 2),
                                                                lookup.has_whole_coordinates)
                                                    : 0);
}

static bool refuse(const Fetch *fetch, const char *reason) {
    report_thread(fetch->warp, fetch->op, fetch->lane, FINDING_TRAP, STATUS_TRAP, "the texture %s",
                  reason);
    return false;
}

static bool find_texture(Fetch *fetch) {
    const Op *op = fetch->op;
    Warp *warp = fetch->warp;
    Texture *texture = &fetch->texture, sampler;
    if (!texture_at(warp, op, fetch->lane, pointer_of(op, warp, 1, fetch->lane), TYPE_TEXREF,
                    texture))
        return false;
    if (fetch->lookup.has_samples) return refuse(fetch, "has only one sample for each texel");
    if (fetch->lookup.is_cube && !texture->is_cube) return refuse(fetch, "is not a cubemap");
    if (!fetch->object[OBJECT_SAMPLER].absent) {
        const Operand *given = &op->instruction->operands[1].items[OBJECT_SAMPLER];
        Pointer at = {given->kind == OPERAND_SYMBOL ? given->symbol->space : SPACE_GENERIC,
                      fetch->sampler_handle};
        if (!texture_at(warp, op, fetch->lane, at, TYPE_SAMPLERREF, &sampler)) return false;
        texture->sampler = sampler.sampler;
    }
    Region region = {0};
    if (space_of_generic(texture->data) == SPACE_GLOBAL)
        region = region_at(warp, SPACE_GLOBAL, texture->data, false);
    u64 skipped = MIN(texture->data - region.start, region.bytes);
    fetch->first_level =
        (Region){region.bytes ? region.host + skipped : NULL, .bytes = region.bytes - skipped};
    fetch->pitch = texture_row(texture, 0, 0, 1) - texture->data;
    fetch->channel_bytes = type_bytes(texture->channel_type);
    return true;
}

// After the level or the gradients may come offsets, and a depth to compare with.
static bool read_options(Fetch *fetch) {
    const Op *op = fetch->op;
    for (unsigned i = 2u + fetch->lookup.mipmapping; i < op->instruction->operand_count; i++) {
        const Slot *slots = operand_slots(op, i);
        if (slots->absent) continue;
        if (opcode_of(op)->rules[i].type == TYPE_F32)
            return refuse(fetch, "is not a depth texture");
        for (unsigned axis = 0; axis < fetch->axes; axis++)
            fetch->offsets[axis] =
                (s64)extend(lane_read(fetch->warp, slots[axis], fetch->lane), 4, true);
    }
    return true;
}

static bool begin(Fetch *fetch, unsigned lane) {
    Warp *warp = fetch->warp;
    const Slot *slots = fetch->object;
    const Texture *texture = &fetch->texture;
    u64 handle = lane_read(warp, slots[POINTER_BASE], lane),
        sampler_handle = lane_read(warp, slots[OBJECT_SAMPLER], lane);
    bool is_known =
        texture->magic && handle == fetch->handle && sampler_handle == fetch->sampler_handle;
    fetch->lane = lane, fetch->handle = handle, fetch->sampler_handle = sampler_handle;
    fetch->axes = fetch->lookup.axes, fetch->slice = 0;
    if (!warp->live || (!is_known && !find_texture(fetch))) return false;
    fetch->normalized = texture->normalized_coordinates && !texture->sampler.forces_unnormalized &&
                        !fetch->lookup.has_whole_coordinates;
    slots += OBJECT_COORDINATES;
    if (fetch->lookup.is_layered) {
        u64 layer = lane_read(warp, *slots++, fetch->lane);
        fetch->slice = MIN(layer, MAX(texture->layers, 1) - 1);
    }
    for (unsigned axis = 0; axis < fetch->axes; axis++)
        fetch->at[axis] = number_in(fetch, slots[axis], fetch->lookup.has_whole_coordinates);
    return !fetch->has_options || read_options(fetch);
}

HANDLER(tex) {
    Lookup lookup = BIT_CAST(uint32_t, Lookup, op->variant);
    const Opcode *opcode = opcode_of(op);
    Fetch fetch = {warp, op, .lookup = lookup, operand_slots(op, 1)};
    for (unsigned i = 2u + lookup.mipmapping; i < op->instruction->operand_count; i++)
        fetch.has_options |= !operand_slots(op, i)->absent;
    bool gives_halves = type_info[opcode->types[0]].element_bits == 16;
    FOR_ACTIVE (lane, lanes) {
        if (!begin(&fetch, lane)) return;
        Texel texel = look_up(&fetch);
        u32 *values = texel.channels;
        for (size_t i = 0; gives_halves && i < CHANNELS; i++)
            values[i] = f16_bits(f32_value(values[i]));
        for (size_t i = 0; i < opcode->vector; i++)
            lane_write(warp, op->slots[i], lane,
                       opcode->vector == 2 ? values[2 * i + 1] << 16 | values[2 * i] : values[i]);
    }
    predicate_write(warp, op->slots[opcode->vector], ALL_LANES, lanes); // all memory is resident
}

SELECT(tex) {
    int mipmapping = opcode_choice(opcode, "base|level|grad"),
        channel = opcode_choice(opcode, "r|g|b|a");
    Lookup lookup = {opcode_axes(opcode) & 3,
                     (unsigned)MAX(mipmapping, 0) & 3,
                     (unsigned)channel & 3,
                     opcode_has(opcode, "a1d|a2d|acube"),
                     opcode_has(opcode, "cube|acube"),
                     opcode->types[1] == TYPE_S32,
                     channel >= 0,
                     opcode_has(opcode, "2dms|a2dms")};
    op->variant = BIT_CAST(Lookup, uint32_t, lookup);
    return tex;
}
