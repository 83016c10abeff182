/* Reading str objects, whose characters take 1, 2 or 4 bytes each. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_TEXT_H
#define SWV_HOSTS_PYTHON_TEXT_H

#include "hosts/python/reader.h"

struct python_string {
    uintptr_t characters;
    size_t length;
    unsigned width;
};

/* It reads nothing that changes while the string lives. */
bool swvi_python_read_string(const struct reader *reader, uintptr_t object,
                             struct python_string *string);

/*
 * Writes as many whole characters as fit, in UTF-8, and a NUL. In a path, the code points by which
 * Python stands in for undecodable bytes become those bytes again.
 */
bool swvi_python_copy_string(const struct reader *reader, const struct python_string *string,
                             bool is_path, char *to, size_t size);

#endif
