#include "tests/native/derive/patterns.h"

#include <dlfcn.h>
#include <string.h>

#include "base/util.h"

/* From pcre2.h, so that only the library is needed. */
#define PCRE2_UCP 0x00020000U
#define PCRE2_UTF 0x00080000U
#define PCRE2_JIT_COMPLETE 1

/* Between them they call most of sljit's subroutines: for classes, boundaries, case and recursion.
 */
static const char *const sources[] = {
    "(\\w+)@(?:\\w+\\.)+org\\b",      "\\b(\\p{L}+\\d)\\s+(?i:\\1)\\b",
    "(\\((?:[^()]++|(?1))*\\))\\s+z", "^\\X\\Xq|\\h\\R",
    "(?<=é)t\\B|(?<!a)\\d{2,}?\\v",   "(a|be|(?i)ÉT)+\\1$",
    "(?:(\\w)(?R)?\\1)(*COMMIT) ",    "[\\p{Greek}\\d]+(?=\\s)(*SKIP)x|caf."};
static const char *const words[] = {
    "état ", "(alpha (b) c) ", "u1@host.org ", "Word3 word3 ", "αβγ 12", "\n", "abba ", "café"};

static void *compiled[ARRAY_LENGTH(sources)], *match_data;
static int (*match)(void *, const char *, size_t, size_t, uint32_t, void *, void *);

bool patterns_compile(void)
{
    void *library = dlopen("libpcre2-8.so.0", RTLD_NOW);
    if (!library)
        return false;
    void *(*compile)(const char *, size_t, uint32_t, int *, size_t *, void *) =
        dlsym(library, "pcre2_compile_8");
    int (*jit)(void *, uint32_t) = dlsym(library, "pcre2_jit_compile_8");
    void *(*make_data)(uint32_t, void *) = dlsym(library, "pcre2_match_data_create_8");
    match = dlsym(library, "pcre2_jit_match_8");
    match_data = make_data(8, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(sources); i++) {
        int error;
        size_t offset;
        compiled[i] =
            compile(sources[i], strlen(sources[i]), PCRE2_UTF | PCRE2_UCP, &error, &offset, NULL);
        if (!compiled[i] || jit(compiled[i], PCRE2_JIT_COMPLETE))
            return false;
    }
    return true;
}

void patterns_run(void *seed)
{
    for (uint64_t round = 0; round < 2000; round++) {
        char text[64], *end = text;
        for (uint64_t i = 0; i < 2; i++)
            end = stpcpy(
                end, words[swvi_hash((uintptr_t)seed << 32, 2 * round + i) % ARRAY_LENGTH(words)]);
        match(compiled[round % ARRAY_LENGTH(sources)], text, (size_t)(end - text), 0, 0, match_data,
              NULL);
    }
}
