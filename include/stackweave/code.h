/* Registering generated code, so that it unwinds, weaves and has names. */
#ifndef STACKWEAVE_CODE_H
#define STACKWEAVE_CODE_H

#include <stackweave/capture.h>

SWV_BEGIN_DECLS

/* For swv_saved_reg's `in_reg`, where the value is not kept anywhere. */
enum {
    SWV_SAVED_IS_CFA = 0x100, /* the value is CFA + offset itself */
    SWV_SAVED_LOST            /* it is not known; a caller whose rule needs it ends the walk */
};

/* Where the caller's value of a register is kept. */
typedef struct swv_saved_reg {
    uint16_t reg;    /* enum swv_reg; SWV_REG_NONE ends the list */
    uint16_t in_reg; /* the register that holds the value, SWV_SAVED_*, or SWV_REG_NONE */
    int32_t offset;  /* with SWV_REG_NONE, the value is in memory at CFA + offset */
} swv_saved_reg;

enum {
    SWV_ROW_CFA_LOADED = 1 << 0, /* CFA = *(cfa_reg + cfa_offset) + cfa_addend */
    SWV_ROW_ROOT = 1 << 1,       /* the frame has no caller: a fiber begins here */
    SWV_ROW_SWITCHING = 1 << 2,  /* the caller cannot be found: end with SWV_END_SWITCHING */
    /*
     * From a VM's callback, in a SWV_RANGE_OVERRIDE range: the row follows from the pc and from
     * whether the frame was interrupted. It then counts as its module's unwind data, and is cached.
     */
    SWV_ROW_CACHEABLE = 1 << 3,
    /*
     * From a callback: the row may skip the frame's caller, but leads to no false frame. The frame
     * gets SWV_FRAME_APPROXIMATE, and the stack SWV_STACK_VM_TRIMMED. swv_unwind and swv_backtrace
     * have no such marks, so they end there.
     */
    SWV_ROW_DOUBTFUL = 1 << 4
};

#define SWV_ROW_MAX_SAVED 12

/*
 * The frame's layout from code_offset up to the next row. The CFA is the stack pointer as it was
 * before the call. With the other fields zero, the return address is where a call leaves it
 * (CFA - 8; x30 on aarch64) and other registers are unchanged.
 */
typedef struct swv_layout_row {
    uint32_t code_offset;
    uint32_t cfa_reg; /* CFA = cfa_reg + cfa_offset */
    int32_t cfa_offset;
    int32_t cfa_addend;
    uint32_t flags; /* SWV_ROW_* */
    swv_saved_reg saved[SWV_ROW_MAX_SAVED];
    uint32_t reserved[3];
} swv_layout_row;

/*
 * Gives the layout of the frame that the walk has reached. It runs in the handler, under the rules
 * in vm.h. That frame is swv_walk_frame(walk, index), and has no cfa yet. Frames further in cannot
 * be read, except for the registers of the interrupted one (SWV_WALK_INTERRUPTED). Fill *row, which
 * is zeroed, and return true; or return false to decline. It is asked each time, unless
 * the row says SWV_ROW_CACHEABLE.
 */
typedef bool swv_layout_fn(swv_walk *walk, int index, swv_layout_row *row, void *user);

/* From code_offset up to the next entry, the code is running this line. */
typedef struct swv_code_line {
    uint32_t code_offset;
    int32_t line; /* 0 if unknown */
    /* 1 + the index in the desc's `inlined` of the call that the line is in; or 0. */
    uint32_t inlined;
    uint32_t reserved[3];
} swv_code_line;

/* A call that was compiled into its caller. */
typedef struct swv_code_inline {
    const char *name;
    const char *source; /* NULL for the same as the code's */
    int32_t first_line; /* where the callee is defined */
    int32_t call_line;  /* where its caller calls it */
    uint32_t caller;    /* numbered as in swv_code_line; it must stand earlier in the table */
    uint32_t reserved[3];
    uint64_t definition; /* as in swv_vm_frame */
} swv_code_inline;

/* Ready-made layouts, for code that saves no other register. */
enum swv_shape {
    SWV_SHAPE_NONE = 0,
    SWV_SHAPE_LEAF,          /* leaves sp and the return address alone */
    SWV_SHAPE_FRAME_POINTER, /* push rbp; mov rbp, rsp, or stp x29, x30, [sp, #-16]!; mov x29, sp */
    SWV_SHAPE_FIXED          /* sub rsp, frame_size, or stp x29, x30, [sp, #-frame_size]! */
};

/* Other tools that a registration can tell. */
enum {
    SWV_PUBLISH_PERF_MAP = 1 << 0, /* /tmp/perf-PID.map */
    SWV_PUBLISH_JITDUMP = 1 << 1,  /* jit-PID.dump in $JITDUMPDIR or /tmp, for perf inject */
    SWV_PUBLISH_GDB = 1 << 2,      /* GDB's JIT interface */
    SWV_PUBLISH_LIBGCC = 1 << 3,   /* libgcc and LLVM's libunwind: backtrace(3), exceptions */
    SWV_PUBLISH_LIBUNWIND = 1 << 4 /* libunwind's dynamic tables */
};

typedef struct swv_code_desc {
    size_t size;
    const void *start;
    size_t length; /* under 2 GiB */
    const char *name;

    /* The layout: rows, eh_frame or a shape, and a callback for offsets that they leave out. */
    const swv_layout_row *rows; /* by rising code_offset */
    size_t row_count;
    const void *eh_frame; /* a section with at least one FDE for this code; others are ignored */
    size_t eh_frame_size;
    const void *eh_frame_address; /* where its pc-relative pointers count from, if elsewhere */
    swv_layout_fn *layout;
    void *user;
    /*
     * For a shape: the offset of each ret, in rising order. Each must directly follow the
     * instruction that removes the frame.
     */
    const uint32_t *returns;
    size_t return_count;
    uint32_t shape; /* enum swv_shape */
    uint32_t frame_size;
    uint32_t body_offset; /* just past the shape's instructions */

    uint32_t publish; /* SWV_PUBLISH_*; the code must be readable for JITDUMP */

    const char *source;
    int32_t first_line;
    uint32_t tier;              /* the host's own number, up to 255 */
    const swv_code_line *lines; /* by rising code_offset */
    size_t line_count;
    const swv_code_inline *inlined;
    size_t inlined_count;
    uint64_t definition; /* as in swv_vm_frame: give the same in every tier, or 0 in all */
} swv_code_desc;

typedef struct swv_code swv_code;

/*
 * Registers code before it first runs, copying desc's tables and texts. Code inside a loaded module
 * overrides the module's own unwind data. out may be NULL if the code stays for good. An error
 * changes nothing:
 *
 *   -EINVAL      an empty range, a NULL table, two layouts, half a shape, no such register, or
 *                publishing to an unwinder with only a callback for a layout
 *   -EEXIST      it overlaps registered code
 *   -EILSEQ      rows, returns or lines are not in rising order
 *   -ERANGE      an offset, an index into inlined, the tier or the length is out of range
 *   -EBADMSG     eh_frame is malformed, or has no FDE for the code
 *   -EOPNOTSUPP  an unknown flag or a nonzero reserved field; -E2BIG, an unknown field
 *   -ENOMEM
 *   -EDEADLK     this thread is inside a capture, or a registration that a handler interrupted
 *   -EFAULT      the code is to go into a jitdump, and cannot be read
 *   -ELIBACC     the library to publish to is not installed, or this build has none
 *
 * or why a file for perf could not be written, -EFBIG at RLIMIT_FSIZE included.
 */
SWV_API int swv_code_register(const swv_code_desc *desc, swv_code **out);

/*
 * Removes the code and frees the handle; the host may then free the code itself. It needs no
 * memory, and waits for captures on other threads only if the code has a callback. Returns 0 or
 * -EDEADLK.
 */
SWV_API int swv_code_unregister(swv_code *code);

SWV_END_DECLS

#endif
