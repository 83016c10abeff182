/*
 * Finding the perf maps and jitdumps of one process image, and deciding which to believe. Their
 * names are predictable and their folder is open to all, so only a plain file that has one name
 * and belongs to the process's user is read.
 */
#ifndef SWV_SYMBOLS_JIT_FILES_FILES_H
#define SWV_SYMBOLS_JIT_FILES_FILES_H

#include <sys/types.h>

#include "jitreg/lineage.h"
#include "symbols/jit_files/names.h"

struct swvi_jit_process {
    pid_t pid;             /* as we see it */
    uid_t uid;             /* as the kernel told us */
    const char *directory; /* where it began, or NULL; borrowed */
    struct swvi_lineage lineage;
};

struct swvi_jit_files;

/* Opens nothing, unless the process has a /tmp of its own. NULL if memory ran out. */
struct swvi_jit_files *swvi_jit_files_open(const struct swvi_jit_process *process);
void swvi_jit_files_close(struct swvi_jit_files *files);

/* Notes how far the process's map has grown. This is cheap, and tells when each line came. */
void swvi_jit_files_poll(struct swvi_jit_files *files);

/* Says that the process has called exec. What it writes from now on is the successor's. */
void swvi_jit_files_replace(struct swvi_jit_files *files, const struct swvi_generation *successor);

/* Reads all that the files hold now. `has_ended` says that the process will write no more. */
void swvi_jit_files_read(struct swvi_jit_files *files, bool has_ended,
                         struct swvi_jit_names *names);

/* Why a file was not believed, as "PATH was not read: CAUSE"; or NULL. */
const char *swvi_jit_files_refusal(const struct swvi_jit_files *files);

#endif
