/* What the parts of crash reporting ask of each other, within the owning copy. */
#ifndef SWV_RUNTIME_CRASH_CRASH_H
#define SWV_RUNTIME_CRASH_CRASH_H

#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "runtime/crash/service.h"
#include "runtime/crash/system.h"

#define DEFAULT_TIMEOUT_MS 5000

/* Never changed or freed once published, since a handler may be reading it. */
struct swvi_crash_settings {
    uint32_t flags;
    uint32_t timeout_ms;
    int fd;
    /* What fd and stderr were: the host may close them and reuse the numbers. */
    struct stat file, stderr_file;
    uint64_t signals;    /* that we handle */
    uintptr_t sanitizer; /* a sanitizer's handler, which never recovers; or 0 */
    char *library_path;  /* "LD_LIBRARY_PATH=...", for the command; or NULL */
    char *command;       /* NULL if it was not found */
    char *path;          /* of the file for reports, absolute; or NULL */
    const struct swvi_crash_settings *earlier;
};

struct swvi_crash_state {
    _Atomic(const struct swvi_crash_settings *) settings; /* never NULL */
    _Atomic pid_t pid;           /* differs from getpid() in a vfork child, which shares this */
    _Atomic pid_t reporter;      /* the thread that took the one crash report, or 0 */
    _Atomic uint64_t report_end; /* when that report was finished, or 0 */
    atomic_bool dumping;
    const struct link_map *last_at_start; /* under `catch`: dlopen adds objects after this one */
    struct swvi_report *report;           /* set aside for the crash */
};

extern struct swvi_crash_state swvi_crash;

/* A vfork child must leave nothing behind in the memory that it shares. */
static inline bool swvi_crash_owns_memory(void)
{
    return swvi_crash.pid == SYSTEM(getpid);
}

/* install.c and threads.c, which are not signal-safe. */
int swvi_crash_install(const swv_crash_options *options, bool interposed);
void swvi_crash_uninstall(void);
int swvi_crash_attach_thread(void);
void swvi_crash_attach_others(void);
int swvi_crash_create_thread(swvi_pthread_create_fn *next, pthread_t *thread,
                             const pthread_attr_t *attributes, void *(*start)(void *),
                             void *argument);
int swvi_crash_create_c11_thread(swvi_thrd_create_fn *next, thrd_t *thread, thrd_start_t start,
                                 void *argument);

/* signals.c: our handler stands in the kernel, and the host sees its own. */
void swvi_signal_adopt(int number);
void swvi_signal_release(int number);
void swvi_signal_notice_reset(int number);
void swvi_signal_notice_altstack_users(void);
bool swvi_signal_is_handled_by_us(int number);
bool swvi_signal_wants_altstack(int number);
bool swvi_signal_is_default(int number);
bool swvi_signal_is_ignored(int number);
void swvi_signal_call_host(int number, siginfo_t *info, void *context);
int swvi_signal_set_action(swvi_sigaction_fn *next, int number, const struct sigaction *action,
                           struct sigaction *old);
sighandler_t swvi_signal_set_handler(swvi_signal_fn *next, int number, sighandler_t handler);
uintptr_t swvi_signal_host_handler(int number);

/* masks.c. A new thread calls the first, with what the second gave its creator. */
void swvi_mask_open(uint64_t creator_opened, bool handles_sigurg);
uint64_t swvi_mask_opened(void);
void swvi_mask_before_wait(const sigset_t *set);

/* If the host waits for a signal that we opened, closes it, sends it again and gives true. */
bool swvi_mask_give_back(int number, siginfo_t *info, ucontext_t *context);

/* redeliver.c. If this gives true, return from the handler; its next run calls the second. */
bool swvi_redeliver(int number, siginfo_t *info, ucontext_t *context);
void swvi_redeliver_finish(ucontext_t *context);

/* fault.c */
void swvi_fault_handler(int number, siginfo_t *info, void *context);
void swvi_fault_before_exit(void);
void swvi_fault_before_kill(pid_t pid, int number);

/* dump.c. context is the calling thread's. */
int swvi_dump_threads(const void *context, int fd);

#endif
