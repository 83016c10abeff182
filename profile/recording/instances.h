/*
 * Functions with one digest are mostly one definition that was loaded many times, but may be twins
 * that differ in nothing except what they are called. A VM gives each load an instance number.
 * Recording those would make every load a new function with new stacks, so the instances that are
 * first seen under the same name share one number in the recording.
 */
#ifndef SWV_PROFILE_RECORDING_INSTANCES_H
#define SWV_PROFILE_RECORDING_INSTANCES_H

#include "profile/rows.h"

struct instances {
    struct rows groups;   /* their numbers are those in the recording */
    struct rows seen;     /* the VM's digests and instance numbers */
    struct rows group_of; /* by item of `seen`; 0 until it has a group */
};

/* Errors are handled as in rows.h. */
void swvi_instances_init(struct instances *instances, int *error);
void swvi_instances_free(struct instances *instances);

/* Instance numbers that come after this stand for other loads than those that came before. */
void swvi_instances_forget(struct instances *instances);

/* The number to record. `name` is the string that this frame has as its name, or 0. */
uint32_t swvi_instances_group(struct instances *instances, uint64_t definition, uint32_t instance,
                              uint32_t name);

#endif
