/*
 * Spares searches of a VM's tables that have failed before. Signal-safe.
 *
 * What a search finds can be checked again cheaply, so it is remembered with swv_walk_remember. A
 * failure cannot, and a later search may succeed: a module enters package.loaded only after its
 * chunk has run. So a search that has failed is made again at the 1st, 2nd, 4th, 8th... request,
 * and then at every 256th.
 */
#ifndef SWV_HOSTS_LUA_FAILURES_H
#define SWV_HOSTS_LUA_FAILURES_H

#include <stackweave/vm.h>

/*
 * Whether to pass over the search that has this key, a well-mixed hash. Never in a capture that
 * recalls nothing. It may itself recall, so it ends the noting of reads.
 */
bool swvi_failure_stands(swv_walk *walk, uint64_t key);

void swvi_failure_note(uint64_t key, bool failed);

#endif
