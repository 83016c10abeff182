/*
 * A "stretch" is the part of a trace from one snapshot to the next. Its machine code is made from
 * its own part of the IR, but nothing says which instruction is made from which. This reads from
 * the IR what kinds of work a stretch does. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_STRETCH_H
#define SWV_HOSTS_LUA_JIT_STRETCH_H

#include "hosts/lua/jit/traces.h"

enum lj_work {
    LJ_WORK_ANY = 1 << 0,  /* set for every stretch */
    LJ_WORK_SLOT = 1 << 1, /* loads or converts a variable */
    LJ_WORK_LOAD = 1 << 2, /* reads a table or an upvalue */
    /* The rest are done by calling a helper. */
    LJ_WORK_TEXT = 1 << 3,
    LJ_WORK_TABLE = 1 << 4,
    LJ_WORK_NEW_KEY = 1 << 5,
    LJ_WORK_BARRIER = 1 << 6,
    LJ_WORK_LENGTH = 1 << 7,
    LJ_WORK_MATH = 1 << 8,
    LJ_WORK_ORDER = 1 << 9,
    LJ_WORK_NEXT = 1 << 10,
    LJ_WORK_BUILTIN = 1 << 11, /* only a call of a built-in or C function does it */
    LJ_WORK_CDATA = 1 << 12,   /* boxes a C number or pointer */
    LJ_WORK_STRUCT = 1 << 13,  /* makes any other C object */
    LJ_WORK_OTHER = 1 << 14,   /* any instruction may do it, as when text is used as a number */

    LJ_WORK_ALLOCATES = LJ_WORK_TEXT | LJ_WORK_TABLE | LJ_WORK_CDATA | LJ_WORK_STRUCT,
    LJ_WORK_CALLS = LJ_WORK_OTHER * 2 - LJ_WORK_TEXT,
    LJ_WORK_ALL = LJ_WORK_OTHER * 2 - 1
};

/*
 * What a snapshot's pc means. Mostly it is the next instruction. But the snapshot for a comparison
 * or a numeric loop's test has the pc of the branch that the trace does *not* take.
 */
enum lj_meaning {
    LJ_PC_NEXT = 1,
    LJ_PC_UNTAKEN = 2,
    LJ_PC_EITHER = LJ_PC_NEXT | LJ_PC_UNTAKEN
};

struct lj_stretch {
    unsigned work;              /* enum lj_work */
    enum lj_meaning meaning;    /* of the snapshot that begins it */
    unsigned length, ffi_calls; /* counts of instructions */
    uintptr_t return_pc;        /* if it begins by returning from the frame that the trace ran in */
};

bool swvi_lj_read_stretch(const struct lj_reader *reader, const struct lj_trace *trace,
                          unsigned number, struct lj_stretch *stretch);

/* How a stretch begins and ends. If it has no guard, all of it is both before and after them. */
struct lj_margins {
    bool begins_with_comparison;
    bool calls_before_guards, calls_after_guards;
};

struct lj_margins swvi_lj_read_margins(const struct lj_reader *reader, const struct lj_trace *trace,
                                       unsigned number);

/* The functions that a trace loads from tables by constant keys, and then calls. */
struct lj_methods {
    unsigned count;
    struct lj_method {
        uintptr_t key;
        uintptr_t closure, code; /* for swvi_lj_read_function; both are 0 if it is not known */
        uint16_t load;           /* the latest load by this key */
        bool is_ambiguous;       /* the key leads to several functions */
    } at[32];
};

/* Returns whether any may be the metamethod of a table. */
bool swvi_lj_read_methods(const struct lj_reader *reader, const struct lj_trace *trace,
                          struct lj_methods *methods);

/* For calibration: whether a loop that joins strings has the opcodes that we expect. */
bool swvi_lj_has_usual_ir(const struct lj_reader *reader, const struct lj_trace *trace);

#endif
