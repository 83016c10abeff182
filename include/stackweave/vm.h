/*
 * Registering a VM, and the calls with which its callbacks read the stack and report frames.
 *
 * Callbacks run inside a capture, so usually in a signal handler that stopped the VM at any
 * instruction. They must be signal-safe, must not call into the VM, and must read its memory
 * through swv_walk_read. They run on the handler's stack, so keep to a few KiB of it. The
 * swv_walk_* functions are signal-safe, and valid only during the callback that was given the walk.
 */
#ifndef STACKWEAVE_VM_H
#define STACKWEAVE_VM_H

#include <stackweave/code.h>

SWV_BEGIN_DECLS

#define SWV_MAX_VMS 16
#define SWV_MAX_VM_RANGES 32

enum {
    SWV_RANGE_OVERRIDE = 1 << 0 /* ask the VM's layout callback before the module's unwind data */
};

/* Native code of the VM. Where ranges overlap, the first gives the role. */
typedef struct swv_vm_range {
    const void *start;
    size_t length;
    uint32_t role;  /* the host's own nonzero number: interpreter loop, protected call, ... */
    uint32_t flags; /* SWV_RANGE_* */
    uint64_t reserved;
} swv_vm_range;

enum {
    SWV_VM_NO_WAIT = 1 << 0 /* give -EAGAIN rather than wait for another writer */
};

/*
 * Reports the labels of the VM's tasks, such as coroutines, that these physical frames are running:
 * see swv_walk_labels. It may read as a walk callback does, but reports no frames.
 */
typedef void swv_labels_fn(swv_walk *walk, void *user);

/* A live physical frame that a VM can find from its own records, with no unwinding. */
typedef struct swv_anchor {
    uintptr_t pc;   /* the return address of the call that the frame is making */
    uintptr_t sp;   /* as it was before that call */
    uintptr_t fp;   /* 0 if unknown; its other registers count as lost */
    uint32_t flags; /* SWV_FRAME_APPROXIMATE if pc is of another call that has the same layout */
    uint32_t reserved;
} swv_anchor;

/*
 * Fills *anchor, which is zeroed, with the nearest frame that the VM knows beyond the last physical
 * one, and returns true. It may read as a walk callback does, but reports no frames.
 */
typedef bool swv_resume_fn(swv_walk *walk, swv_anchor *anchor, void *user);

/*
 * Emits the frames of a coroutine that has no native stack, at SWV_WALK_UNPLACED, and returns as a
 * walk callback does. It may be any VM's, so check it with swv_walk_read_wild first, and with no
 * frame emitted return -ENOENT if it is not yours, or -EBUSY if it is running or resuming another.
 */
typedef int swv_coroutine_fn(swv_walk *walk, uintptr_t coroutine, void *user);

typedef struct swv_vm_desc {
    size_t size;
    const char *name;     /* up to 31 bytes are kept */
    const void *identity; /* if not NULL, a second VM with this identity is refused */
    uint32_t flags;       /* SWV_VM_* */
    uint32_t reserved;
    const swv_vm_range *ranges;
    size_t range_count;
    /*
     * Called when a frame lies in the ranges or has its layout from the callback below, when the
     * native walk ended early, and always if there are no ranges.
     */
    swv_walk_fn *walk;
    /* Called for frames in SWV_RANGE_OVERRIDE ranges, and in code that nothing else describes. */
    swv_layout_fn *layout;
    void *user;
    /*
     * Called as `walk` is, but only for samples, once swv_task_labels_enable (sampler.h) has been
     * called; then also with SWV_CAPTURE_NATIVE_ONLY. If the walk ended with SWV_END_DEPTH, it is
     * called again with the next frames outward, for up to 65,536 more.
     */
    swv_labels_fn *labels;
    /*
     * Called before any `walk`, whenever the native walk has lost its way. The walk goes on from
     * the nearest anchor of any VM, if its sp is above the last frame's, and a frame with
     * SWV_FRAME_GAP stands for those between.
     */
    swv_resume_fn *resume;
    /* Called only for a capture whose options give a coroutine. */
    swv_coroutine_fn *coroutine;
} swv_vm_desc;

typedef struct swv_vm swv_vm;

/*
 * Copies desc and its ranges. out may be NULL. Returns 0, -EINVAL, -EEXIST (identity), -ENOSPC
 * (SWV_MAX_VMS or SWV_MAX_VM_RANGES), -EAGAIN, or -EDEADLK (this thread is inside a capture).
 * It does not allocate. With SWV_VM_NO_WAIT it is signal-safe, and works inside a capture too.
 */
SWV_API int swv_vm_register(const swv_vm_desc *desc, swv_vm **out);

/* Waits until none of the VM's callbacks is running. Returns 0, -EINVAL or -EDEADLK. */
SWV_API int swv_vm_unregister(swv_vm *vm);

/*
 * The same without waiting, so it is signal-safe. From the first call on, new captures do not ask
 * the VM. Returns 0, -EINVAL, -ENOSYS (the registry is of release 1.0), or -EAGAIN: a callback may
 * still be running, so call this again later, or swv_vm_unregister. Calls for one VM must not
 * overlap.
 */
SWV_API int swv_vm_try_unregister(swv_vm *vm);

/* Reading the physical stack. Index 0 is the innermost frame. */

SWV_API int swv_walk_depth(const swv_walk *walk);

/* Why the native walk ended: an enum swv_end. */
SWV_API int swv_walk_end_reason(const swv_walk *walk);

/*
 * NULL if there is no such frame. A frame owns the stack from sp up to cfa: match a VM's stack
 * addresses by that interval. sp and cfa are 0 where unknown.
 */
SWV_API const swv_frame *swv_walk_frame(const swv_walk *walk, int index);

/* The role of the calling VM's range that holds the frame, or 0. */
SWV_API uint32_t swv_walk_role(const swv_walk *walk, int index);

/* The same for any address, such as a return address that is found on the stack. */
SWV_API uint32_t swv_walk_role_at(const swv_walk *walk, uintptr_t address);

/* In a layout callback, as an index for swv_walk_reg: the nearest interrupted frame inward. */
#define SWV_WALK_INTERRUPTED (-1)

/*
 * Reads a register as the frame has it: a callee-saved one of any frame, or any general one of an
 * interrupted frame. Returns false if its value is not known.
 */
SWV_API bool swv_walk_reg(swv_walk *walk, int index, int reg, uintptr_t *value);

/*
 * In a layout callback that then answers: says that the frame runs in a second mapping of a
 * module's code, and that `pc` is the same instruction in the first. The frame is reported with
 * that pc, and so has its module and its symbols. Returns 0, -EINVAL, or -ENOSYS (the registry is
 * of release 1.0).
 */
SWV_API int swv_walk_original_pc(swv_walk *walk, uintptr_t pc);

/*
 * In a layout callback that then answers: says that it would give the same row for the caller, if
 * that returns into this range, and so on outward. A capture may then pass those frames without
 * asking, which is several times as fast. No module and no other VM may have code in the range.
 * It serves a row that finds registers under the CFA or loses them. Returns as above.
 */
SWV_API int swv_walk_repeat(swv_walk *walk, uintptr_t start, size_t length);

/*
 * In a walk callback: whether the stack is not the one that this thread is running. A variable that
 * holds the VM's current frame or fiber then tells of another stack.
 */
SWV_API bool swv_walk_is_suspended(const swv_walk *walk);

/*
 * The pthread_t of the thread whose stack this is, or 0 if that is unknown. Unless id is NULL, it
 * gets the kernel's id of that thread. A thread that is blocked is walked by another, so use this
 * in place of pthread_self and thread-local variables. Of a blocked thread's registers only sp and
 * those that its frames have saved are known, and swv_walk_vouch does nothing.
 */
SWV_API uintptr_t swv_walk_thread(const swv_walk *walk, int *id);

/* The top of the calling thread's own stack if the innermost frame is on it, else 0. */
SWV_API uintptr_t swv_walk_stack_top(const swv_walk *walk);

/*
 * Copies host memory, or returns false if any of it is unreadable; `to` may then be partly written.
 * For memory that no other thread unmaps meanwhile, such as the live objects of the VM that this
 * thread is running. The thread's stack costs no system call. Other memory costs a cheap one for
 * each page, once a capture; with fault recovery (faults.h), one for the whole capture.
 */
SWV_API bool swv_walk_read(swv_walk *walk, void *to, uintptr_t from, size_t length);

/*
 * The same for an address that may be garbage, and so may be another thread's to unmap. With fault
 * recovery it costs no more, but for some microseconds when it fails. Without, the kernel makes
 * each copy unless this capture has read the page by swv_walk_read. A sandbox may rule that out,
 * and then this returns false even for memory that is readable.
 */
SWV_API bool swv_walk_read_wild(swv_walk *walk, void *to, uintptr_t from, size_t length);

/* As swv_walk_read_wild, where there is no walk. Signal-safe. */
SWV_API bool swv_read_wild(void *to, uintptr_t from, size_t length);

/*
 * In a walk callback: promises that, until this callback returns, all that it gives to
 * swv_walk_read and all text of its frames is readable. Those reads then need no system call and no
 * fault handler, and a broken promise is a crash. So vouch only where the VM is known to be in
 * order, as in a capture that its own allocator makes. swv_walk_read_wild and other VMs keep their
 * checks. Does nothing in other callbacks.
 */
SWV_API void swv_walk_vouch(swv_walk *walk);

/* Ways in which a VM's code departs from the C calling convention, for swv_walk_derive. */
enum {
    SWV_DERIVE_UNALIGNED = 1 << 0,   /* sp need not be a multiple of 16 at a call */
    SWV_DERIVE_CALLEE_POPS = 1 << 1, /* a call moves sp; the CFA is just above the return address */
    SWV_DERIVE_TAIL_JUMPS = 1 << 2,  /* an indirect jump with no index register is a tail call */
    SWV_DERIVE_RECORDS = 1 << 3      /* rbp only ever points to frame records */
};

/*
 * In a layout callback: works out the frame's row by following its instructions forward to their
 * return or, with SWV_DERIVE_RECORDS, to where they make or remove a frame record. The row names no
 * slot under sp, and leaves out registers other than rbp whose place it cannot say. Calls are taken
 * to return, so check the return address. Answers are cached until the code changes. Returns 0,
 * -EINVAL, -ENOENT (no path tells) or -ENOSYS (see swv_decoder_load).
 */
SWV_API int swv_walk_derive(swv_walk *walk, uint32_t flags, swv_layout_row *row);

/* Reporting frames. */

#define SWV_MAX_NAME 255    /* longer names are cut, between UTF-8 characters */
#define SWV_MAX_SOURCE 1023 /* likewise */

/* Text is read with checks, so it may be the VM's own. A length of 0 means up to a NUL. */
typedef struct swv_vm_frame {
    size_t size;
    const char *name;
    size_t name_length;
    const char *source;
    size_t source_length;
    uintptr_t function_start; /* of a C function that has no physical frame, else 0 */
    int32_t line;
    int32_t first_line;
    uint32_t flags; /* SWV_FRAME_INLINED, APPROXIMATE, TAIL_CALLED, NAME_HINT, SOURCE_FILE */
    uint16_t kind;  /* enum swv_kind; left at 0, an inserted frame with a source is interpreted */
    uint16_t tier;  /* up to 255 */
    /*
     * Tells apart functions whose source and first line read the same: a digest of what defines
     * this one, which is equal wherever and however often that definition is loaded. 0 if unknown;
     * then, if the source or a name that is no hint is cut, a digest of that text takes its place.
     */
    uint64_t definition;
    /* Tells apart live functions with one digest, within a process and its forks; 0 if unknown. */
    uint32_t instance;
    int32_t line_end; /* if not 0, the line that is running is one of those from `line` to this */
    swv_evidence evidence; /* leave it 0 unless the resolver can read this VM's scripts */
} swv_vm_frame;

/* As an index for swv_walk_emit: the frame's place among physical frames is not known. */
#define SWV_WALK_UNPLACED (-2)

/*
 * Inserts a VM frame that physical frame `index` is running: it will stand just inward of that
 * frame, and outward of those emitted there before. Emit innermost first, and stop at an error.
 * Returns 0, -EINVAL, -ERANGE (the tier), -EFAULT (its text is unreadable) or -ENOBUFS (the stack
 * is cut here).
 */
SWV_API int swv_walk_emit(swv_walk *walk, int index, const swv_vm_frame *frame);

/*
 * Says what physical frame `index` itself is to the VM: a C function by the name that scripts
 * know, or JIT code with its function and line. Errors as above.
 */
SWV_API int swv_walk_set_name(swv_walk *walk, int index, const swv_vm_frame *frame);

/*
 * Describing a function once. `object` and `detail` are a key of your choice, such as a function's
 * address and an offset in its code:
 *
 *     if (!swv_walk_recall(walk, function, offset, &frame)) {
 *         ... fill in the frame, by swv_walk_read and swv_walk_read_wild ...
 *         swv_walk_remember(walk, &frame);
 *     }
 *     swv_walk_emit(walk, index, &frame);
 *
 * The reads between the two calls are remembered with the frame, and so are the reads of its texts.
 * swv_walk_recall returns true, and sets all of the frame but its size, only if each of those reads
 * would give the same bytes now. So a function may be freed and its address used again, and nobody
 * need be told. The frame must follow from the key and those reads alone. Read no more than it
 * needs: a change in a collector's mark next to a field would have it described again.
 *
 * Either call may point the frame's texts to copies, with lengths of 0, that last until the
 * callback returns. Texts that you put together belong in local variables, which must last until
 * the frame is emitted. You may change the frame first, or only take parts from it. Calls do not
 * nest: each swv_walk_recall forgets the reads that were noted before it, and with a NULL frame
 * does no more. A frame is not remembered if a read failed, or they came to over 32 KiB.
 *
 * frame->size must be set. Each registered VM has keys of its own, and so has each walk callback of
 * swv_capture_options. All threads share 1 MiB, in which new frames take the place of old ones.
 * Nothing is recalled under SWV_CAPTURE_UNCACHED, or outside a walk callback.
 */
SWV_API bool swv_walk_recall(swv_walk *walk, uintptr_t object, uint64_t detail,
                             swv_vm_frame *frame);
SWV_API void swv_walk_remember(swv_walk *walk, swv_vm_frame *frame);

/*
 * Whether this capture is a sample for a profile that already has the function's name from the text
 * of its script. A hint would be discarded then, so there is no need to search for one. The frame's
 * source must be the one that the two calls above gave last, and its first line, definition and
 * instance must be set.
 */
SWV_API bool swv_walk_is_named(const swv_walk *walk, const swv_vm_frame *frame);

/*
 * Says that the callback will soon recall these objects, each with this detail. It changes no
 * answer. A sample finds little in the processor's caches, and can then fetch their frames and the
 * memory that proves them all at once. A few dozen at a time are best.
 */
SWV_API void swv_walk_foresee(swv_walk *walk, const uintptr_t *objects, size_t count,
                              uint64_t detail);

/* Marks physical frame `index` as SWV_FRAME_VM_INTERNAL. */
SWV_API void swv_walk_fold(swv_walk *walk, int index);

/*
 * In a walk callback: makes physical frame `index` the last, for a reason from enum swv_end. Use
 * SWV_END_ROOT at the base of a coroutine whose stack lies over dead frames. Those further out are
 * gone, with all that any VM has placed there. Returns 0, -EINVAL, or -ENOSYS (the registry is of
 * release 1.0).
 */
SWV_API int swv_walk_end(swv_walk *walk, int index, int reason);

/* Sets SWV_STACK_VM_TRIMMED or SWV_STACK_VM_LOST on the stack. */
SWV_API void swv_walk_mark(swv_walk *walk, uint32_t stack_flags);

/*
 * Says that physical frame `index` is doing an enum swv_activity. The innermost such claim is the
 * stack's, unless a frame known to a VM lies further in: then that frame's kind decides.
 */
SWV_API void swv_walk_set_activity(swv_walk *walk, int index, int activity);

/*
 * In a labels callback: gives the sample one task's labels. The text holds a key and then a value,
 * each with its NUL, for every label, within the limits of swv_label_set; it is read with checks.
 * A key keeps the first value that it gets, so report the innermost task first. The thread's own
 * labels come last. Returns 0, -EINVAL, -EFAULT or -ENOBUFS (SWV_MAX_SAMPLE_LABELS).
 */
SWV_API int swv_walk_labels(swv_walk *walk, const char *text, size_t size);

/*
 * For finding a VM's ranges: the extent of the function that holds address, by its module's
 * unwind data. Returns 0, -EINVAL or -ENOENT. Signal-safe.
 */
SWV_API int swv_function_range(uintptr_t address, uintptr_t *start, size_t *length);

/*
 * The same for that function's cold part: rarely run code that GCC has moved away from the rest.
 * It needs no symbols. -ENOENT also if the function has no such part, or no frame when it goes
 * there.
 */
SWV_API int swv_function_cold_range(uintptr_t address, uintptr_t *start, size_t *length);

SWV_END_DECLS

#endif
