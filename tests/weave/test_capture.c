/* The weaver, with a made-up VM whose interpreter notes where on the stack it is running. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/native/frames.h"

enum {
    INTERPRETER = 1
};

/* One entry into the interpreter, which runs `calls` functions of one name. */
struct entry {
    const struct entry *outer;
    const char *name;
    int calls;
};

static const struct entry *running;
static swv_capture_options options;
static const swv_stack *stack;
static char buffer[SWV_CAPTURE_BYTES(64)];
static swv_vm *vm;

static REAL_FRAME void interpret(const char *name, int calls, void (*callee)(void))
{
    struct entry entry = {running, name, calls};
    running = &entry;
    callee();
    running = entry.outer;
}

static int frame_holding(swv_walk *walk, const void *address)
{
    for (int i = 0; i < swv_walk_depth(walk); i++) {
        const swv_frame *frame = swv_walk_frame(walk, i);
        if (swv_walk_role(walk, i) == INTERPRETER && frame->sp <= (uintptr_t)address &&
            (uintptr_t)address < frame->cfa)
            return i;
    }
    return SWV_WALK_UNPLACED;
}

static int report(swv_walk *walk, void *user)
{
    (void)user;
    for (const struct entry *entry = running; entry; entry = entry->outer) {
        int index = frame_holding(walk, entry);
        swv_vm_frame frame = {.size = sizeof frame, .name = entry->name, .source = "toy"};
        for (frame.line = 1; frame.line <= entry->calls; frame.line++) {
            int error = swv_walk_emit(walk, index, &frame);
            if (error)
                return error;
        }
        swv_walk_fold(walk, index);
    }
    return 0;
}

static REAL_FRAME void capture(void)
{
    int count = swv_capture(NULL, &options, buffer + 1, sizeof buffer - 1, &stack);
    assert_true(count >= 0);
    assert_int_equal(count, stack->frame_count);
}

static REAL_FRAME void builtin(void)
{
    interpret("inner", 2, capture);
}

static const char *native_name(uintptr_t start)
{
    return start == (uintptr_t)capture     ? "capture"
           : start == (uintptr_t)interpret ? "interpret"
           : start == (uintptr_t)builtin   ? "builtin"
                                           : NULL;
}

/* The frames that this file knows, innermost first. */
static const char *outline(void)
{
    static char text[1 << 16];
    char *at = text;
    *at = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        const char *name = frame->name ? frame->name : native_name(frame->function_start);
        if (frame->source)
            assert_int_equal(frame->kind, SWV_KIND_INTERPRETED);
        if (name)
            at += sprintf(at, "%s%.0d%s ", name, frame->line,
                          frame->flags & SWV_FRAME_UNPLACED      ? "?"
                          : frame->flags & SWV_FRAME_VM_INTERNAL ? "*"
                                                                 : "");
    }
    return text;
}

static int add_vm(void **state)
{
    (void)state;
    swv_vm_range range = {.start = interpret, .role = INTERPRETER};
    uintptr_t start;
    swv_vm_desc desc = {
        .size = sizeof desc, .name = "Toy", .ranges = &range, .range_count = 1, .walk = report};
    options = (swv_capture_options){.size = sizeof options};
    return swv_function_range((uintptr_t)interpret, &start, &range.length) ||
           swv_vm_register(&desc, &vm);
}

static int remove_vm(void **state)
{
    (void)state;
    return swv_vm_unregister(vm);
}

static void frames_stand_in_their_true_order(void **state)
{
    (void)state;
    char name[] = "outer";
    interpret(name, 1, builtin);
    memset(name, 0, sizeof name); /* names are copies */
    assert_string_equal(outline(), "capture inner1 inner2 interpret* builtin outer1 interpret* ");
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, 0);
    assert_int_equal(stack->activity, SWV_ACTIVITY_INTERPRETER);
    const swv_frame *native = swv_stack_next(stack, NULL), *woven = swv_stack_next(stack, native);
    assert_int_equal(woven->sp, native->cfa);
    assert_int_equal(woven->trust, SWV_TRUST_VM);
    assert_string_equal(woven->vm, "Toy");
    assert_contains(native->module->path, "test_weave_capture");
}

static void native_only_and_vm_only(void **state)
{
    (void)state;
    options.flags = SWV_CAPTURE_NATIVE_ONLY;
    interpret("outer", 1, builtin);
    assert_string_equal(outline(), "capture interpret builtin interpret ");
    options.flags = SWV_CAPTURE_VM_ONLY;
    interpret("outer", 1, builtin);
    assert_string_equal(outline(), "inner1 inner2 outer1 ");
    assert_int_equal(stack->frame_count, 3);
}

static void frames_beyond_an_early_end_are_unplaced(void **state)
{
    (void)state;
    swv_layout_row row = {.flags = SWV_ROW_SWITCHING};
    swv_code_desc desc = {.size = sizeof desc, .start = builtin, .rows = &row, .row_count = 1};
    swv_code *code;
    uintptr_t start;
    interpret("warm", 1, builtin); /* the registration must void the cached rule */
    assert_int_equal(swv_function_range((uintptr_t)builtin, &start, &desc.length), 0);
    desc.name = "opaque";
    assert_int_equal(swv_code_register(&desc, &code), 0);
    interpret("outer", 1, builtin);
    assert_int_equal(swv_code_unregister(code), 0);
    assert_string_equal(outline(), "capture inner1 inner2 interpret* opaque outer1? ");
    assert_int_equal(stack->end, SWV_END_SWITCHING);
    assert_int_equal(stack->flags, SWV_STACK_UNPLACED);
    interpret("outer", 1, builtin);
    assert_int_equal(stack->end, SWV_END_ROOT);
}

static void weaving_on_libunwind(void **state)
{
    (void)state;
    options.unwinder = SWV_UNWINDER_LIBUNWIND;
    assert_int_equal(swv_capture(NULL, &options, buffer, sizeof buffer, &stack), -ENOSYS);
    assert_int_equal(swv_unwinder_load(SWV_UNWINDER_LIBUNWIND), WITH_LIBUNWIND ? 0 : -ENOSYS);
    if (!WITH_LIBUNWIND)
        return;
    interpret("outer", 1, builtin);
    assert_string_equal(outline(), "capture inner1 inner2 interpret* builtin outer1 interpret* ");
    assert_int_equal(stack->end, SWV_END_ROOT);
}

static void glibcs_backtrace_gives_both_stacks_unplaced(void **state)
{
    (void)state;
    options.unwinder = SWV_UNWINDER_BACKTRACE;
    assert_int_equal(swv_unwinder_load(SWV_UNWINDER_BACKTRACE), 0);
    interpret("outer", 1, builtin);
    assert_string_equal(outline(), "inner1? inner2? outer1? ");
    const swv_frame *frame = NULL;
    void *callers[] = {capture, interpret, builtin, interpret};
    for (size_t i = 0; i < ARRAY_LENGTH(callers); i++) {
        uintptr_t start;
        size_t length;
        frame = swv_stack_next(stack, frame);
        assert_int_equal(swv_function_range(frame->pc - 1, &start, &length), 0);
        assert_int_equal(start, callers[i]);
    }
}

static void a_full_buffer_keeps_the_innermost_frames(void **state)
{
    (void)state;
    interpret("deep", 100000, builtin);
    assert_contains(outline(), "capture inner1 inner2 interpret* builtin deep1 deep2 ");
    assert_null(strstr(strstr(outline(), "deep1 "), "interpret"));
    assert_int_equal(stack->end, SWV_END_DEPTH);
    assert_int_equal(stack->flags, 0);
    assert_true(stack->frame_count > 64);
}

static REAL_FRAME void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        capture();
}

static void the_outer_end_of_a_deep_stack(void **state)
{
    (void)state;
    options.flags = SWV_CAPTURE_NATIVE_ONLY | SWV_CAPTURE_OUTERMOST;
    recurse(0);
    uint32_t base = stack->frame_count;
    assert_int_equal(stack->skipped, 0);
    recurse(5000);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->skipped + stack->frame_count, base + 5000);
    options.flags = 0;
    recurse(5000);
    assert_int_equal(stack->end, SWV_END_DEPTH);
    assert_true(stack->frame_count >= 64);
}

static void unreadable_vm_memory_costs_only_vm_frames(void **state)
{
    (void)state;
    interpret(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, builtin);
    assert_string_equal(outline(), "capture inner1 inner2 interpret* builtin interpret ");
    assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
    assert_int_equal(stack->end, SWV_END_ROOT);
}

static int read_at_a_hole(swv_walk *walk, void *user)
{
    uintptr_t edge = (uintptr_t)user, value = 0;
    assert_false(swv_walk_read_wild(walk, &value, edge - 4, 8));
    assert_true(swv_walk_read_wild(walk, &value, edge - 8, 8));
    assert_int_equal(value, 42);
    assert_false(swv_walk_read(walk, &value, edge - 4, 8));
    assert_false(swv_walk_read(walk, &value, (uintptr_t)-4, 8));
    assert_false(swv_walk_read_wild(walk, &value, 0, 8));
    assert_true(swv_walk_reg(walk, 1, SWV_REG_SP, &value));
    assert_int_equal(value, swv_walk_frame(walk, 0)->cfa);
    assert_false(swv_walk_reg(walk, 1, SWV_REG_DWARF(0), &value));
    assert_false(swv_walk_reg(walk, swv_walk_depth(walk), SWV_REG_SP, &value));
    return -1;
}

static void checked_reads(void **state)
{
    (void)state;
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[page - 8] = 42;
    mprotect(pages + page, page, PROT_NONE);
    options.walk = read_at_a_hole;
    options.user = pages + page;
    capture();
    assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
}

static void bad_arguments(void **state)
{
    (void)state;
    struct {
        swv_capture_options known;
        uint64_t future;
    } newer = {{.size = sizeof newer}, 1};
    assert_int_equal(swv_capture(NULL, &newer.known, buffer, sizeof buffer, &stack), -E2BIG);
    newer.future = 0;
    assert_true(swv_capture(NULL, &newer.known, buffer, SWV_CAPTURE_BYTES(1), &stack) > 0);
    assert_int_equal(swv_capture(NULL, NULL, buffer, 100, &stack), -ENOBUFS);
    assert_int_equal(swv_capture(NULL, NULL, NULL, sizeof buffer, &stack), -EINVAL);
    options.flags = 1U << 30;
    assert_int_equal(swv_capture(NULL, &options, buffer, sizeof buffer, &stack), -EOPNOTSUPP);
    options.flags = SWV_CAPTURE_NATIVE_ONLY | SWV_CAPTURE_VM_ONLY;
    assert_int_equal(swv_capture(NULL, &options, buffer, sizeof buffer, &stack), -EINVAL);
}

static void a_long_name_is_cut_between_characters(void **state)
{
    (void)state;
    char name[SWV_MAX_NAME + 8];
    memset(name, 'a', sizeof name);
    memcpy(name + SWV_MAX_NAME - 2, "\xe2\x82\xac", 4);
    interpret(name, 1, capture);
    name[SWV_MAX_NAME - 2] = 0;
    assert_string_equal(swv_stack_next(stack, swv_stack_next(stack, NULL))->name, name);

    swv_code *code;
    swv_code_desc desc = {.size = sizeof desc, .start = (void *)capture, .name = name};
    uintptr_t start;
    assert_int_equal(swv_function_range((uintptr_t)capture, &start, &desc.length), 0);
    name[SWV_MAX_NAME - 2] = '\xe2';
    assert_int_equal(swv_code_register(&desc, &code), 0);
    capture();
    assert_int_equal(swv_code_unregister(code), 0);
    name[SWV_MAX_NAME - 2] = 0;
    assert_string_equal(swv_stack_next(stack, NULL)->name, name);
}

static void printing_keeps_text_as_text(void **state)
{
    (void)state;
    char text[8192] = "";
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    interpret("a\n\x1b[2J\xc2\x9b\xc3\xa9", 1, capture);
    assert_int_equal(swv_stack_print(stack, ends[1]), 0);
    assert_true(read(ends[0], text, sizeof text - 1) > 0);
    assert_contains(text, "#0  test_weave_capture+0x");
    assert_contains(text,
                    "\n#1  a\\x0a\\x1b[2J\\xc2\\x9b\xc3\xa9 at toy:1\n#2  test_weave_capture+0x");
    assert_null(strstr(text, "truncated"));
    assert_int_equal(swv_stack_print(stack, -1), -EBADF);
}

static int report_span(swv_walk *walk, void *user)
{
    (void)user;
    swv_vm_frame frame = {
        .size = sizeof frame, .name = "f", .source = "toy", .line = 3, .line_end = 5};
    return swv_walk_emit(walk, 0, &frame);
}

static void printing_shows_a_span(void **state)
{
    (void)state;
    char text[8192] = "";
    int ends[2];
    swv_capture_options own = {.size = sizeof own, .walk = report_span};
    assert_int_equal(pipe(ends), 0);
    assert_true(swv_capture(NULL, &own, buffer, sizeof buffer, &stack) > 0);
    assert_int_equal(swv_stack_print(stack, ends[1]), 0);
    assert_true(read(ends[0], text, sizeof text - 1) > 0);
    assert_contains(text, "#0  f at toy:3-5\n");
}

#define WITH_VM(test) cmocka_unit_test_setup_teardown(test, add_vm, remove_vm)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_VM(frames_stand_in_their_true_order),
        WITH_VM(native_only_and_vm_only),
        WITH_VM(frames_beyond_an_early_end_are_unplaced),
        WITH_VM(weaving_on_libunwind),
        WITH_VM(glibcs_backtrace_gives_both_stacks_unplaced),
        WITH_VM(a_full_buffer_keeps_the_innermost_frames),
        WITH_VM(the_outer_end_of_a_deep_stack),
        WITH_VM(unreadable_vm_memory_costs_only_vm_frames),
        WITH_VM(checked_reads),
        WITH_VM(bad_arguments),
        WITH_VM(a_long_name_is_cut_between_characters),
        WITH_VM(printing_keeps_text_as_text),
        cmocka_unit_test(printing_shows_a_span),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
