# shellcheck shell=sh
# What the shell tests share. They run in a scratch folder, and speak the Test Anything Protocol.
set -u
export LC_ALL=C
count=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"; echo "1..$count"' EXIT
cd "$scratch" || exit 1

heddle() { "$BUILD_ROOT/heddle" "$@"; }

# For a command that starts programs. In a build with ASan, its runtime must come first in those too.
with_programs() { LD_PRELOAD=$ASAN_RUNTIME ASAN_OPTIONS=detect_leaks=0 timeout 300 "$BUILD_ROOT/heddle" "$@"; }

# check NAME COMMAND...
check() {
    name=$1
    shift
    count=$((count + 1))
    if "$@" >output 2>&1; then
        echo "ok $count - $name"
    else
        echo "not ok $count - $name"
        sed 's/^/# /' output
    fi
}

# gives STATUS TEXT COMMAND...: the command exits so, and says the text somewhere.
gives() {
    status=$1 text=$2
    shift 2
    "$@" >said 2>&1
    actual=$?
    cat said
    [ "$actual" = "$status" ] && [ -n "$text" ] && grep -qF -- "$text" said
}

expect() {
    name=$1
    shift
    check "$name" gives "$@"
}

skip() {
    count=$((count + 1))
    echo "ok $count - $1 # SKIP $2"
}

# need_nvcc NAME: puts nvcc on the PATH or, without it, skips the rest of the script.
need_nvcc() {
    if [ -z "$NVCC" ]; then
        skip "$1" "nvcc is not installed"
        exit
    fi
    PATH=$(dirname "$NVCC"):$PATH
}
