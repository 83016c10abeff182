#include "cli/record/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/cli.h"
#include "cli/program.h"
#include "cli/record/pace.h"
#include "cli/record/window.h"

#define READER_POLL_MS 25
#define GRACE_NS (1000 * NS_PER_MS) /* for an interrupted command to end while it is recorded */
#define MAX_UNSAMPLED 16            /* so that their notes leave room for the others */

static uint64_t now_ns(void)
{
    return swvi_clock_ns(CLOCK_MONOTONIC);
}

/* What the command is to inherit, as if we were not there. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

static int watch_signals(struct inheritance *inheritance)
{
    /* If these were blocked, a crash of the recorder itself could not be reported. */
    static const int own[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t watched;
    sigfillset(&watched);
    for (size_t i = 0; i < ARRAY_LENGTH(own); i++)
        sigdelset(&watched, own[i]);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
    sigprocmask(SIG_BLOCK, &watched, &inheritance->mask);
    return signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Returns the child, or a negative errno value. The child waits until the relay is open. */
static pid_t spawn(const char *path, char **arguments, const struct inheritance *inheritance,
                   struct swvi_relay *relay)
{
    int ends[2], error = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -errno;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        recv(ends[1], &error, 1, 0);
        sigaction(SIGCHLD, &inheritance->on_child, NULL);
        sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
        execvp(path, arguments);
        error = errno;
        _exit(write(ends[1], &error, sizeof error) < 0);
    }
    if (child < 0)
        error = errno;
    close(ends[1]);
    swvi_relay_open(relay, child, arguments);
    shutdown(ends[0], SHUT_WR);
    if (child > 0 && read(ends[0], &error, sizeof error) > 0)
        waitpid(child, NULL, 0);
    close(ends[0]);
    return error ? -error : child;
}

void swvi_session_note_unsampled(const char *path, struct swvi_obstacle obstacle, void *user)
{
    struct swvi_session *session = user;
    char text[PATH_MAX + 256];
    snprintf(text, sizeof text, "%s ran unsampled: %s.", path, swvi_obstacle_text(obstacle));
    if (swvi_notes_hold(&session->images.notes, text))
        return;
    bool has_room = session->unsampled_count++ < MAX_UNSAMPLED;
    swvi_images_note(&session->images, "%s", has_room ? text : "More programs ran unsampled.");
}

static bool set_up(struct swvi_session *session, const struct swvi_sampling *sampling,
                   struct inheritance *inheritance)
{
    int error = swvi_listener_open(&session->listener, sampling);
    session->listener.on_unsampled = swvi_session_note_unsampled;
    session->listener.unsampled_user = session;
    session->listener.files = &session->images.files;
    session->images.files.collect = swvi_listener_collect_files;
    session->images.files.user = &session->listener;
    session->images.native_only = sampling->capture_flags & SWV_CAPTURE_NATIVE_ONLY;
    session->signals = watch_signals(inheritance);
    if (error || session->signals < 0)
        swvi_error("cannot set up the recorder: %s", strerror(error ? -error : errno));
    return !error && session->signals >= 0;
}

int swvi_session_watch(struct swvi_session *session, const struct swvi_sampling *sampling,
                       struct swvi_watch watch)
{
    session->watch = watch;
    session->relay = (struct swvi_relay){.command = -1, .command_has_ended = true};
    return set_up(session, sampling, &(struct inheritance){0}) ? 0 : SWVI_EXIT_FAILURE;
}

int swvi_session_start(struct swvi_session *session, const struct swvi_sampling *sampling,
                       const char *path, char **arguments)
{
    struct inheritance inheritance;
    if (!set_up(session, sampling, &inheritance))
        return SWVI_EXIT_FAILURE;
    /* Orphans become ours, so we know when the last daemon has ended, and what time it took. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = spawn(path, arguments, &inheritance, &session->relay);
    if (child < 0) {
        swvi_relay_close(&session->relay);
        swvi_error("cannot run '%s': %s", path,
                   child == -ENOENT ? "its interpreter is missing" : strerror(-child));
        return child == -ENOENT ? SWVI_EXIT_NOT_FOUND : SWVI_EXIT_CANNOT_RUN;
    }
    session->command = child;
    session->prints_to_terminal = isatty(STDOUT_FILENO);
    return 0;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * 1000;
}

static void reap(struct swvi_session *session)
{
    int status;
    struct rusage usage;
    pid_t child;
    while ((child = wait4(-1, &status, WNOHANG | WUNTRACED | WCONTINUED, &usage)) > 0) {
        if (child == session->command)
            session->relay.stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
        if (WIFSTOPPED(status) || WIFCONTINUED(status))
            continue;
        if (swvi_vm_files_child_ended(&session->images.vms.files, child))
            continue;
        session->ended_cpu_ns += timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
        if (child != session->command)
            continue;
        session->command = 0;
        session->relay.command_has_ended = true;
        session->died_of_sigint = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
        session->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    if (!session->watch.tend)
        session->childless = child < 0;
}

/* Under nohup, a hang-up is only for a command that has asked for it again. */
static bool ends_recording(int number)
{
    struct sigaction action;
    if (number == SIGHUP)
        return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

static void on_signal(struct swvi_session *session, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    if (number == SIGCHLD) {
        reap(session);
        return;
    }
    session->had_ctrl_c |= number == SIGINT && info->ssi_code == SI_KERNEL;
    if (!swvi_relay_hold(&session->relay, info) || !ends_recording(number))
        return;
    session->interruptions++;
    if (!session->interrupted_ns)
        session->interrupted_ns = now_ns();
}

/*
 * The wait also ends for a call, and for a new process, which has no perf events until greeted.
 * Returns whether `fd`, which may be negative, has become readable.
 */
static bool wait_for_signals(struct swvi_session *session, int timeout_ms, int fd)
{
    const struct swvi_listener *listener = &session->listener;
    struct pollfd ready[4 + ARRAY_LENGTH(listener->waiting)] = {
        {.fd = session->signals, .events = POLLIN},
        {.fd = swvi_keeper_calls(session->images.keeper), .events = POLLIN},
        {.fd = listener->arrivals, .events = POLLIN},
        {.fd = fd, .events = POLLIN}};
    nfds_t count = 4;
    for (size_t i = 0; i < listener->waiting_count; i++)
        ready[count++] = (struct pollfd){.fd = listener->waiting[i], .events = POLLIN};
    poll(ready, count, swvi_relay_timeout(&session->relay, timeout_ms));
    struct signalfd_siginfo info;
    while (ready[0].revents && read(session->signals, &info, sizeof info) == sizeof info)
        on_signal(session, &info);
    if (ready[1].revents)
        eventfd_read(ready[1].fd, &(eventfd_t){0});
    swvi_relay_pass_on(&session->relay);
    return ready[3].revents != 0;
}

static void show_progress(struct swvi_session *session)
{
    if (session->images.is_dormant) {
        swvi_status_clear();
        return;
    }
    swv_sampler_stats stats = swvi_window_update(session);
    swvi_writer_flush(session->images.writer, NULL); /* an error comes again when it is finished */
    /* The line would mix with the command's output, if that goes to the terminal too. */
    if (!session->command || !session->prints_to_terminal)
        swvi_status("recording: %" PRIu64 " samples in %.0f s; Ctrl-C ends it", stats.samples,
                    (double)session->run.duration_ns / 1e9);
}

void swvi_session_finish(struct swvi_session *session)
{
    swvi_listener_poll(&session->listener, swvi_images_greet, &session->images);
    swvi_listener_close(&session->listener);
    uint64_t cpu_ns = swvi_window_cpu_ns(session), end_ns = now_ns();
    swvi_images_close(&session->images);
    swvi_window_total(session, end_ns, cpu_ns);
}

static bool is_over(const struct swvi_session *session)
{
    uint64_t now = now_ns();
    if (session->childless || (session->deadline_ns && now >= session->deadline_ns))
        return true;
    return session->interrupted_ns &&
           (!session->command || now - session->interrupted_ns > GRACE_NS);
}

static bool command_has_ended(const struct swvi_session *session)
{
    return !session->command && !session->watch.tend;
}

static void flush(struct swvi_session *session, struct swvi_rounds *rounds)
{
    bool waits_for_calibrator = swvi_vm_files_are_busy(&session->images.vms.files);
    if (command_has_ended(session) && !waits_for_calibrator && ++rounds->flushes_since_command == 2)
        swvi_say("the command has ended; recording what it left running, until Ctrl-C");
    show_progress(session);
}

static struct swvi_pause run_round(struct swvi_session *session, struct swvi_rounds *rounds)
{
    struct swvi_images *images = &session->images;
    swvi_listener_poll(&session->listener, swvi_images_greet, images);
    if (session->watch.tend)
        session->childless = !session->watch.tend(session->watch.user);
    swvi_images_await_calls(images, RING_CALL_MODULE); /* for one that this drain just misses */
    swvi_images_drain(images);
    uint64_t now = now_ns(), news = swvi_images_news(images);
    uint64_t samples = swvi_images_stats(images).samples;
    bool is_ending = session->interrupted_ns ||
                     (command_has_ended(session) && rounds->flushes_since_command < 2);
    struct swvi_round round = {.has_news = news != rounds->news,
                               .has_samples = samples != rounds->flushed_samples,
                               .must_hurry = is_ending || swvi_images_need_polling(images)};
    rounds->news = news;
    if (round.has_news)
        rounds->news_ns = now;
    if (now - rounds->flushed_ns >= FLUSH_NS) {
        rounds->flushed_ns = now;
        rounds->flushed_samples = samples;
        flush(session, rounds);
    }
    round.since_news_ns = now - rounds->news_ns;
    round.since_flush_ns = now - rounds->flushed_ns;
    return swvi_pause_after(&round);
}

static int timeout_for(const struct swvi_session *session, uint64_t pause_ns, uint64_t until_ns)
{
    uint64_t now = now_ns();
    if (session->deadline_ns && session->deadline_ns < until_ns)
        until_ns = session->deadline_ns;
    if (now + pause_ns > until_ns)
        pause_ns = until_ns > now ? until_ns - now : 0;
    return (int)((pause_ns + NS_PER_MS - 1) / NS_PER_MS);
}

/* Each call makes a round, so that signals are heard however often the caller has work to do. */
bool swvi_session_run(struct swvi_session *session, uint64_t until_ns, int fd)
{
    struct swvi_rounds *rounds = &session->rounds;
    if (!rounds->flushed_ns)
        rounds->flushed_ns = rounds->news_ns = now_ns();
    for (bool is_due = false; !is_over(session);) {
        if (is_due)
            return true;
        struct swvi_pause pause = run_round(session, rounds);
        swvi_images_await_calls(&session->images, pause.calls);
        is_due = wait_for_signals(session, timeout_for(session, pause.length_ns, until_ns), fd) ||
                 now_ns() >= until_ns;
    }
    return false;
}

int swvi_session_await_reader(struct swvi_session *session, const char *pipe)
{
    unsigned interruptions = session->interruptions;
    for (unsigned round = 0; session->interruptions == interruptions; round++) {
        int fd = open(pipe, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd >= 0 || errno != ENXIO)
            return fd < 0 ? -errno : fd;
        if (round == 1000 / READER_POLL_MS)
            swvi_say("waiting for a reader of %s, until Ctrl-C", pipe);
        wait_for_signals(session, READER_POLL_MS, -1);
    }
    return -EINTR;
}

/* A shell on our terminal leaves a loop or a script only if Ctrl-C has killed what it ran. */
static void die_of_ctrl_c(void)
{
    if (getsid(0) == getpid())
        return;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(SIGINT);
}

int swvi_session_wait(struct swvi_session *session)
{
    wait_for_signals(session, 0, -1);
    if (session->command)
        swvi_say("the recording is complete; the command runs on, unsampled");
    while (session->command)
        wait_for_signals(session, -1, -1);
    swvi_relay_close(&session->relay);
    if (session->had_ctrl_c && session->died_of_sigint)
        die_of_ctrl_c();
    return session->status;
}
