/* Says which function a frame runs: see hosts/lua/identity.h. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_IDENTITY_H
#define SWV_HOSTS_LUA_PUC_IDENTITY_H

#include "hosts/lua/chunk.h"
#include "hosts/lua/puc/objects.h"

/* Sets the definition and the instance of a frame that has its first line. */
void swvi_puc_identify(const struct reader *reader, const struct proto *proto,
                       uint64_t chunk_digest, enum swvi_chunk_kind kind, swv_vm_frame *frame);

#endif
