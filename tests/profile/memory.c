/* Fails each allocation in turn: the result is -ENOMEM, or the same as with none failing. */
#include "profile/diff/page.h"
#include "profile/diff/text.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/report/report.h"
#include "profile/report/summary.h"
#include "tests/profile/checks.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <string.h>

static long countdown = -1;

static bool fails(void)
{
    if (countdown-- != 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, parameters, arguments, failure)      \
    type __real_##name parameters;                            \
    type __wrap_##name parameters;                            \
    type __wrap_##name parameters                             \
    {                                                         \
        return fails() ? (failure) : __real_##name arguments; \
    }
/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), NULL)
WRAP(char *, strndup, (const char *text, size_t size), (text, size), NULL)
WRAP(int, vasprintf, (char **out, const char *format, va_list list), (out, format, list), -1)
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
    TABLE = SWV_FORMAT_PPROF + 1,
    TREE,
    CALLERS,
    SOURCE,
    MERGE,
    DIFF,
    JOB_END
};

static int show_merged(const swv_profile *profile, swv_profile *other, FILE *stream)
{
    struct merge *merge = swvi_merge_create();
    swv_profile *sum = NULL;
    other->run.period_ns = 1500000;
    int result = merge ? swvi_merge_add(merge, profile, "a", NULL) : -ENOMEM;
    if (result == 0)
        result = swvi_merge_add(merge, other, "b", NULL);
    if (result == 0)
        result = swvi_merge_finish(merge, &sum, NULL);
    swv_save_options save = {.size = sizeof save, .format = SWV_FORMAT_RECORDING};
    if (result == 0)
        result = swv_profile_write(sum, stream, &save, NULL);
    swvi_merge_destroy(merge);
    swv_profile_destroy(sum);
    return result;
}

static int show_diff(const swv_profile *profile, const swv_profile *other, FILE *stream)
{
    struct comparison comparison;
    int result = swvi_comparison_init(&comparison, other, profile,
                                      &(struct diff_options){.names = {"a", "b"}});
    if (result == 0)
        result = swvi_diff_print_tables(&comparison, &(struct report_options){.stream = stream});
    if (result == 0)
        result = swvi_diff_write_page(&comparison, &(struct sink){.stream = stream});
    swvi_comparison_free(&comparison);
    return result;
}

static int show_with_another(const swv_profile *profile, int job, FILE *stream)
{
    swv_profile *other = NULL;
    int result = swv_profile_open("other.swv", &other, NULL);
    if (result == 0)
        result =
            job == MERGE ? show_merged(profile, other, stream) : show_diff(profile, other, stream);
    swv_profile_destroy(other);
    return result;
}

static int show(swv_profile *profile, int job, FILE *stream)
{
    struct report_options options = {.stream = stream, .detail = BY_LINE};
    switch (job) {
    case TABLE:
        return swvi_summary_print(profile, stream)
                   ?: swvi_report_hottest(profile, &(struct report_options){
                                                       .stream = stream, .width = 60, .limit = 10});
    case SOURCE:
        return swvi_report_source(profile, "parse", &options);
    case MERGE:
    case DIFF:
        return show_with_another(profile, job, stream);
    case TREE:
        return swvi_report_tree(profile, &options);
    case CALLERS:
        return swvi_report_callers(profile, "sweep", &options);
    }
    swv_save_options save = {.size = sizeof save, .format = (uint32_t)job};
    return swv_profile_write(profile, stream, &save, NULL);
}

static int run_job(int job, char **text, size_t *size)
{
    FILE *stream = open_memstream(text, size);
    swv_profile *profile = NULL;
    struct filter filter = {
        .processes = (const char *[]){"lua"}, .process_count = 1, .to_ns = UINT64_MAX};
    int result = swv_profile_open("fixture.swv", &profile, NULL);
    if (result == 0)
        result = swvi_profile_filter(profile, &filter, NULL);
    if (result == 0)
        result = show(profile, job, stream);
    swv_profile_destroy(profile);
    fclose(stream);
    return result;
}

static void reading_and_showing(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("fixture.swv");
    add_fixture(writer);
    add_namesakes(writer);
    ADD(writer, SAMPLE(0), script("rough", "a.lua", 1, 2, SWV_FRAME_APPROXIMATE));
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    writer = open_writer("other.swv");
    add_namesakes(writer);
    ADD(writer, SAMPLE(0), script("parse", "/old/app.lua", 9, 10, 0), native("gone", 0));
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    for (int job = SWV_FORMAT_RECORDING; job < JOB_END; job++) {
        char *expected, *text;
        size_t expected_size, size;
        assert_int_equal(run_job(job, &expected, &expected_size), 0);
        long failing = 0;
        for (bool reached = true; reached; failing++) {
            countdown = failing;
            int result = run_job(job, &text, &size);
            reached = countdown < 0;
            countdown = -1;
            if (result != -ENOMEM) {
                assert_int_equal(result, 0);
                assert_int_equal(size, expected_size);
                assert_memory_equal(text, expected, size);
            }
            free(text);
        }
        assert_true(failing > 30);
        free(expected);
    }
}

static void the_writer_keeps_what_came_before(void **state)
{
    (void)state;
    for (long failing = 0, reached = true; reached; failing++) {
        struct swvi_writer *writer = open_writer(NULL);
        countdown = failing;
        add_fixture(writer);
        add_namesakes(writer);
        reached = countdown < 0;
        countdown = -1;
        swv_profile *profile = snapshot(writer);
        assert_int_equal(swv_profile_sample_count(profile), swvi_writer_sample_count(writer));
        char *text = export_text(profile, SWV_FORMAT_FOLDED, 0);
        assert_null(strstr(text, "[unknown]"));
        assert_true(reached || strncmp(text, fixture_folded, strlen(fixture_folded)) == 0);
        free(text);
        swv_profile_destroy(profile);
        swvi_writer_free(writer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_and_showing),
        cmocka_unit_test(the_writer_keeps_what_came_before),
    };
    json_set_alloc_funcs(__wrap_malloc, free); /* --wrap does not reach into a shared library */
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
