/* The soak: every kind of host at once, sampled at 20 kHz. */
#ifndef SWV_TESTS_SOAK_SOAK_H
#define SWV_TESTS_SOAK_SOAK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WORKER_COUNT 11
#define LEGS 12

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

void python_prepare(void);
void python_round(void);

#define CALL(library, name, result, ...) ((result(*)(__VA_ARGS__))dlsym(library, name))

bool soak_throw(void);

/* wild.c: reads from a page that comes and goes. The conclusion fails if none was recovered from.
 */
void wild_prepare(void);
void wild_round(void);
void wild_conclude(void);

/* usage.c: the resources in use after each leg. The conclusion fails if any has grown. */
void usage_measure(int leg, uint64_t samples);
void usage_conclude(void);

/* Each loses 64 bytes. */
void leak_heap(void);
void leak_mapped(void);

_Noreturn void soak_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define REQUIRE(condition) \
    ((condition) ? (void)0 : soak_fail("%s:%d: %s", __FILE__, __LINE__, #condition))

#endif
