/* What follows from the name that V8 gives a builtin. */
#ifndef SWV_HOSTS_V8_BUILTIN_NAMES_H
#define SWV_HOSTS_V8_BUILTIN_NAMES_H

#include "hosts/v8/machine.h"

#define V8_MAX_SCRIPT_NAME 96

/* For any builtin but a bytecode handler. */
enum v8_role swvi_v8_role_of(const char *name);

/*
 * For a builtin that is called as JavaScript functions are: turns "ArrayPrototypeSort" into
 * "Array.prototype.sort". Returns false if scripts have no name for it.
 */
bool swvi_v8_script_name_of(const char *name, char script_name[V8_MAX_SCRIPT_NAME]);

#endif
