// Tensor maps, textures and surfaces, from the descriptions of heddle.h.
#include "ptx/ir/texture.h"
#include "ptx/memory/tensor_map.h"
#include "runtime/objects.h"

#include <string.h>

_Static_assert(sizeof(Texture) <= HEDDLE_OBJECT_BYTES &&
                   (int)TENSOR_MAP_BYTES == HEDDLE_OBJECT_BYTES,
               "they fit");

static ElementType element_named(const char *name) {
    static const char *const names[ELEMENT_TYPES] = {"u8",   "u16",  "u32",     "s32",     "u64",
                                                     "s64",  "f16",  "f32",     "f32.ftz", "f64",
                                                     "bf16", "tf32", "tf32.ftz"};
    ElementType element = 0;
    while (element < ELEMENT_TYPES && (!name || strcmp(name, names[element]) != 0)) element++;
    return element;
}

// A value too large for its field becomes one that is refused.
static uint8_t power_above(unsigned bytes, unsigned unit) {
    return !bytes                                   ? 0
           : bytes > unit && is_power_of_two(bytes) ? (uint8_t)lowest_bit(bytes / unit)
                                                    : UINT8_MAX;
}

static heddle_status refuse(const char *what, Status status, const char *reason) {
    return status_of(fail(last_failure(), status, "cannot encode this %s: %s", what, reason));
}

static heddle_status store_map(void *bytes, const TensorMap *map) {
    bool is_legal;
    const char *fault = tensor_map_fault(map, &is_legal);
    if (fault) return refuse("tensor map", is_legal ? STATUS_UNSUPPORTED : STATUS_BAD_INPUT, fault);
    memcpy(memset(bytes, 0, HEDDLE_OBJECT_BYTES), map, sizeof *map);
    return HEDDLE_OK;
}

heddle_status heddle_tensor_map_encode(const heddle_tensor_map *given, void *bytes) {
    TensorMap map = {(uintptr_t)given->address,
                     .rank = (uint8_t)MIN(given->rank, UINT8_MAX),
                     .interleave = power_above(given->interleave_bytes, 8),
                     .swizzle = power_above(given->swizzle_bytes, 16),
                     .element = element_named(given->type),
                     .fills_with_nan = given->fills_with_nan,
                     .is_im2col = given->is_im2col,
                     .magic = TENSOR_MAP_MAGIC};
    for (unsigned i = 0; i < MAX_TENSOR_RANK; i++) {
        bool used = i < given->rank;
        if (used && given->sizes[i] - 1 > UINT32_MAX)
            return refuse("tensor map", STATUS_BAD_INPUT, "its sizes must be from 1 to 2^32");
        map.last[i] = used ? (uint32_t)(given->sizes[i] - 1) : 0;
        map.box[i] = used ? (uint16_t)MIN(given->box[i], UINT16_MAX) : 1;
        map.steps[i] = used ? (uint8_t)MIN(given->steps[i], UINT8_MAX) : 1;
        if (i && used) map.strides[i - 1] = given->strides[i - 1];
        if (!given->is_im2col || i + 2 >= given->rank || i >= COUNT_OF(map.lower)) continue;
        map.lower[i] = (int16_t)given->lower[i];
        map.upper[i] = (int16_t)given->upper[i];
        if (map.lower[i] != given->lower[i] || map.upper[i] != given->upper[i])
            return refuse("tensor map", STATUS_BAD_INPUT, "a corner is too far from the tensor's");
    }
    return store_map(bytes, &map);
}

heddle_status heddle_tensor_map_move(void *bytes, void *address) {
    TensorMap map;
    memcpy(&map, bytes, sizeof map);
    map.address = (uintptr_t)address;
    return store_map(bytes, &map);
}

static const char *texture_fault(const heddle_texture *given, Type type) {
    bool is_integer = (type >= TYPE_U8 && type <= TYPE_S64) && type_bits(type) <= 32;
    uint32_t longest = MAX(given->size[0], MAX(given->size[1], given->size[2]));
    if (!is_integer && type != TYPE_F16 && type != TYPE_F32)
        return "its type is not one of u8 s8 u16 s16 u32 s32 f16 f32";
    if (given->channels != 1 && given->channels != 2 && given->channels != 4)
        return "it must have 1, 2 or 4 channels";
    if (!given->data || !given->size[0] || (given->size[2] && !given->size[1]))
        return "it has no texels";
    if (given->size[2] && (given->layers || given->is_cube))
        return "a volume cannot be layered, or a cube";
    if (given->is_cube && given->size[0] != given->size[1])
        return "the faces of a cube must be square";
    if (given->is_seamless && !given->is_cube) return "only a cube can be seamless";
    if (given->levels > highest_bit(longest) + 1)
        return "it has more levels than its size can be halved";
    if (given->pitch &&
        (given->levels > 1 ||
         given->pitch < (uint64_t)given->size[0] * given->channels * type_bytes(type)))
        return "its pitch is less than a row, or it also has levels";
    if (given->normalized_values && (!is_integer || type_bits(type) > 16))
        return "only 8- and 16-bit integers can be normalised";
    if (given->filters && is_integer && !given->normalized_values)
        return "only floats can be filtered";
    for (size_t i = 0; i < COUNT_OF(given->address); i++)
        if ((unsigned)given->address[i] > HEDDLE_BORDER) return "an address mode is unknown";
    return NULL;
}

// By heddle_address_mode.
static const AddressMode modes[] = {ADDRESS_CLAMP, ADDRESS_WRAP, ADDRESS_MIRROR, ADDRESS_BORDER};

heddle_status heddle_texture_encode(const heddle_texture *given, void *bytes) {
    Type type = given->type ? type_named(given->type, strlen(given->type)) : TYPE_NONE;
    const char *fault = texture_fault(given, type);
    if (fault) return refuse("texture", STATUS_BAD_INPUT, fault);
    Texture texture = {TEXTURE_MAGIC,
                       given->is_surface ? TYPE_SURFREF : TYPE_TEXREF,
                       type,
                       (uint8_t)given->channels,
                       given->is_cube,
                       given->is_linear_memory,
                       given->normalized_coordinates,
                       given->normalized_values,
                       given->srgb,
                       (uintptr_t)given->data,
                       given->pitch,
                       .layers = given->layers,
                       .levels = given->levels,
                       .sampler = {.filter = given->filters,
                                   .level_filter = given->filters_levels,
                                   .is_seamless = given->is_seamless,
                                   .anisotropy = (uint8_t)MIN(given->anisotropy, MAX_ANISOTROPY),
                                   .level_bias = given->level_bias,
                                   .least_level = given->least_level,
                                   .most_level = given->most_level}};
    memcpy(texture.size, given->size, sizeof texture.size);
    memcpy(texture.sampler.border, given->border, sizeof texture.sampler.border);
    for (size_t i = 0; i < COUNT_OF(given->address); i++)
        texture.sampler.address[i] = given->is_seamless ? ADDRESS_CLAMP : modes[given->address[i]];
    memcpy(bytes, &texture, sizeof texture);
    return HEDDLE_OK;
}

static const Symbol *find_reference(const heddle_module *module, const char *name) {
    FOR_EACH (variable, module->parsed->variables) {
        const Symbol *symbol = *variable;
        if (module->image.variables[symbol->index] && !strcmp(symbol->name, name) &&
            (symbol->type == TYPE_TEXREF || symbol->type == TYPE_SURFREF))
            return symbol;
    }
    fail(last_failure(), STATUS_NOT_FOUND, "%s: error: there is no texture or surface '%s'",
         module->parsed->name, name);
    return NULL;
}

heddle_status heddle_module_reference(heddle_module *module, const char *name,
                                      heddle_texture *declared) {
    const Symbol *symbol = find_reference(module, name);
    if (!symbol) return status_of(false);
    const Texture *texture = (const Texture *)symbol->initial.items;
    *declared = (heddle_texture){.is_surface = symbol->type == TYPE_SURFREF,
                                 .normalized_coordinates = texture->normalized_coordinates,
                                 .filters = texture->sampler.filter == FILTER_LINEAR};
    for (size_t i = 0; i < COUNT_OF(declared->address); i++)
        for (size_t mode = 0; mode < COUNT_OF(modes); mode++)
            if (modes[mode] == texture->sampler.address[i])
                declared->address[i] = (heddle_address_mode)mode;
    return HEDDLE_OK;
}

heddle_status heddle_module_bind(heddle_module *module, const char *name,
                                 const heddle_texture *texture) {
    const Symbol *symbol = find_reference(module, name);
    if (!symbol) return status_of(false);
    void *bytes = memory_host(&module->device->memory, module->image.variables[symbol->index]);
    memcpy(bytes, symbol->initial.items, symbol->bytes);
    if (!texture) return HEDDLE_OK;
    heddle_texture own = *texture;
    own.is_surface = symbol->type == TYPE_SURFREF;
    return heddle_texture_encode(&own, bytes);
}
