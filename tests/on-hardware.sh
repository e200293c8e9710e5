#!/bin/sh
# on-hardware.sh RUN_UNIT NVCC FOLDER: runs the tests of instructions on this machine's GPU, and
# records its results in FOLDER. The CUDA programs check themselves, so they leave no recording.
set -u
run_unit=$1 nvcc=$2 folder=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$run_unit" --record "$folder"
status=$?
if [ -z "$nvcc" ]; then
    echo "# skipped: the CUDA programs need nvcc"
    exit $status
fi

# The GPU's compute capability, as in 90. Tensor maps need that one.
echo '#include <cstdio>
int main() { cudaDeviceProp gpu; return cudaGetDeviceProperties(&gpu, 0) || printf("%d%d", gpu.major, gpu.minor) < 0; }' >"$work/capability.cu"
if ! "$nvcc" "$work/capability.cu" -o "$work/capability" || ! capability=$("$work/capability"); then
    echo "not ok - a CUDA program cannot be built, or finds no GPU"
    exit 1
fi
for program in routines video textures references tensor_maps; do
    echo "# tests/cuda/$program.cu"
    if [ $program = tensor_maps ] && [ "$capability" -lt 90 ]; then
        echo "# skipped: this GPU has no tensor maps"
    elif ! "$nvcc" -w -arch="${GPU_ARCH:-native}" --extended-lambda -lcuda \
        "$(dirname "$0")/cuda/$program.cu" -o "$work/$program"; then
        echo "not ok - it does not build"
        status=1
    elif ! timeout 60 "$work/$program"; then
        echo "not ok - it fails"
        status=1
    fi
done
exit $status
