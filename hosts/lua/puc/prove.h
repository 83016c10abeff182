/* Checks a candidate layout against calls whose every detail is known beforehand. */
#ifndef SWV_HOSTS_LUA_PUC_PROVE_H
#define SWV_HOSTS_LUA_PUC_PROVE_H

#include "hosts/lua/puc/observation.h"

#define PROOF_CHUNK "=stackweave"

/*
 * The script that makes those calls, from malloc; or NULL. It must be loaded as PROOF_CHUNK, and
 * takes the probe and a table as its arguments.
 */
char *swvi_puc_proof_script(void);

/* Whether the reader's layout gives the calls that the script is known to make. */
bool swvi_puc_prove(const struct observation *seen, uintptr_t probe);

/*
 * Finds the registry, and the offsets of a table's fields. `table` must have five entries, one of
 * which is the probe under the key "probe".
 */
void swvi_puc_prove_tables(const struct observation *seen, struct build *build, uintptr_t table,
                           uintptr_t probe);

#endif
