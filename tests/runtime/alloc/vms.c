/* `record --alloc` on each VM. The true bytes are those that the VM itself counts. */
#include <stdio.h>
#include <string.h>

#include "tests/runtime/alloc/bytes.h"

#define SCRIPTS SOURCE_DIR "/tests/runtime/alloc/"
#define EXTRAS SOURCE_DIR "/build/extras/"
#define NARROW EXTRAS "luajit-narrow/usr/"
#define LIBPYTHON "libpython3.11.so.1.0"
#define FINELY "--alloc-interval 16k "

struct truth {
    long leak, churn;
};

static void skip_unless_it_runs(const char *command)
{
    if (!run_expecting(0, "%s >/dev/null 2>&1 && echo 1; true", command))
        skip_because("it is not installed");
}

static struct truth record(const char *options, const char *vm, const char *script, int argument)
{
    struct run run = run_command(WATCHDOG_SECONDS, RECORD_BYTES "%s-- %s " SCRIPTS "%s %d", options,
                                 vm, script, argument);
    if (run.status)
        fail_msg("%s exited with %d:\n%s", vm, run.status, run.err);
    assert_null(strstr(run.err, "not counted"));
    char *rest;
    struct truth truth = {.leak = strtol(run.out, &rest, 10)};
    truth.churn = strtol(rest, NULL, 10);
    run_free(&run);
    return truth;
}

static void check_script(const char *vm, const char *script)
{
    bool is_lua = strstr(script, ".lua");
    struct truth truth = record("", vm, script, is_lua ? 100 : 0);
    long total = allocated(".");
    assert_near(total, truth.leak + truth.churn, 5);
    assert_leak_ranks_first("--scripts");

    truth = record(FINELY, vm, script, is_lua ? 10 : 0);
    long leak = allocated(";leak "), churn = allocated(";churn "), leaked = live(";leak ");
    assert_near(leak, truth.leak, 5);
    assert_near(churn, truth.churn, 5);
    assert_near(leaked, truth.leak, 5);
    assert_in_range(live(";churn "), 0, truth.leak / 4);
}

static void skip_without_lua(const char *lua)
{
    char command[512];
    snprintf(command, sizeof command, "%s -v", lua);
    skip_unless_it_runs(command);
}

/* At some points of the collector's cycle, the heap holds more garbage than the leak. */
static void lua_leak_ranks_first(void **state)
{
    skip_without_lua(*state);
    check_script(*state, "leak.lua");
    for (int rounds = 30; rounds < 48; rounds += 6) {
        struct truth truth = record("--alloc-interval 64k ", *state, "leak.lua", rounds);
        assert_in_range(live(";churn "), 0, truth.leak / 4);
    }
}

static void lua_keeps_what_only_looks_like_garbage(void **state)
{
    skip_without_lua(*state);
    long each = record(FINELY, *state, "kinds.lua", 0).leak;
    long shared = live(";keep_shared "), queued = live(";enqueue "), some = live(";keep_some ");
    long late = live(";keep_late ");
    assert_near(shared, each, 10);
    assert_near(late, each, 10);
    /* What has lately left the queue cannot be told from what is in it. */
    assert_in_range(queued, each * 3 / 4, each * 2);
    assert_near(some, each, 25);
    assert_in_range(live(";drop_shared "), 0, each / 4);
}

static void python_leak_ranks_first(void **state)
{
    char command[512];
    snprintf(command, sizeof command, "%s -V", (const char *)*state);
    skip_unless_it_runs(command);
    check_script(*state, "leak.py");
}

/* Python then puts an allocator of its own in the place of our first hooks. */
static void python_may_choose_its_allocator(void **state)
{
    (void)state;
    skip_unless_it_runs("/usr/bin/python3 -V");
    static const char *const pythons[] = {"env PYTHONMALLOC=malloc /usr/bin/python3",
                                          "env PYTHONMALLOC=pymalloc /usr/bin/python3",
                                          "/usr/bin/python3 -X dev"};
    for (size_t i = 0; i < ARRAY_LENGTH(pythons); i++)
        check_script(pythons[i], "leak.py");
}

static void python_may_be_loaded_late(void **state)
{
    (void)state;
    skip_unless_it_runs("env LD_PRELOAD=" LIBPYTHON " true 2>&1 | wc -l | grep -x 0");
    struct truth truth = record(FINELY, TEST_BIN_DIR "/alloc_embedder " LIBPYTHON, "leak.py", 2);
    long leaked = live(";leak "), churn = allocated(";churn ");
    assert_near(leaked, truth.leak, 5);
    assert_near(churn, truth.churn, 5);
}

static void check_embedder(const char *library, const char *environment)
{
    long growth =
        run_expecting(0, RECORD_BYTES FINELY "-- env %s " TEST_BIN_DIR "/alloc_embedder %s",
                      environment, library);
    /* An arena of LuaJIT's that is left behind takes 32 pages or more. */
    assert_true(growth < 200 * 32 / 4);
    assert_at_least(allocated(";request "), 200 * 3000 * 8);
    assert_int_equal(live(";request "), 0);
    assert_leak_ranks_first("");
}

static void only_the_last_state_stays_live(void **state)
{
    char text[512];
    snprintf(text, sizeof text, "env LD_PRELOAD=%s true 2>&1 | wc -l | grep -x 0",
             (const char *)*state);
    skip_unless_it_runs(text);
    snprintf(text, sizeof text, "LD_PRELOAD=%s", (const char *)*state);
    check_embedder(*state, text);
    long requests = allocated(";request ");
    check_embedder(*state, "LATE=1");
    long late = allocated(";request ");
    assert_near(late, requests, 5);
}

static void luajit_ffi_finds_our_malloc(void **state)
{
    (void)state;
    skip_unless_it_runs("luajit -v");
    run_expecting(0,
                  RECORD_BYTES "-- luajit -e \"ffi = require 'ffi' ffi.cdef 'void *malloc(size_t)' "
                               "function leak() for i = 1, 4096 do ffi.C.malloc(8192) end end "
                               "leak()\"");
    long leaked = live(";leak ");
    assert_near(leaked, 4096L * 8192, 5);
}

static void node_weaves_malloc_and_says_what_is_missing(void **state)
{
    (void)state;
    skip_unless_it_runs("node -v");
    if (ON_AARCH64)
        skip_because("V8 is read on x86-64 alone");
    run_expecting(0, RECORD_BYTES "-- node -e 'function buffers() { for (let i = 0; i < 64; i++) "
                                  "new ArrayBuffer(1 << 20) }; buffers()'");
    long bytes = allocated(";buffers ");
    assert_near(bytes, 64L << 20, 5);
    assert_true(report_holds("", "are not counted, only what it and its libraries take"));
}

/* Node frees all buffers as it ends. Those of a worker that ended earlier are not live. */
static void node_leak_ranks_first(void **state)
{
    static const char script[] =
        "function leak() { globalThis.kept = []; for (let i = 0; i < 8; i++) "
        "kept.push(new ArrayBuffer(4 << 20)) }\n"
        "const work = 'function brief() { globalThis.kept = new ArrayBuffer(64 << 20) }; brief()'\n"
        "new (require('worker_threads').Worker)(work, {eval: true}).on('exit', leak)\n";
    char command[512];
    snprintf(command, sizeof command, "%s -v", (const char *)*state);
    skip_unless_it_runs(command);
    if (ON_AARCH64)
        skip_because("V8 is read on x86-64 alone");
    write_file("leak.js", script, sizeof script - 1);
    run_expecting(0, RECORD_BYTES "-- %s leak.js", (const char *)*state);
    long leaked = live(";leak ");
    assert_near(leaked, 32L << 20, 5);
    assert_at_least(allocated(";brief "), 64L << 20);
    assert_in_range(live(";brief "), 0, 1 << 20);
}

/* The argument names one of the groups, so that each run is short. */
int main(int argc, char **argv)
{
#define ON(test, vm)                                                       \
    {                                                                      \
#test " " vm, test, enter_scratch_folder, leave_scratch_folder, vm \
    }
    const struct CMUnitTest lua[] = {ON(lua_leak_ranks_first, "lua5.1"),
                                     ON(lua_leak_ranks_first, "lua5.2"),
                                     ON(lua_leak_ranks_first, "lua5.3"),
                                     ON(lua_leak_ranks_first, "lua5.4"),
                                     ON(lua_leak_ranks_first, EXTRAS "lua-5.5.0/bin/lua"),
                                     ON(lua_keeps_what_only_looks_like_garbage, "lua5.1"),
                                     ON(lua_keeps_what_only_looks_like_garbage, "lua5.4")};
    const struct CMUnitTest luajit[] = {
        ON(lua_leak_ranks_first, "luajit"),
        ON(lua_leak_ranks_first, "luajit -joff"),
        ON(lua_leak_ranks_first, EXTRAS "luajit-current/bin/luajit"),
        ON(lua_leak_ranks_first, NARROW "bin/tarantool"),
        ON(lua_keeps_what_only_looks_like_garbage, "luajit -joff"),
        ON(luajit_ffi_finds_our_malloc, "")};
    const struct CMUnitTest python[] = {
        ON(python_leak_ranks_first, "/usr/bin/python3"),
        ON(python_leak_ranks_first, EXTRAS "python-3.10/bin/python3"),
        ON(python_leak_ranks_first, EXTRAS "python-3.12/bin/python3"),
        ON(python_leak_ranks_first, EXTRAS "python-3.13/bin/python3"),
        ON(python_leak_ranks_first, EXTRAS "python-3.14t/bin/python3"),
        ON(python_leak_ranks_first, EXTRAS "python-3.15/bin/python3"),
        ON(python_may_choose_its_allocator, ""),
        ON(python_may_be_loaded_late, "")};
    const struct CMUnitTest others[] = {
        ON(only_the_last_state_stays_live, "liblua5.4.so.0"),
        ON(only_the_last_state_stays_live, "libluajit-5.1.so.2"),
        ON(only_the_last_state_stays_live, "liblua5.2.so.0"),
        ON(only_the_last_state_stays_live, NARROW "lib/x86_64-linux-gnu/libtexluajit.so.2"),
        ON(node_leak_ranks_first, "node"),
        ON(node_leak_ranks_first, EXTRAS "node-26/bin/node"),
        ON(node_weaves_malloc_and_says_what_is_missing, "")};
#define RUN(group) \
    (argc < 2 || strcmp(argv[1], #group) == 0 ? cmocka_run_group_tests(group, NULL, NULL) : 0)
    return RUN(lua) + RUN(luajit) + RUN(python) + RUN(others) != 0;
}
