/* Says which function a frame runs: see hosts/lua/identity.h. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_IDENTITY_H
#define SWV_HOSTS_LUA_JIT_IDENTITY_H

#include "hosts/lua/chunk.h"
#include "hosts/lua/jit/objects.h"

/* Sets the definition and the instance of a frame that has its source. */
void swvi_lj_identify(const struct lj_reader *reader, uintptr_t global,
                      const struct lj_function *function, enum swvi_chunk_kind kind,
                      swv_vm_frame *frame);

#endif
