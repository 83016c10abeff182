/*
 * Giving the recorder a descriptor of each binary as it is loaded. A library may be in a memfd, or
 * be deleted at once, and only root could then open it through /proc.
 */
#ifndef SWV_RUNTIME_AGENT_HANDOVER_H
#define SWV_RUNTIME_AGENT_HANDOVER_H

#include "runtime/agent/protocol.h"

/* Call it only where the loader keeps other threads out. Returns whether the file was sent. */
bool swvi_hand_over(const char *path, const struct swvi_ring *ring);

#endif
