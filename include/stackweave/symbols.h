/* Turning a captured stack into source-level frames. Needs the `stackweave` library. */
#ifndef STACKWEAVE_SYMBOLS_H
#define STACKWEAVE_SYMBOLS_H

#include <stackweave/capture.h>

SWV_BEGIN_DECLS

/* Flags of source-level frames, beside those in unwind.h and capture.h. */
enum {
    SWV_FRAME_TAIL_CALLER = 1 << 16, /* left the stack by a tail call, and is restored */
    SWV_FRAME_TAIL_GAP = 1 << 17,    /* no function: stands for tail callers that are not known */
    SWV_FRAME_NO_SYMBOL = 1 << 18    /* name is made of a module and an offset */
};

typedef struct swv_source_frame {
    const char *name;    /* a demangled symbol, a VM function's name or "lib.so+0x1a2b0"; or NULL */
    const char *vm_name; /* what a VM calls this native function ("string.gsub"), or NULL */
    const char *source;  /* or NULL */
    const swv_module *module; /* or NULL */
    uintptr_t pc;             /* as captured */
    int32_t line, first_line;
    uint32_t flags; /* SWV_FRAME_* */
    uint8_t kind;   /* enum swv_kind */
    uint8_t trust;  /* enum swv_trust */
    uint8_t tier;
    uint8_t reserved[25];
} swv_source_frame;

SWV_END_DECLS

#endif
