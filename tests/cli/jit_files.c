/* `record` and `catch` name the code of a JIT that writes only a perf map or a jitdump. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/cli/scripts.h"

/*
 * `leaves THREAD` lists the generated code that was innermost in that thread of the host, with an
 * address cut to its slot. `stale TEXT COMMAND...` leaves a line under the command's pid first.
 */
static const char prelude[] =
    "cp " TEST_BIN_DIR "/jit_host .; touch pids; chmod a+w . pids; ulimit -c 0\n"
    "trap 'for pid in $(cat pids); do rm -f /tmp/perf-$pid.map; done' EXIT\n"
    "record() { stackweave record -F 1000 -o out.swv -- \"$@\" >>pids 2>summary; }\n"
    "catch() { stackweave catch -- \"$@\" >>pids 2>report || true; }\n"
    "leaves() { stackweave export out.swv --thread $1 -o out.folded 2>/dev/null\n"
    "  sed -n 's/_\\[j\\] [0-9]*$//p' out.folded | sed 's/.*;//; s/\\(@0x20000.\\)..$/\\1/' |\n"
    "  sort -u | paste -sd' '; }\n"
    "printf '#!/bin/sh\\necho \"$1\" >/tmp/perf-$$.map; shift; exec \"$@\"' >stale\n"
    "chmod +x stale\n";

static void expect(const char *script)
{
    char *text;
    assert_true(asprintf(&text, "%s%s", prelude, script) > 0);
    expect_script(text);
    free(text);
}

static void code_with_no_name_is_shown_by_its_address(void **state)
{
    (void)state;
    expect("record ./jit_host run 1 a\n"
           "same generated@0x200001 leaves a\n"
           "stackweave report out.swv --thread a >report\n"
           "grep -E 'Activity: ([89][0-9]|100)\\.[0-9]% JIT' report\n"
           "for file in out.html out.speedscope.json out.gecko.json out.pb.gz; do\n"
           "  stackweave export out.swv -o $file\n"
           "  zcat -f $file >text; grep -q generated@0x200001 text\n"
           "done\n"
           "stackweave export out.swv --scripts -o out.folded; lacks generated out.folded\n"
           "catch ./jit_host crash 1\n"
           "grep 'generated@0x2000018. \\[jit]' report");
}

static void a_map_names_code_even_if_it_comes_at_exit(void **state)
{
    (void)state;
    expect("record ./jit_host map 0 early run 0 a run 1 b run 2 c map 1 'void late(int)'\n"
           "leaves b | grep '^void late(int)'\n"
           "same early leaves a; same generated@0x200002 leaves c\n"
           "stackweave export out.swv -o copy.swv; mv copy.swv out.swv; same early leaves a");
}

/* The second map is written before the recorder has first looked for it. */
static void a_map_that_comes_late_is_said_to_be_in_doubt(void **state)
{
    (void)state;
    expect("record ./jit_host map 0 f run 0 a sh 'sleep 0.3'; lacks 'written after' summary\n"
           "same f leaves a\n"
           "rm out.swv; record ./jit_host map 1 g run 0 a "
           "sh 'until grep -q generated@ out.swv; do sleep 0.05; done' map 0 f\n"
           "same 'f (approximate)' leaves a; grep 'written after the code ran' summary\n"
           "[ $(stat -c %W /tmp/perf-$(tail -1 pids).map) != 0 ] || exit 0\n"
           "record ./jit_host run 0 a sh 'sleep 0.02' map 0 newer\n"
           "grep 'newer (approximate)$' summary\n"
           "for view in '' --tree --lines '--callers newer'; do\n"
           "  stackweave report out.swv $view >report; grep ' newer (approximate)$' report\n"
           "done\n"
           "for file in out.folded out.html out.speedscope.json out.gecko.json out.pb.gz; do\n"
           "  stackweave export out.swv -o $file\n"
           "  zcat -f $file >text; grep -q 'newer (approximate)' text\n"
           "done");
}

/* The recorder has most likely not looked at the map since the second thread ran. */
static void so_is_all_that_comes_with_it(void **state)
{
    (void)state;
    expect("record ./jit_host map 2 early run 2 c run 0 a "
           "sh 'until grep -q generated@0x200000 out.swv; do sleep 0.05; done' "
           "run 1 b map 0 f map 1 g\n"
           "same early leaves c; same 'f (approximate)' leaves a; same 'g (approximate)' leaves b");
}

static void a_function_that_is_compiled_twice_is_one(void **state)
{
    (void)state;
    expect("record ./jit_host map 0 'JS:^f a.js:1:2' map 1 'JS:*f a.js:1:2' run 0 a run 1 a\n"
           "same 'JS:f a.js:1:2' leaves a; stackweave report out.swv >report\n"
           "same 1 grep -c 'JS:f' report");
}

static void a_reused_address_gets_no_false_name_from_a_map(void **state)
{
    (void)state;
    expect("record ./jit_host map 0 old run 0 a map 0 new sh 'sleep 0.02' run 0 b\n"
           "same generated@0x200000 leaves a; same new leaves b; grep 'several names' summary");
}

/* The first name reaches the recording as it goes, and has to be taken back. */
static void nor_from_a_map_that_is_written_anew(void **state)
{
    (void)state;
    expect("record ./jit_host map 0 older run 0 a "
           "sh 'until stackweave report out.swv 2>&1 | grep -q \"  older\"; do sleep 0.2; done' "
           "truncate map 0 new\n"
           "same generated@0x200000 leaves a");
}

static void a_dump_names_code_by_the_time_of_the_sample(void **state)
{
    (void)state;
    expect("for hold in '' hold; do\n"
           "  record ./jit_host $hold run 0 before dump 0 old map 0 old run 0 a dump 0 new run 0 b"
           " move 0 1 run 1 c run 0 after\n"
           "  same old leaves a; same new leaves b; same new leaves c\n"
           "  same generated@0x200000 leaves before; same generated@0x200000 leaves after\n"
           "done\n"
           "stackweave report out.swv --lines >report; grep 'a.toy:42' report");
}

/* A clock that ticks leaves some periods over, which go to the thread's last stack as it ends. */
static void so_is_the_last_stack_of_a_thread(void **state)
{
    (void)state;
    expect("stackweave record --no-perf -F 5000 -o out.swv -- "
           "./jit_host $(printf 'dump 0 old renew 0 a %.0s' 1 2 3 4) >>pids 2>summary\n"
           "same old leaves a");
}

static void files_are_found_where_they_are_mapped_and_outlast_their_names(void **state)
{
    (void)state;
    expect("mkdir dumps\n"
           "record ./jit_host dump 0 f map 1 g run 0 a run 1 b "
           "sh 'until grep -q generated@ out.swv; do sleep 0.05; done; rm $MAP dumps/*'\n"
           "same f leaves a; same g leaves b");
}

static void an_earlier_process_lends_no_names(void **state)
{
    (void)state;
    expect("line='20000000 100 stale'\n"
           "record ./stale \"$line\" ./jit_host run 0 a; same generated@0x200000 leaves a\n"
           "record ./stale \"$line\" ./jit_host map 1 added run 0 a run 1 b\n"
           "same generated@0x200000 leaves a; same added leaves b\n"
           "record ./stale \"$line\" ./jit_host truncate map 0 written_anew run 0 a\n"
           "same written_anew leaves a\n"
           "catch ./stale \"$line\" ./jit_host map 1 added crash 0\n"
           "grep generated@0x2 report; lacks stale report");
}

static void each_image_of_a_process_has_its_own_names(void **state)
{
    (void)state;
    expect("record ./jit_host map 0 first map 1 only_first run 0 a run 2 b "
           "exec ./jit_host map 0 second map 2 only_second run 0 c run 1 d\n"
           "same first leaves a; same generated@0x200002 leaves b\n"
           "same second leaves c; same generated@0x200001 leaves d");
}

static void a_child_has_what_its_parent_had_at_the_fork(void **state)
{
    (void)state;
    expect("for file in map dump; do\n"
           "  record ./jit_host $file 0 inherited "
           "fork 12 $file 2 childs run 0 a run 1 b run 2 c $file 0 later $file 1 parents run 2 d\n"
           "  same inherited leaves a; same generated@0x200001 leaves b\n"
           "  same childs leaves c; same generated@0x200002 leaves d\n"
           "done");
}

/* Under a filter the agent does not look at the maps, so the parent's lines cannot be dated. */
static void a_confined_child_has_only_its_own_names(void **state)
{
    (void)state;
    expect("record ./jit_host map 0 inherited confine fork 11 map 2 childs run 0 a run 2 b "
           "sh 'until grep -q generated@ out.swv; do sleep 0.05; done' map 0 later\n"
           "same generated@0x200000 leaves a; same childs leaves b");
}

static void only_a_plain_file_is_read(void **state)
{
    (void)state;
    expect("echo '20000000 100 planted' >planted\n"
           "for plant in 'ln -s $PWD/planted $MAP' 'mkfifo $MAP' 'cp planted $MAP; ln $MAP $MAP.2';"
           " do\n"
           "  record ./jit_host sh \"$plant\" run 0 a; rm -f /tmp/perf-$(tail -1 pids).map.2\n"
           "  same generated@0x200000 leaves a; grep 'map was not read: it' summary\n"
           "  catch ./jit_host sh \"$plant\" crash 0; rm -f /tmp/perf-$(tail -1 pids).map.2\n"
           "  grep generated@0x2 report\n"
           "done");
}

static void only_a_file_of_the_processs_user_is_read(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip_because("only root can give a file away");
    expect("record ./jit_host map 0 f dump 1 g sh 'chown 65534 $MAP jit-*' run 0 a run 1 a\n"
           "same 'generated@0x200000 generated@0x200001' leaves a; grep 'another user' summary\n"
           "record $nobody ./jit_host map 0 f run 0 a; same f leaves a");
}

static void a_process_may_have_its_own_pids_and_tmp(void **state)
{
    (void)state;
    skip_unless("unshare --user --map-root-user --pid --fork --mount mount -t tmpfs none /mnt",
                "namespaces cannot be made");
    /* The new /tmp would hide the command's files, so the scratch folder is bound into it. */
    expect("cat >inside <<E\n"
           "set -e; mount -t tmpfs none /mnt; mkdir -p /mnt/${prefix#/tmp/}\n"
           "mount --bind $prefix /mnt/${prefix#/tmp/}; mount --rbind /mnt /tmp\n"
           "exec ./jit_host \"\\$@\" >/dev/null\n"
           "E\n"
           "record unshare --user --map-root-user --pid --fork --mount sh inside run 0 a "
           "sh 'until grep -q generated@ out.swv; do sleep 0.05; done' map 0 contained\n"
           "same 'contained (approximate)' leaves a");
}

static void a_crash_report_has_names_and_lines(void **state)
{
    (void)state;
    expect("catch ./jit_host map 0 old map 0 $'new\\e[0m' crash 0\n"
           "grep -F 'new\\x1b[0m [jit]' report\n"
           "catch ./jit_host dump 0 _Z1fi crash 0; grep -F 'f(int) at a.toy:42 [jit]' report\n"
           "catch ./jit_host map 0 inherited sh 'sleep 0.04' fork 2 crash 0\n"
           "grep -F 'inherited [jit]' report");
}

static void names_stay_text(void **state)
{
    (void)state;
    expect("record ./jit_host map 0 $'a;b </script> \\e[0m %s \\xff' run 0 a\n"
           "for file in out.html out.folded; do stackweave export out.swv -o $file; done\n"
           "stackweave report out.swv >report; grep -F 'a;b </script> \\x1b[0m %s \\xff' report\n"
           "lacks 'b </script>' out.html; lacks 'a;b' out.folded; lacks $'\\e' out.folded summary");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_with_no_name_is_shown_by_its_address),
        cmocka_unit_test(a_map_names_code_even_if_it_comes_at_exit),
        cmocka_unit_test(a_map_that_comes_late_is_said_to_be_in_doubt),
        cmocka_unit_test(so_is_all_that_comes_with_it),
        cmocka_unit_test(a_function_that_is_compiled_twice_is_one),
        cmocka_unit_test(a_reused_address_gets_no_false_name_from_a_map),
        cmocka_unit_test(nor_from_a_map_that_is_written_anew),
        cmocka_unit_test(a_dump_names_code_by_the_time_of_the_sample),
        cmocka_unit_test(so_is_the_last_stack_of_a_thread),
        cmocka_unit_test(files_are_found_where_they_are_mapped_and_outlast_their_names),
        cmocka_unit_test(an_earlier_process_lends_no_names),
        cmocka_unit_test(each_image_of_a_process_has_its_own_names),
        cmocka_unit_test(a_child_has_what_its_parent_had_at_the_fork),
        cmocka_unit_test(a_confined_child_has_only_its_own_names),
        cmocka_unit_test(only_a_plain_file_is_read),
        cmocka_unit_test(only_a_file_of_the_processs_user_is_read),
        cmocka_unit_test(a_process_may_have_its_own_pids_and_tmp),
        cmocka_unit_test(a_crash_report_has_names_and_lines),
        cmocka_unit_test(names_stay_text),
    };
    return cmocka_run_group_tests(tests, install_in_scratch_folder, leave_scratch_folder);
}
