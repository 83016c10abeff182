/* Turning a captured stack into source-level frames. Needs the `stackweave` library. */
#ifndef STACKWEAVE_SYMBOLS_H
#define STACKWEAVE_SYMBOLS_H

#include <stackweave/capture.h>

SWV_BEGIN_DECLS

/* Flags of source-level frames, beside those in unwind.h and capture.h. */
enum {
    SWV_FRAME_RESTORED = 1 << 16,     /* left the stack by a tail call, and is restored */
    SWV_FRAME_TAIL_GAP = 1 << 17,     /* not a function: stands for unknown tail callers */
    SWV_FRAME_NO_SYMBOL = 1 << 18,    /* name is made of an offset or an address */
    SWV_FRAME_NAME_DEFINED = 1 << 19, /* name comes from the function's definition */
    SWV_FRAME_NAMED_LATER = 1 << 20   /* name is of the code that was at pc at a later time */
};

/* The name that a VM gave to a native swv_frame becomes vm_name here, beside its symbol. */
typedef struct swv_source_frame {
    const char *name;    /* a demangled symbol, a VM function's name or "lib.so+0x1a2b0"; or NULL */
    const char *vm_name; /* what a VM calls this native function ("string.gsub"), or NULL */
    const char *source;  /* or NULL */
    const char *vm;      /* as in swv_frame; NULL in frames that the resolver adds */
    const swv_module *module; /* or NULL */
    uintptr_t pc;             /* as captured; 0 in a gap; in a tail caller, just after its jump */
    int32_t line, first_line;
    uint32_t flags; /* SWV_FRAME_* */
    uint8_t kind;   /* enum swv_kind */
    uint8_t trust;  /* enum swv_trust */
    uint8_t tier;
    uint8_t reserved;
    /* As in swv_frame. A native function has a definition too: with the name, it tells it apart. */
    uint64_t definition;
    uint32_t instance;
    int32_t line_end;
} swv_source_frame;

/* Holds open files, and what has been learnt from them. Threads may share one. */
typedef struct swv_resolver swv_resolver;

enum {
    SWV_RESOLVE_NO_INLINED = 1 << 0,    /* leave out inlined native functions */
    SWV_RESOLVE_NO_TAIL_CALLS = 1 << 1, /* leave out tail callers and gaps */
    SWV_RESOLVE_DEBUGINFOD = 1 << 2     /* ask $DEBUGINFOD_URLS for missing debug files */
};

typedef struct swv_resolver_options {
    size_t size;
    uint32_t flags; /* SWV_RESOLVE_* */
    uint32_t reserved;
    const char *const *debug_dirs; /* searched before /usr/lib/debug; ends with NULL; copied */
    /*
     * Called once for each file that is missing, replaced or corrupt. The callback must not use the
     * resolver.
     */
    void (*warn)(const char *message, void *user);
    void *user;
} swv_resolver_options;

/* options may be NULL. Returns 0, -EINVAL, -E2BIG, -EOPNOTSUPP or -ENOMEM. */
SWV_API int swv_resolver_create(const swv_resolver_options *options, swv_resolver **resolver);

/* Frees the resolver and all strings that it gave out. No thread may be using it. NULL is fine. */
SWV_API void swv_resolver_destroy(swv_resolver *resolver);

/*
 * Resolves a stack that this process captured, and stores up to max frames, innermost first.
 * Their strings and modules belong to the resolver, so the capture's buffer may be reused.
 * Returns the number of frames that there are, which may exceed max; or -EINVAL or -ENOMEM.
 */
SWV_API int swv_resolve(swv_resolver *resolver, const swv_stack *stack, swv_source_frame *frames,
                        int max);

/*
 * The same for the pcs of swv_backtrace. They are named by the code that is at each address NOW:
 * "[unknown]" if there is none, "generated@0x..." if it is in no module and has no name, and
 * perhaps wrongly if other code has taken the place of theirs. See swv_stack_from_pcs.
 */
SWV_API int swv_resolve_pcs(swv_resolver *resolver, void *const *pcs, int count,
                            swv_source_frame *frames, int max);

/*
 * Writes a line for each source-level frame, and then why the stack ended if it is incomplete. A
 * NULL resolver makes a temporary one, which reads every file anew. A NULL stack prints the calling
 * thread's stack. Returns 0, -ENOMEM or write's error.
 */
SWV_API int swv_resolve_print(swv_resolver *resolver, const swv_stack *stack, int fd);

SWV_END_DECLS

#endif
