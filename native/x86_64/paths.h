/*
 * Following every path through some code, depth first, on the machine of machine.h. Calls are
 * stepped over. Signal-safe.
 */
#ifndef SWV_NATIVE_X86_64_PATHS_H
#define SWV_NATIVE_X86_64_PATHS_H

#include "native/x86_64/machine.h"
#include "native/x86_64/search.h"

#define MAX_PENDING 96
#define MAX_FAR_JUMPS 64
#define MAX_VISITS 512
#define WINDOW_BYTES 256
#define MAX_WINDOWS 1024

struct swvi_path {
    uintptr_t pc;
    struct swvi_state state;
    struct swvi_value aligned;     /* sp at the last call, or unknown */
    uint16_t calls;                /* those stepped over, and the one that the frame is in */
    uintptr_t far_low, far_high;   /* the code that its far jumps have passed, or 0 */
    int32_t returns[LISTED_CALLS]; /* where the first of them return to, counted from the start */
    bool pushes_arguments;         /* one of its calls has sp lower than an earlier one */
    bool took_default;             /* it may have taken the default case of a switch */
    bool has_branched;             /* it is not the only way on from the start */
    bool has_popped;               /* a callee-saved register, since the last call or branch */
};

struct swvi_paths {
    struct swvi_decoder_memory decoder;
    struct swvi_cursor *cursor;
    struct swvi_footprint *footprint;
    uint32_t conventions;
    unsigned budget; /* of instructions */
    uintptr_t start;
    uintptr_t goal; /* a pc to report, or 0 */
    atomic_flag is_busy;
    bool in_module;
    bool shortens;  /* a path may go where another has been, if it has fewer calls behind it */
    bool has_ended; /* the present path has */
    bool has_gaps;  /* some path was given up, or went where it cannot be followed */
    bool sp_loops;  /* a loop moves sp, so no path's count of it can be trusted */
    struct swvi_path path;
    struct swvi_instruction instruction; /* the last that was followed */

    unsigned followed; /* instructions */
    unsigned pending_count, far_count, visit_count;
    uintptr_t window_start;
    size_t window_size;
    uint8_t window[WINDOW_BYTES];
    unsigned window_count;
    uint64_t window_hash; /* of all that were read */
    struct swvi_stretch windows[MAX_WINDOWS];
    struct swvi_path pending[MAX_PENDING], far[MAX_FAR_JUMPS];
    struct swvi_visit {
        uintptr_t pc;
        struct swvi_value sp;
        uint16_t calls;
    } visits[MAX_VISITS];
    struct swvi_machine machine;
};

/* What the present path has just done. */
enum swvi_event {
    EVENT_NONE_LEFT,
    EVENT_RETURN,        /* this ends the path */
    EVENT_INDIRECT_JUMP, /* and so does this */
    EVENT_FP_WRITTEN,
    EVENT_GOAL
};

/* Claims work memory, with one path at pc. NULL if all of it is in use. */
struct swvi_paths *swvi_paths_begin(struct swvi_cursor *cursor, uintptr_t pc, uint32_t conventions,
                                    struct swvi_footprint *footprint);
void swvi_paths_end(struct swvi_paths *paths);

enum swvi_event swvi_paths_next(struct swvi_paths *paths);

/* Whether the present path has jumped, in a module, past the start of a function. */
bool swvi_paths_leaps(struct swvi_paths *paths);

/* Whether the code is still as the paths read it. Only for paths that have ended. */
bool swvi_paths_read_same(struct swvi_paths *paths);

/* Changes the present path as a call does by the time it returns. */
void swvi_paths_step_over_call(struct swvi_paths *paths);

/* Whether sp differs by a multiple of 16 from what it was at the path's last call. */
bool swvi_paths_keep_alignment(const struct swvi_paths *paths, struct swvi_value sp);

#endif
