#!/bin/sh
# fuzz_eh_frame.sh SOURCE_DIR ARCH RUNS LIBRARY...: fuzzes from the libraries' own unwind data.
set -eu
source=$1 arch=$2 runs=$3
shift 3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/seeds"
for library; do
    seed=$work/seeds/$(basename "$library")
    objcopy -O binary -j .eh_frame "$library" "$seed.frames"
    objcopy -O binary -j .eh_frame_hdr -j .eh_frame "$library" "$seed.indexed"
done
clang -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
    "-DSWV_ARCH=$arch" -I"$source" -I"$source/include" -o "$work/fuzz" \
    "$source/tests/cfi/fuzz_eh_frame.c" "$source/cfi/eh_frame.c" "$source/cfi/program.c" \
    "$source/cfi/expression.c"
"$work/fuzz" -seed=1 -runs="$runs" -max_len=2048 -timeout=20 -verbosity=0 -print_final_stats=1 \
    "$work/seeds"
