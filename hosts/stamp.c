#include "hosts/stamp.h"

#include <string.h>

bool swvi_stamp_holds(const struct swvi_stamp *stamp, uintptr_t bias, swv_walk *walk)
{
    uint8_t bytes[sizeof stamp->bytes];
    if (!stamp->length)
        return true;
    /* A frame in the module has its build ID at hand. With none, another thread may unload it. */
    const swv_frame *frame;
    for (int index = 0; (frame = swv_walk_frame(walk, index)); index++)
        if (frame->module && frame->module->bias == bias &&
            frame->module->build_id_size == stamp->length)
            return memcmp(frame->module->build_id, stamp->bytes, stamp->length) == 0;
    return stamp->length <= sizeof bytes &&
           swv_walk_read_wild(walk, bytes, bias + stamp->offset, stamp->length) &&
           memcmp(bytes, stamp->bytes, stamp->length) == 0;
}
