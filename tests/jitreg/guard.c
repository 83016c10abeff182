/* The guard's promises about other threads and fork. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jitreg/guard.h"
#include "tests/jitreg/generated.h"
#include "tests/jitreg/heap.h"
#include "tests/jitreg/ranges.h"
#include "tests/support/test.h"

/* A thread that stops in the middle of a read or a write until it is let go. */
static struct {
    pthread_t thread;
    sem_t stopped, may_go;
    long found;
} other;

static void stop_here(void)
{
    sem_post(&other.stopped);
    sem_wait(&other.may_go);
}

static void *read_slowly(void *unused)
{
    struct swvi_read read;
    swvi_read_begin(&read);
    const swv_code *code = swvi_code_find(NOWHERE + 64);
    stop_here();
    other.found = start_of(code, 64);
    swvi_read_end(&read);
    return unused;
}

static void *write_slowly(void *unused)
{
    swvi_write_begin(true);
    stop_here();
    swvi_write_end();
    return unused;
}

static void start_other(void *(*body)(void *))
{
    sem_init(&other.stopped, 0, 0);
    sem_init(&other.may_go, 0, 0);
    assert_int_equal(pthread_create(&other.thread, NULL, body, NULL), 0);
    sem_wait(&other.stopped);
}

static void finish_other(void)
{
    sem_post(&other.may_go);
    pthread_join(other.thread, NULL);
}

static bool churn(void)
{
    swv_code *code;
    return add_range(4096, 16, &code) == 0 && find_range(4100) == 4096 &&
           swv_code_unregister(code) == 0;
}

static void unregistering_does_not_wait_for_a_stopped_reader(void **state)
{
    (void)state;
    swv_code *code;
    long blocks = heap_blocks;
    assert_int_equal(add_range(64, 16, &code), 0);
    start_other(read_slowly);
    assert_int_equal(swv_code_unregister(code), 0);
    assert_int_equal(find_range(64), ABSENT);
    for (int i = 0; i < 100; i++)
        assert_true(churn());
    finish_other();
    assert_int_equal(other.found, 64);
    assert_true(churn());
    assert_int_equal(heap_blocks, blocks);
}

/* At no moment is there no reader, yet memory comes back. */
static void overlapping_readers_do_not_hold_memory(void **state)
{
    (void)state;
    struct swvi_read reads[2];
    swvi_grace grace = SWVI_GRACE_BEGIN;
    int turn = 0;
    swvi_read_begin(&reads[0]);
    for (; !swvi_grace_poll(&grace) && turn < 10; turn++) {
        swvi_read_begin(&reads[(turn + 1) % 2]);
        swvi_read_end(&reads[turn % 2]);
    }
    swvi_read_end(&reads[turn % 2]);
    assert_in_range(turn, 1, 2);
}

static _Atomic bool removed;

static void *remove_vm(void *vm)
{
    removed = swv_vm_unregister(vm) == 0;
    return NULL;
}

static void *remove_code(void *code)
{
    removed = swv_code_unregister(code) == 0;
    return NULL;
}

static void assert_waits_for_other(void *(*remove)(void *), void *handle)
{
    pthread_t remover;
    removed = false;
    assert_int_equal(pthread_create(&remover, NULL, remove, handle), 0);
    usleep(50000);
    assert_true(churn()); /* other writers are not held up */
    assert_false(removed);
    finish_other();
    pthread_join(remover, NULL);
    assert_true(removed);
}

static int walk_slowly(swv_walk *walk, void *user)
{
    (void)walk, (void)user;
    stop_here();
    return 0;
}

static bool lay_out_slowly(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    (void)walk, (void)index, (void)row, (void)user;
    stop_here();
    return false;
}

static void capture(void)
{
    char buffer[SWV_CAPTURE_BYTES(32)];
    const swv_stack *stack;
    swv_capture(NULL, NULL, buffer, sizeof buffer, &stack);
}

static call_stub_fn *stub;

static void *capture_through_stub(void *unused)
{
    stub(capture);
    return unused;
}

static void removal_waits_for_running_callbacks(void **state)
{
    (void)state;
    stub = generate(call_stub, sizeof call_stub);
    swv_vm *vm;
    swv_vm_desc vm_desc = {.size = sizeof vm_desc, .name = "slow", .walk = walk_slowly};
    assert_int_equal(swv_vm_register(&vm_desc, &vm), 0);
    start_other(capture_through_stub);
    assert_waits_for_other(remove_vm, vm);

    swv_code *code;
    swv_code_desc desc = describe(stub, sizeof call_stub, "slow");
    desc.layout = lay_out_slowly;
    assert_int_equal(swv_code_register(&desc, &code), 0);
    start_other(capture_through_stub);
    assert_waits_for_other(remove_code, code);
}

static struct {
    swv_code *code;
    swv_vm *vm;
    int results[6];
} inside;

static int write_from_callback(swv_walk *walk, void *user)
{
    (void)walk;
    swv_vm_desc desc = {.size = sizeof desc};
    swv_code *code;
    int results[] = {add_range(0, 1, &code),        swv_code_unregister(inside.code),
                     swv_vm_register(&desc, NULL),  swv_vm_unregister(inside.vm),
                     swv_fiber_register(user, 100), swv_fiber_unregister(user)};
    memcpy(inside.results, results, sizeof results);
    return 0;
}

static void a_write_inside_a_read_is_refused(void **state)
{
    (void)state;
    swv_vm_desc desc = {.size = sizeof desc, .walk = write_from_callback, .user = &inside};
    assert_int_equal(add_range(64, 16, &inside.code), 0);
    assert_int_equal(swv_vm_register(&desc, &inside.vm), 0);
    capture();
    for (size_t i = 0; i < ARRAY_LENGTH(inside.results); i++)
        assert_int_equal(inside.results[i], -EDEADLK);
    assert_int_equal(swv_vm_unregister(inside.vm), 0);
    assert_int_equal(swv_code_unregister(inside.code), 0);
}

static void a_handler_need_not_wait_for_a_writer(void **state)
{
    (void)state;
    swv_vm_desc desc = {.size = sizeof desc, .flags = SWV_VM_NO_WAIT};
    start_other(write_slowly);
    assert_int_equal(swv_vm_register(&desc, NULL), -EAGAIN);
    assert_int_equal(find_range(0), ABSENT);
    finish_other();
}

static int count_call(swv_walk *walk, void *calls)
{
    (void)walk;
    ++*(int *)calls;
    return 0;
}

static void a_vm_comes_and_goes_inside_a_read_if_it_does_not_wait(void **state)
{
    (void)state;
    int calls = 0;
    swv_vm *vm;
    swv_vm_desc desc = {
        .size = sizeof desc, .flags = SWV_VM_NO_WAIT, .walk = count_call, .user = &calls};
    for (int round = 1; round <= 2 * SWV_MAX_VMS; round++) {
        struct swvi_read read;
        swvi_read_begin(&read);
        assert_int_equal(swv_vm_register(&desc, &vm), 0);
        capture();
        assert_int_equal(swv_vm_try_unregister(vm), -EAGAIN);
        capture();
        assert_int_equal(calls, round);
        assert_int_equal(swv_vm_try_unregister(vm), -EAGAIN);
        swvi_read_end(&read);
        assert_int_equal(swv_vm_try_unregister(vm), 0);
        assert_int_equal(swv_vm_try_unregister(vm), -EINVAL);
    }
}

static void waiting_finishes_a_removal_that_was_only_tried(void **state)
{
    (void)state;
    for (int round = 0; round < 2 * SWV_MAX_VMS; round++) {
        swv_vm *vm;
        assert_int_equal(swv_vm_register(&(swv_vm_desc){.size = sizeof(swv_vm_desc)}, &vm), 0);
        struct swvi_read read;
        swvi_read_begin(&read);
        int tried = swv_vm_try_unregister(vm);
        swvi_read_end(&read);
        assert_int_equal(tried, -EAGAIN);
        assert_int_equal(swv_vm_unregister(vm), 0);
        assert_int_equal(swv_vm_unregister(vm), -EINVAL);
        assert_int_equal(swv_vm_try_unregister(vm), -EINVAL);
    }
}

/* It can write, its grace periods end, and its memory comes back. */
static void act_as_child(void)
{
    alarm(60);
    swv_vm *vm;
    swv_vm_desc desc = {.size = sizeof desc};
    bool works = churn();
    long blocks = heap_blocks;
    works = works && swv_vm_register(&desc, &vm) == 0 && swv_vm_unregister(vm) == 0 && churn();
    _exit(works && heap_blocks == blocks && find_range(64) == 64 ? 0 : 1);
}

static void assert_child_works(bool forks_inside_a_read)
{
    struct swvi_read read;
    if (forks_inside_a_read)
        swvi_read_begin(&read);
    pid_t child = fork();
    if (forks_inside_a_read)
        swvi_read_end(&read);
    if (child == 0)
        act_as_child();
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static _Atomic bool churning;

static void *churn_elsewhere(void *unused)
{
    sem_post(&other.stopped);
    for (swv_code *code; churning && add_range(8192, 16, &code) == 0; swv_code_unregister(code))
        find_range(64);
    return unused;
}

static void a_fork_child_forgets_other_threads(void **state)
{
    (void)state;
    swv_code *code;
    assert_int_equal(add_range(64, 16, &code), 0);
    void *(*const bodies[])(void *) = {read_slowly, write_slowly};
    for (size_t i = 0; i < ARRAY_LENGTH(bodies); i++) {
        start_other(bodies[i]);
        assert_child_works(false);
        assert_child_works(true);
        finish_other();
    }
    /* ASan's allocator does not survive a fork while another thread is inside it. */
    churning = !SANITIZED;
    start_other(churn_elsewhere);
    for (int i = 0; i < 50; i++)
        assert_child_works(false);
    churning = false;
    finish_other();
    assert_int_equal(swv_code_unregister(code), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unregistering_does_not_wait_for_a_stopped_reader),
        cmocka_unit_test(overlapping_readers_do_not_hold_memory),
        cmocka_unit_test(removal_waits_for_running_callbacks),
        cmocka_unit_test(a_write_inside_a_read_is_refused),
        cmocka_unit_test(a_handler_need_not_wait_for_a_writer),
        cmocka_unit_test(a_vm_comes_and_goes_inside_a_read_if_it_does_not_wait),
        cmocka_unit_test(waiting_finishes_a_removal_that_was_only_tried),
        cmocka_unit_test(a_fork_child_forgets_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
