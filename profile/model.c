#include "profile/model.h"

#include <stdlib.h>

swv_profile *swvi_profile_create(void)
{
    static const size_t item_sizes[TABLE_COUNT] = {
        [MODULES] = sizeof(struct module), [FUNCTIONS] = sizeof(struct function),
        [FRAMES] = sizeof(struct frame),   [STACKS] = sizeof(struct stack),
        [THREADS] = sizeof(struct thread), [LABELS] = sizeof(struct label),
        [NOTES] = sizeof(struct note),     [SAMPLES] = sizeof(struct sample),
    };
    swv_profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    profile->minor_version = MINOR_VERSION;
    swvi_texts_init(&profile->tables[STRINGS], &profile->error);
    for (int table = STRINGS + 1; table < TABLE_COUNT; table++)
        swvi_rows_init(&profile->tables[table], item_sizes[table], &profile->error);
    if (profile->error) {
        swv_profile_destroy(profile);
        return NULL;
    }
    return profile;
}

void swv_profile_destroy(swv_profile *profile)
{
    for (int table = 0; profile && table < TABLE_COUNT; table++)
        swvi_rows_free(&profile->tables[table]);
    free(profile);
}

uint64_t swv_profile_sample_count(const swv_profile *profile)
{
    return profile ? count_of(profile, SAMPLES) - 1 : 0;
}

static int compare_times(const void *a, const void *b)
{
    uint64_t x = ((const struct sample *)a)->time_ns, y = ((const struct sample *)b)->time_ns;
    return (x > y) - (x < y);
}

/* Samples come nearly in order, which suits an insertion sort. qsort takes over if they do not. */
static void sort_by_time(struct sample *samples, size_t count)
{
    size_t moves_left = 16 * count;
    for (size_t i = 1; i < count && moves_left; i++) {
        struct sample sample = samples[i];
        size_t at = i;
        for (; at && samples[at - 1].time_ns > sample.time_ns && moves_left; at--, moves_left--)
            samples[at] = samples[at - 1];
        samples[at] = sample;
    }
    if (count && !moves_left)
        qsort(samples, count, sizeof *samples, compare_times);
}

/* Going back in time, the first record that is met for an ID has its last name. */
static void merge_threads(swv_profile *profile, struct rows *ids, uint32_t *latest,
                          uint32_t *merged)
{
    struct thread *threads = profile->tables[THREADS].items;
    for (uint32_t i = count_of(profile, SAMPLES) - 1; i > 0; i--) {
        struct sample *sample = ROW_AT(&profile->tables[SAMPLES], struct sample, i);
        uint32_t number = sample->thread;
        if (!merged[number]) {
            struct thread *thread = &threads[number];
            uint32_t process_id = swvi_rows_intern(ids, (uint32_t[]){0, thread->pid, 0});
            uint32_t thread_id = swvi_rows_intern(ids, (uint32_t[]){1, thread->pid, thread->tid});
            if (!latest[process_id])
                latest[process_id] = thread->process_name;
            if (!latest[thread_id])
                latest[thread_id] = number;
            thread->process_name = latest[process_id];
            merged[number] = latest[thread_id];
        }
        sample->thread = merged[number];
    }
}

/* Until a VM is read, its interpreter, its JIT code and its collector all pass for plain C. */
static unsigned activity_in(const struct stack *stack, unsigned activity)
{
    if (state_of(stack) != STATE_RUNNING)
        return state_of(stack) == STATE_WAITING ? ACTIVITY_WAITING : ACTIVITY_QUEUED;
    return activity == SWV_ACTIVITY_NATIVE && stack->flags & SWV_STACK_VM_UNREAD ? ACTIVITY_UNKNOWN
                                                                                 : activity;
}

static void derive_activities(swv_profile *profile)
{
    uint8_t flags = 0;
    for (uint32_t i = 1; i < count_of(profile, STACKS); i++)
        flags |= stack_at(profile, i)->flags;
    flags &= SWV_STACK_VM_UNREAD | SWV_STACK_WAITING | SWV_STACK_QUEUED;
    for (uint32_t i = 1; flags && i < count_of(profile, SAMPLES); i++) {
        struct sample *sample = ROW_AT(&profile->tables[SAMPLES], struct sample, i);
        sample->activity = activity_in(stack_at(profile, sample->stack), sample->activity);
    }
}

/* Views map stacks, not samples, so a stack that was seen in a second activity gets a twin. */
static void part_stacks_by_activity(swv_profile *profile, int *error)
{
    struct rows *stacks = &profile->tables[STACKS], pairs;
    uint32_t last = stacks->count - 1;
    uint8_t *seen_in = swvi_zeroed(stacks->count, sizeof *seen_in, error); /* an activity, plus 1 */
    swvi_rows_init(&pairs, 2 * sizeof(uint32_t), error);
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !*error; i++) {
        struct sample *sample = ROW_AT(&profile->tables[SAMPLES], struct sample, i);
        if (!seen_in[sample->stack])
            seen_in[sample->stack] = sample->activity + 1;
        if (seen_in[sample->stack] == sample->activity + 1)
            continue;
        struct stack stack = *stack_at(profile, sample->stack);
        uint32_t twin =
            last + swvi_rows_intern(&pairs, (uint32_t[]){sample->stack, sample->activity});
        if (twin == stacks->count && !swvi_rows_append(stacks, &stack))
            *error = *stacks->error;
        if (!*error)
            sample->stack = twin;
    }
    swvi_rows_free(&pairs);
    free(seen_in);
}

int swvi_profile_finalize(swv_profile *profile)
{
    derive_activities(profile);
    sort_by_time(ROW_AT(&profile->tables[SAMPLES], struct sample, 1),
                 swv_profile_sample_count(profile));
    if (!profile->run.start_ns && swv_profile_sample_count(profile))
        profile->run.start_ns = sample_at(profile, 1)->time_ns;

    int error = 0;
    part_stacks_by_activity(profile, &error);
    struct rows ids;
    swvi_rows_init(&ids, 3 * sizeof(uint32_t), &error);
    uint32_t *latest = swvi_zeroed(2 * (size_t)count_of(profile, THREADS), sizeof *latest, &error);
    uint32_t *merged = swvi_zeroed(count_of(profile, THREADS), sizeof *merged, &error);
    if (!error)
        merge_threads(profile, &ids, latest, merged);
    swvi_rows_free(&ids);
    free(latest);
    free(merged);
    return error;
}

int swvi_profile_chain_samples(const swv_profile *profile, uint32_t **first, uint32_t **next)
{
    int error = 0;
    *first = swvi_zeroed(count_of(profile, THREADS), sizeof **first, &error);
    *next = swvi_zeroed(count_of(profile, SAMPLES), sizeof **next, &error);
    for (uint32_t i = count_of(profile, SAMPLES) - 1; i > 0 && !error; i--) {
        uint32_t thread = sample_at(profile, i)->thread;
        (*next)[i] = (*first)[thread];
        (*first)[thread] = i;
    }
    return error;
}
