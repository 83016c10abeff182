/* What the sampler of allocations puts in the ring. */
#ifndef SWV_RUNTIME_ALLOC_RECORDS_H
#define SWV_RUNTIME_ALLOC_RECORDS_H

#include <stdatomic.h>
#include <stdint.h>

#define DEFAULT_INTERVAL (2U << 20)
#define LEAST_INTERVAL 64U
#define MOST_INTERVAL (1U << 30)

enum {
    BLOCK_IN_SHUTDOWN = 1 << 0, /* a VM was shutting down */
    BLOCK_COLLECTED = 1 << 1    /* a collector freed it, some time after it had died */
};

/*
 * A RECORD_BLOCK has this after its head. If the block was made, a whole sample's record follows.
 * If nothing follows, the block was freed.
 */
struct swvi_block_event {
    uint64_t serial; /* numbers the sampled blocks of a process, in the order of their making */
    uint64_t flags;  /* BLOCK_* */
    union {
        struct {
            uint64_t size, weight; /* the block's own bytes, and those that it stands for */
            uint64_t allocator;    /* an address in the module of the VM that made it, or 0 */
        };
        uint64_t next_serial; /* as it is freed */
    };
};

enum {
    ALLOC_OWN_MALLOC = 1 << 0,  /* the executable defines malloc, and so calls it directly */
    ALLOC_NO_REDIRECT = 1 << 1, /* the symbols of malloc's library could not be written */
    ALLOC_UNTRACKED = 1 << 2,   /* too many sampled blocks were live at once */
    ALLOC_FREES_LOST = 1 << 3   /* the ring was full */
};

/* Beside the ring. */
struct swvi_alloc_status {
    _Atomic uint64_t first_serial;    /* of this run */
    _Atomic uint64_t lost_bytes;      /* of samples that found no room */
    _Atomic uint64_t uncounted_hosts; /* a bit for each row of the table whose heap is not seen */
    _Atomic uint32_t troubles;        /* ALLOC_* */
};

#endif
