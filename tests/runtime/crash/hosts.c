/* Hosts whose ways installing could disturb, or could be defeated by; in both forms. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/runtime/crash/scenes.h"

#define TWICE "host handler\nhost handler\n"

static void assert_undisturbed(const char *scene)
{
    run_scene(scene, 0);
    assert_string_equal(last.out, "went on\n");
    assert_string_equal(last.err, "");
}

static void leaves_awaited_signals_to_the_host(void **state)
{
    (void)state;
    assert_undisturbed("reads_named_signals");
    assert_undisturbed("reads_all_signals");
    assert_undisturbed("waits_after_workers_start");
}

static void keeps_handlers_on_their_thread(void **state)
{
    (void)state;
    run_scene("handles_on_one_thread", 0);
    run_scene("handles_after_workers_start", 0);
}

static void reports_after_a_vfork_child(void **state)
{
    (void)state;
    static const struct {
        const char *arguments, *out;
        int status;
    } cases[] = {{"after_vfork_child", "", 128 + SIGSEGV},
                 {"after_vfork_child returns resethand", TWICE, 128 + SIGSEGV},
                 {"after_vfork_child reraises later", TWICE, 128 + SIGSEGV},
                 {"after_vfork_child exits later", TWICE, 42}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        run_scene(cases[i].arguments, cases[i].status);
        assert_int_equal(count_of(last.err, "stackweave: SIGSEGV"), 2);
        assert_string_equal(last.out, cases[i].out);
    }
}

static void reports_after_a_killed_reporter(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's marks for the killed frames stay on the report's stack");
    run_scene("after_killed_vfork_child", 128 + SIGSEGV);
    assert_one_whole_report();
}

static void lets_a_handler_fork(void **state)
{
    (void)state;
    assert_undisturbed("probe_once forks_and_jumps later");
    run_scene("segv forks_and_reraises later", 128 + SIGSEGV);
    assert_one_whole_report();
}

static void outlasts_the_hosts_alternate_stack(void **state)
{
    (void)state;
    assert_overflow("disabled_altstack", " recurse at ", " more times\n", " main at ");
    assert_overflow("restored_altstack", " recurse at ", " more times\n", " main at ");
    assert_overflow("thread_disabled_altstack", " recurse at ", " more times\n", " worker at ");
}

static void reports_overflow_in_a_destructor(void **state)
{
    (void)state;
    assert_overflow("destructor_overflow", " recurse at ", " more times\n", " destructor at ");
}

static void gives_onstack_handlers_room(void **state)
{
    (void)state;
    assert_undisturbed("roomy_onstack_handler");
    assert_undisturbed("probe_once needs_room earlier,onstack");
}

static void threads_cost_little(void **state)
{
    (void)state;
    assert_undisturbed("short_threads");
    if (SANITIZED)
        skip_because("the sanitizer has costs of its own");
    assert_undisturbed("threads_get_no_arena");
}

static void locks_no_memory(void **state)
{
    (void)state;
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (SANITIZED || limit.rlim_cur < 4 << 20)
        skip_because("not enough memory can be locked");
    assert_undisturbed("threads_under_mlockall");
}

static void appends_a_daemons_reports_to_a_file(void **state)
{
    (void)state;
    const char *usual = victim;
    victim = strcmp(usual, EMBEDDED) == 0 ? "env VICTIM_LOG=log " EMBEDDED
                                          : CATCH "--output log --dump-signal USR1 " PLAIN;
    for (int runs = 1; runs <= 2; runs++) {
        run_scene("as_daemon", 128 + SIGSEGV);
        char *log = read_file("log", NULL);
        assert_int_equal(count_of(log, NAMES), 2 * runs);
        assert_in_order(log, NAMES, " as_daemon at ", "SIGSEGV", NAMES, " bad_store at ");
        free(log);
    }
    victim = usual;
}

int main(int argc, char **argv)
{
    prepare_scenes(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaves_awaited_signals_to_the_host),
        cmocka_unit_test(keeps_handlers_on_their_thread),
        cmocka_unit_test(reports_after_a_vfork_child),
        cmocka_unit_test(reports_after_a_killed_reporter),
        cmocka_unit_test(lets_a_handler_fork),
        cmocka_unit_test(outlasts_the_hosts_alternate_stack),
        cmocka_unit_test(reports_overflow_in_a_destructor),
        cmocka_unit_test(gives_onstack_handlers_room),
        cmocka_unit_test(threads_cost_little),
        cmocka_unit_test(locks_no_memory),
        cmocka_unit_test(appends_a_daemons_reports_to_a_file),
    };
    return cmocka_run_group_tests_name("embedded", tests, use_embedded, leave_scratch_folder) +
           cmocka_run_group_tests_name("caught", tests, use_catch, leave_scratch_folder);
}
