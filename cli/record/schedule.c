#include "cli/record/schedule.h"

#include <string.h>

#include "base/clock.h"
#include "cli/record/window.h"
#include "profile/output.h"

#define DEFAULT_KEEP 100
#define MAX_KEEP 1000000

static void check_series(const struct swvi_schedule *schedule, const struct swvi_outputs *outputs)
{
    for (const char *const *path = outputs->paths.items; *path; path++) {
        if (schedule->every_ns && !swvi_series_is_numbered(*path))
            swvi_usage_error("--every writes a file for each window, so the file's name in '%s' "
                             "needs a %%n for its number",
                             *path);
        if (swvi_output_is_stream(*path))
            swvi_usage_error("--every and --serve write only to files, and '%s' is none", *path);
    }
}

void swvi_schedule_check(struct swvi_schedule *schedule, struct swvi_outputs *outputs)
{
    outputs->has_windows = schedule->every_ns || schedule->address;
    if (schedule->address && (schedule->every_ns || schedule->delay_ns))
        swvi_usage_error("--serve samples only when it is asked, so it cannot be given with %s",
                         schedule->every_ns ? "--every" : "--delay");
    if (schedule->keep && !outputs->has_windows)
        swvi_usage_error("--keep needs --every or --serve");
    if (!outputs->paths.count && !schedule->address)
        swvi_list_add(&outputs->paths, "-o", schedule->every_ns ? DEFAULT_SERIES : DEFAULT_OUTPUT);
    if (outputs->has_windows)
        check_series(schedule, outputs);
    schedule->series = (struct swvi_series){.outputs = outputs, .keep = DEFAULT_KEEP};
    if (schedule->keep)
        schedule->series.keep = strcmp(schedule->keep, "all") == 0
                                    ? 0
                                    : swvi_parse_count("--keep", schedule->keep, 1, MAX_KEEP);
}

int swvi_schedule_prepare(struct swvi_schedule *schedule, struct swvi_session *session)
{
    session->images.is_dormant = schedule->delay_ns || schedule->address;
    return schedule->address ? swvi_server_open(&schedule->server, schedule->address) : 0;
}

static void await_delay(struct swvi_session *session, uint64_t delay_ns)
{
    bool lasts = swvi_session_run(session, session->run.start_ns + delay_ns, -1);
    swvi_window_open(session);
    if (!lasts)
        swvi_images_note(&session->images, "The run ended before the delay was over.");
}

static bool record_once(const struct swvi_outputs *outputs, struct swvi_session *session)
{
    swvi_session_run(session, UINT64_MAX, -1);
    swvi_session_finish(session);
    int error = session->images.error;
    if (error)
        swvi_error("the recording lacks its last samples: %s", strerror(-error));
    return swvi_outputs_save(outputs, session) && !error;
}

/* `last` is the profile of the window before, and becomes this one's. */
static bool save_window(struct swvi_series *series, struct swvi_session *session,
                        swv_profile **last)
{
    swv_profile_destroy(*last);
    bool is_whole = swvi_window_profile(session, last);
    return *last && swvi_series_add(series, *last) && is_whole;
}

/*
 * Windows end at whole multiples of their length, so that they do not drift. After one that ended
 * late, the next has at least half its length.
 */
static uint64_t end_of_window(uint64_t first_ns, uint64_t every_ns)
{
    uint64_t passed_ns = swvi_clock_ns(CLOCK_MONOTONIC) - first_ns;
    return first_ns + ((passed_ns + every_ns / 2) / every_ns + 1) * every_ns;
}

static bool record_windows(struct swvi_schedule *schedule, struct swvi_session *session)
{
    struct swvi_series *series = &schedule->series;
    swv_profile *last = NULL;
    bool all_saved = true, has_writer = true;
    uint64_t first_ns = session->run.start_ns, end_ns = first_ns + schedule->every_ns;
    while (has_writer && swvi_session_run(session, end_ns, -1)) {
        swvi_window_close(session, false);
        end_ns = end_of_window(first_ns, schedule->every_ns);
        all_saved &= save_window(series, session, &last);
        has_writer = swvi_window_renew(session);
    }
    swvi_session_finish(session);
    /* A moment with no samples is not worth the place of a whole window. */
    bool is_remnant = series->number && !swvi_writer_sample_count(session->images.writer) &&
                      session->run.duration_ns < schedule->every_ns / 2;
    if (has_writer && !is_remnant)
        all_saved &= save_window(series, session, &last);
    if (last)
        swvi_outputs_summarize(series->outputs, last);
    swv_profile_destroy(last);
    return all_saved && has_writer;
}

/* Such as that the command cannot be sampled. A summary would say so only weeks later. */
static void say_first_notes(const struct swvi_notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        swvi_warn("%s", notes->said[i]);
}

bool swvi_schedule_record(struct swvi_schedule *schedule, struct swvi_session *session)
{
    if (schedule->series.outputs->has_windows)
        say_first_notes(&session->images.notes);
    if (schedule->delay_ns)
        await_delay(session, schedule->delay_ns);
    if (schedule->duration_ns)
        session->deadline_ns = session->run.start_ns + schedule->duration_ns;
    bool saved = schedule->address ? swvi_server_run(&schedule->server, session, &schedule->series)
                 : schedule->every_ns ? record_windows(schedule, session)
                                      : record_once(schedule->series.outputs, session);
    swvi_series_free(&schedule->series);
    return saved;
}
