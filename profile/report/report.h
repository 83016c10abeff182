/* Reports as text. Each returns 0, -ENOMEM or -EFBIG, and leaves write errors in the stream. */
#ifndef SWV_PROFILE_REPORT_REPORT_H
#define SWV_PROFILE_REPORT_REPORT_H

#include "profile/view.h"

struct report_options {
    FILE *stream;
    bool color;
    unsigned width;     /* the columns that a row should fit, or 0 to keep all of it */
    bool keeps_columns; /* only names give way to the width, as programs may read the figures */
    uint32_t show;      /* SWV_SHOW_* */
    enum detail detail;
    uint32_t limit;     /* rows of a table; 0 for all */
    bool by_total;      /* orders a table by total time, not self time */
    bool short_form;    /* for the summary: only rows with self time, and no split by activity */
    double min_percent; /* the smallest branch of a tree that is shown */
};

int swvi_report_table(const swv_profile *profile, const struct report_options *options);
int swvi_report_tree(const swv_profile *profile, const struct report_options *options);

/*
 * Prints the table of functions and, where they apply, short ones of script lines, live bytes and
 * threads. Each follows an empty line.
 */
int swvi_report_hottest(const swv_profile *profile, const struct report_options *options);

/* Returns -ENOENT if no function in any sample has this name, or has it in its title. */
int swvi_report_callers(const swv_profile *profile, const char *name,
                        const struct report_options *options);

/* Prints the text of the functions that have this name, with each line's share. Likewise. */
int swvi_report_source(const swv_profile *profile, const char *name,
                       const struct report_options *options);

/* For the files that implement the above. */

/* The functions, and the lines of scripts with the native code that they call. */
int swvi_report_functions_and_lines(const swv_profile *profile,
                                    const struct report_options *options);

/* The same for the live bytes, if the profile has others too. */
int swvi_report_live(const swv_profile *profile, const struct report_options *options);

/* The shares of processes and threads, if there are several. */
int swvi_report_threads(const swv_profile *profile, const struct report_options *options);

struct figure {
    char text[32];
};

struct figure swvi_count_text(uint64_t count);                                   /* "12,345" */
struct figure swvi_time_text(double ns);                                         /* "1.23 s" */
struct figure swvi_bytes_text(uint64_t bytes);                                   /* "1.2 MiB" */
struct figure swvi_weight_text(const swv_profile *profile, uint64_t weight);     /* either */
double swvi_percent(uint64_t part, uint64_t whole);                              /* 0 for 0 of 0 */
void swvi_print_heading(const struct report_options *options, const char *text); /* and a newline */

/* The columns that are left after `column`, but no fewer than `least`. */
size_t swvi_room_after(const struct report_options *options, int column, size_t least);

/*
 * A place's address, title, line and marks, as far as the view has them; then a newline. `column`
 * is how much of the row has been printed.
 */
void swvi_print_place(struct view *view, const struct place *place, int column,
                      const struct report_options *options);

/* What a view must show for a function to be found by this name. */
uint32_t swvi_show_for(const char *name, const struct report_options *options);

/*
 * Returns, for each place, 0 unless it matches the name. The caller frees the array. A part of a
 * title counts as a match only if no whole or bare name matches. With `each_apart`, the functions
 * that have such a name get their routines' numbers, so one that calls another does not hide it. If
 * nothing matches, the view's error becomes -ENOENT.
 */
uint32_t *swvi_match_places(struct view *view, const char *name, bool each_apart);

/*
 * The parts of a place by which a report tells rows apart. Whether the frame was interpreted,
 * compiled, inlined, restored or approximate is left out.
 */
struct place swvi_place_key(const struct view *view, uint32_t place);

/* Returns, for each node, the periods in the node and all below it. The caller frees the array. */
uint64_t *swvi_total_weights(struct view *view);

/* Whether any of its places is approximate. */
bool swvi_has_doubts(const struct view *view);

/*
 * Returns an array, which the caller frees, that says for each key whether it is in doubt: whether
 * its function or line was known only roughly for over a quarter of its time. `keys` is as below.
 */
bool *swvi_find_doubtful(struct view *view, const uint32_t *keys, uint32_t key_count);

/*
 * Returns an array, which the caller frees, that says for each node whether none of its ancestors
 * has the same key. `keys` is indexed by place, and each key is below key_count. Summing over those
 * nodes alone counts the time in a recursive function once.
 */
bool *swvi_find_outermost(struct view *view, const uint32_t *keys, uint32_t key_count);

#endif
