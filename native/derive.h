/*
 * Deriving the rule of a frame that nothing describes, by following its instructions forward to the
 * return. Only x86-64 can, and only once its decoder has been loaded.
 */
#ifndef SWV_NATIVE_DERIVE_H
#define SWV_NATIVE_DERIVE_H

#include "native/cursor.h"

/* What a rule rests on. A later one is better evidence. */
enum swvi_basis {
    BASIS_NONE,
    BASIS_NEW_RECORD, /* the code is about to make a frame record, under its return address */
    BASIS_OLD_RECORD, /* it takes sp from fp, and pops fp */
    BASIS_UNALIGNED,  /* a return that breaks the alignment of calls, as one past abort() would */
    BASIS_ALIGNED,    /* a return that keeps it, or a tail call; the CFA must be a multiple of 16 */
    BASIS_CERTAIN     /* a return with no call on the way to it */
};

/* Locations are IS_REG, AT_REG, AT_CFA, SAME or UNDEFINED. */
struct swvi_derived {
    struct swvi_location cfa, return_address, saved[ARCH_CALLEE_SAVED_COUNT];
    int32_t cfa_addend;
    enum swvi_basis basis;
};

extern _Atomic bool swvi_decoder_loaded;

#ifdef SWV_WITH_ZYDIS

/* Returns 0 or -ENOENT. Not signal-safe. */
int swvi_zydis_load(void);

/* For the cursor's frame, under the conventions SWV_DERIVE_*. False if there is no rule. */
bool swvi_derive(struct swvi_cursor *cursor, uint32_t conventions, struct swvi_derived *derived);

#else

static inline bool swvi_derive(struct swvi_cursor *cursor, uint32_t conventions,
                               struct swvi_derived *derived)
{
    (void)cursor, (void)conventions, (void)derived;
    return false;
}

#endif

#endif
