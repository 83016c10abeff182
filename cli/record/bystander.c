#include "cli/record/bystander.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/proc_stat.h"

#define PROCESS_NAME "swv-bystander"
#define WATCH_INTERVAL_MS 50

/* Each request is answered with a count. */
struct request {
    int number;    /* the signal to count, or 0 */
    pid_t stopped; /* the process to watch, or 0 */
};

/* Otherwise `pkill stackweave` would reach the bystander too, and so never the command. */
static void change_name(char **arguments)
{
    while (arguments[1])
        arguments++;
    size_t size = (size_t)(strchr(*arguments, 0) - program_invocation_name);
    memset(program_invocation_name, 0, size);
    snprintf(program_invocation_name, size, PROCESS_NAME);
    prctl(PR_SET_NAME, PROCESS_NAME);
}

static uint32_t take_pending(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    uint32_t count = 0;
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        count++;
    return count;
}

static bool is_stopped(pid_t pid)
{
    uint64_t fields[STAT_FIELDS];
    return swvi_proc_stat(pid, fields) && (fields[STAT_STATE] == 'T' || fields[STAT_STATE] == 't');
}

static void watch_until_next_request(pid_t stopped, pid_t recorder)
{
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, WATCH_INTERVAL_MS) == 0)
        if (!is_stopped(stopped))
            kill(recorder, SIGCONT);
}

static _Noreturn void stand_by(int socket, char **arguments)
{
    pid_t recorder = getppid();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    change_name(arguments);
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (struct request request; read(STDIN_FILENO, &request, sizeof request) == sizeof request;) {
        uint32_t count = request.number ? take_pending(request.number) : 0;
        send(STDIN_FILENO, &count, sizeof count, 0);
        if (request.stopped)
            watch_until_next_request(request.stopped, recorder);
    }
    _exit(0);
}

void swvi_bystander_start(struct swvi_bystander *bystander, char **arguments)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return;
    /* With no exit signal it is hidden from wait, which tells us when the last child has ended. */
    pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (pid == 0)
        stand_by(ends[1], arguments);
    close(ends[1]);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 2},
               sizeof(struct timeval));
    if (pid > 0)
        *bystander = (struct swvi_bystander){.pid = pid, .socket = ends[0]};
    else
        close(ends[0]);
}

void swvi_bystander_end(struct swvi_bystander *bystander)
{
    if (!bystander->pid)
        return;
    kill(bystander->pid, SIGKILL);
    waitpid(bystander->pid, NULL, (int)__WCLONE);
    close(bystander->socket);
    bystander->pid = 0;
}

static uint32_t ask(struct swvi_bystander *bystander, struct request request)
{
    if (!bystander->pid)
        return 0;
    /* SIGSTOP to the group, and then SIGCONT to the recorder alone, leaves it stopped. */
    siginfo_t stop = {0};
    if (waitid(P_PID, (id_t)bystander->pid, &stop, WSTOPPED | WNOHANG | (int)__WCLONE) == 0 &&
        stop.si_pid) {
        kill(bystander->pid, SIGCONT);
        bystander->was_continued = true;
    }
    uint32_t count;
    if (send(bystander->socket, &request, sizeof request, MSG_NOSIGNAL) == sizeof request &&
        TEMP_FAILURE_RETRY(read(bystander->socket, &count, sizeof count)) == sizeof count)
        return count;
    swvi_bystander_end(bystander);
    return 0;
}

uint32_t swvi_bystander_count(struct swvi_bystander *bystander, int number)
{
    uint32_t count = ask(bystander, (struct request){.number = number});
    if (number != SIGCONT || !bystander->was_continued)
        return count;
    bystander->was_continued = false;
    return 0;
}

bool swvi_bystander_watch(struct swvi_bystander *bystander, pid_t stopped)
{
    ask(bystander, (struct request){.stopped = stopped});
    return bystander->pid != 0;
}
