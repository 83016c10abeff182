/*
 * The bystander is an idle child of the recorder, in its process group, with all signals blocked.
 * It does two things that the recorder cannot do for itself.
 *
 * A signal does not say whether it was sent to one process or to a whole group. But a signal that
 * is pending in the bystander was sent to more than the recorder.
 *
 * When the recorder has stopped because the command did, it cannot notice that somebody continues
 * the command alone. The bystander then continues the recorder.
 */
#ifndef SWV_CLI_RECORD_BYSTANDER_H
#define SWV_CLI_RECORD_BYSTANDER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct swvi_bystander {
    pid_t pid; /* 0 if it could not be started, or has ended */
    int socket;
    bool was_continued; /* by us, so that the SIGCONT which is pending there tells nothing */
};

/* Call it with the signals blocked. `arguments` is the end of our own argv. */
void swvi_bystander_start(struct swvi_bystander *bystander, char **arguments);
void swvi_bystander_end(struct swvi_bystander *bystander);

/* How often it has received this signal since it was last asked. */
uint32_t swvi_bystander_count(struct swvi_bystander *bystander, int number);

/*
 * Until the next call, it sends us SIGCONT whenever this process is not stopped; 0 names none.
 * Returns false if there is no bystander to do so.
 */
bool swvi_bystander_watch(struct swvi_bystander *bystander, pid_t stopped);

#endif
