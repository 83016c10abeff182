/* Having the kernel copy from a wild address, which cannot fault. Signal-safe. */
#ifndef SWV_BASE_KERNEL_COPY_H
#define SWV_BASE_KERNEL_COPY_H

#include "base/util.h"

/* What one walk has found out; all zero is nothing. */
struct swvi_kernel_copier {
    int tid;       /* the calling thread's */
    bool filtered; /* the thread has a seccomp filter */
};

/* Returns false if any of the memory is unreadable, or the kernel may not be asked. */
bool swvi_kernel_copy(struct swvi_kernel_copier *copier, void *to, uintptr_t from, size_t length);

#endif
