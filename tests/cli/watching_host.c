/* A program for wakings.c, which counts what its recorder does and prints the count. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/cli/own_ring.h"
#include "tests/support/budget.h"

#define FUTEX_WAITV_CALL 449

static const struct swvi_ring *ring;

/* The times that the recorder's threads have gone to sleep. */
static long recorders_waits(void)
{
    static const char key[] = "voluntary_ctxt_switches:";
    char path[300];
    snprintf(path, sizeof path, "/proc/%d/task", getppid());
    DIR *folder = opendir(path);
    if (!folder)
        exit(1);
    long sum = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/status", getppid(), entry->d_name);
        FILE *status = *entry->d_name == '.' ? NULL : fopen(path, "r");
        for (char line[256]; status && fgets(line, sizeof line, status);)
            if (strncmp(line, key, strlen(key)) == 0)
                sum += strtol(line + strlen(key), NULL, 10);
        if (status)
            fclose(status);
    }
    closedir(folder);
    return sum;
}

/* Returns the count of calls from before the recorder went idle. */
static uint32_t await_idleness(void)
{
    for (;; usleep(50000)) {
        uint32_t calls = ring->calls;
        if (ring->awaited_calls & RING_CALL_RECORD)
            return calls;
    }
}

static NOINLINE void spin(double ms)
{
    FOR_CPU_MS(ms)
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

/* A busy machine can only delay the recorder, and so lower the count. */
static long wakings_a_second(bool works)
{
    spin(30); /* so that the symbols are read now, which may wait for the disk */
    await_idleness();
    usleep(300000);
    long before = recorders_waits();
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC), passed_ns;
    while ((passed_ns = swvi_clock_ns(CLOCK_MONOTONIC) - start_ns) < NS_PER_SECOND) {
        if (works)
            spin(10);
        else
            sleep(1);
    }
    return (recorders_waits() - before) * (long)NS_PER_SECOND / (long)passed_ns;
}

static long calls_for_a_load(void)
{
    uint32_t before = await_idleness();
    return dlopen("liblua5.4.so.0", RTLD_NOW) ? ring->calls - before : 0;
}

static long kill_idle_recorder(void)
{
    await_idleness();
    spin(50);
    for (uint32_t beats = ring->beats; ring->beats == beats;)
        usleep(10000);
    await_idleness();
    return kill(getppid(), SIGKILL);
}

static int run_as_on_an_old_kernel(char **command)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FUTEX_WAITV_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {ARRAY_LENGTH(code), code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) || execv(*command, command);
}

/* Usage: watching_host idles | works | loads | kills | old-kernel COMMAND... */
int main(int argc, char **argv)
{
    if (argc > 2)
        return run_as_on_an_old_kernel(argv + 2);
    ring = find_ring();
    if (argc != 2 || !ring)
        return 2;
    if (strcmp(argv[1], "loads") == 0)
        printf("%ld\n", calls_for_a_load());
    else if (strcmp(argv[1], "kills") == 0)
        printf("%ld\n", kill_idle_recorder());
    else
        printf("%ld\n", wakings_a_second(strcmp(argv[1], "works") == 0));
    return 0;
}
