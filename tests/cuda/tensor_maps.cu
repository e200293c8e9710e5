// Tensor maps from the driver's calls, by the ISA's section on tensors and the programming guide.
#include "check.h"

#include <cstdint>
#include <cuda.h>

enum { BOX = 1024, TENSOR = 8192, UNTOUCHED = 0xeeee };
__managed__ uint16_t box[BOX];

template <bool is_im2col> __global__ void load(const __grid_constant__ CUtensorMap map, unsigned bytes, int x, int y) {
    __shared__ alignas(1024) uint16_t tile[BOX];
    __shared__ uint64_t barrier;
    unsigned to = __cvta_generic_to_shared(tile), done = __cvta_generic_to_shared(&barrier);
    for (uint16_t &each : tile) each = UNTOUCHED;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(done), "r"(bytes) : "memory");
    if (is_im2col)
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {0, %2, 0}], [%3], {%4};" ::"r"(to), "l"(&map), "r"(x), "r"(done), "h"((short)y));
    else
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];" ::"r"(to), "l"(&map), "r"(x), "r"(y), "r"(done));
    // A wrong count of bytes fails the test, and does not hang it.
    for (int is_done = 0, tries = 0; !is_done && tries < 1000; tries++)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }"
                     : "=r"(is_done) : "r"(done) : "memory");
    for (int i = 0; i < BOX; i++) box[i] = tile[i];
}

// Element i is i + 1.
static uint16_t *tensor;

// Rows of 64 elements.
static CUresult tiled(CUtensorMap *map, unsigned width, CUtensorMapSwizzle swizzle, void *address = tensor,
                      CUtensorMapInterleave interleave = CU_TENSOR_MAP_INTERLEAVE_NONE) {
    cuuint64_t sizes[] = {64, 16}, strides[] = {128};
    cuuint32_t shape[] = {width, 8}, steps[] = {1, 1};
    return cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, address, sizes, strides, shape, steps,
                                  interleave, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static void tiles() {
    CUtensorMap map;
    OK(tiled(&map, 16, CU_TENSOR_MAP_SWIZZLE_NONE));
    OK(cuTensorMapReplaceAddress(&map, tensor + 1024));
    load<false><<<1, 1>>>(map, 8 * 32, 56, 12), OK(cudaDeviceSynchronize());
    for (int i = 0; i < 8 * 16; i++)
        CHECK(box[i] == (i % 16 < 8 && i / 16 < 4 ? 1025 + 56 + i % 16 + 64 * (12 + i / 16) : 0));
    CHECK(box[8 * 16] == UNTOUCHED);

    GIVES(CUDA_ERROR_INVALID_VALUE, tiled(&map, 12, CU_TENSOR_MAP_SWIZZLE_NONE));
    GIVES(CUDA_ERROR_INVALID_VALUE, tiled(&map, 32, CU_TENSOR_MAP_SWIZZLE_32B));
    GIVES(CUDA_ERROR_INVALID_VALUE, tiled(&map, 16, CU_TENSOR_MAP_SWIZZLE_NONE, tensor + 1));
    GIVES(CUDA_ERROR_INVALID_VALUE, tiled(&map, 16, CU_TENSOR_MAP_SWIZZLE_NONE, tensor, CU_TENSOR_MAP_INTERLEAVE_16B));
}

// In shared memory a row takes the swizzle's whole width, even where the box is narrower.
static void swizzles() {
    for (int swizzle = CU_TENSOR_MAP_SWIZZLE_32B; swizzle <= CU_TENSOR_MAP_SWIZZLE_128B; swizzle++)
        for (int room = 1 << swizzle, pieces = 1; pieces <= room; pieces *= 2) {
            CUtensorMap map;
            OK(tiled(&map, 8 * pieces, (CUtensorMapSwizzle)swizzle));
            load<false><<<1, 1>>>(map, 8 * 16 * pieces, 0, 0), OK(cudaDeviceSynchronize());
            for (int at = 0; at < 8 * room; at++)
                if (at % room < pieces) CHECK(box[8 * (at ^ at / 8 % room)] == 1 + at % room * 8 + at / room * 64);
        }
}

// The last tap of a filter of three, with a padding of one, over two lines of four pixels.
static void im2col() {
    CUtensorMap map;
    cuuint64_t sizes[] = {8, 4, 2}, strides[] = {16, 64};
    cuuint32_t steps[] = {1, 1, 1};
    int corner = -1;
    OK(cuTensorMapEncodeIm2col(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, tensor, sizes, strides, &corner, &corner, 8, 8,
                               steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    load<true><<<1, 1>>>(map, 8 * 16, -1, 2), OK(cudaDeviceSynchronize());
    for (int pixel = 0; pixel < 8; pixel++) CHECK(box[8 * pixel] == (pixel % 4 == 3 ? 0 : 1 + 8 * (pixel + 1)));
}

int main() {
    static uint16_t elements[TENSOR];
    for (int i = 0; i < TENSOR; i++) elements[i] = i + 1;
    OK(cudaMalloc(&tensor, sizeof elements));
    OK(cudaMemcpy(tensor, elements, sizeof elements, cudaMemcpyHostToDevice));
    tiles();
    swizzles();
    im2col();
    return verdict();
}
