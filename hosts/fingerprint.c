#include "hosts/fingerprint.h"

#include <string.h>

bool swvi_fingerprint_holds(const struct swvi_fingerprint *fingerprint, uintptr_t bias,
                            swv_walk *walk)
{
    uint8_t bytes[sizeof fingerprint->bytes];
    if (!fingerprint->length)
        return true;
    /* A frame in the module has its build ID at hand. With none, another thread may unload it. */
    const swv_frame *frame;
    for (int index = 0; (frame = swv_walk_frame(walk, index)); index++)
        if (frame->module && frame->module->bias == bias &&
            frame->module->build_id_size == fingerprint->length)
            return memcmp(frame->module->build_id, fingerprint->bytes, fingerprint->length) == 0;
    return fingerprint->length <= sizeof bytes &&
           swv_walk_read_wild(walk, bytes, bias + fingerprint->offset, fingerprint->length) &&
           memcmp(bytes, fingerprint->bytes, fingerprint->length) == 0;
}
