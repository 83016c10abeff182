/* What the walk knows of machine code. Each architecture has its own isa.h and isa.c. */
#ifndef SWV_NATIVE_ISA_H
#define SWV_NATIVE_ISA_H

#include "native/cache.h"

#include ARCH_HEADER(native, isa.h)

/* Readable bytes around a pc: those from at - before up to at + after. */
struct swvi_code_view {
    const uint8_t *at;
    size_t before, after;
    uintptr_t pc; /* the address that `at` stands for */
};

/* Where a call or a jump goes. */
struct swvi_branch {
    enum {
        BRANCH_NONE,
        BRANCH_DIRECT,
        BRANCH_SLOT,
        BRANCH_REGISTER,
        BRANCH_UNKNOWN
    } kind;
    uintptr_t operand; /* the target, the address of a pointer to it, or a register */
};

/* The call that ends at pc, if any. */
struct swvi_branch swvi_isa_call_before(struct swvi_code_view code);

/* The jump of a stub that begins at pc and does nothing else, such as a PLT entry. */
struct swvi_branch swvi_isa_stub(struct swvi_code_view code);

/* Whether pc is in the trampoline to which a signal handler returns. */
bool swvi_isa_is_sigreturn(struct swvi_code_view code);

/* Whether pc is where the function given to makecontext or make_fcontext returns to. */
bool swvi_isa_is_fiber_root(struct swvi_code_view code);

/*
 * Whether the frame is switching stacks in a way that its rule does not show: in swapcontext, or as
 * the C++ runtime jumps to a catch block. `code` covers the function and a few bytes before it.
 */
bool swvi_isa_is_switching(struct swvi_code_view code, const struct swvi_rule *rule,
                           bool interrupted);

/* Corrects a rule that the C library or a compiler is known to get wrong. */
void swvi_isa_correct_rule(struct swvi_code_view code, struct swvi_rule *rule);

/* The rule of a PLT entry that was interrupted, where the linker writes none. */
bool swvi_isa_stub_rule(struct swvi_code_view code, struct swvi_rule *rule);

/*
 * What the instructions around pc suggest about a function that has no unwind data. A frame record
 * is the pair of a saved fp and a return address, to which fp usually points.
 */
enum swvi_shape {
    SHAPE_UNKNOWN,
    SHAPE_FRAMED,    /* it has a frame, with a record or without */
    SHAPE_FRAMELESS, /* the return address is where the call left it */
    SHAPE_PUSHED_FP, /* a frame record is at sp, but fp does not point to it yet */
    SHAPE_RECORD,    /* fp points to its frame record */
    SHAPE_OTHER      /* it has a frame, and no record */
};

/* fp_height is fp - sp, or NULL if that is not known. */
enum swvi_shape swvi_isa_shape(struct swvi_code_view code, const intptr_t *fp_height);

/* Whether the code after pc makes a frame record, and has not returned by the end of the view. */
bool swvi_isa_ends_in_record(struct swvi_code_view code);

/* Whether a function that begins at pc has made a frame by the time it is `distance` bytes in. */
bool swvi_isa_opens_frame(struct swvi_code_view code, size_t distance);

#endif
