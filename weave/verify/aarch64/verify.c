/* A process cannot single-step itself on aarch64. */
#include <errno.h>

#include <stackweave/verify.h>

int swv_code_verify(void (*call)(void *user), void *user, swv_verify_report *report)
{
    (void)call, (void)user, (void)report;
    return -ENOSYS;
}
