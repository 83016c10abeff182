/* Finding the methods of classes in a script's text, to name them as Error.stack does. */
#ifndef SWV_HOSTS_V8_METHODS_H
#define SWV_HOSTS_V8_METHODS_H

#include "hosts/host.h"

/* The naming's `list_functions`. A method is named "Class.method". */
int swvi_v8_list_methods(const char *text, size_t size, swvi_script_function_fn *each, void *user);

#endif
