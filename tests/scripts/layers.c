/* scripts/check-layers, on small trees in which each rule is kept or broken. */
#include <string.h>

#include "tests/support/test.h"

static void expect(const char *folder, const char *source, const char *complaint)
{
    write_file("source.c", source, strlen(source));
    struct run run = run_command(60,
                                 "rm -rf tree && mkdir -p tree/base tree/%s && : >tree/base/a.c && "
                                 "mv source.c tree/%s/ && " SOURCE_DIR "/scripts/check-layers tree",
                                 folder, folder);
    assert_int_equal(run.status, complaint != NULL);
    if (complaint)
        assert_contains(run.err, complaint);
    run_free(&run);
}

static void a_folder_includes_only_from_those_before_it(void **state)
{
    (void)state;
    expect("runtime", "#include \"weave/weave.h\"\n", NULL);
    expect("runtime", "#include \"cli/cli.h\"\n", "against the order");
    expect("hosts", "#include \"weave/weave.h\"\n", "against the order");
}

static void only_hosts_and_bindings_name_a_vm(void **state)
{
    (void)state;
    static const char *const naming[] = {"int swvi_report_attach_lua(void);\n",
                                         "#define WIRE_MAX_LUAS 4\n",
                                         "/* \" */ int luaL_thing; /* \" */\n",
                                         "char c = '\"'; int lj_walk; char d = '\"';\n",
                                         "struct PyObject *object;\n",
                                         "bool is_v8;\n",
                                         "bool isLua;\n",
                                         "#include <stackweave/lua.h>\n",
                                         "#include \"hosts/any/thing.h\"\n"};
    for (size_t i = 0; i < ARRAY_LENGTH(naming); i++) {
        expect("cli", naming[i], "cli/source.c:1:");
        expect("bindings", naming[i], NULL);
    }
    expect("cli",
           "#include \"hosts/table.h\" /* as for Lua */\n/* lua_State,\n luaV_execute */\n"
           "const char *example = \"record -- lua app.lua\"; int evaluate, memcpy_size, node;\n",
           NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_includes_only_from_those_before_it),
        cmocka_unit_test(only_hosts_and_bindings_name_a_vm),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
