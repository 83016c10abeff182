/* What the summary and `doctor` say of each process's VMs. */
#include <stdio.h>
#include <string.h>

#include "tests/support/profiles.h"

#define LOADER TEST_BIN_DIR "/vm_loader "
#define NOT_SUPPORTED " is not supported, so only its native frames show\n"
#define PART_OF_A_LUA "void lua_newstate(void) {}"
#define LACKS "the program does not offer luaopen_base"

/* A library whose function `spin` takes five milliseconds of CPU time. */
static void make_library(const char *name, const char *rest)
{
    run_expecting(0, "rm -f out.*");
    FILE *source = fopen("library.c", "w");
    assert_non_null(source);
    fprintf(source,
            "#include <fcntl.h>\n#include <stdlib.h>\n#include <time.h>\n#include <unistd.h>\n"
            "void spin(void) {\n"
            "    for (clock_t end = clock() + CLOCKS_PER_SEC / 200; clock() < end;)\n"
            "        for (volatile int i = 0; i < 100000; i++) continue;\n"
            "}\n%s\n",
            rest);
    fclose(source);
    run_expecting(0, C_COMPILER " -shared -fPIC -o %s library.c", name);
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void expect_from_doctor(int status, const char *program, const char *text)
{
    struct run run = run_command(WATCHDOG_SECONDS, STACKWEAVE_COMMAND " doctor %s", program);
    assert_contains(run.out, text);
    assert_int_equal(run.status, status);
    run_free(&run);
}

static void each_process_has_its_line(void **state)
{
    (void)state;
    struct run run =
        run_command(WATCHDOG_SECONDS, RECORD "-- sh -c 'lua5.4 -v; lua5.1 -v; lua5.4 -v; perl -v'");
    assert_int_equal(run.status, 0);
    assert_contains(run.err, "\nVM:       lua5.4: Lua 5.4 was read\n"
                             "VM:       lua5.1: Lua 5.1 was read\n"
                             "VM:       perl: Perl" NOT_SUPPORTED);
    assert_int_equal(count_of(run.err, "VM:  "), 3);
    run_free(&run);
    assert_true(report_holds("", "VM:       lua5.1: Lua 5.1 was read\n"));
    expect_from_doctor(0, "perl", "Perl" NOT_SUPPORTED);
}

static void many_programs_do_not_crowd_out_a_refusal(void **state)
{
    (void)state;
    make_library("part.so", PART_OF_A_LUA);
    make_library("perl.so", "void perl_run(void) {}");
    run_expecting(0, "for i in $(seq 130); do ln -sf /bin/true t$i; done");
    run_expecting(0,
                  RECORD "-- sh -c 'for i in $(seq 130); do LD_PRELOAD=\"$LD_PRELOAD ./perl.so\" "
                         "./t$i; done; LD_PRELOAD=\"$LD_PRELOAD ./part.so\" ./t1'");
    assert_true(report_holds("", "VM:       t8: Perl" NOT_SUPPORTED
                                 "VM:       other programs: Perl" NOT_SUPPORTED
                                 "VM:       t1: Lua 5.1 in part.so was refused"));
}

/* The library has no build ID either, and the program is linked with it. */
static void a_vm_that_only_a_symbol_table_names_is_found(void **state)
{
    (void)state;
    make_library("hidden.so -Wl,--build-id=none",
                 "#pragma GCC visibility push(hidden)\n" PART_OF_A_LUA);
    run_expecting(0, "echo 'int main(void) {}' | " C_COMPILER
                     " -o linked -x c - -x none -Wl,--no-as-needed ./hidden.so");
    expect_from_doctor(1, "./linked", "Lua 5.1 in hidden.so is refused: " LACKS);
    run_expecting(0, RECORD "-- sh -c 'LD_PRELOAD=\"$LD_PRELOAD ./hidden.so\" exec " LOADER
                            "spin ./hidden.so'");
    assert_true(report_holds("", "vm_loader: Lua 5.1 in hidden.so was refused"));
}

/* Without the usual start-up code, the agent does not see it come, and a sample must find it. */
static void a_library_whose_file_is_gone_is_said_to_be_unsearched(void **state)
{
    (void)state;
    make_library("gone.so -nostartfiles", "__attribute__((constructor)) static void start(void) {\n"
                                          "    unlink(\"gone.so\");\n"
                                          "}");
    run_expecting(0, RECORD "-- " LOADER "spin ./gone.so");
    assert_true(report_holds("", "gone.so could not be searched for a VM: No such file"));
}

static void no_vm_is_mentioned_where_none_is_asked(void **state)
{
    (void)state;
    run_expecting(0, RECORD "--native-only -- lua5.4 -e ''");
    assert_false(report_holds("", "VM:  "));
}

static void a_late_vm_is_read(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "late-lua");
    assert_true(report_holds("", "VM:       plain_host: Lua 5.4 was read\n"));
    expect_from_doctor(0, "$(" C_COMPILER " -print-file-name=liblua5.4.so)",
                       "Lua 5.4 is recognised in liblua5.4.so");
}

static void a_late_runtime_that_is_not_supported_is_named_and_never_run(void **state)
{
    (void)state;
    make_library("jvm.so", "void JNI_CreateJavaVM(void) {}\n"
                           "__attribute__((constructor)) static void start(void) {\n"
                           "    if (!getenv(\"IS_THE_PROGRAM\")) creat(\"ran\", 0600);\n"
                           "}");
    run_expecting(0, RECORD "-- " LOADER "spin ./jvm.so");
    assert_true(report_holds("", "VM:       vm_loader: Java (JVM)" NOT_SUPPORTED));
    expect_from_doctor(0, "./jvm.so", "Java (JVM) in jvm.so" NOT_SUPPORTED);
    run_expecting(1, "test -e ran");
}

static void a_late_vm_that_is_refused_is_named_with_the_reason(void **state)
{
    (void)state;
    make_library("part.so", PART_OF_A_LUA);
    run_expecting(0, RECORD "-- " LOADER "spin ./part.so");
    assert_true(report_holds("", "VM:       vm_loader: Lua 5.1 in part.so was refused, so only its "
                                 "native frames show: " LACKS "\n"));
    expect_from_doctor(1, "./part.so", "Lua 5.1 in part.so is refused: " LACKS);
}

static void rings_are_drained_while_a_calibration_hangs(void **state)
{
    (void)state;
    make_library("hangs.so", "void lua_newstate(void) {}\n"
                             "__attribute__((constructor)) static void start(void) {\n"
                             "    pid_t self = getpid();\n"
                             "    if (getenv(\"IS_THE_PROGRAM\")) return;\n"
                             "    if (write(creat(\"calibrator\", 0600), &self, sizeof self) > 0)\n"
                             "        pause();\n"
                             "}");
    run_expecting(0, RECORD "-- " LOADER "outlast ./hangs.so");
    assert_true(report_holds("", "Lua in hangs.so was refused, so only its native frames show: "
                                 "it crashed or hung"));
}

static void an_agent_of_another_version_is_reported(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " LOADER "other-version");
    assert_true(report_holds("", "could not be sampled: it holds another version of stackweave"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_process_has_its_line),
        cmocka_unit_test(many_programs_do_not_crowd_out_a_refusal),
        cmocka_unit_test(a_vm_that_only_a_symbol_table_names_is_found),
        cmocka_unit_test(a_library_whose_file_is_gone_is_said_to_be_unsearched),
        cmocka_unit_test(no_vm_is_mentioned_where_none_is_asked),
        cmocka_unit_test(a_late_vm_is_read),
        cmocka_unit_test(a_late_runtime_that_is_not_supported_is_named_and_never_run),
        cmocka_unit_test(a_late_vm_that_is_refused_is_named_with_the_reason),
        cmocka_unit_test(rings_are_drained_while_a_calibration_hangs),
        cmocka_unit_test(an_agent_of_another_version_is_reported),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
