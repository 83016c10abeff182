/*
 * LuaJIT patches bytecode in place: to enter a trace, to stop counting a loop that it cannot
 * compile, and when a loop over `pairs` turns out to be over something else. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_BYTECODE_H
#define SWV_HOSTS_LUA_JIT_BYTECODE_H

#include "hosts/lua/jit/objects.h"

/*
 * Turns a copy of `count` instructions into a form that is the same however they are
 * patched. It is not for a function's first instruction, its header.
 */
void swvi_lj_unpatch(const struct lj_reader *reader, uintptr_t global, void *code, size_t count);

#endif
