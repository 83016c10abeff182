/*
 * What is known of each function of one recording, in a form that can be held against another's.
 * Names are hashes, since two recordings number their texts differently.
 */
#ifndef SWV_PROFILE_DIFF_ENTRIES_H
#define SWV_PROFILE_DIFF_ENTRIES_H

#include "profile/view.h"

enum unit_kind {
    SCRIPT_FILE,
    NATIVE_FILE,
    MODULE_FILE
};

/* A file that holds functions. */
struct unit {
    const char *path;
    uint64_t version; /* a hash that changes with the contents, or 0 if none is known */
    enum unit_kind kind;
    uint32_t first, end; /* all of its entries are in this range */
    bool is_main;        /* the program or the script that was run */
};

struct entry {
    uint64_t digest;
    uint64_t name;     /* both names; or the offset, if it goes by one */
    uint64_t known_as; /* the name that scripts know, or else its own */
    uint64_t bare;     /* its name without scopes, template arguments or parameters; or 0 */
    uint32_t routine;
    uint32_t file, module; /* units */
    uint32_t line;         /* that defines it */
    uint32_t caller;       /* the entry that calls it in its heaviest stack */
    bool is_script;
    bool is_hint;      /* the name is at best what a caller calls it */
    bool is_address;   /* it has no name but an offset or an address */
    bool is_vague;     /* it is anonymous, or another function of its file has its name */
    bool is_crowded;   /* and that one is defined on the same line */
    bool has_namesake; /* anywhere in the recording */
};

struct entries {
    struct entry *all;  /* numbered from 1, in order of file and line */
    uint32_t count;     /* one for each routine, number 0 included */
    uint32_t *entry_of; /* by routine */
    struct rows units;
};

/* Errors go to the view. The entries must be freed either way, and before the view. */
void swvi_entries_init(struct entries *entries, struct view *view);
void swvi_entries_free(struct entries *entries);

static inline const struct unit *unit_at(const struct entries *entries, uint32_t number)
{
    return ROW_AT(&entries->units, struct unit, number);
}

#endif
