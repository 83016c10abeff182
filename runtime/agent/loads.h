/*
 * The VMs that a recorded program loads late. To calibrate one may mean running its code, and in
 * the middle of dlopen that code is not ready to run. So the agent only lists each new module
 * beside the ring. The recorder examines the file, and a calibration comes back through the
 * mailbox, where it lies until the next sample or fork. Nothing here waits, or wakes the program.
 */
#ifndef SWV_RUNTIME_AGENT_LOADS_H
#define SWV_RUNTIME_AGENT_LOADS_H

#include "runtime/sampler/ring.h"

/*
 * Lists modules in this ring from now on, beginning with those that a parent process has loaded.
 * Without `seeks_vms`, their files are handed over, and only those with no build ID are listed.
 */
void swvi_loads_begin(struct swvi_ring *ring, bool seeks_vms);

/* Afterwards the ring may be unmapped. */
void swvi_loads_end(void);

/* As the module that holds this address is loaded, before its constructors. */
void swvi_loads_note(uintptr_t address);

/* Adopts the VMs whose calibrations have come. Signal-safe. */
void swvi_loads_take_mail(struct swvi_ring *ring);

/* Takes the mail, so that the child is born with the VMs attached. */
void swvi_loads_before_fork(void);

/* In the child, which does not have its parent's ring. */
void swvi_loads_after_fork(void);

#endif
