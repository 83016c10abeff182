/* Names a function by the variable or field through which its callers know it. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_VARIABLES_H
#define SWV_HOSTS_LUA_PUC_VARIABLES_H

#include "hosts/lua/puc/naming.h"

/*
 * The name as the caller's code spells it. If there is none, leaves the name empty and returns
 * false. A parameter's name is set, but also returns false: it is only an alias.
 */
bool swvi_puc_name_at_call(const struct naming *naming, struct swvi_name *name);

/*
 * The name of a local variable or an upvalue that holds the function, in a nearby caller or in the
 * thread that resumed this one. If there is none, leaves the name empty and returns false.
 */
bool swvi_puc_name_in_callers(const struct naming *naming, struct swvi_name *name);

#endif
