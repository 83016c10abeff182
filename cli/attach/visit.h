/* Getting our thread into a process, and talking to it: see runtime/agent/guest.h. */
#ifndef SWV_CLI_ATTACH_VISIT_H
#define SWV_CLI_ATTACH_VISIT_H

#include "cli/attach/target.h"
#include "runtime/agent/guest.h"

struct swvi_visit {
    struct swvi_target *target;
    int door;       /* the socket on which the thread is awaited */
    int connection; /* or -1 */
    int agent;      /* a copy of its file */
    uint64_t secret[2];
    pid_t guest_tid; /* in the process's own namespace */
};

/* Like the next two, it gives false with the cause in the target. End the visit either way. */
bool swvi_visit_begin(struct swvi_visit *visit, struct swvi_target *target, const char *agent_path);

/* `file` goes with the request, unless it is negative. With no request, hears the last one's
 * answer. */
bool swvi_visit_ask(struct swvi_visit *visit, const struct swvi_guest_request *request, int file,
                    struct swvi_guest_answer *answer);

/* Receives a message of at most `*size` bytes, and sets that. */
bool swvi_visit_hear(struct swvi_visit *visit, void *bytes, size_t *size);

/* Waits for at most this long for a message to come. */
void swvi_visit_await(const struct swvi_visit *visit, int timeout_ms);

/* The thread then ends. */
void swvi_visit_end(struct swvi_visit *visit);

#endif
