/*
 * A greenlet begins on top of the frames that first switched to it. Those may return and be
 * overwritten while it lives, so what lies beyond its base is dead, or another greenlet's.
 */
#include "hosts/python/greenlet.h"

#include "hosts/python/chain.h"

static bool is_greenlet_module(const swv_module *module)
{
    static const char name[] = "/_greenlet.";
    const char *slash = strrchr(module->path, '/');
    return slash && strncmp(slash, name, sizeof name - 1) == 0;
}

/*
 * A call from the module into Python is a greenlet's base if no loop is alive beyond it. Up to 3.12
 * the base has a cframe of its own, perhaps a frame or two further out. Returns its index, or -1.
 */
static NOINLINE int find_base(const struct reader *reader, int index)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    const swv_module *module = frame->module;
    uintptr_t anchor = swvi_python_anchor_above(reader, frame->sp);
    if (!anchor)
        return index;
    for (; (frame = swv_walk_frame(reader->walk, index)) && frame->module == module; index++)
        if (anchor < frame->cfa)
            return index;
    return -1;
}

bool swvi_python_end_at_greenlet(const struct reader *reader)
{
    swv_walk *walk = reader->walk;
    const swv_module *previous = NULL;
    const swv_frame *frame;
    for (int index = 0; (frame = swv_walk_frame(walk, index)); index++) {
        const swv_module *module = frame->module;
        bool is_new = module && module != previous && module->bias != reader->bias;
        previous = module;
        if (!is_new || !is_greenlet_module(module))
            continue;
        int loop = 0;
        while (loop < index && swv_walk_role(walk, loop) != ROLE_LOOP)
            loop++;
        int last = loop == index ? index : find_base(reader, index);
        if (last < 0)
            continue;
        swv_walk_end(walk, last, loop == index ? SWV_END_SWITCHING : SWV_END_ROOT);
        return loop != index;
    }
    return true;
}
