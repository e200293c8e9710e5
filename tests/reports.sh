#!/bin/sh
# The summary, saved results, CSV and the HTML page.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
cp "$SOURCE_ROOT"/examples/*.ptx "$SOURCE_ROOT"/examples/*.cu "$SOURCE_ROOT"/tests/formats/* "$SOURCE_ROOT"/tests/cli/units.ptx .

saxpy() {
    elements=$1
    shift
    heddle run "${file:-saxpy.ptx}" "$elements" 2.5 "x=f32:$elements" "y=f32:$elements" --grid $((elements / 256)) --block 256 "$@"
}
small() { "$@" --timing --gpu v100 --set gpu.sm_count=4; }
transpose() { small heddle run transpose.ptx 256 in=f32:65536 out=f32:65536 --grid 8,8 --block 32,32 --kernel "$@"; }
unit() { small heddle run units.ptx out=f64:1 --kernel "$@"; }
field() { tr -d ' ,' <"$2" | sed -n "s/^\"$1\"://p" | head -n 1; }

# What bounds each of these follows from how it is made.
expect "a stream is bound by DRAM" 0 "bound by   DRAM" saxpy 4194304 --timing --gpu v100
expect "a tiny kernel by its launch" 0 "bound by   the launch itself" saxpy 256 --timing
expect "doubles by their units" 0 "bound by   the f64 units" unit doubles --grid 32 --block 256 --json doubles.json
check "whose operations are counted" test "$(field sm__operations_fp64.sum doubles.json)" = $((32 * 256 * 500 * 4 * 2))
expect "one block by the lack of others" 0 "too few blocks: 1 for 4 SMs" unit doubles --grid 1 --block 32
expect "a bank conflict is the costliest line" 0 "bound by   L1 and shared memory" transpose conflicting --json a.json --csv a.csv --html a.html
check "and is named first" test "$(sed -n 7p said | cut -d , -f 2)" = " ld.shared.f32: 32 passes through the banks where 1 would do"
fits_screen() { awk 'length > 100 { is_wide = 1 } END { exit is_wide || NR < 2 || NR > 24 }' said; }
check "the summary fits a screen" fits_screen
mv said summary
expect "shared memory can limit occupancy" 0 "25% possible, limited by shared memory" unit doubles --grid 8 --block 256 --shared 40000
expect "idle lanes are pointed out" 0 "only 4 of 32 lanes work" unit doubles --grid 64 --block 4

shows_again() { heddle report a.json --csv again.csv | cmp - summary && cmp a.csv again.csv; }
check "a saved result gives the same summary and CSV" shows_again
transpose padded --json b.json >/dev/null
expect "two results are compared" 0 "bank conflicts of loads" heddle report a.json b.json --html both.html
check "and a renamed kernel finds its partner" grep -A1 -E '^ +[0-9.]+ us +[0-9.]+ us +0\.[0-9]+  conflicting' said
saxpy 256 --json untimed.json --csv untimed.csv >/dev/null
expect "without timing, their instructions are" 0 "warp instructions of" heddle report untimed.json a.json
expect "a result of version 1 opens whole" 0 "4.0 sectors a global load" heddle report result-1.json --html old.html
check "with its findings" grep -q "error: out-of-bounds" said
expect "and so does a description" 0 "size_kib = 3072 (guess)" heddle gpus gpu-1.ini
sed 's/"version": 1/"version": 2/' a.json >newer.json
expect "a newer result is refused" 2 "a newer Heddle wrote this" heddle report newer.json
sed 's/^version = 1/version = 2/' gpu-1.ini >newer.ini
expect "and a newer description" 2 "reads descriptions of version 1" heddle gpus newer.ini
sed 's/"cycles": \([0-9]*\)/"cycles": "\1"/' a.json >quoted.json
expect "and numbers that have become text" 2 "of launch 1 is not a number" heddle report quoted.json
head -c 900 a.json >short.json
expect "and half a result" 2 "short.json: error: line" heddle report short.json

ncu_columns='"ID","Process ID","Process Name","Host Name","Kernel Name","Context","Stream","Block Size","Grid Size","Device","CC"'
check "CSV starts with ncu's columns" test "$(head -n 1 a.csv | cut -d , -f 1-11)" = "$ncu_columns"
check "and has its shapes" grep -qF '"conflicting(int, float const*, float*)","0","0","(32, 32, 1)","(8, 8, 1)","0","7.0",' a.csv
check "without timing it has the sizes" grep -q '"256","1","256"$' untimed.csv
check "the reader of ncu's files finds the same times" heddle correlate a.json a.csv --max-error 0.01 --html correlated.html

# A name may hold anything.
hostile='=1+2<img src=x onerror=document.title=7*191>'
{ sed "s/^\.address_size 64/&\n.file 1 \"$hostile.cu\"/; s/^\tld.global/.loc 1 1 1\n&/" saxpy.ptx; } >"$hostile.ptx"
printf '</script><script>document.title=7*191</script><!--\033[31m\n' >"$hostile.cu"
file=$hostile.ptx
saxpy 256 --timing --json hostile.json --csv hostile.csv --html hostile.html >/dev/null
check "a formula stays text in CSV" grep -qF "\"'=1+2<img" hostile.csv
sed 's/"kernel": "saxpy"/"kernel": "\\u001b[2J\\u009b2J<b>"/' hostile.json >escapes.json
expect "a name cannot steer the terminal" 0 "?[2J?2J<b>" heddle report escapes.json
echo "a secret" | tee key >plain.cu
ln -s key key.cu
# has_secret SOURCE COUNT: the page of a kernel whose lines are from that file has the secret so often.
has_secret() {
    sed "s/^\.file 1 .*/.file 1 \"$1\"/" "$hostile.ptx" >prying.ptx
    (file=prying.ptx && saxpy 256 --timing --html secret.html) && grep -qF "\"file\":\"$1\"" secret.html &&
        [ "$(grep -c 'a secret' secret.html)" = "$2" ]
}
check "a source file is copied into a report" has_secret plain.cu 1
check "but no other file" has_secret key 0
check "even through a link" has_secret key.cu 0

# Ten thousand launches, of fifty kernels.
awk 'BEGIN { printf "{\"version\":1,\"gpu\":\"h100\",\"launches\":["
    for (i = 0; i < 10000; i++) printf "%s{\"kernel\":\"k%d\",\"seconds\":%de-6,\"start_seconds\":%de-4}", i ? "," : "", i % 50, i % 50 + 1, i
    print "]}" }' >many.json
expect "the costliest of many kernels comes first" 0 "255.00 ms in all" heddle report many.json --html many.html
check "by name" sh -c "sed -n 2p said | grep ' k49$'"
check "and they fit a screen too" fits_screen

if ! command -v chromium >/dev/null; then
    skip "the page" "chromium is not installed"
    exit
fi

# shows PAGE TEXT...: what the browser makes of it has each text, and its script has no error.
shows() {
    chromium --headless --no-sandbox --user-data-dir=profile --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' \
        --enable-logging=stderr --dump-dom "file://$PWD/$1" 2>console >page || return 1
    sed -n '/^showPage(/,$p' page >drawn
    ! grep CONSOLE console || return 1
    shift
    for text; do grep -qF -- "$text" drawn || { echo "missing: $text" && return 1; }; done
}
echo '{"launches": [], "notes": ["A note."], "refused_launches": [{"kernel": "k()", "message": "why", "count": 2}]}' >noted.json
heddle report noted.json --html noted.html >/dev/null
check "the page has notes and refused launches" shows noted.html "A note." "2 launches refused" "k(): why"
check "the page has every part" shows a.html "Memory hierarchy" "Stall states" "Activity over time" "Roofline" \
    "32 passes through the banks" "ld.shared.f32" "63,488 bank conflicts" "8 × 8 × 1"
if grep -q "Chart.js v" a.html; then
    check "and its four plots are drawn" test "$(grep -o '<canvas[^>]* width="[1-9]' drawn | wc -l)" = 4
else
    skip "its plots" "this build has no Chart.js"
fi
check "it compares two runs" shows both.html "Comparison of time" "B: b.json"
check "it shows a correlation" shows correlated.html "Predicted against measured" "The worst first"
check "and findings, with their source" shows old.html "out-of-bounds" "y[i] = a * x[i] + y[i]"
check "and ten thousand launches" shows many.html "10,000 launches" "1 to 12 of 10000" "1 to 12 of 50"
check "names and source stay text" shows hostile.html "&lt;img src=x" "&lt;/script&gt;&lt;script&gt;"
check "and never run" sh -c "grep -q '<title>' page && ! grep -q '<title>1337' page"
