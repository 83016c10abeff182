#include "profile/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool breaks_or_turns = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return !control && !breaks_or_turns && !surrogate && code <= 0x10ffff;
}

/* The length of the first character, or 0 if it must be escaped. mbrtowc would need a locale. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return is_printable(*text);
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    size_t length = 2 + (*text >= 0xe0) + (*text >= 0xf0);
    uint32_t code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code >= least[length] && is_printable(code) ? length : 0;
}

char *swvi_printable(const char *text)
{
    char *copy = malloc(4 * strlen(text) + 1), *end = copy;
    if (!copy)
        return NULL;
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        size_t length = printable_length(next);
        if (length) {
            end = mempcpy(end, next, length);
            next += length;
        } else {
            end += sprintf(end, "\\x%02x", *next++);
        }
    }
    *end = '\0';
    return copy;
}

int swvi_fail(swv_profile_error *error, int code, const char *format, ...)
{
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->text, sizeof error->text, format, arguments);
        va_end(arguments);
    }
    return code;
}

int swvi_fail_on(swv_profile_error *error, int code, const char *verb, const char *name)
{
    return swvi_fail(error, code, "cannot %s %s: %s", verb, name, strerror(-code));
}
