/* Captures that take a VM's word for its memory. No fault handler of ours is installed here. */
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

#define CALLS 8
#define PAGE ((size_t)65536) /* the largest that there is */

/* The VM's heap has a call record on each page, then a guard page, and one page more. */
struct call {
    const struct call *caller;
    char name[8];
};

static char *heap, *guard;

struct manner {
    bool vouches;
    bool (*read)(swv_walk *walk, void *to, uintptr_t from, size_t length);
    swv_readable_fn *readable;
};

static int report_calls(swv_walk *walk, void *user)
{
    const struct manner *manner = user;
    struct call call;
    if (manner->vouches)
        swv_walk_vouch(walk);
    for (const struct call *at = (struct call *)heap; at; at = call.caller) {
        swv_vm_frame frame = {.size = sizeof frame, .name = at->name, .source = at->name};
        if (!manner->read(walk, &call, (uintptr_t)at, sizeof call) ||
            swv_walk_emit(walk, 0, &frame))
            return -1;
    }
    return 0;
}

static bool is_in_heap(uintptr_t from, size_t length, void *user)
{
    assert_non_null(user);
    return from >= (uintptr_t)heap && from + length <= (uintptr_t)guard;
}

static const struct manner checked = {false, swv_walk_read, NULL},
                           vouching = {true, swv_walk_read, NULL},
                           in_heap = {false, swv_walk_read, is_in_heap},
                           wild_in_heap = {false, swv_walk_read_wild, is_in_heap};

static const swv_stack *stack;

/* Returns the number of system calls. */
static REAL_FRAME uint64_t capture(swv_walk_fn *callback, const struct manner *manner)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    swv_counters before = {.size = sizeof before}, after = before;
    swv_capture_options options = {.size = sizeof options,
                                   .walk = callback,
                                   .user = (void *)manner,
                                   .readable = manner->readable};
    swv_counters_get(&before);
    swv_capture(NULL, &options, buffer, sizeof buffer, &stack);
    swv_counters_get(&after);
    return after.system_calls - before.system_calls;
}

static bool has_all_calls(void)
{
    const swv_frame *frame = NULL;
    for (int i = 0; i < CALLS; i++)
        if (!(frame = swv_stack_next(stack, frame)) || !frame->name || frame->name[0] != 'a' + i)
            return false;
    return stack->end == SWV_END_ROOT && !stack->flags;
}

static const struct manner *const free_manners[] = {&vouching, &in_heap, &wild_in_heap};

static void a_vouched_capture_makes_no_system_call(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(free_manners); i++) {
        assert_true(capture(report_calls, &checked) >= CALLS);
        assert_true(has_all_calls());
        assert_int_equal(capture(report_calls, free_manners[i]), 0);
        assert_true(has_all_calls());
    }
}

/* Strict seccomp kills for all but read, write and exit. Returns the child's status. */
static int capture_in_strict_sandbox(const struct manner *manner)
{
    int status;
    pid_t child = fork();
    if (!child) {
        if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
            _exit(77);
        capture(report_calls, manner);
        bool is_right = has_all_calls();
        swvi_syscall(SYS_exit, !is_right, 0, 0, 0, 0, 0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void the_kernel_agrees_that_there_is_none(void **state)
{
    (void)state;
    int status = capture_in_strict_sandbox(&checked);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 77)
        skip_because("strict seccomp is not available under an emulator or another filter");
    assert_true(WIFSIGNALED(status));
    for (size_t i = 0; i < ARRAY_LENGTH(free_manners); i++)
        assert_int_equal(capture_in_strict_sandbox(free_manners[i]), 0);
}

static int garbage_reads, garbage_reads_passed;

static int read_garbage(swv_walk *walk, void *user)
{
    const struct manner *manner = user;
    const uintptr_t garbage[] = {
        0, 8, (uintptr_t)guard, (uintptr_t)guard - 4, UINTPTR_MAX - 3, UINT64_C(0xdead) << 48};
    if (manner->vouches)
        swv_walk_vouch(walk);
    for (size_t i = 0; i < ARRAY_LENGTH(garbage); i++, garbage_reads++) {
        uint64_t word;
        garbage_reads_passed += manner->read(walk, &word, garbage[i], sizeof word);
    }
    return 0;
}

static void assert_garbage_is_refused(const struct manner *manner)
{
    garbage_reads = garbage_reads_passed = 0;
    capture(read_garbage, manner);
    assert_int_equal(garbage_reads, 6);
    assert_int_equal(garbage_reads_passed, 0);
}

static void garbage_is_still_refused(void **state)
{
    (void)state;
    assert_garbage_is_refused(&(struct manner){true, swv_walk_read_wild, NULL});
    assert_garbage_is_refused(&in_heap);
    assert_garbage_is_refused(&wild_in_heap);
}

/* Two pieces of heap, with a hole between them. */
static bool is_beside_guard(uintptr_t from, size_t length, void *user)
{
    uintptr_t upper = (uintptr_t)guard + PAGE;
    return is_in_heap(from, length, user) || (from >= upper && from + length <= upper + PAGE);
}

static int read_around_hole(swv_walk *walk, void *user)
{
    uint64_t word;
    for (int i = 0; i < 4; i++)
        if (!swv_walk_read_wild(walk, &word, (uintptr_t)(i % 2 ? heap : guard + PAGE), sizeof word))
            return -1;
    return read_garbage(walk, user);
}

static void a_hole_between_vouched_reads_is_not_taken_on_trust(void **state)
{
    (void)state;
    garbage_reads = garbage_reads_passed = 0;
    capture(read_around_hole, &(struct manner){false, swv_walk_read_wild, is_beside_guard});
    assert_int_equal(garbage_reads, 6);
    assert_int_equal(garbage_reads_passed, 0);
}

static void one_vm_does_not_vouch_for_the_next(void **state)
{
    (void)state;
    swv_vm *vm;
    swv_vm_desc desc = {
        .size = sizeof desc, .name = "first", .walk = report_calls, .user = (void *)&vouching};
    assert_int_equal(swv_vm_register(&desc, &vm), 0);
    assert_garbage_is_refused(&checked);
    assert_true(has_all_calls());
    assert_int_equal(swv_vm_unregister(vm), 0);
}

static int make_heap(void **state)
{
    (void)state;
    heap =
        mmap(NULL, (CALLS + 2) * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    guard = heap + CALLS * PAGE;
    for (size_t i = 0; i < CALLS; i++)
        *(struct call *)(heap + i * PAGE) = (struct call){
            i + 1 < CALLS ? (struct call *)(heap + (i + 1) * PAGE) : NULL, {(char)('a' + i)}};
    return mprotect(guard, PAGE, PROT_NONE) || swv_thread_attach();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vouched_capture_makes_no_system_call),
        cmocka_unit_test(the_kernel_agrees_that_there_is_none),
        cmocka_unit_test(garbage_is_still_refused),
        cmocka_unit_test(a_hole_between_vouched_reads_is_not_taken_on_trust),
        cmocka_unit_test(one_vm_does_not_vouch_for_the_next)};
    return cmocka_run_group_tests(tests, make_heap, NULL);
}
