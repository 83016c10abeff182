#include "profile/diff/noise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Caches and the scheduler move a function's time a little, however many samples measure it. */
#define TIME_JITTER 0.015

/* A function needs this many samples in the two runs to have a say in the common factor. */
#define ENOUGH_SAMPLES 40

/* In periods. Only the two ends of a longer wait are in doubt. */
#define SURE_WAIT 9

static double block_size(const swv_profile *profile, const struct sample *sample)
{
    const struct label *label = label_at(profile, sample->labels);
    bool has_size = strcmp(string_at(profile, label->key), SIZE_LABEL) == 0;
    return has_size ? (double)strtoull(string_at(profile, label->value), NULL, 10) : 0;
}

/* A block that nearly fills its stretch of bytes was all but sure to be picked. */
static struct amount amount_of_block(const swv_profile *profile, const struct sample *sample)
{
    double bytes = sample->weight, size = block_size(profile, sample);
    return (struct amount){bytes, size >= profile->run.interval ? 0 : bytes * fabs(bytes - size)};
}

/*
 * A wait is measured, so a long one is no less sure than one of a few periods. But it is chance
 * where a thread loses its CPU, so all of the time that it is then queued is like one sample.
 */
static double variance_in_periods(enum thread_state state, double periods)
{
    return state == STATE_WAITING ? fmin(periods, SURE_WAIT) : periods * periods;
}

struct amount swvi_amount_of(const swv_profile *profile, const struct sample *sample,
                             struct spell *spell)
{
    if (profile->run.interval)
        return amount_of_block(profile, sample);
    enum thread_state state = state_of(stack_at(profile, sample->stack));
    bool goes_on = state != STATE_RUNNING && spell->stack == sample->stack;
    double before = goes_on ? spell->periods : 0, period = (double)profile->run.period_ns;
    *spell = (struct spell){sample->stack, before + sample->weight};
    double added = variance_in_periods(state, spell->periods) - variance_in_periods(state, before);
    return (struct amount){sample->weight * period, added * period * period};
}

static bool has_enough_samples(const struct amount *amount)
{
    return amount->sum * amount->sum >= ENOUGH_SAMPLES * amount->variance;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Each function has one vote, or else the heaviest would pass its own change off as the common one.
 */
double swvi_common_factor(const struct costs *functions, size_t count, double *ratios)
{
    size_t used = 0;
    for (const struct costs *each = functions; each < functions + count; each++) {
        struct costs both = {{{each->of[OLD].sum + each->of[NEW].sum,
                               each->of[OLD].variance + each->of[NEW].variance}}};
        if (each->of[OLD].sum > 0 && each->of[NEW].sum > 0 && has_enough_samples(&both.of[OLD]))
            ratios[used++] = each->of[NEW].sum / each->of[OLD].sum;
    }
    /* With only one vote, nothing shows that a change is more than that function's own. */
    if (used < 2)
        return 1;
    qsort(ratios, used, sizeof *ratios, compare_doubles);
    /* Of the numbers between the two in the middle, this is the nearest to 1. */
    return fmin(fmax(1, ratios[(used - 1) / 2]), ratios[used / 2]);
}

struct yardstick swvi_yardstick(struct costs whole, double factor, bool is_time)
{
    bool may_drift = is_time && factor <= MAX_DRIFT && factor >= 1 / MAX_DRIFT;
    return (struct yardstick){whole, is_time ? TIME_JITTER : 0, may_drift ? factor : 1};
}

/* What one sample typically weighs. */
static double grain_of(const struct amount *amount)
{
    return amount->sum > 0 ? amount->variance / amount->sum : 0;
}

/* A run with no sample of a function would have had ones like the other run's, at its own rate. */
static double likely_grain(const struct yardstick *yardstick, const struct costs *costs,
                           enum side side)
{
    if (costs->of[side].sum > 0)
        return grain_of(&costs->of[side]);
    double own = grain_of(&yardstick->whole.of[side]),
           other = grain_of(&yardstick->whole.of[!side]);
    return grain_of(&costs->of[!side]) * (own > 0 && other > 0 ? own / other : 1);
}

/*
 * A run's own samples understate its noise when they are few or none, which matters if its rate is
 * the lower. So the noise is also worked out as if each run had sampled the other's amount.
 * export/page/changes.js has this rule too, for the sums that only the page makes.
 */
struct change swvi_judge(const struct yardstick *yardstick, const struct costs *costs)
{
    double before = costs->of[OLD].sum, after = costs->of[NEW].sum;
    double own = costs->of[OLD].variance + costs->of[NEW].variance;
    double crossed =
        before * likely_grain(yardstick, costs, NEW) + after * likely_grain(yardstick, costs, OLD);
    double jitter = yardstick->jitter * (before + after) / 2;
    struct change change = {after - before,
                            MARGIN_DEVIATIONS * sqrt(fmax(own, crossed) + jitter * jitter), NOISE};
    /* Half a unit keeps the rounding of exact amounts from counting as a change. */
    double margin = change.noise + 0.5;
    if (after - before * fmax(1, yardstick->drift) > margin)
        change.verdict = MORE;
    else if (before * fmin(1, yardstick->drift) - after > margin)
        change.verdict = LESS;
    else if (fabs(change.amount) > margin)
        change.verdict = DRIFT;
    return change;
}
