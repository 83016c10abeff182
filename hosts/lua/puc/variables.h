/* Names a function by the variable or field through which its callers know it. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_VARIABLES_H
#define SWV_HOSTS_LUA_PUC_VARIABLES_H

#include "hosts/lua/puc/naming.h"

enum {
    SPELT_ALIAS = 1 << 0, /* the name is a parameter's, which says little */
    SPELT_RESULT = 1 << 1 /* it is a call's result, as in `zlib.deflate()`: for C functions only */
};

/*
 * The name of what the call before `pc` calls, as the code spells it, or an empty name. Returns
 * SPELT_* flags.
 */
uint32_t swvi_puc_spell_call(const struct reader *reader, const struct proto *proto, uintptr_t pc,
                             struct swvi_name *name);

/*
 * Finds a local variable or an upvalue that holds the function, in a nearby caller or in the thread
 * that resumed this one.
 */
bool swvi_puc_name_in_callers(const struct naming *naming, struct found_name *found);

#endif
