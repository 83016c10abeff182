/* Capturing the stack from a C function that a test's script has called. */
#ifndef SWV_TESTS_HOSTS_LUA_HERE_H
#define SWV_TESTS_HOSTS_LUA_HERE_H

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

/* The innermost frames of each sort, or NULL. They last until the next capture. */
struct here {
    const swv_frame *known; /* to the VM: a C function or a Lua one */
    const swv_frame *lua;
};

static inline struct here capture_here(void)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    struct here here = {.known = swv_stack_next(stack, NULL)};
    while (here.known && !here.known->vm)
        here.known = swv_stack_next(stack, here.known);
    here.lua = here.known;
    while (here.lua && here.lua->kind == SWV_KIND_NATIVE)
        here.lua = swv_stack_next(stack, here.lua);
    return here;
}

#endif
