/*
 * The bits of a Lua function's swv_evidence. Each VM's walk sets them from a prototype, and
 * expectation.c works them out from a script's text. These are inline because the first is in the
 * core, and the second in the full library. Signal-safe.
 *
 * The shape is a digest, and has to be equal. Words and numbers each set some bits of a Bloom
 * filter, so their order and their repeats do not matter. That leaves a compiler free to merge,
 * fold or drop things, and the text can say which of them it may have dropped.
 */
#ifndef SWV_HOSTS_LUA_EVIDENCE_H
#define SWV_HOSTS_LUA_EVIDENCE_H

#include <string.h>

#include <stackweave/capture.h>

#include "base/util.h"

/* Only this many bytes of a word count. */
#define SWVI_WORD_BYTES 40

/*
 * The most instructions and constants that a walk looks at. A function that has more is
 * taken to hold every word and number.
 */
#define SWVI_EVIDENCE_ITEMS 8192

struct swvi_shape {
    uint32_t last_line;
    uint32_t parameters; /* with `self`, and without `...` */
    uint32_t children;   /* the functions that are defined directly inside it */
    bool is_vararg;
};

/* The first 32 bits hold the shape, the next 32 the numbers, and the other 128 the words. */
enum {
    EVIDENCE_FIRST_NUMBER_BIT = 32,
    EVIDENCE_NUMBER_BITS = 32,
    EVIDENCE_FIRST_WORD_BIT = 64,
    EVIDENCE_WORD_BITS = 128
};

/* Four bits make it least likely that one word goes unnoticed among up to twenty or so. */
static inline void swvi_evidence_set_bits(swv_evidence *evidence, unsigned first, unsigned count,
                                          uint64_t hash)
{
    hash = swvi_hash(0, hash);
    for (int i = 0; i < 4; i++, hash >>= 16) {
        unsigned bit = first + (unsigned)(hash % count);
        evidence->bits[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

static inline void swvi_evidence_add_shape(swv_evidence *evidence, struct swvi_shape shape)
{
    uint64_t hash = swvi_hash(0, (uint64_t)shape.last_line << 32 | shape.children);
    /* One bit is always set, so that no text accounts for a frame that has no evidence. */
    evidence->bits[0] |= (uint32_t)swvi_hash(hash, shape.parameters << 1 | shape.is_vararg) | 1;
}

/*
 * The name of an upvalue, a global or a field, or a string. The names of locals do not count: they
 * are no part of a frame's definition, under which its evidence is remembered.
 */
static inline void swvi_evidence_add_word(swv_evidence *evidence, const char *text, size_t length)
{
    /* From 5.2, compilers reach globals through this upvalue. */
    if (length == 4 && memcmp(text, "_ENV", 4) == 0)
        return;
    swvi_evidence_set_bits(
        evidence, EVIDENCE_FIRST_WORD_BIT, EVIDENCE_WORD_BITS,
        swvi_hash_bytes(0, text, length < SWVI_WORD_BYTES ? length : SWVI_WORD_BYTES));
}

/*
 * An operation, which counts as a word. These stand for themselves: + - * / % ^ & | ~ # = <
 * The others are `.` for .., `\` for //, `{` for <<, `}` for >>, `[` for <=, `t` for true and `f`
 * for false. A comparison stands for its opposite too. A space adds nothing.
 */
static inline void swvi_evidence_add_operation(swv_evidence *evidence, char operation)
{
    if (operation != ' ')
        swvi_evidence_set_bits(evidence, EVIDENCE_FIRST_WORD_BIT, EVIDENCE_WORD_BITS,
                               swvi_hash(1, (uint8_t)operation));
}

/* Its sign does not count. */
static inline void swvi_evidence_add_number(swv_evidence *evidence, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits &= UINT64_MAX >> 1;
    /* LuaJIT makes up constants from 2^52 on, to fill tables. */
    if (bits < (uint64_t)(1023 + 52) << 52)
        swvi_evidence_set_bits(evidence, EVIDENCE_FIRST_NUMBER_BIT, EVIDENCE_NUMBER_BITS,
                               swvi_hash(0, bits));
}

static inline void swvi_evidence_add_all_numbers(swv_evidence *evidence)
{
    evidence->bits[0] |= UINT64_MAX << EVIDENCE_FIRST_NUMBER_BIT;
}

static inline void swvi_evidence_add_all(swv_evidence *evidence)
{
    swvi_evidence_add_all_numbers(evidence);
    evidence->bits[1] = evidence->bits[2] = UINT64_MAX;
}

#endif
