/* Which of the host's text may reach a terminal as it is. Signal-safe. */
#ifndef SWV_BASE_PRINTABLE_H
#define SWV_BASE_PRINTABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool swvi_is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool breaks_or_turns = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return !control && !breaks_or_turns && !surrogate && code <= 0x10ffff;
}

/* The length of the first character, or 0 if it must be escaped. mbrtowc would need a locale. */
static inline size_t swvi_printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return swvi_is_printable(*text);
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    size_t length = 2 + (*text >= 0xe0) + (*text >= 0xf0);
    uint32_t code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code >= least[length] && swvi_is_printable(code) ? length : 0;
}

#endif
