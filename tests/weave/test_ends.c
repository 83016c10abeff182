/* A made-up VM that ends stacks at its coroutines' bases, and bridges code that cannot be unwound.
 */
#include <errno.h>
#include <stdio.h>

#include "tests/jitreg/generated.h"
#include "tests/native/frames.h"

/* One call of the interpreter, and its registers as it calls out. */
struct entry {
    const struct entry *outer;
    const char *name;
    bool is_base;
    swv_anchor anchor;
};

static const struct entry *running;
static const swv_stack *stack;
static swv_capture_options options;
static size_t buffer_size;
static call_stub_fn *opaque;
static void (*spoil)(swv_anchor *anchor);
static swv_vm *vm;

static REAL_FRAME void call_out(swv_anchor *anchor, void (*callee)(void))
{
    anchor->pc = (uintptr_t)__builtin_return_address(0);
    anchor->sp = (uintptr_t)__builtin_dwarf_cfa();
    callee();
}

static REAL_FRAME void interpret(const char *name, bool is_base, void (*callee)(void))
{
    struct entry entry = {running, name, is_base, {.fp = (uintptr_t)__builtin_frame_address(0)}};
    running = &entry;
    call_out(&entry.anchor, callee);
    running = entry.outer;
}

static bool resume(swv_walk *walk, swv_anchor *anchor, void *user)
{
    (void)user;
    uintptr_t last_sp = swv_walk_frame(walk, swv_walk_depth(walk) - 1)->sp;
    const struct entry *entry = running;
    while (entry && entry->anchor.sp <= last_sp)
        entry = entry->outer;
    if (entry)
        *anchor = entry->anchor;
    if (entry && spoil)
        spoil(anchor);
    return entry;
}

static int frame_of(swv_walk *walk, const struct entry *entry)
{
    for (int i = 0; i < swv_walk_depth(walk); i++)
        if (swv_walk_frame(walk, i)->sp == entry->anchor.sp)
            return i;
    return SWV_WALK_UNPLACED;
}

static int report(swv_walk *walk, void *user)
{
    (void)user;
    for (const struct entry *entry = running; entry; entry = entry->outer) {
        swv_vm_frame frame = {.size = sizeof frame, .name = entry->name, .source = "toy"};
        int error = swv_walk_emit(walk, frame_of(walk, entry), &frame);
        if (error)
            return error;
    }
    for (const struct entry *entry = running; entry; entry = entry->outer)
        if (entry->is_base)
            return swv_walk_end(walk, frame_of(walk, entry), SWV_END_ROOT);
    return 0;
}

static REAL_FRAME void capture(void)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    assert_true(swv_capture(NULL, &options, buffer, buffer_size, &stack) >= 0);
}

static const char *outline(void)
{
    static char text[1024];
    char *at = text;
    *at = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        const char *name = frame->flags & SWV_FRAME_GAP                    ? "gap"
                           : frame->function_start == (uintptr_t)interpret ? "interpret"
                                                                           : frame->name;
        if (name)
            at += sprintf(at, "%s%s ", name,
                          frame->flags & SWV_FRAME_UNPLACED      ? "?"
                          : frame->flags & SWV_FRAME_APPROXIMATE ? "~"
                                                                 : "");
    }
    return text;
}

static const swv_frame *last_frame(void)
{
    const swv_frame *last = NULL;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        last = frame;
    return last;
}

static void capture_in_opaque(void)
{
    opaque(capture);
}

static void inner_over_opaque(void)
{
    interpret("inner", false, capture_in_opaque);
}

static void opaque_then_inner(void)
{
    opaque(inner_over_opaque);
}

static void coroutine(void)
{
    interpret("coroutine", true, capture);
}

static void opaque_then_coroutine(void)
{
    opaque(coroutine);
}

static void a_stack_ends_at_a_coroutines_base(void **state)
{
    (void)state;
    interpret("dead", false, coroutine);
    assert_string_equal(outline(), "coroutine interpret ");
    assert_int_equal(last_frame()->function_start, (uintptr_t)interpret);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, 0);
}

static void what_went_wrong_beyond_the_base_does_not_show(void **state)
{
    (void)state;
    interpret("dead", false, opaque_then_coroutine);
    assert_string_equal(outline(), "coroutine interpret ");
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, 0);
}

static int end_badly(swv_walk *walk, void *user)
{
    (void)user;
    assert_int_equal(swv_walk_end(walk, -1, SWV_END_ROOT), -EINVAL);
    assert_int_equal(swv_walk_end(walk, swv_walk_depth(walk), SWV_END_ROOT), -EINVAL);
    assert_int_equal(swv_walk_end(walk, 0, SWV_END_NONE), -EINVAL);
    assert_int_equal(swv_walk_end(walk, 0, SWV_END_UNKNOWN + 1), -EINVAL);
    return swv_walk_end(walk, 0, SWV_END_SWITCHING);
}

static void an_end_needs_a_frame_and_a_reason(void **state)
{
    (void)state;
    options.walk = end_badly;
    capture();
    assert_int_equal(stack->frame_count, 1);
    assert_int_equal(stack->end, SWV_END_SWITCHING);
}

static void each_stretch_that_cannot_be_unwound_costs_a_gap(void **state)
{
    (void)state;
    capture();
    uintptr_t root = last_frame()->pc;
    interpret("outer", false, opaque_then_inner);
    assert_string_equal(outline(), "opaque gap inner interpret opaque gap outer interpret ");
    assert_int_equal(last_frame()->pc, root);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, SWV_STACK_GAP);

    options.flags = SWV_CAPTURE_NATIVE_ONLY;
    interpret("outer", false, opaque_then_inner);
    assert_string_equal(outline(), "opaque ");
}

static void lower_sp(swv_anchor *anchor)
{
    anchor->sp = (uintptr_t)__builtin_frame_address(0);
}

static void follow_no_call(swv_anchor *anchor)
{
    anchor->pc = (uintptr_t)interpret + (ON_AARCH64 ? 4 : 1);
}

static void a_false_anchor_changes_nothing(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        spoil = i ? follow_no_call : lower_sp;
        interpret("outer", false, capture_in_opaque);
        assert_string_equal(outline(), "opaque outer? ");
        assert_int_equal(stack->end, SWV_END_BAD_UNWIND_DATA);
        assert_int_equal(stack->flags, SWV_STACK_UNPLACED);
    }
}

static void approximate(swv_anchor *anchor)
{
    anchor->flags = SWV_FRAME_APPROXIMATE;
}

static void an_anchor_may_be_approximate(void **state)
{
    (void)state;
    spoil = approximate;
    interpret("outer", false, capture_in_opaque);
    assert_string_equal(outline(), "opaque gap outer interpret~ ");
}

static void no_buffer_is_too_small_for_a_gap_to_be_marked(void **state)
{
    (void)state;
    for (buffer_size = SWV_CAPTURE_BYTES(1); buffer_size < SWV_CAPTURE_BYTES(16);
         buffer_size += 8) {
        interpret("outer", false, opaque_then_inner);
        assert_null(strstr(outline(), "opaque inner "));
        assert_null(strstr(outline(), "opaque outer "));
        assert_null(strstr(outline(), "opaque interpret"));
    }
}

static bool give_no_such_register(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    (void)walk, (void)index, (void)user;
    row->cfa_reg = SWV_REG_NONE;
    return true;
}

static int add_vm(void **state)
{
    (void)state;
    swv_vm_desc desc = {.size = sizeof desc, .name = "Toy", .walk = report, .resume = resume};
    options = (swv_capture_options){.size = sizeof options};
    buffer_size = SWV_CAPTURE_BYTES(64);
    spoil = NULL;
    return swv_vm_register(&desc, &vm);
}

static int remove_vm(void **state)
{
    (void)state;
    return swv_vm_unregister(vm);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, add_vm, remove_vm)

int main(void)
{
    opaque = generate(call_stub, sizeof call_stub);
    swv_code_desc desc = describe(opaque, sizeof call_stub, "opaque");
    desc.layout = give_no_such_register;
    if (swv_code_register(&desc, NULL))
        return 1;
    const struct CMUnitTest tests[] = {
        TEST(a_stack_ends_at_a_coroutines_base),
        TEST(what_went_wrong_beyond_the_base_does_not_show),
        TEST(an_end_needs_a_frame_and_a_reason),
        TEST(each_stretch_that_cannot_be_unwound_costs_a_gap),
        TEST(a_false_anchor_changes_nothing),
        TEST(an_anchor_may_be_approximate),
        TEST(no_buffer_is_too_small_for_a_gap_to_be_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
