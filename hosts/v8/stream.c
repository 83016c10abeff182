#include "hosts/v8/stream.h"

bool swvi_v8_stream_fill(struct v8_stream *stream)
{
    uint32_t size = stream->bytes.length - stream->at;
    if (size > sizeof stream->piece)
        size = sizeof stream->piece;
    stream->failed = !v8_stream_has_more(stream) || stream->at >= V8_LONGEST_STREAM ||
                     !v8_read(stream->heap, stream->piece, stream->bytes.data + stream->at, size);
    stream->first = stream->at;
    stream->last = stream->failed ? 0 : stream->at + size;
    return !stream->failed;
}
