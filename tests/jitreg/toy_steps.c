/* The sample JIT's woven stack at every instruction of one call through all of its tiers. */
#include <string.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "examples/jit/toy.h"
#include "tests/support/step.h"
#include "tests/support/test.h"

static const char program[] = "def leaf    x 1 +         end\n"
                              "def back    x leaf        end\n"
                              "def inlined x apply:back  end\n"
                              "def jitted  x inlined 2 * end\n"
                              "def middle  x jitted      end\n"
                              "def main    x middle      end\n";

static struct toy *toy;
static int64_t result;

static REAL_FRAME int64_t apply(toy_callback *callback, int64_t x)
{
    return callback(x);
}

static REAL_FRAME void enter(void *function)
{
    result = toy_call(function, 20);
}

/* The deepest stack, from the root, without the plumbing between these frames. */
static const struct landmark {
    const char *name;
    const void *function;
    int kind, line;
    uint32_t flags;
} chain[] = {
    {NULL, enter, SWV_KIND_NATIVE, 0, SWV_FRAME_PHYSICAL},
    {NULL, toy_interpret, SWV_KIND_NATIVE, 0, SWV_FRAME_PHYSICAL},
    {"main", NULL, SWV_KIND_INTERPRETED, 6, 0},
    {"middle", NULL, SWV_KIND_INTERPRETED, 5, 0},
    {"jitted", NULL, SWV_KIND_JIT, 4, SWV_FRAME_PHYSICAL},
    {"inlined", NULL, SWV_KIND_JIT, 3, SWV_FRAME_INLINED},
    {NULL, toy_call_foreign, SWV_KIND_NATIVE, 0, SWV_FRAME_PHYSICAL},
    {NULL, apply, SWV_KIND_NATIVE, 0, SWV_FRAME_PHYSICAL},
    {NULL, toy_interpret, SWV_KIND_NATIVE, 0, SWV_FRAME_PHYSICAL},
    {"back", NULL, SWV_KIND_INTERPRETED, 2, 0},
    {"leaf", NULL, SWV_KIND_INTERPRETED, 1, 0},
};

#define CHAIN_LENGTH ((int)ARRAY_LENGTH(chain))

static struct {
    int depth, deepest, wrong, in_closure;
} seen;

static bool is_landmark(const swv_frame *frame)
{
    for (int i = 0; i < CHAIN_LENGTH; i++)
        if (chain[i].function && frame->function_start == (uintptr_t)chain[i].function)
            return true;
    return frame->kind != SWV_KIND_NATIVE;
}

static bool matches(const swv_frame *frame, const struct landmark *mark)
{
    if (frame->kind != mark->kind ||
        (frame->flags & (SWV_FRAME_PHYSICAL | SWV_FRAME_INLINED)) != mark->flags)
        return false;
    if (mark->function)
        return frame->function_start == (uintptr_t)mark->function;
    /* A compiled prologue has no line. */
    return frame->name && strcmp(frame->name, mark->name) == 0 && frame->first_line == mark->line &&
           (frame->line == mark->line || (!frame->line && frame->pc - frame->function_start <= 7));
}

/* How much of the chain the stack is, or -1 if it is not a beginning of the chain. */
static int depth_in_chain(const swv_stack *stack)
{
    const swv_frame *marks[CHAIN_LENGTH];
    int count = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        if (frame->trust > SWV_TRUST_REGISTERED && frame->trust != SWV_TRUST_VM)
            return -1;
        if (is_landmark(frame) && count == CHAIN_LENGTH)
            return -1;
        if (is_landmark(frame))
            marks[count++] = frame;
    }
    for (int i = 0; i < count; i++)
        if (!matches(marks[count - 1 - i], &chain[i]))
            return -1;
    return count;
}

/* The call goes down the chain and up again, a frame at a time: no frame may flicker. */
static void check_step(ucontext_t *context, void *user)
{
    (void)user;
    static char buffer[SWV_CAPTURE_BYTES(128)];
    const swv_stack *stack;
    swv_capture(context, NULL, buffer, sizeof buffer, &stack);
    int depth = depth_in_chain(stack), next = seen.depth + (seen.deepest < CHAIN_LENGTH ? 1 : -1);
    if (stack->end != SWV_END_ROOT || (depth != seen.depth && depth != next) || stack->flags) {
        if (!seen.wrong++)
            swv_stack_print(stack, STDERR_FILENO);
    }
    seen.depth = depth;
    seen.deepest = depth > seen.deepest ? depth : seen.deepest;
    seen.in_closure +=
        swv_stack_next(stack, NULL)->pc == (uintptr_t)toy_find(toy, "back")->callback;
}

/* Twice: the second time, the dead stack is full of the first call's frames. */
static void every_stack_is_right(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        memset(&seen, 0, sizeof seen);
        size_t steps = single_step(enter, check_step, toy_find(toy, "main"));
        print_message("%zu steps\n", steps);
        assert_int_equal(result, 42);
        assert_int_equal(seen.wrong, 0);
        assert_int_equal(seen.deepest, CHAIN_LENGTH);
        assert_int_equal(seen.depth, 0);
        assert_int_equal(seen.in_closure, 1);
    }
}

static void its_layouts_pass_the_verifier(void **state)
{
    (void)state;
    if (ON_AARCH64)
        skip_because("swv_code_verify needs the trap flag of x86-64");
    swv_verify_report report = {.size = sizeof report};
    assert_int_equal(swv_code_verify(enter, toy_find(toy, "main"), &report), 0);
    assert_true(report.checked > 20);
}

static int load(void **state)
{
    (void)state;
    static const struct toy_native natives[] = {{"apply", apply}, {NULL, NULL}};
    toy = toy_load("steps.toy", program, natives);
    toy_compile(toy_find(toy, "jitted"));
    return toy_weave_interpreter();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stack_is_right),
        cmocka_unit_test(its_layouts_pass_the_verifier),
    };
    return cmocka_run_group_tests(tests, load, NULL);
}
