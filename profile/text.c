#include "profile/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"

char *swvi_printable(const char *text)
{
    char *copy = malloc(4 * strlen(text) + 1), *end = copy;
    if (!copy)
        return NULL;
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        size_t length = swvi_printable_length(next);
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
    if (error && error->size > offsetof(swv_profile_error, text)) {
        size_t room = error->size - offsetof(swv_profile_error, text);
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->text, room < sizeof error->text ? room : sizeof error->text, format,
                  arguments);
        va_end(arguments);
    }
    return code;
}

int swvi_fail_on(swv_profile_error *error, int code, const char *verb, const char *name)
{
    return swvi_fail(error, code, "cannot %s %s: %s", verb, name, strerror(-code));
}
