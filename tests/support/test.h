/* What every test includes: cmocka, seeded numbers, and running other programs. */
#ifndef SWV_TESTS_SUPPORT_TEST_H
#define SWV_TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arch.h"
#include "base/util.h"

/* A function that keeps its own frame and name, whatever the optimiser thinks. */
#ifdef __clang__
#define REAL_FRAME __attribute__((noinline, disable_tail_calls))
#else
#define REAL_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* Whether the tests run under an emulator, whose command is EMULATOR. */
#define EMULATED (sizeof EMULATOR > 1)

/* Only for choosing expected values. Code that differs goes in a file for each architecture. */
#define ON_AARCH64 (ARCH_CALL_PUSH == 0)

#define skip_because(reason)                    \
    do {                                        \
        print_message("skipped: %s\n", reason); \
        skip();                                 \
    } while (0)

#define assert_contains(text, part) assert_contains_at(text, part, __FILE__, __LINE__)
void assert_contains_at(const char *text, const char *part, const char *file, int line);

static inline uint64_t next_random(uint64_t *seed)
{
    return swvi_hash(0, ++*seed);
}

struct run {
    int status; /* as a shell reports it: the exit code, or 128 + a signal */
    char *out, *err;
};

/* Runs a shell command in its own process group, and fails the test if it outlasts the limit. */
struct run run_command(int seconds, const char *format, ...) __attribute__((format(printf, 2, 3)));
void run_free(struct run *run);

/* A cmocka set-up and tear-down: the tests run in a new empty folder, removed afterwards. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);

/*
 * read_file returns the file's bytes and a NUL, which the caller frees; size may be NULL. Both
 * functions fail the test on an error.
 */
char *read_file(const char *path, size_t *size);
void write_file(const char *path, const void *bytes, size_t size);

#endif
