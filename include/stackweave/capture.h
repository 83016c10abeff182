/*
 * The woven stack, in which native, interpreted and JIT frames stand in their true order. One call
 * captures it into the caller's buffer, and an iterator reads it.
 */
#ifndef STACKWEAVE_CAPTURE_H
#define STACKWEAVE_CAPTURE_H

#include <stackweave/unwind.h>

SWV_BEGIN_DECLS

enum swv_kind {
    SWV_KIND_NATIVE = 0, /* compiled ahead of time, or a VM's built-in function */
    SWV_KIND_INTERPRETED,
    SWV_KIND_JIT
};

/* Flags of woven frames, beside those in unwind.h. */
enum {
    SWV_FRAME_PHYSICAL = 1 << 4,     /* has a native frame of its own, at pc and cfa */
    SWV_FRAME_INLINED = 1 << 5,      /* compiled into a frame further out */
    SWV_FRAME_UNPLACED = 1 << 6,     /* in order within its VM, but not among physical frames */
    SWV_FRAME_APPROXIMATE = 1 << 7,  /* the VM knows this function or line only roughly */
    SWV_FRAME_TAIL_CALLED = 1 << 8,  /* took the place of callers that the VM no longer knows */
    SWV_FRAME_VM_INTERNAL = 1 << 9,  /* the VM's call plumbing, which profiles fold away */
    SWV_FRAME_NAME_HINT = 1 << 10,   /* identified by source and first_line; name may vary */
    SWV_FRAME_SOURCE_FILE = 1 << 11, /* source is the path of a file that the VM loaded */
    SWV_FRAME_GAP = 1 << 12          /* no function: stands for native frames that were not found */
};

/* An ELF object as it was loaded when the stack was captured. */
typedef struct swv_module {
    uint64_t id;          /* equal only for the same file at the same address; never 0 */
    uintptr_t start, end; /* what it occupies in memory */
    uintptr_t bias;       /* an address in memory, less the same address in the file */
    const char *path;     /* as the loader has it, so it may be relative; never NULL */
    const uint8_t *build_id;
    size_t build_id_size; /* 0 if it has none */
} swv_module;

/*
 * What a VM's function shows of the text that it was compiled from, as a set of bits. The resolver
 * takes a name from a script only where the text accounts for these. Their meaning is private to
 * the code that knows that VM's language, and may change between releases. All 0 if there is none.
 */
typedef struct swv_evidence {
    uint64_t bits[3];
} swv_evidence;

/* One frame. It belongs to the capture, and later versions may add fields at the end. */
typedef struct swv_frame {
    /* These belong to the physical frame that this frame is, or runs in; 0 if there is none. */
    uintptr_t pc, sp, cfa;
    uintptr_t function_start; /* of native or registered code; 0 if unknown */
    const swv_module *module; /* that holds a native frame's code, or NULL */
    const char *name;         /* as a VM or a registration knows it, or NULL */
    const char *source;       /* or NULL */
    const char *vm;           /* the name of the VM that reported or named it, or NULL */
    int32_t line;             /* the line that is running; 0 if unknown */
    int32_t first_line;       /* where the function is defined */
    uint32_t flags;           /* SWV_FRAME_* */
    uint8_t kind;             /* enum swv_kind */
    uint8_t trust;            /* enum swv_trust */
    uint8_t tier;             /* the host's own number for JIT code */
    uint8_t reserved;
    /* These are as the VM gave them in swv_vm_frame. */
    uint64_t definition;
    uint32_t instance;
    int32_t line_end;
    swv_evidence evidence;
} swv_frame;

/* What the thread was doing. */
enum swv_activity {
    SWV_ACTIVITY_NATIVE = 0,
    SWV_ACTIVITY_INTERPRETER,
    SWV_ACTIVITY_JIT,
    SWV_ACTIVITY_GC,
    SWV_ACTIVITY_COMPILER
};

enum {
    SWV_STACK_VM_TRIMMED = 1 << 0, /* a VM was between frames, and its innermost are left out */
    SWV_STACK_VM_LOST = 1 << 1,    /* a VM's records could not be read: any frames may be missing */
    SWV_STACK_UNPLACED = 1 << 2,   /* it holds SWV_FRAME_UNPLACED frames, after all others */
    SWV_STACK_SCANNED = 1 << 3,    /* it holds SWV_FRAME_SCANNED frames */
    SWV_STACK_VM_UNREAD = 1 << 4,  /* in recordings: it ran in a VM that was not yet attached */
    SWV_STACK_GAP = 1 << 5,        /* it holds an SWV_FRAME_GAP, whatever its end */
    SWV_STACK_WAITING = 1 << 6,    /* the thread was blocked; with no frames if they were not had */
    SWV_STACK_QUEUED = 1 << 7      /* in samples: the thread was ready to run, but had no CPU */
};

/* A captured stack. It lives in the buffer, and later versions may add fields at the end. */
typedef struct swv_stack {
    uint32_t frame_count;
    uint32_t skipped; /* inner frames passed over by SWV_CAPTURE_OUTERMOST */
    uint32_t flags;   /* SWV_STACK_* */
    uint8_t end;      /* enum swv_end */
    uint8_t activity; /* enum swv_activity */
} swv_stack;

enum swv_unwinder {
    SWV_UNWINDER_BUILTIN = 0,
    SWV_UNWINDER_LIBUNWIND, /* takes the loader's lock, so it can deadlock in a handler */
    SWV_UNWINDER_BACKTRACE  /* glibc's: can deadlock too; no CFAs, so VM frames are unplaced */
};

/*
 * Loads an unwinder other than the built-in one, without exposing its symbols to the host.
 * Returns 0, -EINVAL, -ENOENT (not installed) or -ENOSYS (this build was made without it).
 */
SWV_API int swv_unwinder_load(int unwinder);

enum {
    SWV_CAPTURE_NATIVE_ONLY = 1 << 0, /* physical frames alone: no walk callback is called */
    SWV_CAPTURE_VM_ONLY = 1 << 1,     /* only frames that a VM or a registration knows */
    SWV_CAPTURE_UNCACHED = 1 << 2,    /* read every rule, and describe every VM frame, anew */
    SWV_CAPTURE_OUTERMOST = 1 << 3,   /* with NATIVE_ONLY: keep the outer end of a deep stack */
    SWV_CAPTURE_OWN_WALK = 1 << 4,    /* the options' walk takes the place of the registered VMs' */
    /*
     * The context is of a stack that is not running. That goes without saying unless the kernel
     * made it, as for a fiber that a signal handler has switched away from.
     */
    SWV_CAPTURE_SUSPENDED = 1 << 5,
    /*
     * A coroutine with no native stack, so no context. The stack is the options' coroutine, or what
     * their walk emits at SWV_WALK_UNPLACED, and counts as placed and whole. It must not change
     * meanwhile. The capture gives -ENOENT if no VM knows that coroutine, and -EBUSY if it is
     * running or resuming another.
     */
    SWV_CAPTURE_STACKLESS = 1 << 6
};

typedef struct swv_walk swv_walk;

/*
 * Reports a VM's frames: see vm.h. A negative result marks the stack SWV_STACK_VM_LOST, unless it
 * passes on swv_walk_emit's -ENOBUFS.
 */
typedef int swv_walk_fn(swv_walk *walk, void *user);

/*
 * Vouches for memory, such as the heap of a VM whose allocator is yours. True promises that these
 * bytes stay readable until the capture returns; they need not be in use. They are then read with
 * no system call and no fault handler, as are the code and constants of modules loaded at start-up.
 * All else keeps its checks. `from` may be garbage, but from + length does not wrap.
 *
 * It is called inside the capture, for the reads of every VM, so it must be quick and keep errno.
 * To save calls it is also asked about long spans that join several reads: false is always safe.
 * A VM's own callback can call swv_walk_vouch (vm.h) instead.
 */
typedef bool swv_readable_fn(uintptr_t from, size_t length, void *user);

typedef struct swv_capture_options {
    size_t size;
    uint32_t flags;    /* SWV_CAPTURE_* */
    uint32_t unwinder; /* enum swv_unwinder */
    uint32_t max_scan; /* frames that may be found by scanning the stack; none by default */
    uint32_t reserved;
    swv_walk_fn *walk; /* called for this capture only, after the registered VMs' */
    void *user;        /* for both callbacks */
    swv_readable_fn *readable;
    /* With SWV_CAPTURE_STACKLESS, in place of a walk: a registered VM's, such as a lua_State. */
    const void *coroutine;
} swv_capture_options;

/*
 * A buffer with room for about this many physical frames, and as many VM frames with ordinary
 * names. The formula is fixed, so a later version with larger frames may fit somewhat fewer.
 */
#define SWV_CAPTURE_BYTES(frames) (1024 + 384 * (size_t)(frames))

/*
 * Captures the calling thread's stack, or a suspended one. ucontext is as for swv_unwind; options
 * may be NULL. The buffer needs no alignment. *stack and all that it leads to live in the buffer,
 * names included, so they outlast the code that they describe; the buffer must not move meanwhile.
 * A stack that does not fit keeps its innermost frames and ends with SWV_END_DEPTH.
 *
 * Of a suspended stack, a registered VM shows only the frames that it can place there. Any others
 * may be the running stack's, so they are left out, and the stack is marked SWV_STACK_VM_LOST.
 *
 * Returns the number of frames, -EINVAL (also for flags that contradict each other or the other
 * arguments, and OUTERMOST without NATIVE_ONLY or with SWV_UNWINDER_BACKTRACE), -ENOBUFS (less than
 * SWV_CAPTURE_BYTES(1)) or -ENOSYS (the unwinder is not loaded). Signal-safe with the built-in
 * unwinder, and then it uses under 5 KiB of stack, Lua's callbacks included.
 */
SWV_API int swv_capture(const void *ucontext, const swv_capture_options *options, void *buffer,
                        size_t buffer_size, const swv_stack **stack);

/* The innermost frame if frame is NULL, else the next one out; NULL at the end. Signal-safe. */
SWV_API const swv_frame *swv_stack_next(const swv_stack *stack, const swv_frame *frame);

/*
 * Writes one line a frame, and why the stack ended if it is not whole. Native frames show as
 * module and offset: symbols.h has a printer that names them. Returns 0, -EINVAL or write's
 * error. Signal-safe.
 */
SWV_API int swv_stack_print(const swv_stack *stack, int fd);

/* Keeping stacks. */

/*
 * Whether two stacks of one process, or of its forks, show the same calls. These count:
 *   - of the stack: end, flags, skipped, and its frames in order;
 *   - of each frame: kind, tier, flags, the module's id, the text of name, source and vm, line,
 *     line_end, first_line and definition; and pc if it is physical, else function_start.
 * Nothing else does: not the buffer, the thread, sp or cfa, nor trust, activity, instance or
 * evidence. So two calls on one line of native code differ, and two loads of one script do not.
 * NULL equals only NULL. Signal-safe.
 */
SWV_API bool swv_stack_equal(const swv_stack *a, const swv_stack *b);

/*
 * A hash of all that swv_stack_equal compares, with every bit well mixed; 0 only for NULL. It may
 * differ between runs and releases, and is not made to withstand an attacker. Signal-safe.
 */
SWV_API uint64_t swv_stack_hash(const swv_stack *stack);

/*
 * Writes a compact copy of the whole stack, with its names and its modules' identities. The copy
 * holds no pointer and needs no alignment, so it may be moved at will. Equal stacks need not give
 * equal bytes. It is no file format: use it in this process or its forks.
 *
 * Returns the copy's size; if size is 0, it only measures. Errors are -EINVAL, -ENOBUFS (size is
 * too small) and -EOVERFLOW (2 GiB). Signal-safe.
 */
SWV_API int swv_stack_pack(const swv_stack *stack, void *packed, size_t size);

/*
 * Rebuilds the stack that was packed, with every field as it was, even if its code has gone since.
 * *stack lives in the buffer as a captured one does, and does not point into `packed`.
 * packed_size may exceed the copy's size. The resolver names a library that has gone from its own
 * file or not at all, but with no build ID it knows that file only by its path and program headers.
 *
 * Returns the buffer_size that it needs; if that is given as 0, it only measures, and stack may be
 * NULL. Errors are as above, and -EBADMSG (not a whole copy in this release's form). Signal-safe.
 */
SWV_API int swv_stack_unpack(const void *packed, size_t packed_size, void *buffer,
                             size_t buffer_size, const swv_stack **stack);

/*
 * Makes a stack of the pcs of one swv_backtrace, or of any unbroken run of them. It has modules,
 * signal frames, and the names and inlined calls of registered code. It has no frame of a VM, no sp
 * or cfa, and ends with SWV_END_UNKNOWN, so it does not equal a captured one.
 *
 * A pc does not say whose it was, so it is taken for the code that is there NOW. If that code has
 * gone, the frame has no module and no name. If other code has taken its place, the frame may be
 * given that code's name. So call this before you unload or unregister, or capture and pack
 * instead.
 *
 * Returns as swv_stack_unpack does. Takes the loader's lock, so it is not signal-safe.
 */
SWV_API int swv_stack_from_pcs(void *const *pcs, int count, void *buffer, size_t buffer_size,
                               const swv_stack **stack);

SWV_END_DECLS

#endif
