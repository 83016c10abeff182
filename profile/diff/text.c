#include "profile/diff/text.h"

#include "profile/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_COMMAND = 60, /* in bytes */
    MINOR_ROWS = 5    /* of each table but the first */
};

/* Time that is missing from a run is mentioned from this share on. */
#define NOTABLE_LOSS 0.02
#define NEARLY_ALL 0.95

struct row {
    uint32_t place;
    const struct costs *costs;
    struct change change;
};

struct listing {
    struct comparison *comparison;
    const struct report_options *options;
    struct row *rows;
    size_t count;
};

static bool is_of_bytes(const struct comparison *comparison)
{
    return comparison->profiles[NEW]->run.interval;
}

const char *swvi_verdict_name(const struct comparison *comparison, enum verdict verdict)
{
    static const char *const words[][LESS + 1] = {{"noise", "drift", "slower", "faster"},
                                                  {"noise", "drift", "more", "less"}};
    return words[is_of_bytes(comparison) || comparison->options.normalize][verdict];
}

static bool has_changed(const struct change *change)
{
    return change->verdict == MORE || change->verdict == LESS;
}

static struct figure amount_text(const struct comparison *comparison, const char *sign,
                                 double amount)
{
    struct figure figure, number = is_of_bytes(comparison)
                                       ? swvi_bytes_text((uint64_t)fmin(amount + 0.5, 0x1p63))
                                       : swvi_time_text(amount);
    snprintf(figure.text, sizeof figure.text, "%s%.28s", sign, number.text);
    return figure;
}

static struct figure change_text(const struct comparison *comparison, double change)
{
    return amount_text(comparison, change < 0 ? "-" : "+", fabs(change));
}

/* That a run has no sample of a function says nothing if the other has only a few. */
static struct figure percent_text(const struct costs *costs, const struct change *change)
{
    struct figure figure;
    double before = costs->of[OLD].sum;
    if (before > 0 && costs->of[NEW].sum > 0)
        snprintf(figure.text, sizeof figure.text, "%+.0f%%", 100 * change->amount / before);
    else
        snprintf(figure.text, sizeof figure.text, "%s",
                 !has_changed(change) ? "-"
                 : before > 0         ? "gone"
                                      : "new");
    return figure;
}

static const char *measure_of(const struct run_facts *run)
{
    if (run->interval)
        return run->live_only ? "live at the end" : "allocated";
    return run->wall ? "of wall time" : "of CPU time";
}

static int print_side(const struct comparison *comparison, enum side side, FILE *stream)
{
    const swv_profile *profile = comparison->profiles[side];
    const struct run_facts *run = &profile->run;
    char *name = swvi_printable(comparison->options.names[side]);
    char *command = swvi_printable(string_at(profile, run->command));
    int result = name && command ? 0 : -ENOMEM;
    if (result == 0) {
        size_t length = strnlen(command, MAX_COMMAND);
        while ((command[length] & 0xc0) == 0x80) /* not inside a character */
            length--;
        uint64_t count = swv_profile_sample_count(profile);
        fprintf(stream, "%s      %s%s%.*s%s\n", side == OLD ? "Old:" : "New:", name,
                length ? ": " : "", (int)length, command, command[length] ? "..." : "");
        fprintf(stream, "          %s %s in %s sample%s%s",
                amount_text(comparison, "", comparison->whole.of[side].sum).text, measure_of(run),
                swvi_count_text(count).text, count == 1 ? "" : "s",
                run->filtered ? " after filters" : "");
        if (run->duration_ns)
            fprintf(stream, "; the run took %s", swvi_time_text((double)run->duration_ns).text);
        fputc('\n', stream);
    }
    free(name);
    free(command);
    return result;
}

static void print_losses(const struct comparison *comparison, enum side side, FILE *stream)
{
    const struct run_facts *run = &comparison->profiles[side]->run;
    double missed = (double)run->lost * (double)run->period_ns + (double)run->unseen_ns;
    if (!run->filtered && missed > NOTABLE_LOSS * comparison->whole.of[side].sum)
        fprintf(stream, "Note:     Another %s of the %s run was lost or unseen.\n",
                amount_text(comparison, "", missed).text, side == OLD ? "old" : "new");
}

static size_t count_functions(const struct comparison *comparison, enum verdict verdict)
{
    size_t count = 0;
    for (uint32_t i = 1; i < comparison->view.places.count; i++)
        count += swvi_judge(&comparison->yardstick, &comparison->self[i]).verdict == verdict;
    return count;
}

/* Whether the whole has changed as it would have with more or less of the same work. */
static bool looks_scaled(const struct comparison *comparison, const struct change *whole)
{
    double factor = comparison->common_factor;
    bool is_common = whole->verdict == MORE ? factor > MAX_DRIFT : factor < 1 / MAX_DRIFT;
    return has_changed(whole) && is_common && count_functions(comparison, whole->verdict) >= 3;
}

static void print_whole(const struct comparison *comparison, FILE *stream)
{
    if (comparison->options.normalize) {
        fprintf(stream, "Scaled:   the old figures are multiplied by %.3g, for equal totals\n",
                comparison->scale);
        return;
    }
    struct change change = swvi_judge(&comparison->yardstick, &comparison->whole);
    fprintf(stream, "Change:   %s (%s) in all: %s\n", change_text(comparison, change.amount).text,
            percent_text(&comparison->whole, &change).text,
            swvi_verdict_name(comparison, change.verdict));
    double factor = comparison->common_factor;
    if (change.verdict == DRIFT || count_functions(comparison, DRIFT))
        fprintf(stream,
                "Drift:    The median function changed by %+.0f%%. A machine's speed varies as "
                "much,\n          so a change that goes no further is called drift.\n",
                100 * (factor - 1));
    else if (looks_scaled(comparison, &change))
        fprintf(stream,
                "Note:     The median function changed by %+.0f%%. If one run did more work,\n"
                "          --normalize compares their shares.\n",
                100 * (factor - 1));
}

int swvi_diff_print_header(const struct comparison *comparison, FILE *stream)
{
    int result = print_side(comparison, OLD, stream);
    if (result == 0)
        result = print_side(comparison, NEW, stream);
    if (result < 0)
        return result;
    print_whole(comparison, stream);
    print_losses(comparison, OLD, stream);
    print_losses(comparison, NEW, stream);
    return 0;
}

static int compare_amounts(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    double x = fabs(a->change.amount), y = fabs(b->change.amount);
    return x != y ? (x < y) - (x > y) : (a->place < b->place) - (a->place > b->place);
}

/* The nearer a caller is to a change, the less else it holds. A callee has the higher place. */
static int compare_clarity(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    double x = fabs(a->change.amount) / (a->costs->of[OLD].sum + a->change.noise + 1);
    double y = fabs(b->change.amount) / (b->costs->of[OLD].sum + b->change.noise + 1);
    return x != y ? (x < y) - (x > y) : compare_amounts(left, right);
}

/* Takes the functions that have changed, or else the others that differ at all. */
static void choose_rows(struct listing *table, const struct costs *costs, bool changed)
{
    const struct comparison *comparison = table->comparison;
    table->count = 0;
    for (uint32_t i = 1; i < comparison->view.places.count; i++) {
        struct row row = {i, &costs[i], swvi_judge(&comparison->yardstick, &costs[i])};
        if (has_changed(&row.change) == changed && fabs(row.change.amount) >= 0.5)
            table->rows[table->count++] = row;
    }
    qsort(table->rows, table->count, sizeof *table->rows, compare_amounts);
}

static void print_row(const struct listing *table, const struct row *row)
{
    static const char *const colors[] = {
        [NOISE] = "\033[2m", [DRIFT] = "\033[2m", [MORE] = "\033[31m", [LESS] = "\033[34m"};
    struct comparison *comparison = table->comparison;
    const struct report_options *options = table->options;
    FILE *stream = options->stream;
    fputs(options->color ? colors[row->change.verdict] : "", stream);
    int column = fprintf(stream, "%-6s %9s %6s", swvi_verdict_name(comparison, row->change.verdict),
                         change_text(comparison, row->change.amount).text,
                         percent_text(row->costs, &row->change).text);
    fputs(options->color ? "\033[m" : "", stream);
    column += fprintf(stream, " %8s %8s %8s  ", amount_text(comparison, "", row->change.noise).text,
                      amount_text(comparison, "", row->costs->of[OLD].sum).text,
                      amount_text(comparison, "", row->costs->of[NEW].sum).text);
    swvi_print_place(&comparison->view, place_at(&comparison->view, row->place), column, options);
}

static void print_rows(const struct listing *table, size_t shown, const char *kind,
                       const char *subject)
{
    char heading[128];
    snprintf(heading, sizeof heading, "%-6s %9s %6s %8s %8s %8s  %s", kind, "Change", "", "Margin",
             "Old", "New", subject);
    fputc('\n', table->options->stream);
    swvi_print_heading(table->options, heading);
    for (size_t i = 0; i < shown; i++)
        print_row(table, &table->rows[i]);
    if (shown < table->count)
        fprintf(table->options->stream, "... and %s more; --limit 0 shows all.\n",
                swvi_count_text(table->count - shown).text);
}

static size_t rows_to_show(const struct listing *table, bool is_minor)
{
    size_t limit = table->options->limit;
    if (is_minor && limit > MINOR_ROWS)
        limit = MINOR_ROWS;
    return limit && limit < table->count ? limit : table->count;
}

/* Of main and its like, the header has said all that there is to say. */
static bool holds_all(const struct comparison *comparison, const struct costs *costs)
{
    const struct amount *whole = comparison->yardstick.whole.of;
    return costs->of[OLD].sum >= NEARLY_ALL * whole[OLD].sum &&
           costs->of[NEW].sum >= NEARLY_ALL * whole[NEW].sum;
}

/* Every frame from the root down has changed with its callee, so the nearest ones are picked. */
static void print_callers(struct listing *table)
{
    const struct comparison *comparison = table->comparison;
    choose_rows(table, comparison->total, true);
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct costs *self = &comparison->self[table->rows[i].place];
        struct change own = swvi_judge(&comparison->yardstick, self);
        if (!has_changed(&own) && !holds_all(comparison, table->rows[i].costs))
            table->rows[kept++] = table->rows[i];
    }
    table->count = kept;
    qsort(table->rows, table->count, sizeof *table->rows, compare_clarity);
    size_t shown = rows_to_show(table, true);
    qsort(table->rows, shown, sizeof *table->rows, compare_amounts);
    if (shown)
        print_rows(table, shown, "Total", "Caller");
}

int swvi_diff_print_tables(struct comparison *comparison, const struct report_options *options)
{
    struct listing table = {.comparison = comparison, .options = options};
    table.rows = calloc(comparison->view.places.count, sizeof *table.rows);
    if (!table.rows)
        return -ENOMEM;
    const struct costs *costs = options->by_total ? comparison->total : comparison->self;
    const char *kind = options->by_total ? "Total" : "Self";
    choose_rows(&table, costs, true);
    if (table.count)
        print_rows(&table, rows_to_show(&table, false), kind, "Function");
    else
        fprintf(options->stream, "\nNo function's %s cost has changed beyond the noise.\n",
                options->by_total ? "total" : "own");
    if (!options->by_total)
        print_callers(&table);
    choose_rows(&table, costs, false);
    if (table.count)
        print_rows(&table, rows_to_show(&table, true), kind, "Within the noise");
    free(table.rows);
    return comparison->view.error;
}
