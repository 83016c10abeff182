/*
 * Which frames are a VM's unnamed internals. A distribution's VM has no symbols, and an offset in
 * it tells a user nothing, so views give that time to the script or the activity that it serves.
 */
#ifndef SWV_PROFILE_INTERNALS_H
#define SWV_PROFILE_INTERNALS_H

#include "profile/model.h"

enum role {
    ROLE_NONE,
    ROLE_SCRIPT,
    ROLE_BUILTIN,  /* a native function that scripts know by a name */
    ROLE_NAMED,    /* has a symbol, in a file that holds a VM alone */
    ROLE_INTERNAL, /* has no name, in such a file */
    /* Likewise in a program that has a VM linked in, where the function may be the program's. */
    ROLE_NAMED_IN_HOST,
    ROLE_UNNAMED_IN_HOST
};

/* Generated code that goes by its address may be anything, such as a regular expression. */
static inline bool may_be_script(const swv_profile *profile, const struct frame *frame)
{
    return frame->kind != SWV_KIND_NATIVE &&
           !(function_at(profile, frame->function)->flags & SWV_FRAME_NO_SYMBOL);
}

/* Returns an enum role for each frame, to be freed; or NULL if no frame can be a VM's internal. */
uint8_t *swvi_find_roles(const swv_profile *profile, int *error);

/* Consecutive frames of a stack, by their depths. It is empty if `last` is 0. */
struct frame_run {
    uint32_t first, last;
};

/*
 * The unnamed frames that are proved to do a VM's work by the activity of a stack's samples. They
 * are the last of the VM's file in the stack, so the activity had begun by the time they ended.
 */
struct frame_run swvi_find_vm_work(const swv_profile *profile, const uint8_t *roles, uint32_t stack,
                                   unsigned activity);

/* The title of the marker that stands for such frames, or NULL if their time is the script's. */
const char *swvi_vm_work_title(unsigned activity);

#endif
