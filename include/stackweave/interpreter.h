/*
 * Interpreter frames by declaration. Each call of the interpreter function runs some VM frames.
 * The host says where that call keeps the first and the last of them, or of the fibers that hold
 * them, and how a VM frame leads to its caller, its name and its line. Hosts that do not fit use
 * vm.h.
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

/* Keeps a function of `natives` on the stack for as long as its work lasts. */
#ifdef __clang__
#define SWV_OWN_FRAME __attribute__((noinline, disable_tail_calls))
#else
#define SWV_OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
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
 * SWV_CFA for other languages; 0 if the caller has no unwind data. It unwinds, so call it once and
 * keep the distance to a local variable, which is the same in every call. Signal-safe.
 */
SWV_API uintptr_t swv_cfa(void);

/* SWV_SEAL for other languages. The formula is fixed, so they may also copy it. Signal-safe. */
SWV_API uintptr_t swv_seal(uintptr_t cfa);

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
    SWV_INTERPRETER_NAME_IN_PLACE = 1 << 0,   /* the field is the text, not a pointer to it */
    SWV_INTERPRETER_SOURCE_IN_PLACE = 1 << 1, /* likewise */
    SWV_INTERPRETER_FRAMES_IN_PLACE = 1 << 2, /* the field is the array, not a pointer to it */
    SWV_INTERPRETER_FOLD = 1 << 3,            /* its own native frames are SWV_FRAME_VM_INTERNAL */
    /*
     * A call is sealed for as long as it runs any VM frame. One that is not is starting, ending or
     * forwarding a call to C, so nothing is missing and the stack is not marked.
     */
    SWV_INTERPRETER_EXACT_SEAL = 1 << 4,
    /* Whatever the interpreter function calls is a built-in function, unless it is in `natives`. */
    SWV_INTERPRETER_CALLS_BUILTINS = 1 << 5
};

/* What one of `natives` is to the VM: plumbing, one of the other three, or both. */
enum {
    SWV_ROLE_PLUMBING = 1 << 0,  /* it only passes calls on: SWV_FRAME_VM_INTERNAL */
    SWV_ROLE_BUILTIN = 1 << 1,   /* it is, or calls, built-in functions: SWV_ACTIVITY_NATIVE */
    SWV_ROLE_COLLECTOR = 1 << 2, /* SWV_ACTIVITY_GC */
    SWV_ROLE_COMPILER = 1 << 3   /* SWV_ACTIVITY_COMPILER */
};

/*
 * Completes *frame, which holds what the paths gave, from the VM frame at `address`: a line from a
 * table, say, or a counted string. A built-in function has SWV_KIND_NATIVE and no source. It runs
 * under the rules in vm.h. Returns false if it cannot be read, which marks the stack
 * SWV_STACK_VM_LOST.
 *
 * The texts are copied after it returns, so build them in swv_describing's `text`. One that is left
 * in a local variable is replaced by words that say so, and marks the stack likewise.
 */
typedef bool swv_describe_fn(swv_walk *walk, uintptr_t address, swv_vm_frame *frame, void *user);

/* More about the frame that is being described. Later versions may add fields at the end. */
typedef struct swv_description {
    char text[512];  /* room for a name and a source that the callback builds */
    uintptr_t fiber; /* that holds the frame, or 0 */
    int32_t index;   /* of the physical frame that runs it, or SWV_WALK_UNPLACED if none does */
    /* It is the last that this physical frame runs, so its position may be only in a register. */
    bool is_last;
    bool is_innermost; /* no frame of this interpreter stands further in */
} swv_description;

/* Only for the frame that a describe callback was given, and until that returns. Signal-safe. */
SWV_API swv_description *swv_describing(swv_vm_frame *frame);

typedef struct swv_interpreter_desc {
    size_t size;
    const char *name;
    const void *start; /* of the interpreter function */
    size_t length;     /* 0 for all of it, by its module's unwind data */

    /*
     * Points to the outermost VM frame that this call is running. If no call runs more than one,
     * leave out first, caller and stride.
     */
    swv_place first;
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

    /*
     * Other functions of the VM, each with SWV_ROLE_* as its role. A length of 0 means the whole
     * function and its cold part. With the interpreter's, the parts must fit in SWV_MAX_VM_RANGES.
     */
    const swv_vm_range *natives;
    size_t native_count;

    /*
     * A fiber is any object that holds a run of VM frames, such as a coroutine or a growing array.
     * If these paths from one are given, `last` points to the fiber that is running, and `first` to
     * the outermost that this call runs. A stack on which the parents do not lead from the one to
     * the other is marked SWV_STACK_VM_LOST.
     */
    swv_path parent;      /* a pointer to the fiber that resumed it, or NULL; optional */
    swv_path frames;      /* with stride: a pointer to its outermost frame */
    swv_path frame_count; /* with stride: int32_t; or else, */
    swv_path top;         /* a pointer to its innermost frame, or NULL. A list ends with NULL */
    /*
     * Only if C can call back into a fiber that is running, so that several calls share its frames.
     * Each word is a count of frames for an array, and the innermost of those frames for a list.
     */
    swv_place floor;   /* the frames that `first` had before this call */
    swv_place ceiling; /* the frames that `last` has while this call waits for C; otherwise 0 */
} swv_interpreter_desc;

typedef struct swv_interpreter swv_interpreter;

/*
 * Copies desc and its natives, and takes one of the SWV_MAX_VMS places. out may be NULL. The
 * interpreter function may make this call itself. Returns 0, -EINVAL (the places and paths are not
 * one of the sets above, a register is not callee-saved, or a role is not valid), -EOPNOTSUPP (an
 * unknown flag), -ENOENT (a length is 0 and no unwind data covers that start), -ENOMEM, or
 * swv_vm_register's error: -EEXIST if this function is registered already.
 */
SWV_API int swv_interpreter_register(const swv_interpreter_desc *desc, swv_interpreter **out);

/* As swv_vm_unregister. */
SWV_API int swv_interpreter_unregister(swv_interpreter *interpreter);

/*
 * Captures a coroutine that has no native stack: only the VM frames that a call with this first and
 * last would run. first may be NULL, to go on until a caller or a parent is NULL; a bare array has
 * no such end. The frames must not change meanwhile. Otherwise as swv_capture with
 * SWV_CAPTURE_STACKLESS. Signal-safe.
 */
SWV_API int swv_interpreter_capture(const swv_interpreter *interpreter, const void *first,
                                    const void *last, void *buffer, size_t buffer_size,
                                    const swv_stack **stack);

SWV_END_DECLS

#endif
