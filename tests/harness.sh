#!/bin/sh
# The scripts that run the tests must fail when those do not run.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"

# Stand-ins: this nvcc cannot build $BROKEN, and its programs say that the GPU is sm_80.
cat >nvcc <<'END'
#!/bin/sh
case "$*" in *"$BROKEN"*) exit 1 ;; esac
until [ "$1" = -o ]; do shift; done
printf '#!/bin/sh\necho 80\n' >"$2" && chmod +x "$2"
END
chmod +x nvcc
on_hardware() { BROKEN=$1 "$SOURCE_ROOT/tests/on-hardware.sh" true ./nvcc recordings; }
expect "on hardware, a program that does not build fails" 1 "it does not build" on_hardware video.cu
expect "one that the GPU cannot run is skipped" 0 "this GPU has no tensor maps" on_hardware tensor_maps.cu

if [ ! -d "$SOURCE_ROOT/.ci" ]; then
    skip "the check of skipped tests" "this is not a checkout"
    exit
fi
# The logs come from Automake's own driver.
mkdir -p suite/tests tests
logs() {
    AM_TAP_AWK='awk' sh "$SOURCE_ROOT/build-aux/tap-driver.sh" --test-name "tests/$1" --log-file "suite/tests/${1%.sh}.log" \
        --trs-file results --color-tests no -- printf "$2" >/dev/null
}
check_skips() { "$SOURCE_ROOT/.ci/check-skips" suite expected tests/*.sh; }
grep '^\. ' "$SOURCE_ROOT/tests/harness.sh" >tests/a.sh
printf '%s\n' 'suite tests/a.sh: plots # SKIP no browser' 'other tests/run-unit: legality # SKIP no ptxas' >expected
logs run-unit '1..1\nok 1 - legality\n'
expect "a script that never ran fails" 1 "never ran: tests/a.sh" check_skips
logs a.sh 'ok 1 - tables\nok 2 - plots # SKIP no browser\n1..2\n'
expect "an expected skip is listed" 0 "as expected: tests/a.sh: plots" check_skips
logs run-unit '1..1\nok 1 - legality # SKIP no ptxas\n'
expect "one that only another build expects fails" 1 "not in expected: tests/run-unit: legality" check_skips
logs run-unit '1..0 # SKIP nothing to do\n'
expect "so does a whole program that is skipped" 1 "not in expected: tests/run-unit: nothing to do" check_skips
