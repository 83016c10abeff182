/*
 * Names for generated code, each valid for a time. A JIT reuses addresses, so an address alone does
 * not say whose code it is. Times are on CLOCK_MONOTONIC.
 */
#ifndef SWV_SYMBOLS_GENERATED_H
#define SWV_SYMBOLS_GENERATED_H

#include "symbols/spans.h"

#define FOREVER UINT64_MAX

struct location;

/* One function's code, from when it was made. It hides earlier pieces at its addresses. */
struct swvi_named_code {
    uintptr_t start, end;
    uint64_t from_ns;
    const char *name; /* interned in the resolver's pool */
    /*
     * Optional. Gives the line and the inlined calls at an offset from `start`, or NULL. `data` is
     * borrowed for as long as the piece is kept.
     */
    const struct location *(*locate)(void *data, uintptr_t offset);
    void *data;
};

/* Set `pool`, which learns if memory runs out, and zero the rest. */
struct swvi_generated {
    struct pool *pool;
    struct pool places;    /* each holds the pieces that have had exactly the same addresses */
    struct table by_range; /* of the places */
    struct table latest;   /* by a start: where the last piece that began there is kept */
    span_list spans;
    size_t indexed; /* how many spans there were when they were last put in order */
    uint64_t count;
};

/* The piece is copied. Pieces may come in any order; of two with one time, the later wins. */
void swvi_generated_add(struct swvi_generated *all, const struct swvi_named_code *piece);

/* Says that the piece last added at `start` was freed. */
void swvi_generated_end(struct swvi_generated *all, uintptr_t start, uint64_t until_ns);

/*
 * The piece that held an address at a time, or NULL. It is valid until the next change. Unless
 * `until_ns` is NULL, it gets the first later time at which the answer may differ, or FOREVER.
 */
const struct swvi_named_code *swvi_generated_find(struct swvi_generated *all, uintptr_t address,
                                                  uint64_t time_ns, uint64_t *until_ns);

void swvi_generated_free(struct swvi_generated *all);

#endif
