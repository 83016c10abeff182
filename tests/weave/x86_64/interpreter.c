/* A declared interpreter in assembly, with linked frames held in registers. */
#include <errno.h>

#include <stackweave/interpreter.h>

#include "tests/jitreg/frames.h"
#include "tests/support/test.h"

struct frame {
    struct frame *caller;
    const char *name;
    char source[8];
    int32_t line;
};

/* Calls the function with first in rbx and last in r12. */
void interpret(struct frame *first, struct frame *last, void (*function)(void));
extern const char loop_start[], loop_end[];

__asm__(".pushsection .text\n"
        "interpret: .cfi_startproc\n"
        "    push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
        "    push %r12; .cfi_def_cfa_offset 24; .cfi_offset %r12, -24\n"
        "    push %rax; .cfi_def_cfa_offset 32\n"
        "    mov %rdi, %rbx; mov %rsi, %r12\n"
        "loop_start: call *%rdx\n"
        "loop_end: pop %rax; .cfi_def_cfa_offset 24\n"
        "    pop %r12; .cfi_def_cfa_offset 16\n"
        "    pop %rbx; .cfi_def_cfa_offset 8\n"
        "    ret; .cfi_endproc\n"
        ".popsection");

static struct frame a = {NULL, "a", "a.x", 1}, b = {&a, "b", "b.x", 2}, c = {&b, "c", "c.x", 3};
static const swv_stack *stack;

static swv_interpreter_desc declaration(void)
{
    return (swv_interpreter_desc){.size = sizeof(swv_interpreter_desc),
                                  .name = "linked",
                                  .start = loop_start,
                                  .length = (uintptr_t)loop_end - (uintptr_t)loop_start,
                                  .first = {.reg = SWV_REG_RBX},
                                  .last = {.reg = SWV_REG_R12},
                                  .caller = {1, {offsetof(struct frame, caller)}},
                                  .flags = SWV_INTERPRETER_SOURCE_IN_PLACE,
                                  .function_name = {1, {offsetof(struct frame, name)}},
                                  .source = {1, {offsetof(struct frame, source)}},
                                  .line = {1, {offsetof(struct frame, line)}}};
}

static swv_interpreter *declared;

static int declare(void **state)
{
    (void)state;
    swv_interpreter_desc desc = declaration();
    return swv_interpreter_register(&desc, &declared);
}

static int withdraw(void **state)
{
    (void)state;
    return swv_interpreter_unregister(declared);
}

static REAL_FRAME void capture(void)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
}

static struct frame *inner_first, *inner_last;

static REAL_FRAME void reenter(void)
{
    interpret(inner_first, inner_last, capture);
}

static const char *frames_with(struct frame *first, struct frame *last)
{
    inner_first = first;
    inner_last = last;
    interpret(&a, &a, reenter);
    return vm_frames(stack);
}

static void each_call_shows_its_own_frames(void **state)
{
    (void)state;
    assert_string_equal(frames_with(&b, &c), "c(c.x:0):3 b(b.x:0):2 a(a.x:0):1");
    assert_int_equal(stack->flags, 0);
    const uintptr_t order[] = {
        (uintptr_t)capture,  0, 0, (uintptr_t)interpret, (uintptr_t)reenter, 0,
        (uintptr_t)interpret};
    const swv_frame *frame = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(order); i++) {
        frame = swv_stack_next(stack, frame);
        assert_int_equal(frame->flags & SWV_FRAME_PHYSICAL ? frame->function_start : 0, order[i]);
    }
    assert_string_equal(frames_with(&b, NULL), "a(a.x:0):1");
    assert_int_equal(stack->flags, 0);
}

static void a_broken_chain_is_marked_and_costs_nothing_else(void **state)
{
    (void)state;
    struct frame ring[3] = {{.caller = ring + 1}, {.caller = ring + 2}, {.caller = ring + 1}};
    struct frame wild = {.caller = (struct frame *)8, .name = "wild"};
    struct frame unnamed = {.caller = &c, .name = (const char *)8};
    struct frame *lasts[] = {&b, ring, &wild, (struct frame *)8, &unnamed};
    for (size_t i = 0; i < ARRAY_LENGTH(lasts); i++) {
        assert_string_equal(frames_with(&c, lasts[i]), "a(a.x:0):1");
        assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
        assert_int_equal(stack->end, SWV_END_ROOT);
    }
}

static void deep_recursion_keeps_its_innermost_frames(void **state)
{
    (void)state;
    static struct frame deep[10000];
    for (int i = 1; i < 10000; i++)
        deep[i] = (struct frame){&deep[i - 1], "deep", "", i};
    assert_contains(frames_with(deep, &deep[9999]), ":9999 deep(");
    assert_int_equal(stack->end, SWV_END_DEPTH);
}

static bool line_from_table(swv_walk *walk, uintptr_t address, swv_vm_frame *frame, void *lines)
{
    (void)walk;
    frame->source_length = 1;
    frame->line = ((const int32_t *)lines)[frame->line];
    return address != (uintptr_t)&c;
}

static void a_callback_completes_what_paths_cannot_reach(void **state)
{
    static int32_t lines[] = {0, 10, 20, 30};
    swv_interpreter_desc desc = declaration();
    desc.describe = line_from_table;
    desc.user = lines;
    assert_int_equal(withdraw(state), 0);
    assert_int_equal(swv_interpreter_register(&desc, &declared), 0);
    assert_string_equal(frames_with(&b, &b), "b(b:0):20 a(a:0):10");
    assert_int_equal(stack->flags, 0);
    assert_string_equal(frames_with(&b, &c), "a(a:0):10");
    assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
}

#define REFUSED(error, ...)                                             \
    do {                                                                \
        swv_interpreter_desc desc = declaration();                      \
        __VA_ARGS__;                                                    \
        assert_int_equal(swv_interpreter_register(&desc, NULL), error); \
    } while (0)

static void bad_declarations_are_refused(void **state)
{
    (void)state;
    REFUSED(-EEXIST, desc.name = "again");
    REFUSED(-EINVAL, desc.first.reg = SWV_REG_NONE);
    REFUSED(-EINVAL, desc.last.reg = SWV_REG_RAX);
    REFUSED(-EINVAL, desc.stride = 8);
    REFUSED(-EINVAL, desc.caller.count = 0);
    REFUSED(-EINVAL, desc.line.count = 4);
    REFUSED(-EOPNOTSUPP, desc.flags = 1 << 9);
    REFUSED(-ENOENT, desc.start = &a, desc.length = 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_call_shows_its_own_frames),
        cmocka_unit_test(a_broken_chain_is_marked_and_costs_nothing_else),
        cmocka_unit_test(deep_recursion_keeps_its_innermost_frames),
        cmocka_unit_test(bad_declarations_are_refused),
        cmocka_unit_test(a_callback_completes_what_paths_cannot_reach),
    };
    return cmocka_run_group_tests(tests, declare, withdraw);
}
