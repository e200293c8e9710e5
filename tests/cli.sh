#!/bin/sh
# The heddle command, without NVIDIA's tools. NumPy wrote the arrays in tests/cli.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
cp "$SOURCE_ROOT"/examples/*.ptx "$SOURCE_ROOT"/examples/*.npy "$SOURCE_ROOT"/tests/cli/* .

saxpy() { heddle run saxpy.ptx --grid 16 --block 256 "$@"; }
good_saxpy() { saxpy 4096 2.5 x=f32:4096:iota y=f32:4096:1 "$@"; }
keep() { heddle run arguments.ptx --kernel keep --grid 1 --block 1 "$@"; }

expect "a result is checked" 0 "y matches" good_saxpy --expect y=saxpy_expected.npy
expect "timing is printed" 0 "us on Tesla V100" good_saxpy --timing --gpu v100
expect "a wrong result fails" 1 "4095 of the 4096 elements of 'y' differ" \
    saxpy 4096 -2.5 x=f32:4096:iota y=f32:4096:1 --expect y=saxpy_expected.npy
expect "a buffer may be passed twice" 0 "warp instructions" saxpy 4096 2.5 x=f32:4096:iota x

scalars_arrive() {
    heddle run arguments.ptx --kernel copy --grid 1 --block 1 -2 -0.5 1e0 2.0 p=u16:4:iota o=u32:7 --save o=raw &&
        [ "$(od -An -v -tx4 raw | xargs)" = "fffffffe bf000000 00000000 3ff00000 40000000 00010000 00030002" ]
}
check "scalars and structs reach the kernel" scalars_arrive

words_are() {
    words=$1
    shift
    heddle run "$@" --save o=raw && [ "$(od -An -v -tx4 raw | xargs)" = "$words" ]
}
check "modules are linked" words_are 0000002a caller.ptx --link callee.ptx --grid 1 --block 1 o=u32:1
expect "or what is missing is named" 2 "not defined in the modules given" heddle run caller.ptx --grid 1 --block 1 o=u32:1
expect "as is what is defined twice" 2 "'base'" heddle inspect caller.ptx --link callee.ptx --link callee.ptx
check "PTX 1.4 reads a texture reference" words_are "00000000 40400000 40c00000" \
    old.ptx --texture table=f32:3:iota --grid 1 --block 3 o=f32:3

saves_as() { keep "a=$1" --save a=saved.npy && cmp saved.npy "$2"; }
check "an array is saved as NumPy saves it" saves_as f32:2x3x4:iota plain.npy
check "so is one of halves" saves_as f16:4:iota halves.npy
check "so is an empty one" saves_as empty.npy empty.npy
for file in fortran_big_endian version2 version3; do
    check "$file.npy reads right" saves_as $file.npy plain.npy
done

seeds_differ() {
    keep a=f32:99:rand --save a=first && keep a=f32:99:rand --save a=again && cmp first again &&
        keep a=f32:99:rand --seed 1 --save a=other && ! cmp first other
}
check "rand repeats, and follows --seed" seeds_differ

expect "a mismatch has coordinates" 1 "the worst is [1, 2, 0], which is 20 and should be 20.0000038" \
    keep a=plain.npy --expect a=two_ulp_off.npy --ulp 1
expect "--ulp allows it" 0 matches keep a=plain.npy --expect a=two_ulp_off.npy --ulp 2
expect "--rtol allows it" 0 matches keep a=plain.npy --expect a=two_ulp_off.npy --rtol 2e-7
expect "--atol can be too tight" 1 mismatch keep a=plain.npy --expect a=two_ulp_off.npy --atol 3e-6
expect "NaN is within no tolerance" 1 "is nan" keep a=f32:24:nan --expect a=plain.npy --atol 1e30

expect "an access out of bounds is placed" 1 \
    "thread (255,0,0) of block (15,0,0): reads 4 bytes at global address" saxpy 4096 2.5 x=f32:4095 y=f32:4096
check "and names the allocation" grep -q "0 bytes past the end of the allocation 'x' of 16380 bytes" said
check "and the kernel and line" grep -Pzq "^saxpy.ptx:[0-9]+:2: error: out-of-bounds.*\n.*ld.global.*\n.*\n  in saxpy" said

json_has() {
    file=$1
    shift
    for part; do tr -d ' \n' <"$file" | grep -qF -- "$part" || return 1; done
}
good_saxpy --timing --json result.json >/dev/null
check "the JSON result has the launch" json_has result.json '{"version":1,"gpu":"h100","evidence":"relatives"' '"launches":[{"kernel":"saxpy"' \
    '"grid":[16,1,1]' '"thread_instructions":81920' '"load":{"32":1024,"64":0,"128":0}' '"findings":[]'
saxpy 4096 2.5 x=f32:4095 y=f32:4096 --json /dev/stdout 2>/dev/null | cat >piped.json
check "and a pipe gets it alone" json_has piped.json '"findings":[{"kind":"out-of-bounds"'
check "with no summary in front or behind" test "$(sed -n '1p;$p' piped.json | xargs)" = "{ }"
ln -s later.json dangling.json
saxpy 4096 2.5 x=f32:4096 y=f32:4096 --json dangling.json >/dev/null
check "a link to a file that is not there yet is followed" json_has later.json '"version":1'

echo precious >kept.npy
expect "a wild pointer stops the kernel" 1 "then it was stopped" saxpy 4096 2.5 0 y=f32:4096 --save y=kept.npy
expect "a full disk is reported" 2 "/dev/full: error: cannot write" good_saxpy --save y=/dev/full
too_big_to_save() { (ulimit -f 8 && good_saxpy --save y=kept.npy); }
expect "a write that fails is reported" 2 "kept.npy: error: cannot write" too_big_to_save
check "neither harms the earlier file" test "$(cat kept.npy*)" = precious
ln -s kept.npy link.npy
keeps_link() { good_saxpy --save y=link.npy && test -L link.npy && cmp kept.npy saxpy_expected.npy; }
check "a link is written through" keeps_link

refused() {
    name=$1
    shift
    expect "refused: $name" 2 "$@"
}
refused "too few arguments" "saxpy.ptx: error: saxpy takes 4 arguments, not 2" saxpy 1 2
refused "a float for an integer" "saxpy.ptx: error: parameter 1 is .u32, and '1.5'" saxpy 1.5 2 x=f32:1 y=f32:1
refused "an integer too large" "'4294967296' is not a number of that type" saxpy 4294967296 2 x=f32:1 y=f32:1
refused "a float too large" "'1e39' is not a number of that type" saxpy 1 1e39 x=f32:1 y=f32:1
refused "a buffer for a number" "parameter 2 is .f32, not a pointer" saxpy 1 a=f32:1 x=f32:1 y=f32:1
refused "an unknown type" "neither a file nor TYPE:SHAPE" keep a=float:4
refused "a fill that does not fit" "a number that fits u8" keep a=u8:4:256
refused "a huge buffer" "do not fit in the GPU's memory" keep a=f64:100000x100000x100
refused "a shape that overflows" "too large" keep a=f64:4294967296x4294967296
refused "too many threads" "saxpy.ptx: error: saxpy: a block of 2048 threads" good_saxpy --block 64,32
refused "an empty grid" "a grid of 0,1,1 is not possible" good_saxpy --grid 0
refused "too much shared memory" "more than the 98304" good_saxpy --shared 100000 --gpu v100
refused "launch bounds" "more than its .maxntid of 64" keep a=u8:1 --block 65
refused "no kernel chosen" "choose one with --kernel" heddle run arguments.ptx --grid 1 --block 1
refused "an unknown kernel" "the kernels are:" good_saxpy --kernel scale
refused "a mistyped kernel" "did you mean 'saxpy'?" good_saxpy --kernel daxpy
refused "a mistyped option" "did you mean --timing?" good_saxpy --timming
refused "a value for a switch" "--timing takes no value" good_saxpy --timing=yes
refused "a mistyped command" "did you mean 'inspect'?" heddle ispect
refused "a mistyped GPU" "did you mean 'rtx3080'?" good_saxpy --gpu 3080
refused "a mistyped key" "did you mean 'l2.size_kib'?" good_saxpy --set l2.size_kb=1
refused "an unknown option" "has no option --fast" good_saxpy --fast
refused "a missing file" "nowhere.ptx: error: No such file" heddle inspect nowhere.ptx
refused "a folder that is not there" "no/out.npy: error: cannot write here" good_saxpy --save y=no/out.npy
refused "an unknown buffer" "no argument is a buffer of that name" good_saxpy --save z=out.npy
refused "another type expected" "it holds f32, and the buffer 'a' holds s32" keep a=s32:24 --expect a=plain.npy
refused "a complex array" "has the type '<c8'" keep a=complex.npy
head -c 150 plain.npy >short.npy
refused "an array cut short" "promises 96 bytes of data, and the file has 22" keep a=short.npy
echo 1,2,3 >numbers.csv
refused "text as an array" "does not read .csv files" keep a=numbers.csv
sed 's/fma.rn/fma/' saxpy.ptx >broken.ptx
refused "malformed PTX" "broken.ptx:46:2: error: 'fma.f32' is not a form" heddle inspect broken.ptx
truncate -s 2G huge.ptx
refused "a huge file" "huge.ptx: error: this file is larger than the limit" heddle inspect huge.ptx
refused "a missing program" "cannot run it" heddle exec -- ./nowhere

expect "inspect gives resources" 0 "4224 bytes shared" heddle inspect transpose.ptx --kernel padded
expect "and occupancy" 0 "2 blocks of 1024 threads on an SM, limited by warps" heddle inspect saxpy.ptx --block 32,32
expect "and the unit of each instruction" 0 " fma " heddle inspect saxpy.ptx --lowered
expect "gpus lists them" 0 "132 SMs at 1980 MHz" heddle gpus

loads_again() { heddle gpus h100 >full.ini && heddle gpus full.ini | cmp - full.ini; }
check "a printed description loads again" loads_again
mkdir gpus
printf '\357\273\277; mine\r\nbase = V100\r\n\r\n[ GPU ]\r\n  clock_mhz = 1000\r\n\tSM_Count=7 ; few\r\n' >gpus/small.ini
printf 'base = small.ini\n[l2]\nways = 8 (guess)\n' >gpus/child.ini
expect "a description inherits, as an editor saved it" 0 "sm_count = 7" heddle gpus gpus/child.ini
expect "--set changes a key" 0 "sm_count = 9" heddle gpus v100 --set gpu.sm_count=9
printf 'name =\302\240GPU\302\240#2 # mine\nbase = h100 #newest\n[l2]\nways = 8 (guess) # few\n' >pasted.ini
has_name() { heddle gpus pasted.ini | grep -x 'name = GPU #2'; }
check "comments and no-break spaces are not part of a value" has_name
printf 'base = h100\r[l2]\rways = 8\r' >mac.ini
refused "lines that end in CR" "ends in CR alone" heddle gpus mac.ini
echo 'base = "h100"' >quoted.ini
refused "a quoted value" "without quotes" heddle gpus quoted.ini
printf 'base = h100\n[l2]\nways = 8\nway = 8\n' >typo.ini
refused "an unknown key" "typo.ini:4: error: there is no key l2.way" heddle gpus typo.ini
refused "a value out of range" "l2.ways must be a whole number from 1 to 1024" heddle gpus h100 --set l2.ways=1.5
refused "lines that shrink" "l1d.line_bytes (128) must not exceed l2.line_bytes (64)" heddle gpus h100 --set l2.line_bytes=64
echo 'base = circle.ini' >circle.ini
refused "a circle of bases" "form a circle" heddle gpus circle.ini
refused "an unknown GPU" "the built-in GPUs are: fx5800 gtx480" heddle gpus mi250

# evidence_is WORD OPTION...
evidence_is() {
    word=$1
    shift
    good_saxpy --timing --json evidence.json "$@" && grep "\"evidence\": \"$word\"" evidence.json
}
check "a measured GPU has its own evidence" evidence_is own --gpu a100
check "a timing key ends that" evidence_is none --gpu a100 --set l2.latency_cycles=9
expect "and the summary says so" 0 "never compared" good_saxpy --timing --gpu a100 --set dram.scheduler=fcfs
check "it ends that of a relative too" evidence_is none --gpu h100 --set gpu.sm_count=9
check "but not where its value stays" evidence_is own --gpu a100 --set gpu.sm_count=108
check "nor does a key that bears on no time" evidence_is own --gpu a100 --set gpu.memory_mib=100
check "nor the profiler's clock" evidence_is own --gpu a100 --profile
check "unless that is changed" evidence_is none --gpu a100 --profile --set gpu.base_clock_mhz=100
heddle gpus a100 >printed.ini
check "a printed description keeps its evidence" evidence_is own --gpu printed.ini
sed 's/^sm_count = 108/sm_count = 54/' printed.ini >edited.ini
check "until it is edited" evidence_is none --gpu edited.ini
heddle gpus a100 --set gpu.sm_count=54 >changed.ini
check "or if it was printed with a change" evidence_is none --gpu changed.ini
printf 'base = printed.ini\n[gpu]\nsm_count = 54\n' >derived.ini
check "one that derives from it has none" evidence_is none --gpu derived.ini
echo 'evidence = own (my measurements)' >>derived.ini
check "unless it says so" evidence_is own --gpu derived.ini

# Heddle's own driver stands in for a GPU here, so this tries only the recorder and its replay.
records_and_replays() {
    for file in instructions/video oracle/half tensor/wgmma kernels/shuffle.ptx; do
        with_programs exec -- "$BUILD_ROOT/tests/run-unit" --record "$PWD/recorded" $file || return 1
    done
    HEDDLE_RECORDINGS=$PWD/recorded "$BUILD_ROOT/tests/run-unit" "$PWD/recorded" | grep -v SKIP | grep -c '^ok' | grep -qx 4
}
check "make check-hardware's recordings replay" records_and_replays
sed -i '3s/gives r0=0x7/gives r0=0x6/' recorded/*/instructions-video.txt
sed -i '4s/ \(-*\)0x1/ \10x3/2' recorded/*/tensor-wgmma.dots
sed -i '3s/: [0-9]*/: 12345/' recorded/*/kernels-shuffle.words
wrong_replays() { HEDDLE_RECORDINGS=$PWD/recorded "$BUILD_ROOT/tests/run-unit" "$PWD/recorded" | grep -c '^not ok'; }
check "and wrong ones fail" test "$(wrong_replays)" = 3

timed() { heddle run "$SOURCE_ROOT/examples/gather.ptx" 32 in=f32:65536 out=f32:2048 --grid 8 --block 256 "$@"; }
expect "a stride is named as a line's cost" 0 "32 sectors a request where 4 would do" timed --timing
expect "a cycle of the pipeline shows its warps" 0 "long_scoreboard" timed --pipeline 1200
check "and only that cycle" test "$(grep -c '^cycle ' said)" = 1
expect "a range of cycles" 0 "cycle 12 of gather, on SM 3" timed --pipeline 10-12 --sm 3
expect "a cycle after the end" 0 "before any that were asked for" timed --pipeline 9999999
expect "a range that runs backwards" 2 "such as 500 or 500-520" timed --pipeline 9-3
expect "an SM that is not there" 2 "must be below 132" timed --pipeline 1 --sm 132
timed --timing --json plain.json >/dev/null
timed --timeline trace.json --pipeline 0-3000 --json watched.json >/dev/null
launches_of() { sed '/^ "kernels"/,$d' "$1"; }
same_launches() { launches_of plain.json >plain && grep -q '"cycles"' plain && launches_of watched.json | cmp - plain; }
check "watching changes no result" same_launches
check "a timeline has blocks" grep -qF '"name":"block (7,0,0)"' trace.json
check "and the states of warps" grep -q '"name":"long_scoreboard: line' trace.json
expect "a choice lists its words" 2 "greedy_oldest|greedy_youngest|round_robin|two_level" timed --set sm.scheduler=best
for gpu in $(heddle gpus | cut -d ' ' -f 1); do
    expect "timing on $gpu" 0 "bound by" timed --timing --gpu "$gpu"
done
expect "the manual's own GPU loads" 0 "on NVIDIA A10" timed --timing --gpu "$SOURCE_ROOT/examples/a10.ini"
keys_are_listed() { heddle gpus v100 | "$SOURCE_ROOT/build-aux/key-table.sh" | cmp - "$SOURCE_ROOT/docs/keys.md"; }
check "the manual lists every key; if not, run make key-table" keys_are_listed
