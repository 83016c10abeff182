/* The only thread of the process waits, so it is the one that must be stopped. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/cli/attach/host.h"

#define WAIT_MS 3000

/* More than a pipe holds. */
static char bytes[1 << 20];

static void ignore(int number)
{
    (void)number;
}

/* The signal comes at once, and only the wait's own mask holds it back. */
static bool waits_masked(const struct timespec *length)
{
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGALRM);
    signal(SIGALRM, ignore);
    ualarm(500000, 0);
    return ppoll(NULL, 0, length, &held) == 0;
}

static KEPT_FRAME bool waits_in(const char *kind)
{
    struct timespec length = {.tv_sec = WAIT_MS / 1000};
    sigset_t none;
    sigemptyset(&none);
    if (strcmp(kind, "nanosleep") == 0)
        return nanosleep(&length, NULL) == 0;
    if (strcmp(kind, "poll") == 0)
        return poll(NULL, 0, WAIT_MS) == 0;
    if (strcmp(kind, "ppoll") == 0)
        return waits_masked(&length);
    if (strcmp(kind, "select") == 0)
        return select(0, NULL, NULL, NULL, &(struct timeval){.tv_sec = length.tv_sec}) == 0;
    if (strcmp(kind, "sigtimedwait") == 0)
        return sigtimedwait(&none, NULL, &length) == -1 && errno == EAGAIN;
    return epoll_wait(epoll_create1(EPOLL_CLOEXEC), &(struct epoll_event){0}, 1, WAIT_MS) == 0;
}

static KEPT_FRAME bool writes_all(bool in_pieces)
{
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)('a' + i % 23);
    const struct iovec pieces[] = {{bytes, 1000}, {bytes + 1000, sizeof bytes - 1000}};
    say_ready();
    return (in_pieces ? writev(3, pieces, 2) : write(3, bytes, sizeof bytes)) == sizeof bytes;
}

/* Only SIGTERM may end one of these early. */
void nap_for_ever(const char *kind)
{
    int set = epoll_create1(EPOLL_CLOEXEC);
    say_ready();
    while (!is_ending) {
        int result = strcmp(kind, "poll") == 0 ? poll(NULL, 0, 200)
                                               : epoll_wait(set, &(struct epoll_event){0}, 1, 200);
        CHECK(result == 0 || is_ending);
    }
}

/* The thread is nearly always running inside a call that a signal would cut short. */
void move_for_ever(const char *kind)
{
    int ends[2], file = memfd_create("bytes", MFD_CLOEXEC);
    int device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    CHECK(ftruncate(file, sizeof bytes) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (strcmp(kind, "sendfile") == 0 && fork() == 0) {
        close(ends[0]);
        while (read(ends[1], bytes, sizeof bytes) > 0)
            continue;
        _exit(0);
    }
    say_ready();
    while (!is_ending) {
        ssize_t moved = strcmp(kind, "read") == 0 ? read(device, bytes, sizeof bytes)
                        : strcmp(kind, "getrandom") == 0
                            ? getrandom(bytes, sizeof bytes, 0)
                            : sendfile(ends[0], file, &(off_t){0}, sizeof bytes);
        CHECK(moved == sizeof bytes || is_ending);
    }
}

void wait_once(const char *kind)
{
    if (strncmp(kind, "write", 5) == 0) {
        CHECK(writes_all(kind[5] == 'v'));
        return;
    }
    say_ready();
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    CHECK(waits_in(kind));
    uint64_t lasted_ms = (swvi_clock_ns(CLOCK_MONOTONIC) - start_ns) / NS_PER_MS;
    /* The test attaches after a third of the time, so one that started over has a third more. */
    CHECK(lasted_ms >= WAIT_MS);
    CHECK(lasted_ms < WAIT_MS + WAIT_MS / 3);
}
