/* Single-steps a call, and counts how the walk at each instruction compares with a shadow stack. */
#ifndef SWV_TESTS_NATIVE_DERIVE_TALLY_H
#define SWV_TESTS_NATIVE_DERIVE_TALLY_H

#include <stdbool.h>
#include <stddef.h>

/* Each step is counted in one of the middle four, and only if undescribed code is on its stack. */
struct tally {
    size_t steps;
    size_t exact;
    size_t cut;       /* right as far as it goes, and marked as ended early */
    size_t skipped;   /* all frames are true, but one of generated code is missing */
    size_t wrong;     /* a frame is not on the shadow stack, or a module's is missing */
    size_t addresses; /* the number of different pcs */
};

struct stepping {
    size_t limit;          /* of counted steps; the rest of the call runs freely */
    bool checks_registers; /* a caller with a wrong CFA or callee-saved register is wrong too */
    bool checks_cache;     /* and so is a stack that an uncached capture does not repeat */
};

/* Describes the first few wrong stacks on standard error. */
struct tally tally_steps(void (*body)(void *), void *user, struct stepping stepping);

/* Loads the decoder, and prints the tally's numbers in one line. Returns an exit status. */
int tally_and_print(void (*body)(void *), void *user, size_t limit);

#endif
