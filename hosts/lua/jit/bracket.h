/*
 * Says which stretches of a trace an address may be in. Since 2021 each snapshot has its place in
 * the code, and the answer is one stretch. In an older build only the guards tell: each leaves by
 * the snapshot of its own stretch, so the address lies between those of the two nearest.
 * Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_BRACKET_H
#define SWV_HOSTS_LUA_JIT_BRACKET_H

#include "hosts/lua/jit/machine.h"
#include "hosts/lua/jit/position.h"

struct lj_bracket swvi_lj_bracket(const struct lj_reader *reader,
                                  const struct lj_compiled *compiled, uintptr_t address,
                                  enum lj_wait wait);

#endif
