/* What a prototype shows of its text: see hosts/lua/evidence.h. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_EVIDENCE_H
#define SWV_HOSTS_LUA_PUC_EVIDENCE_H

#include "hosts/lua/puc/objects.h"

/* The evidence must be 0, and stays so if a read fails. */
void swvi_puc_give_evidence(const struct reader *reader, const struct proto *proto,
                            swv_evidence *evidence);

#endif
