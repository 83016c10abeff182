/* A stream that remembers its first error, so that an exporter need not check each write. */
#ifndef SWV_PROFILE_EXPORT_SINK_H
#define SWV_PROFILE_EXPORT_SINK_H

#include <stdio.h>

struct sink {
    FILE *stream;
    int error; /* of the first write that failed; later ones do nothing */
};

void swvi_sink_write(struct sink *sink, const void *bytes, size_t size);

#endif
