#!/bin/sh
# An installed copy works by itself, wherever it is moved.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
if [ -n "$ASAN_RUNTIME" ]; then
    skip "an installed copy" "this build has sanitizers"
    exit
fi

installs() { MAKEFLAGS='' make -C "$BUILD_ROOT" install DESTDIR="$PWD/stage" && mv "stage$PREFIX" "my prefix"; }
check "make install" installs
moved="$PWD/my prefix"
expect "the command runs" 0 "y matches" "$moved/bin/heddle" run "$SOURCE_ROOT/examples/saxpy.ptx" 4096 2.5 \
    x=f32:4096:iota y=f32:4096:1 --grid 16 --block 256 --expect y="$SOURCE_ROOT/examples/saxpy_expected.npy"

ln -s "$moved" link
# shellcheck disable=SC2046 # a list of words
embeds() { cc "$SOURCE_ROOT/examples/embed.c" $(pkg-config --define-prefix --cflags --libs link/lib/pkgconfig/heddle.pc) -Wl,-rpath,"$moved/lib" && ./a.out; }
expect "a C program can use the library" 0 "12 squared is 144" embeds

# completes WORD...: what bash offers for the last of them.
completes() {
    PATH=$moved/bin:$PATH bash -c '. "$0"; COMP_WORDS=(heddle "$@"); COMP_CWORD=$#
        _heddle heddle "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "<${COMPREPLY[*]}>"' \
        "$moved/share/bash-completion/completions/heddle" "$@"
}
expect "commands are completed" 0 "<run report>" completes r
expect "and options" 0 "<--timing --timeline --timeout>" completes exec --tim
expect "and GPUs" 0 "<a100 a40>" completes run --gpu a
expect "and keys" 0 "<l2.size_kib=>" completes run --set l2.si
expect "and kernels" 0 "<_Z11conflictingiPKfPf _Z6paddediPKfPf>" completes run "$SOURCE_ROOT/examples/transpose.ptx" --kernel ""
if command -v help2man >/dev/null; then
    check "a manual page has its command's options" grep -q 'max\\-error' "$moved/share/man/man1/heddle-correlate.1"
else
    skip "manual pages" "help2man is not installed"
fi

exports_only() { nm -D --defined-only "$1" >symbols && [ -s symbols ] && ! grep -v " $2" symbols; }
check "libheddle exports only its API" exports_only "$moved/lib/libheddle.so" heddle_
check "and so does the CUDA runtime" exports_only "$moved/lib/heddle/libheddle-cuda.so" '_*cu'

for runtime in static shared; do
    if [ -z "$NVCC" ]; then
        skip "exec with the $runtime runtime" "nvcc is not installed"
        continue
    fi
    "$NVCC" -cudart $runtime "$SOURCE_ROOT/benchmarks/workloads/saxpy.cu" -o saxpy
    expect "exec with the $runtime runtime" 0 PASS "$moved/bin/heddle" exec -- ./saxpy 1000
done
