#include "native/trail.h"

static struct swvi_trails sets[TRAIL_SETS];

SIGNAL_SAFE_TLS struct swvi_trails *swvi_own_trails;

struct swvi_trails *swvi_trails_assign(void)
{
    static _Atomic unsigned taken;
    unsigned turn = atomic_fetch_add_explicit(&taken, 1, memory_order_relaxed);
    return swvi_own_trails = &sets[turn % TRAIL_SETS];
}
