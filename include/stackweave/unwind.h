/*
 * The native walk: the pc and CFA of every physical frame of the calling thread. A physical frame
 * is one on the machine's stack, unlike an inlined call or an interpreted function. Its CFA
 * (canonical frame address) is the stack pointer as it was before the call that made the frame.
 */
#ifndef STACKWEAVE_UNWIND_H
#define STACKWEAVE_UNWIND_H

#include <stackweave/common.h>

SWV_BEGIN_DECLS

/* How a frame was found. */
enum swv_trust {
    SWV_TRUST_CONTEXT = 1,   /* the registers that the walk began with, or a signal frame's */
    SWV_TRUST_UNWIND_DATA,   /* the unwind data of its callee's module */
    SWV_TRUST_REGISTERED,    /* a layout that the host gave for its callee */
    SWV_TRUST_CALL_SITE,     /* the top of the stack, after a call that can lead here */
    SWV_TRUST_FRAME_POINTER, /* a frame record that passed the same check */
    SWV_TRUST_SCAN,          /* a search of the stack: it may be a dead frame */
    SWV_TRUST_VM,            /* a VM's own records */
    SWV_TRUST_DERIVED        /* its callee's instructions, followed forward to their return */
};

/* Why a walk ended. Only SWV_END_ROOT means that no outer frame is missing. */
enum swv_end {
    SWV_END_NONE = 0,        /* this is not the last frame */
    SWV_END_ROOT,            /* the first frame of the thread or fiber */
    SWV_END_DEPTH,           /* no room for more frames; the innermost are kept */
    SWV_END_NO_UNWIND_DATA,  /* nothing describes the last frame, and nothing proves its caller */
    SWV_END_BAD_UNWIND_DATA, /* its description is corrupt, or needs a register that is lost */
    SWV_END_UNREADABLE,      /* its description points to memory that cannot be read */
    SWV_END_BAD_RETURN,      /* its return address does not follow a call */
    SWV_END_CYCLE,           /* its caller would be a frame already seen */
    SWV_END_SWITCHING,       /* it is switching stacks: longjmp, swapcontext, a C++ throw */
    SWV_END_UNKNOWN          /* the chosen unwinder stopped and does not say why */
};

/* Flags of physical frames. capture.h continues the list. */
enum {
    SWV_FRAME_EXACT_PC = 1 << 0,    /* look pc up as it is; otherwise look up pc - 1 */
    SWV_FRAME_INTERRUPTED = 1 << 1, /* stopped by a signal, not by a call that it made */
    SWV_FRAME_SIGNAL = 1 << 2,      /* the trampoline to which a signal handler returns */
    SWV_FRAME_SCANNED = 1 << 3      /* found by scanning, or lies beyond a frame that was */
};

typedef struct swv_native_frame {
    uintptr_t pc;   /* the true return address, or the interrupted instruction */
    uintptr_t cfa;  /* this frame's own, as DWARF defines it; 0 if a last frame's is unknown */
    uint32_t flags; /* SWV_FRAME_* */
    uint8_t trust;  /* enum swv_trust */
    uint8_t end;    /* enum swv_end: set in the last frame only */
    uint8_t reserved[10];
} swv_native_frame;

/*
 * Learns the calling thread's stack bounds, so that not even its first walk makes a system call.
 * Optional, and there is nothing to undo. Returns 0, or pthread_getattr_np's error.
 */
SWV_API int swv_thread_attach(void);

/*
 * Indexes the unwind data that a handler cannot find by itself: .debug_frame, and an .eh_frame that
 * has no search table. Loading this library does so for the modules of that moment. Call it after
 * dlopen for new ones, and after dlclose to free the memory. It is cheap if nothing has changed. It
 * reads the modules' files, so it is not signal-safe. Returns 0 or -ENOMEM.
 */
SWV_API int swv_modules_index(void);

/*
 * Declares a fiber's or an alternate stack by its lowest address, so that walks on it make no
 * system call. The memory must stay readable until it is unregistered. Returns 0, -EINVAL (empty),
 * -EEXIST (overlaps a registered stack), -ENOMEM, or -EDEADLK (called from a callback).
 */
SWV_API int swv_fiber_register(const void *start, size_t length);

/* Returns 0, -ENOENT, or -EDEADLK. */
SWV_API int swv_fiber_unregister(const void *start);

/*
 * Loads the instruction decoder, Zydis, so that from now on walks derive rules for code that
 * nothing describes. Starting a sampler or installing the crash handler does this too. Not
 * signal-safe. Returns 0, -ENOENT (it is not installed, or the program exports another copy),
 * -EPERM (the program has installed a seccomp filter), or -ENOSYS (this build has no use for it).
 */
SWV_API int swv_decoder_load(void);

/*
 * As backtrace(3): stores up to max return addresses, of which pcs[0] is in the caller.
 * Returns the count, or -EINVAL if max is negative, or positive with no array. Signal-safe.
 */
SWV_API int swv_backtrace(void **pcs, int max);

/*
 * Stores up to max frames, innermost first; the last says why the walk ended. ucontext is a
 * handler's third argument, a context saved by getcontext or swapcontext whose stack is not
 * running, or NULL to begin with the caller. Returns the count, or -EINVAL as above. Signal-safe.
 */
SWV_API int swv_unwind(const void *ucontext, swv_native_frame *frames, int max);

/* A few words for an enum swv_end or an enum swv_trust; static storage. Signal-safe. */
SWV_API const char *swv_end_name(int end);
SWV_API const char *swv_trust_name(int trust);

/* Counts for the whole process since it began. They only grow. */
typedef struct swv_counters {
    size_t size;
    uint64_t cache_misses;      /* rules that had to be read from unwind data, or derived */
    uint64_t system_calls;      /* made by walks and checked reads */
    uint64_t frames_remembered; /* by swv_walk_remember: each had to be worked out */
} swv_counters;

/* Fills the fields that counters->size covers. Returns 0 or -EINVAL. Signal-safe. */
SWV_API int swv_counters_get(swv_counters *counters);

SWV_END_DECLS

#endif
