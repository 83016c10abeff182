/* Functions with the same code, of which the compiler or the linker has kept one copy. */
#include <string.h>

#include "tests/symbols/fixture.h"

#define BODY "(int x) { return AFTER(probe(x)) * 3; }\n"
#define TWINS "REAL static int one" BODY "REAL static int two" BODY
#define ENTRY                                                                          \
    "REAL static int single(int x) { return AFTER(probe(x)) * 5; }\n"                  \
    "int entry(int x) { return x == 1 ? AFTER(one(x)) : x == 2 ? AFTER(two(x)) + 1 : " \
    "AFTER(single(x)); }\n"
#define ICF " -O1 -ffunction-sections -Wl,--icf=all"

static void expect_mark(const char *compiler, const char *parameters)
{
    build("t", compiler);
    char one[64], two[64], single[64];
    snprintf(one, sizeof one, "entry;one%s [merged]", parameters);
    snprintf(two, sizeof two, "entry;two%s [merged]", parameters);
    snprintf(single, sizeof single, "entry;single%s", parameters);
    for (int argument = 1; argument <= 2; argument++) {
        const char *text = run_library("t", argument)->text;
        if (strcmp(text, one) != 0 && strcmp(text, two) != 0)
            fail_msg("%s: %s", compiler, text);
    }
    assert_string_equal(run_library("t", 0)->text, single);
}

static void functions_that_the_compiler_merged_are_marked(void **state)
{
    (void)state;
    write_source("t.c", TWINS ENTRY);
    expect_mark("gcc -O2 -g", "");
    expect_mark("gcc -O2 -g -flto", "");
    expect_mark("g++ -O2", "(int)");
}

static void functions_that_the_linker_merged_are_marked(void **state)
{
    char tool[16], flags[128];
    snprintf(tool, sizeof tool, "ld.%s", (const char *)*state);
    need_tool(tool);
    write_source("t.c", TWINS ENTRY);
    snprintf(flags, sizeof flags, "gcc -g -fuse-ld=%s" ICF, (const char *)*state);
    expect_mark(flags, "");
    snprintf(flags, sizeof flags, "g++ -g -fuse-ld=%s" ICF, (const char *)*state);
    expect_mark(flags, "(int)");

    write_source("t.c", "#pragma GCC visibility push(hidden)\nint two(int);\n"
                        "#pragma GCC visibility pop\nREAL static int one" BODY ENTRY);
    write_source("u.c", "__attribute__((visibility(\"hidden\"))) int two" BODY);
    snprintf(flags, sizeof flags, "gcc -g u.c -fuse-ld=%s" ICF, (const char *)*state);
    expect_mark(flags, "");
}

static void aliases_are_not_marked(void **state)
{
    (void)state;
    write_source("t.c", "REAL static int __inner" BODY
                        "int other(int) __attribute__((alias(\"__inner\")));\n"
                        "int entry(int x) { return AFTER(other(x)); }\n");
    build("t", "gcc -O2 -g");
    assert_string_equal(run_library("t", 0)->text, "entry;other");
    write_source("t.c", "struct Box { int value; REAL Box(int); };\n"
                        "Box::Box(int x) : value(AFTER(probe(x))) {}\n"
                        "int entry(int x) { return Box(x).value; }\n");
    build("t", "g++ -O2 -g");
    assert_string_equal(run_library("t", 0)->text, "entry;Box::Box(int)");

    /* The alias is shorter, and so comes first, but cannot be demangled. */
    write_source("t.c",
                 "REAL int current" BODY
                 "int old(int) __asm__(\"_Z1fS9_\") __attribute__((alias(\"_Z7currenti\")));\n"
                 "int entry(int x) { return AFTER(current(x)); }\n");
    build("t", "g++ -g");
    assert_string_equal(run_library("t", 0)->text, "entry;current(int)");
}

static void versions_of_a_symbol_are_not_marked(void **state)
{
    (void)state;
    write_source("t.c", "REAL int current" BODY "__asm__(\".symver _Z7currenti, _Z3oldi@V1\");\n"
                        "int entry(int x) { return AFTER(current(x)); }\n");
    shell("echo 'V1 {};' >versions");
    build("t", "g++ -g -Wl,--version-script=versions");
    assert_string_equal(run_library("t", 0)->text, "entry;current(int)");

    write_source("t.c", "INLINE int old" BODY "REAL int current(int x) { return old(x); }\n"
                        "__asm__(\".symver current, old@V1\");\n"
                        "int entry(int x) { return AFTER(current(x)); }\n");
    build("t", "gcc -g -Wl,--version-script=versions");
    assert_string_equal(run_library("t", 0)->text, "entry;current;old_[i]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_that_the_compiler_merged_are_marked),
        {"gold", functions_that_the_linker_merged_are_marked, .initial_state = "gold"},
        {"lld", functions_that_the_linker_merged_are_marked, .initial_state = "lld"},
        cmocka_unit_test(aliases_are_not_marked),
        cmocka_unit_test(versions_of_a_symbol_are_not_marked),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
