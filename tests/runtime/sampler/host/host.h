/* A program that does what has hurt the hosts of profilers, and checks that it is unharmed. */
#ifndef SWV_TESTS_RUNTIME_SAMPLER_HOST_HOST_H
#define SWV_TESTS_RUNTIME_SAMPLER_HOST_HOST_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/budget.h"

#ifdef __clang__
#define REAL_FRAME __attribute__((noinline, disable_tail_calls))
#else
#define REAL_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define CHECK(condition) ((condition) ? (void)0 : host_fail(#condition, __FILE__, __LINE__))
_Noreturn void host_fail(const char *condition, const char *file, int line);

struct scenario {
    const char *name;
    void (*run)(void);
    void (*prepare)(void); /* before an embedded profiler starts; may be NULL */
};

/* Each list ends with a NULL name. */
extern const struct scenario loading_scenarios[], process_scenarios[], signal_scenarios[],
    sharing_scenarios[], thread_scenarios[], surroundings_scenarios[], embedding_scenarios[],
    stack_scenarios[], mask_scenarios[], version_scenarios[], agent_scenarios[], wait_scenarios[];

double cpu_ms(clockid_t clock);

/* For the test to compare with: a scenario that is preempted or stalled overruns its budget. */
void note_cpu(const char *name, double ms);

/* Uses this much of the thread's CPU time, nearly all of it in user code. */
void burn(double ms);
void spin(unsigned turns);

pthread_t start_thread(void *(*routine)(void *), void *argument);
void run_threads(int count, void *(*routine)(void *));
void wait_for_success(pid_t child);
void throw_and_catch(void);
/* Installs a seccomp filter for the calling thread. The last two are its SECCOMP_RET_* results. */
void filter_calls(const int *numbers, size_t count, uint32_t listed, uint32_t others);
long count_lines(const char *path, const char *part);
long count_perf_events(void); /* ours, and those of our parent, which may be the recorder */
long status_kb(const char *field);

/* With a page under it that faults. */
stack_t guarded_stack(size_t size);

/* Past every interposer. */
void mask_sigurg(int how);
void block_sigurg_until_pending(void);

/* These do nothing in the plain host. */
void profile_begin(void);
void profile_so_far(void); /* saves it, and leaves the profiler running */
void profile_end(void);
void profile_this_thread(void);

#endif
