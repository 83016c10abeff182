/* Two runs whose samples a test makes up, and their comparison. The period is 1 ms. */
#ifndef SWV_TESTS_PROFILE_DIFF_RUNS_H
#define SWV_TESTS_PROFILE_DIFF_RUNS_H

#include "profile/diff/text.h"
#include "tests/profile/checks.h"

#include <string.h>

static struct swvi_writer *runs[SIDE_COUNT];
static struct swvi_run facts[SIDE_COUNT];
static struct diff_options options;
static uint32_t text_crc; /* that both runs give for every file */
static char *output;

static inline int begin_runs(void **state)
{
    (void)state;
    for (enum side side = OLD; side <= NEW; side++) {
        facts[side] = (struct swvi_run){.period_ns = 1000000, .start_ns = START_NS};
        runs[side] = open_writer(NULL);
    }
    text_crc = 0;
    options = (struct diff_options){.names = {"old.swv", "new.swv"}};
    return 0;
}

static inline int end_runs(void **state)
{
    (void)state;
    swvi_writer_free(runs[OLD]);
    swvi_writer_free(runs[NEW]);
    free(output);
    output = NULL;
    return 0;
}

#define RUNS_TEST(name) cmocka_unit_test_setup_teardown(name, begin_runs, end_runs)

/* Adds `count` samples with these frames, which are given from the root. */
#define SPEND(side, count, sample, ...)  \
    for (int i_ = 0; i_ < (count); i_++) \
    ADD(runs[side], sample, __VA_ARGS__)

/* Returns what `print` writes of the comparison, with each run of spaces as one. */
static inline const char *compare_with(void (*print)(struct comparison *, FILE *))
{
    swv_profile *profiles[SIDE_COUNT];
    for (enum side side = OLD; side <= NEW; side++) {
        swvi_writer_set_run(runs[side], &facts[side]);
        profiles[side] = snapshot(runs[side]);
        for (uint32_t i = 1; i < count_of(profiles[side], FUNCTIONS); i++)
            ROW_AT(&profiles[side]->tables[FUNCTIONS], struct function, i)->text_crc = text_crc;
    }
    struct comparison comparison;
    assert_int_equal(swvi_comparison_init(&comparison, profiles[OLD], profiles[NEW], &options), 0);
    free(output);
    size_t size;
    FILE *stream = open_memstream(&output, &size);
    print(&comparison, stream);
    assert_int_equal(fclose(stream), 0);
    swvi_comparison_free(&comparison);
    swv_profile_destroy(profiles[OLD]);
    swv_profile_destroy(profiles[NEW]);

    char *end = output;
    for (const char *at = output; *at; at++)
        if (*at != ' ' || (end > output && end[-1] != ' '))
            *end++ = *at;
    *end = '\0';
    return output;
}

#endif
