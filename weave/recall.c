#include "weave/recall.h"

#include "weave/text.h"

/* Where loads do not recover, cells are copied and found whole before their addresses are used. */
#define CELLS_AT_ONCE 8

NOINLINE void swvi_recall_begin(swv_walk *walk, uint64_t scope)
{
    struct swvi_recall *recall = &walk->weave->recall;
    walk->scope = scope;
    recall->stack_top = (uintptr_t)__builtin_dwarf_cfa();
    recall->texts_top = (uintptr_t)walk->weave->free_end;
    recall->draft = (struct swvi_draft){0};
    memset(recall->names, 0, sizeof recall->names);
    memset(recall->checked, 0, sizeof recall->checked);
}

void swvi_recall_end(swv_walk *walk)
{
    if (walk->noting)
        swvi_draft_drop(&walk->weave->recall.draft);
    walk->noting = false;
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

/* Each cell was once read, so its page counts as familiar. */
static bool is_unchanged(struct weave *weave, uint64_t ticket, size_t count)
{
    struct swvi_memory *memory = &weave->cursor.memory;
    uint64_t *checked = &weave->recall.checked[ticket >> TICKET_HASH_SHIFT & 3];
    if (*checked == ticket || !count)
        return true;
    bool loads = LIKELY(memory->recovers >= ANSWER_KEPT) ||
                 (!memory->vouched && !memory->readable && swvi_loads_recover(memory));
    if (loads ? !swvi_recovery->compare(swvi_memo_of(ticket)->cells, count)
              : !compare_with_care(memory, ticket, count))
        return false;
    *checked = ticket;
    return true;
}

/* Returns NULL if there is no room. */
static ALWAYS_INLINE const char *copy_text(struct weave *weave, const char *from, size_t size)
{
    char *to = swvi_weave_take(weave, size);
    if (!to)
        return NULL;
    /* Most texts are short, and every one takes at least 16 bytes. */
    if (size > 32)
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

/* Nothing that is copied here is looked at until the ticket has been found to hold. */
static bool copy_out(struct weave *weave, uint64_t ticket, struct swvi_memo_sizes sizes,
                     swv_vm_frame *frame)
{
    const struct swvi_memo *memo = swvi_memo_of(ticket);
    const char *texts = (const char *)(memo->cells + sizes.cells), *name = NULL, *source = NULL;
    char *free_end = weave->free_end;
    uint8_t numbers[MEMO_NUMBERS_SIZE];
    memcpy(numbers, memo->numbers, sizeof numbers);
    if (sizes.name)
        name = copy_text(weave, texts, sizes.name);
    char *after_name = weave->free_end;
    uint64_t last = weave->source ? swvi_text_known_hash(weave->source) : 1;
    if (sizes.source)
        source = weave->source && last == swvi_text_known_hash(texts + sizes.name + sizeof last)
                     ? weave->source
                     : copy_text(weave, texts + sizes.name, sizes.source);
    if (!name != !sizes.name || !source != !sizes.source || !swvi_ticket_holds(ticket)) {
        weave->free_end = free_end;
        return false;
    }
    if (source && source != weave->source)
        weave->source = source = last ? source : swvi_text_share_source(weave, source, after_name);
    memcpy((char *)frame + MEMO_NUMBERS_OFFSET, numbers, sizeof numbers);
    hand_out(weave, name, source, frame);
    return true;
}

static bool find(struct weave *weave, struct swvi_memo_key key, swv_vm_frame *frame)
{
    uint64_t ticket = swvi_memo_ticket(key);
    if (!ticket)
        return false;
    const struct swvi_memo *memo = swvi_memo_of(ticket);
    struct swvi_memo_sizes sizes = memo->sizes;
    return memo->key.object == key.object && memo->key.detail == key.detail &&
           memo->key.scope == key.scope && swvi_ticket_holds(ticket) &&
           is_unchanged(weave, ticket, sizes.cells) && copy_out(weave, ticket, sizes, frame);
}

/* A frame of another size may have numbers that a memo has no room for, or lack room for ours. */
static bool is_served(const swv_walk *walk, const swv_vm_frame *frame)
{
    return walk->scope && frame && frame->size == sizeof *frame;
}

bool swvi_walk_recall(swv_walk *walk, uintptr_t object, uint64_t detail, swv_vm_frame *frame)
{
    struct weave *weave = walk->weave;
    swvi_recall_end(walk);
    if (!is_served(walk, frame) || weave->cursor.uncached)
        return false;
    if (find(weave, (struct swvi_memo_key){walk->scope, object, detail}, frame))
        return true;
    weave->recall.object = object;
    weave->recall.detail = detail;
    walk->noting = true;
    return false;
}

/* The texts are copied even if nothing is kept, so that a buffer holds as many frames either way.
 */
void swvi_walk_remember(swv_walk *walk, swv_vm_frame *frame)
{
    struct weave *weave = walk->weave;
    struct swvi_texts texts;
    if (is_served(walk, frame) && swvi_texts_copy(walk, frame, false, &texts) == 0) {
        struct swvi_recall *recall = &weave->recall;
        frame->definition = texts.definition;
        hand_out(weave, texts.name, texts.source, frame);
        if (walk->noting)
            swvi_draft_keep(&recall->draft,
                            (struct swvi_memo_key){walk->scope, recall->object, recall->detail},
                            frame);
    }
    swvi_recall_end(walk);
}
