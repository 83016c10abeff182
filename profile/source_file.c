#include "profile/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include <stackweave/capture.h>

enum {
    MAX_SOURCE_BYTES = 64 << 20
};

bool swvi_may_be_path(const char *source, uint32_t flags, bool is_script)
{
    return *source && (!is_script || flags & SWV_FRAME_SOURCE_FILE || *source == '/');
}

static char *read_whole(int fd, size_t size)
{
    char *text = calloc(1, size + 1);
    for (size_t done = 0; text && done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, text + done, size - done));
        if (count <= 0) {
            errno = count ? errno : EIO;
            free(text);
            return NULL;
        }
        done += (size_t)count;
    }
    return text;
}

char *swvi_source_file_read(const char *path, struct stat *status)
{
    /* Merely opening a device or a pipe may have effects. */
    if (stat(path, status) < 0)
        return NULL;
    if (!S_ISREG(status->st_mode) || status->st_size > MAX_SOURCE_BYTES) {
        errno = S_ISREG(status->st_mode) ? EFBIG : ESPIPE;
        return NULL;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    char *text = read_whole(fd, (size_t)status->st_size);
    int cause = errno;
    close(fd);
    errno = cause;
    return text;
}

uint32_t swvi_source_file_crc(const char *text, const struct stat *status)
{
    return (uint32_t)crc32(0, (const Bytef *)text, (uInt)status->st_size);
}
