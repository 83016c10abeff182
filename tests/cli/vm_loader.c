/* A program for vms.c, which loads VMs late and watches what the recorder does meanwhile. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/agent/protocol.h"
#include "tests/cli/own_ring.h"

static void spin_for_drains(void (*spin)(void), const struct swvi_ring *ring, uint32_t drains)
{
    for (uint32_t before = ring->beats; ring->beats - before < drains;)
        spin();
}

/* Returns 0 if the ring was drained again and again while the calibrator hung in the library. */
static int outlast_calibrator(void (*spin)(void), const struct swvi_ring *ring)
{
    pid_t calibrator = 0;
    int fd;
    while ((fd = open("calibrator", O_RDONLY)) < 0)
        spin();
    while (pread(fd, &calibrator, sizeof calibrator, 0) != sizeof calibrator)
        spin();
    spin_for_drains(spin, ring, 3);
    return kill(calibrator, SIGKILL) != 0;
}

/* Returns 0 once the recorder has had a hello of another version, and a shorter one. */
static int greet_as_another_version(void)
{
    struct swvi_invitation invitation;
    const char *text = getenv(INVITATION_VARIABLE);
    if (!text)
        return 1;
    for (size_t i = 0; i < sizeof invitation; i++) {
        char digits[] = {text[2 * i], text[2 * i + 1], 0};
        ((unsigned char *)&invitation)[i] = (unsigned char)strtoul(digits, NULL, 16);
    }
    static struct swvi_hello hello = {.version = PROTOCOL_VERSION + 1};
    memcpy(hello.secret, invitation.secret, sizeof hello.secret);
    struct sockaddr_un address = swvi_recorder_address(&invitation);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) ||
           send(fd, &hello, 100, 0) != 100;
}

/* Usage: vm_loader other-version | spin LIBRARY | outlast LIBRARY */
int main(int argc, char **argv)
{
    if (argc == 2)
        return greet_as_another_version();
    setenv("IS_THE_PROGRAM", "1", 1);
    void *library = argc == 3 ? dlopen(argv[2], RTLD_NOW) : NULL;
    void (*spin)(void) = library ? (void (*)(void))dlsym(library, "spin") : NULL;
    const struct swvi_ring *ring = find_ring();
    if (!spin || !ring)
        return 2;
    if (strcmp(argv[1], "outlast") == 0)
        return outlast_calibrator(spin, ring);
    /* The recording is written as the run goes, into a file in this folder. */
    while (system("grep -qsr -e 'VM: vm_loader:' -e 'searched for a VM' ."))
        spin_for_drains(spin, ring, 2);
    return 0;
}
