/* Other threads change and free these lists meanwhile, so every read is wild and every loop
 * bounded.
 */
#include "hosts/python/threads.h"

#include <pthread.h>

#define MOST_VISITS 16384

/* A process may hold several builds, and each has states of its own. */
static SIGNAL_SAFE_TLS struct {
    const struct python_build *build;
    uintptr_t state;
} last;

static bool has_our_id(const struct reader *reader, uintptr_t state)
{
    return read_wild_word(reader, state + reader->layout->thread.id) == (uintptr_t)pthread_self();
}

/*
 * Up to 3.12, one thread may borrow a state that another made, and that state keeps the other's id.
 * A state with a cframe on a thread's stack is surely running there.
 */
static bool is_ours(const struct reader *reader, uintptr_t state)
{
    const struct python_layout *layout = reader->layout;
    uintptr_t top = layout->thread.cframe ? swv_walk_stack_top(reader->walk) : 0;
    if (!top)
        return has_our_id(reader, state);
    uintptr_t cframe = read_wild_word(reader, state + layout->thread.cframe);
    if (cframe == state + layout->thread.root_cframe)
        return has_our_id(reader, state);
    /* A layout callback sees only the frame that the walk has reached. */
    const swv_frame *inner = swv_walk_frame(reader->walk, 0);
    if (!inner || !inner->sp)
        return has_our_id(reader, state);
    return cframe >= inner->sp && cframe < top;
}

uintptr_t swvi_python_last_state(const struct reader *reader)
{
    return last.build == reader->build && last.state && is_ours(reader, last.state) ? last.state
                                                                                    : 0;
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

size_t swvi_python_find_states(const struct reader *reader, uintptr_t states[MOST_STATES])
{
    const struct python_layout *layout = reader->layout;
    size_t count = 0, visits = 0;
    uintptr_t idle = 0;
    for (uintptr_t interpreter = first_interpreter(reader); interpreter && visits++ < MOST_VISITS;
         interpreter = next_interpreter(reader, interpreter)) {
        uintptr_t state = read_wild_word(reader, interpreter + layout->interpreter.threads);
        for (; state && count < MOST_STATES && visits++ < MOST_VISITS;
             state = read_wild_word(reader, state + layout->thread.next)) {
            if (!is_ours(reader, state))
                continue;
            if (is_idle(reader, state))
                idle = state;
            else
                states[count++] = state;
        }
    }
    last.build = reader->build;
    last.state = count ? states[0] : idle;
    return count;
}
