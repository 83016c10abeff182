#include "hosts/python/machine.h"

#include <string.h>

/* The loop is so large that it saves all six of the registers that a call preserves. */
#define PUSHED_BYTES (7 * 8)

#define WINDOW 0x10000

static int32_t read_int(const uint8_t *at)
{
    int32_t number;
    memcpy(&number, at, sizeof number);
    return number;
}

void swvi_python_read_prologue(const uint8_t *loop, struct python_build *build)
{
    const uint8_t *sub = memmem(loop, PROLOGUE_BYTES - 4, "\x48\x81\xec", 3); /* sub rsp, n */
    int32_t size = sub ? read_int(sub + 3) : 0;
    if (size <= 0 || size >= 4096 || (size + PUSHED_BYTES) % 16)
        return;
    build->loop_frame.size = (uint16_t)(size + PUSHED_BYTES);
    build->loop_frame.has_pointer = memmem(loop, (size_t)(sub - loop), "\x48\x89\xe5", 3);
}

/* mov r32, n: a program that is not position-independent has the file's addresses in its code. */
static const uint8_t *find_absolute(const uint8_t *at, const uint8_t *end, uintptr_t address)
{
    uint32_t number = (uint32_t)address;
    for (at++; at < end && (at = memmem(at, (size_t)(end - at), &number, sizeof number)); at++)
        if ((at[-1] & 0xf8) == 0xb8)
            return at - 1;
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
