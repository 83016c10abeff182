/*
 * SIGURG is ignored by default, so one that arrives late, or after exec, does no harm. Our handler
 * stands only while the threads are gone through, and passes on the signals of others.
 */
#include "runtime/crash/summon.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

#include "runtime/crash/system.h"
#include "runtime/sampler/go.h"

#define ANSWER_MS 1000

/* A thread may block signals for a moment, as in a handler. */
#define UNBLOCK_MS 20

/*
 * glibc lets no host block this one, so the mask is glibc's own or the sampler's, and will pass.
 * But not in a thread that sleeps with it, as io_uring's workers do.
 */
#define PASSING_MASK SIGNAL_BIT(33)

enum {
    NOBODY = 0,
    VISITING = -1
};

static struct {
    _Atomic pid_t wanted; /* a thread, which alone may change it to VISITING and then to NOBODY */
    void (*visit)(ucontext_t *context, void *user);
    void *user;
    struct sigaction earlier;
    bool earlier_takes_ours;
} summons;

void swvi_summon_handler(int number, siginfo_t *info, void *context)
{
    /* Any SIGURG will do, since ours is dropped if another is pending. */
    pid_t self = (pid_t)SYSTEM(gettid);
    if (atomic_compare_exchange_strong(&summons.wanted, &self, VISITING)) {
        int saved = errno;
        summons.visit(context, summons.user);
        errno = saved;
        summons.wanted = NOBODY;
    }
    bool ours = info->si_code == SI_QUEUE && info->si_ptr == &summons;
    if ((!ours || summons.earlier_takes_ours) && summons.earlier.sa_handler != SIG_DFL &&
        summons.earlier.sa_handler != SIG_IGN)
        summons.earlier.sa_sigaction(number, info, context);
}

/* Reads the start of /proc/self/task/TID/FILE as text; empty if the thread has ended. */
static void read_task_file(pid_t tid, const char *file, char *text, size_t size)
{
    char path[48], digits[12], *first = digits + sizeof digits - 1;
    for (*first = '\0'; tid; tid /= 10)
        *--first = (char)('0' + tid % 10);
    stpcpy(stpcpy(stpcpy(path, "/proc/self/task/"), first), file);
    memset(text, 0, size);
    long fd = SYSTEM(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    SYSTEM(read, fd, text, size - 1);
    SYSTEM(close, fd);
}

static uint64_t parse_decimal(const char *text)
{
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}

static uint64_t parse_mask(const char *text)
{
    uint64_t mask = 0;
    for (; *text >= '0'; text++)
        mask = mask << 4 | (uint64_t)(*text >= 'a' ? *text - 'a' + 10 : *text - '0');
    return mask;
}

static const char *find_field(const char *status, const char *name)
{
    const char *field = memmem(status, strlen(status), name, strlen(name));
    return field ? field + strlen(name) : NULL;
}

/* Returns 0, -ESRCH, -EPERM, or -ETIMEDOUT if it is only for now that the thread cannot answer. */
static int check_reachable(pid_t tid)
{
    static char text[16384]; /* one thread summons at a time; the list of groups may be long */
    read_task_file(tid, "/status", text, sizeof text);
    const char *state = find_field(text, "\nState:\t"), *blocked = find_field(text, "\nSigBlk:\t");
    if (!state || *state == 'Z' || *state == 'X')
        return -ESRCH;
    uint64_t mask = blocked ? parse_mask(blocked) : 0;
    if (mask & SIGNAL_BIT(SIGURG))
        return (mask & PASSING_MASK) && *state != 'S' ? -ETIMEDOUT : -EPERM;
    /* In sigwait the mask looks open, but the host would be handed our signal. */
    read_task_file(tid, "/syscall", text, sizeof text);
    return text[0] && parse_decimal(text) == SYS_rt_sigtimedwait ? -EPERM : 0;
}

static int await_answer(pid_t tid)
{
    uint64_t limit = swvi_crash_now_ms() + ANSWER_MS;
    while (summons.wanted != NOBODY) {
        bool ended = SYSTEM(tgkill, SYSTEM(getpid), tid, 0) == -ESRCH;
        pid_t expected = tid;
        if ((ended || swvi_crash_now_ms() > limit) &&
            atomic_compare_exchange_strong(&summons.wanted, &expected, NOBODY))
            return ended ? -ESRCH : -ETIMEDOUT;
        swvi_crash_nap_us(50);
    }
    return 0;
}

static int await_reachable(pid_t tid)
{
    for (int waited = 0, refused = 0;; waited++) {
        int error = check_reachable(tid);
        refused += error == -EPERM;
        if (!error || error == -ESRCH || refused > UNBLOCK_MS || waited > ANSWER_MS)
            return error;
        swvi_crash_nap_us(1000);
    }
}

int swvi_summon(pid_t tid, void (*visit)(ucontext_t *context, void *user), void *user)
{
    int error = await_reachable(tid);
    if (error)
        return error;
    summons.visit = visit;
    summons.user = user;
    summons.wanted = tid;
    siginfo_t info = {.si_signo = SIGURG, .si_code = SI_QUEUE};
    info.si_pid = (pid_t)SYSTEM(getpid);
    info.si_ptr = &summons;
    SYSTEM(rt_tgsigqueueinfo, info.si_pid, tid, SIGURG, &info);
    return await_answer(tid);
}

static void stand_in(void)
{
    struct sigaction earlier, action = {.sa_sigaction = swvi_summon_handler,
                                        .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    /* sigfillset would leave out glibc's own signals, whose handlers use the alternate stack. */
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    /* A fork child may have inherited ours. */
    if (__sigaction(SIGURG, NULL, &earlier) == 0 && earlier.sa_sigaction != swvi_summon_handler)
        summons.earlier = earlier;
    /* The sampler's handler may stand between us and that of a Go program. */
    summons.earlier_takes_ours =
        swvi_is_go((uintptr_t)summons.earlier.sa_handler) || swvi_is_go(getauxval(AT_ENTRY));
    __sigaction(SIGURG, &action, NULL);
}

static void stand_down(void)
{
    struct sigaction current;
    if (__sigaction(SIGURG, NULL, &current) == 0 && current.sa_sigaction == swvi_summon_handler)
        __sigaction(SIGURG, &summons.earlier, NULL);
}

int swvi_each_task(void (*each)(const struct swvi_task *task, void *user), void *user)
{
    long folder = SYSTEM(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return (int)folder;
    stand_in();
    alignas(struct dirent64) char entries[1024] = {0};
    for (long size; (size = SYSTEM(getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            struct swvi_task task = {.tid = (pid_t)parse_decimal(name)};
            if (!task.tid || task.tid == SYSTEM(gettid))
                continue;
            read_task_file(task.tid, "/comm", task.name, sizeof task.name);
            task.name[strcspn(task.name, "\n")] = '\0';
            each(&task, user);
        }
    }
    stand_down();
    SYSTEM(close, folder);
    return 0;
}
