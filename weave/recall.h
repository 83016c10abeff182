/*
 * swv_walk_recall and swv_walk_remember. Signal-safe.
 *
 * A memo holds a frame and the bytes that were read to describe it, in the order of the reads. To
 * compare those with memory, up to the first that differs, is to make the reads that describing
 * the frame again would make. So a memo gives the same answer, and is as safe to check, whatever
 * has been freed since.
 */
#ifndef SWV_WEAVE_RECALL_H
#define SWV_WEAVE_RECALL_H

#include "weave/memo.h"

/* Valid while the walk has a scope. */
struct swvi_recall {
    uintptr_t object; /* the key that was last asked for */
    uint64_t detail;
    uintptr_t stack_top;                  /* the callback's variables lie under this */
    uintptr_t texts_top;                  /* the texts that it was handed lie under this */
    _Atomic uint32_t *last_hint, no_hint; /* see swvi_memo_ticket */
    struct swvi_draft draft;
    const char *names[2]; /* the last that were handed out, which need no second copy */
    uint64_t checked[4];  /* some tickets whose cells this callback has compared */
};

/* Around a walk callback. `scope` is not 0. Call both from the function that calls it. */
void swvi_recall_begin(swv_walk *walk, uint64_t scope);
void swvi_recall_end(swv_walk *walk);

/* For a walk that is noting. `bytes` is NULL if the read failed. */
void swvi_recall_note(swv_walk *walk, const void *bytes, uintptr_t from, size_t length, bool wild);

#endif
