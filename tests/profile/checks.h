/* Short forms for the tests of this folder. Each fails the test on an error. */
#ifndef SWV_TESTS_PROFILE_CHECKS_H
#define SWV_TESTS_PROFILE_CHECKS_H

#include "tests/profile/fixture.h"
#include "tests/support/test.h"

#include <stdlib.h>

static inline struct swvi_writer *open_writer(const char *path)
{
    struct swvi_writer *writer;
    assert_int_equal(swvi_writer_open(path, &fixture_run, &writer, NULL), 0);
    return writer;
}

static inline swv_profile *snapshot(struct swvi_writer *writer)
{
    swv_profile *profile;
    assert_int_equal(swvi_writer_snapshot(writer, &profile, NULL), 0);
    return profile;
}

static inline char *export_text(const swv_profile *profile, uint32_t format, uint32_t show)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    swv_save_options options = {.size = sizeof options, .format = format, .show = show};
    assert_int_equal(swv_profile_write(profile, stream, &options, NULL), 0);
    assert_int_equal(fclose(stream), 0);
    return text;
}

/* Frees the profile. */
static inline void assert_folded(swv_profile *profile, uint32_t show, const char *expected)
{
    char *text = export_text(profile, SWV_FORMAT_FOLDED, show);
    assert_string_equal(text, expected);
    free(text);
    swv_profile_destroy(profile);
}

#endif
