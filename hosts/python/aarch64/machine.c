#include "hosts/python/machine.h"

#include <string.h>

/* The compiler may put other instructions between the two halves of an address. */
#define MAX_BETWEEN 8

static uint32_t read_instruction(const uint8_t *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* No return address lies at a fixed place beside the loop's frame, so its size is of no use. */
void swvi_python_read_prologue(const uint8_t *loop, struct python_build *build)
{
    (void)loop, (void)build;
}

/* Whether this is an adrp of the page into the register. */
static bool loads_page(const uint8_t *at, unsigned reg, uintptr_t page)
{
    uint32_t word = read_instruction(at);
    int32_t pages = (int32_t)((word >> 5 << 2 | (word >> 29 & 3)) << 11) >> 11;
    return (word & 0x9f00001f) == (0x90000000 | reg) &&
           ((uintptr_t)at & ~(uintptr_t)0xfff) + (uintptr_t)pages * 0x1000 == page;
}

const uint8_t *swvi_python_find_use(const uint8_t *at, const uint8_t *end, const void *address,
                                    uintptr_t bias, bool is_fixed)
{
    (void)bias, (void)is_fixed;
    uintptr_t low = (uintptr_t)address & 0xfff;
    const uint8_t *start = at + (-(uintptr_t)at & 3);
    for (at = start; end - at >= 4; at += 4) {
        uint32_t word = read_instruction(at);
        if ((word & 0xfffffc00) != (0x91000000 | low << 10)) /* add */
            continue;
        for (ptrdiff_t back = 4; back <= 4 * (ptrdiff_t)MAX_BETWEEN && back <= at - start;
             back += 4)
            if (loads_page(at - back, word >> 5 & 31, (uintptr_t)address - low))
                return at;
    }
    return NULL;
}

uintptr_t swvi_python_far_jump(const uint8_t *at)
{
    uint32_t word = read_instruction(at);
    bool is_jump = (uintptr_t)at % 4 == 0 && word >> 26 == 0x05; /* b */
    return is_jump ? (uintptr_t)at + (uintptr_t)((int32_t)(word << 6) >> 4) : 0;
}
