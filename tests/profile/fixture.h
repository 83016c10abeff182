/* Profiles whose every number follows from how they are built. The period is 1 ms. */
#ifndef SWV_TESTS_PROFILE_FIXTURE_H
#define SWV_TESTS_PROFILE_FIXTURE_H

#include "profile/recording/writer.h"

#define START_NS UINT64_C(5000000000)

extern const swv_module program_module, library_module;
extern const struct swvi_run fixture_run;

/* Holds everything that could break out of a format, and how it must be shown. */
#define HOSTILE "a\"b;c\n</script><!--<script>\x1b[2J\xff\xc2\x9b\xe2\x80\xae'\\ \xc3\xa9"
#define HOSTILE_SHOWN(semicolon)                                                             \
    "a\"b" semicolon "c\\x0a</script><!--<script>\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae'\\ " \
    "\xc3\xa9"

swv_source_frame native(const char *name, uint32_t flags);
swv_source_frame script(const char *name, const char *source, int first_line, int line,
                        uint32_t flags);

/* Frames are given from the root. What the sample leaves at 0 gets an ordinary value. */
#define ADD(writer, sample, ...)                                 \
    add_stack(writer, sample, (swv_source_frame[]){__VA_ARGS__}, \
              sizeof(swv_source_frame[]){__VA_ARGS__} / sizeof(swv_source_frame))
#define SAMPLE(...) ((struct swvi_sample){__VA_ARGS__})
int add_stack(struct swvi_writer *writer, struct swvi_sample sample, swv_source_frame *frames,
              size_t count);

/* 100 periods in 8 samples and 2 threads; fixture_folded lists them. */
void add_fixture(struct swvi_writer *writer);
extern const char fixture_folded[];

/* Pairs of functions that only a path or a tag tells apart; each first has 1 period, each second 9.
 */
void add_namesakes(struct swvi_writer *writer);

/* Returns 0 or the writer's error. */
int write_fixture(const char *path);

#endif
