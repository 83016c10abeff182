/* System calls that keep errno and pass by interposers, our own included. Signal-safe. */
#ifndef SWV_RUNTIME_SIGNALS_SYSTEM_H
#define SWV_RUNTIME_SIGNALS_SYSTEM_H

#include <sys/syscall.h>

#include "base/arch.h"
#include "base/clock.h"
#include "runtime/signals/signals.h"

/* SYSTEM(name, up to six arguments) gives the result or a negative errno value. */
#define SYSTEM(...) SYSTEM_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_PADDED(name, a, b, c, d, e, f, ...) \
    swvi_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline uint64_t swvi_now_ms(void)
{
    struct timespec now = {0};
    SYSTEM(clock_gettime, CLOCK_MONOTONIC, &now);
    return swvi_to_ns(now) / NS_PER_MS;
}

static inline void swvi_nap_us(long microseconds)
{
    SYSTEM(nanosleep, &(struct timespec){.tv_nsec = microseconds * 1000});
}

/* As sigprocmask, on the kernel's own mask. Returns the mask as it was. */
static inline uint64_t swvi_change_mask(int how, uint64_t signals)
{
    uint64_t old = 0;
    SYSTEM(rt_sigprocmask, how, &signals, &old, sizeof signals);
    return old;
}

static inline uint64_t swvi_set_mask(uint64_t mask)
{
    return swvi_change_mask(SIG_SETMASK, mask);
}

#endif
