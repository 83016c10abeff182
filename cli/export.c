/* stackweave export: converts a recording. */
#include "cli/cli.h"
#include "cli/selection.h"
#include "profile/export/formats.h"
#include "profile/output.h"
#include "profile/recording/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct swvi_option option_list[] = {
    {"output", 'o', "FILE", "write this file; may be given more than once"},
    {"format", 'f', "NAME",
     "whatever the ending: swv, folded, html, speedscope,\ngecko or pprof; with no -o, to standard "
     "output"},
    SELECTION_OPTIONS,
    {0},
};

static const struct swvi_command command = {
    .name = "export",
    .usage = "[OPTION]... FILE.swv... -o FILE",
    .about = "Converts a recording, or several as one. The ending of FILE picks the format:\n\n"
             "  .html             a flame graph that needs only a browser\n"
             "  .gecko.json       for the Firefox Profiler\n"
             "  .speedscope.json  for speedscope\n"
             "  .pb.gz            for pprof\n"
             "  .folded           a line of text for each stack\n"
             "  .swv              a recording of the chosen samples",
    .options = option_list,
    .examples = "  stackweave export app.swv -o app.html -o app.pb.gz\n"
                "  stackweave export app.swv --label route=/login -o login.gecko.json\n"
                "  stackweave export app-*.swv -o all.swv\n"
                "  stackweave export app.swv --format folded | grep gsub\n",
};

static bool is_stdout(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* Outputs are checked before the recording is read, which may take a while. */
static bool check_output(const char *path, struct recordings inputs, uint32_t format)
{
    if (is_stdout(path)) {
        if (!format)
            swvi_usage_error("export needs -o FILE, or --format to write to standard output");
        if ((format == SWV_FORMAT_RECORDING || format == SWV_FORMAT_PPROF) && isatty(STDOUT_FILENO))
            swvi_usage_error("this format is not text; give -o FILE, or redirect the output");
        swvi_refuse_stdout_into(inputs);
        return true;
    }
    swvi_refuse_output_into(inputs, path);
    if (format) {
        int result = swvi_output_probe(path);
        if (result < 0)
            swvi_error("cannot write %s: %s", path, strerror(-result));
        return result == 0;
    }
    swv_profile_error error = {.size = sizeof error};
    int result = swvi_output_check(path, &error);
    if (result == -EINVAL)
        swvi_usage_error("%s", error.text);
    if (result < 0)
        swvi_error("%s", error.text);
    return result >= 0;
}

static bool save(const swv_profile *profile, const char *path, const swv_save_options *options)
{
    swv_profile_error error = {.size = sizeof error};
    if (!is_stdout(path))
        swvi_status("writing %s", path);
    int result = is_stdout(path) ? swv_profile_write(profile, stdout, options, &error)
                                 : swv_profile_save(profile, path, options, &error);
    swvi_status_clear();
    if (result < 0)
        swvi_error("%s", error.text);
    return result == 0;
}

static uint32_t parse_format(const char *name)
{
    swv_profile_error error = {.size = sizeof error};
    int format = swvi_format_by_name(name, &error);
    if (format < 0)
        swvi_usage_error("%s", error.text);
    return (uint32_t)format;
}

int swvi_export_main(int argc, char **argv)
{
    struct selection selection;
    swvi_selection_init(&selection, argc);
    const char **outputs = swvi_argument_list(argc);
    size_t count = 0;
    swv_save_options options = {.size = sizeof options};
    for (int key; (key = swvi_next_option(&command, argc, argv)) != -1;) {
        if (key == 'o')
            outputs[count++] = optarg;
        else if (key == 'f')
            options.format = parse_format(optarg);
        else
            swvi_selection_take(&selection, key, optarg);
    }
    options.show = selection.show;
    struct recordings inputs = swvi_recording_operands(argc, argv);
    if (!count)
        outputs[count++] = "-";

    bool good = true;
    for (size_t i = 0; i < count; i++)
        good &= check_output(outputs[i], inputs, options.format);
    swv_profile *profile = good ? swvi_selection_open(&selection, inputs) : NULL;
    for (size_t i = 0; profile && i < count; i++)
        good &= save(profile, outputs[i], &options);
    int status = good && profile ? 0 : SWVI_EXIT_FAILURE;
    swv_profile_destroy(profile);
    swvi_selection_free(&selection);
    free(outputs);
    return status;
}
