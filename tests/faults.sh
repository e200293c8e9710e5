#!/bin/sh
# Each kernel of tests/faults/ must give its findings, and its corrected twin none.
# shellcheck source=tests/tap.sh
. "$SOURCE_ROOT/tests/tap.sh"

if [ -z "$NVCC" ]; then
    skip "faulty kernels" "there is no nvcc"
    exit 0
fi

folder=$SOURCE_ROOT/tests/faults
build() { "$NVCC" -w -ptx -arch=sm_90a "$@" "$folder/all.cu"; }
build -lineinfo -DFAULTY=1 -o faulty.ptx &
build -lineinfo -DFAULTY=0 -o twin.ptx
build -G -DFAULTY=0 -o debug_twin.ptx
wait

# A function's findings belong to the case that follows it.
awk '
    FNR == 1 { file = FILENAME; sub(".*/", "", file) }
    /^__device__/ { name = "" }
    /^CASE\(/ {
        name = $1; gsub(/CASE\(|\)/, "", name)
        options = $0; sub(/.*\/\/ /, "", options)
        print name, options >"cases"
        printf "%s", held >(name ".wanted"); held = ""
    }
    /\/\/ (finds|may find) / {
        wanted = $0; sub(/.*\/\/ /, "", wanted)
        if (name) print file ":" FNR, wanted >(name ".wanted"); else held = file ":" FNR " " wanted "\n"
    }' "$folder"/*.cu

# shellcheck disable=SC2086 # the options are a list of words
launch() { heddle run "$1" --kernel "$kernel" out=s32:4096 in=s32:4096:iota --check all $options; }

finds_its_fault() {
    launch faulty.ptx >found 2>&1
    [ $? = 1 ] && grep -q " finds " "$kernel.wanted" && awk '
        NR == FNR {
            kind = $2 == "finds" ? $3 : $4; sub(":", "", kind)
            allowed[$1, kind] = 1
            if ($2 == "finds") { text[$1, kind] = $0; sub(/^[^ ]* finds [^ ]* /, "", text[$1, kind]) }
            next
        }
        /: error: / { message = $0; kind = $0; sub(/.*: error: /, "", kind); sub(/:.*/, "", kind) }
        /^  in / {
            place = $0; sub(/.*\//, "", place); sub(/;.*/, "", place)
            if (!((place, kind) in allowed)) wrong = 1
            # Either side of a race, or either of two barriers, may be the one that names the other.
            for (key in text) {
                split(key, parts, SUBSEP)
                is_named = parts[1] == place || (kind ~ /race|sync/ && message ~ ("at " parts[1] "[.;]"))
                if (parts[2] == kind && is_named && index(message, text[key])) delete text[key]
            }
        }
        END { for (missing in text) wrong = 1; exit wrong }' "$kernel.wanted" found && return
    cat "$kernel.wanted" found
    return 1
}

twin_is_clean() { launch twin.ptx && launch debug_twin.ptx; }

while read -r kernel options; do
    check "$kernel: the fault is found" finds_its_fault
    check "$kernel: its twin is clean" twin_is_clean
done <cases
