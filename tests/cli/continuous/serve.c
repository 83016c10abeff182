/* record --serve, with Go's own pprof and with plain requests. Servers are on free loopback ports.
 */
#include "tests/cli/continuous/stages.h"

/* serve ARGUMENT...: starts a server, and sets $url and $port. */
#define SERVE                                                                                  \
    STAGES "serve() { start --serve 0 \"$@\"; await grep -q serving log; await [ -e began ]\n" \
           "  url=$(grep -o 'http://.*' log); port=${url##*:}; port=${port%%/*}; }\n"          \
           "client() { /usr/bin/python3 " SOURCE_DIR "/tests/cli/continuous/client.py "        \
           "$port \"$@\"; }\n"

static void go_tool_pprof_gets_what_ran_while_it_asked(void **state)
{
    (void)state;
    skip_unless("go tool -n pprof", "Go is not installed");
    expect_script_as_user(
        SERVE "export HOME=$PWD; unset XDG_CACHE_HOME GOCACHE http_proxy HTTP_PROXY\n"
              "serve -- $stages turn end\n"
              "go tool pprof -traces \"$url?seconds=1\" > first\n"
              "grep -q '^Type: cpu' first; lacks 'after_turn (' first\n"
              "grep -A1 'before_turn (stages.lua:1)' first > pair; grep -q 'main chunk' pair\n"
              "grep -q __libc_start_main first\n"
              "sleep 0.2; touch turn; await [ -e turned ]\n"
              "go tool pprof -top -seconds 1 127.0.0.1:$port > second\n"
              "grep -q 'after_turn (stages.lua:2)' second; lacks 'before_turn (' second\n"
              "says 1 'from 1 to 600' go tool pprof -top \"$url?seconds=601\"\n"
              "touch end; wait $recorder; same '' find . -name '*.swv'");
}

/* The threads give their perf events up, so this is more than dropping their samples. */
static void nothing_is_sampled_between_requests(void **state)
{
    (void)state;
    expect_script(SERVE "serve -o '%n.folded' -- $stages turn end\n"
                        "has_no_event() { ! ls -l /proc/$recorder/fd | grep perf_event; }\n"
                        "await has_no_event; client profile; await has_no_event\n"
                        "sleep 0.2; touch turn; await [ -e turned ]; client profile\n"
                        "grep -q 'before_turn (' 1.folded; lacks 'after_turn (' 1.folded\n"
                        "grep -q 'after_turn (' 2.folded; lacks 'before_turn (' 2.folded\n"
                        "touch end; wait $recorder; same $'1.folded\\n2.folded' ls *.folded");
}

static void a_program_that_only_waits_is_woken_for_wall_time(void **state)
{
    (void)state;
    expect_script(SERVE
                  "mkfifo end; serve --wall -F 100 -o p.folded -- sh -c ': > began; read a < end'\n"
                  "client profile; [ $(weight open p.folded) -gt 0 ]\n"
                  "echo > end; wait $recorder");
}

static void requests_are_bounded(void **state)
{
    (void)state;
    expect_script(SERVE "serve -- sh -c 'touch began; until [ -e end ]; do sleep 0.2; done'\n"
                        "client bad_requests one_at_a_time silent_clients\n"
                        "touch end; wait $recorder");
}

static void the_last_request_gets_what_there_is(void **state)
{
    (void)state;
    expect_script(SERVE "serve -- sh -c \"$stages . end; exit 7\"; client ends_the_program\n"
                        "status=0; wait $recorder || status=$?; same 7 echo $status");
}

static void the_address_is_checked_before_the_command_runs(void **state)
{
    (void)state;
    expect_script(SERVE "for address in '' host 65536 -1 ::1:80 127.0.0.1: 80x; do\n"
                        "  says 2 'takes an address' stackweave record --serve \"$address\" -- "
                        "touch ran\n"
                        "done\n"
                        "serve -- $stages . end; [[ $url = http://127.0.0.1:* ]]\n"
                        "says 1 'in use' stackweave record --serve $port -- touch ran\n"
                        "[ ! -e ran ]; touch end; wait $recorder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(go_tool_pprof_gets_what_ran_while_it_asked),
        cmocka_unit_test(nothing_is_sampled_between_requests),
        cmocka_unit_test(a_program_that_only_waits_is_woken_for_wall_time),
        cmocka_unit_test(requests_are_bounded),
        cmocka_unit_test(the_last_request_gets_what_there_is),
        cmocka_unit_test(the_address_is_checked_before_the_command_runs),
    };
    return cmocka_run_group_tests(tests, install_in_scratch_folder, leave_scratch_folder);
}
