/*
 * The public functions of the registry, the walk and the weaver, which forward to the owner. They
 * share one file so that a static link which uses any of them gets a whole copy of the core, since
 * any copy may become the owner. The three that need their caller's registers are in each
 * architecture's entry.S.
 */
#include "base/util.h"
#include "weave/owner.h"

#define FORWARD(table, result, name, parameters, arguments, fallback) \
    result swv_##name parameters                                      \
    {                                                                 \
        return swvi_owner.table->name arguments;                      \
    }

#define FORWARD_REGISTRY(...) FORWARD(registry, __VA_ARGS__)
#define FORWARD_NATIVE(...) FORWARD(native, __VA_ARGS__)
#define FORWARD_WEAVE(...) FORWARD(weave, __VA_ARGS__)

/* A capture makes hundreds of these calls, so the owner spares itself the indirect jump. */
#define FORWARD_QUICK(result, name, parameters, arguments, fallback)                             \
    result swv_##name parameters                                                                 \
    {                                                                                            \
        return LIKELY(swvi_is_owner) ? swvi_##name arguments : swvi_owner.weave->name arguments; \
    }

SWVI_REGISTRY_CALLS(FORWARD_REGISTRY)
SWVI_NATIVE_CALLS(FORWARD_NATIVE)
SWVI_WEAVE_QUICK_CALLS(FORWARD_QUICK)
SWVI_WEAVE_OTHER_CALLS(FORWARD_WEAVE)

_Static_assert(offsetof(struct swvi_tables, native) == 16 &&
                   offsetof(struct swvi_tables, weave) == 24 &&
                   offsetof(struct swvi_native_table, backtrace) == 8 &&
                   offsetof(struct swvi_native_table, unwind) == 16 &&
                   offsetof(struct swvi_weave_table, capture) == 8,
               "entry.S has these offsets");
