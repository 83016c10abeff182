/*
 * A Lua module that hands captured stacks to the tests' scripts, as text. It declares the little of
 * Lua's API that it uses, so that one build loads into every interpreter.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <stackweave/lua.h>

#include "base/util.h"
#include "tests/hosts/lua/puc/opaque.h"
#include "tests/hosts/lua/puc/tally.h"
#include "tests/support/step.h"

typedef struct lua_State lua_State;
typedef int c_function(lua_State *state);

void lua_createtable(lua_State *state, int items, int fields);
void lua_pushcclosure(lua_State *state, c_function *function, int upvalues);
void lua_pushstring(lua_State *state, const char *text);
void lua_setfield(lua_State *state, int index, const char *key);
void lua_settop(lua_State *state, int index);
const char *lua_tolstring(lua_State *state, int index, size_t *length);
int luaL_error(lua_State *state, const char *format, ...);
__attribute__((weak)) void lua_call(lua_State *state, int arguments, int results);
__attribute__((weak)) void lua_callk(lua_State *state, int arguments, int results, intptr_t context,
                                     void *continuation);

int luaopen_probe(lua_State *state);

static char buffer[SWV_CAPTURE_BYTES(2048)];
static size_t tallied_bytes = sizeof buffer;
static volatile int calls;

static long number_at(lua_State *state, int index)
{
    const char *text = lua_tolstring(state, index, NULL);
    return text ? strtol(text, NULL, 10) : 0;
}

static void call_first(void *state)
{
    lua_settop(state, 1);
    if (lua_callk)
        lua_callk(state, 0, 0, 0, NULL);
    else
        lua_call(state, 0, 0);
}

/* call(f) */
static NOINLINE int call(lua_State *state)
{
    call_first(state);
    calls++;
    return 0;
}

/* hop(f): the same from a function that leaves no frame, where the optimiser makes it a jump. */
static int hop(lua_State *state)
{
    calls += 2;
    return call(state);
}

/* closure(): a C function like call, which no table holds. */
static int closure(lua_State *state)
{
    lua_pushstring(state, "an upvalue");
    lua_pushcclosure(state, call, 1);
    return 1;
}

/* opaque(f): the same from code that no unwinder can pass. */
static int opaque(lua_State *state)
{
    call_opaquely(call_first, state);
    calls += 3;
    return 0;
}

/* stack([unwinder [, frames]]): the stack, a line a frame. */
static int stack(lua_State *state)
{
    swv_capture_options options = {.size = sizeof options, .unwinder = number_at(state, 1)};
    long frames = number_at(state, 2);
    const swv_stack *captured;
    if (options.unwinder)
        swv_unwinder_load((int)options.unwinder);
    int count = swv_capture(NULL, &options, buffer,
                            frames ? SWV_CAPTURE_BYTES(frames) : sizeof buffer, &captured);
    if (count < 0)
        return luaL_error(state, "the capture failed: %s", strerror(-count));
    char *text = describe_stack(captured);
    lua_pushstring(state, text);
    free(text);
    return 1;
}

static void count_stack(ucontext_t *context, void *user)
{
    (void)user;
    const swv_stack *captured;
    if (swv_capture(context, NULL, buffer, tallied_bytes, &captured) > 0)
        tally_add(captured);
}

static int push_tally(lua_State *state)
{
    char *text = tally_take();
    lua_pushstring(state, text);
    free(text);
    return 1;
}

static timer_t timer;
static struct itimerspec period;

/* Rearmed each time, so that a slow handler cannot starve the program. */
static void on_timer(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    count_stack(context, NULL);
    timer_settime(timer, 0, &period, NULL);
}

/* sample(f, hz): the tally of f's stacks. */
static int sample(lua_State *state)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
    struct sigaction action = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART};
    long hz = number_at(state, 2);
    if (hz < 2 || timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return luaL_error(state, "no timer");
    period.it_value.tv_nsec = 1000000000 / hz;
    sigaction(SIGALRM, &action, NULL);
    timer_settime(timer, 0, &period, NULL);
    call_first(state);
    signal(SIGALRM, SIG_IGN);
    timer_delete(timer);
    return push_tally(state);
}

/* step(f [, frames]): the tally of the stacks at each of f's instructions. */
static int step(lua_State *state)
{
    long frames = number_at(state, 2);
    tallied_bytes = frames ? SWV_CAPTURE_BYTES(frames) : sizeof buffer;
    single_step(call_first, count_stack, state);
    tallied_bytes = sizeof buffer;
    return push_tally(state);
}

/* spin(n): takes time in C. */
static int spin(lua_State *state)
{
    for (long count = number_at(state, 1); count > 0; count--)
        calls++;
    return 0;
}

int luaopen_probe(lua_State *state)
{
    static const struct {
        const char *name;
        c_function *function;
    } functions[] = {{"call", call},     {"hop", hop},   {"opaque", opaque}, {"stack", stack},
                     {"sample", sample}, {"step", step}, {"spin", spin},     {"closure", closure}};
    swv_lua_status status = {.size = sizeof status};
    if (swv_lua_attach(&status) < 0)
        return luaL_error(state, "%s", status.reason);
    swv_thread_attach();
    lua_createtable(state, 0, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++) {
        lua_pushcclosure(state, functions[i].function, 0);
        lua_setfield(state, -2, functions[i].name);
    }
    lua_pushstring(state, status.name);
    lua_setfield(state, -2, "vm");
    return 1;
}
