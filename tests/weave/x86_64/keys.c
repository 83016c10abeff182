/* A capture in a signal handler reads memory that is under a protection key. */
#include <cpuid.h>
#include <signal.h>
#include <sys/mman.h>

#include <stackweave/vm.h>

#include "tests/support/test.h"

#define PAGE 4096

static char *page, seen;
static int key, rights_in_walk, rights_after;

static int read_page(swv_walk *walk, void *user)
{
    (void)user;
    rights_in_walk = pkey_get(key);
    swv_walk_read(walk, &seen, (uintptr_t)page, 1);
    return 0;
}

static void capture(int signal, siginfo_t *info, void *context)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    (void)signal, (void)info;
    pkey_set(key, PKEY_DISABLE_ACCESS); /* as a kernel has already, but not an emulator */
    swv_capture(context,
                &(swv_capture_options){.size = sizeof(swv_capture_options), .walk = read_page},
                buffer, sizeof buffer, &stack);
    rights_after = pkey_get(key);
}

static void a_capture_may_read_under_a_key_but_not_write(void **state)
{
    unsigned a, b, c, d;
    (void)state;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(c & bit_OSPKE))
        skip_because("this processor has no protection keys");
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(page, MAP_FAILED);
    *page = 'x';
    /* qemu has the register of rights, but gives out no keys. */
    key = pkey_alloc(0, 0);
    if (key < 0)
        key = 1;
    else
        assert_int_equal(pkey_mprotect(page, PAGE, PROT_READ, key), 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = capture, .sa_flags = SA_SIGINFO}, NULL);
    raise(SIGUSR1);
    assert_int_equal(seen, 'x');
    assert_int_equal(rights_in_walk, PKEY_DISABLE_WRITE);
    assert_int_equal(rights_after, PKEY_DISABLE_ACCESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_capture_may_read_under_a_key_but_not_write)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
