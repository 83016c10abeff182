/* Telling a change from what two runs of one program differ by anyway. */
#ifndef SWV_PROFILE_DIFF_NOISE_H
#define SWV_PROFILE_DIFF_NOISE_H

#include "profile/diff/pairing.h"
#include "profile/model.h"

/* Chance alone takes one function in two thousand beyond this many standard deviations. */
#define MARGIN_DEVIATIONS 3.5

/* A clock's speed and a busy neighbour slow all functions alike, by up to this factor. */
#define MAX_DRIFT 1.25

/* An estimate from samples, in nanoseconds or in bytes. */
struct amount {
    double sum, variance;
};

/* What a function or a stack cost in each of two runs. */
struct costs {
    struct amount of[SIDE_COUNT];
};

/* What judging a part takes to know of the two runs as a whole. */
struct yardstick {
    struct costs whole;
    double jitter; /* the relative standard deviation of a function's true cost between runs */
    double drift;  /* the factor by which the machine may have been slower in the new run */
};

enum verdict {
    NOISE, /* sampling explains it */
    DRIFT, /* sampling and the machine's speed do */
    MORE,
    LESS
};

struct change {
    double amount; /* new less old */
    double noise;  /* the largest change, up or down, that passes for noise */
    enum verdict verdict;
};

/* The latest samples of a thread, if they had one stack and were off the CPU. */
struct spell {
    uint32_t stack;
    double periods;
};

/* Samples must come in order of time. `spell` is that of the sample's thread, and is updated. */
struct amount swvi_amount_of(const swv_profile *profile, const struct sample *sample,
                             struct spell *spell);

/*
 * The median factor by which the functions that have enough samples have changed, or 1 if none has.
 * `ratios` is room for `count` numbers.
 */
double swvi_common_factor(const struct costs *functions, size_t count, double *ratios);

/* `factor` is from swvi_common_factor. */
struct yardstick swvi_yardstick(struct costs whole, double factor, bool is_time);

struct change swvi_judge(const struct yardstick *yardstick, const struct costs *costs);

static inline void add_costs(struct costs *sum, const struct costs *part)
{
    for (enum side side = OLD; side <= NEW; side++) {
        sum->of[side].sum += part->of[side].sum;
        sum->of[side].variance += part->of[side].variance;
    }
}

#endif
