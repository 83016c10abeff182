/* The layout of perf's jitdump files: a header, and then records. */
#ifndef SWV_JITREG_JITDUMP_H
#define SWV_JITREG_JITDUMP_H

#include <inttypes.h>

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_NAME "jit-%" PRIu32 ".dump"

struct dump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

enum {
    DUMP_TIMES_ARE_CYCLES = 1 /* a flag of the header */
};

struct dump_record {
    uint32_t type, size;
    uint64_t time;
};

enum {
    DUMP_CODE = 0,
    DUMP_MOVE = 1,
    DUMP_LINES = 2, /* this and DUMP_UNWIND come before the code that they describe */
    DUMP_UNWIND = 4
};

/* The name and the code follow. */
struct dump_code {
    struct dump_record record;
    uint32_t pid, tid;
    uint64_t mapped_at, address, length, index;
};

struct dump_move {
    struct dump_record record;
    uint32_t pid, tid;
    uint64_t mapped_at, old_address, address, length, index;
};

/* `count` of struct dump_line follow. */
struct dump_lines {
    struct dump_record record;
    uint64_t address, count;
};

/* The source's name follows. */
struct dump_line {
    uint64_t address;
    int32_t line, discriminator;
};

/* `size` bytes follow: an .eh_frame, and then an .eh_frame_hdr. */
struct dump_unwind {
    struct dump_record record;
    uint64_t size, index_size, mapped_size;
};

#endif
