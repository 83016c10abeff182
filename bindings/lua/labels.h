/* The labels of coroutines. */
#ifndef SWV_BINDINGS_LUA_LABELS_H
#define SWV_BINDINGS_LUA_LABELS_H

#include <lua.h>

/* Takes the name of the VM that was attached. */
void swvi_module_note_vm(const char *name);

/*
 * As swv_label_set, for the coroutine L. A state's main thread is no coroutine, and its labels are
 * the OS thread's. Raises an error if Lua runs out of memory.
 */
int swvi_module_set_label(lua_State *L, const char *key, const char *value);

#endif
