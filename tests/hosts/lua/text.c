/* Runs text.lua's cases in one Lua: the arguments are its path and its version. */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/test.h"

#define EXIT_SKIPPED 77

static const char *lua, *version;

static void run_case(void **name)
{
    struct run run = run_command(
        120, "LUA_CPATH='" MODULE_DIR "/%s/?.so' %s " SOURCE_DIR "/tests/hosts/lua/text.lua %s",
        version, lua, (const char *)*name);
    if (run.status != 0)
        fail_msg("status %d: %s", run.status, run.err);
    assert_string_equal(run.out, "ok\n");
    run_free(&run);
}

int main(int argc, char **argv)
{
    static char names[][48] = {
        "every_kind_of_body_keeps_its_name",          "random_bodies_keep_their_names",
        "a_function_never_takes_the_name_of_another", "another_language_gives_no_name",
        "functions_on_one_line_are_told_apart",       "a_script_may_be_replaced_while_it_runs",
        "a_late_text_only_completes_a_callers_name",  "a_reused_address_inherits_nothing"};
    struct CMUnitTest tests[ARRAY_LENGTH(names)];
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        tests[i] = (struct CMUnitTest){names[i], run_case, .initial_state = names[i]};
    if (argc != 3) {
        fprintf(stderr, "usage: %s LUA VERSION\n", argv[0]);
        return 2;
    }
    lua = argv[1];
    version = argv[2];
    if (SANITIZED || access(lua, X_OK) != 0) {
        printf("skipped: %s %s\n", lua,
               SANITIZED ? "cannot load a sanitized module" : "is not installed");
        return EXIT_SKIPPED;
    }
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
