/*
 * Naming one process image's generated code from its perf maps and jitdumps. A JIT may write these
 * long after the code has run, even at exit, and a later line may cast doubt on an earlier one. So
 * samples are recorded with addresses, and from time to time the recording is told what each
 * address stood for, and when.
 */
#ifndef SWV_PROFILE_LIVE_LATE_NAMES_H
#define SWV_PROFILE_LIVE_LATE_NAMES_H

#include "profile/recording/writer.h"
#include "symbols/jit_files/files.h"
#include "symbols/resolve.h"

/* Set the first three fields and zero the rest. */
struct swvi_late_names {
    struct swvi_writer *writer;
    struct swvi_jit_files *files; /* taken over; NULL if there are none to read */
    uint32_t image;               /* not 0, and different for each image of the recording */
    struct pool pool;
    struct table seen; /* the frames that have been recorded with no name */
    uint64_t due_ns, pause_ns;
    bool was_named, was_contested, was_from_later; /* some answer has been */
};

/* Notes the unnamed code in a sample, and makes its frames this image's own. */
void swvi_late_names_see(struct swvi_late_names *late, uint64_t time_ns,
                         struct swvi_source_stack *stack);

/* Call it after each drain. It reads the files ever more seldom. */
void swvi_late_names_poll(struct swvi_late_names *late);

/*
 * Before the writer is replaced: names what this recording holds, notes what the user should know
 * of the files, and forgets its frames. Returns whether the files have named any code.
 */
bool swvi_late_names_settle(struct swvi_late_names *late, const char *process_name, bool has_ended);

/* The same at the end, which also frees all. */
bool swvi_late_names_finish(struct swvi_late_names *late, const char *process_name, bool has_ended);

#endif
