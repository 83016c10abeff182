/* Reading V8's compressed tables from front to back. Signal-safe. */
#ifndef SWV_HOSTS_V8_STREAM_H
#define SWV_HOSTS_V8_STREAM_H

#include "base/util.h"
#include "hosts/v8/heap.h"

#define V8_STREAM_PIECE 128

/* No table is read beyond this, which bounds the time that any one takes. */
#define V8_LONGEST_STREAM (4U << 20)

struct v8_stream {
    const struct v8_heap *heap;
    struct v8_array bytes;
    uint32_t at;          /* may be moved forward */
    uint32_t first, last; /* the bytes that the piece holds are from `first` up to `last` */
    bool failed;          /* then every byte is 0 */
    uint8_t piece[V8_STREAM_PIECE];
};

static inline void v8_stream_begin(struct v8_stream *stream, const struct v8_heap *heap,
                                   struct v8_array bytes, uint32_t at)
{
    stream->heap = heap;
    stream->bytes = bytes;
    stream->at = at;
    stream->first = stream->last = 0;
    stream->failed = !bytes.data;
}

static inline bool v8_stream_has_more(const struct v8_stream *stream)
{
    return !stream->failed && stream->at < stream->bytes.length;
}

bool swvi_v8_stream_fill(struct v8_stream *stream);

static inline uint8_t v8_stream_byte(struct v8_stream *stream)
{
    if (UNLIKELY(stream->at >= stream->last) && !swvi_v8_stream_fill(stream))
        return 0;
    return stream->piece[stream->at++ - stream->first];
}

/* A number has seven bits in each byte, the lowest first. The top bit says that more follow. */
static inline uint64_t v8_stream_number(struct v8_stream *stream)
{
    uint64_t number = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = v8_stream_byte(stream);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return number;
}

#endif
