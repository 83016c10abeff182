/*
 * Serving a program that is about to change its root or its user: see runtime/crash/server.h.
 *
 * The program confines itself because it may be taken over, and we keep the rights that it gives
 * up. So no path that it sends is ever opened. We read only the files that it had loaded when we
 * began, and only append to the file that we were given.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "cli/catch/catch.h"
#include "cli/cli.h"
#include "runtime/crash/wire.h"
#include "symbols/maps.h"

struct loaded_file {
    uintptr_t start, end; /* of its first mapping */
    char *path;
};

static struct loaded_file *files;
static size_t file_count;
static bool has_file;

static bool list_files(pid_t pid)
{
    FILE *maps = swvi_maps_open(pid);
    size_t capacity = 0;
    bool listed = maps;
    for (struct mapping mapping; listed && swvi_maps_next(maps, &mapping);) {
        if (mapping.offset || mapping.shared ||
            (mapping.path[0] != '/' && strcmp(mapping.path, "[vdso]") != 0))
            continue;
        char *path = strdup(mapping.path);
        listed = path && swvi_array_reserve(&files, &capacity, file_count + 1, sizeof *files);
        if (listed)
            files[file_count++] = (struct loaded_file){mapping.start, mapping.end, path};
        else
            free(path);
    }
    if (maps)
        fclose(maps);
    return listed;
}

/* A script's file is not read either, so its functions keep the names that the VM gave them. */
static void use_loaded_files_only(swv_frame *frame, swv_module *module)
{
    frame->flags &= ~(uint32_t)SWV_FRAME_SOURCE_FILE;
    for (const struct loaded_file *file = files; file < files + file_count; file++) {
        if (file->start <= module->start && module->start < file->end) {
            module->path = file->path;
            return;
        }
    }
    frame->module = NULL;
}

static int add_names(struct swvi_wire_mailbox *box, const struct swvi_process_desc *process,
                     const char *request, size_t size)
{
    const size_t header = sizeof(struct swvi_wire_header);
    char *reply = NULL;
    size_t reply_size = 0;
    FILE *out = size >= header ? open_memstream(&reply, &reply_size) : NULL;
    if (!out)
        return -EINVAL;
    fputs(NAMES_HEADING, out);
    bool named = swvi_catch_print_names(out, process, request + header, size - header,
                                        use_loaded_files_only, false);
    if (fclose(out) != 0)
        return -ENOMEM;
    memcpy(box->reply, reply, reply_size < sizeof box->reply ? reply_size : sizeof box->reply);
    box->reply_size = (uint32_t)reply_size;
    free(reply);
    return named ? 0 : -EINVAL;
}

static int append(const char *text, size_t size)
{
    struct stat file;
    if (!has_file || fstat(JOB_REPORT_FILE_FD, &file) < 0 || !file.st_nlink)
        return -ENOENT;
    for (size_t done = 0; done < size;) {
        ssize_t written = write(JOB_REPORT_FILE_FD, text + done, size - done);
        if (written <= 0)
            return written ? -errno : -EIO;
        done += (size_t)written;
    }
    return 0;
}

/* The request is copied first, since the program could change it while it is being checked. */
static int answer(struct swvi_wire_mailbox *box, const struct swvi_process_desc *process)
{
    static char request[sizeof box->request];
    size_t size = box->request_size;
    box->reply_size = 0;
    if (size > sizeof request)
        return -EINVAL;
    memcpy(request, box->request, size);
    return box->kind == REQUEST_APPEND ? append(request, size)
                                       : add_names(box, process, request, size);
}

static void *exit_with_last_client(void *fd)
{
    while (flock((int)(intptr_t)fd, LOCK_EX) < 0 && errno == EINTR)
        continue;
    _exit(0);
}

static _Noreturn void serve(struct swvi_wire_mailbox *box, int fd)
{
    /* With no pid, nothing is taken from /proc, where the program could show us other files. */
    struct swvi_process_desc process = {0};
    clock_gettime(CLOCK_REALTIME, &process.started);
    pthread_t thread;
    if (pthread_create(&thread, NULL, exit_with_last_client, (void *)(intptr_t)fd) != 0)
        _exit(SWVI_EXIT_FAILURE);
    for (uint32_t done = 0;;) {
        syscall(SYS_futex, &box->asked, FUTEX_WAIT, done, NULL, NULL, 0);
        uint32_t ticket = box->asked;
        if (ticket == done)
            continue;
        box->error = answer(box, &process);
        box->answered = done = ticket;
    }
}

/* Out of the program's folder and session, and of the pipes that its supervisor waits on. */
static bool detach(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return false;
    sigset_t none;
    sigemptyset(&none);
    signal(SIGXFSZ, SIG_IGN);
    return close(null) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 && setsid() >= 0 &&
           chdir("/") == 0;
}

int swvi_catch_serve(pid_t pid)
{
    /* Only a regular file is kept: the reader of a pipe waits until all of its writers have gone.
     */
    struct stat file;
    has_file = fstat(JOB_REPORT_FILE_FD, &file) == 0 && S_ISREG(file.st_mode);
    if (!has_file)
        close(JOB_REPORT_FILE_FD);
    /* The mailbox is opened anew, because the descriptor that we got holds the program's lock. */
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", JOB_MAILBOX_FD);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    close(JOB_MAILBOX_FD);
    struct swvi_wire_mailbox *box =
        mmap(NULL, sizeof *box, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (box == MAP_FAILED || !list_files(pid))
        return SWVI_EXIT_FAILURE;
    box->has_file = has_file;
    pid_t server = fork();
    if (server == 0 && detach())
        serve(box, fd);
    return server > 0 ? 0 : SWVI_EXIT_FAILURE;
}
