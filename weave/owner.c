#include "weave/owner.h"

#include "base/copies.h"
#include "native/cache.h"
#include "native/indexing/refresh.h"
#include "native/module.h"
#include "weave/short_frames.h"

#define OWN(result, name, ...) .name = swvi_##name,

static const struct swvi_registry_table registry = {.size = sizeof registry,
                                                    SWVI_REGISTRY_CALLS(OWN)};

static const struct swvi_native_table native = {.size = sizeof native,
                                                .backtrace = swvi_backtrace,
                                                .unwind = swvi_unwind,
                                                SWVI_NATIVE_CALLS(OWN)};

static const struct swvi_weave_table weave = {
    .size = sizeof weave, .capture = swvi_capture, SWVI_WEAVE_CALLS(OWN)};

struct swvi_tables swvi_owner = {sizeof swvi_owner,   &registry,           &native, &weave,
                                 swvi_capture_sample, swvi_capture_sleeper};

bool swvi_is_owner;

/* What a call answers when the owner is too old to have it. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */
#define DEFINE_FALLBACK(result, name, parameters, arguments, fallback) \
    static result fallback_##name parameters                           \
    {                                                                  \
        return fallback;                                               \
    }
SWVI_REGISTRY_CALLS(DEFINE_FALLBACK)
SWVI_NATIVE_CALLS(DEFINE_FALLBACK)
SWVI_WEAVE_CALLS(DEFINE_FALLBACK)
/* clang-format off */
DEFINE_FALLBACK(int, backtrace, (void **pcs, int max, const struct swvi_caller *caller), , 0)
DEFINE_FALLBACK(int, unwind, (const void *ucontext, swv_native_frame *frames, int max,
                              const struct swvi_caller *caller), , -ENOSYS)
DEFINE_FALLBACK(int, capture, (const void *ucontext, const swv_capture_options *options,
                               void *buffer, size_t buffer_size, const swv_stack **stack,
                               const struct swvi_caller *caller), , -ENOSYS)
/* clang-format on */
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
#pragma GCC diagnostic pop

#define FALLBACK(result, name, ...) .name = fallback_##name,

static void forward_to(const struct swvi_tables *owners)
{
    static struct swvi_registry_table their_registry = {.size = sizeof their_registry,
                                                        SWVI_REGISTRY_CALLS(FALLBACK)};
    static struct swvi_native_table their_native = {.size = sizeof their_native,
                                                    .backtrace = fallback_backtrace,
                                                    .unwind = fallback_unwind,
                                                    SWVI_NATIVE_CALLS(FALLBACK)};
    static struct swvi_weave_table their_weave = {
        .size = sizeof their_weave, .capture = fallback_capture, SWVI_WEAVE_CALLS(FALLBACK)};

    /* The list of tables can grow too. A table that the owner lacks stays NULL here. */
    struct swvi_tables theirs = {.size = sizeof theirs};
    swvi_copies_overlay(&theirs, owners);
    swvi_owner.registry = swvi_copies_overlay(&their_registry, theirs.registry);
    swvi_owner.native = swvi_copies_overlay(&their_native, theirs.native);
    swvi_owner.weave = swvi_copies_overlay(&their_weave, theirs.weave);
    swvi_owner.capture_sample = theirs.capture_sample;
    swvi_owner.capture_sleeper = theirs.capture_sleeper;
    if (!theirs.capture_sample)
        swvi_translate_short_frames(&their_weave);
}

__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void join(void)
{
    const struct swvi_tables *owners = swvi_copies_claim(SWVI_SERVICE_STACKS, &swvi_owner);
    if (owners != &swvi_owner) {
        forward_to(owners);
        return;
    }
    swvi_is_owner = true;
    swvi_modules_load();
    swvi_modules_index_while_loading();
    swvi_cache_prepare();
}
