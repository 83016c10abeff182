/* Listing the loaded objects from a thread that the host does not know of. */
#ifndef SWV_BASE_EACH_MODULE_H
#define SWV_BASE_EACH_MODULE_H

#include <link.h>

/*
 * As dl_iterate_phdr, but a fork waits until it is over. The C library leaves that function's lock
 * held in the child, whose next dlopen would then hang.
 */
int swvi_each_module(int (*each)(struct dl_phdr_info *info, size_t size, void *user), void *user);

#endif
