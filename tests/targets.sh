#!/bin/sh
# Which code of a fatbin or a cubin runs, which is refused, and what else is read from a cubin.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
need_nvcc "fatbins and cubins"
sources=$SOURCE_ROOT/tests/programs

run() { with_programs exec "$@"; }
has_no_note() { ! grep note: said; }

nvcc -gencode arch=compute_120,code=compute_120 "$sources/targets.cu" -o targets -lcuda
expect "a program for a newer GPU gets the driver's error" 1 cudaErrorNoKernelImageForDevice run -- ./targets
check "and is told how to present such a GPU" grep -qF -- "--set gpu.compute_capability=120" said
expect "which runs it" 0 "ran as 1200-" run --set gpu.compute_capability=120 -- ./targets

# fatbin NAME VIRTUAL:CODE... [OPTION...]
fatbin() {
    name=$1
    shift
    for word; do
        shift
        case $word in
        *:*) set -- "$@" -gencode "arch=compute_${word%:*},code=${word#*:}" ;;
        *) set -- "$@" "$word" ;;
        esac
    done
    nvcc -fatbin "$sources/targets.cu" -o "$name" "$@"
}
loads() {
    file=$1
    shift
    run "$@" -- ./targets "$file"
}

fatbin embedded 90:sm_90 75:compute_75 -lineinfo
expect "the GPU's cubin comes before older PTX" 0 "ran as 900-" loads embedded
check "and needs no note" has_no_note
expect "PTX runs where no cubin suits" 0 "ran as 750-" loads embedded --gpu a100
check "and needs none either" has_no_note
expect "CUDA_FORCE_PTX_JIT skips the cubin" 0 "ran as 750-" run -- env CUDA_FORCE_PTX_JIT=1 ./targets embedded
expect "CUDA_DISABLE_PTX_JIT needs one" 1 NO_BINARY_FOR_GPU run --gpu a100 -- env CUDA_DISABLE_PTX_JIT=1 ./targets embedded
expect "a GPU older than sm_75 accepts that target" 0 "ran as 750-" loads embedded --gpu v100
check "and the summary says so" grep -q "^note: .*sm_75" said

fatbin bare 90:sm_90 75:compute_75 80:compute_80 120:compute_120
expect "the newest PTX that fits stands in for a cubin" 0 "ran as 800-" loads bare --json bare.json
check "and the summary names both" grep -q "^note: .* sm_90 cubin .* PTX for sm_80" said
expect "as does the report of its result" 0 "sm_90 cubin" heddle report bare.json
expect "and heddle run" 0 "sm_90 cubin" heddle run bare --kernel report out=s32:2 --grid 1 --block 1

expect "a result lists the files of its code" 0 "\"$(realpath bare)\"" cat bare.json

fatbin retargeted 75:sm_86 75:compute_75 80:compute_80
expect "a cubin runs through the PTX that it was made from" 0 "ran as 750-" loads retargeted --gpu l40
check "without a note" has_no_note

fatbin suffixes 90:compute_90 90a:compute_90a 100f:compute_100f 100a:compute_100a
expect "an architecture's own PTX comes first" 0 "ran as 900a" loads suffixes
expect "also before its family's" 0 "ran as 1000a" loads suffixes --set gpu.compute_capability=100
expect "a family's PTX runs on its later members" 0 "ran as 1000f" loads suffixes --set gpu.compute_capability=103
expect "and neither runs on another family" 0 "ran as 900-" loads suffixes --set gpu.compute_capability=120
expect "newer PTX is refused" 1 NO_BINARY_FOR_GPU loads suffixes --gpu a100
check "with a GPU that fits" grep -qF -- "--gpu h100" said
expect "also on a GPU older than sm_75" 1 NO_BINARY_FOR_GPU loads suffixes --gpu v100
expect "heddle run takes any target" 0 "report(int*)" heddle run suffixes --kernel report out=s32:2 --grid 1 --block 1 --gpu a100

fatbin newer 90:sm_90 120:compute_120
expect "newer PTX does not stand in for a cubin" 1 "holds no PTX" loads newer

nvcc -cubin -lineinfo -arch=sm_80 "$sources/targets.cu" -o ampere.cubin
expect "a cubin runs on later members of its generation" 0 "ran as 800-" loads ampere.cubin --gpu a40
expect "but not on the next generation" 1 NO_BINARY_FOR_GPU loads ampere.cubin
check "and the GPU that fits is named" grep -qF -- "--gpu a100" said
nvcc -ptx -lineinfo -arch=sm_90a "$sources/targets.cu" -o hopper.ptx
expect "newer PTX text is invalid" 1 INVALID_PTX loads hopper.ptx --gpu a100
expect "as is that of another architecture" 1 INVALID_PTX loads hopper.ptx --set gpu.compute_capability=100

# 2^-20 is 0x0010 in half precision.
sums_to() { gives 0 "the sum is $1" run -- ./targets "$2" "${3-4}"; }
check "ptxas's contraction is followed" sums_to 0x0010 hopper.ptx
check "but not where the driver does not optimise" sums_to 0x0000 hopper.ptx 0
check "which does not bear on a cubin" sums_to 0x0010 embedded 0
fatbin unfused 90:compute_90 -fmad=false
check "nor with -fmad=false in a fatbin" sums_to 0x0000 unfused
for option in --fmad=false -O0; do
    ptxas -lineinfo -arch=sm_90a $option hopper.ptx -o unfused.cubin
    check "nor with $option in a cubin" sums_to 0x0000 unfused.cubin
done

# The PTX with its own .loc directives says what the lines of each access should be.
lines_of() {
    heddle run "$1" --kernel "$2" data=s32:1 --grid 1 --block 1 2>&1 | grep -E '^ +(in|from) .*, at ' | sed "s/ $1:/ PTX:/"
}
has_same_lines() {
    for kernel in first second; do
        lines_of "$1" $kernel >wanted && lines_of "$2" $kernel | diff wanted - || return 1
    done
}
nvcc -ptx -lineinfo -arch=sm_80 "$sources/lines.cu" -o lines.ptx
for target in sm_80 sm_90; do
    ptxas -lineinfo -arch=$target lines.ptx -o lines.cubin
    check "a cubin for $target keeps source lines and inlined calls" has_same_lines lines.ptx lines.cubin
done
nvcc -ptx -G -arch=sm_90 "$sources/lines.cu" -o debug.ptx
ptxas -g -arch=sm_90 debug.ptx -o debug.cubin
check "and so does one with -G" has_same_lines debug.ptx debug.cubin
nvcc -rdc=true -cubin -lineinfo -arch=sm_90 "$sources/targets.cu" -o unit1.cubin
nvcc -rdc=true -cubin -lineinfo -arch=sm_90 "$sources/lines.cu" -o unit2.cubin
nvlink -arch=sm_90 unit1.cubin unit2.cubin -o linked.cubin
expect "a linked cubin has the lines of each unit" 0 "lines.cu:20" lines_of linked.cubin second

# Kernel N keeps N values live, so ptxas gives them different registers.
awk 'BEGIN {
    print "#include <utility>"
    print "template <int N> __global__ void k(volatile int *p) { int v[N + 1]; _Pragma(\"unroll\") for (int i = 0; i <= N; i++) v[i] = p[0];"
    print "_Pragma(\"unroll\") for (int i = 0; i <= N; i++) p[0] = v[i]; }"
    print "int main() { int *p; cudaMalloc(&p, 4);"
    for (i = 0; i < 40; i++) printf "k<%d><<<1, 1>>>(p);\n", i * 7 % 40
    print "return cudaDeviceSynchronize(); }" }' >kernels.cu
nvcc -arch=compute_90 kernels.cu -o kernels
mkdir counting
printf '#!/bin/sh\necho >>"%s/runs"\nexec "%s" "$@"\n' "$PWD" "$(command -v ptxas)" >counting/ptxas
chmod +x counting/ptxas
runs_ptxas_rarely() { PATH=$PWD/counting:$PATH run --timing --json kernels.json -- ./kernels && [ "$(wc -l <runs)" -le 6 ]; }
check "ptxas runs a few times for many kernels" runs_ptxas_rarely
has_registers_of_ptxas() {
    nvcc -cubin -arch=sm_90a -Xptxas -v kernels.cu 2>&1 | sed -n 's/.*Used \([0-9]*\) reg.*/\1/p' | sort -n >wanted
    sed -n '/"kernels": \[/q; s/.*"launch__registers_per_thread": \([0-9]*\).*/\1/p' kernels.json | sort -n | diff wanted - &&
        [ "$(grep -c '"register_source": "ptxas"' kernels.json)" = 40 ]
}
check "and each gets its own registers" has_registers_of_ptxas
