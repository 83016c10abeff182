#include "profile/live/late_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define FIRST_PAUSE_NS NS_PER_SECOND
#define LONGEST_PAUSE_NS (60 * NS_PER_SECOND)
/* A pause is at least this many times as long as the reading before it. */
#define PAUSE_PER_COST 50

struct seen {
    swv_source_frame frame;
    uint64_t first_ns, last_ns;
    uint64_t written;  /* a hash of what the recording has been told of it, or 0 */
    uint64_t map_name; /* a hash of the first name without a time that it was given, or 0 */
    bool was_renamed;  /* a map that was written anew gave it another */
};

typedef VECTOR(struct swvi_named_time) timeline;

static void see_frame(struct swvi_late_names *late, uint64_t time_ns, swv_source_frame *frame)
{
    frame->instance = late->image;
    uint64_t marks = swvi_hash((uintptr_t)frame->name,
                               (uint64_t)frame->flags << 16 | frame->trust << 8 | frame->tier);
    struct seen *seen = swvi_table_get(&late->seen, frame->pc, marks);
    if (!seen) {
        seen =
            swvi_pool_copy(&late->pool, &(struct seen){*frame, .first_ns = time_ns}, sizeof *seen);
        swvi_table_put(&late->pool, &late->seen, frame->pc, marks, seen);
    }
    if (seen && time_ns < seen->first_ns)
        seen->first_ns = time_ns;
    if (seen && time_ns > seen->last_ns)
        seen->last_ns = time_ns;
}

void swvi_late_names_see(struct swvi_late_names *late, uint64_t time_ns,
                         struct swvi_source_stack *stack)
{
    for (size_t i = 0; late->files && i < stack->count; i++)
        if (swvi_is_unnamed_code(&stack->frames[i]))
            see_frame(late, time_ns, &stack->frames[i]);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? swvi_hash_bytes(hash, text, strlen(text)) : hash;
}

/* A map that is written anew forgets its old names, but they contest the new ones all the same. */
static struct swvi_jit_answer ask(struct swvi_jit_names *names, struct seen *seen, uint64_t time_ns)
{
    struct swvi_jit_answer answer =
        swvi_jit_names_find(names, swvi_code_address(&seen->frame), time_ns);
    if (!answer.name || !answer.certain_ns)
        return answer;
    uint64_t name = hash_text(1, answer.name);
    seen->map_name = seen->map_name ? seen->map_name : name;
    seen->was_renamed |= seen->map_name != name;
    if (seen->was_renamed && time_ns < answer.certain_ns) {
        answer.name = NULL;
        answer.is_contested = true;
    }
    return answer;
}

/* An address that the files no longer speak of keeps the names that it has been given. */
static void name_frame(struct swvi_late_names *late, struct swvi_jit_names *names,
                       struct seen *seen, timeline *times)
{
    uint64_t hash = seen->first_ns;
    times->count = 0;
    for (uint64_t time_ns = seen->first_ns; time_ns <= seen->last_ns;) {
        struct swvi_jit_answer answer = ask(names, seen, time_ns);
        if (!answer.is_described)
            return;
        late->was_named |= answer.name != NULL;
        late->was_contested |= answer.is_contested;
        late->was_from_later |= answer.name && answer.is_from_later;
        time_ns = answer.until_ns <= seen->last_ns ? answer.until_ns : seen->last_ns + 1;
        struct swvi_named_time time = {time_ns, swvi_jit_answer_apply(&answer, seen->frame)};
        if (!PUSH(&names->pool, *times, time))
            return;
        hash = swvi_hash(hash_text(hash_text(hash, answer.name), answer.source), time_ns);
        hash = swvi_hash(hash, (uint64_t)time.frame.flags << 32 | (uint32_t)answer.line);
    }
    if (hash != seen->written)
        swvi_writer_name_late(late->writer, &seen->frame, seen->first_ns, times->items,
                              times->count);
    seen->written = hash;
}

static void name_frames(struct swvi_late_names *late, bool has_ended)
{
    struct swvi_jit_names names;
    timeline times = {0};
    swvi_jit_names_init(&names);
    swvi_jit_files_read(late->files, has_ended, &names);
    for (size_t i = 0; i < late->seen.index.count; i++) {
        const struct seen *seen = late->seen.entries[i].value;
        swvi_jit_names_note_run(&names, swvi_code_address(&seen->frame), seen->first_ns);
    }
    /* If memory ran out, the line that contests a name may be the one that is missing. */
    for (size_t i = 0; i < late->seen.index.count && !names.pool.exhausted; i++)
        name_frame(late, &names, late->seen.entries[i].value, &times);
    free(times.items);
    swvi_jit_names_free(&names);
}

void swvi_late_names_poll(struct swvi_late_names *late)
{
    if (!late->seen.index.count)
        return;
    swvi_jit_files_poll(late->files);
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    if (now_ns < late->due_ns)
        return;
    if (late->due_ns)
        name_frames(late, false);
    uint64_t least_ns = (swvi_clock_ns(CLOCK_MONOTONIC) - now_ns) * PAUSE_PER_COST;
    late->pause_ns = late->pause_ns ? 2 * late->pause_ns : FIRST_PAUSE_NS;
    if (late->pause_ns > LONGEST_PAUSE_NS)
        late->pause_ns = LONGEST_PAUSE_NS;
    late->due_ns = now_ns + (late->pause_ns > least_ns ? late->pause_ns : least_ns);
}

static void note(const struct swvi_late_names *late, const char *process_name, const char *text)
{
    char sentence[512];
    snprintf(sentence, sizeof sentence, "%s: %s.", process_name, text);
    swvi_writer_note(late->writer, sentence);
}

bool swvi_late_names_settle(struct swvi_late_names *late, const char *process_name, bool has_ended)
{
    if (late->seen.index.count) {
        late->was_contested = late->was_from_later = false;
        name_frames(late, has_ended);
        if (swvi_jit_files_refusal(late->files))
            note(late, process_name, swvi_jit_files_refusal(late->files));
    }
    if (late->was_contested)
        note(late, process_name,
             "its perf map gives several names to some addresses, and no times, so these are "
             "shown as addresses. A jitdump would tell them apart");
    if (late->was_from_later)
        note(late, process_name,
             "its perf map was written after the code ran, so code that was freed before then may "
             "bear the name of what took its place");
    late->was_contested = late->was_from_later = false;
    swvi_table_free(&late->seen);
    swvi_pool_free(&late->pool);
    return late->was_named;
}

bool swvi_late_names_finish(struct swvi_late_names *late, const char *process_name, bool has_ended)
{
    bool was_named = swvi_late_names_settle(late, process_name, has_ended);
    swvi_jit_files_close(late->files);
    *late = (struct swvi_late_names){0};
    return was_named;
}
