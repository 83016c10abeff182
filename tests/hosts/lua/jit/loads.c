#include "tests/hosts/lua/jit/loads.h"

#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <stackweave/lua.h>

#include "base/util.h"

#define MAX_LINES 256
#define STACKS_SHOWN 3

const char *const load_names[LOAD_COUNT] = {"traces",  "interpreted", "coroutines", "garbage",
                                            "errors",  "growth",      "callbacks",  "exits",
                                            "flushes", "hooks"};

static char lines[MAX_LINES][128];

/* By the line where it is defined. */
static struct function {
    char name[32];
    int last_line;
} functions[MAX_LINES];

static void give_up(const char *why)
{
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static __thread timer_t timer;

/* For one signal at a time, so that a slow handler cannot hold the load at one instruction. */
static void arm_timer(void)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 100000}}, NULL);
}

static void on_tick(int number, siginfo_t *info, void *ucontext)
{
    (void)number;
    struct tally *tally = info->si_value.sival_ptr;
    loads_judge(ucontext, tally);
    if (tally->samples < tally->wanted)
        arm_timer();
}

void loads_prepare(void)
{
    swv_lua_status status = {.size = sizeof status};
    if (swv_lua_attach(&status) < 1)
        give_up(status.reason);
    FILE *file = fopen(LOADS_PATH, "r");
    if (!file)
        give_up("cannot open " LOADS_PATH);
    struct function *open = NULL;
    for (int n = 1; n < MAX_LINES && fgets(lines[n], sizeof lines[n], file); n++) {
        if (sscanf(lines[n], "local function %31[a-z_]", functions[n].name) == 1 ||
            sscanf(lines[n], "function %31[a-z_]", functions[n].name) == 1) {
            open = &functions[n];
            open->last_line = n;
        } else if (open && strcmp(lines[n], "end\n") == 0) {
            open->last_line = n;
        }
    }
    fclose(file);
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO}, NULL);
}

static int via_c(lua_State *L)
{
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

lua_State *loads_open(int seed)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "via_c", via_c);
    if (luaL_dofile(L, LOADS_PATH))
        give_up(lua_tostring(L, -1));
    loads_run(L, "set_seed", seed);
    return L;
}

void loads_run(lua_State *L, const char *load, int rounds)
{
    lua_getglobal(L, load);
    lua_pushinteger(L, rounds);
    /* It leaves no frame of its own, so a trace may be all that there is of the VM. */
    lua_call(L, 1, 0);
}

static bool is_exact(const swv_frame *frame)
{
    return frame->line && !(frame->flags & SWV_FRAME_APPROXIMATE);
}

static int last_line(const swv_frame *frame)
{
    return frame->line_end ? frame->line_end : frame->line;
}

static bool mentions(const swv_frame *caller, const char *name)
{
    int first = is_exact(caller) ? caller->line : caller->first_line + 1;
    int last = is_exact(caller) ? last_line(caller) : functions[caller->first_line].last_line;
    for (int n = first; n <= last; n++) {
        if (strstr(lines[n], name))
            return true;
    }
    return false;
}

static bool may_call(const swv_frame *caller, const char *callee, bool through_c)
{
    /* The VM calls these two from anywhere. */
    if (strcmp(callee, "finalize") == 0 || strcmp(callee, "handle") == 0)
        return true;
    bool needs_c = mentions(caller, "via_c(");
    return mentions(caller, callee) &&
           (through_c ? needs_c : !needs_c || !is_exact(caller) || caller->line_end);
}

static bool is_possible(const swv_stack *stack, const char *load)
{
    const char *callee = NULL;
    bool through_c = false, lost = stack->flags & SWV_STACK_VM_LOST;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        through_c |= frame->flags & SWV_FRAME_PHYSICAL && frame->function_start == (uintptr_t)via_c;
        if (frame->kind == SWV_KIND_NATIVE || !frame->source)
            continue;
        if (strcmp(frame->source, LOADS_PATH) != 0 || frame->first_line >= MAX_LINES)
            return false;
        const struct function *function = &functions[frame->first_line];
        if (frame->line &&
            (frame->line < frame->first_line || last_line(frame) > function->last_line))
            return false;
        if (callee && !lost && !may_call(frame, callee, through_c))
            return false;
        callee = function->name;
        through_c = false;
    }
    if (lost || stack->end != SWV_END_ROOT)
        return true;
    return !through_c && (!callee || strcmp(callee, load) == 0);
}

/* Errors, and traces that the compiler gives up, are thrown through the system's unwinder. */
static bool is_landing(const swv_stack *stack)
{
    const swv_frame *last = NULL;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        last = frame->flags & SWV_FRAME_PHYSICAL ? frame : last;
    return stack->end == SWV_END_SWITCHING && last && last->module &&
           strstr(last->module->path, "libgcc_s");
}

void loads_judge(const void *ucontext, struct tally *tally)
{
    static __thread char buffer[SWV_CAPTURE_BYTES(512)];
    const swv_stack *stack;
    if (swv_capture(ucontext, NULL, buffer, sizeof buffer, &stack) < 0)
        abort();

    const swv_frame *leaf = NULL;
    while ((leaf = swv_stack_next(stack, leaf)) && (leaf->kind == SWV_KIND_NATIVE || !leaf->source))
        continue;
    tally->samples++;
    tally->rooted += stack->end == SWV_END_ROOT;
    tally->switching += is_landing(stack);
    tally->lost += !!(stack->flags & SWV_STACK_VM_LOST);
    tally->trimmed += !!(stack->flags & SWV_STACK_VM_TRIMMED);
    tally->with_lua += leaf != NULL;
    tally->no_line += leaf && !leaf->line;
    tally->compiled += leaf && leaf->kind == SWV_KIND_JIT;
    tally->inlined += leaf && leaf->flags & SWV_FRAME_INLINED;
    tally->activities[stack->activity]++;
    if (!is_possible(stack, tally->load) && tally->impossible++ < STACKS_SHOWN)
        swv_stack_print(stack, STDERR_FILENO);
}

void loads_sample(struct tally *tally, int seed, long samples)
{
    lua_State *L = loads_open(seed);
    tally->wanted = samples;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, .sigev_value.sival_ptr = tally};
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        give_up("cannot make a timer");
    arm_timer();
    while (__atomic_load_n(&tally->samples, __ATOMIC_RELAXED) < samples)
        loads_run(L, tally->load, 400);
    timer_delete(timer);
    lua_close(L);
}
