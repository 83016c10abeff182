/* Finding the qualified names of a script's functions, which 3.10 does not keep in its code. */
#ifndef SWV_HOSTS_PYTHON_DEFINITIONS_H
#define SWV_HOSTS_PYTHON_DEFINITIONS_H

#include "hosts/host.h"

/*
 * As `list_functions` of a struct swvi_naming. It passes on every def and class. It passes on a
 * lambda or a comprehension only if that is alone in its statement, and so cannot be in another.
 */
int swvi_python_list_functions(const char *text, size_t size, swvi_script_function_fn *each,
                               void *user);

#endif
