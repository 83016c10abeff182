/*
 * The processes that `record -p` samples: the one that the user has named, and its descendants. The
 * agent follows a fork by itself. Any other of them is attached to when it is found.
 */
#ifndef SWV_CLI_ATTACH_FAMILY_H
#define SWV_CLI_ATTACH_FAMILY_H

#include <limits.h>

#include "cli/attach/status.h"
#include "cli/attach/target.h"
#include "cli/record/session.h"

/* Zero it, and choose `root`. */
struct swvi_family {
    struct swvi_target root;
    struct swvi_session *session;
    char agent[PATH_MAX];
    struct swvi_member *members;
    size_t count, capacity;
    struct swvi_ids everyone; /* all processes, as last listed, in order */
    uint64_t listed_ns;
    uint64_t began_ticks;                     /* in the unit of a process's time of start */
    uint64_t first_ticks, ended_ticks, ticks; /* of CPU time: see count_ticks */
    unsigned refusals;
};

/*
 * Sets the session up and attaches to the root, before there is a recording to write to. Returns 0,
 * or an exit status after saying why not.
 */
int swvi_family_enter(struct swvi_family *family, struct swvi_session *session,
                      const struct swvi_sampling *sampling);

/* Attaches to the descendants too. The run begins when that is done. */
void swvi_family_begin(struct swvi_family *family);

void swvi_family_free(struct swvi_family *family);

#endif
