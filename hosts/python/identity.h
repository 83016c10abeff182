/*
 * Telling one Python function from another. Signal-safe.
 *
 * A function with a name, in a file, is "placed": no other has its name, its first line and its
 * sizes. Its definition is a digest of those. Lambdas and comprehensions may share a line, so
 * theirs also takes in the columns. Code that has no file or no columns, such as what exec and
 * dataclasses make, is told apart by what it holds: constants, names and operands.
 */
#ifndef SWV_HOSTS_PYTHON_IDENTITY_H
#define SWV_HOSTS_PYTHON_IDENTITY_H

#include "hosts/python/reader.h"

/* A code object, with a copy of its head. */
struct python_code {
    uintptr_t address;
    uint8_t head[CODE_BYTES];
};

/* A digest of its whole name and file, its first line and its sizes. 0 if a read failed. */
uint64_t swvi_python_digest_place(const struct reader *reader, const struct python_code *code);

/* Adds what tells it from others in the same place. 0 if a read failed. */
uint64_t swvi_python_digest_body(const struct reader *reader, const struct python_code *code,
                                 bool is_in_file, uint64_t place);

/*
 * 3.10 does not keep qualified names, so they come from the script's text. A definition there fits
 * a frame if it has the same first line and the same evidence, which is that of its plain name.
 */
static inline swv_evidence swvi_python_evidence(const char *name, size_t length)
{
    return (swv_evidence){{swvi_hash_bytes(0, name, length) | 1}};
}

#endif
