#include "symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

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
        if (strstr(text, suffixes[i]) != text)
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
    for (char *dot = plain + (*plain != 0); (dot = strchr(dot, '.'));) {
        size_t length = clone_suffix_length(dot);
        if (length)
            memmove(dot, dot + length, strlen(dot + length) + 1);
        else
            dot++;
    }
    /* Without the check for "_Z", a C function called "f" would be demangled as the type float. */
    char *demangled = strncmp(plain, "_Z", 2) == 0 ? __cxa_demangle(plain, NULL, NULL, NULL) : NULL;
    const char *name = swvi_intern(pool, demangled ? demangled : plain);
    free(demangled);
    free(plain);
    return name;
}
