/*
 * Gathering evidence reads a whole prototype, so the result is remembered. A prototype is known by
 * its address and by the frame's definition, since addresses are reused. The cache never waits, and
 * may forget. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_EVIDENCE_CACHE_H
#define SWV_HOSTS_LUA_EVIDENCE_CACHE_H

#include <stdbool.h>

#include <stackweave/vm.h>

/*
 * Gives the frame the evidence that is remembered. Returns true if there is none although the frame
 * needs it, as a function in a file does. The frame's evidence is then 0.
 */
bool swvi_evidence_is_missing(uintptr_t address, swv_vm_frame *frame);

/* Remembers the frame's evidence if all of it could be read, and otherwise clears it. */
void swvi_evidence_keep(uintptr_t address, swv_vm_frame *frame, bool is_whole);

#endif
