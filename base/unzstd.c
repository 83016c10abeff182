#include "base/unzstd.h"

#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_BLOCK = 128 * 1024,
    LONGEST_HUFFMAN_CODE = 11,
    LARGEST_STATE_BITS = 9,
    MOST_SYMBOLS = 53
};

/* The three numbers of a sequence, in the order of their tables. */
enum {
    LITERAL_LENGTH,
    OFFSET,
    MATCH_LENGTH,
    FIELDS
};

struct input {
    const uint8_t *at;
    size_t size;
};

/* A stream that is read from its last bit to its first. Bits before its start read as zeros. */
struct backward {
    struct input bytes;
    int64_t left;
};

/* A table of finite state entropy: a state gives a symbol, and how to find the next state. */
struct states {
    bool is_made;
    unsigned bits;
    struct state {
        uint8_t symbol, bits;
        uint16_t base;
    } all[1 << LARGEST_STATE_BITS];
};

/* After `failed` is set, reading goes on to no effect until a loop looks at it. */
struct decoder {
    bool failed;
    uint8_t *out;
    size_t written, size;
    size_t offsets[3]; /* the most recent first */
    struct states fields[FIELDS], weights;
    unsigned huffman_bits; /* 0 until there is a table */
    struct {
        uint8_t symbol, bits;
    } huffman[1 << LONGEST_HUFFMAN_CODE];
    uint8_t literals[LARGEST_BLOCK];
};

static unsigned highest_bit(uint32_t value)
{
    return 31 - (unsigned)__builtin_clz(value);
}

static struct input split(struct decoder *d, struct input *in, size_t size)
{
    d->failed |= size > in->size;
    struct input front = {in->at, size > in->size ? 0 : size};
    in->at += front.size;
    in->size -= front.size;
    return front;
}

/* Up to 32 bits. Those past the end read as zeros. */
static uint32_t bits_at(struct input in, size_t position, unsigned count)
{
    uint64_t word = 0;
    size_t byte = position / 8;
    if (byte + sizeof word <= in.size)
        memcpy(&word, in.at + byte, sizeof word);
    else if (byte < in.size)
        memcpy(&word, in.at + byte, in.size - byte);
    return (uint32_t)(word >> position % 8 & (((uint64_t)1 << count) - 1));
}

static uint32_t take_bytes(struct decoder *d, struct input *in, unsigned count)
{
    return bits_at(split(d, in, count), 0, 8 * count);
}

/* The highest bit that is set marks the end. */
static struct backward begin_backward(struct decoder *d, struct input in)
{
    bool is_marked = in.size && in.at[in.size - 1];
    d->failed |= !is_marked;
    return (struct backward){
        in, is_marked ? (int64_t)(8 * (in.size - 1) + highest_bit(in.at[in.size - 1])) : 0};
}

static uint32_t peek_back(const struct backward *stream, unsigned count)
{
    if (stream->left >= count)
        return bits_at(stream->bytes, (size_t)stream->left - count, count);
    unsigned left = stream->left > 0 ? (unsigned)stream->left : 0;
    return left ? bits_at(stream->bytes, 0, left) << (count - left) : 0;
}

static uint32_t take_back(struct backward *stream, unsigned count)
{
    uint32_t value = peek_back(stream, count);
    stream->left -= count;
    return value;
}

/* The shares add up to 1 << bits. One of -1 counts as 1, and has its state at the table's end. */
static void make_states(struct states *table, const int16_t *shares, unsigned count, unsigned bits)
{
    unsigned size = 1U << bits, end = size, at = 0, seen[MOST_SYMBOLS];
    for (unsigned symbol = 0; symbol < count; symbol++) {
        seen[symbol] = (unsigned)abs(shares[symbol]);
        if (shares[symbol] < 0)
            table->all[--end].symbol = (uint8_t)symbol;
    }
    for (unsigned symbol = 0; symbol < count; symbol++) {
        for (int i = 0; i < shares[symbol]; i++) {
            table->all[at].symbol = (uint8_t)symbol;
            do
                at = (at + size / 2 + size / 8 + 3) % size;
            while (at >= end);
        }
    }
    for (struct state *state = table->all; state < table->all + size; state++) {
        unsigned rank = seen[state->symbol]++;
        state->bits = (uint8_t)(bits - highest_bit(rank));
        state->base = (uint16_t)((rank << state->bits) - size);
    }
    table->bits = bits;
    table->is_made = true;
}

/* Each share takes as few bits as what is left to share out allows. */
static void read_states(struct decoder *d, struct input *in, struct states *table,
                        unsigned most_bits, unsigned most_symbols)
{
    int16_t shares[MOST_SYMBOLS] = {0};
    unsigned bits = 5 + bits_at(*in, 0, 4), count = 0, left = 1U << bits;
    size_t position = 4;
    for (; bits <= most_bits && left && count < most_symbols; count++) {
        unsigned width = highest_bit(left + 1), short_values = (2U << width) - 2 - left;
        unsigned value = bits_at(*in, position, width);
        position += width;
        if (value >= short_values && bits_at(*in, position++, 1))
            value += (1U << width) - short_values;
        shares[count] = (int16_t)((int)value - 1);
        left -= value ? value - 1 : 1;
        for (unsigned zeros = value == 1 ? 3 : 0; zeros == 3; position += 2)
            count += zeros = bits_at(*in, position, 2);
    }
    split(d, in, (position + 7) / 8);
    d->failed |= left != 0;
    if (!d->failed)
        make_states(table, shares, count, bits);
}

static const struct state *next_state(const struct states *table, const struct state *state,
                                      struct backward *stream)
{
    return &table->all[state ? state->base + take_back(stream, state->bits)
                             : take_back(stream, table->bits)];
}

/* Two states take turns, until one needs more bits than there are. Returns the number. */
static unsigned read_packed_weights(struct decoder *d, struct input in, uint8_t weights[255])
{
    read_states(d, &in, &d->weights, 6, LONGEST_HUFFMAN_CODE + 1);
    struct backward stream = begin_backward(d, in);
    const struct state *states[2] = {next_state(&d->weights, NULL, &stream)};
    states[1] = next_state(&d->weights, NULL, &stream);
    for (unsigned count = 0; count < 255 && !d->failed; count++) {
        weights[count] = states[count % 2]->symbol;
        if (stream.left < 0)
            return count + 1;
        states[count % 2] = next_state(&d->weights, states[count % 2], &stream);
    }
    d->failed = true;
    return 0;
}

/* A symbol of weight w has 2^(w-1) entries. The last one's weight is what completes the table. */
static void read_huffman(struct decoder *d, struct input *in)
{
    uint8_t weights[256] = {0};
    unsigned header = take_bytes(d, in, 1), count = header - 127, total = 0;
    struct input listed = split(d, in, header < 128 ? header : (count + 1) / 2);
    if (header < 128)
        count = read_packed_weights(d, listed, weights);
    for (unsigned i = 0; i < count; i++) {
        if (header >= 128)
            weights[i] = (uint8_t)bits_at(listed, 4 * (size_t)(i ^ 1), 4);
        total += (1U << weights[i]) / 2;
    }
    unsigned bits = highest_bit(total | 1) + 1, rest = (1U << bits) - total;
    d->failed |= !total || bits > LONGEST_HUFFMAN_CODE || rest & (rest - 1);
    if (d->failed)
        return;
    weights[count++] = (uint8_t)(highest_bit(rest) + 1);
    for (unsigned weight = 1, at = 0; weight <= bits; weight++) {
        for (unsigned symbol = 0; symbol < count; symbol++) {
            for (unsigned i = 0; weights[symbol] == weight && i < 1U << (weight - 1); i++) {
                d->huffman[at].symbol = (uint8_t)symbol;
                d->huffman[at++].bits = (uint8_t)(bits + 1 - weight);
            }
        }
    }
    d->huffman_bits = bits;
}

static void read_huffman_streams(struct decoder *d, struct input in, size_t size, size_t streams)
{
    struct input sizes = split(d, &in, 2 * (streams - 1));
    size_t part = (size + streams - 1) / streams, at = 0;
    d->failed |= !d->huffman_bits;
    for (size_t i = 1; i <= streams && !d->failed; i++) {
        struct backward stream =
            begin_backward(d, split(d, &in, i < streams ? take_bytes(d, &sizes, 2) : in.size));
        for (; at < i * part && at < size; at++) {
            uint32_t next = peek_back(&stream, d->huffman_bits);
            d->literals[at] = d->huffman[next].symbol;
            stream.left -= d->huffman[next].bits;
        }
        d->failed |= stream.left != 0;
    }
}

static struct input read_literals(struct decoder *d, struct input *in)
{
    enum {
        RAW,
        REPEATED,
        CODED,
        CODED_AS_BEFORE
    };
    unsigned kind = bits_at(*in, 0, 2), format = bits_at(*in, 2, 2);
    unsigned first = kind < CODED && format % 2 == 0 ? 3 : 4;
    unsigned width = kind >= CODED ? (format ? 6 + 4 * format : 10)
                     : first == 3  ? 5
                                   : 8 + 4 * format;
    size_t size = bits_at(*in, first, width), coded_size = bits_at(*in, first + width, width);
    split(d, in, (first + (kind >= CODED ? 2 : 1) * width) / 8);
    d->failed |= size > LARGEST_BLOCK;
    if (kind == RAW || d->failed)
        return split(d, in, size);
    if (kind == REPEATED) {
        memset(d->literals, (int)take_bytes(d, in, 1), size);
    } else {
        struct input coded = split(d, in, coded_size);
        if (kind == CODED)
            read_huffman(d, &coded);
        read_huffman_streams(d, coded, size, format ? 4 : 1);
    }
    return (struct input){d->literals, size};
}

/* clang-format off */
static const struct field {
    unsigned most_bits, symbols, usual_bits, usual_symbols;
    int16_t usual_shares[MOST_SYMBOLS];
    /* Lower symbols are the length itself. The others are followed by this many bits. */
    unsigned plain_symbols;
    uint8_t extra_bits[21];
} fields[FIELDS] = {
    {9, 36, 6, 36,
     {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1,
      -1, -1, -1, -1},
     16, {1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}},
    {8, 32, 5, 29,
     {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1},
     0, {0}},
    {9, 53, 6, 53,
     {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
      1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1},
     32, {1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}},
};
/* clang-format on */

static void read_field_table(struct decoder *d, struct input *in, unsigned which, unsigned mode)
{
    enum {
        USUAL,
        ONE_SYMBOL,
        LISTED
    };
    const struct field *field = &fields[which];
    struct states *table = &d->fields[which];
    if (mode == USUAL) {
        make_states(table, field->usual_shares, field->usual_symbols, field->usual_bits);
    } else if (mode == ONE_SYMBOL) {
        *table = (struct states){.is_made = true, .all[0].symbol = (uint8_t)take_bytes(d, in, 1)};
        d->failed |= table->all[0].symbol >= field->symbols;
    } else if (mode == LISTED) {
        read_states(d, in, table, field->most_bits, field->symbols);
    }
    d->failed |= !table->is_made;
}

/* Each symbol's range of lengths begins where that of the one before ends. */
static size_t take_length(const struct field *field, unsigned symbol, struct backward *stream)
{
    if (symbol < field->plain_symbols)
        return symbol;
    size_t length = field->plain_symbols;
    for (unsigned i = 0; i < symbol - field->plain_symbols; i++)
        length += (size_t)1 << field->extra_bits[i];
    return length + take_back(stream, field->extra_bits[symbol - field->plain_symbols]);
}

/* Values up to 3 name a recent offset. After no literals, the most recent would make no sense. */
static size_t resolve_offset(struct decoder *d, size_t value, bool has_literals)
{
    size_t *recent = d->offsets, which = value > 3 ? 3 : value - has_literals;
    size_t offset = value > 3 ? value - 3 : which == 3 ? recent[0] - 1 : recent[which];
    memmove(recent + 1, recent, (which < 2 ? which : 2) * sizeof *recent);
    return recent[0] = offset;
}

static bool has_room(struct decoder *d, size_t size)
{
    d->failed |= size > d->size - d->written;
    return !d->failed;
}

static void put(struct decoder *d, struct input bytes)
{
    if (!has_room(d, bytes.size))
        return;
    memcpy(d->out + d->written, bytes.at, bytes.size);
    d->written += bytes.size;
}

static void run_sequences(struct decoder *d, struct backward stream, size_t count,
                          struct input *literals)
{
    const struct state *states[FIELDS];
    for (unsigned i = 0; i < FIELDS; i++)
        states[i] = next_state(&d->fields[i], NULL, &stream);
    while (count-- && !d->failed) {
        unsigned offset_bits = states[OFFSET]->symbol;
        size_t value = ((size_t)1 << offset_bits) + take_back(&stream, offset_bits);
        size_t match =
            3 + take_length(&fields[MATCH_LENGTH], states[MATCH_LENGTH]->symbol, &stream);
        size_t run = take_length(&fields[LITERAL_LENGTH], states[LITERAL_LENGTH]->symbol, &stream);
        size_t offset = resolve_offset(d, value, run);
        put(d, split(d, literals, run));
        d->failed |= !offset || offset > d->written;
        for (size_t end = has_room(d, match) ? d->written + match : 0; d->written < end;
             d->written++)
            d->out[d->written] = d->out[d->written - offset];
        static const unsigned order[] = {LITERAL_LENGTH, MATCH_LENGTH, OFFSET};
        for (unsigned i = 0; count && i < FIELDS; i++)
            states[order[i]] = next_state(&d->fields[order[i]], states[order[i]], &stream);
    }
    d->failed |= stream.left != 0;
}

static void read_compressed_block(struct decoder *d, struct input in)
{
    struct input literals = read_literals(d, &in);
    size_t count = take_bytes(d, &in, 1);
    if (count == 255)
        count = 0x7f00 + take_bytes(d, &in, 2);
    else if (count >= 128)
        count = (count - 128) * 256 + take_bytes(d, &in, 1);
    if (count) {
        unsigned modes = take_bytes(d, &in, 1);
        for (unsigned i = 0; i < FIELDS; i++)
            read_field_table(d, &in, i, modes >> (6 - 2 * i) & 3);
        run_sequences(d, begin_backward(d, in), count, &literals);
    }
    put(d, literals);
}

/* Returns whether it was its frame's last. */
static bool read_block(struct decoder *d, struct input *in)
{
    enum {
        RAW,
        REPEATED,
        COMPRESSED
    };
    uint32_t header = take_bytes(d, in, 3), kind = header >> 1 & 3, size = header >> 3;
    if (kind == RAW) {
        put(d, split(d, in, size));
    } else if (kind == REPEATED && has_room(d, size)) {
        memset(d->out + d->written, (int)take_bytes(d, in, 1), size);
        d->written += size;
    } else if (kind == COMPRESSED) {
        read_compressed_block(d, split(d, in, size));
    } else {
        d->failed = true;
    }
    return header & 1;
}

/* All of the output stays in memory and its size is known, so the header's sizes are of no use. */
static void read_frame(struct decoder *d, struct input *in)
{
    d->failed |= take_bytes(d, in, 4) != 0xfd2fb528;
    unsigned flags = take_bytes(d, in, 1), size_kind = flags >> 6;
    bool has_window = !(flags & 0x20), has_checksum = flags & 4, has_dictionary = flags & 3;
    d->failed |= has_dictionary;
    split(d, in, has_window + (size_kind ? 1U << size_kind : !has_window));
    memcpy(d->offsets, (size_t[]){1, 4, 8}, sizeof d->offsets);
    while (!d->failed && !read_block(d, in))
        continue;
    split(d, in, has_checksum ? 4 : 0);
}

bool swvi_unzstd(void *to, size_t size, const void *from, size_t from_size)
{
    struct decoder *d = calloc(1, sizeof *d);
    if (!d)
        return false;
    d->out = to;
    d->size = size;
    for (struct input in = {from, from_size}; in.size && !d->failed;)
        read_frame(d, &in);
    bool is_sound = !d->failed && d->written == size;
    free(d);
    return is_sound;
}
