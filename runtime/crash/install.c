/* Installing: everything that a handler cannot do is done here, ahead of time. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/debug_file.h"
#include "base/util.h"
#include "jitreg/lineage.h"
#include "runtime/crash/destination.h"
#include "runtime/crash/report.h"
#include "runtime/crash/report_file.h"
#include "runtime/signals/threads.h"

#define KNOWN_FLAGS \
    (SWV_CRASH_RAW_ONLY | SWV_CRASH_REPORT_FIRST | SWV_CRASH_NO_HOOKS | SWV_CRASH_VM_INTERNALS)

/* Room for all the frames that one report prints, each with the longest name and path. */
#define CRASH_WIRE_ROOM (2 << 20)

void __asan_init(void) __attribute__((weak));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* All settings ever published stay reachable from here, for leak checkers. */
static const struct swvi_crash_settings *volatile newest;

/* What `stackweave catch` installed, or nothing: the host can add to it, but take nothing away. */
static const struct swvi_crash_settings nothing = {.timeout_ms = DEFAULT_TIMEOUT_MS,
                                                   .fd = STDERR_FILENO},
                                        *least = &nothing;

static char *runnable(const char *path)
{
    struct stat file;
    bool can = stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
    return can ? realpath(path, NULL) : NULL;
}

static char *command_in(const char *folder, size_t length, const char *below)
{
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%.*s/%s/stackweave", (int)length, folder, below);
    return size > 0 && (size_t)size < sizeof path ? runnable(path) : NULL;
}

/* We may lie in LIB_DIR or in a folder of its own under that, and BIN_DIR shares its prefix. */
static char *command_beside_us(void)
{
    struct dl_find_object object;
    if (_dl_find_object(&swvi_crash, &object) < 0 || !object.dlfo_link_map->l_name[0])
        return NULL;
    char *path = realpath(object.dlfo_link_map->l_name, NULL), *command = NULL;
    for (char *at = path; at && (at = strstr(at, "/" LIB_DIR "/")); at++) {
        char *nearer = command_in(path, (size_t)(at - path), BIN_DIR);
        if (nearer) {
            free(command);
            command = nearer;
        }
    }
    free(path);
    return command;
}

static char *find_command(void)
{
    char *command = command_beside_us();
    for (const char *path = secure_getenv("PATH"); !command && path && *path;) {
        size_t length = strcspn(path, ":");
        if (*path == '/')
            command = command_in(path, length, ".");
        path += length + (path[length] == ':');
    }
    return command;
}

/*
 * AddressSanitizer's handler of SIGSEGV, or 0. It is known by the object that holds it. If that is
 * the program itself, the handler could as well be the host's, unless the host has yet to run.
 */
static uintptr_t find_sanitizer_handler(bool before_main)
{
    struct sigaction action;
    struct dl_find_object sanitizer, handler;
    if (!__asan_init || swvi_signals_owner->set_action(__sigaction, SIGSEGV, NULL, &action) < 0 ||
        _dl_find_object((void *)__asan_init, &sanitizer) < 0 ||
        _dl_find_object((void *)action.sa_handler, &handler) < 0)
        return 0;
    bool certain = before_main || sanitizer.dlfo_link_map->l_name[0];
    return certain && handler.dlfo_link_map == sanitizer.dlfo_link_map
               ? (uintptr_t)action.sa_handler
               : 0;
}

static bool can_dump_on(int number)
{
    struct sigaction action;
    return number > 0 && number < NSIG && !(NO_DUMP_SIGNALS & SIGNAL_BIT(number)) &&
           __sigaction(number, NULL, &action) == 0;
}

int swvi_crash_prepare_file(const char *path, char absolute[PATH_MAX])
{
    char folder[PATH_MAX] = "";
    if (*path != '/' && !getcwd(folder, sizeof folder))
        return -errno;
    if (snprintf(absolute, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = open(absolute, REPORT_FILE_FLAGS, REPORT_FILE_MODE);
    return fd < 0 || close(fd) < 0 ? -errno : 0;
}

/* `catch` has created its file already. A program that cannot open it must still get reports. */
static int keep_path(const char *path, bool prepared, struct swvi_crash_settings *settings)
{
    char absolute[PATH_MAX];
    if (path && !prepared) {
        int error = swvi_crash_prepare_file(path, absolute);
        if (error)
            return error;
        path = absolute;
    }
    path = path ? path : least->path;
    return path && !(settings->path = strdup(path)) ? -ENOMEM : 0;
}

/* Only the agent comes before the program has written to its perf map, and only the first time. */
static const char *describe_lineage(void)
{
    static char text[160];
    if (*text)
        return text;
    struct swvi_lineage lineage;
    swvi_lineage_begin(&lineage);
    const struct swvi_generation *own = lineage.generations;
    snprintf(text, sizeof text, LINEAGE_VARIABLE "=" LINEAGE_FORMAT, own->pid, own->began_ns,
             own->before.inode, own->before.size, own->before.changed_ns, own->before.digest);
    return text;
}

/* "NAME=value", from malloc; or NULL. */
static char *copy_variable(const char *name)
{
    const char *value = secure_getenv(name);
    char *entry;
    return value && asprintf(&entry, "%s=%s", name, value) >= 0 ? entry : NULL;
}

static int read_options(const swv_crash_options *given, bool from_agent,
                        struct swvi_crash_settings *settings)
{
    swv_crash_options options;
    int error = swvi_copy_sized(&options, sizeof options, given);
    if (error)
        return error;
    if (options.flags & ~KNOWN_FLAGS)
        return -EOPNOTSUPP;
    if (options.dump_signal && !can_dump_on(options.dump_signal))
        return -EINVAL;
    struct stat file = {0};
    if (options.fd &&
        (fstat(options.fd, &file) < 0 || (fcntl(options.fd, F_GETFL) & O_ACCMODE) == O_RDONLY))
        return -EBADF;
    *settings = (struct swvi_crash_settings){
        .flags = options.flags | least->flags,
        .timeout_ms = options.timeout_ms ? options.timeout_ms : least->timeout_ms,
        .fd = options.fd ? options.fd : STDERR_FILENO,
        .file = file,
        .lineage = from_agent ? describe_lineage() : least->lineage,
        .signals = FATAL_SIGNALS | least->signals |
                   (options.dump_signal ? SIGNAL_BIT(options.dump_signal) : 0),
        .command = options.command ? runnable(options.command) : find_command(),
    };
    fstat(STDERR_FILENO, &settings->stderr_file);
    if (options.command && !settings->command)
        return -ENOENT;
    settings->library_path = copy_variable("LD_LIBRARY_PATH");
    settings->debug_dirs = copy_variable(DEBUG_DIRS_VARIABLE);
    return keep_path(options.path, from_agent, settings);
}

static void in_fork_child(void)
{
    swvi_crash.reporter = 0;
    swvi_crash.report_end = 0;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static int prepare_process(void)
{
    if (swvi_crash.report)
        return 0;
    /* A return from main must not end the process under a thread that is reporting. */
    if (pthread_atfork(NULL, NULL, in_fork_child) || atexit(swvi_fault_before_exit))
        return -ENOMEM;
    swvi_crash.report = swvi_report_create(CRASH_WIRE_ROOM);
    return swvi_crash.report ? 0 : -ENOMEM;
}

static void describe_client(struct swvi_crash_settings *settings, bool from_agent)
{
    uint64_t dump_signals = settings->signals & ~FATAL_SIGNALS;
    struct swvi_signal_client *client = &settings->client;
    *client = (struct swvi_signal_client){.signals = settings->signals,
                                          .take = swvi_fault_take,
                                          .deliver = swvi_fault_deliver,
                                          .before_exit = swvi_fault_before_exit,
                                          .before_kill = swvi_fault_before_kill};
    if (((settings->flags & SWV_CRASH_NO_HOOKS) && !least->signals) || !swvi_signals_hook_objects())
        return;
    /* A dump reaches other threads by SIGURG. A program that links us may ask for one by a call. */
    uint64_t sigurg = dump_signals || !from_agent ? SIGNAL_BIT(SIGURG) : 0;
    client->signals |= sigurg;
    client->keep_open = FAULT_SIGNALS | dump_signals | sigurg;
    client->follows_threads = true;
}

static int publish(const struct swvi_crash_settings *settings)
{
    swvi_destination_prepare(settings);
    swvi_crash.settings = settings;
    return swvi_signals_serve(CLIENT_CRASH, settings->signals ? &settings->client : NULL);
}

static void reach_threads(bool from_agent)
{
    if (swvi_crash.is_under_catch)
        return; /* every thread has passed through the agent's hooks */
    swvi_crash.is_under_catch = from_agent;
    swvi_threads_equip_all();
}

/* The sampler's errors do not concern crash reports. */
int swvi_crash_attach_thread(void)
{
    int error = swvi_threads_add_caller(0);
    return swvi_thread_self() ? 0 : error;
}

int swvi_crash_install(const swv_crash_options *options, bool from_agent)
{
    struct swvi_crash_settings *settings = calloc(1, sizeof *settings);
    if (!settings)
        return -ENOMEM;
    swv_decoder_load();
    pthread_mutex_lock(&lock);
    int error = read_options(options, from_agent, settings);
    if (!error)
        error = prepare_process();
    if (!error)
        error = swvi_crash_attach_thread();
    if (!error) {
        uintptr_t known = swvi_crash.settings->sanitizer;
        settings->sanitizer = known ? known : find_sanitizer_handler(from_agent);
        describe_client(settings, from_agent);
        settings->earlier = newest;
        newest = settings;
        if (from_agent)
            least = settings;
        error = publish(settings);
        swvi_crash_attach_thread(); /* again, to hold open what the client has just asked for */
        if (!(settings->flags & SWV_CRASH_NO_HOOKS))
            reach_threads(from_agent);
    } else {
        free(settings->command);
        free(settings->path);
        free(settings->library_path);
        free(settings->debug_dirs);
        free(settings);
    }
    pthread_mutex_unlock(&lock);
    return error;
}

void swvi_crash_uninstall(void)
{
    pthread_mutex_lock(&lock);
    if (swvi_crash.settings->signals)
        publish(least);
    pthread_mutex_unlock(&lock);
}

void swvi_crash_withdraw(void)
{
    pthread_mutex_lock(&lock);
    bool host_has_added = swvi_crash.settings != least;
    least = &nothing;
    swvi_crash.is_under_catch = false;
    if (!host_has_added)
        publish(least);
    pthread_mutex_unlock(&lock);
}

int swv_crash_install(const swv_crash_options *options)
{
    swv_modules_index();
    return swvi_crash_owner->install(options, false);
}

void swv_crash_uninstall(void)
{
    swvi_crash_owner->uninstall();
}

int swv_crash_thread_attach(void)
{
    return swvi_crash_owner->thread_attach();
}
