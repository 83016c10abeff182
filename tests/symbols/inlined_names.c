/* An inlined function has the name of a compiled copy of it, as c++filt gives that. */
#include <stdlib.h>
#include <string.h>

#include "tests/symbols/fixture.h"

/* Each function calls the next, so that one stack holds them all. F is set by the command line. */
static const char source[] =
    "typedef unsigned long size;\n"
    "template <class A, class B> struct Pair { A a; B b; };\n"
    "enum class Colour : char { red, green };\n"
    "namespace io {\n"
    "F static int last(const long x, Pair<const char *, short> &&, unsigned __int128,\n"
    "                  decltype(nullptr), volatile Colour *) { return AFTER(probe(x)); }\n"
    "namespace {\n"
    "struct Reader {\n"
    "    int value;\n"
    "    F int next(const char *const *, size n) const & { return last(n, {}, 1, 0, 0); }\n"
    "    F operator size() { return next(0, 1); }\n"
    "    template <class T> F T convert(T x, const Reader &) { return x + size(*this); }\n"
    "    F Reader(int x) { value = convert(3L, *this); }\n"
    "    F bool operator<(int x) volatile { return Reader(x).value; }\n"
    "};\n"
    "template <class T, int N, bool B, size S, Colour C> struct Box {\n"
    "    F static int open(T, int (*)(int, ...), const int (&)[2][3], int Reader::*,\n"
    "                      void (Reader::*)(char) const, volatile Reader *r) { return *r < N; }\n"
    "};\n"
    "struct Guard { F ~Guard() {\n"
    "    Box<Pair<size, Reader *>, -3, true, 300, Colour::green>::open({}, 0, {}, 0, 0, 0); } };\n"
    "}\n"
    "template <class... T> F static void many(T...) { Guard guard; }\n"
    "template <class T> F static int call(T function) { return function(1); }\n"
    "}\n"
    "F int outer(int x, Pair<int, long> *) {\n"
    "    struct Local { F int method(short y) { io::many(y, 'c', 1.0); return y; } };\n"
    "    return io::call([&](int y) F { return Local().method(x + y); });\n"
    "}\n"
    "extern \"C\" inline F int in_c(int x) {\n"
    "    struct Own { F static int go(int y) { return outer(y, 0); } };\n"
    "    return Own::go(x); }\n"
    "int entry(int x) { return AFTER(in_c(x)); }\n";

enum {
    FUNCTIONS = 16
};

static void remove_all(char *text, const char *part)
{
    for (char *at; (at = strstr(text, part));)
        memmove(at, at + strlen(part), strlen(at + strlen(part)) + 1);
}

/* Returns the stack with nothing inlined, having checked its names against c++filt's. */
static char *compiled_names(const char *compiler)
{
    shell("%s -w -shared -fPIC -x c++ t.c -o t.so -DF=", compiler);
    const struct seen *seen = run_library("t", 0);
    assert_int_equal(seen->count, FUNCTIONS);
    struct run run = run_command(60, "nm t.so | c++filt --no-verbose");
    for (int i = 0; i < seen->count; i++) {
        char line[1024];
        snprintf(line, sizeof line, " %s\n", seen->frames[i].name);
        assert_contains(run.out, line);
    }
    run_free(&run);
    return strdup(seen->text);
}

static void expect_inlined(const char *compiler, const char *flags, const char *expected)
{
    shell("%s -w -shared -fPIC -x c++ t.c -o t.so -O1 -Wl,-Bsymbolic %s "
          "'-DF=__attribute__((always_inline))' -fno-semantic-interposition",
          compiler, flags);
    const struct seen *seen = run_library("t", 0);
    for (int i = 0; i < seen->count - 1; i++)
        assert_true(seen->frames[i].flags & SWV_FRAME_INLINED);
    char text[sizeof seen->text];
    memcpy(text, seen->text, sizeof text);
    remove_all(text, "_[i]");
    assert_string_equal(text, expected);
}

/* Nothing in gcc's DWARF gives a lambda's number. */
static void gcc_names_agree(void **state)
{
    (void)state;
    write_source("t.c", source);
    char *expected = compiled_names("g++");
    remove_all(expected, "#1");
    expect_inlined("g++", "-g", expected);
    expect_inlined("g++", "-gdwarf-4 -fdebug-types-section", expected);
    expect_inlined("g++", "-g -gsplit-dwarf", expected);
    expect_inlined("g++", "-g -flto", expected);
    free(expected);
}

static void clang_names_agree(void **state)
{
    (void)state;
    need_tool("clang++");
    write_source("t.c", source);
    char *expected = compiled_names("clang++");
    expect_inlined("clang++", "-g", expected);
    free(expected);
}

/* Neither the lambda's number nor the template's declared result can be had from DWARF. */
static void an_inlined_copy_takes_the_symbol_of_a_compiled_one(void **state)
{
    (void)state;
    write_source(
        "t.c",
        "template <class T> struct Same { typedef T type; };\n"
        "template <class F> INLINE typename Same<F *>::type call(F *f) { (*f)(1); return f; }\n"
        "int entry(int x) {\n"
        "    auto first = [](int) {};\n"
        "    auto second = [x](int) __attribute__((always_inline)) { AFTER(probe(x)); };\n"
        "    auto volatile method = &decltype(second)::operator();\n"
        "    auto volatile function = call<decltype(second)>;\n"
        "    return call(&second) != 0; }\n");
    for (int i = 0; i < 2; i++) {
        build("t", i ? "g++ -O2 -g1" : "g++ -O2 -g");
        const struct seen *seen = run_library("t", 0);
        assert_int_equal(seen->count, 3);
        for (int k = 0; k < 2; k++)
            shell("nm t.so | c++filt | cut -c20- | grep -Fx '%s'", seen->frames[k].name);
    }
}

static void a_c_function_goes_by_its_public_alias_where_it_is_inlined_too(void **state)
{
    (void)state;
    write_source("t.c", "INLINE int own_open(int x) { return AFTER(probe(x)); }\n"
                        "int box_open(int) __attribute__((alias(\"own_open\")));\n"
                        "int entry(int x) { return x ? own_open(x) : AFTER(box_open(x)); }\n");
    build("t", "gcc -O2 -g");
    assert_string_equal(run_library("t", 0)->text, "entry;box_open");
    assert_string_equal(run_library("t", 1)->text, "entry;box_open_[i]");
}

static void no_parameters_are_made_up_where_types_are_left_out(void **state)
{
    (void)state;
    write_source("t.c", "INLINE int inner(int x) { return AFTER(probe(x)); }\n"
                        "int entry(int x) { return inner(x); }\n");
    build("t", "g++ -O2 -g1");
    assert_string_equal(run_library("t", 0)->text, "entry;inner_[i]");
    build("t", "clang++ -O2 -gline-tables-only -w");
    assert_string_equal(run_library("t", 0)->text, "entry;inner_[i]");
}

/* gcc splits off the slow path, hoping to inline the rest, and then puts it back. */
static void a_function_that_was_split_and_joined_is_no_recursion(void **state)
{
    (void)state;
    write_source("t.c",
                 "static volatile int sink;\n"
                 "static int work(int x) {\n"
                 "    if (__builtin_expect(x > 5, 1)) return 0;\n"
                 "    for (int i = 0; i < 9; i++) sink = probe(x) + probe(sink) * probe(i);\n"
                 "    return sink; }\n"
                 "int (*volatile pointer)(int) = work;\n"
                 "int entry(int x) { return work(x + 9) + AFTER(pointer(x)); }\n");
    build("t", "gcc -O2 -g -fdump-tree-fnsplit=split");
    shell("grep -q work.part split && ! nm t.so | grep work.part");
    const struct seen *seen = run_library("t", 0);
    assert_string_equal(seen->text, "entry;work");
    assert_int_equal(seen->frames[0].line, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(gcc_names_agree),
        fixture_test(clang_names_agree),
        fixture_test(an_inlined_copy_takes_the_symbol_of_a_compiled_one),
        fixture_test(a_c_function_goes_by_its_public_alias_where_it_is_inlined_too),
        fixture_test(no_parameters_are_made_up_where_types_are_left_out),
        fixture_test(a_function_that_was_split_and_joined_is_no_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
