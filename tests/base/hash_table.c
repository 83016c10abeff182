/* The hash index and table: growth, equal hashes, and running out of memory. */
#include "base/hash_table.h"
#include "tests/support/test.h"

static long countdown = -1; /* of allocations, to the one that fails */

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size)
{
    return countdown-- == 0 ? NULL : __real_calloc(count, size);
}

void *__real_reallocarray(void *old, size_t count, size_t size);
void *__wrap_reallocarray(void *old, size_t count, size_t size);
void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    return countdown-- == 0 ? NULL : __real_reallocarray(old, count, size);
}

enum {
    COUNT = 1000
};
static char values[COUNT];

static bool is_number(const void *key, uint32_t number)
{
    return *(const uint32_t *)key == number;
}

/* With this hash, every search begins at the last slot and must wrap around. */
static void items_with_one_hash_stay_apart(void **state)
{
    (void)state;
    struct hash_index index = {0};
    for (uint32_t i = 1; i <= 100; i++) {
        assert_true(swvi_index_reserve(&index));
        struct hash_slot *slot = swvi_index_search(&index, UINT32_MAX, is_number, &i);
        assert_int_equal(slot->number, 0);
        swvi_index_fill(&index, slot, UINT32_MAX, i);
    }
    for (uint32_t i = 1; i <= 100; i++)
        assert_int_equal(swvi_index_search(&index, UINT32_MAX, is_number, &i)->number, i);
    swvi_index_free(&index);
}

static void a_failed_allocation_loses_only_its_own_entry(void **state)
{
    (void)state;
    long failing = 0;
    for (int lost = 0; lost >= 0; failing++) {
        struct table table = {0};
        assert_null(swvi_table_get(&table, 0, 0));
        lost = -1;
        countdown = failing;
        for (int i = 0; i < COUNT; i++)
            if (!swvi_table_add(&table, (uint64_t)i / 10, (uint64_t)i % 10, &values[i]))
                lost = i;
        assert_int_equal(lost >= 0, countdown < 0);
        countdown = -1;
        for (int i = 0; i < COUNT; i++)
            assert_ptr_equal(swvi_table_get(&table, (uint64_t)i / 10, (uint64_t)i % 10),
                             i == lost ? NULL : &values[i]);
        assert_null(swvi_table_get(&table, 0, 10));
        swvi_table_free(&table);
    }
    assert_true(failing > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_with_one_hash_stay_apart),
        cmocka_unit_test(a_failed_allocation_loses_only_its_own_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
