/* With this library and ctypes, scripts see their own stacks as a profile would show them. */
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "base/util.h"
#include "native/module.h"
#include "symbols/resolve.h"

#define MAX_FRAMES 512
#define EXPORTED __attribute__((visibility("default")))

EXPORTED int observer_attach(void);
EXPORTED void observer_look(void);
EXPORTED void observer_run_fiber(void (*task)(void), void (*meanwhile)(void), bool apart);
EXPORTED void observer_suspend(void);
EXPORTED void observer_look_at_fiber(int index);
EXPORTED const char *observer_seen(void);
EXPORTED const char *observer_name_of(uintptr_t function);

static swv_resolver *resolver;
static struct swvi_process *process;
static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
static const swv_stack *stack;

int observer_attach(void)
{
    swv_resolver_options options = {.size = sizeof options};
    if (swv_resolver_create(&options, &resolver) < 0)
        return -1;
    process = swvi_process_open(resolver, &(struct swvi_process_desc){.pid = getpid()});
    return swv_hosts_attach(NULL);
}

void observer_look(void)
{
    if (swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) < 0)
        stack = NULL;
}

static ucontext_t fibers[2]; /* the thread's own, and the task's */

/* The task's stack is a part of the thread's, or `apart` from it. */
void observer_run_fiber(void (*task)(void), void (*meanwhile)(void), bool apart)
{
    static char elsewhere[1 << 20];
    char memory[sizeof elsewhere];
    getcontext(&fibers[1]);
    fibers[1].uc_stack = (stack_t){.ss_sp = apart ? elsewhere : memory, .ss_size = sizeof memory};
    fibers[1].uc_link = &fibers[0];
    makecontext(&fibers[1], task, 0);
    swapcontext(&fibers[0], &fibers[1]);
    meanwhile();
    swapcontext(&fibers[0], &fibers[1]);
}

void observer_suspend(void)
{
    swapcontext(&fibers[1], &fibers[0]);
}

void observer_look_at_fiber(int index)
{
    if (swv_capture(&fibers[index], NULL, buffer, sizeof buffer, &stack) < 0)
        stack = NULL;
}

static void print_frame(FILE *out, const swv_source_frame *frame)
{
    if (frame->flags & SWV_FRAME_GAP)
        fputs("gap\t", out);
    else if (frame->vm_name)
        fprintf(out, "builtin\t%s", frame->vm_name);
    else if (frame->vm)
        fprintf(out, "%s\t%s", frame->kind == SWV_KIND_JIT ? "jit" : "script", frame->name);
    else
        fprintf(out, "native\t%s", frame->module ? basename(frame->module->path) : frame->name);
    fputc('\n', out);
}

/* The last stack that was looked at: its marks, then the frames that show, from the root. */
const char *observer_seen(void)
{
    static swv_source_frame frames[4 * MAX_FRAMES];
    static char text[1 << 16];
    int count = swv_resolve(resolver, stack, frames, ARRAY_LENGTH(frames));
    FILE *out = count > 0 ? fmemopen(text, sizeof text, "w") : NULL;
    if (!out)
        return NULL;
    fprintf(out, "%d %d %u\n", stack->end, stack->activity, stack->flags);
    while (count-- > 0)
        if (!(frames[count].flags & SWV_FRAME_VM_INTERNAL))
            print_frame(out, &frames[count]);
    fclose(out);
    return text;
}

/* What a frame at the start of this function is called, if a script has called it. */
const char *observer_name_of(uintptr_t function)
{
    static struct swvi_source_stack resolved;
    struct swvi_module scratch;
    const struct swvi_module *module = swvi_module_find(function, &scratch);
    swv_frame frames[] = {{.pc = function,
                           .module = module ? &module->info : NULL,
                           .flags = SWV_FRAME_PHYSICAL | SWV_FRAME_EXACT_PC},
                          {.name = "f", .vm = "Python", .kind = SWV_KIND_INTERPRETED}};
    if (swvi_resolve(process, frames, ARRAY_LENGTH(frames), &resolved) < 0)
        return NULL;
    return resolved.frames[resolved.count - 2].vm_name;
}
