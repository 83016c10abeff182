/*
 * Embeds Lua, and prints a woven backtrace from its own signal handler: a timer stops the script
 * somewhere inside a callback, inside a sort, inside a coroutine.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/stackweave.h>

static const char script[] = "local function callback()\n"
                             "  wait_for_signal()\n"
                             "end\n"
                             "local function compare(a, b)\n"
                             "  string.gsub(a, '.', callback)\n"
                             "  return a < b\n"
                             "end\n"
                             "local function body()\n"
                             "  table.sort({'b', 'a'}, compare)\n"
                             "end\n"
                             "local function guarded()\n"
                             "  assert(coroutine.resume(coroutine.create(body)))\n"
                             "end\n"
                             "assert(pcall(guarded))\n";

static volatile sig_atomic_t printed;

static void on_timer(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    static char buffer[SWV_CAPTURE_BYTES(128)];
    const swv_stack *stack;
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) > 0)
        swv_stack_print(stack, STDOUT_FILENO);
    printed = 1;
}

static int wait_for_signal(lua_State *state)
{
    (void)state;
    if (!printed)
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 10000}, NULL);
    while (!printed) {
    }
    return 0;
}

int main(void)
{
    /* If this fails, captures still hold the native frames. */
    swv_lua_status status = {.size = sizeof status};
    if (SWV_LUA_ATTACH(&status) < 0)
        fprintf(stderr, "no Lua frames: %s\n", status.reason);

    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO}, NULL);

    lua_State *state = luaL_newstate();
    if (!state)
        return 1;
    luaL_openlibs(state);
    lua_register(state, "wait_for_signal", wait_for_signal);
    int failed =
        luaL_loadbuffer(state, script, sizeof script - 1, "=example") || lua_pcall(state, 0, 0, 0);
    if (failed)
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
    lua_close(state);
    return failed;
}
