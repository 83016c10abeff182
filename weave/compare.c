/* Hashing and comparing stacks. capture.h says what counts. */
#include <string.h>

#include "base/util.h"
#include "weave/links.h"

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* A VM's frame borrows its pc from the interpreter, whose place there is no part of the call. */
static uintptr_t address_of(const swv_frame *frame)
{
    return frame->flags & SWV_FRAME_PHYSICAL ? frame->pc : frame->function_start;
}

static uint64_t module_id(const swv_frame *frame)
{
    return frame->module ? frame->module->id : 0;
}

static uint64_t marks_of(const swv_frame *frame)
{
    return pair((uint32_t)frame->tier << 8 | frame->kind, frame->flags);
}

/* Neighbouring frames mostly share the text of a source and of a VM's name, so it is read once. */
struct hashed_text {
    const char *text;
    uint64_t hash;
};

static uint64_t hash_text(const char *text)
{
    return text ? swvi_hash_bytes(0, text, strlen(text)) : 0;
}

static uint64_t hash_shared_text(struct hashed_text *last, const char *text)
{
    if (text && text != last->text)
        *last = (struct hashed_text){text, hash_text(text)};
    return text ? last->hash : 0;
}

static bool is_described(const swv_frame *frame)
{
    return (uintptr_t)frame->name | (uintptr_t)frame->source | (uintptr_t)frame->vm |
           frame->definition | (uint32_t)(frame->line | frame->first_line | frame->line_end);
}

static uint64_t hash_description(const swv_frame *frame, struct hashed_text last[static 2])
{
    uint64_t hash = swvi_hash(0, pair((uint32_t)frame->line, (uint32_t)frame->first_line));
    hash = swvi_hash(hash, (uint32_t)frame->line_end);
    hash = swvi_hash(hash, frame->definition);
    hash = swvi_hash(hash, hash_shared_text(&last[0], frame->source));
    hash = swvi_hash(hash, hash_shared_text(&last[1], frame->vm));
    return swvi_hash(hash, hash_text(frame->name));
}

/* Each frame is hashed apart from the running hash, so the processor can work on several at once.
 */
uint64_t swv_stack_hash(const swv_stack *stack)
{
    if (!stack)
        return 0;
    struct hashed_text last[2] = {{0}};
    uint64_t hash = swvi_hash(swvi_hash(0, stack->end), pair(stack->skipped, stack->flags));
    for (const struct node *node = swvi_first_node(stack); node; node = node->next) {
        const swv_frame *frame = &node->frame;
        uint64_t own = swvi_hash(module_id(frame), address_of(frame)) + marks_of(frame);
        if (is_described(frame))
            own = swvi_hash(own, hash_description(frame, last));
        hash = swvi_hash(hash, own);
    }
    return hash + !hash;
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool same_frame(const swv_frame *a, const swv_frame *b)
{
    return marks_of(a) == marks_of(b) && address_of(a) == address_of(b) &&
           module_id(a) == module_id(b) && a->line == b->line && a->first_line == b->first_line &&
           a->line_end == b->line_end && a->definition == b->definition &&
           same_text(a->name, b->name) && same_text(a->source, b->source) &&
           same_text(a->vm, b->vm);
}

bool swv_stack_equal(const swv_stack *a, const swv_stack *b)
{
    if (!a || !b)
        return a == b;
    if (a->end != b->end || a->skipped != b->skipped || a->flags != b->flags)
        return false;
    const struct node *x = swvi_first_node(a), *y = swvi_first_node(b);
    for (; x && y; x = x->next, y = y->next)
        if (!same_frame(&x->frame, &y->frame))
            return false;
    return !x && !y;
}
