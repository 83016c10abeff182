/* A declared VM whose loop calls itself for each VM frame, and also forwards calls to C. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/weave/small_vm.h"

struct frame {
    const struct function *function;
};

struct loop_call {
    struct frame *volatile last;
    volatile uintptr_t seal;
};

typedef void builtin_fn(const struct function *callback);

static const struct function *program;
static void (*hook)(void);
static swv_interpreter *declared;
static int32_t run_offset;
static volatile int work;

static void interpret(const struct function *function, builtin_fn *builtin);

static REAL_FRAME void each(const struct function *callback)
{
    interpret(callback, NULL);
}

static REAL_FRAME void leaf(const struct function *callback)
{
    work += !callback;
}

static REAL_FRAME void sweep(void)
{
    work++;
}

static SWV_OWN_FRAME void collect(void)
{
    sweep();
}

static SWV_OWN_FRAME void call_builtin(builtin_fn *builtin, const struct function *callback)
{
    builtin(callback);
}

/* With neither argument it notes where `run` lies, by the calls that other languages use. */
static SWV_INTERPRETER_FUNCTION void interpret(const struct function *function, builtin_fn *builtin)
{
    struct loop_call run;
    if (builtin) {
        call_builtin(builtin, function);
        work++; /* so that the call is no tail call */
        return;
    }
    if (!function) {
        assert_int_equal(swv_cfa(), SWV_CFA());
        assert_int_equal(swv_seal(swv_cfa()), SWV_SEAL(SWV_CFA()));
        run_offset = (int32_t)((uintptr_t)&run - swv_cfa());
        return;
    }
    struct frame frame = {function};
    atomic_signal_fence(memory_order_release);
    run.last = &frame;
    run.seal = SWV_SEAL(SWV_CFA());
    for (const char *step = function->code; *step; step++) {
        if (*step == 'b')
            interpret(&program[*++step - '0'], each);
        else if (*step == 'l')
            interpret(NULL, leaf);
        else if (*step == 'g')
            collect();
        else if (*step == 'h')
            hook();
        else
            interpret(&program[*step - '0'], NULL);
    }
    run.seal = 0;
}

static const struct landmark landmarks[] = {{each, "each", SWV_ACTIVITY_NATIVE},
                                            {leaf, "leaf", SWV_ACTIVITY_NATIVE},
                                            {collect, "collect", SWV_ACTIVITY_GC},
                                            {sweep, "sweep", SWV_ACTIVITY_GC},
                                            {interpret, "unfolded", -1},
                                            {call_builtin, "unfolded", -1},
                                            {0}};

static swv_interpreter_desc declaration(void)
{
    static const swv_vm_range natives[] = {
        {.start = call_builtin, .role = SWV_ROLE_PLUMBING | SWV_ROLE_BUILTIN},
        {.start = collect, .role = SWV_ROLE_COLLECTOR}};
    interpret(NULL, NULL);
    return (swv_interpreter_desc){
        .size = sizeof(swv_interpreter_desc),
        .name = "recursive",
        .start = interpret,
        .last = {.cfa_offset = run_offset + (int32_t)offsetof(struct loop_call, last)},
        .seal = {.cfa_offset = run_offset + (int32_t)offsetof(struct loop_call, seal)},
        .flags = SWV_INTERPRETER_FOLD | SWV_INTERPRETER_EXACT_SEAL,
        .function_name = {2, {offsetof(struct frame, function), offsetof(struct function, name)}},
        .natives = natives,
        .native_count = ARRAY_LENGTH(natives)};
}

static void declare(swv_interpreter_desc desc)
{
    assert_int_equal(swv_interpreter_unregister(declared), 0);
    assert_int_equal(swv_interpreter_register(&desc, &declared), 0);
}

static REAL_FRAME void run_main(void *user)
{
    (void)user;
    interpret(program, NULL);
}

static void every_stack_is_right_and_none_is_marked(void **state)
{
    (void)state;
    static const struct function functions[] = {{"main", "1l"}, {"a", "b2"}, {"b", "g"}};
    static const char *const expected[] = {"",
                                           "main",
                                           "main a",
                                           "main a each",
                                           "main a each b",
                                           "main a each b collect",
                                           "main a each b collect sweep",
                                           "main a each b collect",
                                           "main a each b",
                                           "main a each",
                                           "main a",
                                           "main",
                                           "main leaf",
                                           "main",
                                           "",
                                           NULL};
    program = functions;
    declare(declaration());
    assert_int_equal(check_every_step(run_main, landmarks, expected), 0);
}

static const swv_stack *stack;

static void capture(void)
{
    stack = capture_of(NULL, NULL);
}

static const char *frames_with(swv_interpreter_desc desc)
{
    static const struct function functions[] = {{"main", "b1"}, {"a", "h"}};
    program = functions;
    hook = capture;
    declare(desc);
    run_main(NULL);
    return woven(stack, landmarks);
}

static void folding_and_trust_in_the_seal_are_asked_for(void **state)
{
    (void)state;
    swv_interpreter_desc desc = declaration();
    desc.flags = 0;
    assert_string_equal(frames_with(desc), "unfolded main unfolded each unfolded a");
    assert_int_equal(stack->flags, SWV_STACK_VM_TRIMMED);
}

static void a_listed_function_says_what_the_thread_is_doing(void **state)
{
    (void)state;
    swv_vm_range compiler = {.start = capture_of, .role = SWV_ROLE_COMPILER};
    swv_interpreter_desc desc = declaration();
    desc.natives = &compiler;
    desc.native_count = 1;
    frames_with(desc);
    assert_int_equal(stack->activity, SWV_ACTIVITY_COMPILER);
}

static void build_name(char *room, swv_vm_frame *frame, const char *class_name)
{
    stpcpy(stpcpy(room, class_name), frame->name);
    frame->name = room;
}

static bool name_in_room(swv_walk *walk, uintptr_t address, swv_vm_frame *frame, void *user)
{
    (void)address, (void)user;
    swv_description *description = swv_describing(frame);
    build_name(description->text, frame, description->is_innermost ? "Inner." : "Outer.");
    return description->is_last &&
           swv_walk_frame(walk, description->index)->function_start == (uintptr_t)interpret;
}

/* AddressSanitizer would move the variable to the heap. */
__attribute__((no_sanitize("address"))) static bool name_in_local(swv_walk *walk, uintptr_t address,
                                                                  swv_vm_frame *frame, void *user)
{
    (void)walk, (void)address, (void)user;
    char local[256];
    void (*volatile build)(char *, swv_vm_frame *, const char *) = build_name;
    build(local, frame, "Class.");
    return true;
}

static void a_built_name_is_kept_or_its_loss_is_said(void **state)
{
    (void)state;
    swv_interpreter_desc desc = declaration();
    desc.describe = name_in_room;
    assert_string_equal(frames_with(desc), "Outer.main each Inner.a");
    assert_int_equal(stack->flags, 0);
    desc.describe = name_in_local;
    assert_contains(frames_with(desc), "each [text left in a local variable of describe]");
    assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
}

static void a_name_that_cannot_be_reached_is_marked(void **state)
{
    (void)state;
    struct frame wild = {(const struct function *)8}, anonymous = {NULL};
    static char buffer[SWV_CAPTURE_BYTES(4)];
    declare(declaration());
    assert_int_equal(swv_interpreter_capture(declared, NULL, &wild, buffer, sizeof buffer, &stack),
                     0);
    assert_int_equal(stack->flags, SWV_STACK_VM_LOST);
    assert_int_equal(
        swv_interpreter_capture(declared, NULL, &anonymous, buffer, sizeof buffer, &stack), 1);
    assert_int_equal(stack->flags, 0);
}

static void run_in_fiber(void)
{
    interpret(&program[1], NULL);
}

static char seen[64];

static void look_at_fiber(void)
{
    stack = capture_of(&fiber_context, NULL);
    assert_int_equal(stack->flags, 0);
    strncpy(seen, woven(stack, landmarks), sizeof seen - 1);
}

static void a_suspended_fiber_has_its_own_frames(void **state)
{
    (void)state;
    static const struct function functions[] = {{"main", "h"}, {"task", "b2"}, {"wait", "h"}};
    program = functions;
    declare(declaration());
    hook = fiber_suspend;
    fiber_start(run_in_fiber);
    hook = look_at_fiber;
    run_main(NULL);
    fiber_continue();
    assert_string_equal(seen, "task each wait");
}

static void bad_natives_are_refused(void **state)
{
    (void)state;
    swv_vm_range natives[SWV_MAX_VM_RANGES] = {{.start = collect}};
    swv_interpreter_desc desc = declaration();
    desc.natives = natives;
    desc.native_count = 1;
    assert_int_equal(swv_interpreter_register(&desc, NULL), -EINVAL);
    natives[0].role = SWV_ROLE_BUILTIN | SWV_ROLE_COLLECTOR;
    assert_int_equal(swv_interpreter_register(&desc, NULL), -EINVAL);
    natives[0] = (swv_vm_range){.start = &declared, .role = SWV_ROLE_BUILTIN};
    assert_int_equal(swv_interpreter_register(&desc, NULL), -ENOENT);
    for (desc.native_count = 0; desc.native_count < ARRAY_LENGTH(natives); desc.native_count++)
        natives[desc.native_count] = (swv_vm_range){.start = leaf, .role = SWV_ROLE_BUILTIN};
    assert_int_equal(swv_interpreter_register(&desc, NULL), -ENOSPC);
    desc.natives = NULL;
    assert_int_equal(swv_interpreter_register(&desc, NULL), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stack_is_right_and_none_is_marked),
        cmocka_unit_test(folding_and_trust_in_the_seal_are_asked_for),
        cmocka_unit_test(a_listed_function_says_what_the_thread_is_doing),
        cmocka_unit_test(a_built_name_is_kept_or_its_loss_is_said),
        cmocka_unit_test(a_name_that_cannot_be_reached_is_marked),
        cmocka_unit_test(a_suspended_fiber_has_its_own_frames),
        cmocka_unit_test(bad_natives_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
