// Prints which of its builds the kernel ran as. With an argument, it loads that file instead.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>

__global__ void report(int *out) {
#ifdef __CUDA_ARCH__
    out[0] = __CUDA_ARCH__;
#endif
#ifdef __CUDA_ARCH_SPECIFIC__
    out[1] = 'a';
#elif defined(__CUDA_ARCH_FAMILY_SPECIFIC__)
    out[1] = 'f';
#else
    out[1] = '-';
#endif
}

// The product is 1 + 2^-9 + 2^-20, whose last term only a fused sum keeps.
extern "C" __global__ void contract(volatile int *out) {
    unsigned short x = 0x3c01 + out[0], y = 0xbc02 + out[0], sum;
    asm("{.reg .f16 p; mul.f16 p, %1, %1; add.f16 %0, p, %2;}" : "=h"(sum) : "h"(x), "h"(y));
    out[0] = sum;
}

// A further argument is the optimisation level for the driver.
static void print_contraction(const char *path, const char *level, int *out) {
    CUjit_option name = CU_JIT_OPTIMIZATION_LEVEL;
    void *value = (void *)atol(level), *arguments[] = {&out};
    CUlibrary library;
    CUkernel kernel;
    out[0] = 0;
    cuLibraryLoadFromFile(&library, path, &name, &value, 1, nullptr, nullptr, 0);
    cuLibraryGetKernel(&kernel, library, "contract");
    cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr);
    cudaDeviceSynchronize();
    printf("the sum is 0x%04x\n", out[0]);
}

int main(int count, char **words) {
    int *out;
    cudaMallocManaged(&out, 2 * sizeof(int));
    if (count == 3) return print_contraction(words[1], words[2], out), 0;
    if (count == 1) {
        report<<<1, 1>>>(out);
        printf("%s\n", cudaGetErrorName(cudaGetLastError()));
    } else {
        CUmodule module;
        CUfunction function;
        void *arguments[] = {&out};
        const char *name;
        CUresult result = cuModuleLoad(&module, words[1]);
        cuGetErrorName(result, &name);
        puts(name);
        if (result) return 0;
        cuModuleGetFunction(&function, module, "_Z6reportPi");
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr);
    }
    cudaDeviceSynchronize();
    printf("it ran as %d%c\n", out[0], out[1]);
}
