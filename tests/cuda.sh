#!/bin/sh
# Programs built with nvcc, under `heddle exec`.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
need_nvcc "CUDA programs"
sources=$SOURCE_ROOT/tests/cuda

run() { with_programs exec "$@"; }

for workload in saxpy:100000 sgemm:96 stencil:100 spmv:3000 nbody:300 mandelbrot:100 hgemm:96 reduce:100000 histogram:100000; do
    program=${workload%:*} size=${workload#*:}
    nvcc "$SOURCE_ROOT/benchmarks/workloads/$program.cu" -o "$program"
    expect "$program" 0 PASS run -- "./$program" "$size"
    expect "$program with timing" 0 PASS run --timing -- "./$program" "$size"
done

nvcc "$sources/one_tile.cu" -o one_tile
expect "wmma with one warp and timing" 0 PASS run --timing --gpu v100 -- ./one_tile

nvcc -arch=sm_80 "$sources/alternating.cu" -o alternating
chosen() { run --gpu a100 --json chosen.json "$@" -- ./alternating; }
expect "launches are chosen, and the others run" 0 "the count is 100" chosen --kernel second --launch-skip 2 --launch-count 3
check "only those are timed" test "$(grep -c '"start_seconds"' chosen.json)" = 3
expect "the program stops after the last" 0 "3 launches, 2 of them timed" chosen --kernel 'regex:^f' --launch-skip 1 --launch-count 2 --stop
check "and goes no further" test "$(grep -c '"finished"' chosen.json)" = 5
expect "the first of each kernel" 0 "20 launches, 1 of them timed" chosen --invocations 1
expect "a pattern that fits nothing" 0 "no launch was chosen" chosen --kernel third
expect "a bad pattern" 2 "no regular expression" chosen --kernel 'regex:('
expect "like launches are sampled" 0 "the count is 100" chosen --sample
check "all but six of each" test "$(grep -c '"timed_blocks": 0' chosen.json)" = 28

# registers_are SOURCE OPTION...: ptxas itself says what the count should be.
registers_are() {
    source=$1
    shift
    chosen --kernel first --launch-count 1 --stop "$@" && grep "\"register_source\": \"$source\"" chosen.json &&
        { [ "$source" = estimate ] || grep "\"launch__registers_per_thread\": $wanted," chosen.json; }
}
registers_on() { nvcc -arch="$1" -cubin -Xptxas -v "$sources/alternating.cu" 2>&1 | sed -n '/for _Z5first/,$s/.*Used \([0-9]*\) reg.*/\1/p' | head -n 1; }
wanted=$(registers_on sm_80)
check "registers come from the cubin" registers_are cubin
wanted=$(registers_on sm_90)
check "or from ptxas" registers_are ptxas --gpu h100
check "or are estimated" registers_are estimate --estimate-registers

nvcc -std=c++17 -arch=compute_75 "$SOURCE_ROOT"/benchmarks/micro/*.cu -o micro
run --timing --gpu v100 --set f64.latency_cycles=21 --set shared.latency_cycles=40 -- ./micro "f64 latency" "shared latency" >measured.csv 2>/dev/null
calibrates() {
    with_programs calibrate measured.csv --gpu v100 --out fitted.ini -- ./micro &&
        [ "$(grep -cE '^latency_cycles = (21|40) \(fit' fitted.ini)" = 2 ]
}
check "calibrating on the microbenchmarks finds two changed keys" calibrates

api_passes() { nvcc "$sources/api.cu" -o api "$@" && run -- ./api >printed && printf 'thread 1 says hello\nPASS\n' | cmp - printed; }
check "the runtime's calls, linked statically" api_passes
check "with -cudart shared" api_passes -cudart shared
check "with per-thread streams, uncompressed" api_passes --default-stream per-thread -Xfatbin -compress=false
check "with -G" api_passes -G
expect "with timing" 0 PASS run --timing --gpu v100 --json result.json -- sh -c ./api
check "the result has its launches" grep -qF '"kernel": "scale(int*, Pair)"' result.json
strip api
expect "a stripped program is told what to do" 1 "link it with \`-cudart shared\`" run -- sh -c './api; true'

compile() {
    program=$1
    shift
    nvcc -arch=compute_90 "$sources/$program.cu" -o "$program" "$@"
}
passes() { compile "$@" && gives 0 PASS run --devices 2 -- "./$1"; }
check "textures and surfaces" passes textures --extended-lambda
check "their references" passes references -lcuda -Wno-deprecated-declarations
check "tensor maps" passes tensor_maps -lcuda
check "video instructions" passes video
check "what nvcc builds from many instructions" passes routines --extended-lambda
check "streams and events" passes streams
expect "with timing" 0 PASS run --timing -- ./streams
expect "with CUDA_LAUNCH_BLOCKING" 0 PASS run -- env CUDA_LAUNCH_BLOCKING=1 ./streams blocking
check "with a default stream for each thread" passes streams --default-stream per-thread -cudart shared
check "every kind of memory" passes memory -lcuda
expect "with timing" 0 PASS run --timing --devices 2 -- ./memory
check "with -cudart shared" passes memory -lcuda -cudart shared
# shows LIST N...: with that list, a program sees these of three devices, in this order.
shows() {
    list=$1
    shift
    echo "$# devices" >wanted
    for index; do sed -n "$((index + 2))p" installed; done >>wanted
    run --devices 3 -- env CUDA_VISIBLE_DEVICES="$list" ./memory list | cmp - wanted
}
run --devices 3 -- ./memory list >installed 2>/dev/null
check "a device keeps its UUID and bus id in any order" shows 2,0 2 0
check "a wrong entry ends the list" shows 1,3,0 1
check "a UUID names a device, whole or abbreviated" shows "$(sed -n '3s/ .*//p' installed),$(sed -n 2p installed | cut -c 1-12)" 1 0
check "unless it fits several" shows GPU-
# The programming guide's table of throughputs has 128 and 2 results a cycle for sm_86.
expect "the ratio of single to double precision" 0 " 64:1" run --gpu a40 -- ./memory list
check "graphs" passes graphs
expect "with timing" 0 PASS run --timing -- ./graphs
check "cooperative, cluster and nested launches" passes launches -rdc=true "$sources/other_unit.cu"
expect "with timing" 0 PASS run --timing -- ./launches
expect "priorities order their blocks" 0 PASS run --timing --set gpu.sm_count=2 --set sm.max_blocks=1 -- ./launches priorities
carves_out() { run --timing --json result.json -- ./launches carveout && grep launch__shared_mem_config_size result.json; }
# By the programming guide, an SM of sm_90 has at most 228 KiB.
expect "a launch may choose its carveout" 0 ": $((228 * 1024))" carves_out
check "launches leak nothing" passes leaks
compile clocks
expect "events and clock64 give simulated time" 0 PASS run --timing --set gpu.clock_mhz=1000 \
    --set gpu.launch_overhead_ns=0 --set gpu.launch_gap_ns=0 --set host.link_mb_per_s=1000 --set host.copy_overhead_ns=0 -- ./clocks

nvcc "$sources/twice.cu" -o twice
second_reads() { run --timing --set l1i.size_kib=0 --json result.json "$@" -- ./twice && grep '"dram__bytes_read.sum"' result.json | sed -n 2p; }
expect "caches stay warm" 0 ": 0," second_reads
expect "unless they are flushed" 0 ": 4096," second_reads --flush-caches
expect "exec prints a pipeline" 0 "cycle 5 of" run --pipeline 5 --timeline trace.json -- ./twice
check "and writes a timeline" test "$(grep -c '"name":"copy(' trace.json)" = 2

nvcc -cubin -lineinfo -arch=sm_90 "$SOURCE_ROOT/examples/saxpy.cu" -o saxpy.cubin
compile driver -lcuda -Wno-deprecated-declarations
echo '#include <cudaTypedefs.h>' >typedefs.cpp
nvcc -E typedefs.cpp | grep -o 'PFN_cu[A-Za-z0-9]*_v[0-9]*[_a-z]*' >typedefs
driver() { run -- ./driver "$@" <typedefs; }
expect "the driver's calls" 0 PASS driver "$SOURCE_ROOT"/tests/cli/caller.ptx "$SOURCE_ROOT"/tests/cli/callee.ptx saxpy.cubin
expect "on a GPU that lacks some" 0 PASS run --gpu gtx980 -- env CUDA_MODULE_LOADING=EAGER ./driver

cat >runtime_12.c <<'END'
int cudaGetDriverEntryPoint(const char *, void **, unsigned long long, int *);
int main(void) { void *call; return cudaGetDriverEntryPoint("cuStreamGetCtx", &call, 0, 0); }
END
cc runtime_12.c -L"$BUILD_ROOT/.libs" -l:libcudart.so.12 -Wl,--unresolved-symbols=ignore-in-shared-libs -o runtime_12
expect "a call that changed within CUDA 12 is named" 0 "gave cuStreamGetCtx as in CUDA 12.9" run -- ./runtime_12

printf '#include <cublas_v2.h>\nint main() { cublasHandle_t h; return cublasCreate(&h) ? 0 : 3; }' >closed.cu
if nvcc closed.cu -o closed -lcublas -Xlinker -rpath="$(dirname "$NVCC")/../lib64" 2>/dev/null; then
    expect "a closed library is named" 1 "libcublas" run -- ./closed
else
    skip "a closed library is named" "cuBLAS is not installed"
fi

nvcc -lineinfo -arch=compute_75 "$sources/faults.cu" -o faults
expect "a near miss goes on, and fails the run" 1 "cudaSuccess cudaSuccess cudaSuccess" run -- ./faults near
check "its finding has the source line" grep -q "in store(int\*), at .*faults.cu:7$" said
expect "a wild access is sticky" 1 "cudaSuccess cudaErrorIllegalAddress cudaErrorIllegalAddress" run -- ./faults wild
expect "an assertion is shown" 1 "assertion \`value == 42\` failed" run -- ./faults assert
check "and gives its error" grep -q "cudaSuccess cudaErrorAssert" said
expect "a missing instruction is named" 1 "does not implement 'tcgen05.fence" run -- ./faults instruction
check "and fails only its launch" grep -q "cudaErrorNotSupported cudaSuccess" said
expect "a missing call is named" 1 "uses cudaGraphicsMapResources" run -- ./faults call
check "once" grep -qx "1 finding" said
expect "a peer's memory needs peer access" 1 "which is not mapped for this device" run --devices 2 -- ./faults peer
expect "a free takes effect in its stream's order" 1 "use-after-free" run -- ./faults freed
expect "a kernel that nobody waits for is still checked" 1 "out-of-bounds" run -- ./faults unawaited
expect "launches before a crash are reported" 134 "store(int*)" run -- ./faults crash
expect "the program's status is passed on" 7 "no kernel ran" run -- ./faults status
nvcc -gencode arch=compute_80,code=sm_80 "$SOURCE_ROOT/benchmarks/workloads/saxpy.cu" -o machine_code
expect "a program without PTX is told how to rebuild" 1 "rebuild with" run -- sh -c './machine_code; true'

nvcc -shared -Xcompiler -fPIC "$sources/plugin.cu" -o plugin.so
nvcc -DHOST -x c++ -cudart none "$sources/plugin.cu" -o host -ldl
expect "a library loaded later runs too" 0 "hello from a plugin" run -- ./host

from_clang() {
    clang++ -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_70 -O2 -S "$sources/for_clang.cu" -o clang.ptx &&
        heddle run clang.ptx o=u32:3 --grid 1 --block 3 --save o=raw && [ "$(od -An -tu4 raw | xargs)" = "55 89 144" ]
}
if command -v clang++ >/dev/null; then
    check "PTX from clang" from_clang
else
    skip "PTX from clang" "clang is not installed"
fi

abi_agrees() { nvcc -I"$SOURCE_ROOT" "$sources/abi.cu" -o abi && ./abi >error_names; }
check "the declared interface is the toolkit's" abi_agrees
names_errors() { run -- ./abi >our_names && test -s error_names && ! grep -vxFf our_names error_names; }
check "every error has its name" names_errors

saxpy() { heddle run "$1" 4096 2.5 x=f32:4096:iota y=f32:4096:1 --grid 16 --block 256 --expect y="$SOURCE_ROOT/examples/saxpy_expected.npy"; }
odd="a \$(touch injected) \"name\""
mkdir "$odd"
cp "$SOURCE_ROOT/examples/saxpy.cu" "$odd/kernel.h"
echo '#include "kernel.h"' >"$odd/$odd.cu"
expect "run compiles CUDA source" 0 matches saxpy "$odd/$odd.cu"
check "whose name stays text" test ! -e injected
nvcc -fatbin "$SOURCE_ROOT/examples/saxpy.cu" -o saxpy.fatbin
expect "run reads a fatbin" 0 matches saxpy saxpy.fatbin
expect "and a cubin with line information" 0 matches saxpy saxpy.cubin
nvcc -cubin -arch=sm_90 "$SOURCE_ROOT/examples/saxpy.cu" -o bare.cubin
expect "but not one without" 2 "-lineinfo" saxpy bare.cubin

assembles() {
    for file; do
        # ptxas no longer passes predicates to functions.
        [ "${file##*/}" = predicate_arguments.ptx ] || ptxas -w -arch=sm_90a "$file" -o /dev/null || return 1
    done
}
check "ptxas accepts the test kernels" assembles "$SOURCE_ROOT"/tests/kernels/*.ptx
if nvcc --version | grep -q "release 1[3-9]"; then
    check "and the tour of the syntax" ptxas -c -arch=sm_100a "$SOURCE_ROOT/tests/frontend/syntax.ptx" -o /dev/null
else
    skip "ptxas accepts the tour of the syntax" "it needs CUDA 13"
fi
