/* Other threads change and free these lists meanwhile, so every read is wild and every loop
 * bounded.
 */
#include "hosts/python/threads.h"

#include <sys/syscall.h>

#include "base/arch.h"
#include "hosts/python/frame.h"

#define MOST_VISITS 16384

/* A state whose innermost run is longer than this is known only by its id. */
#define LONGEST_RUN 1024

/* A process may hold several builds, and each has states of its own. */
static SIGNAL_SAFE_TLS struct {
    const struct python_build *build;
    uintptr_t state;
} last;

static bool has_our_id(const struct reader *reader, uintptr_t state)
{
    uintptr_t id = swv_walk_thread(reader->walk, NULL);
    return id && read_wild_word(reader, state + reader->layout->thread.id) == id;
}

/*
 * A thread that ends in the midst of Python leaves its state in the list, and a later thread gets
 * the same id and the same stack. From 3.11 the kernel's id follows the other, and tells them
 * apart. Some releases do not renew that one in a forked child, where the thread that forked is the
 * first.
 */
static bool is_abandoned(const struct reader *reader, uintptr_t state)
{
    if (reader->build->minor < 11)
        return false;
    int tid;
    swv_walk_thread(reader->walk, &tid);
    uintptr_t owner = read_wild_word(reader, state + reader->layout->thread.id + sizeof owner);
    return owner && owner != (uintptr_t)tid && tid != swvi_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
}

int swvi_python_frame_holding(const struct reader *reader, uintptr_t address, int from)
{
    for (const swv_frame *frame; (frame = swv_walk_frame(reader->walk, from)); from++)
        if (address >= frame->sp && address < frame->cfa)
            return from;
    return -1;
}

enum whose swvi_python_whose_stack(const struct reader *reader, uintptr_t address)
{
    /* A layout callback sees only the frame that the walk has reached. */
    const swv_frame *inner = swv_walk_frame(reader->walk, 0);
    if (!address || !inner || !inner->sp)
        return STACK_UNKNOWN;
    /* Beside a suspended stack, this thread runs another, which may lie anywhere. */
    uintptr_t top = swv_walk_is_suspended(reader->walk) ? 0 : swv_walk_stack_top(reader->walk);
    if (top)
        return address >= inner->sp && address < top ? STACK_OURS : STACK_OTHER;
    return swvi_python_frame_holding(reader, address, 0) >= 0 ? STACK_OURS : STACK_UNKNOWN;
}

/* The anchor of the state's innermost run, or 0. */
static uintptr_t first_anchor(const struct reader *reader, uintptr_t state)
{
    const struct python_layout *layout = reader->layout;
    if (layout->thread.cframe) {
        uintptr_t cframe = read_wild_word(reader, state + layout->thread.cframe);
        return cframe == state + layout->thread.root_cframe ? 0 : cframe;
    }
    uintptr_t frame = read_wild_word(reader, state + layout->thread.frame);
    for (int count = 0; frame && count < LONGEST_RUN; count++) {
        uintptr_t previous = read_wild_word(reader, frame + layout->frame.previous);
        uint8_t owner;
        if (!swv_walk_read_wild(reader->walk, &owner, frame + layout->frame.owner, 1))
            break;
        if (owner >= OWNED_BY_LOOP)
            return previous || reader->build->minor < 15 ? frame : 0;
        frame = previous;
    }
    return 0;
}

/* A thread may run a state that another has made, and that state keeps the other's id. */
static bool is_ours(const struct reader *reader, uintptr_t state)
{
    enum whose whose = swvi_python_whose_stack(reader, first_anchor(reader, state));
    return whose == STACK_UNKNOWN ? has_our_id(reader, state) : whose == STACK_OURS;
}

/* A dead thread's stack may have lain where ours does, so a loop must vouch for a borrowed state.
 */
static bool is_borrowed(const struct reader *reader, uintptr_t state)
{
    uintptr_t anchor = first_anchor(reader, state);
    if (swvi_python_whose_stack(reader, anchor) != STACK_OURS)
        return false;
    int holder = swvi_python_frame_holding(reader, anchor, 0);
    return holder < 0 || swv_walk_role(reader->walk, holder) == ROLE_LOOP;
}

uintptr_t swvi_python_last_state(const struct reader *reader)
{
    if (last.build != reader->build || !last.state)
        return 0;
    /* From 3.13 the anchor is not at hand, but the walk is about to come to it. */
    bool goes_by_id = !reader->layout->thread.cframe && has_our_id(reader, last.state);
    return goes_by_id || is_ours(reader, last.state) ? last.state : 0;
}

static uintptr_t first_interpreter(const struct reader *reader)
{
    uintptr_t runtime = variable_address(reader, &reader->build->runtime);
    return read_wild_word(reader, runtime + reader->layout->runtime.interpreters);
}

static uintptr_t next_interpreter(const struct reader *reader, uintptr_t interpreter)
{
    return read_wild_word(reader, interpreter + reader->layout->interpreter.next);
}

bool swvi_python_has_subinterpreters(const struct reader *reader)
{
    uintptr_t first = first_interpreter(reader);
    return first && next_interpreter(reader, first);
}

static bool is_idle(const struct reader *reader, uintptr_t state)
{
    const struct python_layout *layout = reader->layout;
    if (layout->thread.cframe)
        return read_wild_word(reader, state + layout->thread.cframe) ==
               state + layout->thread.root_cframe;
    /* From 3.15, every state has one frame that stands for none. */
    uintptr_t frame = read_wild_word(reader, state + layout->thread.frame);
    return !frame ||
           (reader->build->minor >= 15 && !read_wild_word(reader, frame + layout->frame.previous));
}

size_t swvi_python_find_states(const struct reader *reader, bool also_borrowed,
                               uintptr_t states[MOST_STATES])
{
    const struct python_layout *layout = reader->layout;
    size_t count = 0, visits = 0;
    uintptr_t idle = 0;
    for (uintptr_t interpreter = first_interpreter(reader); interpreter && visits++ < MOST_VISITS;
         interpreter = next_interpreter(reader, interpreter)) {
        uintptr_t state = read_wild_word(reader, interpreter + layout->interpreter.threads);
        for (; state && count < MOST_STATES && visits++ < MOST_VISITS;
             state = read_wild_word(reader, state + layout->thread.next)) {
            if (has_our_id(reader, state) ? !is_ours(reader, state) || is_abandoned(reader, state)
                                          : !also_borrowed || !is_borrowed(reader, state))
                continue;
            if (is_idle(reader, state))
                idle = state;
            else
                states[count++] = state;
        }
    }
    if (count || idle) {
        last.build = reader->build;
        last.state = count ? states[0] : idle;
    }
    return count;
}
