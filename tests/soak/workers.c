/* What the threads do. Each round checks its own result. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "examples/jit/toy.h"
#include "tests/soak/soak.h"

/* The two Luas define the same names, so neither can be linked. */
static void *lua54, *luajit;

static void run_script(void *library)
{
    void *state = CALL(library, "luaL_newstate", void *, void)();
    CALL(library, "luaL_openlibs", void, void *)(state);
    int error = CALL(library, "luaL_loadfilex", int, void *, const char *,
                     const char *)(state, SCRIPT, NULL);
    if (!error && library == luajit)
        error = CALL(library, "lua_pcall", int, void *, int, int, int)(state, 0, 0, 0);
    else if (!error)
        error = CALL(library, "lua_pcallk", int, void *, int, int, int, intptr_t,
                     void *)(state, 0, 0, 0, 0, NULL);
    if (error)
        soak_fail("%s",
                  CALL(library, "lua_tolstring", char *, void *, int, size_t *)(state, -1, NULL));
    CALL(library, "lua_close", void, void *)(state);
}

static void lua_round(void)
{
    run_script(lua54);
}

static void luajit_round(void)
{
    run_script(luajit);
}

static int64_t sum(toy_callback *callback, int64_t x)
{
    int64_t total = 0;
    for (int64_t i = 0; i < x; i++)
        total += callback(i);
    return total;
}

static void toy_round(void)
{
    static const struct toy_native natives[] = {{"sum", sum}, {NULL, NULL}};
    struct toy *toy = toy_load("soak.toy",
                               "def square x x * end\n"
                               "def squares x sum:square end\n"
                               "def row 20 squares x * end\n"
                               "def main x sum:row end\n",
                               natives);
    REQUIRE(toy);
    toy->hot = 20;
    toy->lifetime = 200;
    REQUIRE(toy_call(toy_find(toy, "main"), 1000) == INT64_C(2470) * 999 * 1000 / 2);
    toy_close(toy);
}

static void load_round(void)
{
    static const char *const paths[] = {PLUGIN1, PLUGIN2};
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen(paths[i], RTLD_LAZY);
        REQUIRE(plugin);
        REQUIRE(CALL(plugin, "plugin_run", int, int)(200) == 200 * 201 / 2);
        REQUIRE(dlclose(plugin) == 0);
    }
}

static void throw_round(void)
{
    REQUIRE(soak_throw());
}

/* The child captures in the state that the other threads left, and every second one calls exec. */
static void fork_round(void)
{
    static bool execs;
    execs = !execs;
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        char buffer[SWV_CAPTURE_BYTES(32)];
        const swv_stack *stack;
        if (swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) < 2)
            _exit(1);
        if (execs)
            execl("/bin/true", "true", (char *)NULL);
        _exit(execs);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    REQUIRE(usleep(5000) == 0);
}

static void *short_life(void *unused)
{
    swv_sampler_thread_attach();
    for (int i = 0; i < 10; i++)
        throw_round();
    return unused;
}

static void thread_round(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, short_life, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

struct worker workers[WORKER_COUNT] = {
    {.name = "lua", .round = lua_round, .vm = "Lua 5.4"},
    {.name = "lua", .round = lua_round, .vm = "Lua 5.4"},
    {.name = "luajit", .round = luajit_round, .vm = "LuaJIT"},
    {.name = "luajit", .round = luajit_round, .vm = "LuaJIT"},
    {.name = "python", .round = python_round, .vm = "Python"},
    {.name = "sample jit", .round = toy_round, .vm = "toy"},
    {.name = "dlopen", .round = load_round},
    {.name = "exceptions", .round = throw_round},
    {.name = "forks", .round = fork_round},
    {.name = "threads", .round = thread_round},
    {.name = "wild reads", .round = wild_round},
};

void workers_prepare(void)
{
    lua54 = dlopen("liblua5.4.so.0", RTLD_NOW);
    luajit = dlopen("libluajit-5.1.so.2", RTLD_NOW);
    if (!lua54 || !luajit)
        soak_fail("%s", dlerror());
    swv_lua_status status = {.size = sizeof status};
    if (swv_lua_attach(&status) != 2)
        soak_fail("attached only '%s': %s", status.name, status.reason);
    python_prepare();
    REQUIRE(toy_weave_interpreter() == 0);
}
