/* What /proc/self/task tells of the threads. It neither allocates nor can be cancelled. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/util.h"
#include "runtime/signals/threads.h"

static uint64_t parse_number(const char *text, unsigned base)
{
    uint64_t number = 0;
    for (; *text >= '0'; text++)
        number = number * base + (uint64_t)(*text >= 'a' ? *text - 'a' + 10 : *text - '0');
    return number;
}

/* A part of the list of threads. The folder is opened anew for each. */
struct listing {
    off_t offset;
    int error;
    bool is_complete;
    pid_t lister; /* the thread that read it, which may have lived for that alone */
    size_t count;
    pid_t tids[256];
};

static void list_some(void *argument)
{
    struct listing *listing = argument;
    long folder = SYSTEM(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    listing->error = folder < 0 ? (int)folder : 0;
    listing->is_complete = folder < 0;
    listing->count = 0;
    if (folder < 0)
        return;
    if (listing->offset)
        SYSTEM(lseek, folder, listing->offset, SEEK_SET);
    alignas(struct dirent64) char entries[512] = {0};
    const size_t most_at_once = sizeof entries / offsetof(struct dirent64, d_name);
    while (!listing->is_complete && listing->count + most_at_once <= ARRAY_LENGTH(listing->tids)) {
        long size = SYSTEM(getdents64, folder, entries, sizeof entries);
        listing->is_complete = size <= 0;
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            listing->offset = ((struct dirent64 *)(entries + at))->d_off;
            listing->tids[listing->count++] =
                (pid_t)parse_number(entries + at + offsetof(struct dirent64, d_name), 10);
        }
    }
    SYSTEM(close, folder);
    listing->lister = (pid_t)SYSTEM(gettid);
}

int swvi_each_tid(void (*each)(pid_t tid, void *user), void *user)
{
    struct listing listing = {0};
    while (!listing.is_complete) {
        swvi_call_sparing_descriptors(list_some, &listing);
        pid_t helper = listing.lister == SYSTEM(gettid) ? 0 : listing.lister;
        for (size_t i = 0; i < listing.count; i++)
            if (listing.tids[i] && listing.tids[i] != helper)
                each(listing.tids[i], user);
    }
    return listing.error;
}

struct reading {
    const char *path;
    char *text;
    size_t size;
};

static void read_start(void *argument)
{
    const struct reading *reading = argument;
    long fd = SYSTEM(openat, AT_FDCWD, reading->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    SYSTEM(read, fd, reading->text, reading->size);
    SYSTEM(close, fd);
}

void swvi_thread_read_file(pid_t tid, const char *file, char *text, size_t size)
{
    char path[48], digits[12], *first = digits + sizeof digits - 1;
    for (*first = '\0'; tid; tid /= 10)
        *--first = (char)('0' + tid % 10);
    stpcpy(stpcpy(stpcpy(path, "/proc/self/task/"), first), file);
    memset(text, 0, size);
    swvi_call_sparing_descriptors(read_start, &(struct reading){path, text, size - 1});
}

void swvi_thread_name(pid_t tid, char name[16])
{
    swvi_thread_read_file(tid, "/comm", name, 16);
    name[strcspn(name, "\n")] = '\0';
}

/* The file holds the call's number and eight words such as " 0x1f"; or "running", or "-1 ...". */
int swvi_thread_call(pid_t tid, struct swvi_call *call)
{
    char text[256];
    swvi_thread_read_file(tid, "/syscall", text, sizeof text);
    if (text[0] < '0' || text[0] > '9')
        return text[0] ? -EAGAIN : -ENOENT;
    uintptr_t words[9] = {parse_number(text, 10)};
    const char *at = text;
    for (size_t i = 1; i < ARRAY_LENGTH(words) && (at = strchr(at, 'x')); i++)
        words[i] = parse_number(++at, 16);
    memcpy(call, words, sizeof *call);
    return 0;
}

static const char *find_field(const char *status, const char *name)
{
    const char *field = memmem(status, strlen(status), name, strlen(name));
    return field ? field + strlen(name) : NULL;
}

int swvi_thread_check_reachable(pid_t tid, char text[static TASK_TEXT_BYTES])
{
    swvi_thread_read_file(tid, "/status", text, TASK_TEXT_BYTES);
    const char *state = find_field(text, "\nState:\t"), *blocked = find_field(text, "\nSigBlk:\t");
    if (!state || *state == 'Z' || *state == 'X')
        return -ESRCH;
    uint64_t mask = blocked ? parse_number(blocked, 16) : 0;
    /* A mask does not pass in a thread that sleeps with it, as io_uring's workers do. */
    if (mask & SIGNAL_BIT(SIGURG))
        return (mask & PASSING_MASK) && *state != 'S' ? -ETIMEDOUT : -EPERM;
    if (swvi_may_make_rare_calls() && swvi_check_libc_thread(tid) == -ENOTSUP)
        return -ENOTSUP;
    /* In sigwait the mask looks open, but the host would be handed our signal. */
    struct swvi_call call;
    return swvi_thread_call(tid, &call) == 0 && call.number == SYS_rt_sigtimedwait ? -EPERM : 0;
}

uint64_t swvi_users_queued_signals(char text[static TASK_TEXT_BYTES])
{
    swvi_thread_read_file((pid_t)SYSTEM(gettid), "/status", text, TASK_TEXT_BYTES);
    const char *queued = find_field(text, "\nSigQ:\t");
    return queued ? parse_number(queued, 10) : 0;
}
