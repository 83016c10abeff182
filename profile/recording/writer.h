/*
 * Turns resolved samples into a recording, in a file as the run goes or in memory. All that is
 * passed in is copied, and any string may be NULL. A writer is for one thread at a time.
 */
#ifndef SWV_PROFILE_RECORDING_WRITER_H
#define SWV_PROFILE_RECORDING_WRITER_H

#include "profile/source_file.h"

#include <stackweave/profile.h>
#include <stackweave/symbols.h>

/* Facts about the whole run. */
struct swvi_run {
    const char *command;    /* as one line */
    const char *clock;      /* what drove the samples, in a word or two */
    bool wall;              /* blocked threads were sampled too */
    uint64_t period_ns;     /* as asked for; not 0 */
    uint64_t start_ns;      /* on the clock of the samples' times */
    uint64_t start_unix_ns; /* the same moment on CLOCK_REALTIME */
    uint64_t duration_ns;   /* wall time so far */
    uint64_t lost;          /* samples that were taken or due, and are not in the recording */
    uint64_t unseen_ns;     /* CPU time that the clock could not sample */
    bool filtered;          /* samples were left out on purpose */
    uint32_t interval;      /* if not 0, weights and losses are bytes allocated; period_ns is 1 */
};

struct swvi_label {
    const char *key, *value;
};

struct swvi_sample {
    uint32_t pid, tid;
    const char *process_name, *thread_name; /* a thread or process goes by its last name */
    uint64_t time_ns;                       /* samples need not come in order */
    uint32_t weight;                        /* in periods; 0 counts as 1 */
    uint32_t stack_flags;                   /* SWV_STACK_* */
    uint8_t end;                            /* enum swv_end */
    uint8_t activity;                       /* enum swv_activity */
    const struct swvi_label *labels;
    size_t label_count;
    const swv_source_frame *frames; /* innermost first */
    size_t frame_count;
    /* The frames' strings and modules stay as they are until the writer's last sample. */
    bool frames_last;
    /* If not NULL, it is asked for the source files of the frames that the writer does not know. */
    struct swvi_source_file (*find_source)(const swv_source_frame *frame, void *user);
    void *user;
};

struct swvi_writer;

/*
 * Whether a profile could be saved to this path: the ending is known and the file can be written.
 * Leaves nothing behind. Returns the enum swv_format, or a negative errno value.
 */
int swvi_output_check(const char *path, swv_profile_error *error);

/* As swv_profile_save. `kept` is as for swvi_output_commit: it asks that an older file be kept. */
int swvi_profile_save_keeping(const swv_profile *profile, const char *path,
                              const swv_save_options *options, char *kept,
                              swv_profile_error *error);

/*
 * With a path, the recording is written as the run goes, and the writer's memory grows only with
 * the number of different stacks. An older file of that name stays until swvi_writer_finish
 * succeeds. With a NULL path, the recording is kept in memory at about 10 bytes a sample.
 */
int swvi_writer_open(const char *path, const struct swvi_run *run, struct swvi_writer **out,
                     swv_profile_error *error);

/* Returns 0, -ENOMEM or -EFBIG; after an error no more is taken, and what came before is kept. */
int swvi_writer_add(struct swvi_writer *writer, const struct swvi_sample *sample);

/* A number that the last sample shares with just those that have the same stack. */
uint32_t swvi_writer_last_stack(const struct swvi_writer *writer);

/* Says that the blocks of `count` samples were live at the end. Samples are numbered from 1. */
void swvi_writer_mark_live(struct swvi_writer *writer, uint32_t first, uint32_t count);

/* What a frame stood for, from the end of the time before until this one's. */
struct swvi_named_time {
    uint64_t until_ns;
    swv_source_frame frame;
};

/*
 * Says what a frame with SWV_FRAME_NO_SYMBOL stood for in the samples from `from_ns` on, in the
 * place of all that was said of it before. Its `instance` keeps it apart from the frame at the same
 * address in another process.
 */
void swvi_writer_name_late(struct swvi_writer *writer, const swv_source_frame *frame,
                           uint64_t from_ns, const struct swvi_named_time *times, size_t count);

/*
 * Replaces the facts of the run. Call it before a flush, so that a file that is cut short has
 * recent facts.
 */
void swvi_writer_set_run(struct swvi_writer *writer, const struct swvi_run *run);

/* How a note begins if it says what became of a VM. The summary lists these by themselves. */
#define NOTE_OF_VM "VM: "

/* Adds a sentence that reports show in their header. */
void swvi_writer_note(struct swvi_writer *writer, const char *text);

/*
 * Hands what is buffered to the kernel: call it a few times a second. If that fails, the rest stays
 * in memory, so snapshots still hold every sample; the next flush tries again.
 */
int swvi_writer_flush(struct swvi_writer *writer, swv_profile_error *error);

/* Ends the recording and puts the file in its place. Only snapshots and freeing may follow. */
int swvi_writer_finish(struct swvi_writer *writer, swv_profile_error *error);

/* The same, with `kept` as for swvi_output_commit. */
int swvi_writer_finish_keeping(struct swvi_writer *writer, char *kept, swv_profile_error *error);

/* The samples so far, for swv_profile_save and summary.h. The caller frees *out. */
int swvi_writer_snapshot(struct swvi_writer *writer, swv_profile **out, swv_profile_error *error);

/* How many frames have had their strings looked up so far. */
uint64_t swvi_writer_frames_read(const struct swvi_writer *writer);

/* Samples added so far. */
uint64_t swvi_writer_sample_count(const struct swvi_writer *writer);

/* An unfinished file is removed if it holds no sample, as when the command could not be run. */
void swvi_writer_free(struct swvi_writer *writer);

#endif
