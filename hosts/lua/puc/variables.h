/* Names a function by the variable or field through which its callers know it. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_VARIABLES_H
#define SWV_HOSTS_LUA_PUC_VARIABLES_H

#include "hosts/lua/puc/naming.h"

/*
 * The name of what the call before `pc` calls, as the code spells it. If there is none, leaves the
 * name empty and returns false. A parameter's name is set, but also returns false: it is only an
 * alias.
 */
bool swvi_puc_spell_call(const struct reader *reader, const struct proto *proto, uintptr_t pc,
                         bool is_c, struct swvi_name *name);

/* The same for the parent's current instruction, if that made the call. */
bool swvi_puc_name_at_call(const struct naming *naming, struct found_name *found);

/*
 * Finds a local variable or an upvalue that holds the function, in a nearby caller or in the thread
 * that resumed this one.
 */
bool swvi_puc_name_in_callers(const struct naming *naming, struct found_name *found);

#endif
