/*
 * Routines whose plain titles are equal are called namesakes here. Ways to tell them apart are
 * tried in turn, the most readable first, and each namesake takes the first in which it is unique.
 */
#include "profile/titles.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum way {
    AS_IT_IS,      /* for frames that may be any of the others */
    BY_MODULE,     /* "init [libz.so]" */
    BY_SOURCE,     /* "step [a.c]", "f (srv/a.lua:1)" */
    BY_FIRST_LINE, /* "step [a.c:12]" */
    BY_TAG,        /* "main chunk (user_script:0) #3fa2" */
    BY_NUMBER
};

enum {
    MAX_PATH_PARTS = 16
};

/* What a namesake would add to its title. It has nothing to add in this way if text is NULL. */
struct addition {
    const char *text;
    uint64_t number;
};

struct namesake {
    uint32_t routine;
    uint32_t tally; /* the item of `counts` for what it would add in the current way */
    uint64_t title_key;
    bool settled;
};

struct titler {
    struct names *names;
    struct namesake *namesakes;
    size_t count, unsettled;
    struct rows taken; /* the keys of the titles that are final */
};

/* How often each key was counted. */
struct tallies {
    struct rows keys, counts;
};

static void begin_tallies(struct tallies *tallies, int *error)
{
    swvi_rows_init(&tallies->keys, sizeof(uint64_t), error);
    swvi_rows_init(&tallies->counts, sizeof(uint64_t), error);
}

static uint32_t count_key(struct tallies *tallies, uint64_t key)
{
    uint32_t number = swvi_rows_intern(&tallies->keys, &key);
    swvi_rows_add(&tallies->counts, number, 1);
    return number;
}

static bool is_unique(const struct tallies *tallies, uint32_t number)
{
    return *ROW_AT(&tallies->counts, uint64_t, number) == 1;
}

static void free_tallies(struct tallies *tallies)
{
    swvi_rows_free(&tallies->keys);
    swvi_rows_free(&tallies->counts);
}

/* Equal for titles that some format writes alike: a .folded file spells a semicolon \x3b. */
static uint64_t key_of(const char *title)
{
    uint64_t key = 0;
    for (const char *start = title, *at = title;; at++) {
        at += strcspn(at, ";\\");
        if (*at == '\\' && strncmp(at, "\\x3b", 4) != 0)
            continue;
        key = swvi_hash_bytes(key, start, (size_t)(at - start));
        if (!*at)
            return key;
        at += *at == ';' ? 0 : 3;
        start = at + 1;
    }
}

static uint32_t script_title(struct names *names, const struct routine *routine, const char *source)
{
    return swvi_names_format(names, "%s (%s:%u)", name_at(names, routine->name), source,
                             routine->first_line);
}

static uint32_t plain_title(struct names *names, const struct routine *routine)
{
    if (routine->is_script)
        return script_title(names, routine, swvi_names_short_source(names, routine->source));
    if (!routine->vm_name)
        return routine->name;
    return swvi_names_format(names, "%s (%s)", name_at(names, routine->name),
                             name_at(names, routine->vm_name));
}

/* The end of a path, with as many parts as are asked for if it has them. NULL if it is empty. */
static const char *last_parts(const char *path, unsigned parts)
{
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --parts))
        start--;
    return *start ? start : NULL;
}

/* It depends on nothing but the function, so that two recordings of one program agree. */
static uint64_t tag_of(const struct names *names, const struct routine *routine)
{
    const char *where = name_at(names, routine->is_script ? routine->source : routine->module);
    uint64_t tag = swvi_hash(routine->spelling, routine->digest);
    const char *name = name_at(names, routine->name);
    tag = swvi_hash_bytes(tag, name, strlen(name));
    return routine->digest
               ? tag
               : swvi_hash_bytes(swvi_hash(tag, routine->first_line), where, strlen(where));
}

/* `size` is the number of parts of a path, or of digits of a tag. */
static struct addition addition_of(const struct names *names, uint32_t number, enum way way,
                                   unsigned size)
{
    const struct routine *routine = routine_at(names, number);
    const char *source = name_at(names, routine->source);
    switch (way) {
    case AS_IT_IS:
        return (struct addition){routine->digest || routine->module ? NULL : "", 0};
    case BY_MODULE:
        return (struct addition){last_parts(name_at(names, routine->module), size), 0};
    case BY_SOURCE:
        return (struct addition){last_parts(source, size), 0};
    case BY_FIRST_LINE:
        if (routine->is_script || !routine->first_line)
            return (struct addition){0};
        return (struct addition){last_parts(source, size), routine->first_line};
    case BY_TAG:
        return (struct addition){"", tag_of(names, routine) >> (64 - 4 * size)};
    case BY_NUMBER:
        break;
    }
    return (struct addition){"", number};
}

/* The routine as it would be with the addition. */
static struct routine with_addition(struct names *names, struct routine routine, enum way way,
                                    unsigned size, struct addition addition)
{
    if (way == AS_IT_IS)
        return routine;
    if (way == BY_SOURCE && routine.is_script) {
        routine.title = script_title(names, &routine, addition.text);
        return routine;
    }
    if (way == BY_MODULE || way == BY_SOURCE)
        routine.suffix = swvi_names_format(names, " [%s]", addition.text);
    else if (way == BY_FIRST_LINE)
        routine.suffix =
            swvi_names_format(names, " [%s:%" PRIu64 "]", addition.text, addition.number);
    else
        routine.suffix = swvi_names_format(names, " #%0*" PRIx64, (int)size, addition.number);
    routine.shows_module = way == BY_MODULE;
    routine.title = swvi_names_format(names, "%s%s", name_at(names, routine.title),
                                      name_at(names, routine.suffix));
    return routine;
}

/* Returns false if another routine has the title already. */
static bool take_title(struct titler *titler, uint64_t key)
{
    uint32_t next = titler->taken.count;
    return swvi_rows_intern(&titler->taken, &key) == next;
}

static void settle(struct titler *titler, struct namesake *namesake, enum way way, unsigned size)
{
    struct names *names = titler->names;
    struct routine *routine = ROW_AT(&names->routines, struct routine, namesake->routine);
    struct routine changed =
        with_addition(names, *routine, way, size, addition_of(names, namesake->routine, way, size));
    if (!take_title(titler, key_of(name_at(names, changed.title))))
        return;
    *routine = changed;
    namesake->settled = true;
    titler->unsettled--;
}

/* Settled namesakes count too: a module that holds two of them does not single out either. */
static void try_way(struct titler *titler, enum way way, unsigned size)
{
    int *error = titler->names->error;
    if (!titler->unsettled || *error)
        return;
    struct namesake *end = titler->namesakes + titler->count;
    struct tallies tallies;
    begin_tallies(&tallies, error);
    for (struct namesake *each = titler->namesakes; each < end && !*error; each++) {
        struct addition addition = addition_of(titler->names, each->routine, way, size);
        uint64_t key = swvi_hash(each->title_key, addition.number);
        each->tally =
            addition.text ? count_key(&tallies, swvi_hash(key, key_of(addition.text))) : 0;
    }
    for (struct namesake *each = titler->namesakes; each < end && !*error; each++)
        if (!each->settled && is_unique(&tallies, each->tally))
            settle(titler, each, way, size);
    free_tallies(&tallies);
}

static unsigned most_path_parts(const struct titler *titler)
{
    unsigned most = 1;
    for (size_t i = 0; i < titler->count; i++) {
        const struct routine *routine = routine_at(titler->names, titler->namesakes[i].routine);
        const char *paths[] = {name_at(titler->names, routine->source),
                               name_at(titler->names, routine->module)};
        for (size_t k = 0; k < ARRAY_LENGTH(paths); k++)
            while (most < MAX_PATH_PARTS &&
                   last_parts(paths[k], most) != last_parts(paths[k], most + 1))
                most++;
    }
    return most;
}

static void tell_apart(struct titler *titler)
{
    unsigned most = most_path_parts(titler);
    try_way(titler, AS_IT_IS, 0);
    for (unsigned parts = 1; parts <= most; parts++) {
        try_way(titler, BY_MODULE, parts);
        try_way(titler, BY_SOURCE, parts);
    }
    try_way(titler, BY_FIRST_LINE, 1);
    for (unsigned digits = 4; digits <= 16; digits *= 2)
        try_way(titler, BY_TAG, digits);
    try_way(titler, BY_NUMBER, 1);
}

static void find_namesakes(struct titler *titler)
{
    struct names *names = titler->names;
    struct namesake *all = titler->namesakes;
    struct tallies tallies;
    begin_tallies(&tallies, names->error);
    for (uint32_t i = 1; i < names->routines.count && !*names->error; i++) {
        uint64_t key = key_of(name_at(names, routine_at(names, i)->title));
        all[i] = (struct namesake){i, count_key(&tallies, key), key, false};
    }
    for (uint32_t i = 1; i < names->routines.count && !*names->error; i++) {
        /* Frames that nothing names are not known to differ. */
        bool is_unknown = strcmp(name_at(names, routine_at(names, i)->title), UNKNOWN_NAME) == 0;
        if (is_unknown || is_unique(&tallies, all[i].tally))
            take_title(titler, all[i].title_key);
        else
            all[titler->count++] = all[i];
    }
    titler->unsettled = titler->count;
    free_tallies(&tallies);
}

void swvi_give_titles(struct names *names)
{
    for (uint32_t i = 1; i < names->routines.count && !*names->error; i++) {
        struct routine *routine = ROW_AT(&names->routines, struct routine, i);
        if (!routine->name)
            routine->name = swvi_names_format(names, "?");
        routine->title = plain_title(names, routine);
    }
    /* Exports add up time by title, and a recording of format 1.0 keeps the totals that it had. */
    if (names->profile->minor_version == 0)
        return;
    struct titler titler = {.names = names};
    titler.namesakes = swvi_zeroed(names->routines.count, sizeof *titler.namesakes, names->error);
    swvi_rows_init(&titler.taken, sizeof(uint64_t), names->error);
    find_namesakes(&titler);
    tell_apart(&titler);
    swvi_rows_free(&titler.taken);
    free(titler.namesakes);
}
