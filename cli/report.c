/* stackweave report: shows where a recording's time went. */
#include "profile/report/report.h"
#include "cli/cli.h"
#include "cli/selection.h"
#include "profile/report/summary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTION_ADDRESSES = FIRST_OWN_OPTION,
    OPTION_SORT,
    OPTION_MIN_PERCENT
};
enum {
    SCRIPT_LINES = 10,
    LIVE_ROWS = 10
};

static const struct swvi_option option_list[] = {
    {"lines", 'l', NULL, "tell apart the lines of a function"},
    {"addresses", OPTION_ADDRESSES, NULL, "tell apart addresses of native and JIT code"},
    {"tree", 't', NULL, "show the call tree"},
    {"callers", 'c', "NAME", "show the script lines and callers that lead to NAME"},
    {"sort", OPTION_SORT, "self|total", "the order of the table (default: self)"},
    {"limit", 'n', "N", "rows of the table; 0 for all (default: 40)"},
    {"min-percent", OPTION_MIN_PERCENT, "P", "leave out smaller branches of a tree (default: 0.5)"},
    SELECTION_OPTIONS,
    {0},
};

static const struct swvi_command command = {
    .name = "report",
    .usage = "[OPTION]... FILE.swv...",
    .about =
        "Shows where a recording's time went: self and total time by function, each split into\n"
        "interpreter, JIT, GC and C, as percentages of all the chosen samples. Several\n"
        "recordings are taken as one.",
    .options = option_list,
    .examples = "  stackweave report app.swv\n"
                "  stackweave report app.swv --lines --scripts\n"
                "  stackweave report app.swv --callers mprotect\n"
                "  stackweave report app.swv --tree --thread 'worker*' --from 2s --to 5s\n",
};

struct request {
    struct selection selection;
    struct report_options options;
    bool tree;
    const char *callers;
};

static double parse_percent(const char *text)
{
    char *end;
    double percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
        swvi_usage_error("--min-percent takes a number from 0 to 100, not '%s'", text);
    return percent;
}

static void take_option(struct request *request, int key)
{
    struct report_options *options = &request->options;
    switch (key) {
    case 'l':
        options->detail = options->detail > BY_LINE ? options->detail : BY_LINE;
        break;
    case OPTION_ADDRESSES:
        options->detail = BY_ADDRESS;
        break;
    case 't':
        request->tree = true;
        break;
    case 'c':
        request->callers = optarg;
        break;
    case OPTION_SORT:
        options->by_total = strcmp(optarg, "total") == 0;
        if (!options->by_total && strcmp(optarg, "self") != 0)
            swvi_usage_error("--sort takes self or total, not '%s'", optarg);
        break;
    case 'n':
        options->limit = (uint32_t)swvi_parse_count("--limit", optarg, 0, UINT32_MAX);
        break;
    case OPTION_MIN_PERCENT:
        options->min_percent = parse_percent(optarg);
        break;
    default:
        swvi_selection_take(&request->selection, key, optarg);
    }
}

static int print_body(const swv_profile *profile, const struct request *request)
{
    putchar('\n');
    if (request->callers)
        return swvi_report_callers(profile, request->callers, &request->options);
    if (request->tree)
        return swvi_report_tree(profile, &request->options);
    const struct report_options *options = &request->options;
    int result = swvi_report_table(profile, options);
    if (result == 0 && options->detail == BY_FUNCTION)
        result = swvi_report_script_lines(profile, options, SCRIPT_LINES);
    return result < 0 ? result : swvi_report_live(profile, options, LIVE_ROWS);
}

static int print_report(const swv_profile *profile, const struct request *request)
{
    int result = swvi_summary_print(profile, stdout, 0, request->options.color);
    if (result == 0 && swv_profile_sample_count(profile))
        result = print_body(profile, request);
    int status = swvi_finish_stdout();
    if (result == -ENOENT)
        swvi_error("no sample has a function named '%s'; --limit 0 lists all functions%s",
                   request->callers,
                   request->options.show & SWV_SHOW_VM_INTERNALS
                       ? ""
                       : ", and --vm-internals adds the VM's own");
    else if (result < 0)
        swvi_error("cannot make the report: %s", strerror(-result));
    return result < 0 ? SWVI_EXIT_FAILURE : status;
}

int swvi_report_main(int argc, char **argv)
{
    struct request request = {
        .options = {
            .stream = stdout, .color = swvi_use_color(stdout), .limit = 40, .min_percent = 0.5}};
    swvi_selection_init(&request.selection, argc);
    for (int key; (key = swvi_next_option(&command, argc, argv)) != -1;)
        take_option(&request, key);
    if (request.tree && request.callers)
        swvi_usage_error("--tree and --callers are different reports; choose one");
    request.options.show = request.selection.show;

    struct recordings inputs = swvi_recording_operands(argc, argv);
    swvi_refuse_stdout_into(inputs);
    swv_profile *profile = swvi_selection_open(&request.selection, inputs);
    int status = profile ? print_report(profile, &request) : SWVI_EXIT_FAILURE;
    swv_profile_destroy(profile);
    swvi_selection_free(&request.selection);
    return status;
}
