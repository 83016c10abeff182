#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/sampler/off_cpu.h"
#include "runtime/signals/blocked.h"

#define ANSWER_WAIT_NS (50 * NS_PER_MS)
#define REFUSAL_STANDS_NS NS_PER_SECOND
#define THREADS_FIELD 20 /* of /proc/PID/stat */

/* Returns the text, which is empty if the file cannot be read. */
static const char *read_file(struct swvi_poller *poller, pid_t tid, const char *file)
{
    char path[48];
    snprintf(path, sizeof path, "%s%d/%s", poller->tasks < 0 ? "/proc/self/task/" : "", tid, file);
    long fd = SYSTEM(openat, poller->tasks, path, O_RDONLY | O_CLOEXEC);
    long size = fd < 0 ? 0 : SYSTEM(read, fd, poller->text, sizeof poller->text - 1);
    if (fd >= 0)
        SYSTEM(close, fd);
    poller->text[size > 0 ? size : 0] = '\0';
    return poller->text;
}

/*
 * A process that has changed its user may not read its own threads' registers. Its recorder, which
 * then is mostly root, still may. One question is open at a time.
 */
static const char *ask_recorder(struct swvi_poller *poller, pid_t tid)
{
    struct swvi_event_table *table = &poller->run->desc.ring->events;
    struct swvi_question *question = &table->question;
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    uint32_t last = question->answered;
    if (!poller->run->desc.has_recorder || question->asked != last ||
        now_ns - poller->refused_ns < REFUSAL_STANDS_NS)
        return "";
    question->tid = tid;
    question->asked = last + 1;
    swvi_ring_bell(table);
    struct timespec patience = swvi_from_ns(ANSWER_WAIT_NS);
    SYSTEM(futex, &question->answered, FUTEX_WAIT, last, &patience);
    if (question->answered != last + 1)
        return "";
    memcpy(poller->text, question->text, sizeof question->text);
    poller->text[sizeof question->text] = '\0';
    if (!poller->text[0] && swvi_thread_cpu_ns(tid))
        poller->refused_ns = now_ns;
    return poller->text;
}

/* The fields of a thread's stat from the third on, which is its state; or an empty text. */
static const char *read_state(struct swvi_poller *poller, pid_t tid)
{
    const char *name_end = strrchr(read_file(poller, tid, "stat"), ')');
    return name_end && name_end[1] ? name_end + 2 : "";
}

int swvi_sight_thread(struct swvi_poller *poller, pid_t tid, struct swvi_sleeper *sleeper)
{
    const char *text = read_file(poller, tid, "syscall");
    if (text[0])
        return swvi_sleeper_parse(tid, text, sleeper);
    char state = read_state(poller, tid)[0];
    uint64_t cpu_ns = swvi_thread_cpu_ns(tid);
    if (state == 'Z' || state == 'X' || !cpu_ns)
        return -ESRCH;
    if (state == 'R')
        return -EAGAIN;
    /* With no /proc at all, only the clock tells whether it runs. */
    if (!state && swvi_thread_cpu_ns(tid) != cpu_ns)
        return -EAGAIN;
    return swvi_sleeper_parse(tid, ask_recorder(poller, tid), sleeper);
}

uint64_t swvi_sight_delay(struct swvi_poller *poller, pid_t tid)
{
    const char *second = strchr(read_file(poller, tid, "schedstat"), ' ');
    return second ? strtoull(second, NULL, 10) : UNKNOWN_DELAY;
}

uint64_t swvi_sight_waits(struct swvi_poller *poller, pid_t tid)
{
    static const char key[] = "\nvoluntary_ctxt_switches:";
    const char *field = strstr(read_file(poller, tid, "status"), key);
    return field ? strtoull(field + sizeof key - 1, NULL, 10) : 0;
}

bool swvi_sight_name(struct swvi_poller *poller, pid_t tid, char name[static RING_NAME_BYTES])
{
    const char *text = read_file(poller, tid, "comm");
    size_t length = strnlen(text, RING_NAME_BYTES);
    memset(name, 0, RING_NAME_BYTES);
    memcpy(name, text, length ? length - 1 : 0); /* less its newline */
    return length != 0;
}

bool swvi_sight_main_left_with(struct swvi_poller *poller, unsigned others)
{
    const char *field = read_state(poller, poller->run->pid);
    if (field[0] != 'Z')
        return false;
    for (int number = 3; field && number < THREADS_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) == others + 1;
}
