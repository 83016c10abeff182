/* A handler that interrupts a writer, at each of its instructions, sees the old state or the new.
 */
#include <errno.h>

#include "jitreg/guard.h"
#include "tests/jitreg/ranges.h"
#include "tests/support/step.h"
#include "tests/support/test.h"

#define COUNT 40 /* the root splits on the way up, and its leaves join on the way down */
#define STRIDE 16

static swv_code *codes[COUNT];

static struct {
    uintptr_t target; /* the range that is changing */
    bool present[COUNT];
    int changes, faults, error, interrupted_writes;
} watch;

static void look(ucontext_t *context, void *user)
{
    (void)context, (void)user;
    for (uintptr_t i = 0; i < COUNT; i++) {
        long found = find_range(STRIDE * i + 3);
        bool present = found == (long)(STRIDE * i);
        watch.faults += !present && found != ABSENT;
        if (present != watch.present[i])
            *(i == watch.target ? &watch.changes : &watch.faults) += 1;
        watch.present[i] = present;
    }
    if (swvi_writing()) {
        swv_vm_desc desc = {.size = sizeof desc, .flags = SWV_VM_NO_WAIT};
        watch.interrupted_writes++;
        watch.faults += swv_vm_register(&desc, NULL) != -EAGAIN;
        watch.faults += add_range(4096, 1, NULL) != -EDEADLK;
    }
}

static void add(void *user)
{
    (void)user;
    watch.error = add_range(STRIDE * watch.target, STRIDE / 2, &codes[watch.target]);
}

static void drop(void *user)
{
    (void)user;
    watch.error = swv_code_unregister(codes[watch.target]);
}

static void step_through_all(void (*change)(void *))
{
    for (uintptr_t i = 0; i < COUNT; i++) {
        watch.target = (i * 17 + 5) % COUNT;
        watch.changes = watch.interrupted_writes = 0;
        /* A sanitizer or an emulator makes it slow. The first entry and the split remain. */
        if ((SANITIZED || EMULATED) && i % 16) {
            change(NULL);
            look(NULL, NULL);
            continue;
        }
        single_step(change, look, NULL);
        assert_int_equal(watch.error, 0);
        assert_int_equal(watch.faults, 0);
        assert_int_equal(watch.changes, 1);
        assert_true(watch.interrupted_writes > 50);
    }
}

static void code_appears_and_goes_in_one_step(void **state)
{
    (void)state;
    step_through_all(add);
    step_through_all(drop);
}

static int sightings[2];

static void look_for_vm(ucontext_t *context, void *user)
{
    (void)context;
    struct swvi_read read;
    swvi_read_begin(&read);
    const swv_vm *vm = swvi_vm_next(&(unsigned){0});
    watch.faults += vm && (vm->desc.user != user || vm->desc.ranges[0].role != 7);
    sightings[vm != NULL]++;
    swvi_read_end(&read);
}

static void add_and_drop_vm(void *user)
{
    swv_vm *vm;
    swv_vm_range range = {.start = user, .length = 1, .role = 7};
    swv_vm_desc desc = {.size = sizeof desc, .ranges = &range, .range_count = 1, .user = user};
    watch.error = swv_vm_register(&desc, &vm) || swv_vm_unregister(vm);
}

static void a_vm_is_whole_or_absent(void **state)
{
    (void)state;
    single_step(add_and_drop_vm, look_for_vm, &watch);
    assert_int_equal(watch.error, 0);
    assert_int_equal(watch.faults, 0);
    assert_true(sightings[0] && sightings[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_appears_and_goes_in_one_step),
        cmocka_unit_test(a_vm_is_whole_or_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
