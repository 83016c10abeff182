/*
 * Sampling allocations, for the agent. Nothing is hooked until the first run begins. The hooks then
 * stay for good, since the program may hold pointers to them; between runs they only count.
 */
#ifndef SWV_RUNTIME_ALLOC_ALLOC_H
#define SWV_RUNTIME_ALLOC_ALLOC_H

#include "hosts/binary.h"
#include "runtime/sampler/service.h"

/* Samples into the run's ring from now on. Returns 0 or -ENOMEM. */
int swvi_alloc_begin(const struct swvi_run_desc *desc);

/*
 * Returns whether the ring may now be unmapped. It may not if the caller has interrupted a sample
 * of its own thread, as a new attach can, or if a signal's handler keeps another thread in one.
 */
bool swvi_alloc_end(void);

/* In a child, which does not have its parent's ring. */
void swvi_alloc_after_fork(void);

/* For a library that has just been loaded, before any of its code runs. */
void swvi_alloc_note_load(const struct swvi_binary *binary);

/* For the timer's captures: hooks the VMs that have been adopted since. Signal-safe. */
void swvi_alloc_meet_vms(struct swvi_ring *ring, const swv_stack *stack);

#endif
