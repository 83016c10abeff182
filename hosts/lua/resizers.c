#include "hosts/lua/resizers.h"

#include <string.h>

#include <stackweave/unwind.h>

#include "base/util.h"

/* A resizer's frame follows those of swvi_resizers_learn, the allocator and the VM's wrapper. */
#define RESIZER_FRAME 3

NOINLINE void swvi_resizers_learn(const struct swvi_binary *binary, struct swvi_resizers *resizers)
{
    void *pcs[RESIZER_FRAME + 1];
    uintptr_t start;
    size_t length;
    if (swv_backtrace(pcs, RESIZER_FRAME + 1) <= RESIZER_FRAME ||
        swv_function_range((uintptr_t)pcs[RESIZER_FRAME] - 1, &start, &length) < 0 ||
        start < binary->module.start || start >= binary->module.end)
        return;
    for (struct swvi_resizer *at = resizers->functions;
         at < resizers->functions + SWVI_MAX_RESIZERS; at++) {
        if (!at->length || at->start == start - binary->module.bias) {
            *at = (struct swvi_resizer){(uint32_t)(start - binary->module.bias), (uint32_t)length};
            return;
        }
    }
}

bool swvi_window_read(struct swvi_window *window, swv_walk *walk, void *to, uintptr_t from,
                      size_t length)
{
    uintptr_t at = from & -sizeof window->bytes;
    if (!at || length > sizeof window->bytes - (from - at))
        return swv_walk_read_wild(walk, to, from, length);
    if (at != window->at)
        window->at = swv_walk_read_wild(walk, window->bytes, at, sizeof window->bytes) ? at : 0;
    if (window->at)
        memcpy(to, window->bytes + (from - at), length);
    return window->at;
}
