#include "runtime/crash/outline.h"

#include <string.h>

#define MAX_PERIOD 48
#define MIN_ROUNDS 2   /* beside the one that is shown */
#define MIN_HIDDEN 8   /* fewer frames read better as they are */
#define CONVINCING 512 /* a run this long is not part of a longer period */

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

/* Flags and trust count too, so that a guessed frame is never hidden behind a proved one. */
static bool same_frame(const swv_frame *a, const swv_frame *b)
{
    return a->pc == b->pc && a->line == b->line && a->first_line == b->first_line &&
           a->kind == b->kind && a->flags == b->flags && a->trust == b->trust &&
           same_text(a->name, b->name) && same_text(a->source, b->source);
}

static uint32_t count_matches(const swv_stack *stack, const swv_frame *a, const swv_frame *b)
{
    uint32_t count = 0;
    for (; b && same_frame(a, b); count++) {
        a = swv_stack_next(stack, a);
        b = swv_stack_next(stack, b);
    }
    return count;
}

/* The repeat that begins at `first` and hides the most frames. rounds is 0 if there is none. */
static struct swvi_outline_entry find_repeat(const swv_stack *stack, const swv_frame *first)
{
    struct swvi_outline_entry best = {0};
    const swv_frame *later = swv_stack_next(stack, first);
    for (uint32_t period = 1; later && period <= MAX_PERIOD; period++) {
        uint32_t rounds = count_matches(stack, first, later) / period, hidden = rounds * period;
        if (rounds >= MIN_ROUNDS && hidden >= MIN_HIDDEN && hidden > best.rounds * best.period)
            best = (struct swvi_outline_entry){.period = period, .rounds = rounds};
        if (hidden >= CONVINCING)
            break;
        later = swv_stack_next(stack, later);
    }
    return best;
}

static size_t slot(size_t position)
{
    return position < OUTLINE_HEAD ? position
                                   : OUTLINE_HEAD + (position - OUTLINE_HEAD) % OUTLINE_TAIL;
}

void swvi_outline_make(struct swvi_outline *outline, const swv_stack *stack)
{
    outline->count = 0;
    uint32_t index = 0;
    for (const swv_frame *frame = swv_stack_next(stack, NULL); frame;) {
        struct swvi_outline_entry repeat = find_repeat(stack, frame);
        for (uint32_t i = 0; i < (repeat.rounds ? repeat.period : 1); i++) {
            outline->entries[slot(outline->count++)] =
                (struct swvi_outline_entry){.frame = frame, .index = index++};
            frame = swv_stack_next(stack, frame);
        }
        if (!repeat.rounds)
            continue;
        repeat.index = index;
        outline->entries[slot(outline->count++)] = repeat;
        for (uint32_t i = 0; i < repeat.rounds * repeat.period; i++, index++)
            frame = swv_stack_next(stack, frame);
    }
}

const struct swvi_outline_entry *swvi_outline_next(const struct swvi_outline *outline,
                                                   size_t *position)
{
    if (*position == OUTLINE_HEAD && outline->count > OUTLINE_HEAD + OUTLINE_TAIL) {
        /* Go on at a frame: a repeat means nothing without the frames before it. */
        *position = outline->count - OUTLINE_TAIL;
        *position += !outline->entries[slot(*position)].frame;
    }
    return *position < outline->count ? &outline->entries[slot((*position)++)] : NULL;
}
