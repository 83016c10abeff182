#include "symbols/spans.h"

void swvi_spans_index(span_list *spans)
{
    swvi_sort_by_key(spans->items, spans->count, sizeof *spans->items);
    for (size_t i = 1; spans->items && i < spans->count; i++) {
        const struct span *outer = &spans->items[i - 1];
        while (outer && outer->end <= spans->items[i].start)
            outer = outer->outer;
        spans->items[i].outer = outer;
    }
}

const struct span *swvi_spans_next(const span_list *spans, uint64_t address,
                                   const struct span *previous)
{
    const struct span *span;
    if (previous) {
        span = previous->outer;
    } else {
        size_t count = swvi_count_below(spans->items, spans->count, sizeof *span, address + 1);
        span = count ? &spans->items[count - 1] : NULL;
    }
    while (span && span->end <= address)
        span = span->outer;
    return span;
}
