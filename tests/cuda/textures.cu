// Textures and surfaces, against the formulas of the programming guide's "Texture Fetching".
#include "check.h"

#include <cuda_fp16.h>
#include <vector>

template <class F> __global__ void evaluate(F f, float4 *result) { *result = f(); }

template <class F> static float4 on_device(F f) {
    static float4 *result;
    if (!result) OK(cudaMallocManaged(&result, sizeof *result));
    evaluate<<<1, 1>>>(f, result);
    OK(cudaDeviceSynchronize());
    return *result;
}

#define FETCH4(...) on_device([=] __device__() { return __VA_ARGS__; })
#define FETCH(...) FETCH4(make_float4(__VA_ARGS__, 0, 0, 0)).x

// Texel i is first + i.
template <class T> static void fill(cudaArray_t array, cudaExtent size, int first) {
    size = {size.width, size.height ? size.height : 1, size.depth ? size.depth : 1};
    std::vector<T> texels(size.width * size.height * size.depth);
    for (T &texel : texels) texel = first++;
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {texels.data(), size.width * sizeof(T), size.width, size.height};
    copy.dstArray = array, copy.extent = size, copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
}

template <class T = float> static cudaResourceDesc counting(cudaExtent size, unsigned flags = 0, int first = 0) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
    OK(cudaMalloc3DArray(&resource.res.array.array, &format, size, flags));
    fill<T>(resource.res.array.array, size, first);
    return resource;
}

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampling) {
    cudaTextureObject_t texture = 0;
    OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

static cudaTextureDesc sampling(cudaTextureAddressMode mode, bool filters, bool normalized) {
    cudaTextureDesc made = {{mode, mode, mode}, filters ? cudaFilterModeLinear : cudaFilterModePoint};
    made.normalizedCoords = normalized, made.borderColor[0] = -7;
    return made;
}

static void address_modes() {
    cudaResourceDesc line = counting({4});
    auto clamp = texture_of(line, sampling(cudaAddressModeClamp, false, false)),
         border = texture_of(line, sampling(cudaAddressModeBorder, true, false)),
         wrap = texture_of(line, sampling(cudaAddressModeWrap, true, true)),
         mirror = texture_of(line, sampling(cudaAddressModeMirror, false, true));
    CHECK(FETCH(tex1D<float>(clamp, 2.9f)) == 2 && FETCH(tex1D<float>(clamp, 9)) == 3);
    CHECK(FETCH(tex1D<float>(border, 9)) == -7 && FETCH(tex1D<float>(border, 4)) == -2);
    CHECK(FETCH(tex1D<float>(wrap, 1.375f)) == 1 && FETCH(tex1D<float>(wrap, 0)) == 1.5f);
    CHECK(FETCH(tex1D<float>(mirror, 1.125f)) == 3 && FETCH(tex1D<float>(mirror, -0.375f)) == 1);
    // Weights have eight fraction bits.
    CHECK(FETCH(tex1D<float>(border, 1.5f + 1.2f / 256)) == 1 + 1.f / 256);
}

static void geometries() {
    cudaTextureDesc linear = sampling(cudaAddressModeClamp, true, false),
                    nearest = sampling(cudaAddressModeClamp, false, true);
    auto plane = texture_of(counting({4, 4}, cudaArrayTextureGather), linear),
         volume = texture_of(counting({4, 4, 4}), linear),
         lines = texture_of(counting({4, 0, 3}, cudaArrayLayered), linear),
         planes = texture_of(counting({4, 4, 3}, cudaArrayLayered), linear),
         cube = texture_of(counting({2, 2, 6}, cudaArrayCubemap), nearest),
         cubes = texture_of(counting({2, 2, 12}, cudaArrayCubemap | cudaArrayLayered), nearest);
    CHECK(FETCH(tex2D<float>(plane, 1.75f, 2)) == 1.25f + 4 * 1.5f);
    CHECK(FETCH(tex3D<float>(volume, 1, 1.5f, 2.75f)) == 0.5f + 4 + 16 * 2.25f);
    CHECK(FETCH(tex1DLayered<float>(lines, 2, 2)) == 9.5f);
    CHECK(FETCH(tex2DLayered<float>(planes, 0.5f, 1.5f, 7)) == 36);
    CHECK(FETCH(texCubemap<float>(cube, 1, 0.5f, -0.5f)) == 1);
    CHECK(FETCH(texCubemap<float>(cube, 0.5f, -1, -0.5f)) == 12 + 3);
    CHECK(FETCH(texCubemapLayered<float>(cubes, 0.5f, -0.5f, -1, 1)) == 24 + 20 + 2);
    float4 four = FETCH4(tex2Dgather<float4>(plane, 2, 1));
    CHECK(four.x == 5 && four.y == 6 && four.z == 2 && four.w == 1);
}

// Faces of 2 x 2, in the order +x -x +y -y +z -z. Each point is midway between texels.
static void seamless_cubes() {
    cudaTextureDesc across = sampling(cudaAddressModeWrap, true, true);
    cudaResourceDesc faces = counting({2, 2, 6}, cudaArrayCubemap), plane = counting({2, 2});
    auto apart = texture_of(faces, sampling(cudaAddressModeClamp, true, true));
    across.seamlessCubemap = true;
    auto cube = texture_of(faces, across);
    CHECK(FETCH(texCubemap<float>(apart, 1, 0.5f, 1)) == 17);
    CHECK(FETCH(texCubemap<float>(cube, 1, 0.5f, 1)) == (17 + 0) / 2.f);
    CHECK(FETCH(texCubemap<float>(cube, -1, -1, 0.5f)) == (12 + 7) / 2.f);
    CHECK(FETCH(texCubemap<float>(cube, 0.5f, 1, -1)) == (20 + 9) / 2.f);
    CHECK(fabsf(FETCH(texCubemap<float>(cube, 1, 1, 1)) - (17 + 0 + 11) / 3.f) < 0.1f);
    GIVES(cudaErrorInvalidValue, cudaCreateTextureObject(&cube, &plane, &across, nullptr));
}

static void mipmaps() {
    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {4, 4}, 3));
    for (unsigned level = 0; level < 3; level++) {
        cudaArray_t array;
        OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
        fill<float>(array, {4u >> level, 4u >> level}, 100 * level);
    }
    cudaTextureDesc levels = sampling(cudaAddressModeClamp, false, true);
    levels.mipmapFilterMode = cudaFilterModeLinear, levels.maxMipmapLevelClamp = 2;
    auto texture = texture_of(resource, levels);
    CHECK(FETCH(tex2DLod<float>(texture, 0.9f, 0.9f, 1)) == 103);
    CHECK(FETCH(tex2DLod<float>(texture, 0.1f, 0.1f, 1.25f)) == 125);
    CHECK(FETCH(tex2DGrad<float>(texture, 0.1f, 0.1f, {0.5f, 0}, {0, 0.25f})) == 100);
    // Twice as long as wide, that footprint takes two probes of the finest level.
    levels.maxAnisotropy = 8, levels.filterMode = cudaFilterModeLinear;
    auto sharper = texture_of(resource, levels);
    CHECK(fabsf(FETCH(tex2DGrad<float>(sharper, 0.5f, 0.375f, {0.5f, 0}, {0, 0.25f})) - 5.5f) < 0.01f);
    CHECK(FETCH(tex2DLod<float>(sharper, 0.75f, 0.75f, 1)) == 103);
}

static void formats() {
    cudaTextureDesc normalizing = {};
    normalizing.readMode = cudaReadModeNormalizedFloat;
    auto bytes = texture_of(counting<unsigned char>({4}, 0, 51), normalizing),
         shorts = texture_of(counting<short>({4}, 0, -32768), normalizing),
         whole = texture_of(counting<signed char>({4}, 0, -2), {});
    CHECK(FETCH(tex1D<float>(bytes, 0)) == 0.2f && FETCH(tex1D<float>(shorts, 0)) == -1);
    CHECK(FETCH(tex1D<signed char>(whole, 1)) == -1);

    cudaResourceDesc memory = {cudaResourceTypeLinear};
    __half *halves;
    OK(cudaMallocManaged(&halves, 4 * sizeof *halves));
    halves[2] = 1.5f, halves[3] = -2.f;
    memory.res.linear = {halves, cudaCreateChannelDescHalf2(), 4 * sizeof *halves};
    auto pairs = texture_of(memory, {});
    CHECK(FETCH(tex1Dfetch<float2>(pairs, 1).y) == -2 && FETCH(tex1Dfetch<float2>(pairs, 2).x) == 0);
}

static void limits() {
    cudaDeviceProp gpu;
    cudaArray_t array;
    cudaChannelFormatDesc bytes = cudaCreateChannelDesc<char>();
    OK(cudaGetDeviceProperties(&gpu, 0));
    size_t layers = gpu.maxTexture2DLayered[2], deep = gpu.maxTexture3DAlt[2];
    OK(cudaMalloc3DArray(&array, &bytes, {2, 2, layers}, cudaArrayLayered));
    GIVES(cudaErrorInvalidValue, cudaMalloc3DArray(&array, &bytes, {2, 2, layers + 1}, cudaArrayLayered));
    OK(cudaMalloc3DArray(&array, &bytes, {2, 2, deep}));
    GIVES(cudaErrorInvalidValue, cudaMalloc3DArray(&array, &bytes, {2, 2, deep}, cudaArraySurfaceLoadStore));
    GIVES(cudaErrorInvalidValue, cudaMalloc3DArray(&array, &bytes, {2, 2, 2}, cudaArrayTextureGather));

    char *memory;
    cudaTextureObject_t texture;
    cudaTextureDesc plain = {};
    cudaResourceDesc line = {cudaResourceTypeLinear}, rows = {cudaResourceTypePitch2D}, levels = {cudaResourceTypeMipmappedArray};
    OK(cudaMalloc(&memory, 4096));
    line.res.linear = {memory + gpu.textureAlignment / 2, bytes, 16};
    GIVES(cudaErrorInvalidValue, cudaCreateTextureObject(&texture, &line, &plain, nullptr));
    rows.res.pitch2D = {memory, bytes, 4, 4, gpu.texturePitchAlignment + 4};
    GIVES(cudaErrorInvalidValue, cudaCreateTextureObject(&texture, &rows, &plain, nullptr));
    OK(cudaMallocMipmappedArray(&levels.res.mipmap.mipmap, &bytes, {4, 4}, 2));
    GIVES(cudaErrorInvalidValue, cudaCreateTextureObject(&texture, &levels, &plain, nullptr));
}

static void surfaces() {
    cudaResourceDesc resource = counting({4, 4, 2}, cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t surface;
    OK(cudaCreateSurfaceObject(&surface, &resource));
    CHECK(FETCH(surf3Dread<float>(surface, 8, 1, 1)) == 22);
    CHECK(FETCH(surf3Dread<float>(surface, 400, -1, 0, cudaBoundaryModeClamp)) == 3);
    CHECK(FETCH(surf3Dread<float>(surface, 4, 4, 0, cudaBoundaryModeZero)) == 0);
    CHECK(FETCH((surf3Dwrite(2.5f, surface, 4, 0, 1), 1)) == 1);
    auto texture = texture_of(resource, {});
    CHECK(FETCH(tex3D<float>(texture, 1, 0, 1)) == 2.5f);
}

int main() {
    address_modes();
    geometries();
    seamless_cubes();
    mipmaps();
    formats();
    limits();
    surfaces();
    return verdict();
}
