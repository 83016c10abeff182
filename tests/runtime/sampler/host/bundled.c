/* A library that a plugin brings along, with its own version of a function that the agent hooks. */
#include <sys/signalfd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
__attribute__((visibility("default"))) int signalfd(int fd, const sigset_t *signals, int flags)
{
    (void)signals;
    return fd + flags;
}
