/* A message on a unix socket, with at most one descriptor. A negative one stands for none. */
#ifndef SWV_BASE_HANDED_DESCRIPTOR_H
#define SWV_BASE_HANDED_DESCRIPTOR_H

#include <string.h>
#include <sys/socket.h>

static inline ssize_t swvi_send_with(int connection, const void *bytes, size_t size, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct iovec data = {(void *)bytes, size};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = (struct cmsghdr *)control;
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &fd, sizeof fd);
    }
    return sendmsg(connection, &message, MSG_NOSIGNAL);
}

static inline ssize_t swvi_receive_with(int connection, void *bytes, size_t size, int *fd)
{
    /* Unpadded, so that there is room for no second descriptor. */
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof *fd)];
    struct iovec data = {bytes, size};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t received = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = received < 0 ? NULL : CMSG_FIRSTHDR(&message);
    *fd = -1;
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == sizeof control)
        memcpy(fd, CMSG_DATA(header), sizeof *fd);
    return received;
}

#endif
