#include "profile/export/sink.h"

#include <errno.h>

void swvi_sink_write(struct sink *sink, const void *bytes, size_t size)
{
    if (sink->error || !size)
        return;
    errno = 0;
    if (fwrite(bytes, 1, size, sink->stream) != size)
        sink->error = errno ? -errno : -EIO;
}
