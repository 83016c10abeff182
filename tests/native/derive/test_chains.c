/* Frame pointers are followed whatever made them, and never past a caller: at every instruction. */
#include <stackweave/stackweave.h>

#include "tests/native/derive/tally.h"
#include "tests/support/test.h"

void like_go(void *unused), like_an_interpreter(void *unused), borrowing(void *unused);
void like_trampolines(void *unused);

static bool decodes;

static void expect_exact(void (*subject)(void *), size_t percent)
{
    struct tally tally =
        tally_steps(subject, NULL, (struct stepping){.limit = SIZE_MAX, .checks_cache = true});
    assert_int_equal(tally.wrong, 0);
    assert_int_equal(tally.skipped, 0);
    assert_in_range(100 * tally.exact / tally.steps, percent, 100);
}

static void records_that_no_push_made(void **state)
{
    (void)state;
    expect_exact(like_go, decodes ? 100 : 60);
}

static void code_with_no_prologue_or_epilogue_in_reach(void **state)
{
    (void)state;
    expect_exact(like_an_interpreter, 90);
}

static void trampolines_with_and_without_a_record(void **state)
{
    (void)state;
    expect_exact(like_trampolines, decodes ? 100 : 1);
}

static void a_borrowed_record_skips_no_caller(void **state)
{
    (void)state;
    expect_exact(borrowing, 1);
}

static int load_decoder(void **state)
{
    (void)state;
    decodes = true;
    return swv_decoder_load();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_that_no_push_made),
        cmocka_unit_test(code_with_no_prologue_or_epilogue_in_reach),
        cmocka_unit_test(trampolines_with_and_without_a_record),
        cmocka_unit_test(a_borrowed_record_skips_no_caller),
    };
    int failed = cmocka_run_group_tests_name("with no decoder", tests, NULL, NULL);
    return failed || (WITH_ZYDIS && cmocka_run_group_tests(tests, load_decoder, NULL));
}
