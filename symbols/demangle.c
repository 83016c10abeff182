#include "symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

/* cmake/Demanglers.cmake has renamed these. */
#define cplus_demangle_v3_callback swvi_cplus_demangle_v3_callback
#define rust_demangle_callback swvi_rust_demangle_callback
#define HAVE_DECL_BASENAME 1 /* or libiberty's headers declare it again */
#include <demangle.h>

#include "symbols/large_stack.h"

#define MAX_NAME ((size_t)1 << 20)
#define MAX_STACK ((size_t)256 << 20)

struct job {
    struct pool *pool;
    const char *symbol;
    VECTOR(char) name;
    bool done;
};

static void (*watchdog)(bool on);

/* The job that is inside libiberty, which holds nothing that must be released. */
static __thread struct job *volatile abandonable;

void swvi_demangle_set_watchdog(void (*function)(bool on))
{
    watchdog = function;
}

void swvi_demangle_abandon(void)
{
    struct job *job = abandonable;
    abandonable = NULL;
    if (job)
        swvi_large_stack_leave(job->pool->demangler_stack);
}

/* A symbol may refer to its own earlier parts, so its name can be exponentially longer. */
static void append(const char *text, size_t length, void *data)
{
    struct job *job = data;
    size_t total = job->name.count + length;
    abandonable = NULL;
    if (total > MAX_NAME ||
        !swvi_reserve(job->pool, &job->name.items, &job->name.capacity, total + 1, 1))
        swvi_large_stack_leave(job->pool->demangler_stack);
    if (length)
        memcpy(job->name.items + job->name.count, text, length);
    job->name.count = total;
    abandonable = job;
}

/*
 * Rust comes first, since its older symbols are valid C++ too. cplus_demangle makes the same two
 * calls, but its output has no bound and it exits when memory runs out. The limit that is lifted
 * for C++ refuses every symbol of more than 1,024 bytes.
 */
static void run(void *data)
{
    struct job *job = abandonable = data;
    bool done = rust_demangle_callback(job->symbol, DMGL_PARAMS, append, job);
    if (!done) {
        job->name.count = 0;
        done = cplus_demangle_v3_callback(job->symbol, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, append,
                                          job);
    }
    abandonable = NULL;
    job->done = done && job->name.count;
}

/*
 * A bound on the stack that a C++ symbol takes. For each byte there are 72 bytes of arrays, and at
 * most a few small frames. The printer adds 16 bytes for each pair of a template ("I") and a
 * reference to a template's parameter ("RT", "OS" and so on), and may count each of them twice.
 */
static size_t stack_needed(const char *symbol)
{
    size_t length = 0, templates = 0, references = 0;
    for (const char *c = symbol; *c; c++, length++) {
        templates += *c == 'I';
        references += (*c == 'R' || *c == 'O') && (c[1] == 'T' || c[1] == 'S');
    }
    return length > MAX_NAME ? SIZE_MAX : 1024 * length + 16 * (2 * templates) * (2 * references);
}

/* Returns NULL if the symbol is to stay as it is. */
static const char *demangle(struct pool *pool, const char *symbol)
{
    size_t stack = stack_needed(symbol);
    if (stack > MAX_STACK || swvi_large_stack_reserve(&pool->demangler_stack, stack) != 0)
        return NULL;
    struct job job = {.pool = pool, .symbol = symbol};
    if (watchdog)
        watchdog(true);
    swvi_large_stack_call(&pool->demangler_stack, run, &job);
    if (watchdog)
        watchdog(false);
    const char *name = job.done ? swvi_intern_bytes(pool, job.name.items, job.name.count) : NULL;
    free(job.name.items);
    return name;
}

/*
 * The length of a suffix that marks a copy or a fragment of the same function, or 0. ".part" is
 * not one: the function calls its part, and equal names would show a recursion that is not there.
 */
static size_t clone_suffix_length(const char *text)
{
    static const char *const suffixes[] = {".cold",       ".isra", ".constprop", ".lto_priv",
                                           ".localalias", ".llvm", ".__uniq"};
    for (size_t i = 0; *text == '.' && i < ARRAY_LENGTH(suffixes); i++) {
        size_t length = strlen(suffixes[i]);
        if (strnlen(text, length) < length || memcmp(text, suffixes[i], length) != 0)
            continue;
        size_t digits = text[length] == '.' ? strspn(text + length + 1, "0123456789") : 0;
        length += digits ? 1 + digits : 0;
        if (!text[length] || text[length] == '.')
            return length;
    }
    return 0;
}

const char *swvi_demangle(struct pool *pool, const char *symbol)
{
    char *plain = strndup(symbol, strcspn(symbol, "@"));
    if (!plain) {
        pool->exhausted = true;
        return NULL;
    }
    char *end = plain + (*plain != 0);
    for (const char *c = end; *c;) {
        /* In Rust's older symbols ".." stands for "::", and a module may be called "cold". */
        size_t length = end[-1] == '.' ? 0 : clone_suffix_length(c);
        if (length)
            c += length;
        else
            *end++ = *c++;
    }
    *end = 0;
    const char *name = swvi_is_mangled(plain) ? demangle(pool, plain) : NULL;
    if (!name)
        name = swvi_intern(pool, plain);
    free(plain);
    return name;
}
