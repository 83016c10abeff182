# shellcheck shell=bash disable=SC2034,SC2154
# The method of the benchmarks of cost. A shared machine's speed drifts by far more than profiling
# costs. So each profiled run shares one core with a plain run, at the same time, and drift slows
# both alike. The figures are medians of the ratios of their CPU times.
#
# Set `build` and `pattern`, and source this file. Then, for each `round` from 1, set the array
# `program` and call `row`; the price of a signal drifts too, so the rows should take turns. End
# with `print_table`.
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder" || exit
taskset -cp "${CORE:-$(($(nproc) - 1))}" $$ >/dev/null

record=("$build/bin/stackweave" record -o out.swv)
empty=(env LD_PRELOAD="$build/bench/lib/libempty_handler.so")
labels=() baseline=()

# Prints the CPU seconds of a command with all its children, and then those that its own process
# says it has used, in a line that begins with "CPU".
measure() {
    local TIMEFORMAT='%3U %3S' output=$1 times
    shift
    times=$({ time "$@" >"$output" 2>/dev/null; } 2>&1) || return
    echo "$times $(awk '$1 == "CPU" { print $2 }' "$output")" | awk '{ print $1 + $2, $3 }'
}

# The median of the numbers read, and their range less the two extremes.
spread() {
    sort -g | awk '
        { value[NR] = $1 }
        END {
            cut = NR > 3
            if (NR)
                printf "%.3f (%.3f to %.3f)", value[int((NR + 1) / 2)], value[1 + cut], value[NR - cut]
        }'
}

# row LABEL PAIRS PROFILER...: in this round, runs the array "program" alone and under the profiler.
row() {
    local label=$1 count=$2
    shift 2
    if [ "$round" -gt "$count" ] || ! grep -Eq -- "$pattern" <<<"$label"; then
        return
    fi
    [ "$round" -gt 1 ] || labels+=("$label")
    : >>"$label"
    measure plain.out "${baseline[@]}" "${program[@]}" >plain &
    if measure profiled.out "$@" "${program[@]}" >profiled && wait $!; then
        paste plain profiled >>"$label"
    fi
    wait
    rm -f out.* perf.data
}

# As row, but the other run has the empty handler. The difference of two rows holds the drift in the
# price of a signal between their turns; here both runs pay the same price.
row_over_empty() {
    local baseline=("${empty[@]}")
    row "$@"
}

print_table() {
    echo '| CPU time over the plain run | The host | With the recorder | Plain run, s |'
    echo '|---|---|---|--:|'
    for label in "${labels[@]}"; do
        if [ ! -s "$label" ]; then
            echo "| $label | did not run | | |"
            continue
        fi
        echo "| $label | $(awk 'NF == 4 { print $4 / $2 }' "$label" | spread) |" \
            "$(awk '{ print $(NF / 2 + 1) / $1 }' "$label" | spread) |" \
            "$(awk '{ sum += $1 } END { printf "%.1f", sum / NR }' "$label") |"
    done
}
