/* record --delay, --every and --keep. */
#include "tests/cli/continuous/stages.h"

static void the_windows_add_up_to_the_run(void **state)
{
    (void)state;
    expect_script_as_user(
        STAGES "start --every 50ms --keep all -o 'w%n.folded' -- $stages turn end > used\n"
               "has() { [ -e w1.folded ] && [ $(weight $1 w*.folded) -ge 400 ]; }\n"
               "await has before_turn; before=$(ls w*.folded); touch turn\n"
               "await has after_turn; touch end; wait $recorder\n"
               "count=$(ls w*.folded | wc -l); [ $count -ge 3 ]; ls $(seq -f w%g.folded $count)\n"
               "lacks after_turn $before\n"
               "sum=$(weight . w*.folded) used=$(cat used); echo $sum of $used ms >> log\n"
               "[ $((100 * sum)) -ge $((90 * used)) ]; [ $((100 * sum)) -le $((105 * used)) ]\n"
               "same 1 grep -c ^Samples: log");
}

static void a_window_comes_in_every_format(void **state)
{
    (void)state;
    expect_script(STAGES
                  "endings='swv folded html speedscope.json gecko.json pb.gz'\n"
                  "start --every 100ms --keep all $(printf -- '-o %%n.%s ' $endings) -- "
                  "$stages . end\n"
                  "has() { n=$(grep -sl 'after_turn (' [2-9].folded [1-9][0-9]*.folded || true)\n"
                  "  n=${n%%.*}; [ -n \"$n\" ]; }\n"
                  "await has; touch end; wait $recorder\n"
                  "says 0 'after_turn (stages.lua:2)' stackweave report $n.swv\n"
                  "stackweave export $n.swv -o again.folded; cmp again.folded $n.folded\n"
                  "for ending in $endings; do\n"
                  "  gzip -dcf $n.$ending > plain; grep -qa stages.lua plain\n"
                  "done");
}

static void only_the_newest_are_kept(void **state)
{
    (void)state;
    expect_script_as_user(
        STAGES "start --every 20ms --keep 3 -o 'a%n.swv' -o 'b%n.folded' -- $stages . end\n"
               "await grep -q 'wrote b8.folded' log; touch end; wait $recorder\n"
               "last=$(grep -c 'wrote a' log); newest=\"$((last - 2)) $last\"\n"
               "same \"$(seq -f a%g.swv $newest)\" ls -v a*\n"
               "same \"$(seq -f b%g.folded $newest)\" ls -v b*.*\n"
               "rm end; start --every 10ms -- sh -c 'until [ -e end ]; do sleep 0.1; done'\n"
               "await grep -q 'wrote stackweave-103.swv' log; touch end; wait $recorder\n"
               "files=(stackweave-*); same 100 echo ${#files[@]}");
}

/* The recorder is stopped while its files are changed, so that it cannot get to them first. */
static void the_files_of_others_are_never_lost(void **state)
{
    (void)state;
    expect_script(STAGES
                  "echo one > w1.folded; echo two > w1.folded.old; echo far > w999999.folded\n"
                  "start --every 20ms --keep 4 -o 'w%n.folded' -- $stages . end\n"
                  "await grep -q 'wrote w3' log; kill -STOP $recorder\n"
                  "await grep -q stopped /proc/$recorder/status\n"
                  "n=$(grep -c wrote log); echo mine >> w$((n - 2)).folded\n"
                  "echo new > new; mv new w$((n - 1)).folded; kill -CONT $recorder\n"
                  "await grep -q \"wrote w$((n + 6))\" log; touch end; wait $recorder\n"
                  "same mine tail -1 w$((n - 2)).folded; same new cat w$((n - 1)).folded\n"
                  "[ ! -e w$n.folded ]; same far cat w999999.folded\n"
                  "same two cat w1.folded.old; same one cat w1.folded.old.2");
}

static void a_failed_window_ends_nothing(void **state)
{
    (void)state;
    expect_script(STAGES "mkdir d; start --every 20ms --keep 2 -o 'd/%n.folded' -- $stages . end\n"
                         "await grep -q 'wrote d/2' log; mv d away; await grep -q cannot log\n"
                         "mkdir d; await compgen -G 'd/*.folded'; touch end\n"
                         "status=0; wait $recorder || status=$?; same 1 echo $status");
}

static void a_lost_reader_of_messages_harms_nobody(void **state)
{
    (void)state;
    expect_script(STAGES "stackweave record --every 20ms --keep all -o '%n.folded' -- "
                         "$stages . 20.folded 2>&1 > used | true\n"
                         "[ -s used ]");
}

static void nothing_is_sampled_during_the_delay(void **state)
{
    (void)state;
    expect_script(
        STAGES "cat > timed.py <<'END'\n"
               "import os, sys, time\n"
               "def before_turn():\n"
               "    while time.time() < float(sys.argv[1]) + 0.95: pass\n"
               "def after_turn():\n"
               "    while not os.path.exists('p.folded'): pass\n"
               "before_turn(); after_turn()\n"
               "END\n"
               "start --delay 1s --duration 1s -o p.folded -- "
               "/usr/bin/python3 timed.py $(date +%s.%N)\n"
               "wait $recorder; lacks 'before_turn (' p.folded; grep -q 'after_turn (' p.folded\n"
               "says 0 'ended before the delay' stackweave record --delay 1h -- $spin");
}

static void the_end_of_the_delay_cuts_no_sleep_short(void **state)
{
    (void)state;
    expect_script("for clock in '' --wall; do\n"
                  "  same 0 stackweave record -q $clock --delay 300ms -- /usr/bin/python3 -c "
                  "'import ctypes; print(ctypes.CDLL(None).poll(None, 0, 700))'\n"
                  "done");
}

static void a_command_that_cannot_be_sampled_is_named_at_once(void **state)
{
    (void)state;
    skip_unless("echo 'int main(void) {}' | " C_COMPILER " -static -xc - -o probe",
                "there is no static C library");
    expect_script(STAGES "echo 'int pause(void); int main(void) { pause(); }' |\n"
                         "  " C_COMPILER " -static -xc - -o still\n"
                         "start --every 1h -- ./still; await grep -q 'ran unsampled' log\n"
                         "kill $recorder; wait $recorder || true");
}

static void options_that_do_not_fit_are_refused(void **state)
{
    (void)state;
    expect_script("refused() { says 2 \"$1\" stackweave record \"${@:2}\" -- touch ran; }\n"
                  "refused 'needs a %n' --every 1s -o a.swv\n"
                  "mkdir %n; refused 'needs a %n' --every 1s -o %n/a.swv\n"
                  "refused 'at least 10ms' --every 9ms\n"
                  "refused 'needs --every' --keep 3\n"
                  "refused --keep --every 1s --keep 0\n"
                  "refused --delay --delay soon\n"
                  "refused 'with --every' --serve 0 --every 1s\n"
                  "refused 'with --delay' --serve 0 --delay 1s\n"
                  "[ ! -e ran ]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_windows_add_up_to_the_run),
        cmocka_unit_test(a_window_comes_in_every_format),
        cmocka_unit_test(only_the_newest_are_kept),
        cmocka_unit_test(the_files_of_others_are_never_lost),
        cmocka_unit_test(a_failed_window_ends_nothing),
        cmocka_unit_test(a_lost_reader_of_messages_harms_nobody),
        cmocka_unit_test(nothing_is_sampled_during_the_delay),
        cmocka_unit_test(the_end_of_the_delay_cuts_no_sleep_short),
        cmocka_unit_test(a_command_that_cannot_be_sampled_is_named_at_once),
        cmocka_unit_test(options_that_do_not_fit_are_refused),
    };
    return cmocka_run_group_tests(tests, install_in_scratch_folder, leave_scratch_folder);
}
