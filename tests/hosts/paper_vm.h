/* A VM that is known by a data symbol, and whose file says all that a host needs. */
#ifndef SWV_TESTS_HOSTS_PAPER_VM_H
#define SWV_TESTS_HOSTS_PAPER_VM_H

#include <stdint.h>

#define PAPER_VERSION 7

/* Loading the library makes this file. */
#define PAPER_LOADED "paper-was-loaded"

struct paper_facts {
    uint32_t version;
    char script[16];
};

extern const struct paper_facts paper_facts;

/* The interpreter: it calls `callee` on behalf of its one script. */
void paper_run(void (*callee)(void));

#endif
