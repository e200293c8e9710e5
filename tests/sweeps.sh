#!/bin/sh
# Which points of a sweep fail, which results it reuses, and that no child outlives a study.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
mkdir bin temporary
PATH=$PWD/bin:$PATH
export TMPDIR="$PWD/temporary" ASAN_OPTIONS=detect_leaks=0
cp "$SOURCE_ROOT/examples/saxpy.ptx" "$SOURCE_ROOT/examples/saxpy_expected.npy" .
sweep() { LD_PRELOAD=$ASAN_RUNTIME heddle sweep --out points "$@"; }

# follows FILE COMMAND...: a result is reused, until the file is written again with its old size and time.
follows() {
    file=$1
    shift
    rm -rf points
    gives 0 "1 of 1 points are done, 0 of them earlier" "$@" && gives 0 "1 of them earlier" "$@" &&
        cp -p "$file" copy && cp -p copy "$file" &&
        gives 0 "1 of 1 points are done, 0 of them earlier" "$@" && grep "${file##*/} has changed" said
}
run() { heddle sweep --out points --vary l2.ways=8 -- run "$@" --grid 1 --block 1; }
cp saxpy_expected.npy x.npy
check "a result follows a buffer's file" follows x.npy run saxpy.ptx 1 1 x=x.npy x
echo 'race nothing' >rules
check "and suppressions" follows rules run saxpy.ptx 1 1 x=f32:1 x --suppress rules
printf '#!/bin/sh\nexit 1\n' >bin/ptxas && chmod +x bin/ptxas
check "and ptxas" follows bin/ptxas run saxpy.ptx 1 1 x=f32:1 x
rm bin/ptxas
echo 'base = v100' >base.ini
echo 'base = base.ini' >gpu.ini
run saxpy.ptx 1 1 x=f32:1 x --gpu gpu.ini >/dev/null
echo 'base = a100' >base.ini
expect "and the base of a description" 0 "0 of them earlier" run saxpy.ptx 1 1 x=f32:1 x --gpu gpu.ini

# A copy of Heddle, laid out as an installed one is.
mkdir -p own/bin own/lib/heddle
cp "$BUILD_ROOT/.libs/heddle" own/bin
cp "$BUILD_ROOT/.libs/libheddle.so.0" own/lib
cp "$BUILD_ROOT"/.libs/libheddle-*.so own/lib/heddle
own_sweep() { LD_LIBRARY_PATH=$PWD/own/lib own/bin/heddle sweep --out points --vary N=1 -- run saxpy.ptx '{N}' 1 x=f32:1 x --grid 1 --block 1; }
for part in bin/heddle lib/libheddle.so.0 lib/heddle/libheddle-cuda.so; do
    check "and Heddle's $part" follows own/$part own_sweep
done

expect "a point that timed nothing fails" 1 "point 0 failed: it timed no launch" sweep --vary N=1 -- exec true '{N}'
check "and has no time" test "$(sed -n 2p points/table.csv)" = '"1",,,,,,'
expect "so does one that is cut short" 1 "0 of 1 points" run saxpy.ptx 1 1 x=f32:1 x --max-instructions 1
expect "and one with a finding" 1 "0 of 1 points" run saxpy.ptx 1 1 x=f32:0 x

# This program has a child that has left its session. Neither heeds a signal that can be ignored.
cat >bin/stubborn <<'END'
#!/bin/sh
trap '' HUP INT QUIT TERM
setsid sleep 100 &
echo $$ $! >starting && mv starting started
wait
END
chmod +x bin/stubborn
# has_ended PROCESS...: within so many tenths of a second. A zombie has.
has_ended() {
    for process; do
        until ! grep -qs '^State:.[^Z]' "/proc/$process/status"; do
            tenths=$((tenths - 1))
            [ $tenths -ge 0 ] || { kill -KILL "$@"; return 1; }
            sleep 0.1
        done
    done
}
# ends_children SIGNAL ARGUMENT...: only after a signal that Heddle does not catch may that take a moment.
ends_children() {
    signal=$1
    shift
    rm -f started
    LD_PRELOAD=$ASAN_RUNTIME env --default-signal "$BUILD_ROOT/heddle" "$@" &
    until [ -f started ] || ! kill -0 $!; do sleep 0.05; done
    kill -s "$signal" $!
    wait $!
    [ "$(kill -l $?)" = "$signal" ] && read -r program child <started || return 1
    case $signal in KILL | USR1) tenths=100 ;; *) tenths=0 ;; esac
    has_ended "$program" "$child"
}
printf 'benchmark,value,key\na,1,l2.ways\n' >micro.csv
for signal in INT TERM HUP USR1 KILL; do
    check "no child outlives a sweep: $signal" ends_children $signal sweep --vary N=1 --out points -- exec stubborn '{N}'
done
ln -s stubborn bin/nvcc
touch empty.cu
for signal in TERM KILL; do
    check "nor calibrate: $signal" ends_children $signal calibrate micro.csv --out fitted.ini -- stubborn
    check "nor does nvcc outlive run: $signal" ends_children $signal run empty.cu --grid 1 --block 1
done
rm bin/nvcc

printf '#!/bin/sh\necho "77;north"\nexec stubborn\n' >bin/sbatch
printf '#!/bin/sh\necho "$@" >cancelled\n' >bin/scancel
chmod +x bin/sbatch bin/scancel
cancels_job() {
    rm -f cancelled
    ends_children "$1" sweep --vary N=1 --out points --slurm "" -- exec true '{N}' && grep -x -- '--clusters=north 77' cancelled
}
for signal in INT KILL; do check "a job array is cancelled: $signal" cancels_job $signal; done

need_nvcc "sweeps of CUDA programs"
cp "$SOURCE_ROOT/examples/saxpy.cu" kernel.h
echo '#include "kernel.h"' >main.cu
check "a result follows a header" follows kernel.h run main.cu 1 1 x=f32:1 x

# The program launches one thread and then as many as its argument says, and checks neither.
cat >library.cu <<'END'
__global__ void idle() {}
extern "C" void launch(int threads) { idle<<<1, 1>>>(); idle<<<1, threads>>>(); cudaDeviceSynchronize(); }
END
echo 'int atoi(const char *); void launch(int); int main(int n, char **words) { launch(atoi(words[n - 1])); }' >main.c
"$NVCC" -shared -Xcompiler -fPIC library.cu -o libidle.so
cc main.c -L. -lidle -Wl,-rpath,"$PWD" -o bin/idle
idle() { sweep --vary N=32 -- exec "$@"; }
check "and a program on the PATH" follows bin/idle idle idle '{N}'
check "even in a script" follows bin/idle idle sh -c 'idle {N}'
printf '#!/bin/sh\nexec idle "$@"\n' >bin/wrapper && chmod +x bin/wrapper
check "or one that another starts" follows bin/idle idle wrapper '{N}'
check "with the libraries that hold its kernels" follows libidle.so idle wrapper '{N}'
check "and its libraries" follows libidle.so idle idle '{N}'
check "and a file among its arguments" follows rules idle idle --rules=rules '{N}'
idle sh -c 'idle {N} >made' >/dev/null
expect "but not one that it has made itself" 0 "1 of them earlier" idle sh -c 'idle {N} >made'
expect "a program that is stopped on purpose has a result" 0 "1 of 1 points" idle --launch-count 1 --stop idle '{N}'
expect "one that crashes afterwards has none" 1 "0 of 1 points" idle sh -c 'idle {N}; kill -KILL $$'
expect "nor does one that had a launch refused" 1 "point 1 failed: a launch of idle() was refused" sweep --vary N=32,2048 -- exec idle '{N}'
check "whose row is empty" test "$(sed -n 3p points/table.csv)" = '"2048",,,,,,'
expect "calibrate refuses such a benchmark" 2 "a launch of idle() was refused" \
    env LD_PRELOAD="$ASAN_RUNTIME" "$BUILD_ROOT/heddle" calibrate micro.csv --out fitted.ini -- sh -c 'idle 2048; cat micro.csv'
