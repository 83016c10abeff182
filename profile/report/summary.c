#include "profile/report/summary.h"

#include "profile/recording/writer.h"
#include "profile/report/report.h"
#include "profile/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A longer command or note is cut to this many bytes. */
#define MAX_SHOWN 400

struct summary {
    uint64_t samples;
    uint64_t periods; /* the samples' weights */
    uint64_t lost, unseen_ns;
    uint32_t threads, processes; /* that have samples */
    double seconds;              /* that the samples stand for */
    double asked_hz, achieved_hz;
};

/* Periods by each way in which a stack can fall short. */
struct shortfalls {
    uint64_t ends[SWV_END_UNKNOWN + 1], ends_in_unread_vm;
    uint64_t derived, scanned, vm_lost, vm_trimmed, vm_unread, unplaced, gaps;
    uint64_t activities[ACTIVITY_COUNT], states[STATE_COUNT], unseen, running_samples;
};

static bool has_derived_frame(const swv_profile *profile, const struct stack *stack)
{
    for (; stack->depth; stack = stack_at(profile, stack->parent))
        if (frame_at(profile, stack->frame)->trust == SWV_TRUST_DERIVED)
            return true;
    return false;
}

static void count_shortfalls(const swv_profile *profile, struct shortfalls *counts)
{
    *counts = (struct shortfalls){0};
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++) {
        const struct sample *sample = sample_at(profile, i);
        const struct stack *stack = stack_at(profile, sample->stack);
        int end = stack->end && stack->end < SWV_END_UNKNOWN ? stack->end : SWV_END_UNKNOWN;
        end = stack->flags & SWV_STACK_SCANNED ? SWV_END_NO_UNWIND_DATA : end;
        bool unread = stack->flags & SWV_STACK_VM_UNREAD;
        if (is_unseen(stack))
            counts->unseen += sample->weight;
        else if (unread &&
                 end == SWV_END_NO_UNWIND_DATA) /* the VM would have described that code */
            counts->ends_in_unread_vm += sample->weight;
        else if (end == SWV_END_ROOT && stack->flags & SWV_STACK_GAP)
            counts->gaps += sample->weight;
        else
            counts->ends[end] += sample->weight;
        counts->vm_unread += unread ? sample->weight : 0;
        counts->derived += has_derived_frame(profile, stack) ? sample->weight : 0;
        counts->scanned += stack->flags & SWV_STACK_SCANNED ? sample->weight : 0;
        counts->vm_lost += stack->flags & SWV_STACK_VM_LOST ? sample->weight : 0;
        counts->vm_trimmed += stack->flags & SWV_STACK_VM_TRIMMED ? sample->weight : 0;
        counts->unplaced += stack->flags & SWV_STACK_UNPLACED ? sample->weight : 0;
        counts->activities[sample->activity] += sample->weight;
        counts->states[state_of(stack)] += sample->weight;
        counts->running_samples += state_of(stack) == STATE_RUNNING;
    }
}

static int count_threads(const swv_profile *profile, struct summary *summary)
{
    int error = 0;
    struct rows pids;
    swvi_rows_init(&pids, sizeof(uint32_t), &error);
    bool *seen = swvi_zeroed(count_of(profile, THREADS), sizeof *seen, &error);
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !error; i++) {
        uint32_t thread = sample_at(profile, i)->thread;
        if (!seen[thread]) {
            seen[thread] = true;
            summary->threads++;
            swvi_rows_intern(&pids, &thread_at(profile, thread)->pid);
        }
    }
    summary->processes = pids.count - 1;
    swvi_rows_free(&pids);
    free(seen);
    return error;
}

static int summarize(const swv_profile *profile, struct summary *summary, struct shortfalls *counts)
{
    const struct run_facts *run = &profile->run;
    count_shortfalls(profile, counts);
    *summary = (struct summary){.samples = swv_profile_sample_count(profile),
                                .lost = run->lost,
                                .unseen_ns = run->unseen_ns,
                                .asked_hz = 1e9 / (double)run->period_ns};
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        summary->periods += counts->activities[i];
    summary->seconds = (double)summary->periods / summary->asked_hz;
    /* Losses are known only for the whole run, so they say nothing of a selection from it. */
    double missed =
        run->filtered ? 0 : (double)run->lost / summary->asked_hz + (double)run->unseen_ns / 1e9;
    /* One sample stands for a long wait, so only those of running threads have a rate. */
    if (counts->running_samples)
        summary->achieved_hz = (double)counts->running_samples /
                               ((double)counts->states[STATE_RUNNING] / summary->asked_hz + missed);
    return count_threads(profile, summary);
}

static int print_string(FILE *stream, const char *before, const char *string, const char *after)
{
    char *text = swvi_printable(string);
    if (!text)
        return -ENOMEM;
    size_t length = strnlen(text, MAX_SHOWN);
    while ((text[length] & 0xc0) == 0x80) /* not inside a character */
        length--;
    if (length)
        fprintf(stream, "%s%.*s%s%s", before, (int)length, text, text[length] ? "..." : "", after);
    free(text);
    return 0;
}

static void print_extent(const swv_profile *profile, const struct summary *summary, FILE *stream)
{
    fprintf(stream, " in %u thread%s", summary->threads, summary->threads == 1 ? "" : "s");
    if (summary->processes > 1)
        fprintf(stream, " of %u processes", summary->processes);
    if (profile->run.duration_ns)
        fprintf(stream, "; the run took %s", swvi_time_text((double)profile->run.duration_ns).text);
}

static void print_bytes(const swv_profile *profile, const struct summary *summary, FILE *stream)
{
    const struct run_facts *run = &profile->run;
    fprintf(stream, "Samples:  %s%s, for %s %s", swvi_count_text(summary->samples).text,
            run->filtered ? " after filters" : "", swvi_bytes_text(summary->periods).text,
            run->live_only ? "live at the end" : "allocated");
    print_extent(profile, summary, stream);
    uint64_t live = 0;
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++)
        live += sample_at(profile, i)->is_live ? sample_at(profile, i)->weight : 0;
    fputs("\nBytes:    ", stream);
    if (!run->live_only)
        fprintf(stream, "%s allocated, ", swvi_count_text(summary->periods).text);
    fprintf(stream, "%s live at the end (%s)\n", swvi_count_text(live).text,
            swvi_bytes_text(live).text);
    fprintf(stream, "Rate:     a sample at least each %s\n", swvi_bytes_text(run->interval).text);
    fprintf(stream, "Losses:   %s byte%s lost\n", swvi_count_text(run->lost).text,
            run->lost == 1 ? "" : "s");
}

static int print_sampling(const swv_profile *profile, const struct summary *summary, FILE *stream)
{
    const struct run_facts *run = &profile->run;
    fprintf(stream, "Samples:  %s%s, for %s of %s time", swvi_count_text(summary->samples).text,
            run->filtered ? " after filters" : "", swvi_time_text(summary->seconds * 1e9).text,
            run->wall ? "wall" : "CPU");
    print_extent(profile, summary, stream);
    fputs("\nRate:     ", stream);
    if (!tells_states(profile) || summary->achieved_hz > 0)
        fprintf(stream, "%.0f Hz achieved%s, ", summary->achieved_hz,
                tells_states(profile) ? " while running" : "");
    fprintf(stream, "%.0f Hz asked", summary->asked_hz);
    int result = print_string(stream, " (clock: ", string_at(profile, run->clock), ")");
    fprintf(stream, "\nLosses:   %s sample%s lost", swvi_count_text(summary->lost).text,
            summary->lost == 1 ? "" : "s");
    if (summary->unseen_ns)
        fprintf(stream, "; %s of CPU time unseen by this clock",
                swvi_time_text((double)summary->unseen_ns).text);
    fputc('\n', stream);
    return result;
}

/* Prints nothing if the part is 0. *separator becomes a comma after the first use. */
static void print_share(FILE *stream, const char **separator, uint64_t part, uint64_t whole,
                        const char *what)
{
    if (!part)
        return;
    double percent = swvi_percent(part, whole);
    fprintf(stream, percent < 0.05 ? "%s%.1g%% %s" : "%s%.1f%% %s", *separator, percent, what);
    *separator = ", ";
}

static void print_states(const swv_profile *profile, const struct shortfalls *counts,
                         uint64_t whole, FILE *stream)
{
    const char *separator = "States:   ";
    for (enum thread_state state = 0; state < STATE_COUNT; state++) {
        print_share(stream, &separator, counts->states[state], whole, swvi_state_name(state));
        if (counts->states[state])
            fprintf(stream, " (%s)", swvi_weight_text(profile, counts->states[state]).text);
    }
    fputc('\n', stream);
}

static void print_shares(const struct shortfalls *counts, uint64_t whole, FILE *stream)
{
    /* Rounding must not turn "nearly all" into "all". */
    double complete = swvi_percent(counts->ends[SWV_END_ROOT], whole);
    fprintf(stream, "Stacks:   %.1f%% complete",
            complete > 99.9 && counts->ends[SWV_END_ROOT] < whole ? 99.9 : complete);
    const char *separator = "; the rest ended early: ";
    for (int end = SWV_END_ROOT + 1; end <= SWV_END_UNKNOWN; end++)
        print_share(stream, &separator, counts->ends[end], whole, swv_end_name(end));
    print_share(stream, &separator, counts->ends_in_unread_vm, whole, "VM not yet read");
    separator = "; ";
    print_share(stream, &separator, counts->gaps, whole, "reach their root after a gap");
    separator = "; ";
    print_share(stream, &separator, counts->unseen, whole, "not seen");

    separator = "\nMarked:   ";
    print_share(stream, &separator, counts->vm_unread, whole, "in a VM that was not yet read");
    print_share(stream, &separator, counts->vm_lost, whole, "with VM frames lost");
    print_share(stream, &separator, counts->vm_trimmed, whole, "lack their innermost VM frames");
    print_share(stream, &separator, counts->unplaced, whole, "with VM frames unplaced");
    print_share(stream, &separator, counts->derived, whole,
                "with frames derived from instructions");
    print_share(stream, &separator, counts->scanned, whole,
                "go on in scanned frames (--show-scanned)");

    separator = "\nActivity: ";
    for (unsigned i = SWV_ACTIVITY_NATIVE + 1; i <= ACTIVITY_UNKNOWN; i++)
        print_share(stream, &separator, counts->activities[i], whole, swvi_activity_name(i));
    print_share(stream, &separator, counts->activities[SWV_ACTIVITY_NATIVE], whole,
                swvi_activity_name(SWV_ACTIVITY_NATIVE));
    fputc('\n', stream);
}

/* In notes. It keeps a file that has very many from taking long. */
#define FURTHEST_SEQUEL 512

/* What is said of a VM gives way to a later sentence that begins with it and goes on. */
static bool has_sequel(const swv_profile *profile, uint32_t note, const char *text)
{
    size_t length = strlen(text);
    for (uint32_t i = note + 1; i < count_of(profile, NOTES) && i - note < FURTHEST_SEQUEL; i++) {
        const char *later = string_at(profile, note_at(profile, i)->text);
        if (strncmp(later, text, length) == 0 && later[length] == ',')
            return true;
    }
    return false;
}

static int print_notes(const swv_profile *profile, FILE *stream, bool of_vms)
{
    const size_t prefix = strlen(NOTE_OF_VM);
    int result = 0;
    for (uint32_t i = 1; i < count_of(profile, NOTES) && result == 0; i++) {
        const char *text = string_at(profile, note_at(profile, i)->text);
        if ((strncmp(text, NOTE_OF_VM, prefix) == 0) == of_vms &&
            !(of_vms && has_sequel(profile, i, text)))
            result = of_vms ? print_string(stream, "VM:       ", text + prefix, "\n")
                            : print_string(stream, "Note:     ", text, "\n");
    }
    return result;
}

int swvi_summary_print(const swv_profile *profile, FILE *stream)
{
    struct summary summary;
    struct shortfalls counts;
    int result = summarize(profile, &summary, &counts);
    if (result == 0)
        result = print_string(stream, "Command:  ", string_at(profile, profile->run.command), "\n");
    if (result == 0 && profile->run.interval)
        print_bytes(profile, &summary, stream);
    else if (result == 0)
        result = print_sampling(profile, &summary, stream);
    if (result == 0 && summary.samples && tells_states(profile))
        print_states(profile, &counts, summary.periods, stream);
    if (result == 0 && summary.samples)
        print_shares(&counts, summary.periods, stream);
    if (result == 0)
        result = print_notes(profile, stream, true);
    if (result == 0)
        result = print_notes(profile, stream, false);
    return result;
}
