#include "symbols/jit_files/tiers.h"

#include <stdlib.h>
#include <string.h>

/* One of these is followed by a sign for the tier, as in "JS:*parse app.js:3:15". */
static const char *const tags[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};

static const char *const endings[] = {
    /* As in "void [App] Row::Parse()[OptimizedTier1]". */
    "[PreJIT]", "[MinOptJitted]", "[Optimized]", "[QuickJitted]", "[OptimizedTier1]",
    "[OptimizedTier1OSR]", "[InstrumentedTier]", "[InstrumentedTierOptimized]",
    /* As in "JS:parse-12-turbofan". */
    "-liftoff", "-turbofan"};

static size_t length_without_ending(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_LENGTH(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length > size && memcmp(name + length - size, endings[i], size) == 0)
            return length - size;
    }
    return length;
}

/* The length of the tag that the name begins with, or 0. */
static size_t length_of_tag(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_LENGTH(tags); i++) {
        size_t size = strlen(tags[i]);
        if (length > size && memcmp(name, tags[i], size) == 0)
            return size;
    }
    return 0;
}

/* An "o" before the sign marks code for entering a loop, and an apostrophe after it, a closure's.
 */
static size_t length_of_sign(const char *text, size_t length)
{
    size_t at = *text == 'o';
    if (length <= at + 1 || !strchr("~^+*", text[at]))
        return 0;
    return at + 1 + (text[at + 1] == '\'');
}

const char *swvi_name_without_tier(struct pool *pool, const char *name, size_t length)
{
    length = length_without_ending(name, length);
    size_t tag = length_of_tag(name, length);
    size_t rest = tag ? tag + length_of_sign(name + tag, length - tag) : 0;
    if (rest == tag)
        return swvi_intern_bytes(pool, name, length);
    char *joined = malloc(length);
    if (!joined) {
        pool->exhausted = true;
        return NULL;
    }
    memcpy(mempcpy(joined, name, tag), name + rest, length - rest);
    const char *interned = swvi_intern_bytes(pool, joined, tag + length - rest);
    free(joined);
    return interned;
}
