/*
 * A model of the kernel and of the signal handler, for one thread at a time. It stands in for
 * kernel_clock.c and perf.c, so time passes only when a test says so.
 */
#ifndef SWV_TESTS_RUNTIME_SAMPLER_CLOCK_MODEL_H
#define SWV_TESTS_RUNTIME_SAMPLER_CLOCK_MODEL_H

#include "runtime/sampler/state.h"

#define TICK_NS (4 * NS_PER_MS)

enum activity {
    IN_USER,
    IN_KERNEL,
    STOLEN /* a hypervisor has the CPU, while the thread is in user code */
};

/* Where the thread is. Each place stands for a stack of its own. */
enum place {
    FIRST,
    SECOND,
    THIRD,
    PLACE_COUNT
};

struct model {
    struct swvi_run_state run;
    struct swvi_ring *ring;
    struct swvi_thread thread;
    /* A test may set these at any time. */
    bool signal_blocked, ticks_miss, clocks_refused;
    bool event_is_late; /* the recorder has yet to open it */
    /* The samples that the handler has taken of the thread. */
    uint64_t weight[PLACE_COUNT], samples;
    uint64_t first_expiry_ns; /* as the timer was armed */
};

extern struct model model;

/* A perf period of 0 means that the run has no perf events. The salt decides each thread's phase.
 */
void begin_run(uint64_t period_ns, uint64_t perf_period_ns, uint64_t salt);

/* A new thread takes the place of the last. Its first tick comes a whole tick after its start. */
void begin_thread(uintptr_t routine);

/* The time is a multiple of 0.01 ms. Pending signals arrive first, unless they are blocked. */
void spend(enum activity activity, double ms, enum place place);

/* Gives the thread's last sample what swvi_clocks_settle returns, and returns that too. */
uint64_t end_thread(uint32_t suspect);

#endif
