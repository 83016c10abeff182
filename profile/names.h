/*
 * What each function of a profile is called in reports and exports.
 *
 * A "string" is a number in the profile's table of strings, which may hold any bytes. A "text" is a
 * number in names.texts, all of which are printable. A comment such as "by function" says what an
 * array is indexed by.
 */
#ifndef SWV_PROFILE_NAMES_H
#define SWV_PROFILE_NAMES_H

#include "profile/model.h"

#define UNKNOWN_NAME "[unknown]"

/*
 * A function as people see it. It may stand for several of the recording's function records. Its
 * names and paths are texts.
 */
struct routine {
    uint64_t digest;   /* of its definition, or 0 */
    uint64_t spelling; /* a hash of those of its strings that had to be escaped, or 0 */
    uint32_t title;    /* "parse (app.lua:12)", "str_gsub (string.gsub)", "step [a.c]" */
    uint32_t suffix;   /* the end of the title, if that tells it from another: " [a.c]" */
    uint32_t name;     /* "parse", "str_gsub" */
    uint32_t vm_name;  /* "string.gsub", if it differs from the name */
    uint32_t source, first_line;
    uint32_t module;   /* its path */
    bool shows_module; /* in its suffix */
    bool is_script;
    bool is_marker; /* not a function, but a frame that says what is missing or unknown */
    /* Set on a marker of missing script frames: a script frame above it may not be the nearest. */
    bool hides_scripts;
    bool is_vm_work; /* a marker for a VM's unnamed functions, which are folded and not missing */
};

struct names {
    const swv_profile *profile;
    struct rows texts, routines;
    uint32_t *routine_of; /* by function */
    uint32_t *text_of;    /* by string; 0 until it is asked for */
    uint32_t *file_of;  /* by text, for a script's source: the spelling that stands for its file */
    uint32_t *short_of; /* by such a spelling: the shortened path */
    uint32_t source_count;
    int *error;
};

void swvi_names_init(struct names *names, const swv_profile *profile, int *error);
void swvi_names_free(struct names *names);

/* The text for a string of the profile. */
uint32_t swvi_names_text(struct names *names, uint32_t string);

/* A new text, from parts that are printable already. */
uint32_t swvi_names_format(struct names *names, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A shortened path: the file's name, with as many folders as tell a script from the others. */
const char *swvi_names_short_source(const struct names *names, uint32_t source);

/* One text for all spellings of a script's path, or 0 if no script has this source. */
uint32_t swvi_names_script_source(const struct names *names, uint32_t source);

/* "lua: worker (4711)". */
uint32_t swvi_names_thread(struct names *names, uint32_t thread);

/* The command that was profiled, or some words in its place. */
const char *swvi_names_command(struct names *names);

/* A new routine that is a marker. */
uint32_t swvi_names_marker(struct names *names, uint32_t title, bool hides_scripts);

/* The one word for an activity, in reports, on the page and in pprof's labels: "native", "GC". */
const char *swvi_activity_name(unsigned activity);

/* "running", "waiting" or "queued". */
const char *swvi_state_name(enum thread_state state);

static inline const char *name_at(const struct names *names, uint32_t text)
{
    return text_at(&names->texts, text);
}

static inline const struct routine *routine_at(const struct names *names, uint32_t number)
{
    return ROW_AT(&names->routines, struct routine, number);
}

#endif
