/*
 * Hard hosts under sampling, embedded and under `stackweave record`. A scene lists which of its
 * functions can call which, and every stack in the profile must keep to that.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

#define HOST TEST_BIN_DIR "/hazard_host_"
#define JEMALLOC "libjemalloc.so.2"

struct scene {
    const char *name;
    /* " caller>callee " for each call; "^" calls what may begin a whole stack. */
    const char *calls;
    const char *seen;           /* a call that must be sampled */
    int most_truncated_percent; /* a switch of stacks may be truncated, but not all around it */
};

#define REPEATED " ^>h_repeat "

static const struct scene lies = {
    "lies",
    REPEATED "h_repeat>h_lies h_lies>h_no_cfi h_lies>h_cfa_forbidden h_lies>h_cfa_wrong "
             "h_no_cfi>h_spin h_cfa_forbidden>h_spin h_cfa_wrong>h_spin ",
    " h_cfa_wrong>h_spin ", 100};
static const struct scene swaps = {"swaps", REPEATED "h_repeat>h_swaps ^>h_fiber h_fiber>h_yield ",
                                   " h_fiber>h_yield ", 60};
static const struct scene jumps = {"jumps", REPEATED "h_repeat>h_jumps h_jumps>h_jumper ",
                                   " h_jumps>h_jumper ", 60};
static const struct scene throws = {
    "throws", REPEATED "h_repeat>h_throws h_throws>h_cleans_up h_cleans_up>h_thrower ",
    " h_cleans_up>h_thrower ", 60};
static const struct scene noreturn = {"noreturn",
                                      REPEATED
                                      "h_repeat>h_noreturn h_noreturn>h_last_call "
                                      "h_last_call>h_never_returns h_never_returns>h_spin ",
                                      " h_last_call>h_never_returns ", 60};

/* Lua functions go by their first lines. The finalizer, 5, may run under any function. */
static const struct scene lua = {
    "lua",
    REPEATED "h_repeat>h_allocates ^>h_lua h_lua>0 0>4 4>3 3>3 3>2 0>6 0>11 11>2 "
             "h_lua>5 0>5 2>5 3>5 4>5 6>5 11>5 ",
    " 0>11 ", 5};

/* The name by which the scenes know a frame, or NULL. */
static char *known_name(char *frame)
{
    char *line = strstr(frame, "hazard.lua:");
    if (line)
        frame = line + strlen("hazard.lua:");
    else if (strncmp(frame, "h_", 2) != 0)
        return NULL;
    frame[strcspn(frame, ") .")] = '\0';
    return frame;
}

/* Returns whether it holds the call that must be seen. */
static bool check_stack(const struct scene *scene, const char *stack)
{
    char *frames = strdup(stack), *rest = frames, call[128];
    const char *caller = stack[0] == '[' ? NULL : "^";
    bool seen = false;
    for (char *frame; (frame = strsep(&rest, ";"));) {
        const char *name = known_name(frame);
        if (!name)
            continue;
        snprintf(call, sizeof call, " %s>%s ", caller ? caller : "", name);
        if (caller && !strstr(scene->calls, call))
            fail_msg("%s: no call%sis made, but the profile has\n%s", scene->name, call, stack);
        seen |= strcmp(call, scene->seen) == 0;
        caller = name;
    }
    free(frames);
    if (scene == &lies && strstr(stack, ";h_cfa_") && strstr(stack, "h_spin") &&
        strncmp(stack, "[truncated", 10) != 0)
        fail_msg("this cannot be known to be whole:\n%s", stack);
    return seen;
}

static void check_profile(const struct scene *scene)
{
    char *text = read_file("out.folded", NULL), *rest = text;
    long total = 0, truncated = 0;
    bool seen = false;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        char *space = strrchr(line, ' ');
        long weight = strtol(space, NULL, 10);
        *space = '\0';
        total += weight;
        truncated += line[0] == '[' ? weight : 0;
        seen |= check_stack(scene, line);
    }
    free(text);
    assert_true(seen);
    assert_true(total > 1500); /* of 3,000 periods or more */
    assert_in_range(truncated * 100, 0, total * scene->most_truncated_percent);
    assert_int_equal(remove("out.folded"), 0);
}

static void check_run(struct run run, int status)
{
    if (run.status != status)
        fail_msg("status %d, not %d:\n%s%s", run.status, status, run.out, run.err);
    run_free(&run);
}

static void sample_both_ways(const char *environment, const char *host, const struct scene *scene)
{
    check_run(run_command(120, "%s " HOST "%s %s out.folded", environment, host, scene->name), 0);
    check_profile(scene);
    check_run(
        run_command(120, "%s " STACKWEAVE_COMMAND " record -F 10000 -o out.folded -- " HOST "%s %s",
                    environment, host, scene->name),
        0);
    check_profile(scene);
}

static void crash_both_ways(const char *environment, const char *host, const char *ending,
                            int status)
{
    for (int caught = 0; caught < 2; caught++) {
        struct run run = run_command(120, "ulimit -c 0; %s %s " HOST "%s %s", environment,
                                     caught ? STACKWEAVE_COMMAND " catch --timeout 60" : "", host,
                                     caught ? "crash" : "installed_crash");
        assert_contains(run.err, "stackweave: SIGSEGV at address 0x10 ");
        assert_contains(run.err, "with names");
        assert_contains(strstr(run.err, "with names"), ending);
        check_run(run, status);
    }
}

static void wrong_unwind_data_truncates(void **state)
{
    (void)state;
#ifndef __x86_64__
    skip_because("the test's assembly is for x86-64");
#endif
    sample_both_ways("", "lua", &lies);
}

static void switches_are_right_or_truncated(void **state)
{
    (void)state;
    sample_both_ways("", "lua", &swaps);
    sample_both_ways("", "lua", &jumps);
    sample_both_ways("", "lua", &throws);
}

static void a_last_call_names_its_own_function(void **state)
{
    (void)state;
    sample_both_ways("", "lua", &noreturn);
}

static void lua_has_no_invented_frames(void **state)
{
    (void)state;
    sample_both_ways("", "lua", &lua);
}

static void luajit_has_no_invented_frames(void **state)
{
    (void)state;
    sample_both_ways("", "luajit", &lua);
}

static void jemalloc_is_safe(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the heap is the sanitizer's");
    struct run probe = run_command(60, "LD_PRELOAD=" JEMALLOC " cat /proc/self/maps");
    bool installed = strstr(probe.out, JEMALLOC);
    run_free(&probe);
    if (!installed)
        skip_because(JEMALLOC " is not installed");
    sample_both_ways("LD_PRELOAD=" JEMALLOC, "lua", &lua);
    crash_both_ways("LD_PRELOAD=" JEMALLOC, "lua", " main at ", 128 + SIGSEGV);
}

static void asan_is_safe(void **state)
{
    (void)state;
    if (!HAVE_ASAN)
        skip_because("the compiler has no AddressSanitizer runtime");
    sample_both_ways("", "asan", &lua);
    sample_both_ways("", "asan", &throws);
    crash_both_ways("", "asan", "AddressSanitizer: SEGV", 1);
}

static void unloading_the_library_is_safe(void **state)
{
    (void)state;
    static const char *const libraries[] = {LIBRARY, PLUGIN, CORE_LIBRARY " " PLUGIN};
    for (size_t i = 0; i < ARRAY_LENGTH(libraries); i++) {
        struct run run =
            run_command(120, "ulimit -c 0; exec " TEST_BIN_DIR "/unloader %s", libraries[i]);
        assert_contains(run.err, "stackweave: SIGABRT");
        check_run(run, 128 + SIGABRT);
    }
}

static void unloading_the_lua_module_is_safe(void **state)
{
    (void)state;
    /* Closing a state unloads its modules: this one is left sampling, and another then loads it. */
    for (int under_record = 0; under_record < 2; under_record++)
        check_run(
            run_command(120, "LUA_CPATH='" LUA_MODULE "' %s " HOST "lua module",
                        under_record ? STACKWEAVE_COMMAND " record -F 10000 -o out.folded --" : ""),
            0);
    char *profile = read_file("out.folded", NULL);
    assert_contains(profile, "hazard.lua:11");
    free(profile);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_unwind_data_truncates),
        cmocka_unit_test(switches_are_right_or_truncated),
        cmocka_unit_test(a_last_call_names_its_own_function),
        cmocka_unit_test(lua_has_no_invented_frames),
        cmocka_unit_test(luajit_has_no_invented_frames),
        cmocka_unit_test(jemalloc_is_safe),
        cmocka_unit_test(asan_is_safe),
        cmocka_unit_test(unloading_the_library_is_safe),
        cmocka_unit_test(unloading_the_lua_module_is_safe),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
