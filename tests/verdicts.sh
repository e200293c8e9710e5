#!/bin/sh
# A program that fails on a GPU fails under `heddle exec`, and no finding is lost on the way.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
sources=$SOURCE_ROOT/tests/programs
mkdir temporary
export TMPDIR="$PWD/temporary"

# In a build with ASan, its runtime must come first in the program too.
heddle_exec="env LD_PRELOAD=$ASAN_RUNTIME ASAN_OPTIONS=detect_leaks=0:handle_segv=0 $BUILD_ROOT/heddle exec"
# shellcheck disable=SC2086 # a list of words
run() { timeout 120 $heddle_exec "$@"; }
says() { grep -qF -- "$1" said; }
lacks() { ! says "$1"; }

# sites COUNT INSTRUCTION: a kernel with that instruction on so many lines from line 7 on, and then one
# store that is out of bounds.
sites() {
    printf '.version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p) {\n.reg .b64 a; .reg .b32 t;\n'
    echo 'ld.param.u64 a, [p]; mov.u32 t, %tid.x;'
    awk -v count="$1" -v line="$2" 'BEGIN { for (i = 0; i < count; i++) printf line "\n", 4 * i }'
    printf 'st.global.u32 [a+4000], t;\n}\n'
}
sites 150 'st.global.u32 [a+%d+2000], t;' >misses.ptx
sites 150 'st.global.u32 [a+%d], t;' >races.ptx
faulty() { heddle run "$@" data=u32:150 --grid 1 --block 2; }
awk 'BEGIN { for (i = 7; i < 157; i++) print "* *.ptx:" i }' >all-but-last
expect "a launch's limit of findings is reported" 1 "limit of 100 findings, and 51 more" faulty misses.ptx
expect "suppressed findings do not use it up" 1 "1 finding, and 150 suppressed" faulty misses.ptx --suppress all-but-last
expect "nor do those of checkers" 1 "misses.ptx:157:" faulty misses.ptx --suppress all-but-last --check all
expect "whose limit is reported too" 1 "limit of 100 findings" faulty races.ptx --check race
sed 's/a+4000/a+1/' misses.ptx >stopped.ptx
expect "the fault that stops a launch is never left out" 1 '"kind": "misaligned"' faulty stopped.ptx --json /dev/stdout

expect "checking fails where nothing uses CUDA" 1 "no-cuda" run --check all -- true
expect "unless the user allows that" 0 "no kernel ran" run --check all --require-cuda-init no -- true
expect "it can be required without checking" 1 "no-cuda" run --require-cuda-init yes -- true
expect "the option takes yes or no" 2 "needs yes or no" run --require-cuda-init true -- true
expect "a result has the exit status" 7 '"exit_status": 7' run --json /dev/stdout -- sh -c 'exit 7'
check "and the build" grep -Eq '"build": "[0-9.]+\+[0-9a-f]{16}"' said
# shellcheck disable=SC2016 # for the other shell
expect "or else the signal" 143 '"signal": 15' run --json /dev/stdout -- sh -c 'kill $$'

cc -D_GNU_SOURCE "$sources/starter.c" -o starter
cc -D_GNU_SOURCE -static "$sources/starter.c" -o static
expect "a static program is reported" 0 "static is statically linked" run -- ./static none true true
expect "also as a child" 0 "static is statically linked" run -- sh -c 'PATH=. static none true true; true'
expect "a dynamic one is not" 0 "no kernel ran" run -- ./starter execv /bin/true true
check "in a note" lacks note:
if cp starter setgid && { chgrp 65534 setgid || chgrp "$(id -G | sed 's/.* //')" setgid; } && chmod g+s setgid &&
    [ "$(./setgid execv /usr/bin/id -g)" != "$(id -g)" ]; then
    expect "so is a privileged one" 0 "setgid is setuid, setgid or privileged" run -- ./setgid none true true
else
    skip "a privileged program" "this user cannot make one here"
fi

# The sleeper is a grandchild in a session of its own, and ignores SIGTERM.
cat >detach <<'END'
setsid sh -c 'trap "" TERM; echo $$ >sleeper.part; mv sleeper.part sleeper; exec sleep 100' &
until [ -e sleeper ]; do sleep 0.02; done
exec sleep "$1"
END
await() { for _ in $(seq 1500); do "$@" && return; sleep 0.02; done; return 1; }
is_gone() { [ -s sleeper ] && ! grep -qs '^State:.[^Z]' "/proc/$(cat sleeper)/status"; }
expect "a process that the program leaves behind is reported" 0 "sleep was still running" run -- sh detach 0
check "and is ended" is_gone
# ends_with SIGNAL
ends_with() {
    rm -f sleeper
    $heddle_exec -- sh detach 100 &
    await test -e sleeper && kill -s "$1" $! && await is_gone
}
check "no process outlives SIGTERM" ends_with TERM
check "or SIGKILL" ends_with KILL
# When the terminal goes away, only the leader of its session is told.
hangs_up() {
    rm -f sleeper
    SHELL=/bin/sh script -qec "exec $heddle_exec -- sh detach 100" /dev/null </dev/null &
    await test -e sleeper && kill -s KILL $! && await is_gone
}
if script -qec true /dev/null </dev/null >/dev/null 2>&1; then
    check "or a hang-up" hangs_up
else
    skip "a hang-up" "script cannot make a terminal here"
fi
check "which leave no temporary file either" await rmdir temporary
unset TMPDIR

need_nvcc "programs with mistakes"
nvcc -g -lineinfo -arch=sm_90 -c "$sources/mistakes.cu" -o mistakes.o -Xptxas -v >frames 2>&1
nvcc mistakes.o -arch=sm_90 -o mistakes -lcuda
line_of() { echo "mistakes.cu:$(grep -n "$1" "$sources/mistakes.cu" | cut -d: -f1)"; }

for kind in device pooled mapped variable constant heap; do
    expect "the host cannot dereference a pointer: $kind" 139 "host-access" run -- ./mistakes touch=$kind
done
check "the finding has the host's line" says "$(line_of 'The host faults here')"
expect "nor can a callback" 139 "host-access" run -- ./mistakes callback
expect "nor is freed managed memory there" 139 "use-after-free" run -- ./mistakes touch=freed
expect "the host reaches managed and pinned memory" 0 "the checks found nothing" \
    run --check all -- ./mistakes touch=managed touch=managed-variable touch=pinned right
expect "many managed allocations leave memory hidden" 139 "host-access" run -- ./mistakes scatter=40000m touch=pooled
expect "scattered ones do not use up the host's mappings" 0 "later memory is not hidden" run -- ./mistakes scatter=40000 right
expect "the program's own handler still runs" 42 "host-access" run -- ./mistakes own-handler touch=device
expect "another crash is only a crash" 139 "Segmentation fault" run -- ./mistakes null
check "with no finding" lacks host-access

for way in store edge atomic pool; do
    expect "a kernel cannot write read-only memory: $way" 1 cudaErrorIllegalAddress run --devices 2 -- ./mistakes read-only-$way wait
    check "and is told why" says "mapped read-only"
done
expect "but it can read it" 0 cudaSuccess run -- ./mistakes read-only-load wait
expect "a fill cannot write it" 1 "read-only" run --check memory -- ./mistakes read-only-fill
expect "nor can a copy" 0 cudaErrorInvalidValue run -- ./mistakes read-only-copy
expect "nor can read-only host memory be registered" 0 cudaErrorInvalidValue run -- ./mistakes register-constant
for space in local shared; do
    expect "a tensor map cannot be in $space memory" 1 "it is in $space memory" run -- ./mistakes map=$space
done
expect "unwritten values are followed out of hidden memory" 1 "uninitialized" run --check uninitialized -- ./mistakes bulk-copy
expect "the heap can be resized" 0 cudaSuccess run -- ./mistakes heap-limit=0
expect "until a kernel has used it" 0 cudaErrorInvalidValue run -- ./mistakes heap-limit=1

# frame_of SYMBOL: ptxas itself says how large a frame is.
frame_of() { sed -n "/properties for $1/{n;s/ *\([0-9]*\) bytes stack.*/\1/p}" frames; }
expect "local memory includes spills" 0 "$(frame_of _Z8spilling) bytes stack frame" run -- ./mistakes spills
frame=$(frame_of _Z4walk)
expect "recursion may fill the stack" 0 cudaSuccess run -- ./mistakes walk=$((1024 / frame - 1)) wait
expect "but not overflow it" 1 "overflows its stack of 1024 bytes" run -- ./mistakes walk=$((1024 / frame)) wait
check "which stops the kernel" says cudaErrorIllegalAddress
expect "also with timing" 1 "overflows its stack" run --timing -- ./mistakes recurse=50
expect "and without machine code" 1 "overflows its stack" run --estimate-registers -- ./mistakes recurse=50
expect "which is noted" 0 "Neither a cubin nor ptxas gives the stack frames" run --estimate-registers -- ./mistakes recurse=1
echo '__device__ int descend(int); __global__ void k(int *p) { *p = descend(70); }
int main() { int *p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); }' >caller.cu
echo '__device__ int v; __device__ int descend(int n) { int a = atomicAdd(&v, 1); return n ? descend(n - 1) * a ^ n : 0; }' >callee.cu
nvcc -rdc=true -arch=compute_90 caller.cu callee.cu -o linked
expect "ptxas gives the frames of linked units too" 1 "overflows its stack" run -- ./linked
expect "a larger limit lets it run" 0 cudaSuccess run -- ./mistakes stack-limit=8192 recurse=50 wait
expect "the driver grows the stack for a known frame, and keeps it" 0 cudaSuccess run -- ./mistakes large-frame recurse=50 wait
expect "alloca fits in the stack" 0 cudaSuccess run -- ./mistakes alloca=100 wait
expect "or overflows it" 1 "overflows its stack" run -- ./mistakes alloca=300

expect "a refused launch is named" 0 "2 launches were refused with" run -- ./mistakes block=2048 block=2048
check "with its kernel" grep -qx 'store(int\*)' said
check "and the reason" says "a block of 2048,1,1"
for shape in block=2048 grid=0 hungry=1024 graph=2048 fork=1 shared=100000; do
    expect "it is a finding when checking: $shape" 1 "refused-launch" run --check race -- ./mistakes $shape
done
check "at the line of the launch" says "$(line_of '"shared"')"
expect "the registers that the driver would give limit a block too" 0 cudaErrorLaunchOutOfResources \
    run -- env CUDA_FORCE_PTX_JIT=1 ./mistakes hungry=1024
expect "a block that has enough runs" 0 "block 512:" run -- env CUDA_FORCE_PTX_JIT=1 ./mistakes hungry=512
nvcc -fatbin -arch=compute_90 -maxrregcount=64 "$sources/mistakes.cu" -o limited.fatbin 2>/dev/null
expect "-maxrregcount bears on them" 0 "64 registers (ptxas)" heddle inspect limited.fatbin --kernel hungry
expect "a launch that returns its kernel's fault was not refused" 1 "then it was stopped" \
    run -- env CUDA_LAUNCH_BLOCKING=1 ./mistakes read-only-store
check "and is not called so" lacks refused
echo '__global__ void child() {} __global__ void parent(int n) { child<<<1, n>>>(); }
int main(int count, char **) { parent<<<count + 1, 1024>>>(1); return cudaDeviceSynchronize(); }' >nested.cu
nvcc -rdc=true -arch=sm_90 nested.cu -o nested
expect "a grid may launch as many grids as can be pending" 0 "2048 launches" run -- ./nested
check "without a note" lacks note:
expect "more are noted" 0 "cudaLimitDevRuntimePendingLaunchCount" run -- ./nested more
expect "and so is --stop" 0 "ended the program early" run --launch-count 1 --stop -- ./mistakes right wait right
nvcc -ptx -rdc=true -arch=sm_90 nested.cu
nested() { heddle run nested.ptx --kernel parent 2048 --grid 1 --block 3 "$@"; }
expect "a kernel's own launches are named too" 0 "3 launches were refused" nested
expect "and are findings when checking" 1 "refused-launch: thread (0,0,0) of block (0,0,0): cannot launch child()" nested --check all

for trouble in no-descriptors closefrom clearenv no-disk; do
    expect "a finding is recorded despite $trouble" 1 "1 finding" run --json troubled.json -- sh -c "./mistakes $trouble miss; true"
done
finds_unawaited() { for _ in 1 2 3 4 5; do gives 1 out-of-bounds run -- ./mistakes miss "$1" || return 1; done; }
check "a kernel is not lost by _exit" finds_unawaited _exit=0
check "nor by exec" finds_unawaited exec
# shellcheck disable=SC2016 # for the other shell
expect "a program that cannot reach the records is a finding" 1 "uses CUDA but is started" run -- sh -c 'rm "$HEDDLE_RECORDS"; ./mistakes; true'
small_files() { (ulimit -f 100 && "$@"); }
expect "records pass under a limit on files" 0 "2000 launches:" small_files run -- ./mistakes many=2000
cp mistakes precious
echo ./precious >starts-precious
expect "a report does not replace a program that the run has started" 2 "this is an input" run --json precious -- sh starts-precious
check "which is whole" cmp mistakes precious
expect "a process that cannot record has no CUDA" 1 "cannot reach" run -- env HEDDLE_RECORDS=missing ./mistakes
expect "more records than the channel holds all arrive" 0 "12000 launches:" run -- ./mistakes many=12000
names_stream() {
    run --json stream.json --csv stream.csv -- ./mistakes stream >printed && [ "$(grep -cFf printed stream.json)" = 2 ] &&
        grep -q "\"$(sed -n 's/.*process": //p' printed)\",\"mistakes\".*\"$(sed -n 's/.*stream": //p' printed)\",\"(1," stream.csv
}
check "a launch has its process and its stream" names_stream

expect "a child with its own LD_PRELOAD is checked" 1 "out-of-bounds" run -- env LD_PRELOAD="$ASAN_RUNTIME libm.so.6" LD_AUDIT= ./mistakes miss
cat mistakes >>static
expect "a static program with CUDA in it is a finding" 1 "uses CUDA but is statically linked" run -- ./static none true true

# statuses STEPS...: the exit status of a process for each list of steps.
statuses() {
    # shellcheck disable=SC2016 # for the other shell
    run --suppress suppressed -- sh -c 'for steps; do ./mistakes $steps >/dev/null; printf "%s " $? >>statuses; done' sh "$@"
    cat statuses && rm statuses
}
: >suppressed
expect "only the process with a finding fails" 0 "0 1 0 1 " statuses right miss right miss
expect "however it exits" 0 "1 1 1 5 " statuses "miss exit=0" "miss _exit=0" "miss quick_exit=0" "miss exit=5"
expect "its children do not" 1 "the child gave 0" run -- ./mistakes miss wait fork
echo "out-of-bounds store" >suppressed
expect "nor does one whose finding is suppressed" 0 "suppressed
0 " statuses miss

# signalled SIGNAL STEP...: sends it once the kernel has run for a while.
signalled() {
    signal=$1
    shift
    rm -f running
    # shellcheck disable=SC2086 # a list of words
    env --default-signal $heddle_exec --json signalled.json "$@" hang pause=700 mark=running &
    await test -e running && kill -s "$signal" $!
    wait $!
}
expect "a signal reports the running kernel's place" 130 "$(line_of 'The kernel hangs here')" signalled INT -- ./mistakes
check "its findings so far" says "out-of-bounds"
check "and its launch" grep -q '"finished": false' signalled.json
expect "and those of checkers" 143 "race:" signalled TERM --check race -- ./mistakes
expect "a program that survives the signal has its kernel cut short" 1 "the launch was interrupted" signalled TERM -- ./mistakes ignore-term
expect "a crash reports the place too" 134 "$(line_of 'The kernel hangs here')" run -- ./mistakes hang pause=700 abort
expect "a CUDA process that is left behind is a finding" 1 "The program should wait for it" run -- sh -c './mistakes hang &'

if [ -n "$ASAN_RUNTIME" ]; then
    skip "empty environments, sanitized programs and limits on addresses" "this build has sanitizers"
    exit
fi
for way in execve execv execvp execvpe execl execlp execle execveat fexecve posix_spawn posix_spawnp system popen; do
    expect "a child of $way is checked without its environment" 1 "out-of-bounds" run -- ./starter $way ./mistakes miss
done
expect "it keeps the options too" 0 "on NVIDIA GH200" run --gpu gh200 --timing -- env -i ./mistakes right

nvcc mistakes.o -arch=sm_90 -o sanitized -lcuda -Xcompiler -fsanitize=address
expect "a program with AddressSanitizer runs" 0 "the checks found nothing" heddle exec --check all -- ./sanitized right
expect "and its findings are reported" 1 "out-of-bounds" heddle exec -- env ASAN_OPTIONS=detect_leaks=1 ./sanitized miss

# shellcheck disable=SC3045 # dash and bash have it
limited() { (ulimit -v $((4 << 20)) && "$@"); }
expect "a kernel runs under ulimit -v" 0 "y matches" limited heddle run "$SOURCE_ROOT/examples/saxpy.ptx" 4096 2.5 \
    x=f32:4096:iota y=f32:4096:1 --grid 16 --block 256 --expect y="$SOURCE_ROOT/examples/saxpy_expected.npy" --check all --timing
expect "a program reuses its addresses there" 0 "the checks found nothing" limited run --devices 2 --check all -- ./mistakes cycle=20 right
expect "and device memory is still hidden" 139 "host-access" limited run -- ./mistakes touch=device
