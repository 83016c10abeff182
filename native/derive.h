/*
 * Deriving the rule of a frame that nothing describes, by following its instructions forward to the
 * return. Only x86-64 can, and only once its decoder has been loaded.
 */
#ifndef SWV_NATIVE_DERIVE_H
#define SWV_NATIVE_DERIVE_H

#include "native/call_site.h"

/* What a rule rests on. A later one is better evidence. */
enum swvi_basis {
    BASIS_NONE,
    BASIS_UNREACHABLE, /* there is no rule, and no path from the entry to what was sought */
    BASIS_NEW_RECORD,  /* the code is about to make a frame record, under its return address */
    BASIS_OLD_RECORD,  /* it takes sp from fp, and pops fp */
    BASIS_UNALIGNED,   /* a return that breaks the alignment of calls, as one past abort() would */
    BASIS_ALIGNED, /* a return that keeps it, or a tail call; the CFA must be a multiple of 16 */
    BASIS_ENTRY,   /* a path from the function's entry */
    BASIS_CERTAIN  /* a return with no call on the way to it */
};

#define LISTED_CALLS 8

/* Locations are IS_REG, AT_REG, AT_CFA, SAME or UNDEFINED. */
struct swvi_derived {
    struct swvi_location cfa, return_address, saved[ARCH_CALLEE_SAVED_COUNT];
    int32_t cfa_addend;
    enum swvi_basis basis;
    bool is_risky; /* alignment would not show that one of the path's calls never returns */
    /* The calls on the way to the return, and where the first few return to, counted from pc. */
    uint16_t call_count;
    int32_t calls[LISTED_CALLS];
};

static inline bool swvi_is_at_cfa(struct swvi_location location, int32_t offset)
{
    return location.where == SWVI_AT_CFA && location.offset == offset;
}

/* Whether the frame ends with the saved fp and the return address, as a frame record does. */
static inline bool swvi_saves_record(const struct swvi_derived *rule)
{
    return swvi_is_at_cfa(rule->return_address, -8) &&
           swvi_is_at_cfa(rule->saved[ARCH_CALLEE_SAVED_FP], -16);
}

extern _Atomic bool swvi_decoder_loaded;

#ifdef SWV_WITH_ZYDIS

/* Returns 0, -ENOENT or -EPERM. Not signal-safe. */
int swvi_zydis_load(void);

/* For the cursor's frame, under the conventions SWV_DERIVE_*. False if there is no rule. */
bool swvi_derive(struct swvi_cursor *cursor, uint32_t conventions, struct swvi_derived *derived);

/* The same, for a frame whose function is thought to begin at `entry`. */
bool swvi_derive_from_entry(struct swvi_cursor *cursor, uintptr_t entry,
                            struct swvi_derived *derived);

/* Whether the function that begins at `entry` has a way to return. NO for an unbound import. */
enum swvi_verdict swvi_derive_returns(struct swvi_cursor *cursor, uintptr_t entry);

/*
 * For a function that makes a frame record: the least and the most bytes that can lie between the
 * frame's sp and that record. They are equal unless the function is hard to follow or calls alloca.
 */
bool swvi_derive_frame_size(struct swvi_cursor *cursor, uintptr_t entry, uintptr_t *least,
                            uintptr_t *most);

#else

/* NOLINTBEGIN(readability-non-const-parameter): as the function above */
static inline bool swvi_derive_frame_size(struct swvi_cursor *cursor, uintptr_t entry,
                                          uintptr_t *least, uintptr_t *most)
{
    (void)cursor, (void)entry, (void)least, (void)most;
    return false;
}
/* NOLINTEND(readability-non-const-parameter) */

static inline enum swvi_verdict swvi_derive_returns(struct swvi_cursor *cursor, uintptr_t entry)
{
    (void)cursor, (void)entry;
    return MAYBE;
}

static inline bool swvi_derive_from_entry(struct swvi_cursor *cursor, uintptr_t entry,
                                          struct swvi_derived *derived)
{
    (void)cursor, (void)entry, (void)derived;
    return false;
}

static inline bool swvi_derive(struct swvi_cursor *cursor, uint32_t conventions,
                               struct swvi_derived *derived)
{
    (void)cursor, (void)conventions, (void)derived;
    return false;
}

#endif

#endif
