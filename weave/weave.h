/*
 * A capture in progress. The caller's buffer holds the stack's header, and then an array of
 * physical frames that grows up. VM frames, strings and modules are allocated from the buffer's
 * end, and grow down. Frames are linked in their woven order as the last step, so no frame is ever
 * moved.
 */
#ifndef SWV_WEAVE_WEAVE_H
#define SWV_WEAVE_WEAVE_H

#include "native/cursor.h"
#include "weave/calls.h"
#include "weave/links.h"
#include "weave/recall.h"
#include "weave/sample.h"

#define COPIED_MODULES 8
#define SWVI_GAP_NAME "[native frames missing]"

struct node_list {
    struct node *first, *last;
};

struct physical {
    struct node node;
    struct node_list inner;    /* the VM frames that it is running */
    const ucontext_t *context; /* if it was interrupted */
    uint32_t known;            /* a REG_BIT for each register whose value is known */
    uint8_t activity;          /* one more than an enum swv_activity, or 0 */
    uintptr_t callee_saved[ARCH_CALLEE_SAVED_COUNT];
};

/*
 * Clears all but the registers, and links the frame to the next. Compilers turn one large
 * assignment into a string instruction, which takes longer to start than the rest of a frame's
 * work.
 */
static ALWAYS_INLINE void swvi_clear_physical(struct physical *frame)
{
    const size_t size = offsetof(struct physical, callee_saved), piece = 32;
#pragma GCC unroll 16
    for (size_t at = 0; at < size; at += piece)
        memset((char *)frame + at, 0, size - at < piece ? size - at : piece);
    frame->node.next = &frame[1].node;
}

struct weave {
    struct header *header;
    struct physical *frames;
    int depth;
    int cut;             /* the innermost physical frame at which a VM frame did not fit */
    bool lacks_cfas;     /* the unwinder gave no CFAs */
    bool has_registered; /* a physical frame is in registered code */
    bool is_suspended;   /* the calling thread is not running this stack */
    char *free_end;
    struct node_list unplaced;
    /* The modules most recently copied into the buffer. */
    const swv_module *modules[COPIED_MODULES];
    size_t module_count;
    const char *vm_name; /* the current VM's name, once it has been copied into the buffer */
    const char *source;  /* the source name most recently copied into the buffer */
    struct swvi_task_labels *labels; /* during a labels callback; else NULL */
    const struct swvi_named *named;  /* NULL unless this is a sample */
    /* A handler's stack is scarce, and the native walk is over before the VMs have their turns. */
    union {
        struct swvi_repeat repeat;
        struct swvi_recall recall;
    };
    struct swvi_cursor cursor;
};

/* Makes an empty weave in the buffer, and leaves its cursor alone. */
void swvi_weave_begin(struct weave *weave, void *buffer, size_t size);

/* Whether the VM's callbacks are worth calling for these physical frames. */
bool swvi_weave_may_have_frames(const struct weave *weave, const swv_vm *vm);

/* Call it straight after the native walk, while the cursor is still where that ended. */
void swvi_weave_labels(struct weave *weave, struct swvi_task_labels *labels);

/* Space from the end of the buffer, or NULL. */
static inline void *swvi_weave_take(struct weave *weave, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > (size_t)(weave->free_end - (char *)(weave->frames + weave->depth)))
        return NULL;
    return weave->free_end -= size;
}

/*
 * swv_walk_emit and swv_walk_set_name. With `trusted`, the strings are the registry's own, and are
 * read without checks.
 */
int swvi_weave_emit(swv_walk *walk, int index, const swv_vm_frame *frame, bool trusted);
int swvi_weave_name(swv_walk *walk, int index, const swv_vm_frame *frame, bool trusted);

/*
 * Each fills the array of physical frames, and says why the stack ended. `named` leaves room for VM
 * frames, and adds the inlined calls of registered code.
 */
void swvi_weave_physical(struct weave *weave, bool named);
void swvi_weave_pcs(struct weave *weave, int (*backtrace)(void **pcs, int max));

/* Goes on from the VMs' anchors, if the native walk has lost its way. */
void swvi_weave_resume(struct weave *weave);

/* Whether the context is of no frame that `caller` has under it. It leaves the cursor spent. */
bool swvi_is_suspended(struct swvi_cursor *cursor, const ucontext_t *context,
                       const struct swvi_caller *caller);

/* Frames that have no place on a suspended stack may be those of the running one. */
void swvi_weave_drop_unplaced(struct weave *weave);

/* Around the callback of a capture that has no physical frames. */
void swvi_weave_begin_stackless(struct weave *weave);
void swvi_weave_end_stackless(struct weave *weave);

/*
 * Adds frames for as long as they are plain, and moves the cursor past them. There must be room
 * for one frame under `limit`, and there still is afterwards.
 */
void swvi_weave_plain_frames(struct weave *weave, const char *limit);

#endif
