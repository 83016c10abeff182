/* System calls that keep errno and pass by interposers, our own included. Signal-safe. */
#ifndef SWV_RUNTIME_CRASH_SYSTEM_H
#define SWV_RUNTIME_CRASH_SYSTEM_H

#include <sys/syscall.h>

#include "base/arch.h"
#include "base/clock.h"
#include "runtime/signals/signals.h"

/* SYSTEM(name, up to six arguments) gives the result or a negative errno value. */
#define SYSTEM(...) SYSTEM_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_PADDED(name, a, b, c, d, e, f, ...) \
    swvi_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline uint64_t swvi_crash_now_ms(void)
{
    struct timespec now = {0};
    SYSTEM(clock_gettime, CLOCK_MONOTONIC, &now);
    return swvi_to_ns(now) / NS_PER_MS;
}

static inline void swvi_crash_nap_us(long microseconds)
{
    SYSTEM(nanosleep, &(struct timespec){.tv_nsec = microseconds * 1000});
}

/* Returns the mask that it replaces. */
static inline uint64_t swvi_crash_set_mask(uint64_t mask)
{
    uint64_t old = 0;
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
    return old;
}

#endif
