/* What report, export and diff share: the recordings, and the options that choose from them. */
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
    {"vm-internals", OPTION_VM_INTERNALS, NULL, "show a VM's call plumbing and unnamed functions"},\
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

struct recordings {
    char *const *paths;
    size_t count;
};

/* The operands after the options. Exits with a usage error if there is none. */
struct recordings swvi_recording_operands(int argc, char **argv);

/* These exit with a usage error if what is written would land in a recording, and so ruin it. */
void swvi_refuse_stdout_into(struct recordings recordings);
void swvi_refuse_output_into(struct recordings recordings, const char *path);

/* Opens recordings as one profile, and filters that. Returns NULL after saying why not. */
swv_profile *swvi_selection_open(const struct selection *selection, struct recordings recordings);

#endif
