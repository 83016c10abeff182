/*
 * Definitions are interned as each profile comes, so that many windows of one run take little more
 * room than their samples. Times and weights are adjusted at the end, when the earliest start and
 * the shortest period are known.
 */
#include "profile/merge.h"

#include "profile/recording/instances.h"
#include "profile/recording/recording.h"
#include "profile/routines.h"
#include "profile/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* This is above any ID that Linux gives, and leaves the true ID legible in the last digits. */
    ID_STEP = 10000000
};

/* A profile that was added. Its samples are those from `first` up to `end`. */
struct part {
    struct run_facts run;
    uint32_t first, end;
};

struct merge {
    swv_profile *sum;
    const char *first_name;
    struct rows parts;
    struct instances instances;
    struct rows pids, owners; /* in step: a process ID, and the command whose recording has it */
    struct rows commands, clocks; /* the strings that have been seen as such */
};

/* One profile while it is copied. */
struct copy {
    struct merge *merge;
    const swv_profile *from;
    uint32_t *numbers[SAMPLES]; /* by table, then by item: its number in the sum */
    uint32_t *name_of;          /* by function: the string that it is to be called */
};

static const char *measure_of(const swv_profile *profile)
{
    if (profile->run.interval)
        return profile->run.live_only ? "bytes live at the end" : "bytes allocated";
    return profile->run.wall ? "wall time" : "CPU time";
}

int swvi_check_measures(const swv_profile *const profiles[2], const char *const names[2],
                        const char *verb, swv_profile_error *error)
{
    const char *first = measure_of(profiles[0]), *second = measure_of(profiles[1]);
    if (strcmp(first, second) == 0)
        return 0;
    bool are_times = !profiles[0]->run.interval && !profiles[1]->run.interval;
    return swvi_fail(error, -EINVAL,
                     "cannot %s recordings with different %s: %s has %s, but %s has %s", verb,
                     are_times ? "clocks" : "units", names[0], first, names[1], second);
}

struct merge *swvi_merge_create(void)
{
    struct merge *merge = calloc(1, sizeof *merge);
    if (merge)
        merge->sum = swvi_profile_create();
    if (!merge || !merge->sum) {
        free(merge);
        return NULL;
    }
    int *error = &merge->sum->error;
    swvi_rows_init(&merge->parts, sizeof(struct part), error);
    swvi_instances_init(&merge->instances, error);
    struct rows *lists[] = {&merge->pids, &merge->owners, &merge->commands, &merge->clocks};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        swvi_rows_init(lists[i], sizeof(uint32_t), error);
    if (!*error)
        return merge;
    swvi_merge_destroy(merge);
    return NULL;
}

void swvi_merge_destroy(struct merge *merge)
{
    if (!merge)
        return;
    swvi_rows_free(&merge->parts);
    swvi_instances_free(&merge->instances);
    swvi_rows_free(&merge->pids);
    swvi_rows_free(&merge->owners);
    swvi_rows_free(&merge->commands);
    swvi_rows_free(&merge->clocks);
    swv_profile_destroy(merge->sum);
    free(merge);
}

static uint32_t intern(struct merge *merge, enum table_name table, const void *item)
{
    return swvi_rows_intern(&merge->sum->tables[table], item);
}

static uint32_t intern_string(struct merge *merge, const char *text)
{
    return swvi_texts_intern(&merge->sum->tables[STRINGS], text, strlen(text));
}

static void add_note(struct merge *merge, const char *text)
{
    intern(merge, NOTES, &(struct note){intern_string(merge, text)});
}

/*
 * Programs in two containers often have equal IDs, and a profile has one name for each ID. Returns
 * what must be added to this process's ID to keep it apart from those of other commands.
 */
static uint32_t step_aside(struct merge *merge, uint32_t pid, uint32_t command)
{
    for (uint32_t step = 0;; step += ID_STEP) {
        uint32_t number = swvi_rows_intern(&merge->pids, &(uint32_t){pid + step});
        if (number == merge->owners.count)
            swvi_rows_append(&merge->owners, &command);
        if (merge->sum->error || *ROW_AT(&merge->owners, uint32_t, number) == command)
            return step;
    }
}

static void keep_apart(struct copy *copy, struct thread *thread)
{
    uint32_t command = copy->numbers[STRINGS][copy->from->run.command];
    uint32_t step = step_aside(copy->merge, thread->pid, command);
    if (step)
        add_note(copy->merge, "Different commands had the same process ID. A multiple of "
                              "10,000,000 is added to the IDs of all but the first.");
    thread->pid += step;
    thread->tid += step;
}

/* Each writer numbers instances in its own way, so they are grouped again, as loads are. */
static void regroup(struct merge *merge, struct function *function)
{
    if (function->flags & SWV_FRAME_NAME_HINT && function->definition && function->instance)
        function->instance = swvi_instances_group(&merge->instances, function->definition,
                                                  function->instance, function->name);
}

/*
 * Hinted records without a digest, as all of release 1.0's are, are one function by their position
 * and go by its first name. In the sum they join a function with a digest by name, so each gets it.
 */
static uint32_t *settle_names(const swv_profile *from, int *error)
{
    uint32_t count = count_of(from, FUNCTIONS);
    uint32_t *name_of = swvi_zeroed(count, sizeof *name_of, error);
    uint32_t *first_name = swvi_zeroed(count, sizeof *first_name, error); /* by position */
    struct rows positions;
    swvi_rows_init(&positions, 2 * sizeof(uint32_t), error);
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 1; i < count && !*error; i++) {
            const struct function *function = function_at(from, i);
            name_of[i] = function->name;
            if (!goes_by_position(function))
                continue;
            uint32_t position[] = {function->source, function->first_line};
            uint32_t *first = &first_name[swvi_rows_intern(&positions, position)];
            name_of[i] = *first = *first ? *first : function->name;
        }
    }
    swvi_rows_free(&positions);
    free(first_name);
    return name_of;
}

/* The layouts of the file's records say which fields of an item refer to others. */
static void renumber(const struct copy *copy, enum table_name table, void *item)
{
    for (const struct layout *layout = swvi_layouts; layout < swvi_layouts + TAG_COUNT; layout++) {
        for (size_t i = 0; i < layout->field_count && layout->table == table; i++) {
            const struct field *field = &layout->fields[i];
            if (field->refers_to == TABLE_COUNT)
                continue;
            uint32_t *number = (void *)((char *)item + field->offset);
            *number = copy->numbers[field->refers_to][*number];
        }
    }
}

static uint32_t copy_item(struct copy *copy, enum table_name table, uint32_t number)
{
    if (table == STRINGS)
        return intern_string(copy->merge, string_at(copy->from, number));
    union {
        struct module module;
        struct function function;
        struct frame frame;
        struct stack stack;
        struct thread thread;
        struct label label;
        struct note note;
    } item;
    const struct rows *rows = &copy->from->tables[table];
    memcpy(&item, (const char *)rows->items + (size_t)number * rows->item_size, rows->item_size);
    if (table == FUNCTIONS)
        item.function.name = copy->name_of[number];
    renumber(copy, table, &item);
    if (table == FUNCTIONS) {
        regroup(copy->merge, &item.function);
    } else if (table == THREADS) {
        keep_apart(copy, &item.thread);
    } else if (table == STACKS) {
        item.stack.parent = copy->numbers[STACKS][item.stack.parent];
        item.stack.frame = copy->numbers[FRAMES][item.stack.frame];
    }
    return intern(copy->merge, table, &item);
}

/* Until the end, a sample's time counts from the start of its own part. */
static void copy_samples(struct copy *copy)
{
    struct merge *merge = copy->merge;
    swv_profile *sum = merge->sum;
    struct part part = {.run = copy->from->run, .first = count_of(sum, SAMPLES)};
    for (uint32_t i = 1; i < count_of(copy->from, SAMPLES) && !sum->error; i++) {
        struct sample sample = *sample_at(copy->from, i);
        sample.time_ns = time_since_start(copy->from, &sample);
        sample.stack = copy->numbers[STACKS][sample.stack];
        sample.labels = copy->numbers[LABELS][sample.labels];
        sample.thread = copy->numbers[THREADS][sample.thread];
        swvi_rows_append(&sum->tables[SAMPLES], &sample);
        /* A file that was cut short has samples from after the duration that it last gave. */
        if (sample.time_ns > part.run.duration_ns)
            part.run.duration_ns = sample.time_ns;
    }
    part.end = count_of(sum, SAMPLES);
    swvi_rows_append(&merge->parts, &part);
    swvi_rows_intern(&merge->commands, &copy->numbers[STRINGS][part.run.command]);
    swvi_rows_intern(&merge->clocks, &copy->numbers[STRINGS][part.run.clock]);
}

static void copy_profile(struct merge *merge, const swv_profile *from)
{
    int *error = &merge->sum->error;
    struct copy copy = {.merge = merge, .from = from, .name_of = settle_names(from, error)};
    swvi_instances_forget(&merge->instances);
    for (enum table_name table = 0; table < SAMPLES; table++) {
        copy.numbers[table] = swvi_zeroed(count_of(from, table), sizeof(uint32_t), error);
        for (uint32_t i = 1; i < count_of(from, table) && !*error; i++)
            copy.numbers[table][i] = copy_item(&copy, table, i);
    }
    if (!*error && count_of(merge->sum, THREADS) > MAX_THREADS)
        *error = -EFBIG;
    if (!*error)
        copy_samples(&copy);
    for (enum table_name table = 0; table < SAMPLES; table++)
        free(copy.numbers[table]);
    free(copy.name_of);
}

static int check_fit(const struct merge *merge, const swv_profile *profile, const char *name,
                     swv_profile_error *error)
{
    const char *names[] = {merge->first_name, name};
    int result =
        swvi_check_measures((const swv_profile *[]){merge->sum, profile}, names, "add up", error);
    bool tells = tells_states(profile);
    if (result < 0 || tells == tells_states(merge->sum))
        return result;
    return swvi_fail(error, -EINVAL,
                     "cannot add up recordings with different clocks: %s tells waiting from "
                     "running, but %s has the wall time of release 1.0, which does not",
                     names[tells], names[!tells]);
}

static int explain(int code, swv_profile_error *error)
{
    if (code == -EFBIG)
        return swvi_fail(error, code, "together, the recordings are past the limits of one");
    return code ? swvi_fail_on(error, code, "add up", "the recordings") : 0;
}

/* A file that was cut short before the facts of its run does not say what it measures. */
static bool is_blank(const swv_profile *profile)
{
    return !swv_profile_sample_count(profile) && !profile->run.clock && !profile->run.start_ns;
}

int swvi_merge_add(struct merge *merge, const swv_profile *profile, const char *name,
                   swv_profile_error *error)
{
    swv_profile *sum = merge->sum;
    if (!merge->first_name) {
        sum->run = (struct run_facts){.wall = profile->run.wall,
                                      .live_only = profile->run.live_only,
                                      .interval = profile->run.interval,
                                      .period_ns = profile->run.period_ns};
        sum->minor_version = profile->minor_version;
    }
    if (is_blank(profile))
        return 0;
    if (!merge->first_name)
        merge->first_name = name;
    int result = check_fit(merge, profile, name, error);
    if (result < 0)
        return result;
    if (profile->minor_version > sum->minor_version)
        sum->minor_version = profile->minor_version;
    if (profile->run.period_ns < sum->run.period_ns)
        sum->run.period_ns = profile->run.period_ns;
    if (profile->run.interval > sum->run.interval)
        sum->run.interval = profile->run.interval;
    copy_profile(merge, profile);
    return explain(sum->error, error);
}

/*
 * Turns a part's weights into the sum's shorter periods. What rounding leaves over is carried to
 * the next sample of the same stack, and from each stack's last sample to the next stack's first.
 * So neither a stack nor the whole is off by more than one period.
 */
static void rescale(swv_profile *sum, const struct part *part)
{
    uint64_t period = sum->run.period_ns;
    uint64_t *carries = swvi_zeroed(count_of(sum, STACKS), sizeof *carries, &sum->error);
    if (!carries)
        return;
    struct sample *samples = sum->tables[SAMPLES].items;
    for (uint32_t i = part->first; i < part->end; i++) {
        __uint128_t ns = (__uint128_t)samples[i].weight * part->run.period_ns;
        carries[samples[i].stack] = (uint64_t)((ns + carries[samples[i].stack]) % period);
    }
    uint64_t carry = period / 2;
    for (uint32_t i = 0; i < count_of(sum, STACKS); i++) {
        __uint128_t next = (__uint128_t)carry + carries[i];
        carries[i] = carry;
        carry = (uint64_t)(next % period);
    }
    for (uint32_t i = part->first; i < part->end && !sum->error; i++) {
        __uint128_t ns = (__uint128_t)samples[i].weight * part->run.period_ns;
        ns += carries[samples[i].stack];
        carries[samples[i].stack] = (uint64_t)(ns % period);
        samples[i].weight = (uint32_t)(ns / period);
        if (ns / period > UINT32_MAX)
            sum->error = -EFBIG;
    }
    free(carries);
}

/* The clock of the samples restarts with each boot, so only the real one orders recordings. */
static int compare_starts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    if (a->run.start_unix_ns != b->run.start_unix_ns)
        return a->run.start_unix_ns < b->run.start_unix_ns ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

/* Parts that overlap keep their distance. Time that none of them covers is left out. */
static void lay_out(swv_profile *sum, struct part *parts, size_t count)
{
    qsort(parts, count, sizeof *parts, compare_starts);
    struct run_facts *run = &sum->run;
    run->start_ns = parts[0].run.start_ns;
    run->start_unix_ns = parts[0].run.start_unix_ns;
    uint64_t offset = 0, previous = run->start_unix_ns;
    for (const struct part *part = parts; part < parts + count; part++) {
        uint64_t later = part->run.start_unix_ns - previous;
        bool overlaps = previous && later < run->duration_ns - offset;
        offset = overlaps ? offset + later : run->duration_ns;
        previous = part->run.start_unix_ns;
        if (offset + part->run.duration_ns > run->duration_ns)
            run->duration_ns = offset + part->run.duration_ns;
        for (uint32_t i = part->first; i < part->end; i++)
            ROW_AT(&sum->tables[SAMPLES], struct sample, i)->time_ns += run->start_ns + offset;
    }
}

static void add_up(struct merge *merge, const struct part *part)
{
    struct run_facts *run = &merge->sum->run;
    run->filtered |= part->run.filtered;
    run->unseen_ns += part->run.unseen_ns;
    run->lost += (uint64_t)((__uint128_t)part->run.lost * part->run.period_ns / run->period_ns);
    if (part->run.period_ns == run->period_ns)
        return;
    rescale(merge->sum, part);
    add_note(merge, "The recordings have different rates. Each counts for its own time, in "
                    "periods of the highest rate.");
}

/* One string of as many of these strings as fit. */
static uint32_t join(struct merge *merge, const struct rows *strings)
{
    static const char separator[] = " + ", more[] = "...";
    char *text = swvi_zeroed(MAX_STRING + 2 * sizeof separator, 1, &merge->sum->error), *end = text;
    for (uint32_t i = 1; i < strings->count && text; i++) {
        const char *next = string_at(merge->sum, *ROW_AT(strings, uint32_t, i));
        if (*next && end > text)
            end = stpcpy(end, separator);
        if ((size_t)(end - text) + strlen(next) + strlen(separator) + strlen(more) > MAX_STRING) {
            stpcpy(end, more);
            break;
        }
        end = stpcpy(end, next);
    }
    uint32_t number = text ? intern_string(merge, text) : 0;
    free(text);
    return number;
}

int swvi_merge_finish(struct merge *merge, swv_profile **out, swv_profile_error *error)
{
    swv_profile *sum = merge->sum;
    struct part *parts = ROW_AT(&merge->parts, struct part, 1);
    size_t count = merge->parts.count - 1;
    if (count)
        lay_out(sum, parts, count);
    for (size_t i = 0; i < count; i++)
        add_up(merge, &parts[i]);
    if (count > 1 && sum->run.interval)
        add_note(merge, "A block counts as live if it was so at the end of its own recording.");
    sum->run.command = join(merge, &merge->commands);
    sum->run.clock = join(merge, &merge->clocks);
    for (int table = 0; table < TABLE_COUNT; table++)
        swvi_rows_seal(&sum->tables[table]);
    int result = sum->error ? sum->error : swvi_profile_finalize(sum);
    if (result == 0) {
        *out = sum;
        merge->sum = NULL;
    }
    return explain(result, error);
}
