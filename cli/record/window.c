#include "cli/record/window.h"

#include <malloc.h>
#include <string.h>

#include "base/clock.h"
#include "cli/cli.h"

/* Each has a note of its own, which explains the unseen time better than a list of usual causes. */
#define TROUBLES_THAT_HIDE_TIME                                                                    \
    (SWV_TROUBLE_NO_TIMER | SWV_TROUBLE_BLOCKED | SWV_TROUBLE_SIGNAL_TAKEN | SWV_TROUBLE_CORRUPT | \
     SWV_TROUBLE_NO_MEMORY | SWV_TROUBLE_MEMORY_LOCK | SWV_TROUBLE_RAW_THREAD |                    \
     SWV_TROUBLE_UNREACHED)

uint64_t swvi_window_cpu_ns(const struct swvi_session *session)
{
    return session->watch.cpu_ns
               ? session->watch.cpu_ns(session->watch.user)
               : session->ended_cpu_ns + swvi_images_live_cpu_ns(&session->images);
}

swv_sampler_stats swvi_window_update(struct swvi_session *session)
{
    swv_sampler_stats sums = swvi_images_stats(&session->images);
    swv_sampler_stats stats = swvi_stats_since(&sums, &session->before_window);
    swvi_run_update(&session->run, &stats);
    swvi_writer_set_run(session->images.writer, &session->run);
    return stats;
}

static void explain_unseen(struct swvi_session *session, const swv_sampler_stats *stats)
{
    struct swvi_writer *writer = session->images.writer;
    uint64_t unseen_ns = session->run.unseen_ns;
    swvi_note_troubles(writer, stats->troubles);
    if (!session->images.greeted && session->unsampled_count)
        return;
    if (!session->images.greeted)
        swvi_writer_note(writer, "The command could not be followed: it never loaded the agent.");
    else if (!(stats->troubles & TROUBLES_THAT_HIDE_TIME) && unseen_ns > stats->cpu_ns / 20 &&
             unseen_ns > 30 * NS_PER_MS + 2 * session->run.period_ns)
        swvi_writer_note(writer,
                         "Time goes unseen while processes start and end, in programs that could "
                         "not be followed (static, setuid or sandboxed ones), and in brief threads "
                         "that were started past our hooks.");
}

void swvi_window_total(struct swvi_session *session, uint64_t end_ns, uint64_t cpu_ns)
{
    swv_sampler_stats sums = swvi_images_stats(&session->images);
    sums.cpu_ns = cpu_ns;
    swv_sampler_stats stats = swvi_stats_since(&sums, &session->before_window);
    session->before_window = sums;
    swvi_run_update(&session->run, &stats);
    session->run.duration_ns = end_ns - session->run.start_ns;
    swvi_writer_set_run(session->images.writer, &session->run);
    explain_unseen(session, &stats);
}

void swvi_window_open(struct swvi_session *session)
{
    struct swvi_images *images = &session->images;
    swvi_images_drain_fully(images);
    session->before_window = swvi_images_stats(images);
    session->before_window.cpu_ns = swvi_window_cpu_ns(session);
    session->run.start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    session->run.start_unix_ns = swvi_clock_ns(CLOCK_REALTIME);
    images->is_dormant = false;
    swvi_images_tell_dormant(images, false);
}

/*
 * Naming the first samples in a module may take a second, while more come. So if sampling goes on,
 * the window ends between two drains, of which the second has little to do.
 */
void swvi_window_close(struct swvi_session *session, bool goes_dormant)
{
    struct swvi_images *images = &session->images;
    swvi_listener_poll(&session->listener, swvi_images_greet, images);
    if (goes_dormant)
        swvi_images_tell_dormant(images, true);
    else
        swvi_images_drain_fully(images);
    uint64_t end_ns = swvi_clock_ns(CLOCK_MONOTONIC), cpu_ns = swvi_window_cpu_ns(session);
    swvi_images_settle(images);
    swvi_window_total(session, end_ns, cpu_ns);
    images->is_dormant = goes_dormant;
}

bool swvi_window_profile(struct swvi_session *session, swv_profile **out)
{
    if (session->images.error)
        swvi_error("a window lacks its last samples: %s", strerror(-session->images.error));
    swv_profile_error error = {.size = sizeof error};
    if (swvi_writer_snapshot(session->images.writer, out, &error) == 0)
        return !session->images.error;
    swvi_error("%s", error.text);
    *out = NULL;
    return false;
}

bool swvi_window_renew(struct swvi_session *session)
{
    struct swvi_run next = swvi_run_after(&session->run);
    struct swvi_writer *old = session->images.writer, *writer;
    swv_profile_error error = {.size = sizeof error};
    if (swvi_writer_open(NULL, &next, &writer, &error) < 0) {
        swvi_error("%s", error.text);
        session->images.is_dormant = true;
        session->deadline_ns = 1;
        return false;
    }
    session->run = next;
    swvi_images_set_writer(&session->images, writer);
    swvi_writer_free(old);
    if (swvi_resolver_tidy(session->images.resolver))
        malloc_trim(0);
    return true;
}
