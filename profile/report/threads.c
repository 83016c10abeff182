/* The short table of time by process and thread. */
#include "profile/report/fit.h"
#include "profile/report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The most rows of each list, that for all the rest included. */
enum {
    MAX_PROCESSES = 6,
    MAX_THREADS_ALONE = 8, /* of the only process */
    MAX_THREADS_EACH = 4
};

/* A process or a thread, or `count` of them that have one name. */
struct member {
    uint64_t weight;
    uint32_t pid, id, name, count; /* name is a text */
};

struct census {
    struct names names;
    const struct report_options *options;
    struct member *threads, *processes; /* the threads are in the order of their processes' IDs */
    size_t thread_count, process_count;
    uint64_t whole;
    int error;
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_process(const void *a, const void *b)
{
    return compare_numbers(((const struct member *)a)->pid, ((const struct member *)b)->pid);
}

static int by_name(const void *a, const void *b)
{
    return compare_numbers(((const struct member *)a)->name, ((const struct member *)b)->name);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->weight != b->weight ? compare_numbers(b->weight, a->weight)
                                  : compare_numbers(a->id, b->id);
}

/* Adds up the neighbours that compare equal, and returns how many members are left. */
static size_t merge(struct member *members, size_t count, int compare(const void *, const void *))
{
    qsort(members, count, sizeof *members, compare);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && compare(&members[kept - 1], &members[i]) == 0) {
            members[kept - 1].weight += members[i].weight;
            members[kept - 1].count += members[i].count;
        } else {
            members[kept++] = members[i];
        }
    }
    return kept;
}

static void take_census(struct census *census, const uint64_t *weights)
{
    const swv_profile *profile = census->names.profile;
    for (uint32_t i = 1; i < count_of(profile, THREADS); i++) {
        const struct thread *thread = thread_at(profile, i);
        if (!weights[i])
            continue;
        census->processes[census->thread_count] =
            (struct member){weights[i], thread->pid, thread->pid,
                            swvi_names_text(&census->names, thread->process_name), 1};
        census->threads[census->thread_count++] = (struct member){
            weights[i], thread->pid, thread->tid, swvi_names_text(&census->names, thread->name), 1};
        census->whole += weights[i];
    }
    qsort(census->threads, census->thread_count, sizeof(struct member), by_process);
    census->process_count = merge(census->processes, census->thread_count, by_process);
    for (size_t i = 0; i < census->process_count; i++)
        census->processes[i].count = 1;
}

/* What a list is of. */
struct level {
    const char *one, *many;
    int indent;
    size_t max_rows;
};

static int begin_row(const struct census *census, uint64_t weight, const struct level *level)
{
    return fprintf(census->options->stream, "%5.1f%% %8s  %*s", swvi_percent(weight, census->whole),
                   swvi_weight_text(census->names.profile, weight).text, level->indent, "");
}

static void print_member(struct census *census, const struct member *member,
                         const struct level *level)
{
    char ending[64];
    int column = begin_row(census, member->weight, level);
    column += member->count > 1
                  ? snprintf(ending, sizeof ending, " (%s %s)", swvi_count_text(member->count).text,
                             level->many)
                  : snprintf(ending, sizeof ending, " (%s %u)", level->one, member->id);
    char *name = strdup(member->name ? name_at(&census->names, member->name) : "?");
    if (!name) {
        census->error = -ENOMEM;
        return;
    }
    swvi_fit_name(name, swvi_room_after(census->options, column, 16));
    fprintf(census->options->stream, "%s%s\n", name, ending);
    free(name);
}

/*
 * Orders a list, in which those of one name share a row if it is far too long. Returns how many
 * members get rows, and sums up the others in `rest`.
 */
static size_t choose_rows(const struct census *census, struct member *members, size_t count,
                          const struct level *level, struct member *rest)
{
    size_t max_rows = census->options->limit ? level->max_rows : SIZE_MAX;
    if (count / 2 > max_rows)
        count = merge(members, count, by_name);
    qsort(members, count, sizeof *members, heaviest_first);
    size_t shown = count > max_rows ? max_rows - 1 : count;
    *rest = (struct member){0};
    for (size_t i = shown; i < count; i++) {
        rest->weight += members[i].weight;
        rest->count += members[i].count;
    }
    return shown;
}

static void print_rest(const struct census *census, const struct member *rest,
                       const struct level *level)
{
    if (!rest->count)
        return;
    begin_row(census, rest->weight, level);
    fprintf(census->options->stream, "%s other %s\n", swvi_count_text(rest->count).text,
            level->many);
}

static void print_threads(struct census *census, uint32_t pid, int indent, size_t max_rows)
{
    const struct level level = {"thread", "threads", indent, max_rows};
    const struct member *all = census->threads, *end = all + census->thread_count;
    struct member *first =
        bsearch(&(struct member){.pid = pid}, all, census->thread_count, sizeof *all, by_process);
    while (first > all && first[-1].pid == pid)
        first--;
    size_t count = 1;
    while (first + count < end && first[count].pid == pid)
        count++;
    if (count == 1)
        return;
    struct member rest;
    size_t shown = choose_rows(census, first, count, &level, &rest);
    for (size_t i = 0; i < shown; i++)
        print_member(census, &first[i], &level);
    print_rest(census, &rest, &level);
}

static void print_census(struct census *census)
{
    bool is_alone = census->process_count == 1;
    char heading[64];
    snprintf(heading, sizeof heading, " Share %8s  %s",
             census->names.profile->run.interval ? "bytes" : "time",
             is_alone ? "Thread" : "Process and thread");
    fputc('\n', census->options->stream);
    swvi_print_heading(census->options, heading);
    if (is_alone) {
        print_threads(census, census->processes->pid, 0, MAX_THREADS_ALONE);
        return;
    }
    const struct level level = {"process", "processes", 0, MAX_PROCESSES};
    struct member rest;
    size_t shown = choose_rows(census, census->processes, census->process_count, &level, &rest);
    for (const struct member *each = census->processes; each < census->processes + shown; each++) {
        print_member(census, each, &level);
        if (each->count == 1)
            print_threads(census, each->pid, 2, MAX_THREADS_EACH);
    }
    print_rest(census, &rest, &level);
}

int swvi_report_threads(const swv_profile *profile, const struct report_options *options)
{
    struct census census = {.options = options};
    int *error = &census.error;
    size_t count = count_of(profile, THREADS);
    if (count <= 2)
        return 0;
    swvi_names_init(&census.names, profile, error);
    uint64_t *weights = swvi_zeroed(count, sizeof *weights, error);
    census.threads = swvi_zeroed(count, sizeof(struct member), error);
    census.processes = swvi_zeroed(count, sizeof(struct member), error);
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !*error; i++)
        weights[sample_at(profile, i)->thread] += sample_at(profile, i)->weight;
    if (!*error)
        take_census(&census, weights);
    if (!*error && census.thread_count > 1)
        print_census(&census);
    swvi_names_free(&census.names);
    free(weights);
    free(census.threads);
    free(census.processes);
    return *error;
}
