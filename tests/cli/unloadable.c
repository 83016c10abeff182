/* Programs that cannot load the agent run as they do alone, and the summary names them. */
#include "tests/cli/scripts.h"

/*
 * hello prints a word; with arguments, it runs them instead. It needs no headers, so that it builds
 * for 32 bits. `quiet` checks a command under record, catch, and both, and `noted` reads the
 * summary.
 */
#define HELPERS                                                                                    \
    "cc=" C_COMPILER "; cp $prefix/launcher .; PATH=$PATH:$PWD\n"                                  \
    "echo 'int puts(const char *), execvp(const char *, char **); int main(int n, char **words) '" \
    "  '{ return n > 1 ? execvp(words[1], words + 1) : puts(\"hello\") < 0; }' > hello.c\n"        \
    "ways='execv execle execvp execveat fexecve vfork spawn spawnp spawn-elsewhere system "        \
    "popen'\n"                                                                                     \
    "record='stackweave record -q -o p.swv --' catch='stackweave catch --'\n"                      \
    "quiet() { for how in \"$catch\" \"$catch $record\" \"$record $catch\" \"$record\"; do\n"      \
    "  same hello $how \"$@\"; done; }\n"                                                          \
    "noted() { stackweave report p.swv 2>&1 | tr -s '\\n ' ' ' > report; says 0 \"$1\" cat "       \
    "report; }\n"                                                                                  \
    "in_every_way() { quiet ./$1; noted \"$1 ran unsampled: $2\"\n"                                \
    "  for way in $ways; do same hello $catch ./launcher $way ./$1\n"                              \
    "    same hello $record ./launcher $way ./$1; noted \"$1 ran unsampled: $2\"; done; }\n"

static int set_up(void **state)
{
    if (install_in_scratch_folder(state))
        return -1;
    struct run run = run_command(60, "install -m 755 " TEST_BIN_DIR "/launcher .");
    run_free(&run);
    return run.status;
}

static void need_root(void)
{
    skip_unless("[ $(id -u) = 0 ]", "only root can change user or root folder");
}

static void a_musl_program_runs_and_its_children_are_followed(void **state)
{
    (void)state;
    skip_unless("command -v musl-gcc", "musl-gcc is not installed");
    expect_script_as_user(
        HELPERS
        "musl-gcc hello.c -o musl; in_every_way musl 'it is linked with musl'\n"
        "$record ./musl $spin; noted spins\n"
        /* No call of ours comes before these. */
        "$cc -static hello.c -o static; quiet ./static ./musl; quiet ./launcher raw ./musl\n"
        "printf '#!./inner\\n' > outer; printf '#! ./musl sh\\necho hello\\n' > inner\n"
        "chmod +x inner outer; quiet sh -c ./outer\n"
        "noted 'outer ran unsampled: its interpreter is linked with musl'\n"
        "mkdir 'a b'; cp -R $prefix/bin $prefix/lib* 'a b'\n"
        "same hello 'a b/bin/'$record ./static env -i ./static ./musl");
}

static void a_static_program_runs_and_its_children_are_followed(void **state)
{
    (void)state;
    expect_script(HELPERS "$cc -static hello.c -o static; $cc -static-pie hello.c -o moving\n"
                          "in_every_way static 'it is statically linked'\n"
                          "quiet ./moving; noted 'moving ran unsampled: it is statically linked'\n"
                          "$record env -i ./static $(command -v lua5.4) $prefix/spin.lua\n"
                          "noted spins\n"
                          "says 139 'stackweave: SIGSEGV' $catch ./static sh -c 'kill -SEGV $$'\n"
                          "says 1 'statically linked' stackweave doctor ./static");
}

static void a_32_bit_program_runs_and_its_children_are_followed(void **state)
{
    (void)state;
    skip_unless("/lib/ld-linux.so.2 --version", "no 32-bit programs run here");
    expect_script(
        HELPERS
        "echo 'int main(int, char **); void exit(int); __attribute__((used)) void start(long "
        "*sp) { exit(main(*sp, (char **)sp + 1)); } __asm__(\".globl _start; _start: mov "
        "%esp, %eax; sub $12, %esp; push %eax; call start\");' > start.c\n"
        "libc=$(ls /lib32/libc.so.6 /lib/i386-linux-gnu/libc.so.6 2>/dev/null || true)\n"
        "$cc -m32 -nostdlib -no-pie -fno-pic hello.c start.c ${libc:-/lib/libc.so.6} -o small\n"
        "in_every_way small 'it is a 32-bit program'; quiet ./launcher raw ./small\n"
        "$record ./small $spin; noted spins");
}

/* The loader is a copy of ours that gives another version, so the program shows what it got. */
#define WITH_LOADER                                                                          \
    HELPERS "loader=$(readelf -l /bin/sh | sed -n 's/.*interpreter: \\(.*\\)]/\\1/p')\n"     \
            "with_version() { sed \"s/release version 2\\...\\./release version 2.$1./\" "   \
            "$loader > ld$1.so; chmod +x ld$1.so\n"                                          \
            "  $cc shows.c -Wl,--dynamic-linker=$PWD/ld$1.so -o with$1; }\n"                 \
            "echo '#include <stdio.h>\n#include <stdlib.h>\nint main(void) { char *list = '" \
            "'getenv(\"LD_PRELOAD\"); puts(list ? list : \"hello\"); }' > shows.c\n"

static void an_older_glibc_is_not_given_the_agent(void **state)
{
    (void)state;
    expect_script(WITH_LOADER
                  "with_version 17; in_every_way with17 'it uses an older glibc'\n"
                  "quiet sh -c './ld17.so ./with17'; noted 'ld17.so ran unsampled'\n"
                  "same libm.so.6 env LD_PRELOAD=libm.so.6 $record $catch sh -c ./with17\n"
                  "same hello env $(seq -f V%g=1 3000) $record ./launcher vfork ./with17\n"
                  "with_version 99; says 0 stackweave-agent $record sh -c ./with99\n"
                  "noted Samples; lacks unsampled report");
}

static void a_program_of_another_architecture_is_named(void **state)
{
    (void)state;
    /* Whether it runs depends on the emulators that the kernel has been given. */
    expect_script(HELPERS
                  "$cc hello.c -o other\n"
                  "printf '\\377\\177' | dd of=other bs=1 seek=18 conv=notrunc status=none\n"
                  "says 125 '' $record ./launcher execv ./other\n"
                  "noted 'other ran unsampled: it is built for another architecture'");
}

static void a_program_with_more_rights_runs(void **state)
{
    (void)state;
    need_root();
    skip_unless(
        "! findmnt -no OPTIONS -T . | grep nosuid && grep 'NoNewPrivs:.0' /proc/self/status",
        "setuid bits have no effect here");
    expect_script(HELPERS "$cc hello.c -o plain; install -o 1 -m 4755 plain user\n"
                          "install -g 1 -m 2755 plain group\n"
                          "in_every_way user 'it is setuid'\n"
                          "quiet ./group; noted 'group ran unsampled: it is setgid'\n"
                          "quiet ./launcher effective execv ./plain; noted 'an effective user'\n"
                          "$record setpriv --no-new-privs ./user $spin; noted spins\n"
                          "lacks unsampled report");
}

static void a_user_who_cannot_read_the_agent_hears_nothing(void **state)
{
    (void)state;
    need_root();
    expect_script(HELPERS "mkdir -m 700 own; cp -R $prefix/bin $prefix/lib* own\n"
                          "record=own/bin/$record catch=own/bin/$catch; $cc hello.c -o plain\n"
                          "for way in $ways; do for steps in nobody 'thread nobody'; do\n"
                          "  quiet ./launcher $steps $way ./plain\n"
                          "  noted \"ran unsampled: it cannot read the agent's file\"\n"
                          "done; done\n"
                          "quiet $nobody ./plain");
}

static void another_root_folder_hears_nothing(void **state)
{
    (void)state;
    need_root();
    expect_script(HELPERS "mkdir -p root/bin; cp /bin/sh root/bin; $cc hello.c -o root/plain\n"
                          "cp --parents $(ldd /bin/sh | grep -o '/[^ ]*') root\n"
                          "for way in execv spawn system popen; do\n"
                          "  quiet ./launcher chroot $way /plain; noted 'cannot read the agent'\n"
                          "done");
}

static void a_sandbox_meets_no_call_of_ours_at_exec(void **state)
{
    (void)state;
    expect_script(HELPERS "$cc -static hello.c -o static\n"
                          "for step in prctl seccomp; do quiet ./launcher $step execv ./static\n"
                          "  quiet ./launcher clear $step execv ./static; done");
}

static void a_shell_is_followed_from_threads_with_no_environment(void **state)
{
    (void)state;
    expect_script(
        HELPERS "for way in system popen; do run=\"./launcher clear thread $way\"\n"
                "  $record $run \"$spin\"; noted spins\n"
                "  says 7 word $record $run 'echo word; exit 7'\n"
                "  says 130 '' $record $run 'kill -INT $$'\n"
                "  says 139 'stackweave: SIGSEGV' $catch $run 'kill -SEGV $$'\n"
                "done\n"
                "same hello $record ./launcher clear system 'kill -INT $PPID; echo hello'\n"
                "for how in \"$catch $record\" \"$record $catch\"; do\n"
                "  says 139 'stackweave: SIGSEGV' $how env -i sh -c \"$spin; kill -SEGV \\$\\$\"\n"
                "  noted spins; done");
}

/* Makefiles and `eval` expand what looks like a variable, and PLATFORM is a common name. */
static void an_entry_that_a_script_has_expanded_is_mended(void **state)
{
    (void)state;
    expect_script(HELPERS
                  "same '' $record sh -c \"PLATFORM=linux; eval LD_PRELOAD=\\$LD_PRELOAD $spin\"\n"
                  "noted spins");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_musl_program_runs_and_its_children_are_followed),
        cmocka_unit_test(a_static_program_runs_and_its_children_are_followed),
        cmocka_unit_test(a_32_bit_program_runs_and_its_children_are_followed),
        cmocka_unit_test(an_older_glibc_is_not_given_the_agent),
        cmocka_unit_test(a_program_of_another_architecture_is_named),
        cmocka_unit_test(a_program_with_more_rights_runs),
        cmocka_unit_test(a_user_who_cannot_read_the_agent_hears_nothing),
        cmocka_unit_test(another_root_folder_hears_nothing),
        cmocka_unit_test(an_entry_that_a_script_has_expanded_is_mended),
        cmocka_unit_test(a_sandbox_meets_no_call_of_ours_at_exec),
        cmocka_unit_test(a_shell_is_followed_from_threads_with_no_environment),
    };
    return cmocka_run_group_tests(tests, set_up, leave_scratch_folder);
}
