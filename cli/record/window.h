/*
 * A window is a stretch of a session that makes one profile. A plain recording is one window. A
 * sample belongs to the window in which it is drained, so none is lost or counted twice.
 */
#ifndef SWV_CLI_RECORD_WINDOW_H
#define SWV_CLI_RECORD_WINDOW_H

#include "cli/record/session.h"

/* Wakes the dormant processes, and counts the run's time from now. */
void swvi_window_open(struct swvi_session *session);

/*
 * Completes the writer's recording with all that has been sampled. The next window begins at that
 * moment, unless the processes are to go dormant. Renew the writer before the session runs on.
 */
void swvi_window_close(struct swvi_session *session, bool goes_dormant);

/* The closed window's profile, or NULL. Returns false, after saying why, unless it is whole. */
bool swvi_window_profile(struct swvi_session *session, swv_profile **out);

/*
 * Replaces the writer with an empty one in memory, and forgets what only the old one needed. If
 * that fails, it says why, ends the session and returns false.
 */
bool swvi_window_renew(struct swvi_session *session);

/* For session.c: the CPU time of all processes so far. */
uint64_t swvi_window_cpu_ns(const struct swvi_session *session);

/* Likewise: tells the writer how far the window has come, and returns its sums. */
swv_sampler_stats swvi_window_update(struct swvi_session *session);

/* Likewise: writes the totals and notes of a window that ended then, with that CPU time. */
void swvi_window_total(struct swvi_session *session, uint64_t end_ns, uint64_t cpu_ns);

#endif
