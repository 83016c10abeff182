/* Writers and readers at once. Built with ThreadSanitizer, which reports what the checks miss. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "tests/jitreg/ranges.h"
#include "tests/support/test.h"

#define WRITERS 3
#define READERS 3
#define LANES (WRITERS + 1) /* slots go to the writers in turn; the last lane never changes */
#define SLOTS 1200
#define STRIDE 16
#define CHANGES (EMULATED ? 1000 : 8000)

static _Atomic int writers_left = WRITERS, faults;
static _Atomic long sightings;
static swv_code *codes[SLOTS * LANES];

/* The VM's data is freed as soon as the VM is gone, as a host would. */
static void cycle_vm(void)
{
    swv_vm *vm;
    int *alive = malloc(sizeof *alive);
    *alive = 1;
    swv_vm_desc desc = {.size = sizeof desc, .user = alive};
    faults += swvi_vm_register(&desc, &vm) != 0 || sched_yield() || swvi_vm_unregister(vm) != 0;
    *alive = 0;
    free(alive);
}

static void *write_lane(void *lane)
{
    uint64_t seed = (uintptr_t)lane << 32;
    for (int i = 0; i < CHANGES; i++) {
        size_t slot = next_random(&seed) % SLOTS * LANES + (uintptr_t)lane;
        if (codes[slot]) {
            faults += swvi_code_unregister(codes[slot]) != 0;
            codes[slot] = NULL;
        } else {
            faults += add_range(slot * STRIDE, STRIDE, &codes[slot]) != 0;
        }
        faults += find_range(slot * STRIDE) != (codes[slot] ? (long)(slot * STRIDE) : ABSENT);
        if (i % 400 == 0)
            cycle_vm();
    }
    writers_left--;
    return NULL;
}

static bool is_fixed(size_t slot)
{
    return slot % (8 * LANES) == WRITERS;
}

static void *read_all(void *number)
{
    long seen = 0;
    for (uint64_t seed = (uintptr_t)number << 40; writers_left;) {
        size_t slot = next_random(&seed) % (SLOTS * LANES);
        struct swvi_read read;
        swvi_read_begin(&read);
        const swv_code *code = swvi_code_find(NOWHERE + slot * STRIDE + 5);
        const swv_vm *vm = swvi_vm_next(&(unsigned){0});
        if (find_range(0) == BROKEN || (seed % 256 == 0 && sched_yield()))
            faults++;
        long start = start_of(code, slot * STRIDE + 5);
        if ((vm && *(int *)vm->desc.user != 1) ||
            (start != (long)(slot * STRIDE) && (start != ABSENT || is_fixed(slot))))
            faults++;
        swvi_read_end(&read);
        seen += code && !is_fixed(slot);
    }
    sightings += seen;
    return NULL;
}

static void readers_see_only_whole_states(void **state)
{
    (void)state;
    pthread_t threads[READERS + WRITERS];
    for (size_t slot = 0; slot < ARRAY_LENGTH(codes); slot++)
        if (is_fixed(slot))
            assert_int_equal(add_range(slot * STRIDE, STRIDE, &codes[slot]), 0);
    for (uintptr_t i = 0; i < READERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_all, (void *)(i + 1)), 0);
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[READERS + i], NULL, write_lane, (void *)i), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(faults, 0);
    assert_true(sightings > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(readers_see_only_whole_states)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
