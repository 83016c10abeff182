/* The process images that are being recorded: one ring each, all drained into one recording. */
#ifndef SWV_CLI_RECORD_IMAGES_H
#define SWV_CLI_RECORD_IMAGES_H

#include "cli/record/keeper.h"
#include "cli/record/listener.h"
#include "cli/record/vms.h"
#include "profile/live/feed.h"

/* Set the first two fields and zero the rest. */
struct swvi_images {
    struct swvi_writer *writer;
    swv_resolver *resolver;
    struct swvi_image *live;
    bool is_dormant;            /* no samples are wanted, and any that still come are dropped */
    bool native_only;           /* no VM is asked for frames, so none is sought or mentioned */
    uint32_t interval;          /* in bytes, if allocations are sampled */
    struct swvi_keeper *keeper; /* of perf events; NULL until the first image comes */
    struct swvi_vms vms;
    struct swvi_spare_files files;
    uint64_t put_off_ns; /* since when samples have been left in the rings, or 0 */
    struct swvi_notes notes;
    uint64_t greeted, modules_sampled;
    swv_sampler_stats ended; /* the sums of the images that are gone */
    int error;               /* the first that kept a sample out of the recording */
};

/* Why a process could not be sampled, as a clause, from the error in its hello. */
const char *swvi_sampler_failure(int error);

/* An swvi_hello_fn whose user is a struct swvi_images. */
void swvi_images_greet(const struct swvi_hello *hello, pid_t pid, struct swvi_ring *ring,
                       void *user);

/* Drains every ring, and lets go of those whose process has ended. */
void swvi_images_drain(struct swvi_images *images);

/* The same, but no sample is left for a later round. */
void swvi_images_drain_fully(struct swvi_images *images);

/* Has the live processes stop sampling, or begin again. Later ones go by `is_dormant`. */
void swvi_images_tell_dormant(struct swvi_images *images, bool is_dormant);

/* At a window's end: drains fully, and writes all that is otherwise written as an image ends. */
void swvi_images_settle(struct swvi_images *images);

/* Sends all from now on to another writer, beginning with the notes that still hold. */
void swvi_images_set_writer(struct swvi_images *images, struct swvi_writer *writer);

/* A count that rises with each process and each module that the recorder learns of. */
uint64_t swvi_images_news(const struct swvi_images *images);

/* Lets each process make one call, for any of these RING_CALL_*. */
void swvi_images_await_calls(struct swvi_images *images, uint32_t reasons);

/* Whether some work would stall unless the rings are drained again soon. */
bool swvi_images_need_polling(const struct swvi_images *images);

/* The sums so far, but for cpu_ns. */
swv_sampler_stats swvi_images_stats(const struct swvi_images *images);

/* Whether any of the processes still runs. One that awaits its parent does not. */
bool swvi_images_have_living(const struct swvi_images *images);

/* The CPU time of the processes that still run, with the children that they have waited for. */
uint64_t swvi_images_live_cpu_ns(const struct swvi_images *images);

/* Tells every image to stop sampling, drains it a last time, and frees all but the sums. */
void swvi_images_close(struct swvi_images *images);

void swvi_images_note(struct swvi_images *images, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
