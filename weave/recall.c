#include "weave/recall.h"

#include "weave/text.h"

/* Where loads do not recover, cells are copied and found whole before their addresses are used. */
#define CELLS_AT_ONCE 8

#define FEW_CELLS 32

NOINLINE void swvi_recall_begin(swv_walk *walk, uint64_t scope)
{
    struct swvi_recall *recall = &walk->weave->recall;
    walk->scope = scope;
    recall->stack_top = (uintptr_t)__builtin_dwarf_cfa();
    recall->texts_top = (uintptr_t)walk->weave->free_end;
    atomic_init(&recall->no_hint, 0);
    /* A capture that the program makes itself is mostly one of many, and finds the caches warm. */
    bool is_sample = walk->weave->frames[0].node.frame.flags & SWV_FRAME_INTERRUPTED;
    recall->last_hint = is_sample ? &recall->no_hint : NULL;
    recall->draft = (struct swvi_draft){0};
    memset(recall->names, 0, sizeof recall->names);
    memset(recall->checked, 0, sizeof recall->checked);
}

void swvi_recall_end(swv_walk *walk)
{
    if (UNLIKELY(walk->noting)) {
        swvi_draft_drop(&walk->weave->recall.draft);
        walk->noting = false;
    }
}

/* The callback's own variables and texts hold only what it has made from its other reads. */
static bool is_own(const struct weave *weave, uintptr_t address)
{
    return (address >= (uintptr_t)__builtin_frame_address(0) &&
            address < weave->recall.stack_top) ||
           (address >= (uintptr_t)weave->free_end && address < weave->recall.texts_top);
}

void swvi_recall_note(swv_walk *walk, const void *bytes, uintptr_t from, size_t length, bool wild)
{
    struct swvi_recall *recall = &walk->weave->recall;
    if (!bytes)
        recall->draft.spoilt = true;
    else if (!is_own(walk->weave, from))
        swvi_draft_add(&recall->draft, bytes, from, length, wild);
}

static NOINLINE bool compare_with_care(struct swvi_memory *memory, uint64_t ticket, size_t count)
{
    struct swvi_cell cells[CELLS_AT_ONCE];
    for (size_t at = 0; at < count; at += CELLS_AT_ONCE) {
        size_t part = count - at < CELLS_AT_ONCE ? count - at : CELLS_AT_ONCE;
        memcpy(cells, swvi_memo_of(ticket)->cells + at, part * sizeof *cells);
        if (!swvi_ticket_holds(ticket) || !swvi_cells_hold(memory, cells, part))
            return false;
    }
    return true;
}

/*
 * In a sample, little of a large memo or of its memory is in the processor's caches. A shorter loop
 * than the comparison's keeps more of the loads under way at once.
 */
static ALWAYS_INLINE void fetch_ahead(const struct swvi_cell *cells, size_t count)
{
    for (size_t at = 0; at < count * sizeof *cells; at += 64)
        __builtin_prefetch((const char *)cells + at);
    for (size_t i = 0; i < count; i += 2)
        __builtin_prefetch((const void *)(cells[i].place >> CELL_ADDRESS_SHIFT));
}

/* For a memo that is large, or dear to check. A recursion brings the same one again and again. */
static NOINLINE bool compare_slowly(swv_walk *walk, uint64_t ticket, size_t count)
{
    struct swvi_memory *memory = &walk->cursor->memory;
    const struct swvi_cell *cells = swvi_memo_of(ticket)->cells;
    uint64_t *checked = &walk->weave->recall.checked[ticket >> TICKET_HASH_SHIFT & 3];
    if (*checked == ticket || !count)
        return true;
    fetch_ahead(cells, count);
    bool loads = memory->recovers >= ANSWER_KEPT ||
                 (!memory->vouched && !memory->readable && swvi_loads_recover(memory));
    if (loads ? !swvi_compare_cells(cells, count) : !compare_with_care(memory, ticket, count))
        return false;
    *checked = ticket;
    return true;
}

/* Each cell was once read, so its page counts as familiar. */
static ALWAYS_INLINE bool is_unchanged(swv_walk *walk, uint64_t ticket, size_t count)
{
    return LIKELY(walk->loads) && LIKELY(count <= FEW_CELLS)
               ? swvi_recovering_compare(swvi_memo_of(ticket)->cells, count)
               : compare_slowly(walk, ticket, count);
}

/* Returns NULL if there is no room. */
static ALWAYS_INLINE const char *copy_text(struct weave *weave, const char *from, size_t size)
{
    char *to = swvi_weave_take(weave, size);
    if (UNLIKELY(!to))
        return NULL;
    /* Most texts are short, and every one takes at least 16 bytes. */
    if (UNLIKELY(size > 32))
        return (char *)memcpy(to, from, size) + sizeof(uint64_t);
    memcpy(to, from, 16);
    memcpy(to + size - 16, from + size - 16, 16);
    return to + sizeof(uint64_t);
}

static void hand_out(struct weave *weave, const char *name, const char *source, swv_vm_frame *frame)
{
    if (name) {
        weave->recall.names[1] = weave->recall.names[0];
        weave->recall.names[0] = name;
    }
    frame->name = name;
    frame->source = source;
    frame->name_length = frame->source_length = 0;
}

/* Returns NULL if there is no room, or the memo is gone. */
static NOINLINE const char *copy_source(struct weave *weave, uint64_t ticket, const char *text,
                                        size_t size)
{
    char *free_end = weave->free_end;
    if (weave->source &&
        swvi_text_hash(weave->source) == swvi_text_known_hash(text + sizeof(uint64_t)))
        return swvi_ticket_holds(ticket) ? weave->source : NULL;
    const char *source = copy_text(weave, text, size);
    if (source && swvi_ticket_holds(ticket))
        return weave->source = source;
    weave->free_end = free_end;
    return NULL;
}

/* Nothing that is copied here is handed out until the ticket has been found to hold. */
static ALWAYS_INLINE bool copy_out(struct weave *weave, uint64_t ticket,
                                   struct swvi_memo_sizes sizes, swv_vm_frame *frame)
{
    const struct swvi_memo *memo = swvi_memo_of(ticket);
    const char *texts = (const char *)(memo->cells + sizes.cells), *name = NULL, *source = NULL;
    if (sizes.name && UNLIKELY(!(name = copy_text(weave, texts, sizes.name))))
        return false;
    if (sizes.source &&
        UNLIKELY(!(source = copy_source(weave, ticket, texts + sizes.name, sizes.source))))
        return false;
    swvi_quarter first = memo->numbers[0], second = memo->numbers[1], third = memo->numbers[2],
                 fourth = memo->numbers[3];
    if (UNLIKELY(!swvi_ticket_holds(ticket)))
        return false;
    swvi_quarter *numbers = (swvi_quarter *)((char *)frame + MEMO_NUMBERS_OFFSET);
    numbers[0] = first;
    numbers[1] = second;
    numbers[2] = third;
    numbers[3] = fourth;
    hand_out(weave, name, source, frame);
    return true;
}

static ALWAYS_INLINE bool find(swv_walk *walk, struct swvi_memo_key key, swv_vm_frame *frame)
{
    uint64_t ticket = swvi_memo_ticket(key, &walk->weave->recall.last_hint);
    const struct swvi_memo *memo = swvi_memo_of(ticket);
    if (UNLIKELY(!ticket) || UNLIKELY(memo->key.object != key.object) ||
        UNLIKELY(memo->key.detail != key.detail) || UNLIKELY(memo->key.scope != key.scope))
        return false;
    struct swvi_memo_sizes sizes = memo->sizes;
    return LIKELY(swvi_ticket_holds(ticket)) && LIKELY(is_unchanged(walk, ticket, sizes.cells)) &&
           copy_out(walk->weave, ticket, sizes, frame);
}

/* A frame of another size may have numbers that a memo has no room for, or lack room for ours. */
static bool is_served(const swv_walk *walk, const swv_vm_frame *frame)
{
    return LIKELY(walk->scope) && LIKELY(frame) && LIKELY(frame->size == sizeof *frame);
}

static bool begin_noting(swv_walk *walk)
{
    walk->noting = true;
    walk->loads = false;
    return false;
}

bool swvi_walk_recall(swv_walk *walk, uintptr_t object, uint64_t detail, swv_vm_frame *frame)
{
    swvi_recall_end(walk);
    if (!is_served(walk, frame) || UNLIKELY(walk->cursor->uncached))
        return false;
    walk->weave->recall.object = object;
    walk->weave->recall.detail = detail;
    return LIKELY(find(walk, (struct swvi_memo_key){walk->scope, object, detail}, frame)) ||
           begin_noting(walk);
}

static uint64_t ticket_for(const swv_walk *walk, uintptr_t object, uint64_t detail)
{
    _Atomic uint32_t *no_hint = NULL;
    return swvi_memo_ticket((struct swvi_memo_key){walk->scope, object, detail}, &no_hint);
}

/* Each loop uses what the one before has fetched. */
void swvi_walk_foresee(swv_walk *walk, const uintptr_t *objects, size_t count, uint64_t detail)
{
    if (!walk->scope || !walk->weave->recall.last_hint || walk->cursor->uncached)
        return;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(
            swvi_memo_set_of((struct swvi_memo_key){walk->scope, objects[i], detail}));
    for (size_t i = 0; i < count; i++)
        swvi_memo_fetch(ticket_for(walk, objects[i], detail));
    for (size_t i = 0; i < count; i++) {
        uint64_t ticket = ticket_for(walk, objects[i], detail);
        const struct swvi_memo *memo = swvi_memo_of(ticket);
        uint32_t cells = ticket ? memo->sizes.cells : 0;
        if (cells > FEW_CELLS || !swvi_ticket_holds(ticket))
            continue;
        for (uint32_t cell = 0; cell < cells; cell++)
            __builtin_prefetch((const void *)swvi_cell_address(&memo->cells[cell]));
        __builtin_prefetch((const char *)(memo->cells + cells) + 32); /* its texts */
    }
}

/* The texts are copied even if nothing is kept, so that a buffer holds as many frames either way.
 */
void swvi_walk_remember(swv_walk *walk, swv_vm_frame *frame)
{
    struct weave *weave = walk->weave;
    struct swvi_texts texts;
    if (is_served(walk, frame) && swvi_texts_copy(walk, frame, false, &texts) == 0) {
        struct swvi_recall *recall = &weave->recall;
        atomic_fetch_add_explicit(&swvi_frames_remembered, 1, memory_order_relaxed);
        frame->definition = texts.definition;
        hand_out(weave, texts.name, texts.source, frame);
        if (walk->noting)
            swvi_draft_keep(&recall->draft,
                            (struct swvi_memo_key){walk->scope, recall->object, recall->detail},
                            frame);
    }
    swvi_recall_end(walk);
}

/* Only the copy of a source has its hash at hand, and any other would have to be read. */
bool swvi_walk_is_named(const swv_walk *walk, const swv_vm_frame *frame)
{
    const struct weave *weave = walk->weave;
    return is_served(walk, frame) && weave->named && frame->source &&
           frame->source == weave->source && !frame->source_length &&
           swvi_named_holds(weave->named,
                            swvi_named_key(swvi_text_hash(frame->source), frame->first_line,
                                           frame->definition, frame->instance));
}
