/*
 * A process may hold several copies of this library: the agent, a statically linked core, the Lua
 * module. Symbol interposition does not merge them, so they find each other by an ELF note. Each
 * service is run by its owner, which is the first copy to claim it. The other copies forward their
 * calls to the owner.
 */
#ifndef SWV_BASE_COPIES_H
#define SWV_BASE_COPIES_H

#include <stdbool.h>
#include <stddef.h>

/* Copies of different versions share these numbers, so they never change. */
enum swvi_service {
    SWVI_SERVICE_STACKS = 0, /* the registry, the walk and the weaver */
    SWVI_SERVICE_SAMPLER = 1,
    SWVI_SERVICE_CRASH = 2,
    SWVI_SERVICE_LIBGCC = 3, /* a libgcc that a host has linked statically */
    SWVI_SERVICE_SIGNALS = 4,
    SWVI_SERVICE_RECOVERY = 8,
    SWVI_SERVICE_LLVM_UNWIND = 9, /* LLVM's libunwind, if a host has linked it statically */
    SWVI_SERVICE_JIT_IMAGES = 12,
    SWVI_SERVICE_LIMIT = 16
};

/* The owner of each service. */
struct swvi_directory {
    _Atomic(const void *) tables[SWVI_SERVICE_LIMIT];
};

/*
 * The directory that this copy offers if it finds no other, and the one that it has joined. Both
 * are weak, so that an object can define them with claims that hold before any constructor runs.
 */
extern struct swvi_directory swvi_own_directory;
extern _Atomic(struct swvi_directory *) swvi_directory;

/* Constructors claim at this priority, ahead of the constructors of a host that links us. */
#define SWVI_CLAIM_PRIORITY 101

/*
 * A service is reached through a table: a size_t that holds the table's size, and then pointers.
 * A table grows only at its end, so the table of an older owner may stop short of our last calls.
 * None of these functions is signal-safe.
 */

/*
 * Offers this copy's table, and returns the owner's: the same one if we are first. From then on
 * our object cannot be unloaded. Read another copy's table through swvi_copies_overlay.
 */
const void *swvi_copies_claim(enum swvi_service service, const void *table);

/*
 * Overwrites each entry of `fallbacks` that the owner's table has too, and returns `fallbacks`.
 * Every call in the result can then be made with no further check. `owners` may be NULL.
 */
const void *swvi_copies_overlay(void *fallbacks, const void *owners);

/*
 * Claims a service, and returns the table to call: ours, or the owner's laid over `fallbacks`.
 * That static table must have its size set, and an answer for each call added after release 1.0.
 */
const void *swvi_copies_join(enum swvi_service service, const void *ours, void *fallbacks);

#endif
