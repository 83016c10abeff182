/* What calibration learns about one build of LuaJIT. */
#ifndef SWV_HOSTS_LUA_JIT_BUILD_H
#define SWV_HOSTS_LUA_JIT_BUILD_H

#include "hosts/lua/resizers.h"

/*
 * A "span" is a stretch of the interpreter's hand-written code in which its native frame, the C
 * frame, is read in one way.
 */
enum lj_span_kind {
    LJ_SPAN_BODY,       /* a whole C frame, as the module's unwind data says */
    LJ_SPAN_RETURNING,  /* as BODY; results are moving, and the caller's base is in rbx */
    LJ_SPAN_CALLING,    /* as BODY; the innermost whole frame's base is in another register */
    LJ_SPAN_LINKED,     /* as BODY; the frame is not whole, and its link is in the pc's register */
    LJ_SPAN_BUILTIN,    /* as BODY; a built-in function, which may be storing its results */
    LJ_SPAN_RETURNED,   /* as BODY; only the base saved in the thread is valid */
    LJ_SPAN_SHIFTED,    /* a whole C frame, with something pushed below it */
    LJ_SPAN_PARTIAL,    /* a C frame that is being made or removed */
    LJ_SPAN_LEAF,       /* a helper with no frame */
    LJ_SPAN_EXIT,       /* the handler of trace exits, still on the trace's stack */
    LJ_SPAN_EXIT_DIRECT /* from a trace straight to the interpreter, on the trace's stack */
};

/* A span lasts up to the start of the next. */
struct lj_span {
    uint16_t offset; /* from the interpreter's start */
    uint8_t kind;
    uint8_t cfa_offset; /* from sp, for SHIFTED, PARTIAL and LEAF; aarch64/code.h has more uses */
};

struct lj_extent {
    uint32_t start, length; /* as addresses in the module's file */
};

/* The record of a snapshot has changed twice. */
enum lj_snapshot_form {
    LJ_SNAPSHOTS_PLACED,   /* it has its place in the trace's code */
    LJ_SNAPSHOTS_UNPLACED, /* before 2021 it had none */
    LJ_SNAPSHOTS_SHORT,    /* before 2019 it also counted entries in 16 bits */
    LJ_SNAPSHOT_FORMS
};

#define LJ_MAX_SPANS 96
#define LJ_API_ENTRIES 4

struct lj_build {
    uint32_t span_count;
    struct lj_extent module, interpreter, ffi_call;
    struct lj_extent api_entries[LJ_API_ENTRIES]; /* lua_pcall and its like */
    uint32_t exit_handler, callback_entry;        /* 0 in a build that has none */
    struct swvi_resizers resizers;

    /* Offsets from the global state. `traces` is 0 in a build with no JIT compiler. */
    uint32_t dispatch, vmstate, registry, current_thread, jit_base, traces;
    uint32_t exited_trace, exit_number; /* what the handler of trace exits notes */
    uint32_t exit_noted;                /* the address in that handler from which it has */
    uint32_t exit_stubs; /* the list of their groups; needed only without LJ_SNAPSHOTS_PLACED */
    bool has_usual_ir;   /* the compiler numbers its operations as stretch.c expects */
    bool has_old_ir;     /* it does so once they are renumbered, being from before 2020 */
    uint8_t snapshot_form;
    bool is_narrow;      /* see narrow.h */
    uint8_t string_size; /* of a string's header */

    struct lj_span spans[LJ_MAX_SPANS];

    /* Names of built-in functions, each ended by a NUL, and where each one's begins, by its id. */
    uint16_t name_at[256];
    char names[2944];
};

/* A build as it is loaded: the shape that a struct swvi_instance has for this host. */
struct __attribute__((may_alias)) lj_vm {
    uintptr_t bias;
    struct lj_build build;
};

enum lj_role {
    LJ_ROLE_INTERPRETER = 1,
    LJ_ROLE_FFI_CALL,
    LJ_ROLE_API_ENTRY
};

static inline bool lj_within(const struct lj_vm *vm, struct lj_extent extent, uintptr_t address)
{
    return address - vm->bias - extent.start < extent.length;
}

#endif
