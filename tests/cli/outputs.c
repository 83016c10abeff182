/* What becomes of the files that an output's path leads to, and what is kept out of profiles. */
#include "tests/cli/scripts.h"
#include "tests/profile/checks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include <stackweave/profiler.h>

/* Three ways to write a .folded file, whose name is the last word. Each names `spins` in it. */
#define WRITERS                                                                   \
    "stackweave record -q -o good.swv -- $spin\n"                                 \
    "by_export() { stackweave export good.swv -o \"$1\"; }\n"                     \
    "by_record() { stackweave record -q -o \"$1\" -- $spin; }\n"                  \
    "by_module() { OUT=$1 lua5.4 -e \"local s = require 'stackweave' s.start()\n" \
    "  dofile '$prefix/spin.lua' s.stop():save(os.getenv 'OUT')\"; }\n"           \
    "writers='by_export by_record'; [ ! -e $prefix/stackweave.so ] || " BY_MODULE

/* A sanitized module does not load into a stock Lua. */
#if SANITIZED
#define BY_MODULE "true\n"
#else
#define BY_MODULE "writers+=' by_module'\n"
#endif

static void expect_of_root_and_user(const char *script)
{
    expect_script(script);
    if (geteuid() == 0)
        expect_script_as_user(script);
}

static void a_descriptor_is_written_where_it_stands(void **state)
{
    (void)state;
    expect_of_root_and_user(
        WRITERS "for write in $writers; do for name in /dev/stdout /dev/fd/1 /proc/self/fd/1; do\n"
                "  ln -sfn $name to.folded; echo earlier > log\n"
                "  $write to.folded >> log\n"
                "  same earlier head -1 log; grep -q spins log; [ -L to.folded ]\n"
                "  { echo before; $write to.folded; echo after; } > log\n"
                "  same before head -1 log; same after tail -1 log; grep -q spins log\n"
                "done; done\n"
                "echo earlier > log; exec 7>> log\n"
                "stackweave export good.swv -f folded -o /proc/$$/fd/7 7>&-\n"
                "same earlier head -1 log; grep -q spins log\n"
                "echo input > input\n"
                "says 1 'Bad file' stackweave export good.swv -f folded -o /dev/stdin < input\n"
                "same input cat input\n"
                "ln -s /dev/fd/9 closed.swv\n"
                "says 1 'Bad file' stackweave record -o closed.swv -- touch ran; [ ! -e ran ]\n"
                "stackweave record -q -o closed.swv -- $spin 9> nine\n"
                "says 0 spins stackweave report nine; [ ! -e nine.old ]");
}

static void a_pipe_of_another_user_is_written(void **state)
{
    (void)state;
    skip_unless("[ $(id -u) = 0 ]", "only root can change user");
    expect_script("stackweave record -q -o p.swv -- $spin\n"
                  "$nobody stackweave export p.swv -f folded -o /dev/stdout | cat > got\n"
                  "grep -q spins got");
}

static void links_stay_links(void **state)
{
    (void)state;
    expect_of_root_and_user(
        WRITERS
        "for write in $writers; do rm -rf d *.folded*; mkdir d\n"
        "  ln -s d/next.folded dangling.folded; ln -s end.folded d/next.folded\n"
        "  $write dangling.folded\n"
        "  [ -L dangling.folded ]; [ -L d/next.folded ]; grep -q spins d/end.folded\n"
        "  echo older > d/end.folded; $write dangling.folded\n"
        "  [ -L dangling.folded ]; grep -q spins d/end.folded\n"
        "  for lines in 1 50000; do seq -f older%g $lines > a.folded; ln -f a.folded b\n"
        "    $write a.folded; [ a.folded -ef b ]; grep -q spins b; lacks older b\n"
        "  done\n"
        "  ln -s loop.folded loop.folded; says 1 'Too many levels' $write loop.folded\n"
        "  same '' find . -name '*.part'\n"
        "done\n"
        "ln good.swv twin; stackweave record -q -o good.swv -- true; [ good.swv -ef twin ]\n"
        "says 0 spins stackweave report good.swv.old");
}

static void pipes_and_devices_stay(void **state)
{
    (void)state;
    expect_of_root_and_user(WRITERS "mkfifo pipe.folded; ln -s /dev/full full.folded\n"
                                    "for write in $writers; do\n"
                                    "  cat pipe.folded > got & $write pipe.folded; wait $!\n"
                                    "  [ -p pipe.folded ]; grep -q spins got\n"
                                    "  says 1 'No space left' $write full.folded\n"
                                    "done; same '' find . -name '*.old'");
}

static void an_older_file_keeps_its_owner_and_mode(void **state)
{
    (void)state;
    skip_unless("[ $(id -u) = 0 ]", "only root can give a file away");
    expect_script(WRITERS "for write in $writers; do\n"
                          "  echo older > a.folded; chown 1:2 a.folded; chmod 640 a.folded\n"
                          "  $write a.folded; grep -q spins a.folded\n"
                          "  same '1 2 640' stat -c '%u %g %a' a.folded\n"
                          "done; same '1 2 640' stat -c '%u %g %a' a.folded.old\n"
                          "for mode in 777 1777; do chmod $mode .\n"
                          "  echo older > b.folded; chmod 666 b.folded\n"
                          "  $nobody stackweave export good.swv -o b.folded\n"
                          "  grep -q spins b.folded; same '0 666' stat -c '%u %a' b.folded\n"
                          "done");
}

/* A list may let in a user whom the mode does not show, or keep one out. */
static void an_older_file_keeps_its_access_list(void **state)
{
    (void)state;
    skip_unless("touch listed && setfacl -m u:1:r listed", "access lists cannot be set here");
    expect_of_root_and_user(
        WRITERS "mkdir shared; echo older > shared/b.folded; setfacl -d -m u:1:rw shared\n"
                "echo older > a.folded; setfacl -m u:1:-,u:2:rw a.folded\n"
                "for write in $writers; do for name in a.folded shared/b.folded; do\n"
                "  list=$(getfacl $name); echo older > $name; $write $name\n"
                "  grep -q spins $name; same \"$list\" getfacl $name\n"
                "done; done\n"
                "same 600 stat -c %a a.folded.old; same 600 stat -c %a shared/b.folded.old");
}

static void a_limit_on_file_size_kills_no_writer(void **state)
{
    (void)state;
    expect_script(WRITERS "limited() { ulimit -f 1; \"$@\"; }\n"
                          "for write in ${writers/by_record}; do echo older > a.html\n"
                          "  says 1 'File too large' limited $write a.html; same older cat a.html\n"
                          "done; same '' find . -name '*.part'");
}

static void permissions_decide_as_for_any_program(void **state)
{
    (void)state;
    expect_script_as_user(
        WRITERS
        "mkdir shut spare; export TMPDIR=$PWD/spare\n"
        "touch shut/a.folded; cp good.swv shut; chmod 555 shut\n"
        "echo older > fixed.folded; chmod 444 fixed.folded\n"
        "for write in $writers; do\n"
        "  echo older > shut/a.folded; $write shut/a.folded; grep -q spins shut/a.folded\n"
        "  says 1 'Permission denied' $write shut/b.folded\n"
        "  says 1 'Permission denied' $write fixed.folded; same older cat fixed.folded\n"
        "done\n"
        "says 1 \"is in $TMPDIR/good.swv.old.\" stackweave record -q -o shut/good.swv false\n"
        "cmp good.swv spare/good.swv.old.*; same 600 stat -c %a spare/good.swv.old.*\n"
        "says 0 'Command:  false' stackweave report shut/good.swv");
}

static void a_full_disk_leaves_the_older_file(void **state)
{
    (void)state;
    skip_unless("unshare -m mount -t tmpfs none /tmp", "nothing can be mounted here");
    expect_script("stackweave record -q -o good.swv -- $spin; mkdir disk\n"
                  "export -f same says; unshare -m bash -ec '\n"
                  "mount -t tmpfs -o size=8k none disk; echo older > disk/a.html\n"
                  "says 1 \"No space\" stackweave export good.swv -o disk/a.html\n"
                  "says 1 \"No space\" stackweave record -o disk/a.html -- true\n"
                  "same older cat disk/a.html; same a.html ls disk\n"
                  /* The draft fits beside a file that is mounted, whose own disk is full. */
                  "touch b.html; mount --bind disk/a.html b.html\n"
                  "says 1 \"No space\" stackweave export good.swv -o b.html\n"
                  "same older cat b.html\n"
                  "stackweave export good.swv -f folded -o b.html; grep -q spins disk/a.html'\n"
                  "same '' find . -name '*.part'");
}

static void the_input_is_never_an_output(void **state)
{
    (void)state;
    expect_script("stackweave record -q -o p.swv -- $spin; cp p.swv copy\n"
                  "ln p.swv hard.html; ln -s p.swv soft.html\n"
                  "for name in p.swv hard.html soft.html; do\n"
                  "  says 2 'recording itself' stackweave export p.swv -o $name; done\n"
                  "for words in 'export -f folded' 'export -f folded -o /dev/stdout' report; do\n"
                  "  says 2 'recording itself' sh -c \"stackweave $words p.swv >> p.swv\"; done\n"
                  "says 2 'same file' stackweave record -o p.swv -o soft.html -- true\n"
                  "cmp p.swv copy");
}

static void a_failed_run_loses_no_output(void **state)
{
    (void)state;
    expect_of_root_and_user(
        "all='p.swv p.folded p.html p.pb.gz p.gecko.json p.speedscope.json'\n"
        "record() { stackweave record $(printf -- '-o %s ' $all) \"$@\"; }\n"
        "record -q $spin; same '' find . -name '*.old'; mkdir good; cp $all good\n"
        "says 127 'not found' record mistyped\n"
        "for name in $all; do cmp $name good/$name; done\n"
        "says 1 'the older one is now p.swv.old' record -o ./p.swv -o ./p.html false\n"
        "for name in $all; do cmp $name.old good/$name; done\n"
        /* These fail with and without samples, or succeed and record nothing. */
        "printf '#!/missing\\n' > unstartable; chmod +x unstartable\n"
        "echo \"dofile '$prefix/spin.lua' error 'typo'\" > faulty.lua\n"
        "says 1 typo record lua5.4 faulty.lua; says 127 interpreter record ./unstartable\n"
        "record -q -F 1 /sbin/ldconfig -V > version; says 1 '' record false\n"
        "record -q --full-command $spin again; says 0 again stackweave report p.swv\n"
        "for name in $all; do cmp $name.old good/$name; done\n"
        /* The run that has succeeded is the one to keep from now on. */
        "cp $all good; says 1 '' record false; says 1 '' record false\n"
        "for name in $all; do cmp $name.old good/$name; done\n"
        /* A command that always fails still has its last run but one kept. */
        "for word in one two three; do\n"
        "  says 1 '' stackweave record --full-command -o q.swv false $word; done\n"
        "says 0 'false two' stackweave report q.swv.old; record -q $spin\n"
        "echo other > other; ln -sf other p.html.old; record -q true; same other cat other");
}

static void arguments_stay_out_of_profiles(void **state)
{
    (void)state;
    expect_script(
        "cp $prefix/spin.lua job.lua; export TOKEN=swordfish\n"
        "record() { stackweave record -o p.swv -o p.folded -o p.html -o p.pb.gz -o p.gecko.json "
        "\\\n"
        "  -o p.speedscope.json \"$@\" 2> p.summary; gzip -df p.pb.gz; }\n"
        "record env KEY=swordfish lua5.4 -e 'key = \"swordfish\"' job.lua --password swordfish ''\n"
        "lacks swordfish p.*\n"
        "for name in p.swv p.html p.pb p.gecko.json p.speedscope.json p.summary; do\n"
        "  grep -q 'env … … … … job.lua … … …' $name; done\n"
        "long=$(seq -s '' 1000)\n"
        "record --full-command lua5.4 job.lua --password swordfish $long\n"
        "for name in p.swv p.html p.pb p.gecko.json p.speedscope.json; do\n"
        "  grep -q \"lua5.4 job.lua --password swordfish $long\" $name; done");
}

static void a_title_stays_out_of_an_embedded_profile(void **state)
{
    (void)state;
    char *name = program_invocation_name, *short_name = program_invocation_short_name;
    program_invocation_name = program_invocation_short_name = "server: master -p swordfish";
    swv_profiler *profiler;
    swv_profile *profile;
    assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
    for (clock_t start = clock(); clock() < start + CLOCKS_PER_SEC / 20;)
        continue;
    assert_int_equal(swv_profiler_stop(profiler, &profile), 0);
    program_invocation_name = name;
    program_invocation_short_name = short_name;
    char *text = export_text(profile, SWV_FORMAT_GECKO, 0);
    assert_contains(text, "test_cli_outputs");
    assert_null(strstr(text, "swordfish"));
    free(text);
    swv_profile_destroy(profile);
}

static int save_to_descriptor(int fd)
{
    struct swvi_writer *writer = open_writer(NULL);
    add_fixture(writer);
    swv_profile *profile = snapshot(writer);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    swv_save_options options = {.size = sizeof options, .format = SWV_FORMAT_FOLDED};
    int result = swv_profile_save(profile, path, &options, NULL);
    swv_profile_destroy(profile);
    swvi_writer_free(writer);
    return result;
}

static void a_socket_is_written_and_its_end_kills_no_host(void **state)
{
    (void)state;
    int ends[2];
    char text[4096] = "";
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(save_to_descriptor(ends[0]), 0);
    assert_true(read(ends[1], text, sizeof text - 1) > 0);
    assert_string_equal(text, fixture_folded);
    close(ends[1]);
    signal(SIGPIPE, SIG_DFL);
    assert_int_equal(save_to_descriptor(ends[0]), -EPIPE);
    assert_int_equal(close(ends[0]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_descriptor_is_written_where_it_stands),
        cmocka_unit_test(a_pipe_of_another_user_is_written),
        cmocka_unit_test(links_stay_links),
        cmocka_unit_test(pipes_and_devices_stay),
        cmocka_unit_test(an_older_file_keeps_its_owner_and_mode),
        cmocka_unit_test(an_older_file_keeps_its_access_list),
        cmocka_unit_test(a_limit_on_file_size_kills_no_writer),
        cmocka_unit_test(permissions_decide_as_for_any_program),
        cmocka_unit_test(a_full_disk_leaves_the_older_file),
        cmocka_unit_test(the_input_is_never_an_output),
        cmocka_unit_test(a_failed_run_loses_no_output),
        cmocka_unit_test(arguments_stay_out_of_profiles),
        cmocka_unit_test(a_title_stays_out_of_an_embedded_profile),
        cmocka_unit_test(a_socket_is_written_and_its_end_kills_no_host),
    };
    return cmocka_run_group_tests(tests, install_in_scratch_folder, leave_scratch_folder);
}
