/*
 * Remembers what a search of tables has found. The search gives a trail, and the name is read by
 * following it, so that the memo depends on a few nodes alone. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_FINDER_H
#define SWV_HOSTS_LUA_JIT_FINDER_H

#include "hosts/lua/jit/naming.h"
#include "hosts/lua/ranking.h"

struct lj_finder {
    /* Returns no trail if it finds nothing. `scratch` is for its own use. */
    struct swvi_trail (*search)(const struct lj_naming *naming, struct swvi_name *scratch);
    /* Sets the name if the trail leads to the frame's closure. */
    bool (*follow)(const struct lj_naming *naming, const struct swvi_trail *trail,
                   struct swvi_name *name);
};

/*
 * Returns the name, which may lie in `text`; or NULL. It is remembered under the closure and
 * `detail`, and failures are counted under `kin`.
 */
const char *swvi_lj_find_name(const struct lj_naming *naming, struct lj_finder finder,
                              uint64_t detail, uint64_t kin, struct swvi_name *text);

#endif
