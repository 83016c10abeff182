/* A program to attach to. Each scenario checks its own results, and runs until SIGTERM. */
#ifndef SWV_TESTS_CLI_ATTACH_HOST_H
#define SWV_TESTS_CLI_ATTACH_HOST_H

#include <stdatomic.h>
#include <stdbool.h>

#define KEPT_FRAME __attribute__((noinline, used))

#define CHECK(condition) ((condition) ? (void)0 : fail_at(#condition, __LINE__))
_Noreturn void fail_at(const char *condition, int line);

extern atomic_bool is_ending;

/* Makes the file "ready", for which a test waits. */
void say_ready(void);

/* waits.c: makes one call of the kind that is named, and checks that it lasts as it would alone. */
void wait_once(const char *kind);
void nap_for_ever(const char *kind);
void move_for_ever(const char *kind);

#endif
