#include "hosts/python/text.h"

#define REPLACEMENT_CHARACTER 0xfffd

/* The head is followed by the length, the hash, and then bits that say how the text is kept. */
bool swvi_python_read_string(const struct reader *reader, uintptr_t object,
                             struct python_string *string)
{
    const struct python_layout *layout = reader->layout;
    uintptr_t fields = object + layout->header;
    uint8_t bits;
    if (!swv_walk_read_wild(reader->walk, &string->length, fields, sizeof string->length) ||
        !swv_walk_read_wild(reader->walk, &bits, fields + 16 + layout->string.kind_bit / 8, 1))
        return false;
    bits >>= layout->string.kind_bit % 8;
    bool is_compact = bits & 8, is_ascii = bits & 16;
    string->width = bits & 7;
    /* An instance of a subclass keeps its characters apart. */
    string->characters = !is_compact ? read_wild_word(reader, object + layout->string.compact)
                         : is_ascii  ? object + layout->string.ascii
                                     : object + layout->string.compact;
    return (string->width == 1 || string->width == 2 || string->width == 4) &&
           string->length <= INT32_MAX;
}

static size_t encode(uint32_t point, bool is_path, uint8_t bytes[4])
{
    if (is_path && point >= 0xdc80 && point <= 0xdcff) {
        bytes[0] = (uint8_t)point;
        return 1;
    }
    if (!point || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        point = REPLACEMENT_CHARACTER;
    size_t size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        bytes[i] = 0x80 | (point & 0x3f);
    bytes[0] = (uint8_t)(size == 1 ? point : point | 0xff00U >> size);
    return size;
}

static uint32_t point_at(const uint8_t *piece, size_t index, unsigned width)
{
    piece += index * width;
    return width == 1   ? piece[0]
           : width == 2 ? piece[0] | (uint32_t)piece[1] << 8
                        : (uint32_t)int_at(piece, 0);
}

bool swvi_python_copy_string(const struct reader *reader, const struct python_string *string,
                             bool is_path, char *to, size_t size)
{
    uint8_t piece[64], bytes[4];
    const size_t most = sizeof piece / string->width;
    size_t used = 0;
    *to = 0;
    for (size_t done = 0; done < string->length; done += most) {
        size_t count = string->length - done < most ? string->length - done : most;
        if (!swv_walk_read_wild(reader->walk, piece, string->characters + done * string->width,
                                count * string->width))
            return false;
        for (size_t i = 0; i < count; i++) {
            size_t length = encode(point_at(piece, i, string->width), is_path, bytes);
            if (length >= size - used)
                return true;
            for (size_t k = 0; k < length; k++)
                to[used++] = (char)bytes[k];
            to[used] = 0;
        }
    }
    return true;
}
