/* The names by which scripts know C functions. */
#ifndef SWV_HOSTS_PYTHON_BUILTINS_H
#define SWV_HOSTS_PYTHON_BUILTINS_H

#include "hosts/host.h"

/* CPython's swvi_naming.list_builtins. */
int swvi_python_list_builtins(const struct swvi_file_data *data, swvi_builtin_fn *each, void *user);

#endif
