/* The soak: every kind of host at once, sampled at 10 kHz. */
#ifndef SWV_TESTS_SOAK_SOAK_H
#define SWV_TESTS_SOAK_SOAK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WORKER_COUNT 9

struct worker {
    const char *name;
    void (*round)(void);
    const char *vm; /* the only VM whose interpreted frames it may have, or NULL */
    pthread_t thread;
    _Atomic pid_t tid;
    _Atomic uint64_t rounds;
    uint64_t samples, with_vm, truncated;
};

extern struct worker workers[WORKER_COUNT];

/* Loads and attaches the VMs. */
void workers_prepare(void);

bool soak_throw(void);

_Noreturn void soak_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define REQUIRE(condition) \
    ((condition) ? (void)0 : soak_fail("%s:%d: %s", __FILE__, __LINE__, #condition))

#endif
