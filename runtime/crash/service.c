/* The one public call that is signal-safe, and the state of crash reporting. */
#include <errno.h>
#include <ucontext.h>
#include <unistd.h>

#include "runtime/crash/crash.h"

static const struct swvi_crash_settings defaults = {
    .timeout_ms = DEFAULT_TIMEOUT_MS,
    .fd = STDERR_FILENO,
};

struct swvi_crash_state swvi_crash = {.settings = &defaults};

int swv_crash_dump_threads(int fd)
{
    int saved = errno;
    ucontext_t context;
    getcontext(&context);
    int error = swvi_crash_owner->dump_threads(&context, fd);
    errno = saved;
    return error;
}
