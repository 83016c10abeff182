/* Recording a command that we run, or processes that were running, with all that they start. */
#ifndef SWV_CLI_RECORD_SESSION_H
#define SWV_CLI_RECORD_SESSION_H

#include <signal.h>

#include "cli/record/images.h"
#include "cli/record/relay.h"

/* What stands in for the command where processes were running before we came. */
struct swvi_watch {
    bool (*tend)(void *user);       /* in each round; false once all of them have ended */
    uint64_t (*cpu_ns)(void *user); /* what they have used since we came */
    void *user;
};

/* What one round of draining leaves for the next. */
struct swvi_rounds {
    uint64_t news, news_ns;
    uint64_t flushed_samples, flushed_ns;
    unsigned flushes_since_command;
};

/* Set images.writer, images.resolver and run, and zero the rest. */
struct swvi_session {
    struct swvi_images images;
    struct swvi_run run;
    struct swvi_listener listener;
    int signals;             /* a signalfd */
    pid_t command;           /* 0 once it has ended */
    int status;              /* then its exit status, as a shell gives it */
    bool prints_to_terminal; /* the command does */
    bool died_of_sigint;     /* the command did */
    bool had_ctrl_c;         /* from the terminal itself */
    bool childless;          /* every descendant has ended too */
    uint64_t ended_cpu_ns;   /* of the children that we have waited for */
    uint64_t interrupted_ns; /* when we were asked to end, or 0 */
    unsigned interruptions;  /* how often we were */
    struct swvi_relay relay;
    unsigned unsampled_count; /* of the programs that the summary names as not sampled */
    struct swvi_watch watch;  /* all NULL if there is a command */
    uint64_t deadline_ns;     /* when it is over at the latest, on CLOCK_MONOTONIC; or 0 */
    struct swvi_rounds rounds;
    swv_sampler_stats before_window; /* the sums when the window began: see window.h */
};

/* For a session with no command. Returns 0, or an exit status after saying why not. */
int swvi_session_watch(struct swvi_session *session, const struct swvi_sampling *sampling,
                       struct swvi_watch watch);

/* Returns 0, or an exit status after saying why the command could not be run. */
int swvi_session_start(struct swvi_session *session, const struct swvi_sampling *sampling,
                       const char *path, char **arguments);

/* An swvi_unsampled_fn whose user is a struct swvi_session. */
void swvi_session_note_unsampled(const char *path, struct swvi_obstacle obstacle, void *user);

/*
 * Records until this time on CLOCK_MONOTONIC, or until `fd`, unless it is negative, is readable.
 * Returns false once the session is over: all have ended, we are interrupted, or its deadline has
 * passed.
 */
bool swvi_session_run(struct swvi_session *session, uint64_t until_ns, int fd);

/* Ends the sampling, and completes the writer's recording. */
void swvi_session_finish(struct swvi_session *session);

/*
 * Waits until a named pipe has a reader, and passes signals on meanwhile. Returns a descriptor that
 * writes to the pipe, -EINTR if we are asked to end, or another negative errno value.
 */
int swvi_session_await_reader(struct swvi_session *session, const char *pipe);

/* Waits for the command, if it outlasted the recording. Returns its exit status, unless
 * Ctrl-C killed it: that kills us too. */
int swvi_session_wait(struct swvi_session *session);

#endif
