/* What report and export share: the recording, and the options that choose samples and frames. */
#ifndef SWV_CLI_SELECTION_H
#define SWV_CLI_SELECTION_H

#include "profile/filter.h"

enum {
    OPTION_THREAD = 256,
    OPTION_PROCESS,
    OPTION_LABEL,
    OPTION_FROM,
    OPTION_TO,
    OPTION_STATE,
    OPTION_LIVE,
    OPTION_SCRIPTS,
    OPTION_VM_INTERNALS,
    OPTION_SCANNED,
    FIRST_OWN_OPTION
};

/* clang-format off */
#define SELECTION_OPTIONS                                                                          \
    {"thread", OPTION_THREAD, "NAME", "only this thread: an ID, or a name with * and ?"},          \
    {"process", OPTION_PROCESS, "NAME", "only this process, likewise"},                            \
    {"label", OPTION_LABEL, "KEY=VALUE", "only samples with this label; KEY alone is any value"},  \
    {"from", OPTION_FROM, "TIME", "only from this long after the start: 2.5s, 300ms"},             \
    {"to", OPTION_TO, "TIME", "only until this long after the start"},                             \
    {"state", OPTION_STATE, "STATE", "of record --wall: only running, waiting or queued time"},    \
    {"live", OPTION_LIVE, NULL, "of record --alloc: only bytes that were live at the end"},        \
    {"scripts", OPTION_SCRIPTS, NULL, "hide native frames; their time goes to the script"},        \
    {"vm-internals", OPTION_VM_INTERNALS, NULL, "show the VM's own call plumbing too"},            \
    {"show-scanned", OPTION_SCANNED, NULL, "show frames found by record --scan; they may be false"}
/* clang-format on */

struct selection {
    struct filter filter;
    uint32_t show; /* SWV_SHOW_* */
};

/* Room for a pointer to each argument. Exits if there is no memory. */
const char **swvi_argument_list(int argc);

void swvi_selection_init(struct selection *selection, int argc);
void swvi_selection_take(struct selection *selection, int key, const char *value);
void swvi_selection_free(struct selection *selection);

/* The only operand after the options. Exits with a usage error if there is not just one. */
const char *swvi_recording_operand(int argc, char **argv);

/* Exits with a usage error if what is printed would land in the recording, and so corrupt it. */
void swvi_refuse_stdout_into(const char *recording);

/* Opens a recording and filters it. Returns NULL after saying why not. */
swv_profile *swvi_selection_open(const struct selection *selection, const char *path);

#endif
