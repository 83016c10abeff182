/* What every part of the walk needs in order to read the interpreter's memory. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_READER_H
#define SWV_HOSTS_PYTHON_READER_H

#include <string.h>

#include "base/util.h"
#include "hosts/host.h"
#include "hosts/python/build.h"

/* The roles of the VM's ranges. */
enum {
    ROLE_LOOP = 1,
    ROLE_COLLECTOR,
    ROLE_MODULE /* the rest of the interpreter's module */
};

struct reader {
    swv_walk *walk;
    const struct python_build *build;
    const struct python_layout *layout;
    uintptr_t bias;
};

static inline struct reader swvi_python_reader(swv_walk *walk, const struct swvi_instance *instance)
{
    const struct python_build *build = (const void *)instance->data;
    return (struct reader){walk, build, &build->layout, instance->bias};
}

/* A word of an object that this thread keeps alive; 0 if it cannot be read. */
static inline uintptr_t read_word(const struct reader *reader, uintptr_t address)
{
    uintptr_t word;
    return swv_walk_read(reader->walk, &word, address, sizeof word) ? word : 0;
}

/* The same for an address that may be garbage, or another thread's to free. */
static inline uintptr_t read_wild_word(const struct reader *reader, uintptr_t address)
{
    uintptr_t word;
    return swv_walk_read_wild(reader->walk, &word, address, sizeof word) ? word : 0;
}

static inline uintptr_t variable_address(const struct reader *reader,
                                         const struct python_variable *variable)
{
    return variable->slot ? read_wild_word(reader, reader->bias + variable->slot)
                          : reader->bias + variable->address;
}

/* Fields of a copy of an object. */

static inline uintptr_t word_at(const uint8_t *copy, size_t offset)
{
    uintptr_t word;
    memcpy(&word, copy + offset, sizeof word);
    return word;
}

static inline int32_t int_at(const uint8_t *copy, size_t offset)
{
    int32_t number;
    memcpy(&number, copy + offset, sizeof number);
    return number;
}

#endif
