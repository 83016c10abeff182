#include "base/inflate.h"

#include <string.h>

enum {
    LONGEST_CODE = 15,
    QUICK_BITS = 8,
    END_OF_BLOCK = 256,
    LITERAL_SYMBOLS = 288,
    DISTANCE_SYMBOLS = 32,
    LENGTH_CODE_SYMBOLS = 19
};

/* Input past the end reads as zeros and sets `failed`, which stays set. */
struct stream {
    const uint8_t *in, *in_end;
    uint64_t bits;
    unsigned bit_count;
    uint8_t *out;
    size_t written, size;
    bool failed;
};

/* A canonical Huffman code: symbols of one length have consecutive codes. */
struct code {
    uint16_t counts[LONGEST_CODE + 1]; /* of symbols, by length */
    uint16_t symbols[LITERAL_SYMBOLS]; /* in the order of their codes */
    uint16_t quick[1 << QUICK_BITS];   /* by the next bits: symbol << 4 | length, or 0 if longer */
};

static unsigned peek(struct stream *s, unsigned count)
{
    for (; s->bit_count < count && s->in < s->in_end; s->bit_count += 8)
        s->bits |= (uint64_t)*s->in++ << s->bit_count;
    return (unsigned)s->bits & ((1U << count) - 1);
}

static unsigned take(struct stream *s, unsigned count)
{
    unsigned value = peek(s, count);
    s->failed |= count > s->bit_count;
    s->bit_count -= count < s->bit_count ? count : s->bit_count;
    s->bits >>= count;
    return value;
}

/* Codes are sent with their highest bit first, and all else with its lowest. */
static unsigned reversed(unsigned value, unsigned length)
{
    unsigned result = 0;
    for (; length--; value >>= 1)
        result = result << 1 | (value & 1);
    return result;
}

static void make_code(struct stream *s, struct code *code, const uint8_t *lengths, unsigned count)
{
    memset(code, 0, sizeof *code);
    for (unsigned length = 1, next = 0, listed = 0; length <= LONGEST_CODE; length++, next *= 2) {
        for (unsigned symbol = 0; symbol < count; symbol++) {
            if (lengths[symbol] != length)
                continue;
            s->failed |= next >> length != 0;
            code->counts[length]++;
            code->symbols[listed++] = (uint16_t)symbol;
            for (unsigned bits = reversed(next++, length);
                 length <= QUICK_BITS && bits < ARRAY_LENGTH(code->quick); bits += 1U << length)
                code->quick[bits] = (uint16_t)(symbol << 4 | length);
        }
    }
}

static unsigned take_symbol(struct stream *s, const struct code *code)
{
    unsigned quick = code->quick[peek(s, QUICK_BITS)];
    if (quick) {
        take(s, quick & 15);
        return quick >> 4;
    }
    /* `rank` is the place of the bits so far among the codes of their length, and longer ones. */
    for (unsigned length = 1, rank = 0, shorter = 0; length <= LONGEST_CODE; length++) {
        rank = 2 * rank + take(s, 1);
        if (rank < code->counts[length])
            return code->symbols[shorter + rank];
        rank -= code->counts[length];
        shorter += code->counts[length];
    }
    s->failed = true;
    return 0;
}

static void put(struct stream *s, unsigned byte)
{
    if (s->written == s->size)
        s->failed = true;
    else
        s->out[s->written++] = (uint8_t)byte;
}

/*
 * Lengths and distances are written like floating-point numbers. The symbol has the exponent and
 * the first `precision` bits of the fraction, and the other bits follow.
 */
static size_t take_number(struct stream *s, unsigned symbol, unsigned precision)
{
    unsigned one = 1U << precision;
    if (symbol < one)
        return symbol;
    unsigned extra = symbol / one - 1;
    return ((size_t)(one + symbol % one) << extra) + take(s, extra);
}

static void copy_match(struct stream *s, unsigned length_symbol, const struct code *distances)
{
    size_t length = length_symbol == 28 ? 258 : 3 + take_number(s, length_symbol, 2);
    unsigned distance_symbol = take_symbol(s, distances);
    size_t distance = 1 + take_number(s, distance_symbol, 1);
    s->failed |= length_symbol > 28 || distance_symbol > 29 || distance > s->written;
    while (length-- && !s->failed)
        put(s, s->out[s->written - distance]);
}

static void read_coded_block(struct stream *s, const uint8_t *lengths, unsigned literal_count,
                             unsigned distance_count)
{
    struct code literals, distances;
    make_code(s, &literals, lengths, literal_count);
    make_code(s, &distances, lengths + literal_count, distance_count);
    for (unsigned symbol; !s->failed && (symbol = take_symbol(s, &literals)) != END_OF_BLOCK;) {
        if (symbol < END_OF_BLOCK)
            put(s, symbol);
        else
            copy_match(s, symbol - END_OF_BLOCK - 1, &distances);
    }
}

static void read_stored_block(struct stream *s)
{
    take(s, s->bit_count % 8);
    unsigned length = take(s, 16), complement = take(s, 16);
    s->failed |= (length ^ complement) != 0xffff;
    while (length-- && !s->failed)
        put(s, take(s, 8));
}

static void read_fixed_block(struct stream *s)
{
    uint8_t lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
    memset(lengths, 8, LITERAL_SYMBOLS);
    memset(lengths + 144, 9, 256 - 144);
    memset(lengths + 256, 7, 280 - 256);
    memset(lengths + LITERAL_SYMBOLS, 5, DISTANCE_SYMBOLS);
    read_coded_block(s, lengths, LITERAL_SYMBOLS, DISTANCE_SYMBOLS);
}

/* The lengths of a block's two codes are themselves sent in a code, with symbols for runs. */
static void read_lengths(struct stream *s, uint8_t *lengths, unsigned count)
{
    static const uint8_t order[LENGTH_CODE_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                       11, 4,  12, 3, 13, 2, 14, 1, 15};
    uint8_t own_lengths[LENGTH_CODE_SYMBOLS] = {0};
    for (unsigned i = 0, sent = 4 + take(s, 4); i < sent; i++)
        own_lengths[order[i]] = (uint8_t)take(s, 3);
    struct code code;
    make_code(s, &code, own_lengths, LENGTH_CODE_SYMBOLS);
    for (unsigned at = 0; at < count && !s->failed;) {
        unsigned symbol = take_symbol(s, &code);
        unsigned run = symbol < 16    ? 1
                       : symbol == 16 ? 3 + take(s, 2)
                       : symbol == 17 ? 3 + take(s, 3)
                                      : 11 + take(s, 7);
        s->failed |= run > count - at || (symbol == 16 && !at);
        if (!s->failed)
            memset(lengths + at,
                   symbol < 16    ? (int)symbol
                   : symbol == 16 ? lengths[at - 1]
                                  : 0,
                   run);
        at += run;
    }
}

static void read_dynamic_block(struct stream *s)
{
    uint8_t lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS] = {0};
    unsigned literal_count = 257 + take(s, 5), distance_count = 1 + take(s, 5);
    read_lengths(s, lengths, literal_count + distance_count);
    read_coded_block(s, lengths, literal_count, distance_count);
}

static uint32_t adler32(const uint8_t *bytes, size_t size)
{
    const uint32_t modulus = 65521;
    uint64_t sum = 1, sums = 0;
    for (size_t at = 0; at < size; sum %= modulus, sums %= modulus)
        for (size_t end = size - at > 65536 ? at + 65536 : size; at < end; at++)
            sums += sum += bytes[at];
    return (uint32_t)(sums << 16 | sum);
}

bool swvi_inflate(void *to, size_t size, const void *from, size_t from_size)
{
    struct stream s = {.in = from, .out = to, .size = size};
    s.in_end = s.in + from_size;
    unsigned method = take(&s, 8), flags = take(&s, 8);
    bool needs_dictionary = flags & 0x20;
    s.failed |= (method & 15) != 8 || (method << 8 | flags) % 31 || needs_dictionary;
    for (bool is_last = false; !is_last && !s.failed;) {
        is_last = take(&s, 1);
        unsigned kind = take(&s, 2);
        if (kind == 0)
            read_stored_block(&s);
        else if (kind == 1)
            read_fixed_block(&s);
        else if (kind == 2)
            read_dynamic_block(&s);
        else
            s.failed = true;
    }
    take(&s, s.bit_count % 8);
    uint32_t checksum = 0;
    for (int i = 0; i < 4; i++)
        checksum = checksum << 8 | take(&s, 8);
    return !s.failed && s.written == size && checksum == adler32(to, size);
}
