/*
 * The tables by which C code gives its functions to Python: arrays of PyMethodDef, and the modules,
 * static types and type specs that own them. Nothing lists these, so they are found by their shape.
 */
#ifndef SWV_HOSTS_PYTHON_TABLES_H
#define SWV_HOSTS_PYTHON_TABLES_H

#include "hosts/file_data.h"

#define TABLE_NAME_BYTES 96

/* One name of one function. */
struct python_name {
    uint64_t function;
    char owner[TABLE_NAME_BYTES];  /* a module or a type; "" for none, or if it is not known */
    char member[TABLE_NAME_BYTES]; /* "" if the function has a use that scripts do not name */
};

struct python_names {
    struct python_name *items; /* from malloc */
    size_t count, capacity;
};

/* Adds all that the tables hold, in no order. Returns 0 or -ENOMEM. */
int swvi_python_read_tables(const struct swvi_file_data *data, struct python_names *entries);

#endif
