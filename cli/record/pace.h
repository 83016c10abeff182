/*
 * When the recorder next drains the rings. Each waking costs as much as naming dozens of samples,
 * so it sleeps as long as it may, and the processes call it when something cannot wait.
 */
#ifndef SWV_CLI_RECORD_PACE_H
#define SWV_CLI_RECORD_PACE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define HURRIED_NS (25 * NS_PER_MS)
#define FLUSH_NS (250 * NS_PER_MS) /* a recorder that is killed loses no older samples */

/* What a round of draining found. */
struct swvi_round {
    bool has_news;    /* a process, or a module */
    bool has_samples; /* that are not in the file yet, or that it has only just got */
    bool must_hurry;  /* something is under way of whose progress no call would tell */
    uint64_t since_news_ns, since_flush_ns;
};

struct swvi_pause {
    uint64_t length_ns;
    uint32_t calls; /* the RING_CALL_* that may end it */
};

struct swvi_pause swvi_pause_after(const struct swvi_round *round);

#endif
