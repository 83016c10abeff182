/* Qualified names from a script's text. From 3.11, Python's compiler says what they must be. */
#include "hosts/python/definitions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/python/identity.h"
#include "tests/hosts/python/interpreters.h"

#define SAMPLE SOURCE_DIR "/tests/hosts/python/scripts/qualified.txt"

struct query {
    int32_t line;
    swv_evidence evidence;
    const char *expected;
    int found;
};

static void compare(const struct swvi_script_function *function, void *user)
{
    struct query *query = user;
    if (function->first_line != query->line ||
        memcmp(&function->required, &query->evidence, sizeof query->evidence) != 0)
        return;
    char name[1024];
    snprintf(name, sizeof name, "%.*s", (int)function->name_length, function->name);
    assert_string_equal(name, query->expected);
    query->found++;
}

/* Returns how many lambdas and comprehensions were named. The path is a Python expression. */
static int check_file(const char *path)
{
    need_python(DEBIAN_PYTHON);
    struct run run = run_command(
        60,
        DEBIAN_PYTHON " -X utf8 -c 'import sys, asyncio, enum, typing\n"
                      "def show(code):\n"
                      "    for inner in code.co_consts:\n"
                      "        if type(inner) is type(code):\n"
                      "            print(inner.co_firstlineno, inner.co_name, inner.co_qualname)\n"
                      "            show(inner)\n"
                      "print(%s)\n"
                      "show(compile(open(%s, \"rb\").read(), \"\", \"exec\"))'",
        path, path);
    assert_int_equal(run.status, 0);
    char *rest = run.out;
    size_t size;
    char *text = read_file(strsep(&rest, "\n"), &size);
    int anonymous = 0;
    while (*rest) {
        int32_t line = (int32_t)strtol(strsep(&rest, " "), NULL, 10);
        const char *name = strsep(&rest, " ");
        struct query query = {line, swvi_python_evidence(name, strlen(name)), strsep(&rest, "\n"),
                              0};
        assert_int_equal(swvi_python_list_functions(text, size, compare, &query), 0);
        if (*name == '<')
            anonymous += query.found;
        else if (query.found != 1)
            fail_msg("%s on line %d was found %d times", query.expected, line, query.found);
    }
    free(text);
    run_free(&run);
    return anonymous;
}

static void awkward_text_with_each_line_end(void **state)
{
    (void)state;
    assert_in_range(check_file("\"" SAMPLE "\""), 2, 5);
    struct run run = run_command(10, "sed 's/$/\\r/' '" SAMPLE "' >crlf.py && "
                                     "tr '\\n' '\\r' <'" SAMPLE "' >cr.py");
    run_free(&run);
    assert_in_range(check_file("\"crlf.py\""), 2, 5);
    assert_in_range(check_file("\"cr.py\""), 2, 5);
}

static void modules_of_the_library(void **state)
{
    (void)state;
    assert_true(check_file("typing.__file__") > 5);
    check_file("enum.__file__");
}

static void count(const struct swvi_script_function *function, void *user)
{
    assert_true(function->name_length < 1024);
    ++*(int *)user;
}

static void any_bytes_are_safe(void **state)
{
    (void)state;
    static const char *const pieces[] = {
        "def ", "class ", "global ", "lambda", " for ", "name", "\n", "\n ",  "\r", "\"",
        "'''",  "\\",     "(",       ")",      "@",     "#",    "f",  "\xff", ""};
    uint64_t seed = 1;
    int found = 0;
    for (int round = 0; round < 2000; round++) {
        char text[4096];
        size_t size = 0, length = next_random(&seed) % 400;
        for (size_t i = 0; i < length; i++) {
            const char *piece = pieces[next_random(&seed) % ARRAY_LENGTH(pieces)];
            size += (size_t)sprintf(text + size, "%s", piece) + !*piece;
        }
        char *exact = calloc(1, size + 1);
        memcpy(exact, text, size);
        assert_int_equal(swvi_python_list_functions(exact, size, count, &found), 0);
        free(exact);
    }
    assert_true(found > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(awkward_text_with_each_line_end),
                                       cmocka_unit_test(modules_of_the_library),
                                       cmocka_unit_test(any_bytes_are_safe)};
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
