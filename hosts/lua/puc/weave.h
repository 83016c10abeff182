/* Places a VM's calls among the physical frames. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_WEAVE_H
#define SWV_HOSTS_LUA_PUC_WEAVE_H

#include "hosts/lua/puc/objects.h"

void swvi_puc_weave(struct reader *reader);

/* A search of the stack beyond a native walk that ended early. Zero it to begin. */
struct search {
    uintptr_t at, end;
};

/* Finds the next thread that has a protected call there, going outward. */
bool swvi_puc_search(const struct reader *reader, struct search *search, struct thread *thread);

#endif
