#!/bin/bash
# The whole cost of profiling luacheck, and two threads that only switch, beside other profilers.
# Usage: [ROUNDS=15] record.sh BUILD_DIR
set -euo pipefail
stackweave=$(realpath "${1:?give the build folder}")/bin/stackweave
lint=$(realpath "$(dirname "$0")/../luacheck.lua")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

arguments=("$lint" 2 /usr/share/lua/5.1/pl/*.lua)
gperftools=(env LD_PRELOAD=libprofiler.so.0 CPUPROFILE=gperf.out CPUPROFILE_FREQUENCY=1000)

# Appends the wall time and the CPU time of a command and its children to the file NAME.
measure() {
    local name=$1 TIMEFORMAT='%R %U %S' times
    shift
    if times=$({ time "$@" "${arguments[@]}" >/dev/null 2>&1; } 2>&1); then
        echo "$times" >>"$name"
    fi
}

"${gperftools[@]}" true 2>/dev/null
[ -e gperf.out ] || gperftools=(false) # the loader only warns of a library that is missing

for _ in $(seq "${ROUNDS:-15}"); do
    measure lua lua5.4
    measure ours "$stackweave" record -o short.swv -- lua5.4
    measure perf perf record -F 1000 --call-graph dwarf -o perf.data -- lua5.4
    measure gperf "${gperftools[@]}" lua5.4
    measure luajit luajit
    measure jp luajit -jp=i1,jp.out
done

# On one CPU, or waking the other would take most of the time.
taskset -cp "$(($(nproc) - 1))" $$ >/dev/null
arguments=(perf bench sched pipe --threaded --loop 200000)
for _ in $(seq "${ROUNDS:-15}"); do
    measure pipe
    measure pipe-ours "$stackweave" record -o short.swv --
    measure pipe-perf perf record -F 1000 --call-graph dwarf -o perf.data --
    measure pipe-gperf "${gperftools[@]}"
done

# The median of the numbers read, and the range of their middle half.
spread() {
    sort -g | awk '
        { value[NR] = $1 }
        END {
            quarter = int(NR / 4)
            printf "%.2f (%.2f to %.2f)", value[int((NR + 1) / 2)], value[1 + quarter], value[NR - quarter]
        }'
}

# row LABEL NAME BASE: compares within each round, since a shared machine's speed drifts.
row() {
    if [ ! -s "$2" ]; then
        echo "| $1 | did not run | |"
        return
    fi
    echo "| $1 | $(paste "$2" "$3" | awk '{ print $1 / $4 }' | spread) |" \
        "$(paste "$2" "$3" | awk '{ print ($2 + $3) / ($5 + $6) }' | spread) |"
}

printf '| On luacheck, over the plain run | Wall time | CPU time |\n|---|---|---|\n'
row 'stackweave record, names included' ours lua
row 'perf record (DWARF), before unwinding' perf lua
row 'gperftools (once a tick), before naming' gperf lua
row 'luajit -jp, over plain luajit' jp luajit

printf '\n| On a ping-pong through pipes | Wall time | CPU time |\n|---|---|---|\n'
row 'stackweave record' pipe-ours pipe
row 'perf record (DWARF)' pipe-perf pipe
row 'gperftools' pipe-gperf pipe
