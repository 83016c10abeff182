/* What the parts of the preloaded agent share. */
#ifndef SWV_RUNTIME_AGENT_AGENT_H
#define SWV_RUNTIME_AGENT_AGENT_H

#include "runtime/agent/next.h"
#include "runtime/sampler/service.h"

/* NULL unless sampling has begun in this image. */
extern const struct swvi_sampler_service *swvi_agent_service;

/* False in a child made by vfork, which shares our memory and not our handlers. */
bool swvi_agent_in_own_process(void);

/* Looks up the next definitions, which handlers and vfork children could not safely do. */
void swvi_agent_signals_init(void);

/* Whether the host believes that the calling thread has our signal blocked. */
bool swvi_agent_seems_blocked(void);

/* Unblocks our signal, if the thread was born with every signal blocked. */
void swvi_agent_inherit_mask(bool seems_blocked);

#endif
