/*
 * A program that crashes in the way its argument names. With EMBEDDED it installs the handler
 * itself, with PROFILED it also samples itself, and otherwise it knows nothing of stackweave.
 */
#ifndef SWV_TESTS_RUNTIME_CRASH_VICTIM_VICTIM_H
#define SWV_TESTS_RUNTIME_CRASH_VICTIM_VICTIM_H

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), _exit(99)))

struct scene {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define NAMED(function) {#function, function}
/* clang-format on */

/* Each file lists its own. */
#define SCENES(...)                                            \
    __attribute__((constructor)) static void list_scenes(void) \
    {                                                          \
        const struct scene scenes[] = {__VA_ARGS__};           \
        offer(scenes, ARRAY_LENGTH(scenes));                   \
    }

extern int *volatile nowhere;
extern volatile int zero, sink;
extern sem_t ready;

static inline void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) <= 0)
        _exit(99);
}

/* main.c */
void offer(const struct scene *scenes, size_t count);
void install(void);
pthread_t start_thread(void (*body)(void), size_t stack_size);
void block_everything(void);
void sleep_for_ever(void);
void idle(void); /* posts `ready` first */

void segv(void);
void aborts(void);
void full_pipe(void);
void overflow(void);
void spinning(void); /* posts `ready` first */

/* `how` holds the words nodefer, onstack, resethand or abrt, if any. */
void set_handler(const char *name, const char *how);
void use_much_stack(void);

#endif
