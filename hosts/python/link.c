/*
 * Frames are either the thread's or generators'. The thread's lie end to end on a stack of their
 * own, and the state points to the innermost generator that is running. A chain that passes over a
 * frame of either kind disagrees with one of those.
 */
#include "hosts/python/link.h"

#include "hosts/python/frame.h"

#define MOST_STEPS 1024

/* A chunk of that stack begins with a header, and the first chunk also leaves a word unused. */
#define CHUNK_START 32

/* A loop links and flags its first frame within this many bytes of its start. */
#define ENTRY_BYTES 128

/* A generator's record of exceptions: its link to the next one out, and the frame that follows. */
#define RECORD_PREVIOUS 8
#define RECORD_FRAME 32

static bool read_wild_frame(const struct reader *reader, uintptr_t address,
                            struct python_frame *frame)
{
    return address && swvi_python_read_frame(reader, address, true, frame);
}

/* The counts of local variables and of stack slots stand on either side of the first line. */
static uintptr_t end_of(const struct reader *reader, uintptr_t address,
                        const struct python_frame *frame)
{
    const struct python_layout *layout = reader->layout;
    int32_t counts[3];
    if (!swv_walk_read_wild(reader->walk, counts,
                            frame->code + layout->code.first_line - sizeof *counts, sizeof counts))
        return 0;
    return address + layout->frame.end + ((size_t)counts[0] + (size_t)counts[2]) * sizeof address;
}

/* The end of the first of the thread's frames in a chain, or 0. */
static uintptr_t end_of_chain(const struct reader *reader, uintptr_t address)
{
    struct python_frame frame;
    for (int steps = 0; steps < MOST_STEPS && read_wild_frame(reader, address, &frame); steps++) {
        if (frame.owner == OWNED_BY_THREAD)
            return end_of(reader, address, &frame);
        address = frame.previous;
    }
    return 0;
}

/* Whether a record is the thread's own, or that of a generator in the chain. */
static bool is_in_chain(const struct reader *reader, uintptr_t record, uintptr_t address)
{
    if (!read_wild_word(reader, record + RECORD_PREVIOUS))
        return true;
    for (int steps = 0; steps < MOST_STEPS && address; steps++) {
        if (address == record + RECORD_FRAME)
            return true;
        address = read_wild_word(reader, address + reader->layout->frame.previous);
    }
    return false;
}

static uintptr_t innermost_record(const struct reader *reader, uintptr_t state)
{
    return read_wild_word(reader, state + reader->layout->thread.exceptions);
}

static bool is_new(const struct reader *reader, const struct python_frame *frame)
{
    return frame->offset == (reader->build->minor >= 13 ? 0 : -2) &&
           frame->owner == OWNED_BY_THREAD;
}

/*
 * A frame that has returned stays on that stack while its variables are released, which may call
 * finalisers. Such a one was called by the same frame as the loop that runs them.
 */
static bool follows_dying_frame(const struct reader *reader, uintptr_t caller, uintptr_t dying,
                                uintptr_t address)
{
    struct python_frame entry, frame;
    return read_wild_frame(reader, caller, &entry) && entry.owner >= OWNED_BY_LOOP &&
           read_wild_frame(reader, dying, &frame) && frame.previous == entry.previous &&
           end_of(reader, dying, &frame) == address;
}

/*
 * In 3.11 that dying frame still looks like a caller, and a finaliser's old link may lead to it.
 * But no frame has been called from another while the loop is only being entered.
 */
static bool is_unflagged_entry(const struct reader *reader, uintptr_t address)
{
    const swv_frame *inner = swv_walk_frame(reader->walk, 0);
    size_t flag = reader->layout->frame.is_entry;
    uint8_t is_entry;
    return flag && inner && inner->pc - (reader->bias + reader->build->loop) < ENTRY_BYTES &&
           swv_walk_read(reader->walk, &is_entry, address + flag, 1) && !is_entry;
}

static NOINLINE bool is_caller(const struct reader *reader, uintptr_t state, uintptr_t caller,
                               uintptr_t address)
{
    uintptr_t chunk = read_wild_word(reader, state + reader->layout->thread.chunk);
    uintptr_t end = address - chunk <= CHUNK_START ? address : end_of_chain(reader, caller);
    return (end == address || follows_dying_frame(reader, caller, end, address)) &&
           !is_unflagged_entry(reader, address) &&
           is_in_chain(reader, innermost_record(reader, state), caller);
}

/* A generator that is not running has no link, so its frame is never in doubt. */
bool swvi_python_is_linked(const struct reader *reader, uintptr_t state, uintptr_t address)
{
    struct python_frame frame;
    return swvi_python_read_frame(reader, address, false, &frame) &&
           (LIKELY(!is_new(reader, &frame)) || is_caller(reader, state, frame.previous, address));
}

bool swvi_python_is_entering(const struct reader *reader, uintptr_t state, uintptr_t current,
                             uintptr_t outer)
{
    uintptr_t top = read_wild_word(reader, state + reader->layout->thread.chunk + sizeof top);
    uintptr_t end = end_of_chain(reader, outer), record = innermost_record(reader, state);
    struct python_frame frame;
    if (end != top) /* it is to run a function, whose frame has been pushed */
        return read_wild_frame(reader, end, &frame) && is_new(reader, &frame) &&
               end_of(reader, end, &frame) == top && is_in_chain(reader, record, outer);
    /* It is to resume a generator, unless it has done so and that one is calling or returned to. */
    uintptr_t generator = record + RECORD_FRAME;
    if (current != generator && read_wild_frame(reader, current, &frame) &&
        (frame.previous == generator ||
         (frame.owner == OWNED_BY_GENERATOR && reader->build->minor == 12)))
        return false;
    return !is_in_chain(reader, record, outer) &&
           is_in_chain(reader, read_wild_word(reader, record + RECORD_PREVIOUS), outer);
}
