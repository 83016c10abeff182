#include "profile/routines.h"

#include "profile/aliases.h"
#include "profile/hints.h"

#include <stdlib.h>
#include <string.h>

/* Records that agree in all of this are one routine. Names and paths are texts. */
struct identity {
    uint64_t digest, spelling;
    uint32_t name, vm_name, source, first_line, module, unused;
};

enum {
    SEVERAL = UINT32_MAX
};

struct merger {
    struct names *names;
    struct rows identities; /* in step with the routines */
    struct rows captions;   /* identities with only what a title shows */
    uint32_t *owner_of;     /* by caption: the routine with a digest that has it, or SEVERAL */
};

/* Escaping makes some strings look alike, such as a newline and the four characters \x0a. */
static uint64_t add_spelling(struct names *names, uint64_t hash, uint32_t string)
{
    const char *bytes = string_at(names->profile, string);
    if (strcmp(bytes, name_at(names, swvi_names_text(names, string))) == 0)
        return hash;
    return swvi_hash_bytes(hash, bytes, strlen(bytes));
}

static struct routine describe(struct names *names, const struct function *function, uint32_t name,
                               bool is_script)
{
    if (function->flags & SWV_FRAME_TAIL_GAP)
        return (struct routine){.name = swvi_names_format(names, "[tail calls]"),
                                .is_marker = true};
    if (function->flags & SWV_FRAME_GAP)
        return (struct routine){.name = swvi_names_text(names, name), .is_marker = true};
    struct routine routine = {
        .digest = function->definition, .first_line = function->first_line, .is_script = is_script};
    routine.name = swvi_names_text(names, name);
    routine.vm_name = swvi_names_text(names, function->vm_name);
    routine.source = swvi_names_text(names, function->source);
    if (is_script)
        routine.source = swvi_names_script_source(names, routine.source);
    else
        routine.module = swvi_names_text(names, module_at(names->profile, function->module)->path);
    if (routine.vm_name && (!routine.name || function->flags & SWV_FRAME_NO_SYMBOL))
        routine.name = routine.vm_name;
    if (routine.vm_name == routine.name)
        routine.vm_name = 0;
    if (!routine.name && !is_script)
        routine.name = swvi_names_format(names, UNKNOWN_NAME);
    return routine;
}

/* A native function's source varies from line to line, and is never part of its identity. */
static struct identity caption_of(const struct routine *routine)
{
    struct identity caption = {
        .spelling = routine->spelling, .name = routine->name, .vm_name = routine->vm_name};
    if (routine->is_script) {
        caption.source = routine->source;
        caption.first_line = routine->first_line;
    }
    return caption;
}

static struct identity identity_of(const struct routine *routine)
{
    struct identity identity = caption_of(routine);
    identity.digest = routine->digest;
    if (!routine->digest) {
        identity.first_line = routine->first_line;
        identity.module = routine->module;
    }
    return identity;
}

static uint32_t add_routine(struct merger *merger, const struct routine *routine,
                            const struct identity *identity)
{
    struct names *names = merger->names;
    uint32_t number = swvi_rows_intern(&merger->identities, identity);
    if (number == names->routines.count)
        return swvi_rows_append(&names->routines, routine);
    struct routine *known = ROW_AT(&names->routines, struct routine, number);
    if (!known->name)
        known->name = routine->name;
    if (!known->source)
        known->source = routine->source;
    /* A header's function may be compiled into several modules, and then belongs to none. */
    if (strcmp(basename(name_at(names, known->module)),
               basename(name_at(names, routine->module))) != 0)
        known->module = 0;
    return number;
}

static uint32_t *owner_of(struct merger *merger, const struct routine *routine)
{
    struct identity caption = caption_of(routine);
    return &merger->owner_of[swvi_rows_intern(&merger->captions, &caption)];
}

static uint32_t add_with_digest(struct merger *merger, const struct routine *routine)
{
    struct identity identity = identity_of(routine);
    uint32_t number = add_routine(merger, routine, &identity), *owner = owner_of(merger, routine);
    *owner = !*owner || *owner == number ? number : SEVERAL;
    return number;
}

/*
 * Some frames of a function may lack the digest that others have, such as a built-in function that
 * JIT code has absorbed. They join the one function that they can be.
 */
static uint32_t add_without_digest(struct merger *merger, const struct routine *routine,
                                   bool by_position)
{
    uint32_t owner = *owner_of(merger, routine);
    if (owner && owner != SEVERAL &&
        (!routine->module || routine->module == routine_at(merger->names, owner)->module))
        return owner;
    struct identity identity = identity_of(routine);
    if (by_position)
        identity.name = 0;
    return add_routine(merger, routine, &identity);
}

static uint32_t add_function(struct merger *merger, const struct function *function, uint32_t name,
                             bool is_script)
{
    struct names *names = merger->names;
    struct routine routine = describe(names, function, name, is_script);
    bool by_position = is_script && goes_by_position(function);
    routine.spelling = add_spelling(names, 0, by_position ? 0 : name);
    routine.spelling = add_spelling(names, routine.spelling, function->vm_name);
    routine.spelling = add_spelling(names, routine.spelling, is_script ? function->source : 0);
    return routine.digest ? add_with_digest(merger, &routine)
                          : add_without_digest(merger, &routine, by_position);
}

void swvi_find_routines(struct names *names, const bool *is_script)
{
    uint32_t count = count_of(names->profile, FUNCTIONS);
    struct merger merger = {.names = names};
    swvi_rows_init(&merger.identities, sizeof(struct identity), names->error);
    swvi_rows_init(&merger.captions, sizeof(struct identity), names->error);
    merger.owner_of = swvi_zeroed(count + 1, sizeof *merger.owner_of, names->error);
    uint32_t *chosen = swvi_choose_names(names);
    swvi_resolve_aliases(names, chosen);
    for (int with_digest = 1; with_digest >= 0; with_digest--) {
        for (uint32_t i = 0; i < count && !*names->error; i++) {
            const struct function *function = function_at(names->profile, i);
            if ((function->definition != 0) == with_digest)
                names->routine_of[i] = add_function(&merger, function, chosen[i], is_script[i]);
        }
    }
    swvi_rows_free(&merger.identities);
    swvi_rows_free(&merger.captions);
    free(merger.owner_of);
    free(chosen);
}
