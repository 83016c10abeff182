/* Finding the methods of classes in JavaScript's text. */
#include "hosts/v8/methods.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

static void print_method(const struct swvi_script_function *method, void *file)
{
    fprintf(file, "%.*s:%d ", (int)method->name_length, method->name, method->first_line);
}

/* The text is copied, so that a sanitizer sees a read past its end. */
static char *methods_of(const char *text, size_t size)
{
    char *copy = calloc(1, size + 1), *list;
    size_t length;
    FILE *file = open_memstream(&list, &length);
    assert_non_null(copy);
    assert_int_equal(swvi_v8_list_methods(memcpy(copy, text, size), size, print_method, file), 0);
    fclose(file);
    free(copy);
    return list;
}

static const char *const cases[][2] = {
    {"class A { f() {}\n static async *g(x = {}) {}\n get h() {} #i() {} 'j k'() {} }",
     "A.f:1 A.g:2 A.get h:3 A.#i:3 A.j k:3 "},
    {"class A extends mix({ no() {} }) { [Symbol.iterator]() {} get() {} class() {} }",
     "A[Symbol.iterator]:1 A.get:1 A.class:1 "},
    {"const B = class extends A { f() {} }; x = class C { f() {} }; g(class { f() {} })",
     "B.f:1 C.f:1 "},
    {"class A { f() { class B { g() {} } return { no() {} }; } x = { no() {} }; h() {} }",
     "B.g:1 A.f:1 A.h:1 "},
    {"x.class\n{ no() {} }; y = { class: 1, no() {} }", ""},
    {"class A { f() { '}'; \"\\\"}\"; // }\r\n /* } */ }\r g() {}\xe2\x80\xa8 h() {} }",
     "A.f:1 A.g:3 A.h:4 "},
    {"class A { f() { `}${ `${{}}` }\\${`; } g() {} }", "A.f:1 A.g:1 "},
    {"class A { f() { x = /[/}]\\/}/; if (x) /}/.test(y); return /{/; } g() {} }", "A.f:1 A.g:1 "},
    {"class A { f() { (x) / {a: 1 / 2}; i++ / {a: 1 / 2}; x.in / {a: 1 / 2} } g() {} }",
     "A.f:1 A.g:1 "},
};

static void methods_get_the_name_of_their_own_class(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char *list = methods_of(cases[i][0], strlen(cases[i][0]));
        assert_string_equal(list, cases[i][1]);
        free(list);
    }
}

static void any_bytes_may_be_given(void **state)
{
    (void)state;
    static const char bytes[] = "(){}[]`'\"/*\\$\r\n\xe2\xf0\0";
    char text[4096];
    uint64_t seed = 1;
    for (size_t round = 0; round < 5000; round++) {
        const char *whole = cases[round % ARRAY_LENGTH(cases)][0];
        size_t size = 1 + next_random(&seed) % strlen(whole);
        memcpy(text, whole, size);
        for (int i = 0; i < 3; i++)
            text[next_random(&seed) % size] = bytes[next_random(&seed) % sizeof bytes];
        free(methods_of(text, size));
    }
    for (size_t i = 0; i < sizeof bytes; i++)
        free(methods_of(memset(text, bytes[i], sizeof text), sizeof text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(methods_get_the_name_of_their_own_class),
        cmocka_unit_test(any_bytes_may_be_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
