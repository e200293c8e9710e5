// Every access is out of bounds, so each gives a finding with its source line and inlined calls.
__device__ __forceinline__ int inner(volatile int *data) {
    return data[100];
}
__device__ __forceinline__ int outer(volatile int *data) {
    int first = inner(data);
    return first + data[101];
}
__device__ __noinline__ void called(volatile int *data, int value) {
    data[102] = value;
}

extern "C" __global__ void first(int *data) {
    int sum = outer(data);
    atomicAdd(data + 103, sum);
    called(data, sum);
}

extern "C" __global__ void second(volatile int *data) {
    data[104] = 1;
    for (int i = 0; i < 3; i++)
        data[105 + i] = outer(data + i);
    called(data, 2);
}
