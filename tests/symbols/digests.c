/* Which native frames are one function: those with the same name and digest. */
#include <stdlib.h>
#include <string.h>

#include "tests/symbols/fixture.h"
#include "tests/symbols/offline.h"

/* The digest of the innermost `step` when entry(argument) runs in a library. */
static uint64_t step_of(const char *library, int argument)
{
    const struct seen *seen = run_library(library, argument);
    for (int i = 0; i < seen->count; i++) {
        if (strncmp(seen->frames[i].name, "step", 4) == 0) {
            assert_true(seen->frames[i].definition != 0);
            return seen->frames[i].definition;
        }
    }
    fail_msg("there is no step in %s", seen->text);
    return 0;
}

/* Each unit's step is at the same line. That of t.c is the global one. */
static void write_units(void)
{
    shell("mkdir a b");
    write_source("a/unit.c", "REAL static int step(int x) { return AFTER(probe(x)); }\n"
                             "int a(int x) { return AFTER(step(x)); }\n");
    write_source("b/unit.c", "REAL static int step(int x) { return AFTER(probe(x + 1)); }\n"
                             "int b(int x) { return AFTER(step(x)); }\n");
    write_source("t.c",
                 "REAL __attribute__((visibility(\"hidden\"))) int step(int x) {"
                 "    return AFTER(probe(x + 2)); }\n"
                 "int a(int), b(int);\n"
                 "int entry(int x) { return AFTER(x == 0 ? a(x) : x == 1 ? b(x) : step(x)); }\n");
}

static void assert_three_steps(void)
{
    uint64_t a = step_of("t", 0), b = step_of("t", 1), global = step_of("t", 2);
    assert_true(a != b && a != global && b != global);
}

static void functions_of_one_name_differ(void **state)
{
    (void)state;
    write_units();
    build("t", "gcc -O1 -g a/unit.c b/unit.c");
    assert_three_steps();
    shell("objcopy -R '.debug_*' t.so");
    assert_three_steps();
    assert_string_equal(run_library("t", 0)->frames[0].source, "unit.c");
    /* This takes the names of the files out of the symbol table too. */
    shell("strip --strip-debug t.so");
    assert_three_steps();
    assert_null(run_library("t", 0)->frames[0].source);
}

static void and_after_link_time_optimisation(void **state)
{
    (void)state;
    write_units();
    build("t", "gcc -O1 -g -flto -flto-partition=max a/unit.c b/unit.c");
    assert_three_steps();
    shell("objcopy -R '.debug_*' t.so");
    assert_three_steps();
}

static void a_copy_of_a_binary_is_the_same_and_another_build_is_not(void **state)
{
    (void)state;
    write_source("t.c", "REAL static int step(int x) { return AFTER(probe(x + N)); }\n"
                        "int entry(int x) { return AFTER(step(x)); }\n");
    shell("cp t.c u.c");
    build("t", "gcc -O1 -DN=1");
    build("u", "gcc -O1 -DN=2");
    shell("cp t.so copy.so");
    assert_true(step_of("t", 0) == step_of("copy", 0));
    assert_true(step_of("t", 0) != step_of("u", 0));
}

/* The header is reached by two paths. One unit inlines its function, and the other does not. */
static void check_header(const char *compiler)
{
    shell("mkdir -p sub && echo 'static inline KIND int step(int x) { return AFTER(probe(x)); }' "
          ">h.h");
    write_source("sub/a.c", "#define KIND REAL\n#include \"../h.h\"\n"
                            "int a(int x) { return AFTER(step(x)); }\n");
    write_source("t.c", "#define KIND __attribute__((always_inline))\n#include \"h.h\"\n"
                        "int a(int);\n"
                        "int entry(int x) { return x ? AFTER(step(x)) : AFTER(a(x)); }\n");
    build("t", compiler);
    assert_string_equal(run_library("t", 1)->text, "entry;step_[i]");
    assert_true(step_of("t", 0) == step_of("t", 1));
}

static void a_function_from_a_header_is_one_wherever_it_is_compiled(void **state)
{
    (void)state;
    check_header("gcc -O1 -g -flto sub/a.c");
    uint64_t first = step_of("t", 0);
    check_header("gcc -O1 -gdwarf-4 -gsplit-dwarf sub/a.c");
    assert_true(step_of("t", 0) == first);
}

static void so_it_is_with_clang(void **state)
{
    (void)state;
    need_tool("clang");
    check_header("clang -O1 -g sub/a.c");
    check_header("clang -O1 -gline-tables-only sub/a.c");
}

static void an_inlined_copy_has_the_digest_of_a_function_with_another_symbol(void **state)
{
    (void)state;
    write_source("t.c",
                 "INLINE int step_body(int x) { return AFTER(probe(x)); }\n"
                 "static int step(int) __attribute__((used, alias(\"step_body\")));\n"
                 "int (*volatile pointer)(int) = step_body;\n"
                 "int entry(int x) { return x ? AFTER(step_body(x)) : AFTER(pointer(x)); }\n");
    build("t", "gcc -O1 -g");
    assert_string_equal(run_library("t", 0)->text, "entry;step");
    assert_string_equal(run_library("t", 1)->text, "entry;step_body_[i]");
    assert_true(step_of("t", 0) == step_of("t", 1));
}

static void lambdas_on_one_line_differ_and_each_is_one(void **state)
{
    (void)state;
    need_tool("g++");
    write_source("t.c",
                 "#define BODY (int x) __attribute__((always_inline)) { return AFTER(probe(x)); }\n"
                 "int entry(int x) { auto f = [] BODY; auto g = [] BODY;\n"
                 "    int (decltype(g)::*volatile call)(int) const = &decltype(g)::operator();\n"
                 "    return x == 0 ? f(x) : x == 1 ? g(x + 1) : AFTER((g.*call)(x)); }\n");
    build("t", "g++ -O1 -g");
    swv_source_frame frames[3];
    for (int i = 0; i < 3; i++) {
        frames[i] = run_library("t", i)->frames[0];
        assert_int_equal(frames[i].first_line, 2);
        assert_int_equal(!(frames[i].flags & SWV_FRAME_INLINED), i == 2);
    }
    assert_true(frames[0].definition != frames[1].definition);
    assert_true(frames[1].definition == frames[2].definition);
}

static void programs_share_their_start(void **state)
{
    (void)state;
    write_source("t.c", "REAL static int _start(int x) { return AFTER(probe(x + N)); }\n"
                        "int entry(int x) { return AFTER(_start(x)); }\n");
    shell("cp t.c u.c");
    build("t", "gcc -O1 -DN=1");
    build("u", "gcc -O1 -DN=2");
    uint64_t first = run_library("t", 0)->frames[0].definition;
    assert_true(first == run_library("u", 0)->frames[0].definition);
}

#define NAMED(c_name, symbol)                               \
    "static int " c_name "(int) __asm__(\"" symbol "\");\n" \
    "REAL static int " c_name "(int x) { return AFTER(probe(x + __LINE__)); }\n"

/* The copies have the symbols that gcc would give them. Of b.c's step, only copies are left. */
static void copies_go_with_the_function_of_their_own_unit(void **state)
{
    (void)state;
    /* clang-format off */
    write_source("t.c",
        "REAL int step(int x) { return AFTER(probe(x)); }\n"
        NAMED("clone", "step.constprop.0") NAMED("cold", "step.cold")
        "int a(int), b(int);\n"
        "int entry(int x) {\n"
        "    return AFTER(x > 5 ? b(x) : x > 2 ? a(x) : x > 1 ? cold(x) : x ? clone(x) : step(x));\n"
        "}\n");
    write_source("a.c",
        NAMED("plain", "step") NAMED("clone", "step.isra.0") NAMED("cold", "step.cold")
        "int a(int x) { return AFTER(x == 3 ? plain(x) : x == 4 ? clone(x) : cold(x)); }\n");
    write_source("b.c",
        NAMED("one", "step.constprop.0") NAMED("two", "step.constprop.1")
        "int b(int x) { return AFTER(x == 6 ? one(x) : two(x)); }\n");
    /* clang-format on */
    build("t", "gcc -O0 -Wl,-Bsymbolic a.c b.c");
    static const int unit_of[] = {0, 0, 0, 1, 1, 1, 2, 2};
    uint64_t digests[ARRAY_LENGTH(unit_of)];
    for (size_t i = 0; i < ARRAY_LENGTH(unit_of); i++) {
        digests[i] = step_of("t", (int)i);
        for (size_t k = 0; k < i; k++)
            if ((digests[i] == digests[k]) != (unit_of[i] == unit_of[k]))
                fail_msg("the digests of calls %zu and %zu are wrong", k, i);
    }
}

static uint64_t digest_under_name(struct offline *file, uint64_t offset, const char *name)
{
    swv_frame frame = {.function_start = file->text + offset,
                       .module = &file->module,
                       .name = name,
                       .vm = "Lua 5.4"};
    assert_int_equal(swvi_resolve(file->process, &frame, 1, &file->stack), 0);
    assert_true(file->stack.frames[0].flags & SWV_FRAME_NO_SYMBOL);
    return file->stack.frames[0].definition;
}

static void a_name_from_a_vm_does_not_merge_functions_without_symbols(void **state)
{
    (void)state;
    write_source("t.c", "int entry(int x) { return AFTER(probe(x)); }\n");
    build("t", "gcc -O1 -s -fvisibility=hidden");
    char *path = realpath("t.so", NULL);
    struct offline file;
    assert_true(offline_open(&file, path, NULL));
    assert_true(digest_under_name(&file, 0, "close") != digest_under_name(&file, 16, "close"));
    /* Scripts know ipairs and its iterator as one. */
    assert_true(digest_under_name(&file, 0, "ipairs") == digest_under_name(&file, 16, "ipairs"));
    offline_close(&file);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(functions_of_one_name_differ),
        fixture_test(and_after_link_time_optimisation),
        fixture_test(a_copy_of_a_binary_is_the_same_and_another_build_is_not),
        fixture_test(a_function_from_a_header_is_one_wherever_it_is_compiled),
        fixture_test(so_it_is_with_clang),
        fixture_test(an_inlined_copy_has_the_digest_of_a_function_with_another_symbol),
        fixture_test(lambdas_on_one_line_differ_and_each_is_one),
        fixture_test(programs_share_their_start),
        fixture_test(copies_go_with_the_function_of_their_own_unit),
        fixture_test(a_name_from_a_vm_does_not_merge_functions_without_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
