#include "hosts/python/machine.h"

#include <emmintrin.h>
#include <string.h>

#include "base/util.h"

/* The loop is so large that it saves all six of the registers that a call preserves. */
#define PUSHED_BYTES (7 * 8)

#define MAX_BEFORE_SUB 64
#define WINDOW 0x10000

static int32_t read_int(const uint8_t *at)
{
    int32_t number;
    memcpy(&number, at, sizeof number);
    return number;
}

/* The place from sp that a `lea r64, [rsp + n]` or `[rbp + n]` gives; else 0. */
static int32_t variable_taken(const uint8_t *at, const struct python_build *build)
{
    unsigned mode = at[2] >> 6, base = at[2] & 7;
    bool from_sp = base == 4 && at[3] == 0x24, from_fp = base == 5 && build->loop_frame.has_pointer;
    if ((at[0] & 0xfb) != 0x48 || at[1] != 0x8d || mode == 0 || mode == 3 || !(from_sp || from_fp))
        return 0;
    const uint8_t *operand = at + 3 + from_sp;
    int64_t place = (mode == 1 ? (int8_t)*operand : (int64_t)read_int(operand)) +
                    (from_fp ? build->loop_frame.size - 16 : 0);
    return place > 0 && place < build->loop_frame.size ? (int32_t)place : 0;
}

static void list_variables(const uint8_t *loop, struct python_build *build)
{
    uint16_t *variables = build->loop_frame.variables;
    size_t count = 0, room = ARRAY_LENGTH(build->loop_frame.variables);
    for (const uint8_t *at = loop; at + 8 <= loop + PROLOGUE_BYTES && count < room; at++) {
        int32_t place = variable_taken(at, build);
        size_t known = 0;
        while (known < count && variables[known] != place)
            known++;
        if (place && known == count)
            variables[count++] = (uint16_t)place;
    }
}

void swvi_python_read_prologue(const uint8_t *loop, struct python_build *build)
{
    const uint8_t *sub = memmem(loop, MAX_BEFORE_SUB, "\x48\x81\xec", 3); /* sub rsp, n */
    int32_t size = sub ? read_int(sub + 3) : 0;
    if (size <= 0 || size >= 4096 || (size + PUSHED_BYTES) % 16)
        return;
    build->loop_frame.size = (uint16_t)(size + PUSHED_BYTES);
    build->loop_frame.has_pointer = memmem(loop, (size_t)(sub - loop), "\x48\x89\xe5", 3);
    list_variables(loop, build);
}

/* A bit for each of the 16 bytes at `at` that equals `byte`. */
static unsigned matches(const uint8_t *at, uint8_t byte)
{
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)byte)));
}

/*
 * mov r32, n: a program that is not position-independent has the file's addresses in its code.
 * This runs as each process starts, and memmem is slow for so short a needle.
 */
static const uint8_t *find_absolute(const uint8_t *at, const uint8_t *end, uintptr_t address)
{
    enum {
        SIZE = 5,
        BLOCK = 16
    };
    for (; end - at >= SIZE; at++) {
        while (end - at >= BLOCK + SIZE &&
               !(matches(at + 1, (uint8_t)address) & matches(at + 2, (uint8_t)(address >> 8))))
            at += BLOCK;
        if ((at[0] & 0xf8) == 0xb8 && (uint32_t)read_int(at + 1) == address)
            return at;
    }
    return NULL;
}

/* lea r64, [rip + n]. The third byte of n changes only every 64 KiB, so memchr can look for it. */
static const uint8_t *find_relative(const uint8_t *at, const uint8_t *end, uintptr_t address)
{
    enum {
        SIZE = 7,
        THIRD = 5
    };
    while (end - at >= SIZE) {
        uintptr_t distance = address - (uintptr_t)(at + SIZE);
        size_t count = distance % WINDOW + 1, left = (size_t)(end - at) - SIZE + 1;
        count = count < left ? count : left;
        const uint8_t *third = memchr(at + THIRD, (uint8_t)(distance / WINDOW), count);
        const uint8_t *lea = third ? third - THIRD : NULL;
        if (lea && lea[1] == 0x8d &&
            (uintptr_t)lea + SIZE + (uintptr_t)read_int(lea + 3) == address)
            return lea;
        at = lea ? lea + 1 : at + count;
    }
    return NULL;
}

const uint8_t *swvi_python_find_use(const uint8_t *at, const uint8_t *end, const void *address,
                                    uintptr_t bias, bool is_fixed)
{
    return is_fixed ? find_absolute(at, end, (uintptr_t)address - bias)
                    : find_relative(at, end, (uintptr_t)address);
}

uintptr_t swvi_python_far_jump(const uint8_t *at)
{
    int32_t distance = read_int(at + 1);
    return at[0] == 0xe9 ? (uintptr_t)at + 5 + (uintptr_t)distance : 0;
}
