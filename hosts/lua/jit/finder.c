#include "hosts/lua/jit/finder.h"

#include "base/util.h"
#include "hosts/lua/failures.h"

/* These are apart so that their frames are off the stack during the search, which needs the most.
 */
static NOINLINE const char *recall(const struct lj_naming *naming, uint64_t detail)
{
    swv_vm_frame frame;
    frame.size = sizeof frame;
    return swvi_recall_quietly(naming->reader->walk, naming->frame->function.closure, detail,
                               &frame)
               ? frame.name
               : NULL;
}

static NOINLINE const char *remember(const struct lj_naming *naming, struct lj_finder finder,
                                     uint64_t detail, const struct swvi_trail *trail,
                                     struct swvi_name *text)
{
    swv_walk *walk = naming->reader->walk;
    swv_vm_frame frame = {.size = sizeof frame};
    if (swv_walk_recall(walk, naming->frame->function.closure, detail, &frame))
        return frame.name;
    if (finder.follow(naming, trail, text))
        return lj_remember_name(walk, text, &frame);
    swv_walk_recall(walk, 0, 0, NULL);
    return NULL;
}

const char *swvi_lj_find_name(const struct lj_naming *naming, struct lj_finder finder,
                              uint64_t detail, uint64_t kin, struct swvi_name *text)
{
    const char *name = recall(naming, detail);
    if (name || swvi_failure_stands(naming->reader->walk, kin))
        return name;
    struct swvi_trail trail = finder.search(naming, text);
    swvi_failure_note(kin, !trail.length);
    return trail.length ? remember(naming, finder, detail, &trail, text) : NULL;
}
