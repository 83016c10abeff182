/*
 * One owner a process. The agent, a statically linked core and the Lua module are separate copies
 * of this code, which symbol interposition does not join. They find each other by an ELF note, and
 * each service is run by the first copy to claim it: the others forward its calls.
 */
#ifndef SWV_BASE_COPIES_H
#define SWV_BASE_COPIES_H

#include <stddef.h>

/* Copies of different versions meet here, so these numbers never change. */
enum swvi_service {
    SWVI_SERVICE_STACKS = 0, /* the registry, the walk and the weaver */
    SWVI_SERVICE_SAMPLER = 1,
    SWVI_SERVICE_CRASH = 2,
    SWVI_SERVICE_LIBGCC = 3, /* a list of frames that a host has linked in */
    SWVI_SERVICE_LIMIT = 16
};

/* Constructors claim at this priority, ahead of the constructors of a host that links us. */
#define SWVI_CLAIM_PRIORITY 101

/*
 * Offers this copy's table of calls, and returns the owner's: the same one if we are first. From
 * then on our object cannot be unloaded. A table begins with its size and grows only at its end,
 * so check that an older owner's holds a call before making it. Not signal-safe.
 */
const void *swvi_copies_claim(enum swvi_service service, const void *table);

#endif
