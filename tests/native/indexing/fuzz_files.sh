#!/bin/sh
# fuzz_files.sh SOURCE_DIR ARCH RUNS: fuzzes the readers of files, from small libraries of each kind.
set -eu
source=$1 arch=$2 runs=$3
here=$source/tests/native/indexing
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/seeds"
cd "$work/seeds"

build() {
    gcc -O2 -g1 -fPIC -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro,--build-id \
        "$here/subject.c" "$@"
}
build -fno-asynchronous-unwind-tables -o plain
objcopy --dump-section .debug_frame=frames plain
objcopy --compress-debug-sections=zlib-gabi plain packed
objcopy --compress-debug-sections=zlib-gnu plain old-packed
objcopy --dump-section .zdebug_frame=../section old-packed ../copy
tail -c +13 ../section >stream
objcopy --compress-debug-sections=zstd plain zstd-packed
head -c 4096 "$here/test_tables.c" | zstd -19 >text.zst
zstd <frames >frames.zst
objcopy -g --add-gnu-debuglink=packed plain linked
for style in gnu sysv; do
    build -s -Wl,--hash-style=$style -o $style
    # With zeros for e_shoff and e_shnum, it has no sections.
    head -c 8 /dev/zero | dd of=$style bs=1 seek=40 conv=notrunc status=none
    head -c 4 /dev/zero | dd of=$style bs=1 seek=60 conv=notrunc status=none
done

cd "$source"
clang -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
    "-DSWV_ARCH=$arch" -I. -Iinclude -o "$work/fuzz" "$here/fuzz_files.c" base/inflate.c \
    base/notes.c base/unzstd.c cfi/eh_frame.c cfi/index.c cfi/program.c \
    native/indexing/debug_frame.c \
    base/elf_file.c base/debug_file.c cli/unwind_survey.c symbols/image.c symbols/sectionless.c \
    "symbols/$arch/branch.c" -ldw -lelf
cd "$work"
./fuzz -seed=1 -runs="$runs" -max_len=12000 -timeout=20 -verbosity=0 -print_final_stats=1 seeds
