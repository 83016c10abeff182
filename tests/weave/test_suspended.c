/* Suspended fibers and stackless coroutines of a VM that walks its own frames. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "tests/weave/small_vm.h"

struct call {
    const struct call *caller;
    const char *name;
};

static const struct call *volatile running, *fibers_own;
static bool was_suspended;
static int anchors_asked;

static int owner_of(swv_walk *walk, uintptr_t address)
{
    for (int i = 0; i < swv_walk_depth(walk); i++)
        if (swv_walk_frame(walk, i)->sp <= address && address < swv_walk_frame(walk, i)->cfa)
            return i;
    return SWV_WALK_UNPLACED;
}

/* From the call at `user`, or else from the one that is running. */
static int report_calls(swv_walk *walk, void *user)
{
    int error = 0;
    was_suspended = swv_walk_is_suspended(walk);
    for (const struct call *call = user ? user : running; call && !error; call = call->caller) {
        swv_vm_frame frame = {
            .size = sizeof frame, .kind = SWV_KIND_INTERPRETED, .name = call->name};
        error = swv_walk_emit(walk, owner_of(walk, (uintptr_t)call), &frame);
    }
    return error;
}

static bool resume(swv_walk *walk, swv_anchor *anchor, void *user)
{
    (void)walk, (void)anchor, (void)user;
    anchors_asked++;
    return false;
}

static SWV_INTERPRETER_FUNCTION void interpret(const char *name, void (*builtin)(void))
{
    struct call call = {running, name};
    running = &call;
    builtin();
    running = call.caller;
}

static void yield(void)
{
    fibers_own = running;
    running = NULL;
    fiber_suspend();
    running = fibers_own;
}

static REAL_FRAME void each(void)
{
    interpret("wait", yield);
}

static void task(void)
{
    interpret("task", each);
}

static const struct landmark landmarks[] = {{each, "each", 0}, {0}};

static void expect(const swv_stack *stack, const char *frames, uint32_t flags)
{
    assert_string_equal(woven(stack, landmarks), frames);
    assert_int_equal(stack->flags, flags);
}

/* The state is a function, which runs inside a script while the fiber is suspended. */
static void beside_a_fiber(void **state)
{
    fiber_start(task);
    interpret("main", (void (*)(void)) * state);
    fiber_continue();
}

static void a_fiber_gets_no_frame_of_the_running_one(void)
{
    expect(capture_of(&fiber_context, NULL), "each", SWV_STACK_VM_LOST);
    assert_true(was_suspended);
    ucontext_t copy = fiber_context;
    expect(capture_of(&copy, NULL), "each", SWV_STACK_VM_LOST);
}

static void a_walk_of_its_own_replaces_the_registered_one(void)
{
    swv_capture_options options = {.size = sizeof options,
                                   .flags = SWV_CAPTURE_OWN_WALK,
                                   .walk = report_calls,
                                   .user = (void *)fibers_own};
    expect(capture_of(&fiber_context, &options), "task each wait", 0);
}

static void a_fiber_is_not_bridged_to_the_running_stack(void)
{
    ucontext_t lost = fiber_context;
    *(uintptr_t *)swvi_context_pc(&lost) = (uintptr_t)&anchors_asked;
#ifdef __aarch64__
    lost.uc_mcontext.regs[ARCH_RA] = lost.uc_mcontext.pc; /* as in a context that glibc saves */
#endif
    *(uintptr_t *)swvi_context_reg(&lost, ARCH_FP) = 0;
    anchors_asked = 0;
    const swv_stack *stack = capture_of(&lost, NULL);
    assert_int_not_equal(stack->end, SWV_END_ROOT);
    assert_null(strstr(woven(stack, NULL), "main"));
    assert_int_equal(anchors_asked, 0);
}

static const struct call outer = {NULL, "outer"}, inner = {&outer, "inner"};
static const swv_capture_options stackless = {.size = sizeof stackless,
                                              .flags = SWV_CAPTURE_STACKLESS,
                                              .walk = report_calls,
                                              .user = (void *)&inner};

static void a_stackless_coroutine_has_only_its_frames(void)
{
    const swv_stack *stack = capture_of(NULL, &stackless), *kept;
    expect(stack, "outer inner", 0);
    assert_int_equal(stack->frame_count, 2);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(swv_stack_next(stack, NULL)->flags, 0);

    char packed[1024], buffer[SWV_CAPTURE_BYTES(4)];
    assert_true(swv_stack_pack(stack, packed, sizeof packed) > 0);
    assert_true(swv_stack_unpack(packed, sizeof packed, buffer, sizeof buffer, &kept) > 0);
    assert_true(swv_stack_equal(stack, kept));

    swv_resolver *resolver;
    swv_source_frame frames[4];
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    assert_int_equal(swv_resolve(resolver, stack, frames, ARRAY_LENGTH(frames)), 2);
    assert_string_equal(frames[1].name, "outer");
    swv_resolver_destroy(resolver);
}

static int report_coroutine(swv_walk *walk, uintptr_t coroutine, void *user)
{
    (void)user;
    return coroutine == (uintptr_t)&inner ? report_calls(walk, (void *)coroutine) : -ENOENT;
}

static void a_registered_vm_reports_its_coroutine(void)
{
    swv_capture_options options = {
        .size = sizeof options, .flags = SWV_CAPTURE_STACKLESS, .coroutine = &inner};
    const swv_stack *stack = capture_of(NULL, &options);
    expect(stack, "outer inner", 0);
    assert_string_equal(swv_stack_next(stack, NULL)->vm, "mine");

    char buffer[SWV_CAPTURE_BYTES(4)];
    options.coroutine = &outer;
    assert_int_equal(swv_capture(NULL, &options, buffer, sizeof buffer, &stack), -ENOENT);
    options.walk = report_calls;
    assert_int_equal(swv_capture(NULL, &options, buffer, sizeof buffer, &stack), -EINVAL);
    options.flags = 0;
    assert_int_equal(swv_capture(NULL, &options, buffer, sizeof buffer, &stack), -EINVAL);
}

static void an_endless_coroutine_is_cut(void **state)
{
    (void)state;
    static const struct call again = {&again, "again"};
    swv_capture_options options = stackless;
    options.user = (void *)&again;
    const swv_stack *stack = capture_of(NULL, &options);
    assert_int_equal(stack->end, SWV_END_DEPTH);
    assert_true(stack->frame_count >= 128);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    expect(capture_of(context, NULL), "outer inner", SWV_STACK_UNPLACED);
    swv_capture_options options = {.size = sizeof options, .flags = SWV_CAPTURE_SUSPENDED};
    expect(capture_of(context, &options), "", SWV_STACK_VM_LOST);
}

/* Such frames may be those of its resumer. */
static void a_running_stack_keeps_frames_that_have_no_place(void **state)
{
    (void)state;
    ucontext_t context;
    running = &inner;
    assert_int_equal(getcontext(&context), 0);
    expect(capture_of(&context, NULL), "outer inner", SWV_STACK_UNPLACED);
    assert_false(was_suspended);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
    assert_int_equal(raise(SIGUSR1), 0);
    assert_true(was_suspended);
    running = NULL;
}

static int error_of(const ucontext_t *context, uint32_t flags, swv_walk_fn *walk)
{
    char buffer[SWV_CAPTURE_BYTES(1)];
    const swv_stack *stack;
    swv_capture_options options = {.size = sizeof options, .flags = flags, .walk = walk};
    return swv_capture(context, &options, buffer, sizeof buffer, &stack);
}

static void contradictions_are_refused(void **state)
{
    (void)state;
    assert_int_equal(error_of(NULL, SWV_CAPTURE_STACKLESS, NULL), -EINVAL);
    assert_int_equal(error_of(NULL, SWV_CAPTURE_OWN_WALK, NULL), -EINVAL);
    assert_int_equal(error_of(NULL, SWV_CAPTURE_SUSPENDED, NULL), -EINVAL);
    assert_int_equal(error_of(&fiber_context, SWV_CAPTURE_STACKLESS, report_calls), -EINVAL);
    assert_int_equal(error_of(NULL, SWV_CAPTURE_OWN_WALK | SWV_CAPTURE_NATIVE_ONLY, report_calls),
                     -EINVAL);
}

static int register_vm(void **state)
{
    (void)state;
    swv_vm_desc desc = {.size = sizeof desc,
                        .name = "mine",
                        .walk = report_calls,
                        .resume = resume,
                        .coroutine = report_coroutine};
    return swv_vm_register(&desc, NULL);
}

#define BESIDE_A_FIBER(function)                        \
    {                                                   \
#function, beside_a_fiber, NULL, NULL, function \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        BESIDE_A_FIBER(a_fiber_gets_no_frame_of_the_running_one),
        BESIDE_A_FIBER(a_walk_of_its_own_replaces_the_registered_one),
        BESIDE_A_FIBER(a_fiber_is_not_bridged_to_the_running_stack),
        BESIDE_A_FIBER(a_stackless_coroutine_has_only_its_frames),
        BESIDE_A_FIBER(a_registered_vm_reports_its_coroutine),
        cmocka_unit_test(an_endless_coroutine_is_cut),
        cmocka_unit_test(a_running_stack_keeps_frames_that_have_no_place),
        cmocka_unit_test(contradictions_are_refused),
    };
    return cmocka_run_group_tests(tests, register_vm, NULL);
}
