/*
 * Libraries built as the test runs. Each exports `int entry(int)`, and somewhere below it calls
 * `int probe(int)`, which captures the stack.
 */
#ifndef SWV_TESTS_SYMBOLS_FIXTURE_H
#define SWV_TESTS_SYMBOLS_FIXTURE_H

#include "symbols/resolve.h"
#include "tests/support/test.h"

enum {
    MAX_FRAMES = 256
};

/* The frames between the test and the probe, innermost first. Good until the next is made. */
struct seen {
    swv_source_frame frames[MAX_FRAMES];
    int count;
    char text[8192]; /* from the root, as in a .folded file */
    int warning_count;
    char warnings[4096];
};

bool have_tool(const char *name);
void need_tool(const char *name);

/* Fails the test unless the command succeeds. */
void shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Writes a source file whose first line is the text's first. It may use probe; REAL for a function
 * that is not inlined; INLINE for one that is; and AFTER(call) for a call that is no tail call.
 */
void write_source(const char *path, const char *text);

/* Makes ./NAME.so from NAME.c. */
void build(const char *name, const char *compiler_and_flags);

void *load(const char *name);
void unload(void *library);

/* Calls entry(argument). The stack lasts until the next call. */
const swv_stack *capture_in(void *library, int argument);

/* With a new resolver. options may be NULL. */
const struct seen *resolve_captured(const swv_stack *stack, const swv_resolver_options *options);

/* Loads, captures, resolves and unloads. */
const struct seen *run_library(const char *name, int argument);

/* The same text for any frames. */
void fold(const swv_source_frame *frames, int count, char *text, size_t size);

int probe(int value);

#define fixture_test(test) \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

#endif
