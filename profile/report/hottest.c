/* The tables that a report and a summary have by default, and their order. */
#include "profile/internals.h"
#include "profile/report/report.h"

#include <stdlib.h>

enum {
    SHORT_TABLE = 10,     /* the most rows of any table but that of functions */
    SCRIPTED_PERCENT = 25 /* with this much of its time under scripts, a program is scripted */
};

static bool is_script_line(const swv_profile *profile, const struct frame *frame)
{
    return frame->line && may_be_script(profile, frame);
}

/* The percentage of the time that is under a line of a script. */
static double share_of_scripts(const swv_profile *profile, int *error)
{
    bool has_lines = false;
    for (uint32_t i = 1; i < count_of(profile, FRAMES) && !has_lines; i++)
        has_lines = is_script_line(profile, frame_at(profile, i));
    bool *is_under = has_lines ? swvi_zeroed(count_of(profile, STACKS), sizeof(bool), error) : NULL;
    if (!is_under)
        return 0;
    for (uint32_t i = 1; i < count_of(profile, STACKS); i++) {
        const struct stack *stack = stack_at(profile, i);
        is_under[i] =
            is_under[stack->parent] || is_script_line(profile, frame_at(profile, stack->frame));
    }
    uint64_t under = 0, whole = 0;
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++) {
        const struct sample *sample = sample_at(profile, i);
        under += is_under[sample->stack] ? sample->weight : 0;
        whole += sample->weight;
    }
    free(is_under);
    return swvi_percent(under, whole);
}

static struct report_options short_table(const struct report_options *options)
{
    struct report_options table = *options;
    table.limit = options->limit && options->limit < SHORT_TABLE ? options->limit : SHORT_TABLE;
    table.short_form = true;
    return table;
}

static int print_table(const swv_profile *profile, const struct report_options *options)
{
    fputc('\n', options->stream);
    return swvi_report_table(profile, options);
}

int swvi_report_functions_and_lines(const swv_profile *profile,
                                    const struct report_options *options)
{
    struct report_options lines = short_table(options);
    lines.show |= SWV_SHOW_SCRIPTS_ONLY;
    lines.detail = BY_LINE;
    lines.by_total = false;
    int result = 0;
    double share = options->detail == BY_FUNCTION ? share_of_scripts(profile, &result) : 0;
    if (result == 0)
        result = print_table(profile, share >= SCRIPTED_PERCENT ? &lines : options);
    if (result == 0 && share > 0)
        result = print_table(profile, share >= SCRIPTED_PERCENT ? options : &lines);
    return result;
}

int swvi_report_hottest(const swv_profile *profile, const struct report_options *options)
{
    struct report_options live = short_table(options);
    int result = swvi_report_functions_and_lines(profile, options);
    if (result == 0)
        result = swvi_report_live(profile, &live);
    return result < 0 ? result : swvi_report_threads(profile, options);
}
