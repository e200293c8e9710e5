// Texture and surface references, and the instructions that CUDA C++ has no name for.
#include "check.h"

#include <cstring>
#include <cuda.h>
#include <string>

static CUdeviceptr out;

struct Kernel {
    CUmodule module;
    CUfunction function;
    CUtexref texture;
    CUsurfref surface;

    // It stores r0 to r3.
    explicit Kernel(const std::string &body, const char *sampler = nullptr) {
        std::string ptx = ".version 7.1\n.target sm_75" + std::string(sampler ? ", texmode_independent" : "") +
                          "\n.address_size 64\n" + (sampler ? sampler : "") +
                          ".global .texref t; .global .surfref s;\n"
                          ".entry k(.param .u64 out) { .reg .b32 r<4>, x, y; .reg .b64 at; .reg .pred p;\n"
                          "mov.v4.b32 {r0, r1, r2, r3}, {0, 0, 0, 0};" + body +
                          "; ld.param.u64 at, [out]; st.global.v4.b32 [at], {r0, r1, r2, r3}; }";
        OK(cuModuleLoadData(&module, ptx.c_str())), OK(cuModuleGetFunction(&function, module, "k"));
        OK(cuModuleGetTexRef(&texture, module, "t")), OK(cuModuleGetSurfRef(&surface, module, "s"));
    }
    ~Kernel() { OK(cuModuleUnload(module)); }

    void launch(CUdeviceptr to) {
        void *arguments[] = {&to};
        OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    }

    template <class T> bool yields(T a, T b = 0, T c = 0, T d = 0) {
        T wanted[] = {a, b, c, d}, got[4];
        launch(out), OK(cuMemcpyDtoH(got, out, sizeof got));
        return !memcmp(wanted, got, sizeof got);
    }
};

// Texel i of its 4 x 2 is i.
template <class T> static CUarray counting(CUarray_format format) {
    T texels[] = {0, 1, 2, 3, 4, 5, 6, 7};
    CUDA_ARRAY3D_DESCRIPTOR shape = {4, 2, 0, format, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CUDA_MEMCPY2D copy = {};
    OK(cuArray3DCreate(&copy.dstArray, &shape));
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcHost = texels, copy.srcPitch = copy.WidthInBytes = 4 * sizeof(T), copy.Height = 2;
    OK(cuMemcpy2D(&copy));
    return copy.dstArray;
}

#define AT(x, y) "mov.f32 x, " #x "; mov.f32 y, " #y ";"

static void settings() {
    Kernel k(AT(1.25, 0.25) "tex.2d.v4.f32.f32 {r0, x, y, y}, [t, {x, y}]");
    CUarray array = counting<float>(CU_AD_FORMAT_FLOAT), bound;
    CUfilter_mode filter;
    CUtexref other;
    GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetTexRef(&other, k.module, "s"));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuTexRefGetArray(&bound, k.texture));
    OK(cuTexRefSetArray(k.texture, array, CU_TRSA_OVERRIDE_FORMAT));
    OK(cuTexRefGetArray(&bound, k.texture)), CHECK(bound == array);
    CHECK(k.yields(1.f));

    // A launch keeps the settings that it was made with.
    float earlier;
    k.launch(out + 16);
    OK(cuTexRefSetFilterMode(k.texture, CU_TR_FILTER_MODE_LINEAR));
    OK(cuTexRefGetFilterMode(&filter, k.texture)), CHECK(filter == CU_TR_FILTER_MODE_LINEAR);
    CHECK(k.yields(0.75f));
    OK(cuMemcpyDtoH(&earlier, out + 16, sizeof earlier)), CHECK(earlier == 1);

    OK(cuTexRefSetFlags(k.texture, CU_TRSF_NORMALIZED_COORDINATES));
    OK(cuTexRefSetAddressMode(k.texture, 0, CU_TR_ADDRESS_MODE_WRAP));
    CHECK(k.yields(0.5f));
}

static void linear_memory() {
    Kernel line("tex.1d.v4.s32.s32 {r0, r1, x, y}, [t, {1}]"),
        rows(AT(1.0, 1.0) "tex.2d.v4.f32.f32 {r0, x, y, y}, [t, {x, y}]");
    short shorts[64] = {0, 0, -3, 4};
    CUdeviceptr memory;
    shorts[33] = 32767;
    OK(cuMemAlloc(&memory, sizeof shorts)), OK(cuMemcpyHtoD(memory, shorts, sizeof shorts));
    OK(cuTexRefSetFormat(line.texture, CU_AD_FORMAT_SIGNED_INT16, 2));
    OK(cuTexRefSetFlags(line.texture, CU_TRSF_READ_AS_INTEGER));
    OK(cuTexRefSetAddress(nullptr, line.texture, memory, sizeof shorts));
    CHECK(line.yields(-3, 4));
    CUDA_ARRAY_DESCRIPTOR shape = {4, 2, CU_AD_FORMAT_SIGNED_INT16, 1};
    GIVES(CUDA_ERROR_INVALID_VALUE, cuTexRefSetAddress2D(rows.texture, &shape, memory + 8, 64));
    CUarray only_for_textures;
    OK(cuArrayCreate(&only_for_textures, &shape));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuSurfRefSetArray(rows.surface, only_for_textures, 0));
    OK(cuTexRefSetAddress2D(rows.texture, &shape, memory, 64));
    CHECK(rows.yields(1.f));
}

template <class... T> static bool on_integers(const char *body, T... wanted) {
    Kernel k(body);
    CUarray array = counting<int>(CU_AD_FORMAT_SIGNED_INT32);
    OK(cuTexRefSetArray(k.texture, array, CU_TRSA_OVERRIDE_FORMAT));
    OK(cuTexRefSetFlags(k.texture, CU_TRSF_READ_AS_INTEGER));
    OK(cuSurfRefSetArray(k.surface, array, 0));
    return k.yields(wanted...);
}

static void instructions() {
    CHECK(on_integers("txq.width.b32 r0, [t]; txq.height.b32 r1, [t]; suq.width.b32 r2, [s];"
                      "txq.normalized_coords.b32 r3, [t]", 4, 2, 4, 0));
    CHECK(on_integers(AT(0.5, 0.5) "tex.2d.v4.s32.f32 {r0, x, y, y}|p, [t, {x, y}], {2, 1};"
                      "selp.b32 r1, 1, 0, p", 6, 1));
    CHECK(on_integers(AT(2.0, 1.0) "tld4.r.2d.v4.s32.f32 {r0, r1, r2, r3}, [t, {x, y}]", 5, 6, 2, 1));
    CHECK(on_integers("mov.b32 x, 8; mov.b32 y, 1; suld.b.2d.v2.b32.trap {r0, r1}, [s, {x, y}]", 6, 7));
    CHECK(on_integers("mov.b32 x, 4; mov.b32 y, 1; sured.b.add.2d.s32.trap [s, {x, y}], x; membar.gl;"
                      "suld.b.2d.cv.b32.trap {r0}, [s, {x, y}]", 9));
    CHECK(on_integers("mov.b32 x, 3; mov.b32 y, 0; sust.p.2d.b32.trap [s, {x, y}], {y}; membar.gl;"
                      "mov.b32 x, 8; suld.b.2d.cv.v2.b32.trap {r0, r1}, [s, {x, y}]", 2, 0));
    CHECK(on_integers("mov.b32 x, 0; mov.b32 y, -2; sured.p.min.2d.b32.trap [s, {x, x}], y; membar.gl;"
                      "suld.b.2d.cv.b32.trap {r0}, [s, {x, x}]", -2));
    CHECK(on_integers("mov.u64 at, t; istypep.texref p, at; selp.b32 r0, 1, 0, p;"
                      "istypep.surfref p, at; selp.b32 r1, 1, 0, p", 1, 0));
}

static void samplers() {
    Kernel k(AT(1.25, 0.25) "tex.2d.v4.f32.f32 {r0, x, y, y}, [t, smooth, {x, y}];"
                            "txq.filter_mode.b32 r1, [smooth]; cvt.rn.f32.u32 r1, r1",
             ".global .samplerref smooth = {filter_mode = linear, addr_mode_1 = clamp_to_edge};");
    OK(cuTexRefSetArray(k.texture, counting<float>(CU_AD_FORMAT_FLOAT), CU_TRSA_OVERRIDE_FORMAT));
    CHECK(k.yields(0.75f, 1.f));
}

static void conversions() {
    Kernel halves(AT(3.5, 0.5) "tex.2d.v2.f16x2.f32 {r0, x}, [t, {x, y}]; and.b32 r0, r0, 0xffff");
    OK(cuTexRefSetArray(halves.texture, counting<float>(CU_AD_FORMAT_FLOAT), CU_TRSA_OVERRIDE_FORMAT));
    CHECK(halves.yields(0x4200));

    // In sRGB, 128 of 255 is 0.216 of the light.
    Kernel light("tex.1d.v4.f32.s32 {r0, x, y, y}, [t, {0}]; mul.f32 r0, r0, 100.0; cvt.rni.s32.f32 r0, r0");
    CUdeviceptr grey;
    OK(cuMemAlloc(&grey, 4)), OK(cuMemsetD8(grey, 128, 4));
    OK(cuTexRefSetFormat(light.texture, CU_AD_FORMAT_UNSIGNED_INT8, 4));
    OK(cuTexRefSetFlags(light.texture, CU_TRSF_SRGB));
    OK(cuTexRefSetAddress(nullptr, light.texture, grey, 4));
    CHECK(light.yields(22));
}

int main() {
    CUcontext context;
    OK(cuInit(0)), OK(cuDevicePrimaryCtxRetain(&context, 0)), OK(cuCtxSetCurrent(context));
    OK(cuMemAlloc(&out, 32));
    settings();
    linear_memory();
    instructions();
    samplers();
    conversions();
    return verdict();
}
