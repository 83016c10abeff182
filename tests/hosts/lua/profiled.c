/*
 * States that come and go while they are sampled. It is built for each VM twice: with the embedded
 * profiler, and BY_MODULE as a host that has no copy of stackweave but the one that Lua loads.
 */
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/lua.h>
#include <stackweave/profiler.h>

#include "tests/support/budget.h"
#include "tests/support/test.h"

/* burn(seconds) goes by the CPU time of the whole process. */
#define PRELUDE                                                                  \
    "load = loadstring or load\n"                                                \
    "function burn(seconds)\n"                                                   \
    "  local deadline = os.clock() + seconds\n"                                  \
    "  repeat for i = 1, 2000 do tostring(i) end until os.clock() > deadline\n"  \
    "end\n"                                                                      \
    "function finalized(f)\n"                                                    \
    "  if not newproxy then return setmetatable({}, {__gc = f}) end\n"           \
    "  local proxy = newproxy(true) getmetatable(proxy).__gc = f return proxy\n" \
    "end\n"

/* Not by cmocka, since other threads and fork children call it too. */
static void run(lua_State *state, const char *script)
{
    if (luaL_loadbuffer(state, script, strlen(script), "=script") || lua_pcall(state, 0, 0, 0)) {
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
        _exit(1);
    }
}

static lua_State *open_state(const char *script)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    run(state, PRELUDE);
    run(state, script);
    return state;
}

#ifdef BY_MODULE

#define REQUIRE \
    "package.cpath = '" MODULE_PATH "' sw = require 'stackweave' assert(sw.vm, sw.refused) "

static lua_State *owner;

static void start(void)
{
    owner = open_state(REQUIRE "sw.start {hz = 5000}");
}

static void stop_and_save(void)
{
    run(owner, "sw.stop():save 'out.folded'");
    lua_close(owner);
}

#else

static swv_profiler *profiler;

static void start(void)
{
    swv_sampler_options options = {.size = sizeof options, .hz = 5000};
    assert_int_equal(swv_lua_attach(NULL), 1);
    assert_int_equal(swv_profiler_start(&options, &profiler), 0);
}

static void stop_and_save(void)
{
    swv_profile *profile;
    assert_int_equal(swv_profiler_stop(profiler, &profile), 0);
    assert_int_equal(swv_profile_save(profile, "out.folded", NULL, NULL), 0);
    swv_profile_destroy(profile);
}

#endif

/* The weight of the saved stacks that match a regular expression. */
static long weight_of(const char *pattern)
{
    regex_t regex;
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    char *text = read_file("out.folded", NULL), *rest = text;
    long weight = 0;
    for (const char *line; (line = strtok_r(rest, "\n", &rest));)
        if (regexec(&regex, line, 0, NULL, 0) == 0)
            weight += strtol(strrchr(line, ' '), NULL, 10);
    free(text);
    regfree(&regex);
    return weight;
}

/* Of the 500 periods in a tenth of a second. The profiler's own thread takes some of that time. */
#define assert_sampled(pattern) assert_in_range(weight_of(pattern), 100, INT32_MAX)

/* Each function soon has the address of a dead one, whose name and callee are others. */
static void collected_functions_keep_their_own_names(void **unused)
{
    (void)unused;
    start();
    lua_close(open_state("local text = 'local function inner_N() burn(0.002) end\\n'\n"
                         "  .. 'local function outer_N() inner_N() end outer_N()'\n"
                         "for round = 1, 100 do\n"
                         "  local name = round % 2 == 0 and 'a' or 'b'\n"
                         "  load(text:gsub('N', name), '=chunk_' .. name)() collectgarbage()\n"
                         "end"));
    stop_and_save();
    assert_sampled("outer_a \\(chunk_a:2\\);inner_a \\(chunk_a:1\\);burn ");
    assert_sampled("outer_b \\(chunk_b:2\\);inner_b \\(chunk_b:1\\);burn ");
    assert_int_equal(weight_of("(outer|inner|chunk)_a.*(outer|inner|chunk)_b"), 0);
    assert_int_equal(weight_of("(outer|inner|chunk)_b.*(outer|inner|chunk)_a"), 0);
}

static REAL_FRAME void close_slowly(lua_State *state)
{
    lua_close(state);
}

static void a_closing_state_shows_its_finalizers(void **unused)
{
    (void)unused;
    start();
    close_slowly(open_state("\n\nkept = finalized(function() burn(0.1) end)"));
    stop_and_save();
    assert_sampled("close_slowly.*\\(script:3\\);burn ");
}

/* Under the sanitizers a state's life takes over ten times as long, and so yields more samples. */
#define LIVES_DIVISOR (SANITIZED ? 10 : 1)
#define ROUNDS (SANITIZED ? 4 : 10)

static atomic_bool stopping;
static atomic_int lives;

static REAL_FRAME void *live_and_die(void *unused)
{
    for (; !stopping; lives++)
        lua_close(open_state("local function deep(n) if n > 0 then deep(n - 1) end end\n"
                             "coroutine.wrap(function() deep(150) coroutine.yield() end)()\n"
                             "pcall(error) kept = finalized(function() deep(150) end)\n"
                             "for i = 1, 300 do kept = {kept, tostring(i)} end"));
    return unused;
}

/* It rests between its turns, which leaves the processor to other tests. */
static REAL_FRAME void *stay_in_c(void *unused)
{
    while (!stopping) {
        FOR_CPU_MS(12)
        continue;
        usleep(40000);
    }
    return unused;
}

static void let_live(int count)
{
    for (int end = lives + 1 + count / LIVES_DIVISOR; lives < end;)
        usleep(1000);
}

static void end_thread(pthread_t thread)
{
    stopping = true;
    pthread_join(thread, NULL);
}

static pthread_t begin_thread(void *(*body)(void *), void *user)
{
    pthread_t thread;
    stopping = false;
    assert_int_equal(pthread_create(&thread, NULL, body, user), 0);
    return thread;
}

static void states_open_and_close_while_sampling_starts_and_stops(void **unused)
{
    (void)unused;
    pthread_t in_lua = begin_thread(live_and_die, NULL), in_c = begin_thread(stay_in_c, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        start();
        let_live(round < ROUNDS - 1 ? 20 : 1500);
        stop_and_save();
    }
    end_thread(in_lua);
    end_thread(in_c);
    assert_true(weight_of("live_and_die.*deep \\(script:1\\)") > 0);
    assert_true(weight_of("stay_in_c") > 0);
    assert_int_equal(weight_of("stay_in_c.*script|script.*stay_in_c"), 0);
}

#ifdef BY_MODULE

/* Lua then calls dlclose on the module, while another thread may be in its handler. */
static void closing_the_state_that_samples_ends_the_sampling(void **unused)
{
    (void)unused;
    pthread_t thread = begin_thread(live_and_die, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        start();
        let_live(50);
        lua_close(owner);
        pthread_kill(thread, SIGURG);
        let_live(5);
    }
    end_thread(thread);
    start();
    run(owner, "burn(0.1)");
    stop_and_save();
    assert_sampled("burn ");
}

static void *name_stacks(void *state)
{
    for (; !stopping; lives++)
        run(state, "local function deep(n) return n > 0 and (deep(n - 1)) or #sw.backtrace() end "
                   "deep(60)");
    return NULL;
}

static void need_an_allocator_that_survives_fork(void)
{
    if (SANITIZED)
        skip_because("a child hangs if another thread was inside the sanitizer's allocator");
}

static void assert_child_runs(const char *script)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        run(owner, script);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* That thread is often inside the lock of what names frames for every state. */
static void a_child_names_stacks_whatever_other_threads_were_doing(void **unused)
{
    (void)unused;
    need_an_allocator_that_survives_fork();
    lua_State *other = open_state(REQUIRE);
    owner = open_state(REQUIRE);
    pthread_t thread = begin_thread(name_stacks, other);
    for (int round = 0; round < 20; round++) {
        let_live(3);
        assert_child_runs("assert(sw.traceback():find 'script:1: in main chunk')");
    }
    end_thread(thread);
    lua_close(other);
    lua_close(owner);
}

static void a_child_has_a_profile_of_its_own(void **unused)
{
    (void)unused;
    need_an_allocator_that_survives_fork();
    start();
    run(owner, "function in_parent() burn(0.1) end function in_child() burn(0.1) end in_parent()");
    assert_child_runs("assert(select(2, pcall(sw.stop)):find 'parent process')");
    assert_child_runs("sw.start {hz = 5000} in_child() sw.stop():save 'out.folded'");
    assert_sampled("in_child");
    assert_int_equal(weight_of("in_parent"), 0);
    stop_and_save();
    assert_sampled("in_parent");
    assert_int_equal(weight_of("in_child"), 0);
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collected_functions_keep_their_own_names),
        cmocka_unit_test(a_closing_state_shows_its_finalizers),
        cmocka_unit_test(states_open_and_close_while_sampling_starts_and_stops),
#ifdef BY_MODULE
        cmocka_unit_test(closing_the_state_that_samples_ends_the_sampling),
        cmocka_unit_test(a_child_names_stacks_whatever_other_threads_were_doing),
        cmocka_unit_test(a_child_has_a_profile_of_its_own),
#endif
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
