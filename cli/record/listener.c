#include "cli/record/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/handed_descriptor.h"
#include "base/util.h"

static int export_invitation(const struct swvi_invitation *invitation)
{
    char text[INVITATION_TEXT_BYTES];
    swvi_invitation_text(invitation, text);
    return setenv(INVITATION_VARIABLE, text, 1);
}

int swvi_listener_add(struct swvi_listener *listener, int fd)
{
    struct sockaddr_un address = swvi_recorder_address(&listener->invitation);
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    errno = EMFILE;
    if (listener->socket_count == ARRAY_LENGTH(listener->sockets) ||
        bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, SOMAXCONN) ||
        epoll_ctl(listener->arrivals, EPOLL_CTL_ADD, fd, &event)) {
        int error = -errno;
        close(fd);
        return error;
    }
    listener->sockets[listener->socket_count++] = fd;
    return 0;
}

static int accept_next(const struct swvi_listener *listener)
{
    struct epoll_event event;
    if (epoll_wait(listener->arrivals, &event, 1, 0) != 1)
        return -1;
    return accept4(event.data.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

int swvi_listener_open(struct swvi_listener *listener, const struct swvi_sampling *sampling)
{
    struct swvi_invitation *invitation = &listener->invitation;
    listener->socket_count = listener->waiting_count = 0;
    listener->arrivals = epoll_create1(EPOLL_CLOEXEC);
    if (listener->arrivals < 0 ||
        getrandom(invitation, sizeof *invitation, 0) != sizeof *invitation)
        return -errno;
    invitation->pid = (uint32_t)getpid();
    invitation->uid = geteuid();
    invitation->sampling = *sampling;

    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd < 0 || export_invitation(invitation) ? -errno : swvi_listener_add(listener, fd);
}

void swvi_hello_tidy(struct swvi_hello *hello)
{
    hello->name[sizeof hello->name - 1] = 0;
    hello->directory[sizeof hello->directory - 1] = 0;
    struct swvi_first_vms *vms = &hello->vms;
    if (vms->count > ARRAY_LENGTH(vms->found))
        vms->count = 0;
    for (size_t i = 0; i < vms->count; i++)
        swvi_finding_tidy(&vms->found[i]);
    if (hello->sampler_error > 0 || hello->sampler_error < -4095)
        hello->sampler_error = -EPROTO;
}

/* Only a file that cannot shrink can be read without the risk of SIGBUS. */
static struct swvi_ring *map_ring(int fd)
{
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) ||
        status.st_size != sizeof(struct swvi_ring))
        return NULL;
    void *ring = mmap(NULL, sizeof(struct swvi_ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return NULL;
    madvise(ring, sizeof(struct swvi_ring), MADV_DONTFORK);
    return ring;
}

static bool take_unsampled(const struct swvi_listener *listener, const void *bytes, ssize_t size)
{
    struct swvi_unsampled message;
    memcpy(&message, bytes, sizeof message);
    if (size != sizeof message || message.version != PROTOCOL_VERSION)
        return false;
    message.path[sizeof message.path - 1] = 0;
    listener->on_unsampled(message.path, message.obstacle, listener->unsampled_user);
    return true;
}

static bool take_file(const struct swvi_listener *listener, ssize_t size, int *fd, pid_t from)
{
    if (size != sizeof(struct swvi_handed_file))
        return false;
    if (listener->files && *fd >= 0) {
        swvi_spare_files_add(listener->files, *fd, from);
        *fd = -1;
    }
    return true;
}

/* Returns false if the hello is still to come. */
static bool receive(const struct swvi_listener *listener, int connection, swvi_hello_fn *each,
                    void *user)
{
    struct swvi_hello hello;
    int fd;
    ssize_t size = swvi_receive_with(connection, &hello, sizeof hello, &fd);
    if (size < 0)
        return errno != EAGAIN;

    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    if (size >= (ssize_t)offsetof(struct swvi_hello, sampler_error) &&
        memcmp(hello.secret, listener->invitation.secret, sizeof hello.secret) == 0 &&
        !take_unsampled(listener, &hello, size) &&
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 &&
        !take_file(listener, size, &fd, peer.pid) && each) {
        if (size != sizeof hello || hello.version != PROTOCOL_VERSION)
            hello = (struct swvi_hello){.sampler_error = -EPROTO, .name = "A process"};
        swvi_hello_tidy(&hello);
        hello.uid = peer.uid;
        each(&hello, peer.pid, fd >= 0 ? map_ring(fd) : NULL, user);
    }
    if (fd >= 0)
        close(fd);
    return true;
}

static void receive_waiting(struct swvi_listener *listener, swvi_hello_fn *each, void *user)
{
    size_t kept = 0;
    for (size_t i = 0; i < listener->waiting_count; i++) {
        if (receive(listener, listener->waiting[i], each, user))
            close(listener->waiting[i]);
        else
            listener->waiting[kept++] = listener->waiting[i];
    }
    listener->waiting_count = kept;
}

void swvi_listener_poll(struct swvi_listener *listener, swvi_hello_fn *each, void *user)
{
    receive_waiting(listener, each, user);
    for (int i = 0; i < SOMAXCONN; i++) {
        int connection = accept_next(listener);
        if (connection < 0)
            return;
        /* An earlier image of the same process has sent its hello by now, and must come first. */
        receive_waiting(listener, each, user);
        if (listener->waiting_count == ARRAY_LENGTH(listener->waiting)) {
            close(listener->waiting[0]);
            memmove(listener->waiting, listener->waiting + 1,
                    --listener->waiting_count * sizeof *listener->waiting);
        }
        if (receive(listener, connection, each, user))
            close(connection);
        else
            listener->waiting[listener->waiting_count++] = connection;
    }
}

void swvi_listener_collect_files(void *user)
{
    struct swvi_listener *listener = user;
    while (listener->waiting_count < ARRAY_LENGTH(listener->waiting)) {
        int connection = accept_next(listener);
        if (connection < 0)
            break;
        listener->waiting[listener->waiting_count++] = connection;
    }
    size_t kept = 0;
    for (size_t i = 0; i < listener->waiting_count; i++) {
        int connection = listener->waiting[i];
        if (recv(connection, NULL, 0, MSG_PEEK | MSG_TRUNC) == sizeof(struct swvi_handed_file) &&
            receive(listener, connection, NULL, NULL))
            close(connection);
        else
            listener->waiting[kept++] = connection;
    }
    listener->waiting_count = kept;
}

void swvi_listener_close(struct swvi_listener *listener)
{
    while (listener->waiting_count)
        close(listener->waiting[--listener->waiting_count]);
    while (listener->socket_count)
        close(listener->sockets[--listener->socket_count]);
    if (listener->arrivals >= 0)
        close(listener->arrivals);
    listener->arrivals = -1;
}
