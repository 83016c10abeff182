/*
 * An addon whose step(function) captures at every instruction of generated code while the function
 * runs, and at some of C++. It returns a line for each different stack, which steps.js judges:
 *
 *     COUNT <tab> VERDICT <tab> WHERE <tab> FRAME <tab> FRAME ...
 *
 * VERDICT is "marked", or how the physical frames compare with a shadow stack: "exact", "more" or
 * "wrong". WHERE is the first pc that gave the line. The frames are those that V8's host named,
 * outermost first, each as "TIER LINE NAME".
 */
#include <stdio.h>
#include <string.h>

#include <stackweave/stackweave.h>

#include "base/arch.h"
#include "base/util.h"
#include "tests/hosts/v8/node_api.h"
#include "tests/hosts/v8/shadow.h"
#include "tests/support/step.h"
#include ARCH_HEADER(base, keys.h)

#define MAX_FRAMES 256
#define MAX_LINES 4096
#define LINE_BYTES 1024
#define UNCACHED_STRIDE 29
#define CPP_STRIDE 61
#define PAGE 4096

static struct line {
    size_t count;
    uintptr_t pc;
    char text[LINE_BYTES];
} lines[MAX_LINES];

struct run {
    napi_env env;
    napi_callback_info info;
    uintptr_t base; /* frames from this address up were there before the run */
    size_t steps;
    struct shadow shadow;
};

/* The builtins' second mapping is reported as the first, which has the same offsets in pages. */
static bool is_same_pc(uintptr_t captured, uintptr_t real)
{
    return captured == real || (captured % PAGE == real % PAGE &&
                                memcmp((char *)captured - 2, (char *)real - 2, 4) == 0);
}

/* V8 pushes return addresses of its own when it resumes a function, so there may be more frames. */
static const char *compare(const struct run *run, const swv_frame *const *frames, size_t count)
{
    size_t left = run->shadow.depth, callers = 0;
    for (size_t i = 1; i < count && left; i++) {
        if (!(frames[i]->flags & SWV_FRAME_PHYSICAL) || frames[i]->cfa == frames[0]->cfa)
            continue;
        callers++;
        left -= is_same_pc(frames[i]->pc, run->shadow.calls[left - 1].return_address);
    }
    return left ? "wrong" : callers > run->shadow.depth ? "more" : "exact";
}

static bool is_unexplained(const swv_frame *frame)
{
    return !frame->module && !frame->name && !(frame->flags & SWV_FRAME_VM_INTERNAL);
}

static void describe(const struct run *run, const swv_stack *stack, char *text)
{
    const swv_frame *frames[2 * MAX_FRAMES], *frame = NULL;
    size_t count = 0;
    bool marked = stack->flags || stack->end != SWV_END_ROOT, unexplained = false;
    while (count < ARRAY_LENGTH(frames) && (frame = swv_stack_next(stack, frame))) {
        frames[count++] = frame;
        unexplained |= is_unexplained(frame);
    }
    const char *verdict = marked ? "marked" : unexplained ? "wrong" : compare(run, frames, count);
    int length = snprintf(text, LINE_BYTES, "%s\t", verdict);
    while (count-- && length < LINE_BYTES)
        if (frames[count]->name && frames[count]->sp < run->base)
            length +=
                snprintf(text + length, LINE_BYTES - (size_t)length, "\t%d%s %d %s",
                         frames[count]->kind == SWV_KIND_INTERPRETED ? -1 : frames[count]->tier,
                         frames[count]->flags & SWV_FRAME_APPROXIMATE ? "~" : "",
                         frames[count]->line, frames[count]->name);
}

static void count_line(const char *text, uintptr_t pc)
{
    uint64_t hash = swvi_hash_bytes(0, text, strlen(text));
    for (size_t tries = 0; tries < MAX_LINES; tries++) {
        struct line *line = &lines[(hash + tries) % MAX_LINES];
        if (!line->count) {
            line->pc = pc;
            memcpy(line->text, text, strlen(text) + 1);
        }
        if (strcmp(line->text, text) == 0) {
            line->count++;
            return;
        }
    }
    __builtin_trap();
}

static const swv_frame *next_physical(const swv_stack *stack, const swv_frame *frame)
{
    do
        frame = swv_stack_next(stack, frame);
    while (frame && !(frame->flags & SWV_FRAME_PHYSICAL));
    return frame;
}

/* Whether a walk that asks for each frame's layout finds the same physical frames. */
static bool is_same_uncached(const ucontext_t *context, const swv_stack *stack)
{
    static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
    const swv_capture_options options = {.size = sizeof options, .flags = SWV_CAPTURE_UNCACHED};
    const swv_stack *uncached;
    if (swv_capture(context, &options, buffer, sizeof buffer, &uncached) <= 0)
        return false;
    const swv_frame *one = NULL, *other = NULL;
    do {
        one = next_physical(stack, one);
        other = next_physical(uncached, other);
    } while (one && other && one->pc == other->pc && one->cfa == other->cfa &&
             one->trust == other->trust);
    return !one && !other && stack->end == uncached->end;
}

static void at_step(ucontext_t *context, void *user)
{
    static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
    struct run *run = user;
    const swv_stack *stack;
    char text[LINE_BYTES];
    uintptr_t start;
    size_t length;
    static unsigned captures;
    /* This reads code too, but must leave the capture to open protection keys for itself. */
    uint32_t keys = swvi_open_keys();
    shadow_step(&run->shadow, context);
    swvi_restore_keys(keys);
    bool is_cpp = swv_function_range(*swvi_context_pc(context), &start, &length) == 0;
    if (is_cpp && run->steps++ % CPP_STRIDE)
        return;
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) <= 0 ||
        (captures++ % UNCACHED_STRIDE == 0 && !is_same_uncached(context, stack)))
        __builtin_trap();
    keys = swvi_open_keys();
    describe(run, stack, text);
    swvi_restore_keys(keys);
    const swv_frame *leaf = swv_stack_next(stack, NULL);
    count_line(text, leaf->pc - (leaf->module ? leaf->module->bias : 0));
}

static void run_argument(void *user)
{
    const struct run *run = user;
    call_argument(run->env, run->info);
}

static napi_value step(napi_env env, napi_callback_info info)
{
    static char report[sizeof lines + (size_t)MAX_LINES * 64];
    struct run run = {.env = env, .info = info, .base = (uintptr_t)__builtin_frame_address(0)};
    size_t length = 0;
    napi_value result;
    single_step(run_argument, at_step, &run);
    for (struct line *line = lines; line < lines + MAX_LINES; line++) {
        const char *frames = strchr(line->text, '\t');
        if (line->count)
            length += (size_t)sprintf(report + length, "%zu\t%.*s\t%lx%s\n", line->count,
                                      (int)(frames - line->text), line->text, line->pc, frames + 1);
        line->count = 0;
    }
    napi_create_string_utf8(env, report, length, &result);
    return result;
}

static napi_value load_decoder(napi_env env, napi_callback_info info)
{
    (void)info;
    const char *answer = swv_decoder_load() == 0 ? "yes" : "";
    napi_value result;
    napi_create_string_utf8(env, answer, strlen(answer), &result);
    return result;
}

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
    swv_host_status status = {.size = sizeof status};
    if (swv_fault_recovery_install() < 0 || swv_hosts_attach(&status) <= 0)
        napi_throw_error(env, NULL, status.reason);
    export_function(env, exports, "step", step);
    export_function(env, exports, "loadDecoder", load_decoder);
    return exports;
}
