/* swv_function_cold_range, on functions whose parts are known from how they are written. */
#include <errno.h>

#include <stackweave/vm.h>

#include "tests/support/test.h"

extern const char with_cold[], cold_part[], cold_end[], tail_caller[], before_fragment[];

static void a_cold_part_is_found(void **state)
{
    (void)state;
    uintptr_t start;
    size_t length;
    assert_int_equal(swv_function_cold_range((uintptr_t)with_cold + 4, &start, &length), 0);
    assert_ptr_equal(start, cold_part);
    assert_ptr_equal(start + length, cold_end);
}

static void other_code_is_no_cold_part(void **state)
{
    (void)state;
    uintptr_t start;
    size_t length;
    assert_int_equal(swv_function_cold_range((uintptr_t)tail_caller, &start, &length), -ENOENT);
    assert_int_equal(swv_function_cold_range((uintptr_t)before_fragment, &start, &length), -ENOENT);
    assert_int_equal(swv_function_cold_range((uintptr_t)&start, &start, &length), -ENOENT);
    assert_int_equal(swv_function_cold_range((uintptr_t)with_cold, NULL, &length), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cold_part_is_found),
                                       cmocka_unit_test(other_code_is_no_cold_part)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
