#include "tests/runtime/crash/scenes.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

const char *victim;
struct run last;

void run_scene(const char *arguments, int status)
{
    run_free(&last);
    last = run_command(120, "exec %s %s", victim, arguments);
    if (last.status != status)
        fail_msg("%s: status %d, not %d\n%s", arguments, last.status, status, last.err);
}

int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

const char *named_part(void)
{
    assert_contains(last.err, NAMES);
    return strstr(last.err, NAMES);
}

void in_order(const char *text, const char *const *parts)
{
    for (const char *at = text; *parts; at += strlen(*parts++))
        if (!(at = strstr(at, *parts))) {
            fail_msg("expected \"%s\" in its place in:\n%s", *parts, text);
            return;
        }
}

void assert_one_whole_report(void)
{
    assert_int_equal(count_of(last.err, "stackweave: SIG"), 1);
    assert_int_equal(count_of(last.err, NAMES), 1);
    assert_null(strstr(last.err, "[truncated"));
}

void assert_overflow(const char *scene, const char *inner, const char *middle, const char *outer)
{
    run_scene(scene, 128 + SIGSEGV);
    assert_one_whole_report();
    assert_in_order(last.err, "stack overflow", NAMES, inner, middle, outer);
    assert_in_range(count_of(last.err, "\n"), 8, strcmp(scene, "irregular") ? 150 : 600);
}

int use_embedded(void **state)
{
    victim = EMBEDDED;
    return enter_scratch_folder(state);
}

int use_catch(void **state)
{
    victim = CATCH "--dump-signal USR1 -- " PLAIN;
    return enter_scratch_folder(state);
}

void prepare_scenes(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    /* Overflows must end soon, and leave no core behind. */
    struct rlimit stack, core;
    getrlimit(RLIMIT_STACK, &stack);
    getrlimit(RLIMIT_CORE, &core);
    stack.rlim_cur = 2 << 20;
    core.rlim_cur = 0;
    setrlimit(RLIMIT_STACK, &stack);
    setrlimit(RLIMIT_CORE, &core);
    if (SANITIZED)
        setenv("ASAN_OPTIONS", "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0",
               1);
}
