#include "symbols/jit_files/names.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/jit_files/tiers.h"

struct untimed {
    const struct swvi_jit_code *code;
    size_t number; /* in the order of adding */
    struct swvi_arrival arrival;
};

void swvi_jit_names_init(struct swvi_jit_names *names)
{
    *names = (struct swvi_jit_names){.timed.pool = &names->pool};
}

void swvi_jit_names_free(struct swvi_jit_names *names)
{
    swvi_generated_free(&names->timed);
    free(names->untimed.items);
    swvi_table_free(&names->late_arrivals);
    swvi_pool_free(&names->pool);
}

struct swvi_jit_code *swvi_jit_code_new(struct swvi_jit_names *names, const char *name,
                                        size_t length)
{
    struct swvi_jit_code code = {length ? swvi_name_without_tier(&names->pool, name, length) : NULL,
                                 NULL, 0};
    return code.name ? swvi_pool_copy(&names->pool, &code, sizeof code) : NULL;
}

static bool is_possible(uint64_t start, uint64_t size)
{
    return start && size && size <= MAX_CODE_SIZE && start + size > start;
}

void swvi_jit_names_add_timed(struct swvi_jit_names *names, struct swvi_jit_code *code,
                              uint64_t start, uint64_t size, uint64_t from_ns)
{
    if (code && is_possible(start, size))
        swvi_generated_add(&names->timed,
                           &(struct swvi_named_code){start, start + size, from_ns, .data = code});
}

void swvi_jit_names_add_untimed(struct swvi_jit_names *names, struct swvi_jit_code *code,
                                uint64_t start, uint64_t size, struct swvi_arrival arrival)
{
    if (!code || !is_possible(start, size))
        return;
    struct untimed entry = {code, names->untimed.count, arrival};
    void *copy = swvi_pool_copy(&names->pool, &entry, sizeof entry);
    if (copy)
        (void)PUSH(&names->pool, names->untimed, (struct span){start, start + size, copy, NULL});
    names->is_indexed = false;
}

static void index_untimed(struct swvi_jit_names *names)
{
    if (!names->is_indexed)
        swvi_spans_index(&names->untimed);
    names->is_indexed = true;
}

static bool is_late(const struct swvi_jit_names *names, struct swvi_arrival arrival)
{
    return swvi_table_get(&names->late_arrivals, arrival.present_ns, 0);
}

void swvi_jit_names_note_run(struct swvi_jit_names *names, uintptr_t address, uint64_t time_ns)
{
    const struct untimed *first = NULL;
    index_untimed(names);
    FOR_SPANS_AT(span, &names->untimed, address)
    {
        const struct untimed *each = span->item;
        if (!first || each->number < first->number)
            first = each;
    }
    if (first && time_ns < first->arrival.absent_ns && !is_late(names, first->arrival))
        swvi_table_put(&names->pool, &names->late_arrivals, first->arrival.present_ns, 0, names);
}

static void describe(struct swvi_jit_answer *answer, const struct swvi_jit_code *code,
                     uint64_t offset)
{
    answer->name = code->name;
    size_t count = swvi_count_below(code->lines, code->line_count, sizeof *code->lines, offset + 1);
    if (count && code->lines[count - 1].line > 0 && code->lines[count - 1].source) {
        answer->source = code->lines[count - 1].source;
        answer->line = code->lines[count - 1].line;
    }
}

static struct swvi_jit_answer find_untimed(struct swvi_jit_names *names, uintptr_t address,
                                           uint64_t time_ns)
{
    const struct untimed *first = NULL, *last = NULL;
    uint64_t last_start = 0;
    bool names_differ = false;
    FOR_SPANS_AT(span, &names->untimed, address)
    {
        const struct untimed *each = span->item;
        names_differ |= last && last->code->name != each->code->name;
        if (!first || each->number < first->number)
            first = each;
        if (!last || each->number > last->number) {
            last = each;
            last_start = span->start;
        }
    }
    struct swvi_jit_answer answer = {.until_ns = FOREVER, .is_described = last};
    if (!last)
        return answer;
    answer.certain_ns = last->arrival.present_ns;
    if (time_ns >= answer.certain_ns) {
        describe(&answer, last->code, address - last_start);
        return answer;
    }
    answer.until_ns = answer.certain_ns;
    answer.is_contested = names_differ;
    if (names_differ)
        return answer;
    /* Two compilations of one function agree in their name, but not in their lines. */
    if (first == last)
        describe(&answer, last->code, address - last_start);
    answer.name = last->code->name;
    uint64_t doubt_ends_ns =
        is_late(names, first->arrival) ? first->arrival.present_ns : first->arrival.absent_ns;
    answer.is_from_later = time_ns < doubt_ends_ns;
    if (answer.is_from_later && doubt_ends_ns < answer.until_ns)
        answer.until_ns = doubt_ends_ns;
    return answer;
}

struct swvi_jit_answer swvi_jit_names_find(struct swvi_jit_names *names, uintptr_t address,
                                           uint64_t time_ns)
{
    index_untimed(names);
    struct swvi_jit_answer answer = {0};
    const struct swvi_named_code *timed =
        swvi_generated_find(&names->timed, address, time_ns, &answer.until_ns);
    /* A map of the same code must not fill the times at which the dump says that there was none. */
    answer.is_described = swvi_spans_next(&names->timed.spans, address, NULL);
    if (timed)
        describe(&answer, timed->data, address - timed->start);
    else if (!answer.is_described)
        answer = find_untimed(names, address, time_ns);
    if (answer.name && swvi_is_mangled(answer.name))
        answer.name = swvi_demangle(&names->pool, answer.name);
    return answer;
}

swv_source_frame swvi_jit_answer_apply(const struct swvi_jit_answer *answer, swv_source_frame frame)
{
    if (!answer->name)
        return frame;
    frame.name = answer->name;
    frame.source = answer->source;
    frame.line = answer->line;
    frame.instance = 0;
    frame.flags &= ~(uint32_t)SWV_FRAME_NO_SYMBOL;
    frame.flags |= answer->is_from_later ? SWV_FRAME_APPROXIMATE | SWV_FRAME_NAMED_LATER : 0;
    return frame;
}
