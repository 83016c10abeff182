#include "hosts/stamp.h"

#include <string.h>

bool swvi_stamp_holds(const struct swvi_stamp *stamp, uintptr_t bias, swv_walk *walk)
{
    uint8_t bytes[sizeof stamp->bytes];
    if (!stamp->length)
        return true;
    return stamp->length <= sizeof bytes &&
           swv_walk_read(walk, bytes, bias + stamp->offset, stamp->length) &&
           memcmp(bytes, stamp->bytes, stamp->length) == 0;
}
