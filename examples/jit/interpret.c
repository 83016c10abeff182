/* The interpreter, and the choice between it and compiled code. */
#include <stdatomic.h>

#include <stackweave/interpreter.h>

#include "toy.h"

/* Counts a call, compiles or frees the function when its time has come, and says how it runs. */
static bool runs_compiled(struct toy_function *function)
{
    int limit = function->compiled ? function->toy->lifetime : function->toy->hot;
    if (limit && !function->running && ++function->calls >= limit) {
        function->calls = 0;
        if (function->compiled)
            toy_discard(function);
        else
            toy_compile(function);
    }
    return function->compiled;
}

static int64_t run_compiled(struct toy_function *function, int64_t x)
{
    function->running++;
    int64_t result = function->compiled(x);
    function->running--;
    return result;
}

int64_t toy_call(struct toy_function *function, int64_t x)
{
    return runs_compiled(function) ? run_compiled(function, x) : toy_interpret(function, x);
}

/* A handler may look at any moment, so the frame is filled in before it becomes the last. */
static void push_frame(struct toy_run *run, struct toy_frame *frame,
                       const struct toy_function *function, int64_t x)
{
    frame->function = function;
    frame->op = function->ops;
    frame->top = frame->slots;
    frame->slots[0] = x;
    atomic_signal_fence(memory_order_release);
    run->last = frame;
}

static int64_t calculate(int operation, uint64_t a, uint64_t b)
{
    return (int64_t)(operation == TOY_ADD ? a + b : operation == TOY_SUBTRACT ? a - b : a * b);
}

/* With no function, returns the offset of `run` from the CFA, which only the compiler knows. */
SWV_INTERPRETER_FUNCTION int64_t toy_interpret(const struct toy_function *function, int64_t x)
{
    struct toy_frame frames[TOY_MAX_FUNCTIONS];
    struct toy_run run = {.first = frames};
    if (!function)
        return (int64_t)((uintptr_t)&run - SWV_CFA());
    push_frame(&run, frames, function, x);
    run.seal = SWV_SEAL(SWV_CFA());
    for (;;) {
        struct toy_frame *frame = run.last;
        const struct toy_op *op = frame->op;
        if (op->code <= TOY_ARGUMENT) {
            *++frame->top = op->code == TOY_NUMBER ? op->number : frame->slots[0];
        } else if (op->code <= TOY_MULTIPLY) {
            frame->top--;
            *frame->top = calculate(op->code, (uint64_t)frame->top[0], (uint64_t)frame->top[1]);
        } else if (op->code == TOY_FOREIGN) {
            *frame->top = toy_call_foreign(op, *frame->top);
        } else if (op->code == TOY_CALL && runs_compiled(op->function)) {
            *frame->top = run_compiled(op->function, *frame->top);
        } else if (op->code == TOY_CALL) {
            push_frame(&run, frame + 1, op->function, *frame->top);
            continue;
        } else if (frame != frames) {
            *frame[-1].top = *frame->top;
            run.last = --frame;
        } else {
            run.seal = 0;
            return *frame->top;
        }
        frame->op++;
    }
}
