/*
 * The recorder stands between the command and its parent, and the relay hides that from both. What
 * is sent to the recorder goes to the command, what the command sends goes to the parent, and the
 * recorder stops when the command does.
 */
#ifndef SWV_CLI_RECORD_RELAY_H
#define SWV_CLI_RECORD_RELAY_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/signalfd.h>
#include <sys/types.h>

#include "cli/record/bystander.h"

/* Zero it to begin. */
struct swvi_relay {
    struct swvi_bystander bystander;
    pid_t command, parent;
    bool command_has_ended; /* the caller sets it */
    int stopped_by; /* the caller sets it when the command stops, and clears it if that goes on */
    struct swvi_held_signal *held; /* oldest first */
    size_t held_count, held_capacity;
    uint32_t
        sent_to_group[NSIG]; /* the bystander's counts, less the held signals that they match */
    bool must_look_again;    /* such a signal may have come since the caller last looked */
};

/* Call it with the signals blocked, before the command runs. `arguments` ends our own argv. */
void swvi_relay_open(struct swvi_relay *relay, pid_t command, char **arguments);

/* Sends what is still held for the parent. */
void swvi_relay_close(struct swvi_relay *relay);

/* Takes a signal that we got. Returns whether it is one from outside, and so for the command. */
bool swvi_relay_hold(struct swvi_relay *relay, const struct signalfd_siginfo *info);

/*
 * Sends the signals that are due, and stops this process if the command is stopped. Call it just
 * after handing over all signals that have come.
 */
void swvi_relay_pass_on(struct swvi_relay *relay);

/* Shortens a timeout for poll, so that it ends when the next signal is due. */
int swvi_relay_timeout(const struct swvi_relay *relay, int timeout_ms);

#endif
