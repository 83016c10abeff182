#include "weave/owner.h"

#include "base/copies.h"
#include "native/cache.h"
#include "native/module.h"

#define OWN(result, name, parameters, arguments) .name = swvi_##name,

static const struct swvi_registry_table registry = {.size = sizeof registry,
                                                    SWVI_REGISTRY_CALLS(OWN)};

static const struct swvi_native_table native = {.size = sizeof native,
                                                .backtrace = swvi_backtrace,
                                                .unwind = swvi_unwind,
                                                SWVI_NATIVE_CALLS(OWN)};

static const struct swvi_weave_table weave = {
    .size = sizeof weave, .capture = swvi_capture, SWVI_WEAVE_CALLS(OWN)};

struct swvi_tables swvi_owner = {sizeof swvi_owner, &registry, &native, &weave};

__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void join(void)
{
    const struct swvi_tables *owner = swvi_copies_claim(SWVI_SERVICE_STACKS, &swvi_owner);
    if (owner == &swvi_owner) {
        swvi_modules_load();
        swvi_cache_prepare();
    }
    swvi_owner.registry = owner->registry;
    swvi_owner.native = owner->native;
    swvi_owner.weave = owner->weave;
}
