#!/bin/sh
# Sampling, correlate, calibrate and sweep, without NVIDIA's tools.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
cp "$SOURCE_ROOT/examples/saxpy.ptx" .

field() { sed -n "s/^ *\"$1\": \([-0-9.e]*\).*/\1/p" "$2" | head -n 1; }
is_near() { awk -v a="$1" -v b="$2" -v share="$3" 'BEGIN { print a, b; exit !(b > 0 && (a / b - 1) ^ 2 <= share ^ 2) }'; }

long() {
    heddle run saxpy.ptx 1000000 2.5 x=f32:1000000:iota y=f32:1000000:1 --grid 3907 --block 256 --gpu v100 \
        --set gpu.sm_count=4 --set l2.size_kib=256 --timing "$@"
}
long --json full.json --save y=full.npy >/dev/null
expect "a sample says that it is one, and computes everything" 0 "an estimate, good to" \
    long --sample --json sample.json --expect y=full.npy
check "its time is near the full one" is_near "$(field cycles sample.json)" "$(field cycles full.json)" 0.03
check "it timed few blocks" test "$(field timed_blocks sample.json)" -lt 1000
uneven() { heddle run "$SOURCE_ROOT/tests/cli/units.ptx" out=f64:1 --kernel growing --grid 1500 --block 256 --gpu v100 --set gpu.sm_count=1 --timing "$@"; }
uneven --json even.json >/dev/null
uneven --sample --json uneven.json >/dev/null
check "blocks that do more and more are estimated by their work" is_near "$(field cycles uneven.json)" "$(field cycles even.json)" 0.1
expect "skipping says that the results are wrong" 0 "the results are wrong" long --sample-only
expect "and saves none" 2 "need --sample" long --sample-only --save y=wrong.npy
expect "a GPU without data is marked" 0 "never compared" long --sample-only --gpu gtx480
long --profile --sample-only --json profiled.json >/dev/null
check "a profile has the base clock" is_near "$(field cycles profiled.json)" \
    "$(awk -v s="$(field seconds profiled.json)" 'BEGIN { print s * 1245e6 }')" 0.0001

# result NAME=MICROSECONDS...
result() {
    printf '{"version": 1, "gpu": "v100", "evidence": "own", "launches": ['
    comma=
    for launch; do
        printf '%s{"kernel": "%s", "grid": [2,25,1], "block": [256,1,1], "seconds": %se-6, "metrics": {
            "gpc__cycles_elapsed.max": 14120, "dram__bytes_read.sum": 819456,
            "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": 131072}}' "$comma" "${launch%=*}" "${launch##*=}"
        comma=,
    done
    echo ']}'
}
result 'a(int)=11' 'ns::b<4u, true>(float*)=15' 'ns::b<8u, true>(float*)=60' 'c()=30' 'lone()=1' >result.json
printf 'kernel,seconds\na,10e-6\n"void b<(unsigned)8, 1>(float *)",40e-6\n"b<4, 1>",20e-6\nc,30e-6\nother,1\n' >table.csv
# The errors are 10, 50, 25 and 0 percent. Pearson's figure is from Python's statistics module.
expect "correlate gives its figures" 0 "4    21.2%    17.5%    42.5%    50.0%    0.941    1.000  time" \
    heddle correlate result.json table.csv --plot plot.svg --json figures.json
check "the worst is first" sh -c "grep -A 1 'worst first' said | grep -F '+50.0%'"
check "what is left over is listed" sh -c "grep -x ' *1  other' said && grep -x ' *1  lone()' said"
check "the plot has each launch, as text" sh -c "[ \$(grep -c '<circle' plot.svg) = 4 ] && grep -F 'b&#60;4, 1&#62;' plot.svg"
expect "a kernel that has most of the time must match" 1 "table.csv: 4 of 5 measured launches were compared, with 0.0% of the time" \
    heddle correlate result.json table.csv --max-error 22
sed -i 's/^other,1$/other,1e-6/' table.csv
expect "the gate passes" 0 "21.2%" heddle correlate result.json table.csv --max-error 22
expect "the gate fails" 1 "21.25%, which is above 21%" heddle correlate result.json table.csv --max-error 21%

reads() {
    # shellcheck disable=SC2059
    printf "$1" >one.csv
    shift
    heddle correlate result.json one.csv "$@"
}
expect "a spreadsheet's table" 0 "+10.0%" reads '\357\273\277My GPU;\r\n\r\nSeconds;Kernel \r\n0,00001;a\r\n;\r\n'
expect "an ambiguous number is named" 2 "line 2: '1,234' is 1234 with a decimal point and 1.234" reads 'kernel;seconds\na;1,234\n'
expect "and can be settled" 0 " 1234000.00" reads 'kernel;seconds\na;1,234\n' --decimal comma
expect "two decimal marks" 2 "line 3: '0,5' needs a decimal comma, but line 2" reads 'kernel;seconds\na;0.5\nc;0,5\n'
expect "a comma without quotes" 2 "line 2 has more fields" reads 'kernel,seconds\na,1,5\n'
expect "a time that is none" 2 "line 2: a duration must be" reads 'kernel,seconds\na,fast\n'
expect "no match is no pass" 2 "no launch matched" reads 'kernel,seconds\nz,1\n' --max-error 50
expect "nor is a small part of the prediction" 1 "result.json: 1 of 5 predicted launches were compared, with 9.4% of the time" \
    reads 'kernel,seconds\na,11e-6\n' --max-error 50
check "which says what it needs" grep "too little was compared" said
result a=1 >a.json
gate() {
    printf 'kernel,seconds\n%b' "$2" >gate.csv
    heddle correlate "$1" gate.csv --max-error 1 --json gate.json
}
expect "nor a small part of the measurements" 1 "1 of 3 measured launches" gate a.json 'a,1e-6\ny,1e-9\nz,1e-9\n'
echo 'kernel,seconds
z,1e-6' >other.csv
expect "each pair of files must match" 1 "cannot pass a.json" heddle correlate result.json table.csv a.json other.csv --max-error 22
result a=1 b=1 >ab.json
expect "a row of totals is no launch" 0 "0.0%" gate ab.json 'a,1e-6\nb,1e-6\nTotal,2e-6\n'
expect "a time of n/a is no agreement" 1 "listed with a time of n/a" gate ab.json 'a,1e-6\nb,N/A\n'
check "and its kernel is named" sh -c "grep -x ' *1  b' said && tr -d ' \n' <gate.json | grep -F '\"without_time\":{\"b\":1'"
expect "nor is a time that overflows" 2 "line 3: a duration must be" gate ab.json 'a,1e-6\nb,1e308\n'
expect "a mean stands for all its launches" 0 "0.0%" gate "$(result a=1 a=3 >aa.json && echo aa.json)" 'a,2e-6\n'
sed 's/"kernel": "b"/"finished": false, &/' ab.json >stopped.json
expect "a launch that was stopped has no time to compare" 1 "a launch of b was stopped" gate stopped.json 'a,1e-6\nb,1e-6\n'
sed 's/"gpu"/"signal": 11, &/' ab.json >crashed.json
sed 's/"gpu"/"exit_status": 3, &/' ab.json >failed.json
expect "a run that failed does not pass" 1 "exited with status 3" gate failed.json 'a,1e-6\nb,1e-6\n'
expect "a run that crashed does not pass" 1 "a signal ended the program" gate crashed.json 'a,1e-6\nb,1e-6\n'
sed 's/"gpu"/"refused_launches": [{"kernel": "c", "error": "cudaErrorInvalidValue"}], &/' ab.json >refused.json
expect "nor one that had a launch refused" 1 "a launch of c was refused with cudaErrorInvalidValue" gate refused.json 'a,1e-6\nb,1e-6\n'
sed 's/"kernel": "b"/"estimate": {}, &/' ab.json >estimated.json
expect "estimates are counted" 0 "1 of the predictions are estimates" gate estimated.json 'a,1e-6\nb,1e-6\n'
expect "a quote that swallows rows" 2 "line 2 has a quote that is never closed" reads 'kernel,seconds\na,"1e-5\nc,1\n'
expect "an empty file" 2 "not the CSV" reads ''
ncu='==PROF== Connected\n"ID","Process ID","Kernel Name","Grid Size","gpu__time_duration.sum"\n"","","","","nsecond"\n'
expect "whole nanoseconds have no decimals" 0 "+10.0%" reads "$ncu"'"0","1","a(int)","(2, 25, 1)","10,000"\n'
expect "another shape is another launch" 2 "not predicted in that shape" reads "$ncu"'"0","1","a(int)","(3, 1, 1)","10"\n'
raw='ID,Process ID,Kernel Name,gpu__time_duration.sum,dram__bytes_read.sum\n,,,usecond,Kbyte\n0,1,@,10,409.7280\n'
details='ID,Process ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n0,1,@,Duration,us,10\n0,1,@,dram__sectors_read.sum,sector,12804\n'
in_case() {
    printf %b "$1" | tr "$2" "$3" | tr @ a >one.csv
    heddle correlate result.json one.csv >figures && grep -F '+10.0%' figures && grep '100.0%.* dram__bytes_read.sum$' figures
}
for page in "$raw" "$details"; do
    check "ncu's table in capitals" in_case "$page" a-z A-Z
    check "and in small letters" in_case "$page" A-Z a-z
done
expect "a program's output is no row of units" 0 "+0.0%" reads "$ncu"'0,1,a,,10000\nx,y,,z,s\n1,1,c,,30000\n'
expect "a counter's missing values are counted" 0 "dram__bytes_read.sum (1 have no value)" \
    reads "$(echo "$raw" | tr @ a)"'\n1,1,c,30,n/a\n'
expect "nvprof's trace" 0 "+10.0%" reads '==1== result:\n"Start","Duration","Grid X","Grid Y","Grid Z","Name"\nms,us,,,,\n1,10.0,2,25,1,"a(int) [7]"\n'

exports=${HEDDLE_HARDWARE_DATA:-}/profiler-exports
# has FILE KERNEL=MICROSECONDS TEXT...
has() {
    result "$2" >one.json
    heddle correlate one.json "$exports/$1" --json read.json || return
    shift 2
    for text; do grep -F "$text" read.json || return; done
}
if [ -n "${HEDDLE_HARDWARE_DATA-}" ]; then
    for file in "$exports"/ncu2025.3_*; do
        check "${file##*/}" has "${file##*/}" volta_sgemm_32x128_nn=1 'duration.sum": 10720.0' '"mean_error": 0.0'
    done
    check "kilobytes are thousands" has ncu2025.3_reexport_raw_C.csv volta_sgemm_32x128_nn=1 'config_size": 65536.0'
    check "an old details page" has ncu_cuda10_details_v100_with_stdout.csv 'cuda_compute_flux(int)=1' '": 40512.0' '": 49925.0'
    check "nvprof's times" has nvprof_timing_v100s.csv 'transposeNaive(float*)=1' '": 26445.0'
    check "nvprof's metrics" has nvprof_metrics_v100s.csv 'transposeNaive(float*)=1' '"mean_error": 0.0' '": 4369568.0'
    expect "nvprof's events" 2 "no counter in common" has nvprof_events_v100s.csv 'transposeNaive()=1'
    result kernel_B=1 | sed 's/2,25,1/216,1,1/; s/256,1,1/1024,1,1/' >one.json
    expect "a summary page" 0 '": 12874859.52' heddle correlate one.json "$exports"/ncu_summary_* --json /dev/stdout
    result 'kernel<int>()=1' | sed 's/"grid": [^]]*], "block": [^]]*],//' >one.json
    expect "a page with rules" 2 "enable_if" heddle correlate one.json "$exports"/ncu_2025_details_rules_sm120.csv
else
    skip "profilers' exports" "HEDDLE_HARDWARE_DATA is not set"
fi

# A GPU on which one benchmark takes 100 cycles more than L2's latency, and another falls with a key.
cat >micro <<'END'
#!/bin/sh
key() { sed -n "/^\[$1\]/,/^\$/s/^$2 = \([0-9]*\).*/\1/p" "$HEDDLE_GPU"; }
echo benchmark,value,unit,key
echo "hit,$((100 + $(key l2 latency_cycles))),cycles,l2.latency_cycles"
echo "copy,$((100000 / (100 + $(key dram turnaround_ns)))),GB/s,dram.turnaround_ns"
echo "flat,5,cycles,sm.branch_cycles"
END
chmod +x micro
printf 'benchmark,value,unit,key\ngpu.sm_count,72,,gpu.sm_count\nhit,300,cycles,l2.latency_cycles\ncopy,909,GB/s,dram.turnaround_ns\nflat,9,,sm.branch_cycles\n' >measured.csv
calibrate() { with_programs calibrate measured.csv --gpu v100 --out fitted.ini "$@" -- ./micro; }
expect "calibrate says what it changed" 0 "56      200     48.0%      0.0%  changed" calibrate
check "and what it could not fit" grep -x "1 of the 3 keys could not be fitted to within 10%" said
check "and writes it" sh -c "grep -x 'sm_count = 72 .*' fitted.ini && grep -x 'turnaround_ns = 10 (fit.*' fitted.ini"
check "a key that changes nothing stays" grep -x 'branch_cycles = 7 (guess)' fitted.ini
expect "the description loads" 0 "latency_cycles = 200" heddle gpus fitted.ini
expect "a key without a benchmark" 2 "no benchmark here measures l2.ways" calibrate --fit l2.ways
expect "what it has fitted has evidence" 0 "evidence = own" heddle gpus fitted.ini
calibrate --fit SM.Branch_Cycles >/dev/null
expect "but not where no key fits" 0 "evidence = none" heddle gpus fitted.ini
echo 'curve,5' >>measured.csv
expect "rows without a key are counted" 0 "1 of the rows name no key" calibrate --fit gpu.sm_count
expect "a changed fact alone is no evidence" 0 "evidence = none" heddle gpus fitted.ini
sed -i 's/^echo "flat,5,/echo "flat,5 or so,/' micro
expect "a simulated value must be a number" 2 "no value for the benchmark 'flat'" calibrate --fit sm.branch_cycles
echo 'hit,150,cycles,L2.LATENCY_CYCLES' >>measured.csv
expect "a second measurement does not replace the first" 2 "line 7 gives 'hit' a second value" calibrate

sweep() { heddle sweep --out "a sweep" "$@" -- run saxpy.ptx '{N}' 2 x=f32:512 y=f32:512 --grid 2 --block 256 --gpu v100; }
expect "a sweep" 0 "4 of 4 points are done, 0 of them earlier" \
    sweep --vary dram.latency_ns=100,1100 --vary N=256,512 --metric dram__bytes_read.sum
row() { sed -n "$(($1 + 1))p" "a sweep/table.csv" | cut -d , -f "$2"; }
check "its key takes effect" test "$(row 2 5)" -ge "$(($(row 1 5) + 1380))"
check "and its argument" test "$(row 3 4)" = "$(($(row 1 4) + 2048))"
check "a changed key has no evidence" test "$(row 2 7)" = '"none"'
rm "a sweep/$(row 1 8)"
expect "it resumes, and widens" 0 "6 of 6 points are done, 3 of them earlier" sweep --vary dram.latency_ns=100,1100 --vary 'N=256, 512, 1'
expect "a point that fails is named" 1 "point 1 failed with status 2" sweep --vary N=1,=cmd
check "its value stays text" test "$(row 2 1)" = "\"'=cmd\""
expect "a wrong key is refused first" 2 "there is no key l2.size" sweep --vary l2.size=1 --vary N=1
expect "so is a name that is not used" 2 "has no {M}" sweep --vary M=1

mkdir bin && cat >bin/sbatch <<'END'
#!/bin/sh
until [ "$1" = -- ]; do case $1 in --array=*) last=${1#*-array=0-} ;; esac; shift; done
shift
for task in $(seq 0 "$last"); do SLURM_ARRAY_TASK_ID=$task sh "$@"; done
END
chmod +x bin/sbatch
PATH=$PWD/bin:$PATH
expect "a job array runs what is missing" 0 "3 of 3 points are done, 1 of them earlier" sweep --vary N=7,1,9 --slurm "--time=1"

# Stand-ins for a GPU's tools. This Nsight Compute has one of Heddle's counters, and repeats its options.
printf '#!/bin/sh\necho "NVIDIA A100-PCIE 40GB"\n' >bin/nvidia-smi
cat >bin/ncu <<'END'
#!/bin/sh
if [ "$1" = --query-metrics ]; then echo "dram__bytes_read   Counter"; else echo "==PROF==" && echo "\"$*\""; fi
END
chmod +x bin/*
expect "recording names its folder" 0 "recordings/nvidia-a100-pcie-40gb" \
    "$SOURCE_ROOT/benchmarks/record-hardware.sh" true true "$BUILD_ROOT/heddle" recordings
check "and asks only for counters that exist" grep -x '".* --metrics dram__bytes_read.sum\(,launch__[a-z_]*\)* true"' recordings/*/counters.csv
