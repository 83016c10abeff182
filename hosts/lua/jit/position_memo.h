/*
 * Remembers positions in traces. A memo holds one level. That of the first depends on all that was
 * read, and has a digest of the other levels, each of which is kept under that digest. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_POSITION_MEMO_H
#define SWV_HOSTS_LUA_JIT_POSITION_MEMO_H

#include "hosts/lua/jit/position.h"

/* A position follows from this, and from what is read. */
struct lj_question {
    uintptr_t global, trace;
    uintptr_t closure, base; /* of the frame that the trace runs in */
    unsigned snapshot;
    enum lj_wait wait;
};

/* As swv_walk_recall and swv_walk_remember. */
bool swvi_lj_recall_position(swv_walk *walk, const struct lj_question *question,
                             struct lj_position *position);
void swvi_lj_remember_position(swv_walk *walk, const struct lj_position *position);

#endif
