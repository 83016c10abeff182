/* A blocking call that a tick has wound back, with a signal of the host's waiting behind the tick.
 */
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "runtime/signals/restart.h"
#include "tests/support/test.h"

/* clang-format off */
#include ARCH_HEADER(runtime/signals, calls.h)
/* clang-format on */

static void do_nothing(int number)
{
    (void)number;
}

struct scene {
    long call, second_argument;
    int flags;       /* of the host's handler */
    bool no_signal;  /* nothing of the host's is pending */
    bool is_blocked; /* the interrupted code has the host's signal blocked */
    bool is_no_call; /* the pc is at another instruction */
};

static ucontext_t wound_back(const struct scene *scene, uintptr_t pc)
{
    ucontext_t context = {0};
#ifdef __x86_64__
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
    context.uc_mcontext.gregs[REG_RAX] = scene->call;
    context.uc_mcontext.gregs[REG_RSI] = scene->second_argument;
    context.uc_mcontext.gregs[REG_RCX] = (greg_t)pc + 2;
#else
    context.uc_mcontext.pc = pc;
    context.uc_mcontext.regs[8] = (unsigned long)scene->call;
    context.uc_mcontext.regs[1] = (unsigned long)scene->second_argument;
#endif
    if (scene->is_blocked)
        sigaddset(&context.uc_sigmask, SIGALRM);
    return context;
}

static bool is_ended(struct scene scene)
{
    static const ARCH_CALL_CODE_TYPE code[] = {ARCH_CALL_CODE, 0};
    sigset_t alarm, before;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = scene.flags},
              NULL);
    sigprocmask(SIG_BLOCK, &alarm, &before);
    if (!scene.no_signal)
        raise(SIGALRM);
    uintptr_t pc = (uintptr_t)&code[scene.is_no_call];
    ucontext_t context = wound_back(&scene, pc);
    swvi_restart_as_host_would(&context);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (*swvi_context_pc(&context) == pc)
        return false;
    assert_int_equal(*swvi_context_pc(&context), pc + sizeof *code);
    assert_int_equal(*swvi_context_reg(&context, 0), -EINTR);
    return true;
}

static void the_hosts_handler_decides(void **state)
{
    (void)state;
    assert_true(is_ended((struct scene){.call = SYS_read}));
    assert_true(is_ended((struct scene){SYS_futex, .second_argument = FUTEX_WAIT_PRIVATE}));
    assert_false(is_ended((struct scene){SYS_read, .flags = SA_RESTART}));
    assert_false(is_ended((struct scene){SYS_read, .no_signal = true}));
    assert_false(is_ended((struct scene){SYS_read, .is_blocked = true}));
}

static void what_cannot_fail_with_eintr_is_left_alone(void **state)
{
    (void)state;
    assert_false(is_ended((struct scene){.call = SYS_clone}));
    assert_false(is_ended((struct scene){SYS_futex, .second_argument = FUTEX_LOCK_PI}));
    assert_false(is_ended((struct scene){SYS_read, .is_no_call = true}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_hosts_handler_decides),
                                       cmocka_unit_test(what_cannot_fail_with_eintr_is_left_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
