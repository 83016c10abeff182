#include "profile/aliases.h"

#include <stdlib.h>

enum {
    SEVERAL = UINT32_MAX
};

/* Only the resolver's digests are sure to differ for functions of different names. */
static bool is_resolved(const struct function *function)
{
    return function->definition && function->module;
}

void swvi_resolve_aliases(struct names *names, uint32_t *chosen)
{
    const swv_profile *profile = names->profile;
    uint32_t count = count_of(profile, FUNCTIONS);
    struct rows digests;
    swvi_rows_init(&digests, sizeof(uint64_t), names->error);
    uint32_t *symbol_of = swvi_zeroed(count, sizeof *symbol_of, names->error); /* by digest */
    for (int inlined = 0; inlined <= 1; inlined++) {
        for (uint32_t i = 1; i < count_of(profile, FRAMES) && !*names->error; i++) {
            const struct frame *frame = frame_at(profile, i);
            const struct function *function = function_at(profile, frame->function);
            if (frame->kind != SWV_KIND_NATIVE || !is_resolved(function) ||
                !!(frame->flags & SWV_FRAME_INLINED) != inlined)
                continue;
            uint32_t *symbol = &symbol_of[swvi_rows_intern(&digests, &function->definition)];
            if (!inlined)
                *symbol = !*symbol || *symbol == function->name ? function->name : SEVERAL;
            else if (*symbol && *symbol != SEVERAL)
                chosen[frame->function] = *symbol;
        }
    }
    swvi_rows_free(&digests);
    free(symbol_of);
}
