/* The files that `record` writes. */
#ifndef SWV_CLI_RECORD_OUTPUTS_H
#define SWV_CLI_RECORD_OUTPUTS_H

#include "cli/cli.h"
#include "cli/record/session.h"

struct swvi_outputs {
    struct swvi_list paths;
    const char *recording; /* the one that is written as the run goes, or NULL */
    uint32_t show;         /* SWV_SHOW_* */
    bool quiet;
};

/* Drops repeats and picks the recording. Returns 0, or an exit status after saying what is wrong.
 */
int swvi_outputs_check(struct swvi_outputs *outputs);

/*
 * Finishes the recording, writes the other outputs and prints the summary. A file that is replaced
 * is kept as FILE.old. Returns false if any output failed, which does not stop the others.
 */
bool swvi_outputs_save(const struct swvi_outputs *outputs, struct swvi_session *session);

#endif
