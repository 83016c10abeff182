/* Cutting text to fit without leaving half of a character. Signal-safe. */
#ifndef SWV_BASE_UTF8_H
#define SWV_BASE_UTF8_H

#include <stddef.h>

/*
 * For text that has just been cut to `length` bytes: the length without the UTF-8 character that
 * the cut split, if it split one. Text in another encoding loses three bytes at the most.
 */
static inline size_t swvi_utf8_whole_length(const char *text, size_t length)
{
    for (size_t kept = 1; kept <= 3 && kept <= length; kept++) {
        unsigned char byte = (unsigned char)text[length - kept];
        if ((byte & 0xc0) == 0x80)
            continue;
        size_t needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
        return kept < needed ? length - kept : length;
    }
    return length;
}

#endif
