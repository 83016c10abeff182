#include "profile/filter.h"

#include "profile/model.h"
#include "profile/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum subject {
    THREAD,
    PROCESS,
    LABEL
};
enum {
    CHOICES_LISTED = 12
};

static bool names_task(const char *pattern, uint32_t id, const char *name)
{
    char digits[16];
    sprintf(digits, "%u", id);
    return strcmp(pattern, digits) == 0 || strcmp(pattern, name) == 0 ||
           fnmatch(pattern, name, 0) == 0;
}

static bool has_label(const swv_profile *profile, uint32_t list, const char *pattern)
{
    for (; list; list = label_at(profile, list)->rest) {
        const char *key = string_at(profile, label_at(profile, list)->key);
        const char *value = string_at(profile, label_at(profile, list)->value);
        size_t length = strlen(key);
        if (strncmp(pattern, key, length) == 0 &&
            (!pattern[length] ||
             (pattern[length] == '=' && strcmp(pattern + length + 1, value) == 0)))
            return true;
    }
    return false;
}

/* `number` is that of a list of labels if the subject is LABEL, and otherwise that of a thread. */
static bool matches(const swv_profile *profile, enum subject subject, uint32_t number,
                    const char *pattern)
{
    if (subject == LABEL)
        return has_label(profile, number, pattern);
    const struct thread *thread = thread_at(profile, number);
    if (subject == PROCESS)
        return names_task(pattern, thread->pid, string_at(profile, thread->process_name));
    return names_task(pattern, thread->tid, string_at(profile, thread->name));
}

static void describe(const swv_profile *profile, enum subject subject, uint32_t number,
                     char text[static 64])
{
    if (subject == LABEL) {
        const struct label *label = label_at(profile, number);
        snprintf(text, 64, "%s=%s", string_at(profile, label->key),
                 string_at(profile, label->value));
        return;
    }
    const struct thread *thread = thread_at(profile, number);
    snprintf(text, 64, "%.48s (%u)",
             string_at(profile, subject == THREAD ? thread->name : thread->process_name),
             subject == THREAD ? thread->tid : thread->pid);
}

static int refuse(const swv_profile *profile, enum subject subject, const bool *used,
                  const char *pattern, swv_profile_error *error)
{
    char list[CHOICES_LISTED * 66 + 8] = "", *end = list, text[64];
    size_t listed = 0;
    for (uint32_t i = 1; i < count_of(profile, subject == LABEL ? LABELS : THREADS); i++) {
        describe(profile, subject, i, text);
        if ((subject != LABEL && !used[i]) || strstr(list, text))
            continue;
        end = stpcpy(stpcpy(end, listed ? ", " : ""), listed < CHOICES_LISTED ? text : "...");
        if (listed++ == CHOICES_LISTED)
            break;
    }
    static const char *const nouns[] = {"thread", "process", "label"};
    return swvi_fail(error, -ENOENT, "no %s matches '%.100s'; the recording has %s", nouns[subject],
                     pattern, listed ? list : "none");
}

/* Drops the samples that match none of the patterns, marking them with a weight of 0. */
static int require(swv_profile *profile, enum subject subject, const char **patterns, size_t count,
                   swv_profile_error *error)
{
    int result = 0;
    uint32_t numbers = count_of(profile, subject == LABEL ? LABELS : THREADS);
    bool *used = swvi_zeroed(numbers, sizeof *used, &result);
    bool *wanted = swvi_zeroed(numbers, sizeof *wanted, &result);
    struct sample *samples = profile->tables[SAMPLES].items;
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !result; i++)
        used[subject == LABEL ? samples[i].labels : samples[i].thread] = true;

    for (size_t i = 0; i < count && !result; i++) {
        bool found = false;
        for (uint32_t number = 1; number < numbers; number++)
            if (used[number] && matches(profile, subject, number, patterns[i]))
                found = wanted[number] = true;
        if (!found)
            result = refuse(profile, subject, used, patterns[i], error);
    }
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !result; i++)
        if (!wanted[subject == LABEL ? samples[i].labels : samples[i].thread])
            samples[i].weight = 0;
    free(used);
    free(wanted);
    return result == -ENOMEM ? swvi_fail_on(error, result, "filter", "the profile") : result;
}

int swvi_profile_filter(swv_profile *profile, const struct filter *filter, swv_profile_error *error)
{
    if (filter->live && !profile->run.interval)
        return swvi_fail(error, -EINVAL, "--live needs a recording from 'record --alloc'");
    if (filter->states && !tells_states(profile))
        return swvi_fail(error, -EINVAL, "--state needs a recording from 'record --wall'%s",
                         profile->run.wall ? " of release 1.1 or later" : "");
    profile->run.live_only |= filter->live;
    int result = 0;
    if (filter->thread_count)
        result = require(profile, THREAD, filter->threads, filter->thread_count, error);
    if (filter->process_count && result == 0)
        result = require(profile, PROCESS, filter->processes, filter->process_count, error);
    for (size_t i = 0; i < filter->label_count && result == 0; i++)
        result = require(profile, LABEL, &filter->labels[i], 1, error);

    struct rows *table = &profile->tables[SAMPLES];
    struct sample *samples = table->items;
    uint32_t kept = 1;
    for (uint32_t i = 1; i < table->count; i++) {
        uint64_t time = time_since_start(profile, &samples[i]);
        bool passes = samples[i].weight && time >= filter->from_ns && time < filter->to_ns;
        if (filter->states)
            passes &= filter->states >> state_of(stack_at(profile, samples[i].stack)) & 1;
        profile->run.filtered |= !passes;
        if (passes && (samples[i].is_live || !filter->live))
            samples[kept++] = samples[i];
    }
    table->count = kept;
    return result;
}
