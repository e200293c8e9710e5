#!/bin/sh
# The Python package, from a wheel. PYTHON is an interpreter that has python/requirements-dev.txt.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
if [ -z "${PYTHON-}" ] || [ -n "$ASAN_RUNTIME" ]; then
    skip "the Python package" "it needs PYTHON, and a build without sanitizers"
    exit
fi

installs() {
    mkdir source && cp -R "$SOURCE_ROOT/python" source &&
        MAKEFLAGS='' HEDDLE_BUILD=$BUILD_ROOT "$PYTHON" -m pip wheel --no-deps ./source/python &&
        "$PYTHON" -m pip install --no-deps --target site heddle-*-py3-none-*.whl
}
check "a wheel builds and installs" installs

# pytest NAME FILE: one check for the file, and a skip for each reason that pytest gives for one.
pytest() {
    check "$1" env PYTHONPATH="$PWD/site" "$PYTHON" -B -m pytest -p no:cacheprovider --color=no -rfEs \
        -o xfail_strict=true "$SOURCE_ROOT/python/tests/$2"
    sed -n 's/^SKIPPED \[[0-9]*\] [^:]*:[0-9:]* //p' output >reasons
    while read -r reason; do skip "$2" "$reason"; done <reasons
}
pytest "the package" test_package.py
if [ -n "$NVCC" ]; then
    PATH=$(dirname "$NVCC"):$PATH
    pytest "Triton, Numba, CuPy and NVIDIA's bindings" test_clients.py
else
    skip "other packages" "nvcc is not installed"
fi
