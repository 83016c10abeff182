/*
 * The VMs of the recorded processes: saying what became of each, and attaching those that a process
 * loads late. Nothing here waits before the recording's end, so the rings go on being drained.
 */
#ifndef SWV_CLI_RECORD_VMS_H
#define SWV_CLI_RECORD_VMS_H

#include "cli/record/notes.h"
#include "runtime/agent/protocol.h"

/* Zero it to begin. */
struct swvi_vms {
    struct swvi_late_file *files;     /* each is examined once, for all processes */
    struct swvi_late_module *modules; /* not dealt with yet, oldest first */
    struct swvi_notes notes;
};

/* The process image that a module is in. */
struct swvi_vm_owner {
    pid_t pid;
    char name[RING_NAME_BYTES];
    struct swvi_mailbox *mailbox; /* NULL once the image is gone */
};

/* Says what became of the VMs that an image began with. */
void swvi_vms_greet(struct swvi_vms *vms, struct swvi_writer *writer,
                    const struct swvi_hello *hello);

/* Begins to look for VMs in a module where the agent found none, whose file is at `path`. */
void swvi_vms_add_module(struct swvi_vms *vms, struct swvi_writer *writer,
                         const struct swvi_vm_owner *owner, const swv_module *module,
                         const char *path);

/* Whether a file is being examined on behalf of the image that has this mailbox. */
bool swvi_vms_is_calibrating(const struct swvi_vms *vms, const struct swvi_mailbox *mailbox);

/* For every child that the recorder has waited for. Returns whether it was a calibrator. */
bool swvi_vms_child_ended(struct swvi_vms *vms, pid_t child);

/* Hands finished calibrations to their processes, and notes the answers. */
void swvi_vms_poll(struct swvi_vms *vms, struct swvi_writer *writer);

/* Before an image's ring is unmapped. */
void swvi_vms_forget(struct swvi_vms *vms, const struct swvi_mailbox *mailbox);

/* After all images are forgotten: waits for the calibrators, notes the rest and frees all. */
void swvi_vms_close(struct swvi_vms *vms, struct swvi_writer *writer);

#endif
