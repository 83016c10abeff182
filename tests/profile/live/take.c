/* swv_profiler_take: every sample is in one profile, and names survive the resolver's renewal. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stackweave/profiler.h>

#include "profile/model.h"
#include "symbols/resolve.h"
#include "tests/support/budget.h"
#include "tests/support/test.h"

static swv_profiler *profiler;
static volatile unsigned sink;

static NOINLINE void work_early(void)
{
    FOR_CPU_MS(60)
    sink += 1;
}

static NOINLINE void work_late(void)
{
    FOR_CPU_MS(60)
    sink += 3;
}

static bool mentions(const swv_profile *profile, const char *text)
{
    for (uint32_t i = 1; i < count_of(profile, STRINGS); i++)
        if (strstr(string_at(profile, i), text))
            return true;
    return false;
}

static swv_profile *take(void)
{
    swv_profile *profile;
    assert_int_equal(swv_profiler_take(profiler, &profile), 0);
    return profile;
}

static void a_profile_holds_its_own_time_and_no_other(void **state)
{
    (void)state;
    for (size_t spare = 0; spare < 2; spare++) {
        swvi_resolver_spare_bytes = spare << 30;
        assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
        swv_label_set("phase", "the first phase");
        work_early();
        swv_label_set("phase", "the second phase");
        swv_profile *early = take(), *late;
        work_late();
        assert_int_equal(swv_profiler_stop(profiler, &late), 0);
        assert_true(mentions(early, "work_early") && mentions(early, "the first phase"));
        assert_true(mentions(late, "work_late") && mentions(late, "the second phase"));
        assert_false(mentions(early, "work_late"));
        assert_false(mentions(late, "work_early") || mentions(late, "the first phase"));
        assert_int_equal(early->run.start_ns + early->run.duration_ns, late->run.start_ns);
        swv_profile_destroy(early);
        swv_profile_destroy(late);
    }
}

static void samples_may_be_discarded(void **state)
{
    (void)state;
    assert_int_equal(swv_profiler_take(NULL, NULL), -EINVAL);
    assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
    work_early();
    assert_int_equal(swv_profiler_take(profiler, NULL), 0);
    work_late();
    swv_profile *profile = take();
    assert_true(mentions(profile, "work_late"));
    assert_false(mentions(profile, "work_early"));
    swv_profile_destroy(profile);
    assert_int_equal(swv_profiler_stop(profiler, NULL), 0);
}

enum {
    PHASES = 6
};

static atomic_bool work_is_over;
static atomic_uint failures, phases_seen;
static _Atomic uint64_t periods;

static void add_up(swv_profile *profile)
{
    for (uint32_t i = 1; i <= swv_profile_sample_count(profile); i++)
        periods += sample_at(profile, i)->weight;
    for (int phase = 0; phase < PHASES; phase++) {
        char name[32];
        snprintf(name, sizeof name, "phase number %d", phase);
        phases_seen |= (unsigned)mentions(profile, name) << phase;
    }
    swv_profile_destroy(profile);
}

static void *keep_taking(void *unused)
{
    while (!work_is_over) {
        swv_profile *profile;
        if (swv_profiler_take(profiler, &profile) == 0)
            add_up(profile);
        else
            failures++;
        nanosleep(&(struct timespec){.tv_nsec = 3 * NS_PER_MS}, NULL);
    }
    return unused;
}

static void threads_may_take_at_once(void **state)
{
    (void)state;
    swvi_resolver_spare_bytes = (size_t)1 << 30;
    double before_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
    pthread_t takers[3];
    for (size_t i = 0; i < ARRAY_LENGTH(takers); i++)
        assert_int_equal(pthread_create(&takers[i], NULL, keep_taking, NULL), 0);
    for (int phase = 0; phase < PHASES; phase++) {
        char name[32];
        snprintf(name, sizeof name, "phase number %d", phase);
        swv_label_set("phase", name);
        work_early();
    }
    work_is_over = true;
    double spent_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID) - before_ms;
    for (size_t i = 0; i < ARRAY_LENGTH(takers); i++) {
        clockid_t clock;
        if (pthread_getcpuclockid(takers[i], &clock) == 0)
            spent_ms += clock_ms(clock);
        pthread_join(takers[i], NULL);
    }
    swv_profile *last;
    assert_int_equal(swv_profiler_stop(profiler, &last), 0);
    add_up(last);
    assert_int_equal(failures, 0);
    assert_int_equal(phases_seen, (1U << PHASES) - 1);
    assert_in_range(periods, PHASES * 60 / 2, 3 * (uint64_t)spent_ms / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_holds_its_own_time_and_no_other),
        cmocka_unit_test(samples_may_be_discarded),
        cmocka_unit_test(threads_may_take_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
