/*
 * Where the Lua module keeps the labels of a state's coroutines, for the hosts to read in the
 * signal handler.
 *
 * registry[registry] is a table with weak keys; a key that is hashed by its address is found with
 * no search. That table maps a coroutine to a string, which holds the coroutine's "origin" and then
 * its labels, as swv_walk_labels takes them. The collector drops an entry before it frees the
 * coroutine, so another that gets the same address never finds it. A finalizer would come too late.
 *
 * nginx does not free a finished coroutine, but resets it and gives it to another request, which
 * leaves no trace in the VM. The origin is the function at the bottom of the coroutine's stack, if
 * that is sure to stay there, or else 0. Once another function is there, the labels are void.
 */
#ifndef SWV_HOSTS_LUA_LABELS_H
#define SWV_HOSTS_LUA_LABELS_H

#include <stdint.h>

#define ORIGIN_BYTES sizeof(uintptr_t)

/*
 * The origin of the running lua_State. It may be called for PUC Lua 5.1 too, which has none, but
 * not for a LuaJIT that was refused.
 */
uintptr_t swvi_lj_origin(const void *state);

#endif
