/*
 * Calibration runs a script in a private state. The script reaches a C probe in every way that
 * the VM can call, and from each probe we look at the stack.
 */
#ifndef SWV_HOSTS_LUA_PUC_CALIBRATE_H
#define SWV_HOSTS_LUA_PUC_CALIBRATE_H

#include "hosts/lua/puc/objects.h"

/* The physical frames from the probe to where we entered the VM. */
struct observation {
    struct reader reader;
    uintptr_t state;
    int probe, entry; /* their indices */
};

/* How often each place held the value that we are looking for. */
struct votes {
    uint16_t rounds;
    uint16_t held[PLACE_LIMIT];
    bool set_here[PLACE_LIMIT]; /* a register did, while the caller's did not */
};

struct learner {
    const struct swvi_binary *binary;
    struct build build;
    struct votes site_states[MAX_SITES], execute_call, execute_pc;
    bool overflowed;
};

/* The script's proof, whose calls and lines prove.c knows. It takes the probe and a table. */
#define PROOF_CHUNK "=stackweave"
char *swvi_puc_proof_script(void);

/* Whether the reader's layout gives the calls that the proof is known to make. */
bool swvi_puc_prove(const struct observation *seen, uintptr_t probe);

/* Finds the registry, and the layout of `table`, whose five fields include `probe`. */
void swvi_puc_prove_tables(const struct observation *seen, struct build *build, uintptr_t table,
                           uintptr_t probe);

/* Gives the function that holds an address a role, unless it has one. */
void swvi_puc_learn_function(struct learner *learner, uintptr_t address, enum role role);

/* From a probe that Lua code called directly. */
void swvi_puc_learn_interpreter(struct learner *learner, const struct observation *seen);

/* From any probe. The VM's functions on the way that have no role yet get this one. */
void swvi_puc_learn_calls(struct learner *learner, const struct observation *seen, enum role role);

/* From the allocator, while the interpreter's collector is freeing something. */
void swvi_puc_learn_collector(struct learner *learner, const struct observation *seen);

/* Counts the votes. Returns NULL, or what is missing. */
const char *swvi_puc_conclude(struct learner *learner);

#endif
