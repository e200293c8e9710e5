#!/bin/sh
# Runs each target on its seeds, and on what fuzzing has found before. A build with --enable-fuzzers
# then fuzzes it: briefly and seeded, or for FUZZ_SECONDS, with what it learns kept in FUZZ_CORPUS.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
tests=$SOURCE_ROOT/tests examples=$SOURCE_ROOT/examples

make_seeds() {
    case $1 in
    ptx) cp "$tests"/frontend/*.ptx "$tests"/cli/*.ptx "$examples"/*.ptx "$2" ;;
    kernel) cp "$tests"/kernels/*.ptx "$examples"/*.ptx "$2" ;;
    npy) cp "$tests"/cli/*.npy "$2" ;;
    export) cp "$tests"/fuzz/seeds/*.csv "$2" ;;
    result) cp "$tests"/fuzz/seeds/*.json "$2" ;;
    description) cp "$tests"/fuzz/seeds/*.ini "$examples/a10.ini" "$2" ;;
    fatbin | cubin)
        : >"$2/empty"
        [ -z "$NVCC" ] || for options in "-lineinfo" "-rdc=true --no-compress -G"; do
            # shellcheck disable=SC2086 # a list of words
            "$NVCC" "-$1" -arch=sm_90 $options "$examples/saxpy.cu" -o "$2/saxpy$options" || return 1
        done
        # This has inlined calls and a function's frame, and no PTX but that in its cubin.
        [ -z "$NVCC" ] || "$NVCC" "-$1" -gencode arch=compute_90,code=sm_90 -lineinfo --no-compress \
            "$tests/programs/lines.cu" -o "$2/lines" || return 1
        ;;
    esac
    [ ! -d "$tests/fuzz/found/$1" ] || cp "$tests/fuzz/found/$1"/* "$2"
}

# In rounds, since what the command's readers leak when they refuse would add up.
fuzz() {
    corpus=${FUZZ_CORPUS:-corpus}/$1 end=$(($(date +%s) + ${FUZZ_SECONDS:-0})) runs=0
    mkdir -p "$corpus"
    while
        left=$((end - $(date +%s)))
        [ $left -gt 0 ] || [ "$runs" = 0 ]
    do
        limits="-seed=1 -runs=2000"
        [ -z "${FUZZ_SECONDS-}" ] || limits="-max_total_time=$left -runs=1000000"
        # shellcheck disable=SC2086 # a list of words
        "$BUILD_ROOT/tests/run-fuzz" $limits -timeout=20 -rss_limit_mb=6000 -max_len=16384 -print_final_stats=1 \
            -artifact_prefix="$BUILD_ROOT/fuzz-$1-" "$corpus" "seeds/$1" 2>log || { tail -n 60 log && return 1; }
        runs=$((runs + $(sed -n 's/^stat::number_of_executed_units: //p' log)))
    done
    echo "# $1: $runs runs, $(grep -o 'cov: [0-9]*' log | tail -n 1)" >>counts
}

for target in ${FUZZ_TARGETS:-ptx fatbin cubin kernel description npy export result}; do
    export HEDDLE_FUZZ="$target" ASAN_OPTIONS=allocator_may_return_null=1
    case $target in npy | export | result) ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 ;; esac
    mkdir -p "seeds/$target" && make_seeds "$target" "seeds/$target"
    check "$target: the seeds, and what was found before" "$BUILD_ROOT/tests/run-fuzz" "seeds/$target"/*
    [ -z "${FUZZING-}" ] || check "$target: fuzzing" fuzz "$target"
done
[ ! -f counts ] || cat counts
