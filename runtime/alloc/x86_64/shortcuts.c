/*
 * A hook costs its branches, and hardly anything else. One that is written in C has two: its test,
 * and a jump through a pointer. A stub's test is itself the jump to the allocator, which halves the
 * cost, but the target must be written into the code.
 */
#include <string.h>
#include <sys/mman.h>

#include "base/recovery.h"
#include "runtime/alloc/parts.h"

#define STUBS_BYTES 4096

#pragma GCC visibility push(hidden)
extern char swvi_malloc_stub[], swvi_malloc_passes[], swvi_malloc_stops[];
extern char swvi_free_stub[], swvi_free_passes[], swvi_free_stops[];
#pragma GCC visibility pop

static bool aim(char *end_of_jump, void (*target)(void))
{
    intptr_t distance = (intptr_t)target - (intptr_t)end_of_jump;
    int32_t operand = (int32_t)distance;
    memcpy((void *)((uintptr_t)end_of_jump - sizeof operand), &operand, sizeof operand);
    return target && operand == distance;
}

/* A seccomp filter may kill for making memory executable. Any other refusal leaves the hooks. */
void swvi_take_shortcuts(struct swvi_redirection *of_malloc, struct swvi_redirection *of_free)
{
    if (swvi_thread_is_filtered() ||
        mprotect(swvi_malloc_stub, STUBS_BYTES, PROT_READ | PROT_WRITE) < 0)
        return;
    bool is_in_reach =
        aim(swvi_malloc_passes, of_malloc->function) && aim(swvi_malloc_stops, of_malloc->hook) &&
        aim(swvi_free_passes, of_free->function) && aim(swvi_free_stops, of_free->hook);
    if (mprotect(swvi_malloc_stub, STUBS_BYTES, PROT_READ | PROT_EXEC) < 0 || !is_in_reach)
        return;
    of_malloc->hook = (void (*)(void))(uintptr_t)swvi_malloc_stub;
    of_free->hook = (void (*)(void))(uintptr_t)swvi_free_stub;
}
