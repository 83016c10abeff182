/* stackweave report: shows where a recording's time went. */
#include "profile/report/report.h"
#include "cli/cli.h"
#include "cli/layout.h"
#include "cli/selection.h"
#include "profile/report/summary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTION_ADDRESSES = FIRST_OWN_OPTION,
    OPTION_SORT,
    OPTION_MIN_PERCENT,
    OPTION_SOURCE,
    OPTION_FULL_NAMES
};

static const struct swvi_option option_list[] = {
    {"lines", 'l', NULL, "tell apart the lines of a function"},
    {"addresses", OPTION_ADDRESSES, NULL, "tell apart addresses of native and JIT code"},
    {"tree", 't', NULL, "show the call tree"},
    {"callers", 'c', "NAME", "show the script lines and callers that lead to NAME"},
    {"source", OPTION_SOURCE, "NAME", "show the text of function NAME, with each line's share"},
    {"sort", OPTION_SORT, "self|total", "the order of the table (default: self)"},
    {"limit", 'n', "N", "rows of the table; 0 for all (default: 40)"},
    {"min-percent", OPTION_MIN_PERCENT, "P", "leave out smaller branches of a tree (default: 0.5)"},
    {"full-names", OPTION_FULL_NAMES, NULL,
     "keep names and columns whole, however wide a row gets"},
    SELECTION_OPTIONS,
    {0},
};

static const struct swvi_command command = {
    .name = "report",
    .usage = "[OPTION]... FILE.swv...",
    .about =
        "Shows where a recording's time went: the hottest lines of scripts; self and total time\n"
        "by function, each split by activity; and the shares of processes and threads. Figures\n"
        "are percentages of all the chosen samples. Several recordings are taken as one.",
    .options = option_list,
    .examples = "  stackweave report app.swv\n"
                "  stackweave report app.swv --lines --scripts\n"
                "  stackweave report app.swv --callers mprotect\n"
                "  stackweave report app.swv --source parse\n"
                "  stackweave report app.swv --tree --thread 'worker*' --from 2s --to 5s\n",
};

struct request {
    struct selection selection;
    struct report_options options;
    bool tree, full_names;
    const char *callers, *source;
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
    case OPTION_SOURCE:
        request->source = optarg;
        break;
    case OPTION_FULL_NAMES:
        request->full_names = true;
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
    const struct report_options *options = &request->options;
    if (request->source)
        return swvi_report_source(profile, request->source, options);
    if (!request->callers && !request->tree)
        return swvi_report_hottest(profile, options);
    putchar('\n');
    return request->tree ? swvi_report_tree(profile, options)
                         : swvi_report_callers(profile, request->callers, options);
}

static int print_report(const swv_profile *profile, const struct request *request)
{
    int result = swvi_summary_print(profile, stdout);
    if (result == 0 && swv_profile_sample_count(profile))
        result = print_body(profile, request);
    int status = swvi_finish_stdout();
    if (result == -ENOENT)
        swvi_error("no sample has a function named '%s'; --limit 0 lists all functions%s",
                   request->callers ? request->callers : request->source,
                   request->options.show & SWV_SHOW_VM_INTERNALS
                       ? ""
                       : ", and --vm-internals adds the VM's own");
    else if (result < 0)
        swvi_error("cannot make the report: %s", strerror(-result));
    return result < 0 ? SWVI_EXIT_FAILURE : status;
}

int swvi_report_main(int argc, char **argv)
{
    struct request request = {.options = {.limit = 40, .min_percent = 0.5}};
    swvi_selection_init(&request.selection, argc);
    for (int key; (key = swvi_next_option(&command, argc, argv)) != -1;)
        take_option(&request, key);
    if (request.tree && request.callers)
        swvi_usage_error("--tree and --callers are different reports; choose one");
    if (request.source && (request.tree || request.callers))
        swvi_usage_error("--source and --%s are different reports; choose one",
                         request.tree ? "tree" : "callers");
    request.options.show = request.selection.show;
    swvi_report_to(&request.options, stdout, request.full_names);

    struct recordings inputs = swvi_recording_operands(argc, argv);
    swvi_refuse_stdout_into(inputs);
    swv_profile *profile = swvi_selection_open(&request.selection, inputs);
    int status = profile ? print_report(profile, &request) : SWVI_EXIT_FAILURE;
    swv_profile_destroy(profile);
    swvi_selection_free(&request.selection);
    return status;
}
