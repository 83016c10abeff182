/*
 * The VMs that ran unread under the embedded profiler, for its summary. The profiler does not
 * attach them: that takes the lock of dlopen, which a thread that stops the profiler may hold.
 */
#ifndef SWV_PROFILE_LIVE_UNREAD_VMS_H
#define SWV_PROFILE_LIVE_UNREAD_VMS_H

#include "profile/recording/writer.h"

/* Zero it to begin. */
struct swvi_unread_vms {
    struct unread_vm *items;
    size_t count, capacity;
    unsigned long long loads; /* the loader's count, at the last look */
};

/* Finds the VMs that have been loaded since the last look. */
void swvi_unread_vms_look(struct swvi_unread_vms *vms);

/* Learns from a sample's stack which of them ran, and which are read after all. */
void swvi_unread_vms_see(struct swvi_unread_vms *vms, const swv_stack *stack);

/* Writes a note, once, for each that has run and is still unread. */
void swvi_unread_vms_note(struct swvi_unread_vms *vms, struct swvi_writer *writer,
                          const char *process_name);

/* Leaves it as at the beginning. */
void swvi_unread_vms_free(struct swvi_unread_vms *vms);

#endif
