/*
 * Functions with every shape of frame, which call each other in a seeded order, so that the stack
 * is full of return addresses whose calls are over. Many have calls that never return. It is
 * compiled with no unwind data; with WITH_MAIN it is a program for LLVM's JIT.
 */
#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#define KEPT static __attribute__((noinline))

void shapes_run(void *seed);

static uint64_t state;
static volatile long sink;
static jmp_buf *landing;

KEPT long any(int depth);

static inline unsigned pick(unsigned count)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % count;
}

KEPT __attribute__((noreturn, cold)) void fail(void)
{
    longjmp(*landing, 1);
}

KEPT __attribute__((noreturn)) void fail_after(int depth)
{
    sink = any(depth);
    fail();
}

KEPT __attribute__((cold)) long seldom(int depth)
{
    return any(depth) ^ sink;
}

KEPT long leaf(int depth)
{
    return depth * 3L + sink;
}

KEPT long leaf_with_saves(int depth)
{
    long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink, i = sink;
    long j = sink, k = sink, l = sink;
    for (int round = 0; round <= depth % 2; round++)
        sink = (a++ ^ b-- ^ c++ ^ d-- ^ e++ ^ f-- ^ g++ ^ h-- ^ i++ ^ j-- ^ k++ ^ l--) & sink;
    return a + l;
}

/* Its calls that never return, and its cold parts, lie next to those of the other sizes. */
#define FRAME(words)                                \
    KEPT long frame_##words(int depth)              \
    {                                               \
        volatile long unset[words];                 \
        unset[0] = any(depth);                      \
        if (pick(12) == 0)                          \
            fail();                                 \
        if (pick(12) == 0)                          \
            unset[0] = seldom(depth);               \
        if (pick(12) == 0) {                        \
            sink = seldom(depth);                   \
            fail_after(depth);                      \
        }                                           \
        if (unset[0] == INT64_MIN)                  \
            abort();                                \
        return unset[0] + any(depth - 1) + (words); \
    }
FRAME(1)
FRAME(2)
FRAME(3)
FRAME(5)
FRAME(8)
FRAME(13)
FRAME(40)
FRAME(3000)

KEPT long early_return(int depth)
{
    if (pick(3) == 0)
        return 1;
    long first = any(depth);
    return first * any(depth - 1) + depth;
}

KEPT long with_alloca(int depth)
{
    volatile char *bytes = alloca(16 + pick(200));
    bytes[0] = (char)any(depth);
    return bytes[0];
}

KEPT long realigned(int depth)
{
    _Alignas(64) volatile char bytes[64];
    bytes[0] = (char)any(depth);
    return bytes[0];
}

KEPT long sum(int depth, int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    long total = any(depth);
    while (count--)
        total += va_arg(arguments, long);
    va_end(arguments);
    return total;
}

KEPT long pushes_arguments(int depth)
{
    if (pick(2))
        return sum(depth, 5, sink, sink, sink, sink, sink) + 1;
    return sum(depth, 8, sink, sink, sink, sink, sink, sink, sink, sink) + 2;
}

KEPT long tail_call(int depth)
{
    sink = leaf(depth) & 1;
    return pick(2) ? frame_3(depth) : with_alloca(depth);
}

KEPT long indirect_tail_call(int depth)
{
    static long (*volatile const targets[])(int) = {frame_5, early_return};
    sink = any(depth - 1) & 1;
    return targets[pick(2)](depth);
}

KEPT long interpreter(int depth)
{
    for (long total = 0;; total++) {
        switch (pick(7)) {
        case 0:
            total += leaf(depth);
            break;
        case 1:
            total ^= any(depth - 1);
            break;
        case 2:
            total -= sink;
            break;
        case 3:
            total *= 5;
            break;
        case 4:
            sink = total & 1;
            break;
        default:
            return total;
        }
    }
}

KEPT long never_returns(int depth)
{
    for (;;)
        if (any(depth - 1) == INT64_MIN || pick(2))
            fail_after(depth - 1);
}

KEPT long catches(int depth)
{
    jmp_buf here, *volatile outer = landing;
    landing = &here;
    if (!setjmp(here))
        sink = pick(4) ? any(depth) & 1 : never_returns(depth);
    landing = outer;
    return sink;
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b + (int)(leaf_with_saves(0) & 0);
}

KEPT long through_libc(int depth)
{
    int values[] = {depth, 2, 1};
    qsort(values, 3, sizeof *values, compare);
    return values[0];
}

KEPT long any(int depth)
{
    static long (*const shapes[])(int) = {
        frame_1,     frame_2,          frame_3,     frame_5,
        frame_8,     frame_13,         frame_40,    frame_3000,
        realigned,   early_return,     with_alloca, catches,
        tail_call,   pushes_arguments, catches,     indirect_tail_call,
        interpreter, through_libc};
    if (depth <= 0)
        return pick(2) ? leaf(depth) : leaf_with_saves(depth) & 1;
    return shapes[pick(sizeof shapes / sizeof *shapes)](depth - 1) & 0xff;
}

void shapes_run(void *seed)
{
    state = (uintptr_t)seed;
    for (int round = 0; round < 2000; round++)
        sink = catches(5) & 1;
}

#ifdef WITH_MAIN
#include "tally.h"

int main(int count, char **arguments)
{
    return count != 3 || tally_and_print(shapes_run, (void *)strtoul(arguments[1], NULL, 10),
                                         strtoul(arguments[2], NULL, 10));
}
#endif
