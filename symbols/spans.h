/* Address ranges that may nest or overlap, and the search for those that hold an address. */
#ifndef SWV_SYMBOLS_SPANS_H
#define SWV_SYMBOLS_SPANS_H

#include "symbols/pool.h"

struct span {
    uint64_t start, end;
    void *item;
    const struct span *outer; /* the nearest earlier span that covers `start`, or NULL */
};

typedef VECTOR(struct span) span_list;

/* Call once, between the last PUSH and the first search. */
void swvi_spans_index(span_list *spans);

/*
 * Iterates over the spans that hold an address, the highest start first. Pass NULL for the first;
 * returns NULL after the last.
 */
const struct span *swvi_spans_next(const span_list *spans, uint64_t address,
                                   const struct span *previous);

#define FOR_SPANS_AT(each, spans, address) \
    for (const struct span *(each) = NULL; ((each) = swvi_spans_next(spans, address, each));)

#endif
