/*
 * Interpreter frames by declaration. Each call of the interpreter function runs some VM frames.
 * The host says where that call keeps the first and the last of them, and how a VM frame leads to
 * its caller, its name and its line. Hosts that do not fit use vm.h.
 *
 * VM frames are reached through the physical ones. So those beyond an early end of the native walk
 * are left out, and with SWV_UNWINDER_BACKTRACE the stack is marked SWV_STACK_VM_LOST.
 */
#ifndef STACKWEAVE_INTERPRETER_H
#define STACKWEAVE_INTERPRETER_H

#include <stackweave/vm.h>

SWV_BEGIN_DECLS

/* A word that the interpreter function keeps. All zero: there is none. */
typedef struct swv_place {
    uint32_t reg;       /* the callee-saved enum swv_reg that holds it, or SWV_REG_NONE */
    int32_t cfa_offset; /* with SWV_REG_NONE, it is in memory at CFA + cfa_offset */
} swv_place;

/* Keeps the interpreter function in one copy and one piece, with its locals in its own frame. */
#ifdef __clang__
#define SWV_INTERPRETER_FUNCTION __attribute__((noinline, no_sanitize("address")))
#else
#define SWV_INTERPRETER_FUNCTION \
    __attribute__((noipa, no_sanitize_address, optimize("no-reorder-blocks-and-partition")))
#endif

/* The calling function's CFA. Clang's __builtin_dwarf_cfa is something else. */
#if defined(__clang__) && defined(__x86_64__)
#define SWV_CFA() ((uintptr_t)__builtin_frame_address(0) + 16)
#elif defined(__clang__)
#define SWV_CFA() ((uintptr_t)__builtin_sponentry())
#else
#define SWV_CFA() ((uintptr_t)__builtin_dwarf_cfa())
#endif

/*
 * The seal is a word that tells a walk whether `first` and `last` are valid. This is its value
 * while they are; stale stack memory will not hold it by chance.
 */
#define SWV_SEAL(cfa) ((uintptr_t)(cfa) ^ (uintptr_t)0x5ea1ed0f5ac4ea7eU)

/*
 * The way from a VM frame to a field. {1, {a}} is the field at frame + a. {2, {a, b}} loads the
 * pointer at frame + a, and is the field at that pointer + b; and so on. All zero: there is no such
 * field.
 */
typedef struct swv_path {
    uint32_t count;
    int32_t offsets[3];
} swv_path;

enum {
    SWV_INTERPRETER_NAME_IN_PLACE = 1 << 0,  /* the field is the text, not a pointer to it */
    SWV_INTERPRETER_SOURCE_IN_PLACE = 1 << 1 /* likewise */
};

/*
 * Completes *frame, which holds what the paths gave, from the VM frame at `address`: a line from a
 * table, say, or a counted string. It runs under the rules in vm.h. Returns false if it cannot be
 * read, which marks the stack SWV_STACK_VM_LOST.
 */
typedef bool swv_describe_fn(swv_walk *walk, uintptr_t address, swv_vm_frame *frame, void *user);

typedef struct swv_interpreter_desc {
    size_t size;
    const char *name;
    const void *start; /* of the interpreter function */
    size_t length;     /* 0 for all of it, by its module's unwind data */

    swv_place first; /* points to the outermost VM frame that this call is running */
    /*
     * Points to the innermost VM frame, or is NULL if there is none. Update it only once the new
     * frame is filled in.
     */
    swv_place last;
    /*
     * A function written in C has stale slots in its prologue and epilogue. It stores SWV_SEAL here
     * once first and last are set, and clears it before it returns or is jumped out of. Without a
     * seal, first and last must be valid in all of start and length.
     */
    swv_place seal;

    swv_path caller; /* a pointer to the calling VM frame; or, for frames in an array, */
    int32_t stride;  /* a frame's address less its caller's */
    uint32_t flags;  /* SWV_INTERPRETER_* */

    swv_path function_name, source; /* const char *, ending in a NUL */
    swv_path line, first_line;      /* int32_t */
    swv_describe_fn *describe;      /* for what no path can reach; may be NULL */
    void *user;
} swv_interpreter_desc;

typedef struct swv_interpreter swv_interpreter;

/*
 * Copies desc, and takes one of the SWV_MAX_VMS places. out may be NULL. Returns 0, -EINVAL (first
 * or last is missing, not exactly one of caller and stride is given, or a register is not
 * callee-saved), -ENOENT (length is 0 and no unwind data covers start), -ENOMEM, or
 * swv_vm_register's error: -EEXIST if this function is registered already.
 */
SWV_API int swv_interpreter_register(const swv_interpreter_desc *desc, swv_interpreter **out);

/* As swv_vm_unregister. */
SWV_API int swv_interpreter_unregister(swv_interpreter *interpreter);

SWV_END_DECLS

#endif
