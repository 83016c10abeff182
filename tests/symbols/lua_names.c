/* Names of Lua functions, from their definitions. */
#include "tests/symbols/lua_fixture.h"

#define NO_FUNCTION ""

/* One line each, with the name for a function that begins there; NULL keeps the hint. */
static const struct {
    const char *text, *name;
} lines[] = {
    {"function M.parse(text) end", "M.parse"},
    {"function obj:method () end", "obj:method"},
    {"function a.b.c:d() end", "a.b.c:d"},
    {"local function f() end", "f"},
    {"\tM.f = function() end", "M.f"},
    {"local g=function() end", "g"},
    {"local h <const> = function() end", "h"},
    {"M[\"on-load\"] = function() end", "M.on-load"},
    {"list[1].field = function() end", "field"},
    {"list[i] = function() end", NULL},
    {"local t = { first = function() end,", "first"},
    {"  size = 1, second = function() if x then a, b = function() end end end,", NULL},
    {"  size = 1, third = function() end,", "third"},
    {"  ['fourth'] = function() end,", "fourth"},
    {"  function() end }", NULL},
    {"local a, b = function() end", NULL},
    {"if x == function() end then end", NULL},
    {"local sorted = sort(t, function() end)", NULL},
    {"function outer() return function() end end", NULL},
    {"function real() end -- function fake()", "real"},
    {"x = 'function fake(\\'' call(function() end)", NULL},
    {"--[==[ ]]", NO_FUNCTION},
    {"function fake() ]==] call(function() end)", NULL},
    {"s = [[", NO_FUNCTION},
    {"function fake() ]] function after_string() end", "after_string"},
    {"M.wrapped =", NO_FUNCTION},
    {"  function() end", "M.wrapped"},
    {"local function late", NO_FUNCTION},
    {"() end", "late"},
    {"x = 1 function last() end", "last"},
};

/* Returns the text, to be freed. */
static char *write_script(const char *beginning, const char *line_end)
{
    FILE *file = fopen("app.lua", "w");
    assert_non_null(file);
    fputs(beginning, file);
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++)
        fprintf(file, "%s%s", i ? line_end : "", lines[i].text);
    assert_int_equal(fclose(file), 0);
    return read_file("app.lua", NULL);
}

static void definitions_give_names_however_lines_end(void **state)
{
    (void)state;
    const struct {
        const char *beginning, *line_end;
        int first;
    } forms[] = {{"", "\n", 1},
                 {"", "\r\n", 1},
                 {"", "\r", 1},
                 {"\xef\xbb\xbf", "\r\n", 1},
                 {"#!/usr/bin/lua it's\n", "\n", 2}};
    for (size_t form = 0; form < ARRAY_LENGTH(forms); form++) {
        char *text = write_script(forms[form].beginning, forms[form].line_end);
        struct swvi_process *process = start_process(0);
        for (int i = 0; i < (int)ARRAY_LENGTH(lines); i++) {
            swv_frame frame = lua_frame("app.lua", text, forms[form].first + i);
            if (!lines[i].name || *lines[i].name)
                assert_string_equal(name_of(process, frame),
                                    lines[i].name ? lines[i].name : "hint");
        }
        assert_string_equal(name_of(process, lua_frame("app.lua", text, 0)), "hint");
        assert_string_equal(name_of(process, lua_frame("app.lua", text, 1000)), "hint");
        free(text);
    }
}

static void only_lua_functions_from_files_are_renamed(void **state)
{
    (void)state;
    char *text = write_script("", "\n");
    struct swvi_process *process = start_process(0);
    swv_frame frame = lua_frame("app.lua", text, 1);
    free(text);
    frame.vm = "Toy";
    assert_string_equal(name_of(process, frame), "hint");
    frame.vm = "LuaJIT";
    frame.kind = SWV_KIND_JIT;
    assert_string_equal(name_of(process, frame), "M.parse");
    swv_frame without_evidence = frame;
    without_evidence.evidence = (swv_evidence){{0}};
    assert_string_equal(name_of(process, without_evidence), "hint");
    frame.flags = SWV_FRAME_NAME_HINT;
    assert_string_equal(name_of(process, frame), "hint");
}

static void any_bytes_can_be_read(void **state)
{
    (void)state;
    const char *const parts[] = {
        "function", " ",  "f", "(", "=",  "[", "]",   "[[",     "--",      "'",      "\\",
        "\n",       "\r", ".", ":", ",",  "{", "}",   "end",    "<",       ">",      "\"a\"",
        "\"",       "u{", "x", "z", "1e", "-", "...", "local ", "global ", "<const>"};
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        FILE *file = fopen("app.lua", "w");
        assert_non_null(file);
        for (int i = 0; i < round % 24; i++) {
            fputs(parts[next_random(&seed) % ARRAY_LENGTH(parts)], file);
            if (next_random(&seed) % 64 == 0)
                putc(0, file);
        }
        assert_int_equal(fclose(file), 0);
        char *text = read_file("app.lua", NULL);
        swv_frame frame = lua_frame("app.lua", text, 1);
        frame.evidence.bits[0] |= 1; /* so that the file is read even if it has no function */
        assert_null(strchr(name_of(start_process(0), frame), '\n'));
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(definitions_give_names_however_lines_end),
        fixture_test(only_lua_functions_from_files_are_renamed),
        fixture_test(any_bytes_can_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
