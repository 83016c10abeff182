/* Crashes and dumps in a program that is being sampled at 10 kHz, in each way to combine the two.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/runtime/crash/scenes.h"

#define RECORD STACKWEAVE_COMMAND " record -F 10000 -o out.folded -- "

/* Each command, and the same without names. */
#define FORM(before, after)                                                      \
    {                                                                            \
        before CATCH "-s USR1 -- " after, before CATCH "--raw -s USR1 -- " after \
    }

static const struct form {
    const char *named, *raw;
} forms[] = {FORM(RECORD, PLAIN),
             FORM("", RECORD PLAIN),
             {EMBEDDED "_profiled", "env VICTIM_RAW=1 " EMBEDDED "_profiled"}};

static const struct form *form;

static void assert_sampled(void)
{
    char *profile = read_file("out.folded", NULL);
    assert_contains(profile, "warm_up");
    free(profile);
    assert_int_equal(remove("out.folded"), 0);
}

static void reports_overflows(void **state)
{
    (void)state;
    victim = form->named;
    assert_overflow("overflow", " recurse at ", " more times\n", " main at ");
    assert_sampled();
    assert_overflow("disabled_altstack", " recurse at ", " more times\n", " main at ");
    assert_sampled();
    assert_overflow("masked_overflow", " recurse at ", " more times\n", " worker at ");
    assert_sampled();
    assert_overflow("destructor_overflow", " recurse at ", " more times\n", " destructor at ");
    assert_sampled();
}

static void gives_onstack_handlers_room(void **state)
{
    (void)state;
    victim = form->raw;
    run_scene("roomy_onstack_handler", 0);
    assert_string_equal(last.out, "went on\n");
}

static void assert_crash(const char *scene, int number, const char *inner, const char *outer)
{
    victim = form->named;
    run_scene(scene, 128 + number);
    assert_one_whole_report();
    assert_in_order(named_part(), inner, outer);
    assert_sampled();
}

static void reports_from_inside_malloc(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the heap is the sanitizer's");
    assert_crash("corrupt_heap", SIGABRT, "malloc", " corrupt_heap at ");
}

static void reports_once_when_threads_crash_together(void **state)
{
    (void)state;
    assert_crash("together", SIGSEGV, " bad_store at ", " meet_then_segv at ");
}

static void reports_a_call_through_null(void **state)
{
    (void)state;
    assert_crash("null_call", SIGSEGV, " null_call at ", " main at ");
}

static void dumps_lose_no_thread(void **state)
{
    (void)state;
    victim = form->raw;
    run_scene("dump_often", 0);
    assert_int_equal(count_of(last.err, "\"spinner\":\n  #0 "), 3 * 20);
    assert_null(strstr(last.err, "[truncated"));
    assert_sampled();
}

int main(int argc, char **argv)
{
    prepare_scenes(argc, argv);
    setenv("VICTIM_SAMPLED", "1", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_overflows),
        cmocka_unit_test(gives_onstack_handlers_room),
        cmocka_unit_test(reports_from_inside_malloc),
        cmocka_unit_test(reports_once_when_threads_crash_together),
        cmocka_unit_test(reports_a_call_through_null),
        cmocka_unit_test(dumps_lose_no_thread),
    };
    int failures = 0;
    for (form = forms; form < forms + ARRAY_LENGTH(forms); form++)
        failures += cmocka_run_group_tests_name(form->named, tests, enter_scratch_folder,
                                                leave_scratch_folder);
    return failures;
}
