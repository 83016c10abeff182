#include "runtime/crash/output.h"

#include <errno.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/stat.h>

#include "runtime/crash/server.h"
#include "runtime/signals/system.h"

/* It goes by the device's number, since a seccomp filter need not allow the ioctl of isatty. */
bool swvi_output_is_terminal(const struct swvi_output *output)
{
    struct stat file = {0};
    if (SYSTEM(fstat, output->fd, &file) < 0 || !S_ISCHR(file.st_mode))
        return false;
    unsigned major = (file.st_rdev >> 8) & 0xfff;
    return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
           major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

static bool await_room(struct swvi_output *output)
{
    struct pollfd wanted = {.fd = output->fd, .events = POLLOUT};
    struct timespec left = swvi_from_ns(output->patience_ms * NS_PER_MS);
    long ready = SYSTEM(ppoll, &wanted, 1, &left);
    output->patience_ms = (swvi_to_ns(left) + NS_PER_MS - 1) / NS_PER_MS;
    return ready != 0;
}

/* The host must not get a SIGPIPE or SIGXFSZ for our write. */
static void discard_signal(int number)
{
    uint64_t set = SIGNAL_BIT(number);
    SYSTEM(rt_sigtimedwait, &set, NULL, &(struct timespec){0}, sizeof set);
}

/* A pipe that polls as writable has room for PIPE_BUF bytes, and a longer write could block. */
static void write_bytes(struct swvi_output *output, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size && !output->error;) {
        size_t part = size - done < PIPE_BUF ? size - done : PIPE_BUF;
        long written =
            await_room(output) ? SYSTEM(write, output->fd, bytes + done, part) : -ETIMEDOUT;
        if (written == -EAGAIN && output->patience_ms)
            output->patience_ms--;
        else if (written > 0)
            done += (size_t)written;
        else
            output->error = written ? (int)written : -EIO;
        if (written == -EPIPE || written == -EFBIG)
            discard_signal(written == -EPIPE ? SIGPIPE : SIGXFSZ);
    }
}

void swvi_output_bytes(struct swvi_output *output, const char *bytes, size_t size)
{
    if (output->fd != FD_OF_SERVER)
        write_bytes(output, bytes, size);
    else if (!output->error)
        output->error = swvi_server_append(bytes, size, output->patience_ms);
}

void swvi_output_line(struct swvi_output *output, struct swvi_line *line)
{
    swvi_line_end(line);
    swvi_output_bytes(output, line->text, line->length);
    line->length = 0;
    line->text[0] = '\0';
}
