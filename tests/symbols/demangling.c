/* Symbols of C++ and Rust: as c++filt gives them, and at a bounded cost however they are made. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/demangle.h"
#include "tests/symbols/fixture.h"

static struct pool pool;

/* Joins `head`, `count` times `part`, and `tail`. The result lasts until the pool is freed. */
static const char *repeat(const char *head, const char *part, size_t count, const char *tail)
{
    char *text = swvi_pool_alloc(&pool, strlen(head) + count * strlen(part) + strlen(tail) + 1);
    char *end = stpcpy(text, head);
    while (count--)
        end = stpcpy(end, part);
    stpcpy(end, tail);
    return text;
}

static void *demangle_symbol(void *symbol)
{
    return (void *)swvi_demangle(&pool, symbol);
}

/* On a thread with little stack, as a host's may be. */
static const char *name_of(const char *symbol)
{
    pthread_attr_t attributes;
    pthread_t thread;
    void *name;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    assert_int_equal(pthread_create(&thread, &attributes, demangle_symbol, (void *)symbol), 0);
    assert_int_equal(pthread_join(thread, &name), 0);
    pthread_attr_destroy(&attributes);
    return name;
}

static void expect_as_cxxfilt(const char *symbol)
{
    write_file("symbol", symbol, strlen(symbol));
    struct run run = run_command(60, "c++filt --no-verbose --no-recurse-limit \"$(cat symbol)\"");
    *strchrnul(run.out, '\n') = 0;
    assert_false(swvi_is_mangled(run.out));
    assert_string_equal(name_of(symbol), run.out);
    assert_string_equal(name_of(repeat(symbol, ".llvm.123", 1, ".cold")), run.out);
    run_free(&run);
}

/* rustc 1.95 made these, with and without -C symbol-mangling-version=v0. */
static void rust_is_demangled_in_both_schemes(void **state)
{
    (void)state;
    static const char *const symbols[] = {
        "_RNvXCsbxQjNsTKZZh_4shopINtB2_6BasketmENtB2_5Price5totalB2_",
        "_RNCNvXCsbxQjNsTKZZh_4shopINtB4_6BasketmENtB4_5Price5total0B4_",
        "_RNvXNtCsbxQjNsTKZZh_4shop4coldNtB2_u8Stre_6qaNtNtNtCsgEmfK2I1SDS_"
        "4core3ops4drop4Drop4drop",
        "_ZN53_$LT$shop..Basket$LT$T$GT$$u20$as$u20$shop..Price$GT$5total17h4611f3f46d2af7f5E",
        "_ZN4core3ptr44drop_in_place$LT$shop..Basket$LT$u32$GT$$GT$17he23e1112d3c7c036E",
        "_ZN63_$LT$shop..cold..St$uf6$re$u20$as$u20$core..ops..drop..Drop$GT$"
        "4drop17h186d6dd230a4364eE",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(symbols); i++)
        expect_as_cxxfilt(symbols[i]);
    assert_string_equal(name_of(symbols[0]), "<shop::Basket<u32> as shop::Price>::total");
    assert_string_equal(name_of(symbols[3]), "<shop::Basket<T> as shop::Price>::total");
}

static void long_symbols_are_demangled(void **state)
{
    (void)state;
    expect_as_cxxfilt(repeat("_ZN", "20a_fairly_long_name__", 60, "1fEv"));
    expect_as_cxxfilt(repeat("_Z1fIiEv", "RN5space12some_longishIJT_ifEEE", 300, ""));
    expect_as_cxxfilt(repeat("_Z50000", "x", 50000, "v"));
}

static void other_names_are_left_alone(void **state)
{
    (void)state;
    static const char *const names[] = {"f", "", "_Reset", "_Zero", "_GLOBAL__I_x", "f.part.0"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        assert_string_equal(name_of(names[i]), names[i]);
}

/* Each class has the one before it twice as its arguments, so the last holds 2^34 of the first. */
static const char *doubling(const char *head, const char *tail)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (const char *digit = digits; digit[2]; digit++) {
        char part[32];
        snprintf(part, sizeof part, "S_IS%c_S%c_E", *digit, *digit);
        head = repeat(head, part, 1, "");
    }
    return repeat(head, tail, 1, "");
}

static void hostile_symbols_stay_as_they_are(void **state)
{
    (void)state;
    const char *const symbols[] = {
        repeat("_Z1f", "P", 200000, "i"),
        repeat("_Z1f", "F", 100000, ""),
        repeat("_Z", "Z", 100000, ""),
        repeat("_Z1fIiEv", "R1AIRT_E", 1500, ""),
        repeat("_Z1fIiEv", "R1AIRT_E", 50000, ""),
        repeat("_Z", "1x", 1 << 20, ""),
        doubling("_Z1f1AIiiE", ""),
        repeat("_R", "Nv", 100000, "C1a"),
        "_RNvB_1a",                 /* is its own parent */
        "_RINvC1a1fFGZZZZZZZZ_EuE", /* binds 2^47 lifetimes */
    };
    for (size_t i = 0; i < ARRAY_LENGTH(symbols); i++)
        assert_true(strcmp(name_of(symbols[i]), symbols[i]) == 0);
    assert_false(pool.exhausted);
}

/* These hide their work where nothing is printed: in the path of an `impl`, and in a pack. */
static void the_command_gives_up_on_a_silent_loop(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitized object cannot be preloaded into a stock program");
    const char *rust = "_RNvMINvC1a1fFGZZZZZZZZ_EuEu1f", *cxx = doubling("_Z1fDpFv1AIiiE", "E");
    FILE *file = fopen("t.c", "w");
    fprintf(file,
            "void inner(void) __asm__(\"%s\"), middle(void) __asm__(\"%s\");\n"
            "void outer(void) __asm__(\"_Z5outerv\");\n"
            "void inner(void) { *(volatile int *)8 = 0; }\n"
            "void middle(void) { inner(); }\n"
            "void outer(void) { middle(); }\n"
            "int main(void) { outer(); }\n",
            rust, cxx);
    assert_int_equal(fclose(file), 0);
    shell("gcc t.c -o t");
    struct run run = run_command(120, "ulimit -c 0; " STACKWEAVE_COMMAND " catch --timeout 60 ./t");
    assert_int_equal(run.status, 128 + SIGSEGV);
    assert_contains(run.err, rust);
    assert_contains(run.err, cxx);
    assert_contains(run.err, " outer() ");
    run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rust_is_demangled_in_both_schemes),
        cmocka_unit_test(long_symbols_are_demangled),
        cmocka_unit_test(other_names_are_left_alone),
        cmocka_unit_test(hostile_symbols_stay_as_they_are),
        cmocka_unit_test(the_command_gives_up_on_a_silent_loop),
    };
    int failed = cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
    swvi_pool_free(&pool);
    return failed;
}
