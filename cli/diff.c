/* stackweave diff: shows what has changed between two recordings. */
#include "cli/cli.h"
#include "cli/layout.h"
#include "cli/selection.h"
#include "profile/diff/page.h"
#include "profile/diff/text.h"
#include "profile/merge.h"
#include "profile/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OPTION_SORT = FIRST_OWN_OPTION,
    OPTION_NORMALIZE,
    OPTION_FULL_NAMES
};

static const struct swvi_option option_list[] = {
    {"output", 'o', "FILE.html", "also write a flame graph, coloured by change"},
    {"normalize", OPTION_NORMALIZE, NULL, "compare shares, for runs that did more or less work"},
    {"sort", OPTION_SORT, "self|total", "the cost that is compared (default: self)"},
    {"limit", 'n', "N", "rows of the first table; 0 for all (default: 20)"},
    {"full-names", OPTION_FULL_NAMES, NULL, "keep names whole, however wide a row gets"},
    SELECTION_OPTIONS,
    {0},
};

static const struct swvi_command command = {
    .name = "diff",
    .usage = "[OPTION]... OLD.swv NEW.swv",
    .about = "Shows which functions got slower and faster, or allocate more and less, heaviest\n"
             "first. A function is matched although its line moved or its program was rebuilt.\n"
             "A change that sampling could have caused is called noise.",
    .options = option_list,
    .examples = "  stackweave diff before.swv after.swv\n"
                "  stackweave diff before.swv after.swv -o change.html\n"
                "  stackweave diff monday.swv friday.swv --normalize --scripts\n",
};

struct request {
    struct selection selection;
    struct diff_options diff;
    struct report_options report;
    const char *page; /* its path, or NULL */
    bool full_names;
};

static void take_option(struct request *request, int key)
{
    switch (key) {
    case 'o':
        if (request->page)
            swvi_usage_error("diff writes one flame graph, but -o is given twice");
        request->page = optarg;
        break;
    case OPTION_FULL_NAMES:
        request->full_names = true;
        break;
    case OPTION_NORMALIZE:
        request->diff.normalize = true;
        break;
    case OPTION_SORT:
        request->report.by_total = strcmp(optarg, "total") == 0;
        if (!request->report.by_total && strcmp(optarg, "self") != 0)
            swvi_usage_error("--sort takes self or total, not '%s'", optarg);
        break;
    case 'n':
        request->report.limit = (uint32_t)swvi_parse_count("--limit", optarg, 0, UINT32_MAX);
        break;
    default:
        swvi_selection_take(&request->selection, key, optarg);
    }
}

/* The output is checked before the recordings are read, which may take a while. */
static bool check_page(const char *path, struct recordings inputs)
{
    swvi_refuse_output_into(inputs, path);
    const char *ending = strrchr(path, '.');
    if (!ending || strcasecmp(ending, ".html") != 0)
        swvi_usage_error("diff writes only .html files, not '%s'; its text goes to standard output",
                         path);
    int result = swvi_output_probe(path);
    if (result < 0)
        swvi_error("cannot write %s: %s", path, strerror(-result));
    return result == 0;
}

static int save(const char *path, const char *bytes, size_t size)
{
    struct output output;
    int result = swvi_output_open(&output, path, false);
    if (result < 0)
        return result;
    result = swvi_output_write(output.fd, bytes, size);
    if (result == 0)
        result = swvi_output_commit(&output, NULL);
    close(output.fd);
    swvi_output_free(&output, false);
    return result;
}

static bool save_page(struct comparison *comparison, const char *path)
{
    char *bytes = NULL;
    size_t size = 0;
    struct sink sink = {.stream = open_memstream(&bytes, &size)};
    int result = sink.stream ? swvi_diff_write_page(comparison, &sink) : -ENOMEM;
    if (sink.stream && (fclose(sink.stream) != 0 || sink.error))
        result = -ENOMEM;
    if (result == 0)
        result = save(path, bytes, size);
    if (result < 0)
        swvi_error("cannot write %s: %s", path, strerror(-result));
    free(bytes);
    return result == 0;
}

static int compare(swv_profile *const profiles[SIDE_COUNT], const struct request *request)
{
    swv_profile_error error = {.size = sizeof error};
    const swv_profile *both[] = {profiles[OLD], profiles[NEW]};
    if (swvi_check_measures(both, request->diff.names, "compare", &error) < 0) {
        swvi_error("%s", error.text);
        return SWVI_EXIT_FAILURE;
    }
    struct comparison comparison;
    int result = swvi_comparison_init(&comparison, both[OLD], both[NEW], &request->diff);
    /* The page comes first, since a reader of the text that stops early would end this process. */
    bool is_saved = result < 0 || !request->page || save_page(&comparison, request->page);
    if (result == 0)
        result = swvi_diff_print_header(&comparison, stdout);
    if (result == 0)
        result = swvi_diff_print_tables(&comparison, &request->report);
    int status = swvi_finish_stdout();
    if (result < 0)
        swvi_error("cannot compare the recordings: %s", strerror(-result));
    swvi_comparison_free(&comparison);
    return result < 0 || !is_saved ? SWVI_EXIT_FAILURE : status;
}

int swvi_diff_main(int argc, char **argv)
{
    struct request request = {.report = {.limit = 20}};
    swvi_selection_init(&request.selection, argc);
    for (int key; (key = swvi_next_option(&command, argc, argv)) != -1;)
        take_option(&request, key);
    swvi_report_to(&request.report, stdout, request.full_names);
    request.diff.show = request.selection.show;
    if (argc - optind != SIDE_COUNT)
        swvi_usage_error("diff needs two recordings, the old and the new%s",
                         argc - optind < SIDE_COUNT
                             ? ""
                             : "; 'stackweave export A.swv B.swv -o SUM.swv' makes one of several");
    struct recordings inputs = swvi_recording_operands(argc, argv);
    swvi_refuse_stdout_into(inputs);

    bool good = !request.page || check_page(request.page, inputs);
    swv_profile *profiles[SIDE_COUNT] = {0};
    for (enum side side = OLD; side <= NEW && good; side++) {
        request.diff.names[side] = inputs.paths[side];
        profiles[side] =
            swvi_selection_open(&request.selection, (struct recordings){inputs.paths + side, 1});
        good = profiles[side] != NULL;
    }
    int status = good ? compare(profiles, &request) : SWVI_EXIT_FAILURE;
    swv_profile_destroy(profiles[OLD]);
    swv_profile_destroy(profiles[NEW]);
    swvi_selection_free(&request.selection);
    return status;
}
