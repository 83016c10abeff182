#include "runtime/signals/restart.h"

#include <errno.h>
#include <linux/futex.h>

#include "base/memory.h"
#include "runtime/signals/system.h"

/* clang-format off */
#include ARCH_HEADER(runtime/signals, calls.h)
/* clang-format on */

/* The calls that SA_RESTART governs. The kernel repeats others, such as fork, whatever the flag. */
static bool may_fail_with_eintr(const ucontext_t *context)
{
    switch (swvi_call_number(context)) {
#ifdef SYS_open
    case SYS_open:
#endif
    case SYS_openat:
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_ioctl:
    case SYS_fcntl:
    case SYS_flock:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend:
        return true;
    case SYS_futex: {
        int command = (int)swvi_call_second_argument(context) & FUTEX_CMD_MASK;
        return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
    }
    default:
        return false;
    }
}

/* The kernel delivers the lowest number first. */
static bool next_handler_ends_calls(const ucontext_t *context)
{
    uint64_t pending = 0;
    SYSTEM(rt_sigpending, &pending, sizeof pending);
    FOR_EACH_SIGNAL(number, pending & ~context->uc_sigmask.__val[0] & ~SIGNAL_BIT(SIGURG)) {
        struct sigaction action;
        if (__sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN)
            return !(action.sa_flags & SA_RESTART);
    }
    return false;
}

static bool is_at_system_call(const ucontext_t *context)
{
    ARCH_CALL_CODE_TYPE code;
    return swvi_read(&(struct swvi_memory){0}, &code, *swvi_context_pc(context), sizeof code) &&
           code == ARCH_CALL_CODE;
}

/* Out of line, so that an ordinary sample needs none of its stack. */
static NOINLINE void end_call_if_host_would(ucontext_t *context)
{
    if (next_handler_ends_calls(context) && is_at_system_call(context))
        swvi_call_skip(context, -EINTR);
}

void swvi_restart_as_host_would(ucontext_t *context)
{
    if (swvi_call_may_be_wound_back(context) && may_fail_with_eintr(context))
        end_call_if_host_would(context);
}
