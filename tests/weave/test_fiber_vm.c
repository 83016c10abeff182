/* A declared VM whose one loop runs many fibers, each with an array of frames that moves. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/weave/small_vm.h"

struct frame {
    const struct function *function;
    const char *step;
    struct frame *caller; /* only for the declarations that take the frames for a list */
};

struct fiber {
    struct fiber *volatile parent;
    struct frame *volatile frames, *volatile top;
    volatile int32_t count;
    struct frame arrays[2][8];
};

struct loop_call {
    struct fiber *volatile first, *volatile last;
    volatile uintptr_t floor, ceiling, seal;
};

static const struct function *program;
static struct fiber fibers[8], *yielded;
static size_t fiber_count;
static void (*hook)(void);
static swv_interpreter *declared;
static bool is_list;
static volatile int work;

/* A list cannot move, since calls further out point into it. */
static ALWAYS_INLINE void move_frames(struct fiber *fiber)
{
    struct frame *old = fiber->frames, *moved = fiber->arrays[old == fiber->arrays[0]];
    for (int i = 0; i < fiber->count; i++)
        moved[i] = old[i];
    atomic_signal_fence(memory_order_seq_cst);
    fiber->frames = moved;
    atomic_signal_fence(memory_order_seq_cst);
    old[0].function = NULL;
}

static ALWAYS_INLINE void push(struct fiber *fiber, char digit)
{
    const struct function *function = &program[digit - '0'];
    if (!is_list)
        move_frames(fiber);
    fiber->frames[fiber->count] = (struct frame){function, function->code, fiber->top};
    atomic_signal_fence(memory_order_release);
    fiber->top = &fiber->frames[fiber->count];
    fiber->count++;
}

static ALWAYS_INLINE struct fiber *new_fiber(char digit)
{
    struct fiber *fiber = &fibers[fiber_count++];
    fiber->parent = NULL;
    fiber->frames = fiber->arrays[0];
    fiber->top = NULL;
    fiber->count = 0;
    push(fiber, digit);
    return fiber;
}

static ALWAYS_INLINE uintptr_t height(const struct fiber *fiber)
{
    return is_list ? (uintptr_t)fiber->top : (uintptr_t)fiber->count;
}

static int32_t interpret(struct fiber *fiber, uintptr_t floor);

static REAL_FRAME void each(struct fiber *fiber, char digit)
{
    uintptr_t floor = height(fiber);
    push(fiber, digit);
    interpret(fiber, floor);
}

static REAL_FRAME void leaf(void)
{
    work++;
}

static SWV_OWN_FRAME void collect(void)
{
    work++;
}

/* It unhooks the fiber before it switches, so for a moment the resumer cannot be found. */
static ALWAYS_INLINE void leave_fiber(struct loop_call *run)
{
    struct fiber *parent = run->last->parent;
    run->last->parent = NULL;
    run->last = parent;
}

static ALWAYS_INLINE void enter_fiber(struct loop_call *run, struct fiber *fiber)
{
    fiber->parent = run->last;
    run->last = fiber;
}

/* With no fiber, returns the offset of `run` from the CFA. */
static SWV_INTERPRETER_FUNCTION int32_t interpret(struct fiber *fiber, uintptr_t floor)
{
    struct loop_call run;
    if (!fiber)
        return (int32_t)((uintptr_t)&run - SWV_CFA());
    run.first = run.last = fiber;
    run.floor = floor;
    run.ceiling = 0;
    run.seal = SWV_SEAL(SWV_CFA());
    while (height(run.first) != floor) {
        fiber = run.last;
        struct frame *frame = &fiber->frames[fiber->count - 1];
        char step = *frame->step++;
        if (!step) {
            fiber->top = frame->caller;
            if (!--fiber->count && fiber != run.first)
                leave_fiber(&run);
        } else if (step == 'b') {
            run.ceiling = height(fiber);
            each(fiber, *frame->step++);
            run.ceiling = 0;
        } else if (step == 'r') {
            enter_fiber(&run, new_fiber(*frame->step++));
        } else if (step == 'y') {
            yielded = fiber;
            leave_fiber(&run);
        } else if (step == 'c') {
            enter_fiber(&run, yielded);
        } else if (step >= 'a') {
            (step == 'l' ? leaf : step == 'g' ? collect : hook)();
        } else {
            push(fiber, step);
        }
    }
    run.seal = 0;
    return 0;
}

static const struct landmark landmarks[] = {{each, "each", SWV_ACTIVITY_NATIVE},
                                            {leaf, "leaf", SWV_ACTIVITY_NATIVE},
                                            {collect, "collect", SWV_ACTIVITY_GC},
                                            {interpret, "unfolded", -1},
                                            {0}};

#define RUN(field)                                                                    \
    {                                                                                 \
        .cfa_offset = interpret(NULL, 0) + (int32_t)offsetof(struct loop_call, field) \
    }
#define FIBER(field) ((swv_path){1, {offsetof(struct fiber, field)}})

static swv_interpreter_desc declaration(void)
{
    static const swv_vm_range natives[] = {{.start = collect, .role = SWV_ROLE_COLLECTOR}};
    swv_interpreter_desc desc = {
        .size = sizeof desc,
        .name = "fibers",
        .start = interpret,
        .first = RUN(first),
        .last = RUN(last),
        .seal = RUN(seal),
        .flags = SWV_INTERPRETER_FOLD | SWV_INTERPRETER_EXACT_SEAL | SWV_INTERPRETER_CALLS_BUILTINS,
        .function_name = {2, {offsetof(struct frame, function), offsetof(struct function, name)}},
        .natives = natives,
        .native_count = ARRAY_LENGTH(natives),
        .parent = FIBER(parent),
        .floor = RUN(floor),
        .ceiling = RUN(ceiling)};
    if (is_list) {
        desc.caller = (swv_path){1, {offsetof(struct frame, caller)}};
        desc.top = FIBER(top);
    } else {
        desc.stride = sizeof(struct frame);
        desc.frames = FIBER(frames);
        desc.frame_count = FIBER(count);
    }
    return desc;
}

static void declare(swv_interpreter_desc desc)
{
    assert_int_equal(swv_interpreter_unregister(declared), 0);
    assert_int_equal(swv_interpreter_register(&desc, &declared), 0);
}

static REAL_FRAME void run_main(void *user)
{
    (void)user;
    fiber_count = 0;
    interpret(new_fiber('0'), 0);
}

static void every_stack_is_right_or_marked(void **state)
{
    (void)state;
    static const struct function functions[] = {
        {"main", "r1c"}, {"task", "2"}, {"a", "yb3"}, {"b", "r4l"}, {"job", "g"}};
    static const char *const expected[] = {"",
                                           "main",
                                           "main task",
                                           "main task a",
                                           "main",
                                           "main task a",
                                           "main task a each",
                                           "main task a each b",
                                           "main task a each b job",
                                           "main task a each b job collect",
                                           "main task a each b job",
                                           "main task a each b",
                                           "main task a each b leaf",
                                           "main task a each b",
                                           "main task a each",
                                           "main task a",
                                           "main task",
                                           "main",
                                           "",
                                           NULL};
    program = functions;
    for (int list = 0; list < 2; list++) {
        is_list = list;
        declare(declaration());
        /* Only in leave_fiber, which runs three times. */
        assert_in_range(check_every_step(run_main, landmarks, expected), 3, SANITIZED ? 300 : 30);
    }
}

static const swv_stack *stack;

static void capture(void)
{
    stack = capture_of(NULL, NULL);
}

static const char *frames_of(const char *code, swv_interpreter_desc desc, void (*at_hook)(void))
{
    static struct function functions[] = {
        {"main", ""}, {"a", "h"}, {"task", "3"}, {"wait", "y"}, {"b", "1"}};
    functions[0].code = code;
    program = functions;
    hook = at_hook;
    declare(desc);
    run_main(NULL);
    return woven(stack, landmarks);
}

static int use_arrays(void **state)
{
    (void)state;
    is_list = false;
    return 0;
}

static void an_array_may_end_at_a_pointer_or_lie_in_place(void **state)
{
    (void)state;
    swv_interpreter_desc desc = declaration();
    is_list = true; /* so that the frames stay in the first array */
    desc.frame_count.count = 0;
    desc.top = FIBER(top);
    desc.frames = FIBER(arrays);
    desc.flags |= SWV_INTERPRETER_FRAMES_IN_PLACE;
    assert_string_equal(frames_of("r4", desc, capture), "main b a");
    assert_int_equal(stack->flags, 0);
}

static void frames_that_two_calls_could_claim_are_marked(void **state)
{
    (void)state;
    swv_interpreter_desc desc = declaration();
    desc.ceiling.cfa_offset = 0;
    assert_string_equal(frames_of("b1", desc, capture), "each a");
    assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
}

static struct fiber *false_parent;

static void capture_with_false_parent(void)
{
    fibers[1].parent = false_parent;
    capture();
    fibers[1].parent = &fibers[0];
}

static void a_resumer_is_never_missing_without_a_mark(void **state)
{
    (void)state;
    struct fiber *parents[] = {NULL, &fibers[1], (struct fiber *)8};
    for (size_t i = 0; i < ARRAY_LENGTH(parents); i++) {
        false_parent = parents[i];
        assert_string_equal(frames_of("r1", declaration(), capture_with_false_parent),
                            i ? "" : "a");
        assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
    }
    swv_interpreter_desc desc = declaration();
    desc.parent.count = 0;
    assert_string_equal(frames_of("r1", desc, capture), "a");
    assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
}

static bool say_place(swv_walk *walk, uintptr_t address, swv_vm_frame *frame, void *user)
{
    (void)walk, (void)address, (void)user;
    swv_description *description = swv_describing(frame);
    char *end = stpcpy(description->text, frame->name);
    *end++ = (char)('0' + ((struct fiber *)description->fiber - fibers));
    stpcpy(stpcpy(end, description->is_last ? "L" : ""), description->is_innermost ? "I" : "");
    frame->name = description->text;
    return true;
}

static void describe_learns_where_a_frame_stands(void **state)
{
    (void)state;
    static const struct function functions[] = {
        {"main", "r1"}, {"a", "b2"}, {"b", "3"}, {"c", "h"}};
    swv_interpreter_desc desc = declaration();
    desc.describe = say_place;
    declare(desc);
    program = functions;
    hook = capture;
    run_main(NULL);
    assert_string_equal(woven(stack, landmarks), "main0 a1L each b1 c1LI");
}

static void capture_yielded(void)
{
    static char buffer[SWV_CAPTURE_BYTES(8)];
    assert_int_equal(
        swv_interpreter_capture(declared, NULL, yielded, buffer, sizeof buffer, &stack), 2);
}

static void a_coroutine_that_has_yielded_has_its_own_frames(void **state)
{
    (void)state;
    for (int list = 0; list < 2; list++) {
        is_list = list;
        assert_string_equal(frames_of("r21", declaration(), capture_yielded), "task wait");
        assert_int_equal(stack->flags, 0);
        assert_int_equal(stack->end, SWV_END_ROOT);
    }
}

#define REFUSED(...)                                                      \
    do {                                                                  \
        swv_interpreter_desc desc = declaration();                        \
        __VA_ARGS__;                                                      \
        assert_int_equal(swv_interpreter_register(&desc, NULL), -EINVAL); \
    } while (0)

static void bad_declarations_are_refused(void **state)
{
    (void)state;
    REFUSED(desc.frames.count = 0);
    REFUSED(desc.frame_count.count = 0);
    REFUSED(desc.top = FIBER(top));
    REFUSED(desc.first.cfa_offset = 0);
    REFUSED(desc.stride = 0, desc.caller.count = 1);
    REFUSED(desc.parent.count = 4);
    REFUSED(desc.floor.reg = SWV_REG_RA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stack_is_right_or_marked),
        cmocka_unit_test_setup(an_array_may_end_at_a_pointer_or_lie_in_place, use_arrays),
        cmocka_unit_test_setup(frames_that_two_calls_could_claim_are_marked, use_arrays),
        cmocka_unit_test_setup(a_resumer_is_never_missing_without_a_mark, use_arrays),
        cmocka_unit_test_setup(describe_learns_where_a_frame_stands, use_arrays),
        cmocka_unit_test(a_coroutine_that_has_yielded_has_its_own_frames),
        cmocka_unit_test_setup(bad_declarations_are_refused, use_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
