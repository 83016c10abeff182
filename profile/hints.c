#include "profile/hints.h"

#include <stdlib.h>

/* What is known of a definition, or of one of its instances. Names are strings. */
struct evidence {
    uint32_t first_hint, defined;
    bool has_rival;    /* another name was read from the definition too */
    uint64_t hint_set; /* a hash that does not depend on their order */
};

/* A definition itself has the instance WHOLE. */
struct subject {
    uint64_t digest, instance;
    uint32_t source, first_line;
};

#define WHOLE UINT64_MAX

struct chooser {
    struct names *names;
    struct rows subjects;
    struct rows hints;         /* pairs of a subject and a text */
    struct rows sets;          /* pairs of a definition and a hint_set */
    struct evidence *evidence; /* by subject */
    uint32_t *name_of_set;
};

static bool needs_choice(const struct function *function)
{
    return function->flags & SWV_FRAME_NAME_HINT && function->definition;
}

static uint32_t subject_of(struct chooser *chooser, const struct function *function,
                           uint64_t instance)
{
    uint32_t source = swvi_names_text(chooser->names, function->source);
    struct subject subject = {function->definition, instance,
                              swvi_names_script_source(chooser->names, source),
                              function->first_line};
    return swvi_rows_intern(&chooser->subjects, &subject);
}

static void add_defined(struct names *names, struct evidence *evidence, uint32_t name)
{
    if (!evidence->defined)
        evidence->defined = name;
    if (swvi_names_text(names, name) != swvi_names_text(names, evidence->defined))
        evidence->has_rival = true;
}

static void gather(struct chooser *chooser, const struct function *function)
{
    struct names *names = chooser->names;
    uint32_t subject = subject_of(chooser, function, function->instance);
    struct evidence *own = &chooser->evidence[subject];
    if (function->flags & SWV_FRAME_NAME_DEFINED) {
        add_defined(names, own, function->name);
        add_defined(names, &chooser->evidence[subject_of(chooser, function, WHOLE)],
                    function->name);
        return;
    }
    uint32_t text = swvi_names_text(names, function->name), next = chooser->hints.count;
    if (!text || swvi_rows_intern(&chooser->hints, (uint32_t[]){subject, text}) != next)
        return;
    own->hint_set += swvi_hash(0, text);
    if (!own->first_hint)
        own->first_hint = function->name;
}

/*
 * A name from the definition holds for all frames, unless the text had several. Otherwise an
 * instance goes by its first hint, or by that of an earlier instance with just the same hints. So
 * it never gets a hint that was only seen on another, which might be its twin.
 */
static uint32_t choose(struct chooser *chooser, const struct function *function)
{
    if (function->flags & SWV_FRAME_NAME_DEFINED)
        return function->name;
    uint32_t definition = subject_of(chooser, function, WHOLE);
    const struct evidence *whole = &chooser->evidence[definition];
    const struct evidence *own =
        &chooser->evidence[subject_of(chooser, function, function->instance)];
    if (whole->defined && !whole->has_rival)
        return whole->defined;
    if (own->defined && !own->has_rival)
        return own->defined;
    uint32_t set = swvi_rows_intern(&chooser->sets, (uint64_t[]){definition, own->hint_set});
    if (!chooser->name_of_set[set])
        chooser->name_of_set[set] = own->first_hint;
    return chooser->name_of_set[set];
}

uint32_t *swvi_choose_names(struct names *names)
{
    const swv_profile *profile = names->profile;
    size_t count = count_of(profile, FUNCTIONS);
    int *error = names->error;
    struct chooser chooser = {.names = names};
    swvi_rows_init(&chooser.subjects, sizeof(struct subject), error);
    swvi_rows_init(&chooser.hints, 2 * sizeof(uint32_t), error);
    swvi_rows_init(&chooser.sets, 2 * sizeof(uint64_t), error);
    chooser.evidence = swvi_zeroed(2 * count, sizeof *chooser.evidence, error);
    chooser.name_of_set = swvi_zeroed(count, sizeof *chooser.name_of_set, error);
    uint32_t *chosen = swvi_zeroed(count, sizeof *chosen, error);
    for (uint32_t i = 1; i < count && !*error; i++)
        if (needs_choice(function_at(profile, i)))
            gather(&chooser, function_at(profile, i));
    for (uint32_t i = 1; i < count && !*error; i++) {
        const struct function *function = function_at(profile, i);
        chosen[i] = needs_choice(function) ? choose(&chooser, function) : function->name;
    }
    swvi_rows_free(&chooser.subjects);
    swvi_rows_free(&chooser.hints);
    swvi_rows_free(&chooser.sets);
    free(chooser.evidence);
    free(chooser.name_of_set);
    return chosen;
}
