/* A host that is built with branch protection keeps it when it links the core. */
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

extern char __executable_start[], etext[];

static void every_assembly_file_has_the_note(void **state)
{
    (void)state;
    struct run run =
        run_command(60, READELF " -n '" CORE_ARCHIVE "' | awk '"
                                "/^File:/ { assembly = /\\.S\\.o/; files += assembly } "
                                "assembly && /feature: BTI/ { noted++ } "
                                "END { print files - noted; exit files < 3 }'");
    assert_int_equal(run.status, 0);
    assert_string_equal(run.out, "0\n");
    run_free(&run);
}

static int calls;

static void count_call(void *argument)
{
    (void)argument;
    calls++;
}

/* The C library's start files may lack the note, so the loader is not relied on to turn it on. */
static void guard_code(int protection)
{
    size_t size = (size_t)(etext - __executable_start);
    assert_int_equal(mprotect(__executable_start, size, PROT_READ | PROT_EXEC | protection), 0);
}

static void every_assembly_function_has_a_landing_pad(void **state)
{
    (void)state;
    if (!(getauxval(AT_HWCAP2) & HWCAP2_BTI))
        skip_because("this processor has no BTI");
    __typeof__(swv_backtrace) *volatile backtrace = swv_backtrace;
    __typeof__(swvi_call_on_stack) *volatile call_on_stack = swvi_call_on_stack;
    void (*volatile dispatch)(void *, void *, void **, void *) =
        (__typeof__(dispatch))swv_ffi_dispatch;
    static _Alignas(16) char stack[64 * 1024];
    swv_ffi_name *name;
    assert_int_equal(swv_ffi_name_create("name", (void (*)(void))count_call, NULL, &name), 0);
    void *pcs[2];
    guard_code(PROT_BTI);
    int count = backtrace(pcs, 2);
    call_on_stack(NULL, count_call, stack + sizeof stack);
    dispatch(NULL, NULL, NULL, name);
    guard_code(0);
    assert_int_equal(count, 2);
    assert_int_equal(calls, 2);
    swv_ffi_name_destroy(name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_assembly_file_has_the_note),
                                       cmocka_unit_test(every_assembly_function_has_a_landing_pad)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
