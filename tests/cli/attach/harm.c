/* Attaching does no harm to the process, even if the command is killed. */
#include "tests/cli/attach/shell.h"

static void leaves_forked_children_a_sound_loader(void **state)
{
    (void)state;
    check_as_user(HELPERS
                  "for _ in 1 2 3 4; do\n"
                  "  start $host fork; stackweave record -q -p $pid --duration 20ms; finish\n"
                  "done");
}

static void lets_the_last_thread_end_the_process(void **state)
{
    (void)state;
    check_as_user(HELPERS "start $host no-main; await shows works_later\n"
                          "begin --wall; await sampled works_later; finish; wait $recorder\n"
                          "same 'the last words' cat printed");
}

static void leaves_waits_as_long_as_they_were(void **state)
{
    (void)state;
    skip_unless("test -e /proc/self/sched", "the kernel does not tell when a wait began");
    check_as_user(HELPERS "for kind in nanosleep poll ppoll select sigtimedwait epoll_wait; do\n"
                          "  mkdir $kind; (cd $kind; start $host wait $kind; sleep 1\n"
                          "    stackweave dump $pid >stacks 2>&1 || ! test -e /proc/$pid/exe\n"
                          "    wait $pid) & checks+=($!)\n"
                          "done; for check in ${checks[@]}; do wait $check; done\n"
                          "grep -q waits_in */stacks");
}

/* A stop makes a sleeping thread run for a moment, and so its sampler's clocks run too. */
static void lets_no_sample_end_a_wait(void **state)
{
    (void)state;
    check(HELPERS "for kind in poll epoll_wait; do\n"
                  "  start $host nap $kind; begin -F 20000; await compgen -G 'w-*'\n"
                  "  for _ in $(seq 30); do stackweave dump $pid >stacks; done; end; finish\n"
                  "done");
}

static void cuts_short_no_call_that_is_running(void **state)
{
    (void)state;
    check(HELPERS "for kind in read getrandom sendfile; do\n"
                  "  start $host move $kind\n"
                  "  for _ in 1 2 3; do stackweave dump $pid >stacks; done; finish\n"
                  "done");
}

/* The command dies as it is about to pass the signal on. */
static void loses_no_signal_if_killed(void **state)
{
    (void)state;
    check(HELPERS "start $host nap poll; stackweave record -q -p $pid --duration 10ms\n"
                  "says 137 '' env TERMINATE=1 KILL_AT_CALL=1000 "
                  "ASAN_OPTIONS=verify_asan_link_order=0 \\\n"
                  "  LD_PRELOAD=" BUILD_DIR "/tests/lib/attach_killer.so stackweave dump $pid\n"
                  "await test ! -e /proc/$pid/exe; wait $pid");
}

static void stops_sampling_if_the_recorder_is_killed(void **state)
{
    (void)state;
    skip_unless("test -e /proc/self/timers", "the kernel does not list timers");
    check_as_user(HELPERS "start $host compute\n"
                          "for option in -q --wall --alloc; do\n"
                          "  begin $option; await compgen -G 'w-*'; grep -q ID /proc/$pid/timers\n"
                          "  kill -KILL $recorder; wait $recorder || :\n"
                          "  await eval '! grep -q ID /proc/$pid/timers'\n"
                          "  await grep -q 'Threads:.1$' /proc/$pid/status\n"
                          "done; finish");
}

static void finishes_a_write_that_has_begun(void **state)
{
    (void)state;
    check_as_user(HELPERS "for kind in write writev; do\n"
                          "  $host wait $kind 3>whole; rm -f ready pipe; mkfifo pipe\n"
                          "  $host wait $kind 3>pipe & pid=$!; exec 4<pipe; await test -e ready\n"
                          "  await grep -q 'State:.S' /proc/$pid/status\n"
                          "  stackweave dump $pid >stacks; stackweave dump $pid >stacks\n"
                          "  cmp whole - <&4; wait $pid\n"
                          "done");
}

static void is_not_killed_by_a_filter(void **state)
{
    (void)state;
    check_as_user(HELPERS "start $host strict-filter\n"
                          "says 1 'seccomp filter' stackweave dump $pid; finish\n"
                          "start $host late-filter; begin; await compgen -G 'w-*'\n"
                          "kill -USR1 $pid; await grep -q 'Threads:.2' /proc/$pid/status\n"
                          "sleep 0.2; end; finish");
    skip_unless_root();
    skip_unless("grep -q 'Seccomp:.0' /proc/self/status && unshare -m true",
                "we cannot read filters");
    check(HELPERS "start $host strict-filter\n"
                  "says 1 'filter would kill it' stackweave record -p $pid; finish\n"
                  "start $host mild-filter; sample adds_up; finish");
}

static void harms_no_busy_host_even_if_killed(void **state)
{
    (void)state;
    check(SOURCE_DIR "/tests/cli/attach/stress " BUILD_DIR " 24 8");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaves_forked_children_a_sound_loader),
        cmocka_unit_test(lets_the_last_thread_end_the_process),
        cmocka_unit_test(leaves_waits_as_long_as_they_were),
        cmocka_unit_test(lets_no_sample_end_a_wait),
        cmocka_unit_test(cuts_short_no_call_that_is_running),
        cmocka_unit_test(loses_no_signal_if_killed),
        cmocka_unit_test(stops_sampling_if_the_recorder_is_killed),
        cmocka_unit_test(finishes_a_write_that_has_begun),
        cmocka_unit_test(is_not_killed_by_a_filter),
        cmocka_unit_test(harms_no_busy_host_even_if_killed),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, install_with_host, leave_scratch_folder);
}
