#include "hosts/lua/evidence.h"

#include <string.h>

#include "base/util.h"

/* The first 32 bits hold the shape, the next 32 the numbers, and the other 128 the words. */
enum {
    FIRST_NUMBER_BIT = 32,
    NUMBER_BITS = 32,
    FIRST_WORD_BIT = 64,
    WORD_BITS = 128
};

/* Four bits make it least likely that one word goes unnoticed among up to twenty or so. */
static void set_bits(swv_evidence *evidence, unsigned first, unsigned count, uint64_t hash)
{
    hash = swvi_hash(0, hash);
    for (int i = 0; i < 4; i++, hash >>= 16) {
        unsigned bit = first + (unsigned)(hash % count);
        evidence->bits[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

void swvi_evidence_add_shape(swv_evidence *evidence, struct swvi_shape shape)
{
    uint64_t hash = swvi_hash(0, (uint64_t)shape.last_line << 32 | shape.children);
    /* One bit is always set, so that no text accounts for a frame that has no evidence. */
    evidence->bits[0] |= (uint32_t)swvi_hash(hash, shape.parameters << 1 | shape.is_vararg) | 1;
}

void swvi_evidence_add_word(swv_evidence *evidence, const char *text, size_t length)
{
    /* From 5.2, compilers reach globals through this upvalue. */
    if (length == 4 && memcmp(text, "_ENV", 4) == 0)
        return;
    set_bits(evidence, FIRST_WORD_BIT, WORD_BITS,
             swvi_hash_bytes(0, text, length < SWVI_WORD_BYTES ? length : SWVI_WORD_BYTES));
}

void swvi_evidence_add_operation(swv_evidence *evidence, char operation)
{
    if (operation != ' ')
        set_bits(evidence, FIRST_WORD_BIT, WORD_BITS, swvi_hash(1, (uint8_t)operation));
}

void swvi_evidence_add_number(swv_evidence *evidence, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits &= UINT64_MAX >> 1;
    /* LuaJIT makes up constants from 2^52 on, to fill tables. */
    if (bits < (uint64_t)(1023 + 52) << 52)
        set_bits(evidence, FIRST_NUMBER_BIT, NUMBER_BITS, swvi_hash(0, bits));
}

void swvi_evidence_add_all_numbers(swv_evidence *evidence)
{
    evidence->bits[0] |= UINT64_MAX << FIRST_NUMBER_BIT;
}

void swvi_evidence_add_all(swv_evidence *evidence)
{
    swvi_evidence_add_all_numbers(evidence);
    evidence->bits[1] = evidence->bits[2] = UINT64_MAX;
}
