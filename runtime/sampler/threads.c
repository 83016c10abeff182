/* The memory that each sampled thread needs, and finding threads by their ids. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sparse.h"
#include "runtime/sampler/state.h"

#define GUARD_BYTES (64U * 1024) /* a multiple of every page size */

/* Only the pages that are used take memory: five or six of them, for stacks of ordinary depth. */
struct thread_memory {
    unsigned char guard[GUARD_BYTES];
    unsigned char alternate_stack[LENT_STACK_BYTES];
    unsigned char work_stack[THREAD_WORK_STACK];
    struct swvi_thread thread;
    uint64_t sample[sizeof(struct swvi_sample_record) / 8 + THREAD_MAX_FRAMES];
    unsigned char capture_buffer[SWV_CAPTURE_BYTES(SWV_MAX_DEPTH)];
};

static struct swvi_thread *buckets[256], *spare;

static struct swvi_thread **bucket_of(pid_t tid)
{
    return &buckets[(unsigned)tid % ARRAY_LENGTH(buckets)];
}

struct swvi_thread *swvi_thread_find(pid_t tid)
{
    struct swvi_thread *thread = *bucket_of(tid);
    while (thread && thread->tid != tid)
        thread = thread->link;
    return thread;
}

static struct swvi_thread *map_thread(void)
{
    struct thread_memory *memory = swvi_map_sparse(sizeof *memory, sizeof memory->guard);
    if (!memory)
        return NULL;
    struct swvi_thread *thread = &memory->thread;
    thread->alternate_stack = memory->alternate_stack;
    thread->work_stack = memory->work_stack;
    thread->capture_buffer = memory->capture_buffer;
    thread->sample = (struct swvi_sample_record *)memory->sample;
    thread->next = swvi_threads;
    swvi_threads = thread;
    return thread;
}

static void insert(struct swvi_thread *thread, pid_t tid)
{
    thread->tid = tid;
    thread->link = *bucket_of(tid);
    *bucket_of(tid) = thread;
}

static void take_out(struct swvi_thread *thread)
{
    struct swvi_thread **place = bucket_of(thread->tid);
    while (*place != thread)
        place = &(*place)->link;
    *place = thread->link;
    thread->tid = 0;
}

struct swvi_thread *swvi_thread_create(pid_t tid)
{
    struct swvi_thread *thread = spare ? spare : map_thread();
    if (!thread)
        return NULL;
    if (thread == spare)
        spare = thread->link;
    thread->routine = 0;
    thread->perf_tag = 0;
    thread->meter = (struct swvi_meter){0};
    insert(thread, tid);
    return thread;
}

void swvi_thread_release(struct swvi_thread *thread)
{
    take_out(thread);
    thread->link = spare;
    spare = thread;
}

void swvi_threads_keep_only(struct swvi_thread *kept, pid_t tid)
{
    memset(buckets, 0, sizeof buckets);
    spare = NULL;
    for (struct swvi_thread *thread = swvi_threads; thread; thread = thread->next) {
        thread->meter = (struct swvi_meter){0};
        thread->in_handler = false;
        if (thread == kept) {
            insert(thread, tid);
        } else {
            thread->tid = 0;
            thread->link = spare;
            spare = thread;
        }
    }
}

/* Not by opendir or open: our lock is held, so we must neither allocate nor be cancelled. */
void swvi_threads_list(void (*each)(pid_t tid))
{
    long folder = syscall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[2048];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (tid > 0)
                each(tid);
            at += entry->d_reclen;
        }
    }
    syscall(SYS_close, folder);
}
