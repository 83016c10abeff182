/* Names of Lua functions, from their definitions. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/symbols/fixture.h"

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
    {"--[==[ ]]", NULL},
    {"function fake() ]==] call(function() end)", NULL},
    {"s = [[", NULL},
    {"function fake() ]] function after_string() end", "after_string"},
    {"M.wrapped =", NULL},
    {"  function() end", "M.wrapped"},
    {"local function late", NULL},
    {"() end", "late"},
    {"x = 1 function last() end", "last"},
};

static void write_script(const char *beginning, const char *line_end)
{
    FILE *file = fopen("app.lua", "w");
    assert_non_null(file);
    fputs(beginning, file);
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++)
        fprintf(file, "%s%s", i ? line_end : "", lines[i].text);
    assert_int_equal(fclose(file), 0);
}

static swv_resolver *resolver;
static struct swvi_source_stack out;

/* A process that starts now, in this folder. */
static struct swvi_process *start_process(pid_t pid, const char *directory)
{
    swv_resolver_destroy(resolver);
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    struct swvi_process_desc desc = {pid, directory, {0}};
    clock_gettime(CLOCK_REALTIME, &desc.started);
    return swvi_process_open(resolver, &desc);
}

static swv_frame lua_frame(const char *source, int first_line)
{
    return (swv_frame){.name = "hint",
                       .source = source,
                       .vm = "Lua 5.4",
                       .first_line = first_line,
                       .flags = SWV_FRAME_NAME_HINT | SWV_FRAME_SOURCE_FILE,
                       .kind = SWV_KIND_INTERPRETED};
}

static const char *name_of(struct swvi_process *process, swv_frame frame)
{
    assert_int_equal(swvi_resolve(process, &frame, 1, &out), 0);
    assert_int_equal(!(out.frames[0].flags & SWV_FRAME_NAME_DEFINED),
                     strcmp(out.frames[0].name, "hint") == 0);
    return out.frames[0].name;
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
        write_script(forms[form].beginning, forms[form].line_end);
        struct swvi_process *process = start_process(0, ".");
        for (int i = 0; i < (int)ARRAY_LENGTH(lines); i++)
            assert_string_equal(name_of(process, lua_frame("app.lua", forms[form].first + i)),
                                lines[i].name ? lines[i].name : "hint");
        assert_string_equal(name_of(process, lua_frame("app.lua", 0)), "hint");
        assert_string_equal(name_of(process, lua_frame("app.lua", 1000)), "hint");
    }
}

static void a_file_in_doubt_gives_no_name(void **state)
{
    (void)state;
    write_script("", "\n");
    shell(
        "mkfifo pipe.lua && mkdir folder.lua && cp app.lua changed.lua && cp app.lua older.lua && "
        "cp app.lua folder.lua && printf '\\033Lua function f()' >compiled.lua");
    struct swvi_process *process = start_process(getpid(), NULL);
    usleep(20000); /* a file's times are as coarse as the kernel's tick */
    shell("echo >>changed.lua && cp -p app.lua older.lua");
    assert_string_equal(name_of(process, lua_frame("app.lua", 1)), "M.parse");
    const char *const doubtful[] = {"absent.lua", "pipe.lua",     "folder.lua", "changed.lua",
                                    "older.lua",  "compiled.lua", NULL};
    for (size_t i = 0; i < ARRAY_LENGTH(doubtful); i++)
        assert_string_equal(name_of(process, lua_frame(doubtful[i], 1)), "hint");

    /* It started in one folder and is now in another, and both have such a file. */
    process = start_process(getpid(), "folder.lua");
    assert_string_equal(name_of(process, lua_frame("app.lua", 1)), "hint");
}

static void only_lua_functions_from_files_are_renamed(void **state)
{
    (void)state;
    write_script("", "\n");
    struct swvi_process *process = start_process(0, ".");
    swv_frame frame = lua_frame("app.lua", 1);
    frame.vm = "Toy";
    assert_string_equal(name_of(process, frame), "hint");
    frame.vm = "LuaJIT";
    frame.kind = SWV_KIND_JIT;
    assert_string_equal(name_of(process, frame), "M.parse");
    frame.flags = SWV_FRAME_NAME_HINT;
    assert_string_equal(name_of(process, frame), "hint");
}

static void any_bytes_can_be_read(void **state)
{
    (void)state;
    const char *const parts[] = {"function", " ", "f",   "(",  "=",  "[",    "]", "[[",
                                 "--",       "'", "\\",  "\n", "\r", ".",    ":", ",",
                                 "{",        "}", "end", "<",  ">",  "\"a\""};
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
        assert_null(strchr(name_of(start_process(0, "."), lua_frame("app.lua", 1)), '\n'));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(definitions_give_names_however_lines_end),
        fixture_test(a_file_in_doubt_gives_no_name),
        fixture_test(only_lua_functions_from_files_are_renamed),
        fixture_test(any_bytes_can_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
