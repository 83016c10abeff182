#include "profile/recording/namings.h"

#include <stdlib.h>

struct timeline {
    uint32_t first,
        end; /* its stretches, of which the first covers all before the record's start */
};

/* What a stack has become. This holds for the samples that come before `until_ns`. */
struct renamed {
    uint64_t until_ns;
    uint32_t stack;
};

struct renamer {
    const struct namings *namings;
    swv_profile *profile;
    struct renamed *renamed; /* by stack */
    uint32_t *path;          /* room for one stack */
};

void swvi_namings_init(struct namings *namings, int *error)
{
    swvi_rows_init(&namings->stretches, sizeof(struct stretch), error);
    swvi_rows_init(&namings->timelines, sizeof(struct timeline), error);
}

void swvi_namings_free(struct namings *namings)
{
    swvi_rows_free(&namings->stretches);
    swvi_rows_free(&namings->timelines);
}

static void add_stretch(struct namings *namings, uint32_t frame, struct stretch stretch)
{
    if (swvi_rows_append(&namings->stretches, &stretch))
        ROW_AT(&namings->timelines, struct timeline, frame)->end = namings->stretches.count;
}

void swvi_namings_begin(struct namings *namings, uint32_t frame, uint64_t from_ns)
{
    while (namings->timelines.count <= frame && !*namings->timelines.error)
        swvi_rows_append(&namings->timelines, &(struct timeline){0});
    if (*namings->timelines.error)
        return;
    ROW_AT(&namings->timelines, struct timeline, frame)->first = namings->stretches.count;
    add_stretch(namings, frame, (struct stretch){.until_ns = from_ns});
}

void swvi_namings_extend(struct namings *namings, uint32_t frame, uint64_t length_ns,
                         uint32_t named)
{
    if (*namings->stretches.error)
        return;
    uint64_t until_ns =
        ROW_AT(&namings->stretches, struct stretch, namings->stretches.count - 1)->until_ns;
    if (__builtin_add_overflow(until_ns, length_ns, &until_ns))
        until_ns = UINT64_MAX;
    add_stretch(namings, frame, (struct stretch){.until_ns = until_ns, .frame = named});
}

static struct stretch stretch_at(const struct namings *namings, uint32_t frame, uint64_t time_ns)
{
    struct timeline timeline =
        *ROW_AT(&namings->timelines, struct timeline, frame < namings->timelines.count ? frame : 0);
    const struct stretch *all = namings->stretches.items;
    uint32_t low = timeline.first, high = timeline.end;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (all[middle].until_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < timeline.end ? all[low] : (struct stretch){.until_ns = UINT64_MAX};
}

static void rename_node(struct renamer *renamer, uint32_t number, uint64_t time_ns)
{
    struct stack stack = *stack_at(renamer->profile, number);
    struct renamed parent = renamer->renamed[stack.parent], *out = &renamer->renamed[number];
    struct stretch stretch = stretch_at(renamer->namings, stack.frame, time_ns);
    out->until_ns = stretch.until_ns < parent.until_ns ? stretch.until_ns : parent.until_ns;
    out->stack = number;
    if (!stretch.frame && parent.stack == stack.parent)
        return;
    stack.parent = parent.stack;
    stack.frame = stretch.frame ? stretch.frame : stack.frame;
    out->stack = swvi_rows_intern(&renamer->profile->tables[STACKS], &stack);
}

static uint32_t rename_stack(struct renamer *renamer, uint32_t stack, uint64_t time_ns)
{
    size_t count = 0;
    for (uint32_t at = stack; at && renamer->renamed[at].until_ns <= time_ns;
         at = stack_at(renamer->profile, at)->parent)
        renamer->path[count++] = at;
    while (count)
        rename_node(renamer, renamer->path[--count], time_ns);
    return renamer->renamed[stack].stack;
}

static void rename_samples(struct renamer *renamer)
{
    swv_profile *profile = renamer->profile;
    renamer->renamed[0].until_ns = UINT64_MAX;
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !profile->error; i++) {
        struct sample *sample = ROW_AT(&profile->tables[SAMPLES], struct sample, i);
        sample->stack = rename_stack(renamer, sample->stack, sample->time_ns);
    }
}

int swvi_namings_apply(const struct namings *namings, swv_profile *profile)
{
    if (namings->timelines.count <= 1)
        return profile->error;
    struct renamer renamer = {
        namings, profile,
        swvi_zeroed(count_of(profile, STACKS), sizeof *renamer.renamed, &profile->error),
        swvi_zeroed(MAX_DEPTH + 1, sizeof *renamer.path, &profile->error)};
    if (renamer.renamed && renamer.path)
        rename_samples(&renamer);
    swvi_rows_seal(&profile->tables[STACKS]);
    free(renamer.renamed);
    free(renamer.path);
    return profile->error;
}
