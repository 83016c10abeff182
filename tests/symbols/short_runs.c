/* Recordings of a process that is gone before its first sample is resolved. */
#include <string.h>

#include "tests/symbols/fixture.h"

/* The recorder is held still for as long as the command runs. */
static struct run record_unseen(const char *command)
{
    struct run run = run_command(120,
                                 BUILD_DIR "/bin/stackweave record -o p.folded -- sh -c '"
                                           "kill -STOP $PPID; %s; status=$?; kill -CONT $PPID; "
                                           "exit $status' && cat p.folded",
                                 command);
    if (run.status != 0)
        fail_msg("%s\n%s", command, run.err);
    return run;
}

static void tail_calls_are_restored_in_the_libraries_that_it_began_with(void **state)
{
    (void)state;
    write_source("near.c", "volatile int count;\n"
                           "int far(int);\n"
                           "REAL int b(int n) { count++; return far(n + 1); }\n"
                           "REAL int a(int n) { count++; return b(n + 1); }\n");
    write_source("far.c", "static volatile int sum;\n"
                          "REAL static int leaf(int n) { while (n--) sum++; return sum; }\n"
                          "REAL int far(int n) { sum = 0; return leaf(n + 1); }\n");
    write_source("main.c", "#include <time.h>\n"
                           "int a(int);\n"
                           "int main(void) { while (clock() < 200000) a(1000000); }\n");
    build("near", "gcc -O2 -g");
    build("far", "gcc -O2 -g -Wl,--build-id=none");
    shell("gcc -O2 -g -o main main.c ./near.so $PWD/far.so");
    struct run run = record_unseen("./main");
    assert_contains(run.out, "main;a (tail call);b (tail call);far (tail call);leaf ");
    assert_null(strstr(run.out, "[tail calls];leaf"));
    run_free(&run);
}

/* The script's function is called through a list, so only its definition can name it. */
static void expect_after(const char *before, const char *after, bool is_named)
{
    write_source("host.c", "#include <fcntl.h>\n#include <sys/wait.h>\n#include <unistd.h>\n"
                           "#include <lauxlib.h>\n#include <lualib.h>\n"
                           "int main(void) {\n"
                           "    int home = open(\".\", O_RDONLY), sub = open(\"sub\", O_RDONLY);\n"
                           "    lua_State *lua = luaL_newstate();\n"
                           "    luaL_openlibs(lua);\n"
                           "    BEFORE;\n"
                           "    int failed = luaL_loadfile(lua, \"s.lua\");\n"
                           "    AFTER_LOADING;\n"
                           "    return failed || lua_pcall(lua, 0, 0, 0);\n"
                           "}\n");
    shell("gcc -w -o host host.c '-DBEFORE=%s' '-DAFTER_LOADING=%s' "
          "$(pkg-config --cflags --libs lua5.4)",
          before, after);
    struct run run = record_unseen("./host | cat"); /* which waits for a daemon too */
    assert_contains(run.out, "s.lua:2");
    if ((strstr(run.out, "at_home") != NULL) != is_named)
        fail_msg("after `%s`:\n%s", before, run.out);
    run_free(&run);
}

/* Both folders have an s.lua, and the recorder knows only of the first. */
static void a_script_is_named_wherever_the_process_went_after_loading_it(void **state)
{
    (void)state;
    const char *text = "\\nfunction %s() while os.clock() < %s do end end;\\n({%s})[1]()";
    shell("mkdir sub && printf '%s' at_home 0.1 at_home >s.lua && printf '%s' away 0.09 away "
          ">sub/s.lua",
          text, text);
    expect_after("", "chdir(\"sub\")", true);
    expect_after("", "daemon(0, 1)", true);
    expect_after("chdir(\"sub\")", "", false);
    expect_after("fchdir(sub)", "fchdir(home)", false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(tail_calls_are_restored_in_the_libraries_that_it_began_with),
        fixture_test(a_script_is_named_wherever_the_process_went_after_loading_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
