#include "cli/record/pace.h"

#include "runtime/sampler/ring.h"

/* Modules come in bursts, and a call for each would slow the program that loads them. */
#define AFTER_NEWS_NS (5 * NS_PER_MS)

/* Rounds still count the seconds in the file and on the terminal, and free dead processes' rings.
 */
#define IDLE_NS NS_PER_SECOND

struct swvi_pause swvi_pause_after(const struct swvi_round *round)
{
    const uint32_t urgent = RING_CALL_MODULE | RING_CALL_FILLING;
    if (round->has_news)
        return (struct swvi_pause){AFTER_NEWS_NS, RING_CALL_FILLING};
    if (round->must_hurry)
        return (struct swvi_pause){HURRIED_NS, urgent};
    if (!round->has_samples)
        return (struct swvi_pause){IDLE_NS, urgent | RING_CALL_RECORD};
    /* New code is apt to be short-lived, and its scripts must be read before they are deleted. */
    uint64_t length_ns = round->since_news_ns / 2;
    uint64_t until_flush_ns =
        round->since_flush_ns < FLUSH_NS ? FLUSH_NS - round->since_flush_ns : 0;
    if (length_ns < HURRIED_NS)
        length_ns = HURRIED_NS;
    return (struct swvi_pause){length_ns < until_flush_ns ? length_ns : until_flush_ns, urgent};
}
