/* The guesses that reports make about text: what of a name can go, and where a function ends. */
#include "profile/text.h"
#include "profile/report/fit.h"
#include "profile/report/source_text.h"
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

static void assert_fits_as(const char *name, size_t room, const char *expected)
{
    char *copy = strdup(name);
    swvi_fit_name(copy, room);
    assert_string_equal(copy, expected);
    free(copy);
}

static void a_name_loses_its_least_telling_parts_first(void **state)
{
    (void)state;
    const char *name = "void db::Table<std::pair<int, char> >::find(int, long) const";
    assert_fits_as(name, strlen(name), name);
    assert_fits_as(name, 50, "void db::Table<...>::find(int, long) const");
    assert_fits_as(name, 40, "void db::Table<...>::find(...) const");
    assert_fits_as(name, 30, "...Table<...>::find(...) const");
    assert_fits_as(name, 24, "...find(...) const");
    assert_fits_as("(anonymous namespace)::A<long long>::operator<<(char const*)", 48,
                   "(anonymous namespace)::A<...>::operator<<(...)");
    assert_fits_as("<T as Trait>::call<fn() -> Result>", 30, "<T as Trait>::call<...>");
    assert_fits_as("a_rather_long_plain_name", 15, "a_rath...n_name");
    assert_fits_as("日本語の長い名前です", 11, "日本...です");
}

static void any_name_fits_and_stays_valid(void **state)
{
    (void)state;
    static const char *const parts[] = {"<",        ">", "(", ")",  "::", " ",
                                        "operator", "a", "é", "日", "-"};
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        char text[512] = "", *end = text;
        for (uint64_t count = next_random(&seed) % 60; count; count--)
            end = stpcpy(end, parts[next_random(&seed) % ARRAY_LENGTH(parts)]);
        char *name = strdup(text);
        size_t room = 8 + next_random(&seed) % 40;
        swvi_fit_name(name, room);
        char *printable = swvi_printable(name);
        assert_string_equal(printable, name);
        assert_true(swvi_columns(name) <= room);
        free(printable);
        free(name);
    }
}

/* The function begins on the first line. */
#define END_OF(known, ...)                           \
    end_of(known, (const char *[]){"", __VA_ARGS__}, \
           sizeof(const char *[]){__VA_ARGS__} / sizeof(const char *))

static uint32_t end_of(uint32_t known, const char **lines, uint32_t count)
{
    struct source_text text = {.lines = (char **)lines, .line_count = count};
    return swvi_source_text_find_end(&text, 1, known);
}

static void a_function_ends_at_its_brace_its_end_or_its_indentation(void **state)
{
    (void)state;
    assert_int_equal(
        END_OF(3, "int f(void)", "{", "  g();", "#if A", "out:", "  h();", "}", "int x;"), 7);
    assert_int_equal(END_OF(1, "int f(void)", "{", "  g();", "}", "int g(void)", "{", "}"), 4);
    assert_int_equal(END_OF(3, "f() {", "  g();", "}", "g() {", "}"), 3);
    assert_int_equal(END_OF(1, "f() { g(); }", "g() {", "}"), 1);
    assert_int_equal(END_OF(2, "function f()", "  g()", "", "  h()", "end", "f()"), 5);
    assert_int_equal(END_OF(1, "  function f() end", "end"), 1);
    assert_int_equal(END_OF(2, "def f():", "  g()", "# A note.", "  h()", "", "ending = 1"), 4);
    assert_int_equal(END_OF(2, "def f():", "  g()", "end = 1"), 2);
    assert_int_equal(END_OF(9, "def f():"), 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_loses_its_least_telling_parts_first),
        cmocka_unit_test(any_name_fits_and_stays_valid),
        cmocka_unit_test(a_function_ends_at_its_brace_its_end_or_its_indentation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
