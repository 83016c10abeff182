/*
 * A capture in the making. The buffer holds the stack's header, then the physical frames in an
 * array that grows up; VM frames, text and modules are taken from its end and grow down. Frames
 * are linked in their woven order at the last, so none is ever copied.
 */
#ifndef SWV_WEAVE_WEAVE_H
#define SWV_WEAVE_WEAVE_H

#include "native/cursor.h"
#include "weave/calls.h"
#include "weave/links.h"

#define KEPT_MODULES 8

struct run {
    struct node *first, *last;
};

struct physical {
    struct node node;
    struct run inner;          /* the VM frames that it is running */
    const ucontext_t *context; /* if it was interrupted */
    uint32_t known;
    uint8_t activity; /* one more than an enum swv_activity, or 0 */
    uintptr_t kept[ARCH_KEPT_COUNT];
};

struct weave {
    struct header *header;
    struct physical *frames;
    int depth;
    int cut;           /* the innermost physical frame at which a VM frame did not fit */
    bool positionless; /* the unwinder gave no CFAs */
    char *free_end;
    struct run unplaced;
    const swv_module *modules[KEPT_MODULES]; /* the last that were copied */
    size_t module_count;
    const char *vm_name; /* the copy of the running VM's, once one is made */
    const char *source;  /* the last that was copied */
    struct swvi_cursor cursor;
};

/* Space from the end of the buffer, or NULL. */
static inline void *swvi_weave_take(struct weave *weave, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > (size_t)(weave->free_end - (char *)(weave->frames + weave->depth)))
        return NULL;
    return weave->free_end -= size;
}

/* swv_walk_emit and swv_walk_set_name. With `trusted`, the text is ours and is read without checks.
 */
int swvi_weave_emit(swv_walk *walk, int index, const swv_vm_frame *frame, bool trusted);
int swvi_weave_name(swv_walk *walk, int index, const swv_vm_frame *frame, bool trusted);

/* Fills the array of physical frames, and the stack's end. */
void swvi_weave_physical(struct weave *weave, bool named);
void swvi_weave_pcs(struct weave *weave, int (*backtrace)(void **pcs, int max));

#endif
