/*
 * Learns from the probe's stacks what the VM's functions do, and where their frames keep the
 * variables that we need. Those variables' values are known during calibration, so each
 * observation votes for every place that holds the right value.
 */
#ifndef SWV_HOSTS_LUA_PUC_LEARN_H
#define SWV_HOSTS_LUA_PUC_LEARN_H

#include "hosts/binary.h"
#include "hosts/lua/puc/observation.h"

/* How often each place held the value that we are looking for. */
struct votes {
    uint16_t rounds;
    uint16_t places; /* how many the frame has */
    uint16_t held[PLACE_LIMIT];
    bool set_here[PLACE_SLOT]; /* the register held the value here, but not in the caller */
};

struct learner {
    const struct swvi_binary *binary;
    struct build build;
    struct votes site_states[MAX_SITES], execute_call, execute_pc;
    bool overflowed;
};

/* Gives a role to the function that holds an address, unless the function has one. */
void swvi_puc_learn_function(struct learner *learner, uintptr_t address, enum role role);

/* Finds the interpreter: the largest function on the stack of a probe that Lua code called. */
void swvi_puc_learn_interpreter(struct learner *learner, const struct observation *seen);

/*
 * Learns the sites on any probe's stack, and gives `role` to those of the VM's functions on that
 * stack that have no role yet.
 */
void swvi_puc_learn_calls(struct learner *learner, const struct observation *seen, enum role role);

/* Finds the collector, on the stack of our allocator while the collector is freeing a block. */
void swvi_puc_learn_collector(struct learner *learner, const struct observation *seen);

/* Counts the votes. Returns NULL, or the reason to refuse the build. */
const char *swvi_puc_conclude(struct learner *learner);

#endif
