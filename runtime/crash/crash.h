/* What the parts of crash reporting ask of each other, within the owning copy. */
#ifndef SWV_RUNTIME_CRASH_CRASH_H
#define SWV_RUNTIME_CRASH_CRASH_H

#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "runtime/crash/service.h"
#include "runtime/signals/clients.h"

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
    char *debug_dirs;    /* likewise */
    const char *lineage; /* LINEAGE_VARIABLE with its value, for the command; or NULL */
    char *command;       /* NULL if it was not found */
    char *path;          /* of the file for reports, absolute; or NULL */
    struct swvi_signal_client client;
    const struct swvi_crash_settings *earlier;
};

struct swvi_crash_state {
    _Atomic(const struct swvi_crash_settings *) settings; /* never NULL */
    _Atomic pid_t reporter;      /* the thread that took the one crash report, or 0 */
    _Atomic uint64_t report_end; /* when that report was finished, or 0 */
    bool is_under_catch;
    struct swvi_report *report; /* set aside for the crash */
};

extern struct swvi_crash_state swvi_crash;

/* A vfork child must leave nothing behind in the memory that it shares. */
static inline bool swvi_crash_owns_memory(void)
{
    return swvi_signals_in_own_process();
}

/* install.c, which is not signal-safe. */
int swvi_crash_install(const swv_crash_options *options, bool from_agent);
void swvi_crash_uninstall(void);
void swvi_crash_withdraw(void);
int swvi_crash_attach_thread(void);

/* fault.c: the calls of crash reports as a client of the owner of signals. */
bool swvi_fault_take(int number, siginfo_t *info, ucontext_t *context);
void swvi_fault_deliver(int number, siginfo_t *info, ucontext_t *context,
                        const struct swvi_action *host);
void swvi_fault_before_exit(void);
void swvi_fault_before_kill(pid_t pid, int number);

/* confinement.c: the host is about to change its root, or its effective user. Signal-safe. */
void swvi_crash_before_chroot(void);
void swvi_crash_before_setuid(uid_t effective);

/* dump.c. context is the calling thread's. */
int swvi_dump_threads(const void *context, int fd);

#endif
