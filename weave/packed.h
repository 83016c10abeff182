/*
 * The packed form of a stack, which pack.c writes and unpack.c reads.
 *
 * It is made of numbers, seven bits to a byte with the lowest first, and of texts with their NULs.
 * It begins with PACKED_FORM and the five fields of swv_stack. Each frame is then a mask, and the
 * fields that the mask lists: those that are not as predicted, each XORed with its prediction.
 *
 * The field of a text or a module is a reference. Writer and reader both remember the last
 * PACKED_SLOTS of each, so one that recurs is given by its slot. New ones follow the frame's
 * fields, in the order of those fields.
 */
#ifndef SWV_WEAVE_PACKED_H
#define SWV_WEAVE_PACKED_H

#include "base/util.h"
#include "weave/links.h"

/* Two releases may share a process, so this must change whenever the form does. */
#define PACKED_FORM 0x61

#define PACKED_SLOTS 32

enum {
    REFERENCE_NONE,
    REFERENCE_NEW,
    REFERENCE_SLOT /* the first of PACKED_SLOTS */
};

/*
 * Those that change most often come first, where they keep the mask short. A prediction may use the
 * fields before its own.
 */
enum packed_field {
    FIELD_PC,
    FIELD_FUNCTION_START,
    FIELD_CFA,
    FIELD_SP,
    FIELD_MODULE,
    FIELD_FLAGS,
    FIELD_NAME,
    FIELD_SOURCE,
    FIELD_VM,
    FIELD_LINE,
    FIELD_FIRST_LINE,
    FIELD_DEFINITION,
    FIELD_INSTANCE,
    FIELD_KINDS, /* kind, trust and tier, a byte each */
    FIELD_LINE_END,
    FIELD_EVIDENCE,
    PACKED_FIELDS = FIELD_EVIDENCE + 3
};

_Static_assert(sizeof(swv_frame) == offsetof(swv_frame, evidence) + 3 * sizeof(uint64_t),
               "a new field of swv_frame must be packed, and perhaps compared");

/* The lowest bit of a mask says that the frame is physical. */
#define FIELD_BIT(field) ((uint64_t)2 << (field))

/*
 * The fields of the last frame that was physical, and of the last that was not. A frame is most
 * like the last of its own sort, but for its addresses.
 */
struct packed_history {
    uint64_t last[2][PACKED_FIELDS];
    uint64_t pc, cfa, sp; /* of the frame just before, and the sp that should come next */
};

/* The fields before `field` must already be this frame's, in history->last[is_physical]. */
static ALWAYS_INLINE uint64_t packed_prediction(const struct packed_history *history,
                                                bool is_physical, enum packed_field field)
{
    const uint64_t *own = history->last[is_physical];
    switch (field) {
    case FIELD_PC:
        return history->pc;
    case FIELD_FUNCTION_START:
        return is_physical ? own[FIELD_PC] : 0;
    case FIELD_CFA:
        return history->cfa;
    case FIELD_SP:
        return history->sp;
    default:
        return own[field];
    }
}

/* A VM's frame has the addresses of the physical frame that comes after it. */
static inline void packed_pass_frame(struct packed_history *history, bool is_physical)
{
    const uint64_t *own = history->last[is_physical];
    history->pc = own[FIELD_PC];
    history->cfa = own[FIELD_CFA];
    history->sp = own[is_physical ? FIELD_CFA : FIELD_SP];
}

#endif
