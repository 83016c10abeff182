/*
 * A profile in memory: the tables of a recording, in which items refer to each other by number.
 * Time is counted in periods: a period is the interval between samples that was asked for, and a
 * sample's weight is the number of periods that the sample stands for. In a profile of allocations
 * it is the number of bytes.
 */
#ifndef SWV_PROFILE_MODEL_H
#define SWV_PROFILE_MODEL_H

#include "profile/rows.h"

#include <stackweave/profile.h>
#include <stackweave/symbols.h>

/* In an order in which no table refers to a later one. */
enum table_name {
    STRINGS,
    MODULES,
    FUNCTIONS,
    FRAMES,
    STACKS,
    THREADS,
    LABELS,
    NOTES,
    SAMPLES,
    TABLE_COUNT
};

enum {
    MINOR_VERSION = 1, /* of the format that these tables follow */
    MAX_DEPTH = 32768,
    MAX_STRING = 16384,
    MAX_LABELS = 256, /* of one sample */
    MAX_THREADS = 1 << 24,
    /* Not in files: swvi_profile_finalize gives these to samples by the flags of their stacks. */
    ACTIVITY_UNKNOWN = SWV_ACTIVITY_COMPILER + 1, /* in a VM that was not yet read */
    ACTIVITY_WAITING,
    ACTIVITY_QUEUED,
    ACTIVITY_COUNT
};

/* Whether a thread had a CPU. Only the wall clock samples one that had none. */
enum thread_state {
    STATE_RUNNING,
    STATE_WAITING,
    STATE_QUEUED,
    STATE_COUNT
};

struct module {
    uint32_t path, build_id; /* strings; the ID is in hexadecimal */
    uint64_t start, end, bias;
};

/* The flags that describe a function, not one call of it. */
#define FUNCTION_FLAGS                                                                            \
    (SWV_FRAME_NAME_HINT | SWV_FRAME_NAME_DEFINED | SWV_FRAME_SOURCE_FILE | SWV_FRAME_NO_SYMBOL | \
     SWV_FRAME_TAIL_GAP | SWV_FRAME_GAP)

struct function {
    uint32_t name, source, first_line, module, flags, vm_name;
    uint64_t definition; /* a digest, or 0 */
    uint32_t instance;   /* see recording/instances.h */
    /* Of its source file, if the recorder found that: see source_file.h. The path is a string. */
    uint32_t path, text_crc, is_text_newer;
};

struct frame {
    uint64_t pc;
    uint32_t function, line, flags;
    uint32_t line_end; /* if above `line`, the running line is one of that span */
    uint8_t kind, trust, tier, unused[5];
};

/* A node of the tree of all stacks. A root has no parent and no frame: it is the empty stack. */
struct stack {
    uint32_t parent, frame;
    uint16_t depth;
    uint8_t end, flags; /* these describe the whole stack, so they equal the root's */
};

/*
 * A thread gets a new record whenever it is renamed. After swvi_profile_finalize, all its samples
 * use the record with its last names.
 */
struct thread {
    uint32_t pid, tid, name, process_name;
};

/* A node of a list of labels. `rest` is the next node, or 0. */
struct label {
    uint32_t rest, key, value, length;
};

struct note {
    uint32_t text;
};

struct sample {
    uint64_t time_ns;
    uint32_t stack, labels, weight;
    uint32_t thread : 24, activity : 7;
    uint32_t is_live : 1; /* its block had not been freed by the end */
};

/* The label whose value is the size of a sampled block. */
#define SIZE_LABEL "bytes"

struct run_facts {
    uint32_t command, clock, wall;
    uint32_t filtered; /* some samples were taken out */
    uint64_t period_ns, start_ns, start_unix_ns, duration_ns, lost, unseen_ns;
    uint32_t interval;  /* in bytes, of a profile of allocations; else 0 */
    uint32_t live_only; /* the samples that were not live have been taken out */
};

struct swv_profile {
    struct rows tables[TABLE_COUNT]; /* once finalized, the samples are in order of time */
    struct run_facts run;
    uint8_t minor_version; /* of the file that it was read from; a copy keeps it */
    int error;             /* the first error of any table */
};

#define DEFINE_ACCESSOR(type, table)                                                        \
    static inline const struct type *type##_at(const swv_profile *profile, uint32_t number) \
    {                                                                                       \
        return ROW_AT(&profile->tables[table], struct type, number);                        \
    }
DEFINE_ACCESSOR(module, MODULES)
DEFINE_ACCESSOR(function, FUNCTIONS)
DEFINE_ACCESSOR(frame, FRAMES)
DEFINE_ACCESSOR(stack, STACKS)
DEFINE_ACCESSOR(thread, THREADS)
DEFINE_ACCESSOR(label, LABELS)
DEFINE_ACCESSOR(note, NOTES)
DEFINE_ACCESSOR(sample, SAMPLES)
#undef DEFINE_ACCESSOR

/* One more than the highest number. */
static inline uint32_t count_of(const swv_profile *profile, enum table_name table)
{
    return profile->tables[table].count;
}

static inline const char *string_at(const swv_profile *profile, uint32_t number)
{
    return text_at(&profile->tables[STRINGS], number);
}

static inline uint64_t time_since_start(const swv_profile *profile, const struct sample *sample)
{
    return sample->time_ns > profile->run.start_ns ? sample->time_ns - profile->run.start_ns : 0;
}

static inline enum thread_state state_of(const struct stack *stack)
{
    return stack->flags & SWV_STACK_WAITING  ? STATE_WAITING
           : stack->flags & SWV_STACK_QUEUED ? STATE_QUEUED
                                             : STATE_RUNNING;
}

/* Time off the CPU is known from clocks, even where no stack could be had for it. */
static inline bool is_unseen(const struct stack *stack)
{
    return !stack->depth && state_of(stack) != STATE_RUNNING;
}

/* The wall clock of release 1.0 did not say which samples were of blocked threads. */
static inline bool tells_states(const swv_profile *profile)
{
    return profile->run.wall && profile->minor_version > 0;
}

/* An empty profile, or NULL. */
swv_profile *swvi_profile_create(void);

/*
 * Orders the samples, gives threads and processes their last names, and sets the activities that
 * files do not hold. After it, all samples of a stack have one activity. Returns 0, -ENOMEM or
 * -EFBIG.
 */
int swvi_profile_finalize(swv_profile *profile);

/*
 * Links each thread's samples in order of time. first[thread] is the thread's first sample, and
 * next[sample] is its next one, or 0. The caller frees both arrays, even after -ENOMEM.
 */
int swvi_profile_chain_samples(const swv_profile *profile, uint32_t **first, uint32_t **next);

#endif
