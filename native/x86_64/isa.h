#ifndef SWV_NATIVE_X86_64_ISA_H
#define SWV_NATIVE_X86_64_ISA_H

/* Where the kernel's signal frame has its ucontext, from sp at the trampoline. */
#define ISA_SIGNAL_CONTEXT 0

#define ISA_RETURN_SIZE 1

/* How far under its return address a narrow rule can save fp. */
#define ISA_MAX_FP_GAP 56

/* A frame record lies at the top of its frame, so it gives the CFA. */
#define ISA_RECORD_GIVES_CFA true

static inline uintptr_t swvi_strip_return(uintptr_t address)
{
    return address;
}

/* How far under the CFA a narrow rule has the return address and fp; 0 if fp is unchanged. */
static inline uintptr_t swvi_narrow_ra_depth(uint64_t rule)
{
    (void)rule;
    return 8;
}

static inline uintptr_t swvi_narrow_fp_depth(uint64_t rule)
{
    uintptr_t slot = rule >> NARROW_SLOT_SHIFT & 7;
    return slot ? 8 + 8 * slot : 0;
}

#endif
