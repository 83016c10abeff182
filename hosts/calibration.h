/*
 * Attaching a VM in two steps, with plain data between them. A binary is examined wherever that is
 * safe, which yields a calibration; the program that runs the VM then adopts it, which a signal
 * handler can do.
 */
#ifndef SWV_HOSTS_CALIBRATION_H
#define SWV_HOSTS_CALIBRATION_H

#include <string.h>

#include "hosts/heap.h"

/* Bytes of a module that tell its build from any other: its build ID, or else some of its code. */
struct swvi_fingerprint {
    uint64_t address; /* in the file's terms */
    uint64_t length;
    uint8_t bytes[32];
};

/* False if the module's build ID shows that it is another build. */
static inline bool swvi_fingerprint_fits(const struct swvi_fingerprint *fingerprint,
                                         const swv_module *module)
{
    size_t most = sizeof fingerprint->bytes;
    size_t length = module->build_id_size < most ? module->build_id_size : most;
    return !length || (fingerprint->length == length &&
                       memcmp(fingerprint->bytes, module->build_id, length) == 0);
}

/* All that is needed to attach one build of a VM. It holds no pointer, so it may be copied. */
struct swvi_calibration {
    uint64_t sum;        /* of all that follows, and of our version */
    uint64_t size;       /* of the host's data */
    uint64_t host;       /* its row in the table */
    uint64_t start, end; /* of the module, in the file's terms */
    struct swvi_fingerprint fingerprint;
    struct swvi_heap_facts heap;
    uint64_t data[];
};

/* Its whole size in bytes, which is a multiple of 8. */
static inline size_t swvi_calibration_size(const struct swvi_calibration *calibration)
{
    return sizeof *calibration + (calibration->size + 7) / 8 * 8;
}

/* What became of one VM that was found. Plain data. */
struct swvi_finding {
    /* 0 if it is read, -ENOSYS if we have no host for it, -ENODATA if it is only suspected, for
     * want of symbols; else it was refused. */
    int32_t result;
    uint32_t host; /* its row in the table */
    uint64_t bias; /* of the binary, in the process that examined it */
    char name[SWVI_VM_NAME_BYTES];
    char file[64]; /* the last part of the binary's path; "" for the executable */
    char reason[SWVI_REASON_BYTES];
};

/* Chooses among the hosts. NULL chooses all. */
typedef bool swvi_host_filter(const struct swvi_host *host);

/* calibration is NULL unless the result is 0. The callee may change the finding. */
typedef void swvi_examined_fn(struct swvi_finding *finding,
                              const struct swvi_calibration *calibration,
                              const struct swvi_binary *binary, void *user);

/* The first row of the table whose VM is in the binary, or -1. */
int swvi_recognise(const struct swvi_binary *binary, swvi_host_filter *wanted);

/* After its file has been opened: a stripped binary that exports no VM gets its debug file's
 * symbols. */
void swvi_complete_symbols(struct swvi_binary *binary);

/* Recognises and calibrates each VM in the binary, and passes on what became of it. */
void swvi_examine(const struct swvi_binary *binary, swvi_host_filter *wanted,
                  swvi_examined_fn *each, void *user);

struct swvi_finding swvi_finding_of(uint32_t host, const char *path, int result,
                                    const char *reason);

/* For a finding from another process: makes sure that its texts end and its row exists. */
void swvi_finding_tidy(struct swvi_finding *finding);

uint64_t swvi_calibration_sum(const struct swvi_calibration *calibration);

/*
 * Attaches the VM of a calibration that lies within `size` bytes, given the bias of its module
 * here. It yields frames only while that build is at that address. Returns 0, -EINVAL (it is not a
 * calibration by this version), -EEXIST (already attached), -EAGAIN (try later), -ENOMEM or
 * -ENOSPC. It begins with swvi_release_unloaded. Signal-safe.
 */
int swvi_adopt(const struct swvi_calibration *calibration, size_t size, uintptr_t bias);

/* Whether this copy of the library has adopted a VM in the module. Signal-safe. */
bool swvi_is_adopted(const swv_module *module);

/*
 * Unregisters the VMs whose modules have been unloaded, which frees their places. Returns false if
 * a capture is in the way, and it must be called again. Signal-safe.
 */
bool swvi_release_unloaded(void);

/* How to tell users of an error from swvi_adopt. */
const char *swvi_adopt_failure(int error);

#endif
