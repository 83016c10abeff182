#ifndef SWV_NATIVE_AARCH64_ISA_H
#define SWV_NATIVE_AARCH64_ISA_H

/* Where the kernel's signal frame has its ucontext, from sp at the trampoline: after siginfo. */
#define ISA_SIGNAL_CONTEXT 128

#define ISA_RETURN_SIZE 4

/* How far under its return address a narrow rule can save fp. */
#define ISA_MAX_FP_GAP 8

/* A frame record may lie anywhere in its frame. */
#define ISA_RECORD_GIVES_CFA false

/* Removes a pointer signature. The instruction is xpaclri, which older cores skip. */
static inline uintptr_t swvi_strip_return(uintptr_t address)
{
    register uintptr_t x30 __asm__("x30") = address;
    __asm__("hint #7" : "+r"(x30));
    return x30;
}

/*
 * How far under the CFA a narrow rule has fp and the return address, which lie together: where the
 * CFA's base register points (slot 0), or near the top of the frame.
 */
static inline uintptr_t swvi_narrow_fp_depth(uint64_t rule)
{
    uintptr_t slot = rule >> NARROW_SLOT_SHIFT & 7;
    return slot ? 16 * slot : rule & NARROW_OFFSET;
}

static inline uintptr_t swvi_narrow_ra_depth(uint64_t rule)
{
    return swvi_narrow_fp_depth(rule) - 8;
}

#endif
