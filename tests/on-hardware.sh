#!/bin/sh
# on-hardware.sh RUN_UNIT NVCC FOLDER: runs the tests of instructions on this machine's GPU, and
# records its results in FOLDER. The CUDA programs check themselves, so they leave no recording.
set -u
run_unit=$1 nvcc=$2 folder=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$run_unit" --record "$folder"
status=$?
for program in routines video textures references tensor_maps; do
    echo "# tests/cuda/$program.cu"
    if [ -n "$nvcc" ] && "$nvcc" -w -arch="${GPU_ARCH:-native}" --extended-lambda -lcuda \
        "$(dirname "$0")/cuda/$program.cu" -o "$work/$program" 2>/dev/null; then
        timeout 60 "$work/$program" || status=1
    else
        echo "# skipped: it cannot be built for this GPU here"
    fi
done
exit $status
