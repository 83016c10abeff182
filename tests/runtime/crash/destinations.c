/*
 * A report arrives whole and with names, whatever the host has done to its files and its rights.
 * Each test runs embedded and under `catch`, and root runs them again as an ordinary user.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/runtime/crash/scenes.h"

#define AS_NOBODY "setpriv --reuid=65534 --regid=65534 --clear-groups "
#define CRASHED (128 + SIGSEGV)
#define CANNOT_WRITE "stackweave: cannot write to the file for reports "

static bool embedded;
static const char *user, *rights; /* prefixes of the command that runs the program */
static const char *furnish;       /* a command that fills the new root */

static bool succeeds(const char *prefix, const char *command)
{
    struct run run = run_command(60, "%s%s%s", user, prefix, command);
    run_free(&run);
    return run.status == 0;
}

/* An ordinary user may change root only within a user namespace. */
static void need_chroot(void)
{
    rights = *user || geteuid() != 0 ? "unshare --map-root-user " : "";
    if (!succeeds(rights, "unshare --root=/ --pid --fork true"))
        skip_because("chroot or namespaces are not allowed here");
}

static void need_setuid(void)
{
    if (*user || geteuid() != 0)
        skip_because("only root can change its user");
    if (!succeeds(AS_NOBODY, "test -x " PLAIN))
        skip_because("other users cannot read the build folder");
}

/*
 * `log` is the file for reports, or NULL. Stderr is a pipe, which the shell has open too, and which
 * no limit on the size of files applies to.
 */
static void run_steps(const char *log, const char *steps, int status)
{
    if (!succeeds("", "test -x " PLAIN))
        skip_because("other users cannot read the build folder");
    assert_true(succeeds("", "sh -c 'rm -rf log log.1 jail data; mkdir jail; : >data'"));
    assert_true(!*furnish || succeeds("", furnish));
    char option[64] = "";
    if (log)
        snprintf(option, sizeof option, embedded ? "VICTIM_LOG=%s" : "-o %s", log);
    run_free(&last);
    last = run_command(
        120,
        "%s%ssh -c '{ env VICTIM_STEPS=\"%s\" %s %s %s steps; echo $? >status; } 2>&1 "
        "| cat' >&2",
        user, rights, steps, embedded ? "" : CATCH "-s USR1", option, embedded ? EMBEDDED : PLAIN);
    char *said = read_file("status", NULL), *data = read_file("data", NULL);
    if (strtol(said, NULL, 10) != status)
        fail_msg("%s: status %s%s", steps, said, last.err);
    assert_string_equal(data, "");
    free(said);
    free(data);
}

static void assert_reports(const char *text, int count)
{
    assert_in_order(text, "stackweave: SIGSEGV", "#0", NAMES, " bad_store at ", " steps at ",
                    " main at ");
    assert_int_equal(count_of(text, "stackweave: SIGSEGV"), count);
    assert_int_equal(count_of(text, " main at "), count);
    assert_null(strstr(text, "missing"));
}

static void assert_logged(const char *path, int count)
{
    char *text = read_file(path, NULL);
    assert_reports(text, count);
    free(text);
    assert_null(strstr(last.err, "stackweave"));
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & (S_IWGRP | S_IWOTH), 0);
}

/* We adopt the orphans, so every process that a test leaves behind is counted here. */
static int count_orphans_as_they_end(void)
{
    int count = 0;
    for (int naps = 0; naps < 30000; naps++) {
        pid_t orphan = waitpid(-1, NULL, WNOHANG);
        if (orphan < 0 && errno == ECHILD)
            return count;
        count += orphan > 0;
        usleep(2000);
    }
    fail_msg("a process has outlived the program");
    return -1;
}

static void falls_back_from_a_full_disk(void **state)
{
    (void)state;
    run_steps("/dev/full", "", CRASHED);
    assert_contains(last.err, CANNOT_WRITE "(No space left on device): /dev/full\n");
    assert_reports(last.err, 1);
    run_steps("/dev/full", "ask_for_dump leave", 0);
    assert_in_order(last.err, CANNOT_WRITE, "all threads", NAMES, " ask_for_dump at ");
}

static void falls_back_from_a_limit_on_file_size(void **state)
{
    (void)state;
    run_steps("log", "allow_no_bytes", CRASHED);
    assert_contains(last.err, CANNOT_WRITE "(File too large)");
    assert_reports(last.err, 1);
    run_steps("log", "allow_no_bytes ask_for_dump leave", 0);
    assert_in_order(last.err, NAMES, " ask_for_dump at ");

    run_steps("log", "allow_raw_stack", CRASHED);
    assert_reports(last.err, 1);
    char *text = read_file("log", NULL);
    assert_contains(text, NAMES);
    free(text);
}

static void follows_a_deleted_or_rotated_file(void **state)
{
    (void)state;
    run_steps("log", "delete_log", CRASHED);
    assert_logged("log", 1);
    run_steps("log", "rotate_log", CRASHED);
    assert_logged("log", 1);
}

static void needs_no_free_descriptor_and_takes_no_low_one(void **state)
{
    (void)state;
    run_steps("log", "open_lowest use_all_descriptors", CRASHED);
    assert_logged("log", 1);
}

static void never_writes_to_a_reused_descriptor(void **state)
{
    (void)state;
    run_steps("log", "close_all use_all_descriptors", CRASHED);
    assert_contains(last.err, CANNOT_WRITE "(Too many open files)");
    assert_reports(last.err, 1);
}

static void finds_the_first_stderr_again(void **state)
{
    (void)state;
    static const char *const steps[] = {"close_stderr", "null_stderr", "data_on_stderr"};
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        run_steps(NULL, steps[i], CRASHED);
        assert_reports(last.err, 1);
    }
    run_steps("log", "close_stderr", CRASHED);
    assert_logged("log", 1);

    /* Here the file is the program's stderr alone, and not its parent's. */
    run_free(&last);
    last = run_command(120, "%ssh -c 'umask 22; VICTIM_STEPS=close_stderr exec %s steps 2>first'",
                       user, embedded ? EMBEDDED : CATCH PLAIN);
    assert_logged("first", 1);
}

static void a_worker_of_another_user_writes_to_the_file(void **state)
{
    (void)state;
    need_setuid();
    static const char *const steps[] = {
        "change_user", "change_user_unseen", "close_all open_lowest change_user close_stderr",
        "rotate_log change_user",
        "change_user have_no_child close_all null_stderr use_all_descriptors"};
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        run_steps("log", steps[i], CRASHED);
        assert_logged("log", 1);
    }
    run_steps("log", "change_user leave_parent close_all", 0);
    assert_logged("log", 1);
    assert_int_equal(count_orphans_as_they_end(),
                     4 + 2); /* four servers; the child and its server */

    run_steps("log", "fork_workers change_user", 0);
    char *text = read_file("log", NULL);
    assert_int_equal(count_of(text, " main at "), 4);
    free(text);
    assert_int_equal(count_orphans_as_they_end(), 0);

    run_steps("log", "fork_workers change_user close_all use_all_descriptors", 0);
    assert_int_equal(count_of(last.err, " main at "), 4);
}

/* Only root may write to `data`, which run_steps finds empty. The new user owns the folder. */
static void gives_another_user_no_file_that_its_link_leads_to(void **state)
{
    (void)state;
    need_setuid();
    assert_int_equal(chown(".", 65534, 65534), 0);
    furnish = "chmod 600 data";
    run_steps("log", "rotate_log link_log_to_data change_user", CRASHED);
    assert_logged("log.1", 1);
    run_steps("log", "rotate_log link_log_to_data change_user close_all", CRASHED);
    assert_reports(last.err, 1);

    /* A link in root's own folder is root's choice. */
    assert_int_equal(chown(".", 0, 0), 0);
    furnish = "ln -s log.1 log";
    run_steps("log", "change_user", CRASHED);
    assert_logged("log.1", 1);
    assert_int_equal(unlink("log"), 0);
}

static void falls_back_if_it_cannot_make_a_deleted_file_again(void **state)
{
    (void)state;
    need_setuid();
    run_steps("log", "delete_log change_user_unseen", CRASHED);
    assert_contains(last.err, CANNOT_WRITE);
    assert_reports(last.err, 1);
}

static void a_program_run_as_another_user_writes_to_the_file(void **state)
{
    (void)state;
    need_setuid();
    if (embedded)
        skip_because("a program that installs the handler itself names its own file");
    run_steps("log", "change_user run_again run_again", CRASHED);
    assert_logged("log", 1);
}

static void has_names_after_chroot(void **state)
{
    (void)state;
    need_chroot();
    run_steps(NULL, "change_root have_no_child open_lowest close_all", CRASHED);
    assert_reports(last.err, 1);
    assert_int_equal(count_orphans_as_they_end(), 1);

    run_steps(NULL, "change_root fork_workers", 0);
    assert_int_equal(count_of(last.err, " bad_store at "), 4);
    assert_int_equal(count_orphans_as_they_end(), 1);

    run_steps(NULL, "change_root leave_parent", 0);
    assert_reports(last.err, 1);
    assert_int_equal(count_orphans_as_they_end(), 2);

    run_steps(NULL, "change_root ask_for_dump leave", 0);
    assert_in_order(last.err, NAMES, " ask_for_dump at ");
    assert_int_equal(count_orphans_as_they_end(), 1);
}

static void writes_to_the_file_outside_the_new_root(void **state)
{
    (void)state;
    need_chroot();
    run_steps("log", "close_all change_root", CRASHED);
    assert_logged("log", 1);
    assert_int_equal(rmdir("jail"), 0);
}

static void survives_chroot_with_setuid(void **state)
{
    (void)state;
    need_chroot();
    need_setuid();
    run_steps("log", "close_all change_root change_user close_stderr", CRASHED);
    assert_logged("log", 1);
    run_steps("log", "change_root change_user leave_parent close_all close_stderr", 0);
    assert_int_equal(count_orphans_as_they_end(), 1 + 2); /* a server; the child and its server */
    assert_logged("log", 1);
    assert_int_equal(rmdir("jail"), 0);
}

/* The library's path leads to the same file outside the new root, where it could have been read. */
static void opens_no_path_for_a_confined_program(void **state)
{
    (void)state;
    need_chroot();
    setenv("VICTIM_PLUGIN", JAILED_PLUGIN, 1);
    furnish = "cp --parents " JAILED_PLUGIN " jail";
    run_steps(NULL, "change_root crash_in_plugin", CRASHED);
    assert_in_order(last.err, "jailed_plugin.so+0x", NAMES, " bad_store at ",
                    " crash_in_plugin at ");
    assert_null(strstr(last.err, "call_back"));
}

static void starts_no_process_that_would_disturb_the_host(void **state)
{
    (void)state;
    need_chroot();
    run_steps(NULL, "adopt_orphans change_root have_no_child", CRASHED);
    assert_in_order(last.err, "#0", "names are missing: ", "new root");
    run_steps(NULL, "new_pid_namespace change_root start_init leave", 0);
    run_steps(NULL, "forbid_clone change_root leave", 0);
    assert_int_equal(count_orphans_as_they_end(), 0);
}

static int set_up(void **state)
{
    (void)state;
    rights = "";
    furnish = "";
    count_orphans_as_they_end();
    return 0;
}

/* Others may enter the folder. They may write to it only if the tests run as one of them. */
static int enter_folder(void **state)
{
    return enter_scratch_folder(state) || chmod(".", 0755) || (*user && chown(".", 65534, 65534));
}

#define TEST(function) cmocka_unit_test_setup(function, set_up)

int main(int argc, char **argv)
{
    prepare_scenes(argc, argv);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    closefrom(STDERR_FILENO + 1); /* ctest leaves its log open, on the lowest descriptor */
    umask(0);
    const struct CMUnitTest tests[] = {
        TEST(falls_back_from_a_full_disk),
        TEST(falls_back_from_a_limit_on_file_size),
        TEST(follows_a_deleted_or_rotated_file),
        TEST(needs_no_free_descriptor_and_takes_no_low_one),
        TEST(never_writes_to_a_reused_descriptor),
        TEST(finds_the_first_stderr_again),
        TEST(a_worker_of_another_user_writes_to_the_file),
        TEST(gives_another_user_no_file_that_its_link_leads_to),
        TEST(falls_back_if_it_cannot_make_a_deleted_file_again),
        TEST(a_program_run_as_another_user_writes_to_the_file),
        TEST(has_names_after_chroot),
        TEST(writes_to_the_file_outside_the_new_root),
        TEST(survives_chroot_with_setuid),
        TEST(opens_no_path_for_a_confined_program),
        TEST(starts_no_process_that_would_disturb_the_host),
    };
    int failed = 0;
    for (int form = 0; form < (geteuid() == 0 ? 4 : 2); form++) {
        embedded = form % 2;
        user = form < 2 ? "" : AS_NOBODY;
        print_message("%s%s\n", embedded ? "embedded" : "under catch", *user ? ", as nobody" : "");
        failed += cmocka_run_group_tests(tests, enter_folder, leave_scratch_folder);
    }
    return failed;
}
