#!/bin/sh
# fuzz.sh SOURCE_DIR ARCH RUNS: fuzzes from objects that two compilers make, and their unwind data.
set -eu
source=$1 arch=$2 runs=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir seeds
echo 'int g(int n) { return n ? g(n / 2) : 1; } int f(int n) { return g(n) + g(n + 1); }' >a.c
for compiler in gcc clang; do
    $compiler -O1 -g -c a.c -o "seeds/$compiler.o"
    objcopy --change-section-address .text=0x400000 "seeds/$compiler.o"
    $compiler -O1 -nostdlib -static -Wl,-e,f,-n,--build-id=none a.c -o "seeds/$compiler.linked"
    objcopy -O binary -j .eh_frame "seeds/$compiler.linked" "seeds/$compiler.frames"
done
cd "$source"
clang -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
    "-DSWV_ARCH=$arch" -I. -Iinclude -ffunction-sections -Wl,--gc-sections -o "$work/fuzz" \
    tests/jitreg/import/fuzz.c jitreg/import/fde.c jitreg/import/frames.c \
    jitreg/import/gdb_image.c jitreg/guard.c jitreg/lookup.c jitreg/reclaim.c jitreg/tree.c \
    symbols/jit_object.c cfi/eh_frame.c cfi/program.c cfi/rule.c
cd "$work"
./fuzz -seed=1 -runs="$runs" -max_len=4096 -timeout=20 -verbosity=0 -print_final_stats=1 seeds
