#!/bin/sh
# No output replaces an input, or another output.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"
export LD_PRELOAD="$ASAN_RUNTIME" ASAN_OPTIONS=detect_leaks=0

mkdir originals originals/bin originals/gpus
(
    cd originals || exit 1
    cp "$SOURCE_ROOT"/examples/saxpy.ptx "$SOURCE_ROOT"/tests/cli/callee.ptx "$SOURCE_ROOT"/tests/cli/old.ptx .
    cp saxpy.ptx rival.ptx
    for name in x y reference texture; do cp "$SOURCE_ROOT/examples/saxpy_expected.npy" $name.npy; done
    echo 'base = v100' >gpus/grandparent.ini
    echo 'base = grandparent.ini' >gpus/parent.ini
    echo 'base = gpus/parent.ini' >gpu.ini
    echo 'race nothing' >rules
    echo precious | tee data >'my data'
    printf '#!/bin/sh\necho benchmark,value,key\necho a,1,l2.ways\n' >bin/program
    chmod +x bin/program
    bin/program >micro.csv
    printf 'kernel,seconds\nsaxpy,1\n' >times.csv
    heddle run saxpy.ptx 1 1 x=f32:1 x --grid 1 --block 1 --timing --json result.json >/dev/null
    ln -s reference.npy symbolic
    ln reference.npy hard
    ln -s future dangling
    ln -s ../data gpus/table.csv
)
PATH=$PWD/work/bin:$PATH

# in_copy COMMAND...: runs it among new copies of those files.
in_copy() { rm -rf work && cp -a originals work && (cd work && "$@"); }

is_refused() {
    gives 2 "$text" in_copy "$@" && ! grep "warp instructions" said &&
        diff -r --no-dereference --exclude points originals work
}
keeps() {
    name=$1 text="this is an input"
    shift
    check "kept: $name" is_refused "$@"
}
shared() {
    name=$1 text="two outputs cannot share"
    shift
    check "not shared: $name" is_refused "$@"
}

launch="saxpy.ptx 4096 2 x=x.npy y=y.npy --grid 16 --block 256"
# shellcheck disable=SC2086 # a list of words
saxpy() { heddle run $launch "$@"; }
for option in json csv html sarif timeline; do keeps "a buffer from --$option" saxpy --$option x.npy; done
keeps "the PTX from --save" saxpy --save y=./saxpy.ptx
keeps "another buffer" saxpy --save y=x.npy
for path in reference.npy symbolic hard bin/../reference.npy; do
    keeps "a reference, as $path" saxpy --expect y=reference.npy --save y=$path
done
keeps "a buffer that is also the reference" saxpy --expect y=y.npy --save y=y.npy
keeps "a file of two buffers" heddle run saxpy.ptx 1 2 x=y.npy y=y.npy --grid 1 --block 1 --save y=y.npy
keeps "a rival" saxpy --against rival.ptx --json rival.ptx
keeps "a linked module" saxpy --link callee.ptx --json callee.ptx
keeps "a texture" heddle run old.ptx --texture table=texture.npy --grid 1 --block 3 o=f32:3 --save o=texture.npy
keeps "suppressions" saxpy --suppress rules --sarif rules
for path in gpu.ini gpus/parent.ini gpus/grandparent.ini; do keeps "$path" saxpy --gpu gpu.ini --json $path; done
# shellcheck disable=SC2086
keeps "a buffer under the debugger" heddle debug $launch --json x.npy </dev/null
appends_to_input() { saxpy --json /dev/stdout >>x.npy; }
keeps "a file that is standard output" appends_to_input

keeps "a program on the PATH" heddle exec --json bin/program -- program
keeps "or behind a launcher" heddle exec --json bin/program -- env program
keeps "or under the debugger" heddle debug --json bin/program -- program </dev/null
for argument in data --input=data -idata first,data 'cat <data; true'; do
    keeps "the argument $argument" heddle exec --json data -- program "$argument"
done
keeps "an argument in quotes" heddle exec --json 'my data' -- sh -c "cat 'my data'"
keeps "an argument that is not there yet" heddle exec --json dangling -- touch future
# shellcheck disable=SC2094 # that is the mistake
reads_data() { heddle exec --json data -- cat <data; }
keeps "standard input" reads_data

keeps "a saved result" heddle report result.json --html result.json
keeps "the suppressions of a report" heddle report result.json --suppress rules --csv rules
keeps "measurements" heddle correlate result.json times.csv --plot times.csv
for path in micro.csv gpu.ini gpus/parent.ini bin/program data; do
    keeps "$path from calibrate" heddle calibrate micro.csv --gpu gpu.ini --out $path -- program data
done
sweep() { heddle sweep --vary l2.ways=4,8 "$@"; }
keeps "a file from a sweep's table" sweep --out gpus -- exec program data
keeps "or from its script" sweep --out . --slurm "" -- exec program job.sh
# shellcheck disable=SC2086
keeps "a buffer that other points read" sweep --out . -- run $launch --save y=y.npy

shared "two reports" saxpy --json same --html same
shared "by two paths" saxpy --json same --html ./bin/../same
shared "through a link to nothing" saxpy --json dangling --html future
shared "a report and a buffer" saxpy --json same --save y=same
shared "two buffers" saxpy --save x=same --save y=same
shared "even where one came from" saxpy --save y=y.npy --save y=./y.npy
# shellcheck disable=SC2086
shared "two points" sweep --out . -- run $launch --csv same
# shellcheck disable=SC2086
shared "a point and the table" heddle sweep --vary l2.ways=4 --out . -- run $launch --csv table.csv

saves_back() { saxpy --save y=./y.npy && ! cmp y.npy ../originals/y.npy; }
check "a buffer may be saved back" in_copy saves_back
twice() { "$@" && "$@"; }
check "a command replaces its own reports" in_copy twice saxpy --json a.json --html a.html --save y=out.npy
check "so does exec" in_copy twice heddle exec --json a.json -- program data
check "a number, a buffer's name and a built-in GPU are no files" in_copy twice saxpy --gpu v100 --json v100 --csv 4096 --html x
check "a device may take several outputs" in_copy saxpy --json /dev/null --csv /dev/null
appends_to_log() { saxpy --json /dev/stderr 2>>data && grep -x precious data && grep '"launches"' data; }
check "a log that is standard error is added to" in_copy appends_to_log
ln -s no/such originals/nowhere
text="cannot write here"
check "a link into no folder is refused at once" is_refused saxpy --json nowhere

need_nvcc "headers"
unset LD_PRELOAD
cp "$SOURCE_ROOT/examples/saxpy.cu" 'originals/a header.h'
echo '#include "a header.h"' >originals/main.cu
keeps "a header" heddle run main.cu 1 2 x=f32:1 x --grid 1 --block 1 --json 'a header.h'
