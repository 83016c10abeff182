/*
 * The kernel's clocks and timers, as clocks.c uses them. Signal-safe. The test of clocks.c links
 * a model of the kernel in place of these functions, and so decides how time passes.
 */
#ifndef SWV_RUNTIME_SAMPLER_KERNEL_CLOCK_H
#define SWV_RUNTIME_SAMPLER_KERNEL_CLOCK_H

#include <stdint.h>

struct swvi_run_state;
struct swvi_thread;

/* The three CPU clocks of a thread, by the kernel's numbers. */
enum swvi_cpu_clock {
    CPU_TICKS_ALL = 0,  /* grows by a whole tick whenever a tick finds the thread running */
    CPU_TICKS_USER = 1, /* the same, for the ticks that find it in user code */
    CPU_EXACT = 2       /* the scheduler's own count */
};

/* Returns 0 if the thread is gone, or the call is refused. */
uint64_t swvi_cpu_clock_ns(const struct swvi_thread *thread, enum swvi_cpu_clock clock);

/* Makes the thread's timer, on the clock that the run asks for. Returns 0 or a negative errno. */
int swvi_timer_create(struct swvi_run_state *run, struct swvi_thread *thread);
int swvi_timer_arm(const struct swvi_thread *thread, uint64_t first_ns, uint64_t period_ns);
void swvi_timer_delete(struct swvi_run_state *run, const struct swvi_thread *thread);

#endif
