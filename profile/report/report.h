/* Reports as text. Each returns 0, -ENOMEM or -EFBIG, and leaves write errors in the stream. */
#ifndef SWV_PROFILE_REPORT_REPORT_H
#define SWV_PROFILE_REPORT_REPORT_H

#include "profile/view.h"

struct report_options {
    FILE *stream;
    bool color;
    uint32_t show; /* SWV_SHOW_* */
    enum detail detail;
    uint32_t limit;     /* rows of a table; 0 for all */
    bool by_total;      /* orders a table by total time, not self time */
    bool short_form;    /* a table without the split by activity */
    double min_percent; /* of a branch of a tree */
};

int swvi_report_table(const swv_profile *profile, const struct report_options *options);
int swvi_report_tree(const swv_profile *profile, const struct report_options *options);

/* After an empty line, the hottest lines of scripts with the native code that they call, if any. */
int swvi_report_script_lines(const swv_profile *profile, const struct report_options *options,
                             uint32_t limit);

/* Returns -ENOENT if no function in any sample has this name, or has it in its title. */
int swvi_report_callers(const swv_profile *profile, const char *name,
                        const struct report_options *options);

/* For the files that implement the above. */

struct figure {
    char text[32];
};

struct figure swvi_count_text(uint64_t count);                                   /* "12,345" */
struct figure swvi_time_text(double ns);                                         /* "1.23 s" */
double swvi_percent(uint64_t part, uint64_t whole);                              /* 0 for 0 of 0 */
void swvi_print_heading(const struct report_options *options, const char *text); /* and a newline */

/* A place's address, title, line and marks, as far as the view has them; then a newline. */
void swvi_print_place(const struct view *view, const struct place *place,
                      const struct report_options *options);

/* What a report tells apart: the place without how it runs, or how well it is known. */
struct place swvi_place_key(const struct view *view, uint32_t place);

/*
 * By node, to be freed: whether no ancestor has the same key, where keys go by place and are below
 * key_count. Summing over those alone counts the time in a recursive function once.
 */
bool *swvi_find_outermost(struct view *view, const uint32_t *keys, uint32_t key_count);

#endif
