#!/usr/bin/env bash
# What the workloads share. Each records one program with $STACKWEAVE into $OUTPUT.swv and
# $OUTPUT.folded, for about $SCALE tenths of a second. It exits with 77 if a program is missing.
set -euo pipefail
: "${STACKWEAVE:=stackweave}" "${OUTPUT:=$PWD/out}" "${SCALE:=20}"
STACKWEAVE=$(realpath "$(command -v "$STACKWEAVE")")
sources=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

need() {
    for program; do
        command -v "$program" >/dev/null || {
            echo "$(basename "$program") is not installed" >&2
            exit 77
        }
    done
}

take() {
    cp "$sources/$1" .
}

record() {
    "$STACKWEAVE" record -q -o "$OUTPUT.swv" -o "$OUTPUT.folded" -- "$@" >printed
}

# Lines like a web server's log, $1 of them.
log_lines() {
    awk -v n="$1" 'BEGIN { for (i = 1; i <= n; i++)
        printf "10.%d.%d.7 [%02d/Mär/2024] \"GET /shop/%x/{a:{b:%d}}?q=größe+%d HTTP/1.1\" %d %d\n",
            i % 251, i * 7 % 241, i % 28 + 1, i * 40503 % 65521, i % 89, i * 31 % 9973,
            i % 17 ? 200 : 404, i * 131 % 50021 }'
}
