// What nvcc and its headers build from many instructions, against the same on the host. Such code
// leans on how a GPU behaves, which the ISA does not always say.
#include "check.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <random>

enum { CASES = 4096 };
typedef unsigned __int128 u128;

static std::mt19937_64 bits(1);
static void *memory;

template <class T> static T any() { return (T)((u128)bits() << 64 | bits()) >> bits() % (8 * sizeof(T)); }
template <> double any() { return ldexp((double)(int64_t)bits(), (int)(bits() % 24) - 78); }
template <> float any() {
    float edges[] = {0.f, -0.f, INFINITY, -INFINITY, 1e-40f, -3e20f, 65520.f, 448.f};
    return bits() % 32 ? (float)any<double>() : edges[bits() % 8];
}

template <class T, class Result> struct Case {
    T a, b;
    Result result;
};

template <class Each, class F> __global__ void apply(Each *cases, F f) {
    Each &one = cases[blockIdx.x * blockDim.x + threadIdx.x];
    one.result = f(one.a, one.b);
}

template <class T, class Result, class F, class Judge> static void judge(const char *what, F f, Judge is_right) {
    auto *cases = (Case<T, Result> *)memory;
    for (int i = 0; i < CASES; i++) cases[i].a = any<T>(), cases[i].b = any<T>();
    apply<<<CASES / 128, 128>>>(cases, f);
    OK(cudaDeviceSynchronize());
    int wrong = 0;
    for (int i = 0; i < CASES; i++) wrong += !is_right(cases[i].a, cases[i].b, cases[i].result);
    if (wrong) failures++, printf("%s: %d wrong\n", what, wrong);
}

#define SAME(T, Result, ...)                                                          \
    judge<T, Result>(#__VA_ARGS__, [] __device__(T a, T b) -> Result { return __VA_ARGS__; }, \
                     [](T a, T b, Result got) {                                       \
                         Result wanted = __VA_ARGS__;                                 \
                         return !memcmp(&wanted, &got, sizeof got);                   \
                     })

template <class T> static bool is_within(int ulps, T got, long double exact) {
    T low = (T)exact, high = low;
    while (ulps--) low = std::nextafter(low, -(T)INFINITY), high = std::nextafter(high, (T)INFINITY);
    return std::isnan(exact) ? std::isnan(got) : low <= got && got <= high;
}

#define WITHIN(T, ulps, ...)                                                    \
    judge<T, T>(#T " " #__VA_ARGS__, [] __device__(T a, T b) -> T { return __VA_ARGS__; }, \
                [](long double a, long double b, T got) { return is_within(ulps, got, std::__VA_ARGS__); })

// The bounds are those of the programming guide's appendix on mathematical functions.
#define FUNCTION(of_float, of_double, ...) WITHIN(float, of_float, __VA_ARGS__), WITHIN(double, of_double, __VA_ARGS__)

void wide_integers() {
    SAME(u128, u128, a / (b | 1));
    SAME(u128, u128, a % (b | 1));
    SAME(__int128, __int128, a / (b | 2) + a % (b | 2));
    SAME(u128, u128, a * b + (a << (b & 127)) - (a >> (b & 127)));
    SAME(__int128, double, (double)a);
    SAME(u128, float, (float)a);
    SAME(double, __int128, (__int128)(a * 0x1p100));
}

void small_floats() {
    SAME(float, __half, __float2half_rd(a));
    SAME(float, __nv_bfloat16, __float2bfloat16_ru(a));
    SAME(double, __half, __double2half(a));
    SAME(double, __nv_bfloat16, __double2bfloat16(a));
    SAME(int, __nv_bfloat16, __int2bfloat16_rn(a));
    SAME(float, short, __half2short_rz(__float2half(a)));
    SAME(float, uint8_t, __nv_cvt_float_to_fp8(a, __NV_SATFINITE, __NV_E4M3));
    SAME(float, uint16_t, __nv_cvt_float2_to_fp8x2({a, b}, __NV_SATFINITE, __NV_E5M2));
    SAME(float, __half, __hmin(__float2half(a), __float2half(b)));
}

void mathematics() {
    FUNCTION(0, 0, fmod(a, b)), FUNCTION(0, 0, remainder(a, b)), FUNCTION(0, 0, round(a));
    FUNCTION(2, 1, exp(a)), FUNCTION(2, 1, exp2(a)), FUNCTION(1, 1, expm1(a));
    FUNCTION(1, 1, log(a)), FUNCTION(1, 1, log2(a)), FUNCTION(1, 1, log1p(a));
    FUNCTION(4, 2, pow(a, b)), FUNCTION(1, 1, cbrt(a)), FUNCTION(3, 2, hypot(a, b));
    FUNCTION(2, 2, sin(a)), FUNCTION(2, 2, cos(a * 0x1p40f)), FUNCTION(4, 2, tan(a));
    FUNCTION(2, 2, asin(a)), FUNCTION(2, 2, acos(a)), FUNCTION(3, 2, atan2(a, b));
    FUNCTION(3, 2, sinh(a)), FUNCTION(2, 1, tanh(a)), FUNCTION(3, 2, atanh(a));
    FUNCTION(2, 2, erf(a)), FUNCTION(4, 5, erfc(a)), FUNCTION(5, 10, tgamma(a));
}

int main() {
    OK(cudaMallocManaged(&memory, CASES * sizeof(Case<u128, u128>)));
    wide_integers();
    small_floats();
    mathematics();
    return verdict();
}
