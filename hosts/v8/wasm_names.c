#include "hosts/v8/wasm_names.h"

#include <string.h>

#include "base/util.h"

#define HEADER_BYTES 8
#define MAX_SECTIONS 256
#define MAX_ENTRIES 200000

/* How much of a module goes into a definition: this many pieces, evenly spread. */
#define PIECES 8
#define PIECE_BYTES 32

enum {
    CUSTOM_SECTION = 0,
    EXPORT_SECTION = 7,
    FUNCTION_NAMES = 1, /* a part of the custom section "name" */
    FUNCTION_EXPORT = 0
};

/* These take from the front of a span. After a failure it is empty, and they give 0 or nothing. */

static uint32_t take_number(const struct v8_heap *heap, struct v8_span *from)
{
    uint8_t bytes[5];
    size_t size = from->size < sizeof bytes ? from->size : sizeof bytes;
    uint32_t number = 0;
    if (!size || !v8_read(heap, bytes, from->start, size))
        size = 0;
    for (size_t i = 0; i < size; i++) {
        number |= (bytes[i] & 0x7fU) << 7 * i;
        if (bytes[i] < 0x80) {
            *from = (struct v8_span){from->start + i + 1, from->size - i - 1};
            return number;
        }
    }
    from->size = 0;
    return 0;
}

/* A length, and that many bytes. */
static struct v8_span take_span(const struct v8_heap *heap, struct v8_span *from)
{
    uint32_t size = take_number(heap, from);
    struct v8_span taken = {from->start, size <= from->size ? size : 0};
    *from = (struct v8_span){from->start + size, size <= from->size ? from->size - size : 0};
    return taken;
}

/* Sections, and the parts of the section of names, are each a number and a span. */
static struct v8_span take_section(const struct v8_heap *heap, struct v8_span *from, uint32_t id)
{
    for (int i = 0; from->size && i < MAX_SECTIONS; i++) {
        uint32_t found = take_number(heap, from);
        struct v8_span section = take_span(heap, from);
        if (found == id)
            return section;
    }
    return *from = (struct v8_span){0};
}

static struct v8_span find_function_names(const struct v8_heap *heap, struct v8_span sections)
{
    char text[4];
    for (int i = 0; sections.size && i < MAX_SECTIONS; i++) {
        struct v8_span section = take_section(heap, &sections, CUSTOM_SECTION);
        struct v8_span title = take_span(heap, &section);
        if (title.size == sizeof text && v8_read(heap, text, title.start, sizeof text) &&
            memcmp(text, "name", sizeof text) == 0)
            return take_section(heap, &section, FUNCTION_NAMES);
    }
    return (struct v8_span){0};
}

bool swvi_v8_wasm_name(const struct v8_heap *heap, struct v8_span module, uint32_t function,
                       struct v8_span *name)
{
    if (module.size < HEADER_BYTES)
        return false;
    struct v8_span sections = {module.start + HEADER_BYTES, module.size - HEADER_BYTES};
    struct v8_span names = find_function_names(heap, sections);
    take_number(heap, &names);
    for (int i = 0; names.size && i < MAX_ENTRIES; i++) {
        uint32_t named = take_number(heap, &names);
        *name = take_span(heap, &names);
        if (named == function && name->size)
            return true;
    }
    struct v8_span exports = take_section(heap, &sections, EXPORT_SECTION);
    take_number(heap, &exports);
    for (int i = 0; exports.size && i < MAX_ENTRIES; i++) {
        *name = take_span(heap, &exports);
        uint32_t kind = take_number(heap, &exports);
        if (take_number(heap, &exports) == function && kind == FUNCTION_EXPORT && name->size)
            return true;
    }
    return false;
}

const char *swvi_v8_wasm_number(int32_t function, char text[V8_WASM_NUMBER_BYTES])
{
    static const char prefix[] = "wasm-function[";
    char *end = text + sizeof prefix - 1;
    uint32_t power = 1;
    memcpy(text, prefix, sizeof prefix);
    while ((uint32_t)function / power >= 10)
        power *= 10;
    for (; power; power /= 10)
        *end++ = (char)('0' + (uint32_t)function / power % 10);
    memcpy(end, "]", 2);
    return text;
}

/* A module may have many megabytes, which a handler cannot read. */
uint64_t swvi_v8_wasm_definition(const struct v8_heap *heap, struct v8_span module,
                                 uint32_t function)
{
    uint64_t digest = swvi_hash(module.size, function);
    uint8_t piece[PIECE_BYTES];
    size_t size = module.size < sizeof piece ? module.size : sizeof piece;
    for (size_t i = 0; i < PIECES; i++)
        if (v8_read(heap, piece, module.start + (module.size - size) * i / (PIECES - 1), size))
            digest = swvi_hash_bytes(digest, piece, size);
    return digest;
}
