#include "tests/weave/small_vm.h"

#include <stdio.h>
#include <string.h>

#include "tests/support/step.h"

#define MAX_FRAMES 128

static const struct landmark *landmark_of(const swv_frame *frame, const struct landmark *landmarks)
{
    for (; landmarks && landmarks->function; landmarks++)
        if (frame->function_start == (uintptr_t)landmarks->function &&
            !(frame->flags & SWV_FRAME_VM_INTERNAL))
            return landmarks;
    return NULL;
}

const char *woven(const swv_stack *stack, const struct landmark *landmarks)
{
    static char text[4096];
    char *start = text + sizeof text - 1;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        const struct landmark *landmark = landmark_of(frame, landmarks);
        const char *name = landmark ? landmark->name : frame->name;
        if (!name || strlen(name) + 1 > (size_t)(start - text))
            continue;
        if (*start)
            *--start = ' ';
        start -= strlen(name);
        memcpy(start, name, strlen(name)); /* NOLINT(bugprone-not-null-terminated-result) */
    }
    return start;
}

/* That of the innermost frame that shows, or -1 if it is an interpreter's and so is not said. */
static int expected_activity(const swv_stack *stack, const struct landmark *landmarks)
{
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        const struct landmark *landmark = landmark_of(frame, landmarks);
        if (landmark)
            return landmark->activity;
        if (frame->kind == SWV_KIND_INTERPRETED)
            return SWV_ACTIVITY_INTERPRETER;
        if (frame->flags & SWV_FRAME_VM_INTERNAL)
            break;
    }
    return -1;
}

/* Whether leaving out some of the whole's words gives the part. */
static bool is_part_of(const char *whole, const char *part)
{
    while (whole && *whole && *part) {
        size_t length = strcspn(whole, " ");
        if (length == strcspn(part, " ") && !memcmp(whole, part, length))
            part += length + (part[length] == ' ');
        whole += length + (whole[length] == ' ');
    }
    return whole && !*part;
}

static struct {
    const struct landmark *landmarks;
    const char *const *at;
    int marked, wrong;
    char first_wrong[512];
} steps;

static void check_step(ucontext_t *context, void *user)
{
    (void)user;
    const swv_stack *stack = capture_of(context, NULL);
    const char *text = woven(stack, steps.landmarks);
    int activity = expected_activity(stack, steps.landmarks);
    bool right = stack->end == SWV_END_ROOT && (activity < 0 || activity == stack->activity);
    if (stack->flags) {
        steps.marked++;
        right &= is_part_of(steps.at[0], text) || is_part_of(steps.at[1], text);
    } else {
        steps.at += steps.at[1] && !strcmp(text, steps.at[1]);
        right &= !strcmp(text, *steps.at);
    }
    if (!right && !steps.wrong++)
        snprintf(steps.first_wrong, sizeof steps.first_wrong,
                 "\"%.200s\" (flags %u, activity %d) after \"%.200s\"", text, stack->flags,
                 stack->activity, *steps.at);
}

int check_every_step(void (*run)(void *), const struct landmark *landmarks,
                     const char *const *expected)
{
    run(NULL); /* leaves dead frames on the stack, and binds lazy symbols */
    memset(&steps, 0, sizeof steps);
    steps.landmarks = landmarks;
    steps.at = expected;
    size_t count = single_step(run, check_step, NULL);
    print_message("%zu steps, %d marked\n", count, steps.marked);
    assert_string_equal(steps.first_wrong, "");
    assert_null(steps.at[1]);
    return steps.marked;
}

ucontext_t fiber_context, main_context;

void fiber_start(void (*function)(void))
{
    static _Alignas(16) char memory[256 << 10];
    assert_int_equal(getcontext(&fiber_context), 0);
    fiber_context.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof memory};
    fiber_context.uc_link = &main_context;
    makecontext(&fiber_context, function, 0);
    fiber_continue();
}

void fiber_suspend(void)
{
    assert_int_equal(swapcontext(&fiber_context, &main_context), 0);
}

void fiber_continue(void)
{
    assert_int_equal(swapcontext(&main_context, &fiber_context), 0);
}

const swv_stack *capture_of(const ucontext_t *context, const swv_capture_options *options)
{
    static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
    const swv_stack *stack;
    assert_true(swv_capture(context, options, buffer, sizeof buffer, &stack) >= 0);
    return stack;
}
