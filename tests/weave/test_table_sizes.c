/*
 * A copy of the core joins an owner whose tables are shorter or longer than its own. This program
 * plays the owner. Each short table ends at an unreadable page, so a read past its end crashes.
 */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/copies.h"
#include "tests/support/test.h"
#include "weave/owner.h"

#define OWNERS_ANSWER 1234

static void *copy;
#define IN_COPY(name) ((__typeof__(name) *)dlsym(copy, #name))

static const void *cut_short(const void *table, size_t size)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    char *cut = memcpy(pages + page - size, table, size);
    return memcpy(cut, &size, sizeof size);
}

static int owners_code_register(const swv_code_desc *desc, swv_code **out)
{
    (void)desc, (void)out;
    return OWNERS_ANSWER;
}

static int owners_backtrace(void **pcs, int max, const struct swvi_caller *caller)
{
    (void)pcs, (void)caller;
    return OWNERS_ANSWER + max;
}

/* The owner has the first call of the registry and of the walk, and no table for the weaver. */
static int load_copy_under_an_old_owner(void **state)
{
    (void)state;
    struct swvi_registry_table registry = {.code_register = owners_code_register};
    struct swvi_native_table native = {.backtrace = owners_backtrace};
    struct swvi_tables tables = {
        .registry = cut_short(&registry, offsetof(struct swvi_registry_table, code_unregister)),
        .native = cut_short(&native, offsetof(struct swvi_native_table, unwind))};
    const void *ours = cut_short(&tables, offsetof(struct swvi_tables, weave));
    assert_ptr_equal(swvi_copies_claim(SWVI_SERVICE_STACKS, ours), ours);
    copy = dlopen(TEST_LIB_DIR "/libcore-copy-1.so", RTLD_NOW | RTLD_LOCAL);
    return !copy;
}

static void calls_that_the_owner_has_reach_it(void **state)
{
    (void)state;
    assert_int_equal(IN_COPY(swv_code_register)(NULL, NULL), OWNERS_ANSWER);
    assert_int_equal(IN_COPY(swv_backtrace)(NULL, 7), OWNERS_ANSWER + 7);
}

static void calls_past_the_end_of_a_table_are_refused(void **state)
{
    (void)state;
    swv_native_frame frames[4];
    assert_int_equal(IN_COPY(swv_code_unregister)(NULL), -ENOSYS);
    assert_int_equal(IN_COPY(swv_fiber_unregister)(frames), -ENOSYS);
    assert_int_equal(IN_COPY(swv_unwind)(NULL, frames, 4), -ENOSYS);
    assert_int_equal(IN_COPY(swv_thread_attach)(), -ENOSYS);
}

static void calls_of_a_table_that_the_owner_lacks_are_harmless(void **state)
{
    (void)state;
    static char buffer[SWV_CAPTURE_BYTES(8)];
    const swv_stack *stack = NULL;
    uintptr_t word;
    assert_int_equal(IN_COPY(swv_capture)(NULL, NULL, buffer, sizeof buffer, &stack), -ENOSYS);
    assert_null(stack);
    assert_null(IN_COPY(swv_walk_frame)(NULL, 0));
    assert_false(IN_COPY(swv_walk_read)(NULL, &word, (uintptr_t)buffer, sizeof word));
    IN_COPY(swv_walk_fold)(NULL, 0);
}

struct service {
    size_t size;
    const char *first, *second, *third;
};

static void joining_a_service_keeps_the_fallbacks_that_an_older_owner_lacks(void **state)
{
    (void)state;
    static const struct service ours = {sizeof ours, "our first", "our second", "our third"};
    struct service old = {.first = "old first"};
    struct service fallbacks = {sizeof fallbacks, NULL, "no second", "no third"};
    swvi_copies_claim(SWVI_SERVICE_LIMIT - 1, cut_short(&old, offsetof(struct service, second)));
    const struct service *joined = swvi_copies_join(SWVI_SERVICE_LIMIT - 1, &ours, &fallbacks);
    assert_string_equal(joined->first, "old first");
    assert_string_equal(joined->second, "no second");
    assert_string_equal(joined->third, "no third");
    assert_ptr_equal(swvi_copies_join(SWVI_SERVICE_LIMIT - 2, &ours, &fallbacks), &ours);
}

static void a_newer_owners_further_calls_are_left_out(void **state)
{
    (void)state;
    const struct service newer = {sizeof newer, "new first", "new second", "new third"};
    struct service fallbacks = {offsetof(struct service, third), .third = "past our table"};
    swvi_copies_overlay(&fallbacks, &newer);
    assert_int_equal(fallbacks.size, offsetof(struct service, third));
    assert_string_equal(fallbacks.second, "new second");
    assert_string_equal(fallbacks.third, "past our table");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_the_owner_has_reach_it),
        cmocka_unit_test(calls_past_the_end_of_a_table_are_refused),
        cmocka_unit_test(calls_of_a_table_that_the_owner_lacks_are_harmless),
        cmocka_unit_test(joining_a_service_keeps_the_fallbacks_that_an_older_owner_lacks),
        cmocka_unit_test(a_newer_owners_further_calls_are_left_out)};
    return cmocka_run_group_tests(tests, load_copy_under_an_old_owner, NULL);
}
