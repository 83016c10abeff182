/* Finds the calls of a coroutine that has no native frames. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_COROUTINE_H
#define SWV_HOSTS_LUA_PUC_COROUTINE_H

#include "hosts/lua/puc/objects.h"

/*
 * Gives the thread at any address, and its innermost call. Returns 0, -ENOENT (it is no thread of
 * this version of Lua) or -EBUSY (it is running, or resuming another).
 */
int swvi_puc_open_coroutine(struct reader *reader, uintptr_t at, struct thread *thread,
                            struct call *top);

#endif
