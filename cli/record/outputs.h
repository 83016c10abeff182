/* The files that `record` writes. */
#ifndef SWV_CLI_RECORD_OUTPUTS_H
#define SWV_CLI_RECORD_OUTPUTS_H

#include "cli/cli.h"
#include "cli/record/session.h"

#define DEFAULT_OUTPUT "stackweave.swv"
#define DEFAULT_SERIES "stackweave-%n.swv"

struct swvi_outputs {
    struct swvi_list paths;
    const char *recording; /* the one that is written as the run goes, or NULL */
    uint32_t show;         /* SWV_SHOW_* */
    bool quiet, full_names;
    bool has_windows; /* so each file is written whole, at the end of one */
};

/* Drops repeats and picks the recording. Returns 0, or an exit status after saying what is wrong.
 */
int swvi_outputs_check(struct swvi_outputs *outputs);

/*
 * Finishes the recording, writes the other outputs and prints the summary. A file that is replaced
 * is kept as FILE.old. Returns false if any output failed, which does not stop the others.
 */
bool swvi_outputs_save(const struct swvi_outputs *outputs, struct swvi_session *session);

/* Writes one file, and says so. Returns false after saying why not. */
bool swvi_outputs_save_file(const struct swvi_outputs *outputs, const swv_profile *profile,
                            const char *path);

void swvi_outputs_summarize(const struct swvi_outputs *outputs, const swv_profile *profile);

#endif
