/*
 * The VMs of the recorded processes: attaching those that a process loads late, telling which
 * samples came before that, and saying what became of each. Nothing here waits for a calibration
 * before the recording's end, so the rings go on being drained.
 */
#ifndef SWV_CLI_RECORD_VMS_H
#define SWV_CLI_RECORD_VMS_H

#include "cli/record/vm_files.h"
#include "cli/record/vm_lines.h"
#include "runtime/agent/protocol.h"

/* Zero it to begin. */
struct swvi_vms {
    struct swvi_vm_files files;
    struct swvi_vm_lines lines;
    struct swvi_image_vms *images; /* that live, or of which there is more to say */
    uint64_t loads_read;           /* of all images */
};

/* Says what became of the VMs that an image began with. NULL if there is no memory. */
struct swvi_image_vms *swvi_vms_greet(struct swvi_vms *vms, struct swvi_writer *writer,
                                      const struct swvi_hello *hello, pid_t pid,
                                      struct swvi_ring *ring);

/* Hands finished calibrations to their processes, and notes the answers. */
void swvi_vms_poll(struct swvi_vms *vms);

/* Whether a calibration is being made, or is only partly handed in. */
bool swvi_vms_need_polling(const struct swvi_vms *vms);

/* For a new window: repeats what holds for the live processes, and forgets what it can. */
void swvi_vms_set_writer(struct swvi_vms *vms, struct swvi_writer *writer);

/* After all images have ended: waits for the calibrators, says the rest and frees all. */
void swvi_vms_close(struct swvi_vms *vms);

/*
 * The calls below accept NULL. The first three are the ways to learn of a module, which is then
 * searched for VMs: the program began with it, has loaded it, or has been sampled in it.
 */
void swvi_image_vms_note_first(struct swvi_image_vms *image, const swv_module *module);
void swvi_image_vms_read_loads(struct swvi_image_vms *image);
void swvi_image_vms_note_sampled(struct swvi_image_vms *image, const swv_module *module);

/* Whether the sample lacks frames because a VM that it ran in had not been attached yet. */
bool swvi_image_vms_were_unread(struct swvi_image_vms *image, const swv_sample *sample);

/*
 * Before the image's ring is unmapped. No other call on the image may follow. `has_named_code` says
 * whether a perf map or a jitdump has named any of its code.
 */
void swvi_image_vms_end(struct swvi_image_vms *image, bool has_named_code);

#endif
