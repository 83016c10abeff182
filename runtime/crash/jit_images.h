/*
 * The images of GDB's JIT list that a report's frames are named from. Only the agent reads those
 * lists, and the reporter may be another copy's, so the agent offers this as a service.
 */
#ifndef SWV_RUNTIME_CRASH_JIT_IMAGES_H
#define SWV_RUNTIME_CRASH_JIT_IMAGES_H

#include <stackweave/capture.h>

/* One image as records of wire.h, in a mapping of its own. */
struct swvi_wired_image {
    struct swvi_wired_image *next;
    uint64_t id;
    size_t size; /* of the records */
    char records[];
};

struct swvi_jit_image_service {
    size_t size;
    /* Gives the stack's frames their images' ids, and adds the images that the list lacks. */
    void (*collect)(const swv_stack *stack, struct swvi_wired_image **list);
};

#endif
