#include "runtime/signals/blocked.h"

#include <pthread.h>
#include <string.h>

#include "base/each_module.h"
#include "base/memory.h"
#include "base/recovery.h"
#include "runtime/signals/threads.h"
#include "weave/owner.h"

#ifdef __x86_64__
static const uint8_t system_call[] = {0x0f, 0x05};
#else
static const uint8_t system_call[] = {0x01, 0x00, 0x00, 0xd4};
#endif

static _Atomic enum {
    FILTER_UNTRIED,
    FILTER_SPARES,
    FILTER_KILLS
} verdict;

void swvi_filter_set_verdict(bool kills)
{
    verdict = kills ? FILTER_KILLS : FILTER_SPARES;
}

bool swvi_filter_spares_rare_calls(void)
{
    return verdict == FILTER_SPARES ||
           (verdict == FILTER_UNTRIED && swvi_recovery->began_filtered) ||
           !swvi_thread_is_filtered();
}

/* The id holds the thread's own, inverted, above the bits for "a thread's exact clock". */
uint64_t swvi_thread_cpu_ns(pid_t tid)
{
    struct timespec now = {0};
    long error = tid > 0 ? SYSTEM(clock_gettime, (clockid_t)(~(unsigned)tid << 3 | 6U), &now) : -1;
    return error ? 0 : swvi_to_ns(now) + !swvi_to_ns(now);
}

/* The C library keeps each thread's list of robust mutexes at one offset in its descriptor. */
static uintptr_t descriptor_of(pid_t tid)
{
    uintptr_t ours = 0, theirs = 0;
    size_t size;
    if (!swvi_filter_spares_rare_calls())
        return 0;
    SYSTEM(get_robust_list, 0, &ours, &size);
    SYSTEM(get_robust_list, tid, &theirs, &size);
    return ours && theirs ? theirs - ours + (uintptr_t)pthread_self() : 0;
}

static uintptr_t parse_hexadecimal(const char *text)
{
    uintptr_t number = 0;
    for (; *text >= '0'; text++)
        number = number * 16 + (uintptr_t)(*text >= 'a' ? *text - 'a' + 10 : *text - '0');
    return number;
}

/* The text is "running"; or a call's number, or -1, and words that end with sp and pc. */
int swvi_sleeper_parse(pid_t tid, const char *text, struct swvi_sleeper *sleeper)
{
    if (text[0] == 'r' || !text[0])
        return text[0] ? -EAGAIN : -EACCES;
    *sleeper = (struct swvi_sleeper){.tid = tid, .is_in_call = text[0] != '-'};
    for (const char *at = text; (at = strchr(at, 'x'));) {
        sleeper->sp = sleeper->pc;
        sleeper->pc = parse_hexadecimal(++at);
    }
    if (!sleeper->sp || !sleeper->pc) /* it has ended, or is one of the kernel's workers */
        return -ESRCH;
    sleeper->thread = descriptor_of(tid);
    return 0;
}

/* Under an emulator, /proc shows the emulator's own registers. */
static bool follows_system_call(uintptr_t pc)
{
    uint8_t code[sizeof system_call];
    return swvi_read_wild(&(struct swvi_memory){0}, code, pc - sizeof code, sizeof code) &&
           memcmp(code, system_call, sizeof code) == 0;
}

struct request {
    swv_capture_options options;
    struct swvi_sample_parts parts;
    const struct swvi_sleeper *sleeper;
    void *buffer;
    size_t buffer_size;
    const swv_stack *stack;
    int result;
};

/* The loader's lock is held, so no module goes while its unwind data is being read. */
static int capture_locked(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)info, (void)size;
    struct request *request = user;
    const struct swvi_sleeper *sleeper = request->sleeper;
    if (sleeper->is_in_call && !follows_system_call(sleeper->pc))
        request->result = -EACCES;
    else
        request->result =
            swvi_owner.capture_sleeper(sleeper, &request->options, request->buffer,
                                       request->buffer_size, &request->stack, &request->parts);
    return 1;
}

int swvi_sleeper_capture(const struct swvi_sleeper *sleeper, uint64_t cpu_ns,
                         const swv_capture_options *options, struct swvi_task_labels *labels,
                         void *buffer, size_t buffer_size, const swv_stack **stack)
{
    struct request request = {.parts = {.labels = labels},
                              .sleeper = sleeper,
                              .buffer = buffer,
                              .buffer_size = buffer_size};
    int error = swvi_copy_sized(&request.options, sizeof request.options, options);
    if (error || !stack || !swvi_owner.capture_sleeper)
        return error ? error : stack ? -ENOSYS : -EINVAL;
    request.options.size = sizeof request.options;
    request.options.unwinder = SWV_UNWINDER_BUILTIN;
    swvi_each_module(capture_locked, &request);
    if (swvi_thread_cpu_ns(sleeper->tid) != cpu_ns)
        return -EAGAIN;
    if (request.result >= 0)
        *stack = request.stack;
    return request.result;
}

int swvi_capture_blocked(pid_t tid, const swv_capture_options *options, void *buffer,
                         size_t buffer_size, const swv_stack **stack)
{
    char text[256];
    struct swvi_sleeper sleeper;
    uint64_t cpu_ns = swvi_thread_cpu_ns(tid);
    if (!cpu_ns)
        return -ESRCH;
    if (tid == SYSTEM(gettid))
        return -EAGAIN;
    swvi_thread_read_file(tid, "/syscall", text, sizeof text);
    int error = swvi_sleeper_parse(tid, text, &sleeper);
    if (error)
        return swvi_thread_cpu_ns(tid) ? error : -ESRCH;
    return swvi_sleeper_capture(&sleeper, cpu_ns, options, NULL, buffer, buffer_size, stack);
}
