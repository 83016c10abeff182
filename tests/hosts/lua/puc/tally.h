/* Stacks as text for the scripts, whose side is scripts/stacks.lua. */
#ifndef SWV_TESTS_HOSTS_LUA_PUC_TALLY_H
#define SWV_TESTS_HOSTS_LUA_PUC_TALLY_H

#include <stackweave/capture.h>

/* A heading, then every frame's fields, innermost first. To be freed. */
char *describe_stack(const swv_stack *stack);

/* Counts a stack. Signal-safe, for one thread. */
void tally_add(const swv_stack *stack);

/* A line for each distinct stack: its count, its state and its frames. To be freed. */
char *tally_take(void);

#endif
