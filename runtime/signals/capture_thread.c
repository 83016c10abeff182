/* Capturing another thread: where it lies if it is blocked, and by a visit if it runs. */
#include <sys/mman.h>

#include <stackweave/thread.h>

#include "base/sparse.h"
#include "runtime/signals/blocked.h"
#include "runtime/signals/hooks.h"
#include "runtime/signals/owner.h"
#include "runtime/signals/work_stack.h"

/* The thread may have little stack left. This has room for any unwinder, and the callbacks. */
#define WORK_STACK_BYTES (256 << 10)
#define GUARD_BYTES (64 << 10)

struct job {
    pid_t tid;
    const swv_capture_options *options;
    void *buffer;
    size_t buffer_size;
    const swv_stack **stack;
    void *work_stack;
    const void *context;
    int result;
};

static void walk(void *argument)
{
    struct job *job = argument;
    job->result =
        swv_capture(job->context, job->options, job->buffer, job->buffer_size, job->stack);
}

static void walk_with_faults_open(void *job)
{
    swvi_call_with_faults_open(walk, job);
}

static void capture_running(ucontext_t *context, void *argument)
{
    struct job *job = argument;
    job->context = context;
    swvi_call_on_work_stack(job->work_stack, WORK_STACK_BYTES, walk_with_faults_open, job);
}

/* Returns false if a visit may still do better. */
static bool capture_blocked(void *argument)
{
    struct job *job = argument;
    job->result =
        swvi_capture_blocked(job->tid, job->options, job->buffer, job->buffer_size, job->stack);
    return job->result != -EAGAIN && job->result != -EACCES && job->result != -ENOSYS;
}

static int capture_either_way(struct job *job, uint64_t limit_ms)
{
    while (!swvi_visits_begin()) {
        if (swvi_now_ms() >= limit_ms)
            return -ETIMEDOUT;
        swvi_nap_us(500);
        if (capture_blocked(job))
            return 0;
    }
    int error = swvi_visit_at_tick(job->tid, limit_ms, capture_running, capture_blocked, job);
    swvi_visits_end();
    return error;
}

int swvi_capture_thread(pid_t tid, uint32_t timeout_ms, const swv_capture_options *options,
                        void *buffer, size_t buffer_size, const swv_stack **stack)
{
    /* The clock counts whole milliseconds, and the present one is partly over. */
    uint64_t limit_ms = swvi_now_ms() + timeout_ms + 1;
    struct job job = {tid, options, buffer, buffer_size, stack, NULL, NULL, 0};
    if (capture_blocked(&job))
        return job.result;
    int error = swvi_births_prepare(); /* a child of fork must not find a visit under way */
    if (error)
        return error;
    /* The thread may block the signal just before its tick, and then open it in such a wait. */
    if (!swvi_signals.interposed)
        swvi_hooks_rebind_masked_waits();
    char *memory = swvi_map_sparse(GUARD_BYTES + WORK_STACK_BYTES, GUARD_BYTES);
    if (!memory)
        return -ENOMEM;
    job.work_stack = memory + GUARD_BYTES;
    error = capture_either_way(&job, limit_ms);
    munmap(memory, GUARD_BYTES + WORK_STACK_BYTES);
    return !error || (error == -ETIMEDOUT && job.result != -EAGAIN) ? job.result : error;
}

int swv_capture_thread(pid_t tid, uint32_t timeout_ms, const swv_capture_options *options,
                       void *buffer, size_t buffer_size, const swv_stack **stack)
{
    if (tid == SYSTEM(gettid))
        return swv_capture(NULL, options, buffer, buffer_size, stack);
    return swvi_signals_owner->capture_thread(tid, timeout_ms, options, buffer, buffer_size, stack);
}
