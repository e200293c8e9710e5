#!/bin/sh
# Comparing, the options around the checkers, traces and the debugger. ml_dtypes wrote the arrays of
# bf16 and fp8.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
cp "$SOURCE_ROOT"/tests/cli/* .

keep() { heddle run arguments.ptx --kernel keep --grid 1 --block 1 "$@"; }
launch() {
    command=$1 haste=$2
    shift 2
    heddle "$command" reverse.ptx out=u32:8x8 in=u32:64:iota "$haste" --grid 1 --block 64 "$@"
}
good() { launch run 0 "$@"; }
hasty() { launch run 1 "$@"; }

for type in bf16 e4m3 e5m2; do
    saves_type() { keep "a=$type:4:iota" --save a=saved.npy && cmp saved.npy "$type.npy"; }
    check "$type is saved as ml_dtypes saves it" saves_type
    expect "$type is compared" 1 "the worst is [0], which is 3 and should be 0" keep "a=$type:4:3" --expect "a=$type.npy"
done
# With two fraction bits, 3.5 is the neighbour of 3, and 4 is the next.
keep a=e5m2:1:3 --save a=three.npy >/dev/null
expect "a step of e5m2 is one unit" 0 matches keep a=e5m2:1:3.5 --expect a=three.npy --ulp 1
expect "which is a difference" 1 "is 3.5 and should be 3" keep a=e5m2:1:3.5 --expect a=three.npy
expect "and two steps are too many" 1 "is 4 and should be 3" keep a=e5m2:1:4 --expect a=three.npy --ulp 1
expect "wider floats are rounded to fp8" 0 matches keep a=e4m3_ends.npy --expect a=e4m3_ends_as_f32.npy
expect "e4m3 has 448 and no infinity" 1 "is nan and should be 1" keep a=e4m3_ends.npy --expect a=e4m3.npy
expect "nor room for more" 2 "fits e4m3" keep a=e4m3:4:500
expect "bf16 may be saved as its bits" 0 matches keep a=bf16:4:iota --expect a=bf16_bits.npy
expect "an empty array matches" 0 matches keep a=empty.npy --expect a=empty.npy

expect "two kernels agree" 0 "out matches direct.ptx" good --against direct.ptx
# A checker runs one warp after another, which decides the race.
hasty --against direct.ptx --check memory >against 2>&1
expect "or the first that differs is placed" 0 "32 of the 64 elements of 'out' differ; the worst is [0, 0], which is 0 and should be 63" cat against
expect "with the thread that wrote it" 0 "It was last written by thread (0,0,0) of block (0,0,0)" cat against
expect "and its line" 0 "reverse.ptx:26:5: error: mismatch" cat against
check "and a histogram" grep -qE '^ +17 to 64 +32 #' against
expect "or nobody wrote it" 1 "No thread wrote it" keep a=plain.npy --expect a=two_ulp_off.npy
expect "a rival needs the same parameters" 2 "does not take the same parameters" good --against caller.ptx --link callee.ptx

expect "a clean kernel passes" 0 "the checks found nothing" good --check all,float,rounding,leaks --schedules 8
expect "a race is found" 1 "reverse.ptx:19:5: error: race: thread (" hasty --check race
expect "but not unasked" 0 "found nothing" hasty --check memory,sync
expect "an unknown check is refused" 2 "there is no check 'racing'" good --check memory,racing
expect "so is none" 2 "there is no check ''" good --check ''
expect "checks go with timing" 1 "error: race:" hasty --check race --timing
same_cycles() {
    good --timing --save out=plain | grep cycles >plain_cycles &&
        good --timing --check all --schedules 2 --save out=checked | grep cycles | cmp - plain_cycles && cmp plain checked
}
check "and change no cycle and no result" same_cycles
repeats() {
    hasty --check all --schedules 6 --threads 1 --json first.json
    hasty --check all --schedules 6 --threads 2 --json second.json
    cmp first.json second.json
}
check "a checked run repeats" repeats
expect "another order gives another output" 1 "mismatch: with --schedule 1, " hasty --schedules 1
expect "the seed is in its number" 1 "with --schedule 196609, " hasty --schedules 1 --seed 3
reversed_order() {
    hasty --schedule 1 --save out=raw && [ "$(od -An -N4 -tu4 raw | xargs)" = 63 ] &&
        { hasty --schedules 4 --save out=raw; [ "$(od -An -N4 -tu4 raw | xargs)" = 0 ]; }
}
check "which repeats it, and reruns leave no trace" reversed_order
expect "a schedule cannot be timed" 2 "the model chooses" good --schedule 1 --timing

suppressed_by() {
    printf '%b' "$1" >rules
    hasty --check race --suppress rules
}
for rule in 'race reverse.ptx:23' '* reverse' 'RACE:rev*.ptx # known' '\0357\0273\0277# ours\r\n\r\n  race\treverse.ptx:19 \r\n'; do
    expect "suppressed" 0 "0 findings, and 1 suppressed" suppressed_by "$rule"
done
for rule in 'race reverse.ptx:2' 'sync *' 'race verse' ''; do
    expect "not suppressed" 1 "error: race" suppressed_by "$rule"
done
expect "a rule needs a kind" 2 "rules:2:1: error: 'rase' is not a kind of finding" suppressed_by '\nrase *'
expect "and a pattern" 2 "must follow 'race'" suppressed_by 'race'
expect "and UTF-8" 2 "UTF-16" suppressed_by '\0377\0376r\0a\0'
echo '* *' >everything
expect "a kernel that was stopped still fails" 1 "1 suppressed" heddle run direct.ptx 0 0 0 --grid 1 --block 1 --suppress everything

cp reverse.ptx 'a {b}.ptx'
heddle run 'a {b}.ptx' out=u32:64 in=u32:64 1 --grid 1 --block 64 --check race --sarif found.sarif >/dev/null 2>&1
tr -d ' \n' <found.sarif >compact
expect "SARIF has the place" 0 '"locations":[{"physicalLocation":{"artifactLocation":{"uri":"a%20%7Bb%7D.ptx"},"region":{"startLine":19}}' cat compact
expect "and the other access" 0 '"region":{"startLine":23}},"message":{"text":"theotheraccess"}' cat compact

good --trace-warp 1 --trace-line 23-24 >trace
expect "a trace has values" 0 "warp 1 lanes ffffffff  ptx:23  ld.shared.u32 %value, [%other+252]  %value = 31 30 29" cat trace
check "and only what was asked for" test "$(grep -c '^block' trace)" = 2
check "all of it otherwise" test "$(good --trace | grep -c '^block 0,0,0')" = 32
traces_one_block() {
    good --grid 2 --trace-block 1 >trace && [ "$(grep '^block' trace | cut -d ' ' -f 2 | uniq -c | xargs)" = "32 1,0,0" ]
}
check "or all of one block, and nothing of another" traces_one_block
expect "a filter is checked" 2 "such as 12, a.cu:12-20 or ptx:40, not '9-3'" good --trace-line 9-3

debugged() {
    commands=$1
    shift
    printf '%b' "$commands" | launch debug "$@"
}
expect "the debugger steps a warp" 0 "warp 0 lanes ffffffff  ptx:14" debugged 'step 3\n' 0
expect "breaks at a line" 0 "Breakpoint 1." debugged 'b 23\r\nc\r\n' 0
expect "prints a register by lane" 0 "%value = 34" debugged 'b 16\nc\nc\nprint %value 2\n' 0
expect "even one that is no longer live" 0 "%hasty = 0" debugged 'b 26\nc\np %hasty\n' 0
expect "and as another type" 0 "t = 1.40129846e-45" debugged 's\np t 1 f32\n' 0
expect "prints a buffer" 0 ": 2 3 4" debugged 'memory in+8 u32 3\n' 0
expect "a shared variable" 0 "shared 0x4: 1 2" debugged 'b 23\nc\nm tile+4 2\n' 0
expect "and what a lane points to" 0 ": 5" debugged 's 4\nlane 5\nm %from 1\n' 0
expect "but not past the end" 0 "63 (out of bounds)" debugged 'm in+252 u32 2\n' 0
expect "watches an address" 0 "Watch 1: 0 has become 61." debugged 'watch out+8 u32\nc\n' 0
expect "shows who waits" 0 "warp 0 lanes ffffffff wait  ptx:22" debugged 'warp 1\nwarps\n' 0
expect "stops at a finding" 1 "Finding: race:" debugged 'c\n' 1 --check race
expect "ends a kernel" 1 "the debugger has ended the kernel" debugged 'quit\n' 0
expect "and survives nonsense" 0 "There is no command 'zap'" debugged 'p\nm\nm 0x+\nwatch 9999999999\nb -1\nd 77\nblock 5\nwarp 9\nlane 32\nl\nwhere\nzap\n' 0

if [ -z "$NVCC" ]; then
    skip "checks of CUDA programs" "nvcc is not installed"
    exit
fi
source=$SOURCE_ROOT/tests/cuda/misuse.cu
"$NVCC" -g -lineinfo "$source" -o misuse
misuse() { with_programs exec --check all,leaks -- ./misuse "$@"; }
line_of() { echo "misuse.cu:$(grep -n "$1" "$source" | cut -d: -f1)"; }

expect "a program without faults" 0 "the checks found nothing" misuse
expect "with timing and schedules" 0 "the checks found nothing" with_programs exec --check all --timing --schedules 2 -- ./misuse
with_programs exec --check all --json short.json -- ./misuse short >short.txt 2>&1
expect "what was never written is followed through kernels and copies" 0 "thread (31,0,0) of block (0,0,0): uses a value from the allocation of 512 bytes" cat short.txt
expect "to where it was first read" 0 "when it was read at $(line_of 'void copy')" cat short.txt
check "and launches are merged" test "$(grep '"count"' short.json | xargs)" = "count: 3,"
expect "memory from a pool is not zero" 1 "error: uninitialized" misuse unset
expect "the host reads a copy of nothing" 1 "is a kernel's copy of the allocation" misuse garbage
expect "a copy out of range" 1 "out-of-bounds: the program copies 512 bytes at" misuse long
expect "has the host's line" 1 "$(line_of 'the long copy')" misuse long
expect "a fill out of range" 1 "out-of-bounds: the program fills 513 bytes" misuse fill
expect "a free of a middle" 1 "4 bytes into the allocation" misuse middle
expect "of the host's memory" 1 "which is not device memory" misuse host
expect "or twice" 1 "$(line_of 'the second free')" misuse twice
expect "a copy after a free" 1 "use-after-free: the program copies" misuse stale
expect "a leak has its line" 1 "$(line_of 'the leak')" misuse leak
expect "as kernels can leak" 1 "kernels never free 48 bytes" misuse hoard
expect "leaks are not part of all" 0 "found nothing" with_programs exec --check all -- ./misuse leak
expect "such a kernel is not rerun" 1 "it uses the heap" with_programs exec --schedules 2 -- ./misuse hoard
debug_program() { printf 'b %s\nc\nwhere\n' "$(line_of 'void add')" | with_programs debug -- ./misuse; }
expect "a program is debugged by its source lines" 0 "add at $SOURCE_ROOT/tests/cuda/$(line_of 'void add')" debug_program
