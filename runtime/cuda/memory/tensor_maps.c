// Tensor maps, from the driver's arguments.
#include "runtime/cuda/api.h"

static CudaError encode(void *bytes, heddle_tensor_map *map, unsigned type, const uint64_t *sizes,
                        const uint64_t *strides, const uint32_t *steps, unsigned interleave,
                        unsigned swizzle, unsigned fill) {
    static const char *const types[] = {"u8",  "u16", "u32",  "s32",     "u64",  "s64",     "f16",
                                        "f32", "f64", "bf16", "f32.ftz", "tf32", "tf32.ftz"};
    REQUIRE_OR(cudaErrorNotSupported, device_attribute(DEVICE_TENSOR_MAP_ACCESS_SUPPORTED));
    if (!bytes || (uintptr_t)bytes % 64 || type >= sizeof types / sizeof *types || !sizes ||
        !steps || (map->rank > 1 && !strides) || interleave > 2 || swizzle > 3 || fill > 1)
        return cudaErrorInvalidValue;
    map->type = types[type];
    map->interleave_bytes = interleave ? 8u << interleave : 0;
    map->swizzle_bytes = swizzle ? 16u << swizzle : 0;
    map->fills_with_nan = fill;
    for (unsigned i = 0; i < map->rank; i++) {
        map->sizes[i] = sizes[i];
        map->steps[i] = steps[i];
        if (i) map->strides[i - 1] = strides[i - 1];
    }
    heddle_status status = heddle_tensor_map_encode(map, bytes);
    if (status == HEDDLE_UNSUPPORTED) report_finding("unsupported", NULL, heddle_error());
    return status == HEDDLE_UNSUPPORTED ? cudaErrorNotSupported
           : status                     ? cudaErrorInvalidValue
                                        : cudaSuccess;
}

static CudaError encode_tiled(void *bytes, unsigned type, uint32_t rank, void *address,
                              const uint64_t *sizes, const uint64_t *strides, const uint32_t *box,
                              const uint32_t *steps, unsigned interleave, unsigned swizzle,
                              unsigned fill) {
    heddle_tensor_map map = {.rank = rank, .address = address};
    if (rank > 5 || !box) return cudaErrorInvalidValue;
    memcpy(map.box, box, rank * sizeof *box);
    return encode(bytes, &map, type, sizes, strides, steps, interleave, swizzle, fill);
}

static CudaError encode_im2col(void *bytes, unsigned type, uint32_t rank, void *address,
                               const uint64_t *sizes, const uint64_t *strides, const int *lower,
                               const int *upper, uint32_t channels, uint32_t pixels,
                               const uint32_t *steps, unsigned interleave, unsigned swizzle,
                               unsigned fill) {
    heddle_tensor_map map = {
        .rank = rank, .address = address, .box = {channels, pixels}, .is_im2col = true};
    if (rank < 3 || rank > 5 || !lower || !upper) return cudaErrorInvalidValue;
    memcpy(map.lower, lower, (rank - 2) * sizeof *lower);
    memcpy(map.upper, upper, (rank - 2) * sizeof *upper);
    return encode(bytes, &map, type, sizes, strides, steps, interleave, swizzle, fill);
}

static CudaError replace_address(void *bytes, void *address) {
    return IF_VALID(bytes && !heddle_tensor_map_move(bytes, address), cudaSuccess);
}

// clang-format off
// How L2 is filled is a hint.
#define TENSOR                                                                       \
    void *bytes, unsigned type, uint32_t rank, void *address, const uint64_t *sizes, \
        const uint64_t *strides
#define LAYOUT                                                                               \
    const uint32_t *steps, unsigned interleave, unsigned swizzle, unsigned promotion,        \
        unsigned fill
DRIVER(cuTensorMapEncodeTiled, (TENSOR, const uint32_t *box, LAYOUT),
       IF_VALID(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                encode_tiled(bytes, type, rank, address, sizes, strides, box, steps, interleave,
                             swizzle, fill)))
DRIVER(cuTensorMapEncodeIm2col,
       (TENSOR, const int *lower, const int *upper, uint32_t channels, uint32_t pixels, LAYOUT),
       IF_VALID(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                encode_im2col(bytes, type, rank, address, sizes, strides, lower, upper, channels,
                              pixels, steps, interleave, swizzle, fill)))
DRIVER(cuTensorMapReplaceAddress, (void *bytes, void *address), replace_address(bytes, address))
