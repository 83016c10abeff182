#include "cli/record/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/layout.h"
#include "profile/output.h"
#include "profile/output_path.h"
#include "profile/report/summary.h"

#define HOTTEST 8

/*
 * A false start is a run that records nothing, or whose command fails almost at once. What it
 * writes must not push a good profile out of FILE.old at the next run, so the file is marked. Not
 * every format has room for a mark, so this is the fraction of a second in the file's time of
 * modification. Whatever writes to the file afterwards thereby removes the mark.
 */
#define FALSE_START_MARK_NS 100

/* To write one file twice would put the new profile in the place of FILE.old as well. */
static bool is_repeat(const struct swvi_list *earlier, const char *path, int format)
{
    for (const char *const *other = earlier->items; *other; other++) {
        if (!swvi_output_paths_collide(*other, path))
            continue;
        if (swvi_output_check(*other, NULL) != format)
            swvi_usage_error("'%s' and '%s' are the same file", *other, path);
        return true;
    }
    return false;
}

int swvi_outputs_check(struct swvi_outputs *outputs)
{
    struct swvi_list distinct = {0};
    for (const char **path = outputs->paths.items; *path; path++) {
        swv_profile_error error = {.size = sizeof error};
        int format = swvi_output_check(*path, &error);
        if (format < 0) {
            swvi_error("%s", error.text);
            return format == -EINVAL ? SWVI_EXIT_USAGE : SWVI_EXIT_FAILURE;
        }
        if (is_repeat(&distinct, *path, format))
            continue;
        swvi_list_add(&distinct, "-o", *path);
        if (format == SWV_FORMAT_RECORDING && !outputs->recording && !outputs->has_windows &&
            !swvi_output_is_stream(*path))
            outputs->recording = *path;
    }
    outputs->paths = distinct;
    return 0;
}

static bool is_false_start(const struct swvi_session *session)
{
    uint64_t sampled_ns = swvi_writer_sample_count(session->images.writer) * session->run.period_ns;
    if (sampled_ns && session->run.interval)
        sampled_ns = session->run.duration_ns;
    bool has_failed = session->status && !session->interruptions;
    return !sampled_ns || (has_failed && sampled_ns < NS_PER_SECOND);
}

static void mark_as_false_start(const char *path)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {time(NULL), FALSE_START_MARK_NS}};
    utimensat(AT_FDCWD, path, times, 0);
}

static bool holds_good_run(const char *file)
{
    struct stat status;
    return stat(file, &status) == 0 && status.st_size &&
           status.st_mtim.tv_nsec != FALSE_START_MARK_NS;
}

static bool is_worth_keeping(const char *path)
{
    struct output_path followed;
    if (swvi_output_path_follow(path, &followed) < 0 || followed.is_stream)
        return false;
    char old[PATH_MAX + sizeof ".old"];
    snprintf(old, sizeof old, "%s.old", followed.file);
    return holds_good_run(followed.file) || !holds_good_run(old);
}

static bool is_beside(const char *kept)
{
    return strcmp(strrchr(kept, '.'), ".old") == 0;
}

static bool tell(const struct swvi_outputs *outputs, const char *path, const char *kept, int result,
                 const swv_profile_error *error)
{
    if (*kept && !is_beside(kept))
        swvi_warn("the older %s could not be kept in its folder, and is in %s", path, kept);
    if (result < 0)
        swvi_error("%s", error->text);
    else if (!outputs->quiet && *kept && is_beside(kept))
        swvi_say("wrote %s; the older one is now %s", path, basename(kept));
    else if (!outputs->quiet)
        swvi_say("wrote %s", path);
    return result >= 0;
}

static bool finish_recording(const struct swvi_outputs *outputs, struct swvi_writer *writer)
{
    const char *path = outputs->recording;
    char kept[PATH_MAX] = "";
    swv_profile_error error = {.size = sizeof error};
    int result =
        swvi_writer_finish_keeping(writer, path && is_worth_keeping(path) ? kept : NULL, &error);
    return !path || tell(outputs, path, kept, result, &error);
}

bool swvi_outputs_save_file(const struct swvi_outputs *outputs, const swv_profile *profile,
                            const char *path)
{
    char kept[PATH_MAX] = "";
    swv_save_options options = {.size = sizeof options, .show = outputs->show};
    swv_profile_error error = {.size = sizeof error};
    swvi_status("writing %s", path);
    int result = swvi_profile_save_keeping(profile, path, &options,
                                           is_worth_keeping(path) ? kept : NULL, &error);
    swvi_status_clear();
    return tell(outputs, path, kept, result, &error);
}

/* To open a named pipe waits for a reader, and our signals are blocked. */
static bool save_to_stream(const struct swvi_outputs *outputs, const swv_profile *profile,
                           const char *path, struct swvi_session *session)
{
    struct output_path followed;
    struct stat status;
    bool is_named_pipe = swvi_output_path_follow(path, &followed) == 0 &&
                         lstat(followed.file, &status) == 0 && S_ISFIFO(status.st_mode);
    if (!is_named_pipe)
        return swvi_outputs_save_file(outputs, profile, path);
    int fd = swvi_session_await_reader(session, path);
    if (fd < 0) {
        swvi_error("cannot write %s: %s", path, fd == -EINTR ? "it has no reader" : strerror(-fd));
        return false;
    }
    bool saved = swvi_outputs_save_file(outputs, profile, path);
    close(fd);
    return saved;
}

void swvi_outputs_summarize(const struct swvi_outputs *outputs, const swv_profile *profile)
{
    struct report_options options = {.show = outputs->show, .limit = HOTTEST, .short_form = true};
    swvi_report_to(&options, stderr, outputs->full_names);
    if (!outputs->quiet && swvi_summary_print(profile, stderr) == 0 &&
        swv_profile_sample_count(profile))
        swvi_report_hottest(profile, &options);
}

bool swvi_outputs_save(const struct swvi_outputs *outputs, struct swvi_session *session)
{
    struct swvi_writer *writer = session->images.writer;
    bool saved = finish_recording(outputs, writer), must_mark = is_false_start(session);
    if (saved && must_mark && outputs->recording)
        mark_as_false_start(outputs->recording);
    swv_profile *profile;
    swv_profile_error error = {.size = sizeof error};
    if (swvi_writer_snapshot(writer, &profile, &error) < 0) {
        swvi_error("%s", error.text);
        return false;
    }
    /* A pipe may keep us waiting for ever, so the files come first. */
    for (const char *const *path = outputs->paths.items; *path; path++) {
        if (*path == outputs->recording || swvi_output_is_stream(*path))
            continue;
        if (!swvi_outputs_save_file(outputs, profile, *path))
            saved = false;
        else if (must_mark)
            mark_as_false_start(*path);
    }
    for (const char *const *path = outputs->paths.items; *path; path++)
        if (swvi_output_is_stream(*path))
            saved &= save_to_stream(outputs, profile, *path, session);
    swvi_outputs_summarize(outputs, profile);
    swv_profile_destroy(profile);
    return saved;
}
