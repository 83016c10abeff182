/*
 * The calls that are under way, as single-stepping shows them. V8 moves return addresses between
 * slots and registers, replaces them and drops them, so each is followed for as long as it exists.
 */
#ifndef SWV_TESTS_HOSTS_V8_SHADOW_H
#define SWV_TESTS_HOSTS_V8_SHADOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#define SHADOW_DEPTH 256

struct shadow {
    size_t depth;
    struct shadow_call {
        const uintptr_t *slot;
        uintptr_t return_address;
        bool was_popped;   /* so a register that holds the address is no leftover */
        bool is_off_stack; /* only a register has it now */
    } calls[SHADOW_DEPTH]; /* the outermost first */
};

/* Call it at every step. */
void shadow_step(struct shadow *shadow, const ucontext_t *context);

#endif
