/* Passing our signals on to the command, unless it got them too, as a member of our group. */
#ifndef SWV_CLI_RECORD_RELAY_H
#define SWV_CLI_RECORD_RELAY_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct swvi_relay {
    pid_t witness; /* or 0 if it could not be started: then every signal is passed on */
    int socket;
    uint64_t held; /* by SIGNAL_BIT */
    uint64_t due_ns;
    uint32_t counts[NSIG]; /* of each, since real-time signals do not merge */
};

/* Call it with the signals blocked. `arguments` is the end of our own argv. */
void swvi_relay_open(struct swvi_relay *relay, char **arguments);
void swvi_relay_close(struct swvi_relay *relay);

/* For every signal that we get, even one that is not to be passed on. */
void swvi_relay_hold(struct swvi_relay *relay, int number, bool pass_on);

/* Sends the held signals once they are due. command is 0 if it has ended. */
void swvi_relay_pass_on(struct swvi_relay *relay, pid_t command);

#endif
