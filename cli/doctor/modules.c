/* What each binary of a program has to be unwound and named by. */
#include <argz.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/doctor/checks.h"
#include "cli/doctor/say.h"
#include "cli/unwind_survey.h"
#include "symbols/resolve.h"

/* Returns whether much of it cannot be unwound. */
static bool check_unwinding(const char *path)
{
    /* The C library's start-up files bring this much, and have no unwind data. */
    const uint64_t start_up_bytes = 320;
    struct swvi_unwind_survey survey;
    if (!swvi_unwind_survey(path, &survey))
        return false; /* the check of its symbols says why */
    char sources[PATH_MAX + 64];
    snprintf(sources, sizeof sources, "%s%s%s%s%s", survey.has_eh_frame ? ".eh_frame" : "",
             survey.has_eh_frame && survey.has_debug_frame ? " and " : "",
             survey.has_debug_frame ? ".debug_frame" : "",
             survey.has_debug_frame && *survey.debug_path ? ", from " : "",
             survey.has_debug_frame ? survey.debug_path : "");
    uint64_t lacking = survey.undescribed_bytes > start_up_bytes ? survey.undescribed_bytes : 0;
    unsigned percent =
        lacking ? (unsigned)(100.0 * (double)lacking / (double)survey.code_bytes) : 0;
    if (survey.is_go)
        swvi_doctor_say(GOOD, "%s: unwound by Go's frame pointers%s%s", path,
                        *sources ? " and " : "", sources);
    else if (!*sources)
        swvi_doctor_say(LIMITED, "%s: no unwind data", path);
    else if (percent)
        swvi_doctor_say(LIMITED,
                        "%s: no unwind data for %u%% of its code; the rest is unwound by %s", path,
                        percent, sources);
    else if (lacking) /* a little assembly may be where all the time goes */
        swvi_doctor_say(GOOD, "%s: unwound by %s, but for %" PRIu64 " bytes of its code", path,
                        sources, lacking);
    else
        swvi_doctor_say(GOOD, "%s: unwound by %s", path, sources);
    if (survey.debug_frame_is_unreadable)
        swvi_doctor_say(ADVICE, "Its .debug_frame is damaged, or is larger than 256 MB.");
    return !survey.is_go && (!*sources || percent);
}

/* Returns whether it lacks anything. */
static bool check_module(swv_resolver *resolver, const char *path)
{
    struct swvi_file_report report;
    int error = swvi_file_inspect(resolver, path, &report);
    if (error)
        swvi_doctor_say(LIMITED, "%s: %s", path, strerror(-error));
    else if (report.debug_info)
        swvi_doctor_say(GOOD, "%s: names, lines and inlined calls%s%s", path,
                        report.debug_path ? ", from " : "",
                        report.debug_path ? report.debug_path : "");
    else if (report.symbols)
        swvi_doctor_say(LIMITED, "%s: names, but no lines or inlined calls", path);
    else
        swvi_doctor_say(LIMITED, "%s: no symbols; what it does not export shows as offsets", path);
    return !error && !report.debug_info;
}

static void check_unwind_data(struct swvi_paths binaries)
{
    struct swvi_paths lacking = {0};
    puts("Unwinding");
    for (char *path = NULL; (path = argz_next(binaries.text, binaries.size, path));)
        if (check_unwinding(path))
            argz_add(&lacking.text, &lacking.size, path);
    if (lacking.size) {
        swvi_doctor_say(ADVICE,
                        "Stacks go through such code by its instructions or frame pointers, and "
                        "are marked where they are cut. A debug file may have the unwind data.");
        swvi_doctor_advise_on_debug_files(lacking);
        swvi_doctor_say(ADVICE, "If you build it yourself, add -fasynchronous-unwind-tables.");
    }
    free(lacking.text);
}

static void check_symbols(swv_resolver *resolver, struct swvi_paths binaries)
{
    struct swvi_paths lacking = {0};
    puts("Symbols");
    for (char *path = NULL; (path = argz_next(binaries.text, binaries.size, path));)
        if (check_module(resolver, path))
            argz_add(&lacking.text, &lacking.size, path);
    if (lacking.size) {
        swvi_doctor_say(ADVICE,
                        "Stacks are whole without these, and a VM that is recognised has its "
                        "names and lines. A debug file adds those of native code.");
        swvi_doctor_advise_on_debug_files(lacking);
        swvi_doctor_say(ADVICE, "If you build it yourself, add -g and do not strip.");
    }
    free(lacking.text);
}

void swvi_doctor_check_modules(swv_resolver *resolver, struct swvi_paths binaries)
{
    check_unwind_data(binaries);
    check_symbols(resolver, binaries);
}
