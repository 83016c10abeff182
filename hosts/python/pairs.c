#include "hosts/python/pairs.h"

#include "hosts/python/threads.h"

/* Greenlets keep a cframe of their own, which runs no frame, outside the interpreter's code. */
static bool is_foreign(const struct reader *reader, uintptr_t cframe)
{
    const swv_frame *frame;
    for (int index = swv_walk_depth(reader->walk); (frame = swv_walk_frame(reader->walk, --index));)
        if (cframe >= frame->sp && cframe < frame->cfa)
            return !swv_walk_role(reader->walk, index);
    return false;
}

/*
 * While a generator passes an exception on to one that it waits for, it stands in the chain
 * but has no loop. Such a "passer" has values on its stack, as does one that is being traced.
 */
static bool is_passing_on(const struct reader *reader, const uint8_t *copy)
{
    return word_at(copy, reader->layout->frame.generator) &&
           int_at(copy, reader->layout->frame.stack_depth) > 0;
}

enum chain_step swvi_python_next_pair(const struct reader *reader, struct chain *chain,
                                      struct run *run)
{
    const struct python_layout *layout = reader->layout;
    bool has_cframe = chain->cframe && chain->cframe != root_cframe(reader, chain);
    if (!has_cframe && !chain->frame)
        return CHAIN_END;
    *run = (struct run){.first = chain->frame, .anchor = has_cframe ? chain->cframe : 0};
    if (has_cframe)
        chain->cframe = read_link(reader, chain, chain->cframe + layout->cframe.previous);
    uint8_t copy[FRAME_BYTES];
    while (chain->frame && run->count++ < MOST_FRAMES) {
        if (!copy_frame(reader, chain->frame, chain->is_innermost, copy))
            return CHAIN_BROKEN;
        chain->frame = word_at(copy, layout->frame.previous);
        if (!chain->has_passers || !is_passing_on(reader, copy))
            break;
    }
    return CHAIN_RUN;
}

/*
 * Returns -1 if they do not lead to the state's root. Then the only one is not yet filled in, or
 * they were those of a thread that has ended.
 */
static int count_cframes(const struct reader *reader, const struct chain *chain)
{
    uintptr_t cframe = chain->cframe, outermost = 0;
    struct lap lap = {0};
    int count = 0;
    for (; cframe != root_cframe(reader, chain); count++) {
        if (!cframe || count == MOST_FRAMES || comes_round(&lap, cframe))
            return -1;
        outermost = cframe;
        cframe = read_wild_word(reader, cframe + reader->layout->cframe.previous);
    }
    return count - (outermost && is_foreign(reader, outermost));
}

struct census {
    int frames, passers; /* -1 frames if they are not sound; the innermost is not a passer */
    bool starts_with_passer;
    bool is_whole; /* early releases do not link a passer to its caller */
};

static struct census count_frames(const struct reader *reader, const struct chain *chain)
{
    struct census census = {.is_whole = true};
    struct lap lap = {0};
    uint8_t copy[FRAME_BYTES];
    for (uintptr_t frame = chain->frame; frame; census.frames++) {
        if (census.frames == MOST_FRAMES)
            return (struct census){0};
        if (comes_round(&lap, frame) || !copy_frame(reader, frame, true, copy))
            return (struct census){.frames = -1};
        fetch_code_ahead(reader, copy);
        bool is_passer = is_passing_on(reader, copy);
        census.starts_with_passer |= is_passer && !census.frames;
        census.passers += is_passer && census.frames;
        census.is_whole = !is_passer;
        frame = word_at(copy, reader->layout->frame.previous);
    }
    return census;
}

/* The frames then have no anchors, and stay unplaced. */
static uint32_t unpair(struct chain *chain, uint32_t marks)
{
    chain->cframe = 0;
    return marks;
}

static uint32_t forget(struct chain *chain, uint32_t marks)
{
    chain->frame = 0;
    return unpair(chain, marks);
}

/* A loop may publish its cframe before linking it. In a subinterpreter, the root is a true link. */
static void pass_unfilled_cframe(const struct reader *reader, struct chain *chain)
{
    uintptr_t next = swvi_python_next_cframe(reader, 0, chain->cframe);
    uintptr_t link = read_word(reader, chain->cframe + reader->layout->cframe.previous);
    if (!next || link == next)
        return;
    if (link != root_cframe(reader, chain) || !swvi_python_has_subinterpreters(reader))
        chain->cframe = next;
}

/*
 * Frames and cframes pair up from the root. Apart from passers, only a loop that is being
 * entered or left has one without the other.
 */
uint32_t swvi_python_align_pairs(const struct reader *reader, struct chain *chain)
{
    const swv_frame *inner = swv_walk_frame(reader->walk, 0);
    if (!inner)
        return 0;
    bool is_in_loop =
        inner->flags & SWV_FRAME_INTERRUPTED && swv_walk_role(reader->walk, 0) == ROLE_LOOP;
    if (is_in_loop && chain->cframe >= inner->sp && chain->cframe < inner->cfa)
        pass_unfilled_cframe(reader, chain);
    struct census census = count_frames(reader, chain);
    int cframes = count_cframes(reader, chain), extra = census.frames - cframes;
    int passers = census.passers + (census.starts_with_passer && !is_in_loop);
    bool is_plain = !is_in_loop || !passers;
    if (cframes < 0)
        return forget(chain, 0);
    if (census.frames < 0)
        return forget(chain, SWV_STACK_VM_LOST);
    if (!census.is_whole)
        return unpair(chain, SWV_STACK_VM_LOST);
    if (extra == 0 && is_plain)
        return 0;
    if (extra == passers && !(is_in_loop && census.starts_with_passer))
        chain->has_passers = true;
    else if (extra == -1 && is_in_loop && is_plain)
        chain->cframe = read_word(reader, chain->cframe + reader->layout->cframe.previous);
    else if (extra == 1 && is_in_loop && is_plain)
        chain->frame = read_word(reader, chain->frame + reader->layout->frame.previous);
    else
        return unpair(chain, 0);
    return 0;
}
