/* A walk in progress: the registers of one frame, and the step to its caller. Signal-safe. */
#ifndef SWV_NATIVE_CURSOR_H
#define SWV_NATIVE_CURSOR_H

#include "base/memory.h"
#include "jitreg/lookup.h"
#include "native/cache.h"
#include "native/calls.h"
#include "native/isa.h"
#include "native/module.h"
#include "native/sleeper.h"

/*
 * A walk changes stacks at each handler on an alternate stack, and at each trampoline that switches
 * stacks.
 */
#define MAX_STACK_SWITCHES 16

/* In code that nothing describes, a CFA that is further than this from sp is on another stack. */
#define MAX_GUESSED_FRAME ((uintptr_t)64 << 20)

#define REG_BIT(reg) ((uint32_t)1 << (reg))

struct swvi_regs {
    uintptr_t pc;
    uint32_t known; /* a REG_BIT for each entry of `value` that is valid */
    uintptr_t value[ARCH_REG_COUNT];
};

/* A row that also holds for a run of callers: see swv_walk_repeat. */
struct swvi_repeat {
    uintptr_t start, length;
    struct swvi_packed_rule rule; /* a plain one */
    uint32_t lost;                /* a REG_BIT for each register that the row loses */
    int index;                    /* of the frame at which the run begins; -1 for none */
};

struct swvi_cursor;

/* Another unwinder's step through code that has unwind data. Returns an enum swv_end. */
typedef int swvi_other_unwinder(const struct swvi_cursor *cursor, struct swvi_regs *caller);

struct swvi_cursor {
    struct swvi_regs regs;
    int index;
    int rough_index; /* of a frame whose true sp may be higher than the one here; 0 for none */
    uint32_t flags;  /* SWV_FRAME_* */
    uint8_t trust;
    uint8_t empty_frames; /* derived ones, whose CFA is their sp */
    bool partial;         /* the fast loop has dropped all registers but pc, sp and fp */
    bool uncached;        /* SWV_CAPTURE_UNCACHED */
    bool wide;            /* the walk is for the weaver, which uses the wide cache alone */
    bool reading;         /* the walk is inside the registry's guard, by `read` */
    bool answered;        /* a layout callback has given a rule */
    unsigned scans_left;
    swvi_other_unwinder *other_unwinder;
    const ucontext_t *interrupted;      /* of the nearest interrupted frame, this one included */
    const struct swvi_sleeper *sleeper; /* NULL if the stack is the calling thread's */

    uint64_t base_salt;               /* for permanent modules */
    uint64_t salt;                    /* for the module of the last frame */
    const struct swvi_module *module; /* the last that was looked up, or NULL */
    uintptr_t moduleless;             /* the last address, if that was in none; else 0 */
    struct swvi_module scratch;
    struct swvi_read read;
    struct swvi_repeat *repeat; /* NULL unless the weaver can make use of one */

    /* The stretches of stack already walked, which no frame may come back to. */
    unsigned switches;
    uintptr_t stretch_start;
    struct __attribute__((packed)) {
        uintptr_t low;
        uint32_t size; /* a longer stretch is known by its start */
    } walked[MAX_STACK_SWITCHES];

    struct swvi_memory memory;
};

/* What a step learnt of the frame that it left. */
struct swvi_step {
    uintptr_t cfa, function_start; /* 0 if unknown */
    uintptr_t original_pc;         /* to report in place of its pc, or 0 */
    const swv_code *code;          /* its registration, valid until swvi_cursor_end */
    uint32_t flags;
};

/*
 * A step returns SWV_END_NONE if it moved to the caller, another enum swv_end if this frame is the
 * last, or one of these.
 */
enum {
    STEP_FALSE_FRAME = -1, /* this frame came from a bad return address, so drop it */
    STEP_RETRY = -2        /* a register is needed that the fast loop dropped: walk again */
};

/* For swv_counters_get. The weaver counts the second. */
extern _Atomic uint64_t swvi_cache_misses, swvi_frames_remembered;

/* What callbacks are given. */
struct swv_walk {
    struct swvi_cursor *cursor;
    const swv_vm *vm;       /* whose callback it is, or NULL */
    const swv_frame *frame; /* in a layout callback: the cursor's frame */
    uintptr_t original_pc;  /* in a layout callback: what it gave to swv_walk_original_pc */
    struct weave *weave;    /* in a walk callback */
    uint64_t scope;         /* in a walk callback, whose memos it sees (weave/recall.h); else 0 */
    bool loads;             /* swvi_recovering_copy may read familiar pages for it */
    bool noting;            /* its reads are being noted for a memo */
};

void swvi_cursor_begin(struct swvi_cursor *cursor, const ucontext_t *context,
                       const struct swvi_caller *caller);

/* Begins with the sleeper's context, or else with its sp and pc and no other register. */
void swvi_cursor_begin_sleeper(struct swvi_cursor *cursor, const struct swvi_sleeper *sleeper);

/* Enters the registry's guard, if this walk has not yet. */
void swvi_cursor_enter_guard(struct swvi_cursor *cursor);

static inline void swvi_cursor_end(struct swvi_cursor *cursor)
{
    if (cursor->reading)
        swvi_read_end(&cursor->read);
}

/*
 * Finds the bounds of the stack that holds the frame's sp, as far as they are known, so that reads
 * within them need no system call. in_use says that sp is surely on a stack of this thread's, and
 * is not garbage that a wrong rule gave.
 */
void swvi_cursor_find_stack(struct swvi_cursor *cursor, bool in_use);

/* The module that holds address, or NULL. Sets the cursor's salt to the module's. */
const struct swvi_module *swvi_cursor_module(struct swvi_cursor *cursor, uintptr_t address);

/* Moves to the caller, unless the result is other than SWV_END_NONE. */
int swvi_cursor_step(struct swvi_cursor *cursor, struct swvi_step *step);

/*
 * The address by which a frame is looked up. A return address may be just past the end of the
 * calling function, so the byte before it is used.
 */
static inline uintptr_t swvi_lookup_address(uintptr_t pc, uint32_t flags)
{
    return pc - !(flags & SWV_FRAME_EXACT_PC);
}

/* The salt of a module that can be unloaded. An id of 0 gives that of permanent modules. */
static inline uint64_t swvi_cursor_salt(const struct swvi_cursor *cursor, uint64_t module_id)
{
    return cursor->base_salt ^ module_id >> (64 - KEY_BITS);
}

/* The frame's cache key, before the salt is applied. */
static inline uint64_t swvi_cursor_key(const struct swvi_cursor *cursor)
{
    return cursor->regs.pc ^ (cursor->flags & SWV_FRAME_INTERRUPTED ? KEY_EXACT : 0);
}

static inline bool swvi_regs_get(const struct swvi_regs *regs, unsigned reg, uintptr_t *value)
{
    if (reg >= ARCH_REG_COUNT || !(regs->known & REG_BIT(reg)))
        return false;
    *value = regs->value[reg];
    return true;
}

static inline void swvi_regs_set(struct swvi_regs *regs, unsigned reg, uintptr_t value)
{
    regs->value[reg] = value;
    regs->known |= REG_BIT(reg);
}

#endif
