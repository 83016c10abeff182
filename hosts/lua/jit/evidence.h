/* What a prototype shows of its text: see hosts/lua/evidence.h. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_EVIDENCE_H
#define SWV_HOSTS_LUA_JIT_EVIDENCE_H

#include "hosts/lua/jit/objects.h"

/* Adds to evidence that is all 0. It stays so if a read fails. */
void swvi_lj_give_evidence(const struct lj_reader *reader, const struct lj_function *function,
                           swv_evidence *evidence);

#endif
