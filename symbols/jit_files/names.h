/*
 * What perf maps and jitdumps say of one process image's generated code. A jitdump says when each
 * piece was made. A perf map does not, so where it gives an address several names, all that is
 * known is that the last one holds once it has been written. Times are on CLOCK_MONOTONIC.
 */
#ifndef SWV_SYMBOLS_JIT_FILES_NAMES_H
#define SWV_SYMBOLS_JIT_FILES_NAMES_H

#include <stackweave/symbols.h>

#include "symbols/generated.h"

/* A larger size is damage, and would contest the names of all the code that it covers. */
#define MAX_CODE_SIZE (UINT64_C(1) << 30)

struct swvi_jit_line {
    uint64_t offset; /* from the start of the code */
    const char *source;
    int32_t line;
};

/* One piece of code as a file describes it. It and all that it points to are in the pool. */
struct swvi_jit_code {
    const char *name;
    const struct swvi_jit_line *lines; /* by rising offset */
    size_t line_count;
};

/* When a description that has no time of its own came into its file. */
struct swvi_arrival {
    uint64_t absent_ns;  /* it was not there yet; 0 if it was never seen to be missing */
    uint64_t present_ns; /* it was there */
};

struct swvi_jit_names {
    struct pool pool;
    struct swvi_generated timed;
    span_list untimed;
    struct table late_arrivals; /* by present_ns: those that describe code which had already run */
    bool is_indexed;
};

void swvi_jit_names_init(struct swvi_jit_names *names);
void swvi_jit_names_free(struct swvi_jit_names *names);

/* A new piece with this name, which need not end in a NUL. NULL if the name is empty. */
struct swvi_jit_code *swvi_jit_code_new(struct swvi_jit_names *names, const char *name,
                                        size_t length);

/* Both pass over NULL, and a range that no JIT could have made. Add untimed code oldest first. */
void swvi_jit_names_add_timed(struct swvi_jit_names *names, struct swvi_jit_code *code,
                              uint64_t start, uint64_t size, uint64_t from_ns);
void swvi_jit_names_add_untimed(struct swvi_jit_names *names, struct swvi_jit_code *code,
                                uint64_t start, uint64_t size, struct swvi_arrival arrival);

/*
 * Says that code at this address ran at this time. If its line was still missing then, the JIT does
 * not write ahead, and all lines that arrived with that one are in doubt until they were there.
 */
void swvi_jit_names_note_run(struct swvi_jit_names *names, uintptr_t address, uint64_t time_ns);

struct swvi_jit_answer {
    const char *name; /* NULL if none is known to hold. The texts belong to the names */
    const char *source;
    int32_t line;
    uint64_t until_ns;   /* the first later time at which the answer may differ, or FOREVER */
    bool is_described;   /* a file speaks of the address, if perhaps for another time */
    bool is_contested;   /* it has several names, and nothing says which held at this time */
    bool is_from_later;  /* the name was written after this time, perhaps for later code */
    uint64_t certain_ns; /* from when a name that has no time is known to hold; else 0 */
};

struct swvi_jit_answer swvi_jit_names_find(struct swvi_jit_names *names, uintptr_t address,
                                           uint64_t time_ns);

/* The address by which a frame is looked up: a return address may lie past its function's end. */
static inline uintptr_t swvi_code_address(const swv_source_frame *frame)
{
    return frame->flags & SWV_FRAME_EXACT_PC ? frame->pc : frame->pc - 1;
}

/* The frame with the answer's name and line, if it has a name. */
swv_source_frame swvi_jit_answer_apply(const struct swvi_jit_answer *answer,
                                       swv_source_frame frame);

#endif
