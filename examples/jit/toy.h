/*
 * Toy: a stack-machine language with an interpreter and a JIT. A function takes one integer and
 * returns one. It can use only functions defined before it.
 *
 *     def square  x x *  end
 *     def main    x sum:square  end
 *
 * A word is a number, x (the argument), + - *, a function to call, or c_function:function, which
 * calls C through libffi and hands it the function as a callback.
 */
#ifndef TOY_H
#define TOY_H

#include <ffi.h>
#include <stddef.h>
#include <stdint.h>

#include <stackweave/code.h>

#define TOY_MAX_FUNCTIONS 32 /* so also the deepest that calls can nest */
#define TOY_MAX_OPS 64       /* in a function, inlined ones included */
#define TOY_MAX_SLOTS 32     /* values on a function's stack, likewise */

typedef int64_t toy_callback(int64_t x);

/* A C function that scripts can call. */
struct toy_native {
    const char *name;
    int64_t (*function)(toy_callback *callback, int64_t x);
};

struct toy_op {
    enum {
        TOY_NUMBER,
        TOY_ARGUMENT,
        TOY_ADD,
        TOY_SUBTRACT,
        TOY_MULTIPLY,
        TOY_CALL,
        TOY_FOREIGN,
        TOY_RETURN
    } code;
    int32_t line;
    int64_t number;
    struct toy_function *function;
    const struct toy_native *native;
};

struct toy_function {
    struct toy *toy;
    const char *name;
    int32_t line;
    struct toy_op ops[TOY_MAX_OPS];
    int op_count, slot_count;

    ffi_closure *closure;
    toy_callback *callback; /* the closure's code */

    toy_callback *compiled; /* or NULL */
    swv_code *registration;
    int calls;   /* since it was last compiled or freed */
    int running; /* calls of the compiled code that have not returned */
};

struct toy {
    const char *source;
    char *text;
    int hot;          /* calls after which a function is compiled; 0 for never */
    int lifetime;     /* and after which its code is freed again; 0 for never */
    uint32_t publish; /* SWV_PUBLISH_* */
    struct toy_function functions[TOY_MAX_FUNCTIONS];
    int function_count;
};

/* A VM frame of the interpreter. Its slot 0 is the argument. */
struct toy_frame {
    const struct toy_function *function;
    const struct toy_op *op;
    int64_t *top;
    int64_t slots[TOY_MAX_SLOTS];
};

/* What one call of toy_interpret keeps where a signal handler can find it. */
struct toy_run {
    struct toy_frame *volatile first, *volatile last;
    volatile uintptr_t seal;
};

/* What the compiler makes of a function. */
struct toy_code {
    uint8_t *bytes;
    uint32_t length, frame_size, body_offset, return_offset;
    swv_code_line lines[TOY_MAX_OPS];
    swv_code_inline inlined[TOY_MAX_OPS];
    uint32_t line_count, inlined_count;
};

/* parse.c. natives ends with a NULL name. On an error, toy_load says why and returns NULL. */
struct toy *toy_load(const char *source, const char *text, const struct toy_native *natives);
struct toy_function *toy_find(struct toy *toy, const char *name);
void toy_close(struct toy *toy);

/* interpret.c */
int64_t toy_call(struct toy_function *function, int64_t x);
int64_t toy_interpret(const struct toy_function *function, int64_t x);

/* foreign.c */
bool toy_make_callback(struct toy_function *function);
int64_t toy_call_foreign(const struct toy_op *op, int64_t x);

/* compile.c. A function that cannot be compiled stays interpreted. */
void toy_compile(struct toy_function *function);
void toy_discard(struct toy_function *function);

/* emit.c, one for each architecture. Slots lie in a frame of fixed size, addressed from sp. */
void toy_emit_enter(struct toy_code *code);
void toy_emit_number(struct toy_code *code, int slot, int64_t number);
void toy_emit_copy(struct toy_code *code, int slot, int from);
void toy_emit_arithmetic(struct toy_code *code, int slot, int operation); /* with slot + 1 */
void toy_emit_call(struct toy_code *code, int slot, uintptr_t helper, const void *first_argument);
void toy_emit_leave(struct toy_code *code, int slot);

/* weave.c: all that stackweave is told. */
int toy_weave_interpreter(void);
int toy_weave_code(struct toy_function *function, const struct toy_code *code);
void toy_unweave_code(struct toy_function *function);

#endif
