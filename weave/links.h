/*
 * How swv_stack_next gets from a stack to its frames. Each link is stored just before its public
 * struct, not after: the public structs may grow, and the copy of the library that iterates may be
 * of another version than the one that captured.
 */
#ifndef SWV_WEAVE_LINKS_H
#define SWV_WEAVE_LINKS_H

#include <stackweave/capture.h>

struct node {
    struct node *next;
    swv_frame frame;
};

struct header {
    struct node *first;
    swv_stack stack;
};

static inline const struct node *swvi_first_node(const swv_stack *stack)
{
    return ((struct node *const *)stack)[-1];
}

#endif
