/* Reading a file of /proc as a stream, on a thread that may have its own descriptor table. */
#ifndef SWV_BASE_PROC_OPEN_H
#define SWV_BASE_PROC_OPEN_H

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

static inline ssize_t swvi_proc_read(void *fd, char *bytes, size_t size)
{
    return read((int)(intptr_t)fd, bytes, size);
}

static inline int swvi_proc_close(void *fd)
{
    return close((int)(intptr_t)fd);
}

/*
 * As fopen, for reading, but the stream cannot seek. Any thread that calls exit seeks back in every
 * half-read stream, and in that thread the descriptor's number may stand for a file of the host's.
 */
static inline FILE *swvi_proc_open(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    FILE *file =
        fopencookie((void *)(intptr_t)fd, "r",
                    (cookie_io_functions_t){.read = swvi_proc_read, .close = swvi_proc_close});
    if (!file)
        close(fd);
    return file;
}

#endif
