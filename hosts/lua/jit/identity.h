/* Says which function a frame runs: see hosts/lua/identity.h. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_IDENTITY_H
#define SWV_HOSTS_LUA_JIT_IDENTITY_H

#include "hosts/lua/jit/function.h"

/* Sets the frame's definition and instance. */
void swvi_lj_identify(const struct lj_reader *reader, uintptr_t global,
                      const struct lj_function *function, const struct lj_chunk *chunk,
                      swv_vm_frame *frame);

#endif
