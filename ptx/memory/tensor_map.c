// The rules are those of cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col.
#include "ptx/memory/tensor_map.h"

static const char *im2col_fault(const TensorMap *map) {
    if (map->rank < 3) return "im2col needs three to five dimensions";
    if (!map->box[0] || map->box[0] > 256 || !map->box[1] || map->box[1] > 1024)
        return "im2col takes 1 to 256 channels and 1 to 1024 pixels";
    int most = (int[]){1 << 15, 1 << 7, 1 << 4}[map->rank - 3];
    for (unsigned i = 0; i + 2 < map->rank; i++) {
        if (map->lower[i] < -most || map->lower[i] >= most || map->upper[i] < -most ||
            map->upper[i] >= most)
            return "a corner is too far from the tensor's";
        if (map->lower[i] > (int64_t)map->last[i + 1] + map->upper[i])
            return "its corners enclose nothing";
    }
    return NULL;
}

static const char *fault(const TensorMap *map) {
    if (map->magic != TENSOR_MAP_MAGIC) return "it has not been encoded";
    if (!map->rank || map->rank > MAX_TENSOR_RANK) return "its rank must be from 1 to 5";
    if (map->element >= ELEMENT_TYPES || map->swizzle > 3 || map->interleave > 2)
        return "its type, swizzle or interleave is unknown";
    if (map->address % 16) return "its address must be a multiple of 16";
    for (unsigned i = 0; i < map->rank; i++) {
        if (i && (map->strides[i - 1] % 16 || map->strides[i - 1] >> 40))
            return "its strides must be multiples of 16, below 2^40";
        if (!map->steps[i] || map->steps[i] > 8) return "its steps must be from 1 to 8";
        if (!map->is_im2col && (!map->box[i] || map->box[i] > 256))
            return "its box must have sizes from 1 to 256";
    }
    if (map->interleave && (map->rank < 3 || (map->interleave == 2 && map->swizzle != 1)))
        return "interleaving needs three dimensions, and one of 32 bytes needs a swizzle of 32";
    if (map->fills_with_nan && !type_is_float(element_type(map->element)))
        return "only floats can be filled with NaN";
    uint32_t row_bytes = map->box[0] * type_bytes(element_type(map->element));
    if (!map->interleave && (row_bytes % 16 || (map->swizzle && row_bytes > 16u << map->swizzle)))
        return "a row of its box must be a multiple of 16 bytes, and no wider than the swizzle";
    return map->is_im2col ? im2col_fault(map) : NULL;
}

// NVIDIA's documents do not say which dimensions of an interleaved tensor are which.
const char *tensor_map_fault(const TensorMap *map, bool *is_legal) {
    const char *reason = fault(map);
    *is_legal = !reason;
    return reason || !map->interleave ? reason : "Heddle does not implement interleaved tensors";
}
