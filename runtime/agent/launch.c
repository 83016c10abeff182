#include "runtime/agent/launch.h"

#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/util.h"
#include "runtime/agent/environment.h"
#include "runtime/agent/sandbox.h"
#include "runtime/signals/system.h"

#define DESCRIPTOR_FOLDER "/proc/self/fd/"

static struct swvi_invitation recorder;
static struct sockaddr_un recorder_address;

void swvi_launch_report_to(const struct swvi_invitation *invitation)
{
    recorder = *invitation;
    recorder_address = swvi_recorder_address(invitation);
}

/* A long path keeps its end. One that goes through a descriptor says nothing, so it is resolved. */
static void name_program(const char *path, struct swvi_unsampled *message)
{
    size_t room = sizeof message->path - 1, length = strlen(path);
    if (strncmp(path, DESCRIPTOR_FOLDER, strlen(DESCRIPTOR_FOLDER)) != 0 ||
        SYSTEM(readlinkat, AT_FDCWD, path, message->path, room) < 0)
        memcpy(message->path, length > room ? path + length - room : path,
               length > room ? room : length);
}

static NOINLINE void tell_recorder(const char *path, struct swvi_obstacle obstacle)
{
    long fd = SYSTEM(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    struct swvi_unsampled message = {.version = PROTOCOL_VERSION, .obstacle = obstacle};
    memcpy(message.secret, recorder.secret, sizeof message.secret);
    name_program(path, &message);
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    if (SYSTEM(connect, fd, &recorder_address, sizeof recorder_address) == 0 &&
        SYSTEM(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        (peer.uid == recorder.uid || peer.pid == (pid_t)recorder.pid))
        SYSTEM(sendto, fd, &message, sizeof message, MSG_NOSIGNAL);
    SYSTEM(close, fd);
}

static bool judge(int folder, const char *path)
{
    struct swvi_obstacle obstacle = {.kind = OBSTACLE_UNREADABLE_AGENT};
    if (swvi_environment_reaches_agent())
        obstacle = swvi_obstacle_find(folder, path);
    /* Shells search PATH by trying to run what is not there. */
    if (obstacle.kind != OBSTACLE_NONE && recorder.pid && swvi_is_runnable(folder, path))
        tell_recorder(path, obstacle);
    return swvi_obstacle_allows_variables(obstacle);
}

/* The descriptor itself may be one that cannot be read from. */
static bool judge_descriptor(int fd)
{
    char path[sizeof DESCRIPTOR_FOLDER + 10] = DESCRIPTOR_FOLDER;
    char *end = path + strlen(DESCRIPTOR_FOLDER);
    unsigned number = (unsigned)fd, unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit; unit /= 10)
        *end++ = (char)('0' + number / unit % 10);
    return judge(AT_FDCWD, path);
}

/* Searches as execvp does, and with no more stack than that takes. */
static bool judge_in_path(int folder, const char *name)
{
    const char *list = getenv("PATH");
    list = list ? list : "/bin:/usr/bin";
    size_t longest = 0, name_size = strnlen(name, NAME_MAX + 1) + 1;
    for (const char *at = list; *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        longest = length > longest && length < PATH_MAX ? length : longest;
        at += length;
    }
    char *path = alloca(longest + 1 + name_size);
    for (; name_size <= NAME_MAX + 1; list++) {
        size_t length = strcspn(list, ":");
        if (length <= longest) {
            char *end = mempcpy(mempcpy(path, list, length), "/", length ? 1 : 0);
            memcpy(end, name, name_size);
            if (swvi_is_runnable(folder, path))
                return judge(folder, path);
        }
        list += length;
        if (!*list)
            break;
    }
    return swvi_environment_reaches_agent();
}

/* One of glibc's file actions, for which it has no reader. The layout is that since 2.29. */
struct spawn_action {
    enum {
        ACTION_CHDIR = 3,
        ACTION_FCHDIR = 4
    } kind;
    union {
        const char *path;
        int fd;
        char largest[24];
    };
};

/* The folder in which the actions leave the child. The caller closes it if it is not negative. */
static int folder_after(const posix_spawn_file_actions_t *actions)
{
    const struct spawn_action *list = (const void *)actions->__actions;
    int folder = AT_FDCWD;
    for (const struct spawn_action *at = list; actions->__used > at - list; at++) {
        if (at->kind != ACTION_CHDIR && at->kind != ACTION_FCHDIR)
            continue;
        bool by_path = at->kind == ACTION_CHDIR;
        long next = SYSTEM(openat, by_path ? folder : at->fd, by_path ? at->path : ".",
                           O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0)
            SYSTEM(close, folder);
        folder = next < 0 ? -1 : (int)next;
    }
    return folder;
}

static bool judge_launch(const struct swvi_launch *launch)
{
    if (!launch->path)
        return judge_descriptor(launch->folder);
    int folder = launch->actions ? folder_after(launch->actions) : launch->folder;
    bool allows = launch->is_searched && !strchr(launch->path, '/')
                      ? judge_in_path(folder, launch->path)
                      : judge(folder, launch->path);
    if (launch->actions && folder >= 0)
        SYSTEM(close, folder);
    return allows;
}

static bool needs_hosts_descriptors(const struct swvi_launch *launch)
{
    const struct spawn_action *list =
        launch->actions ? (const void *)launch->actions->__actions : NULL;
    for (int i = 0; list && i < launch->actions->__used; i++)
        if (list[i].kind == ACTION_FCHDIR)
            return true;
    return launch->folder != AT_FDCWD;
}

struct verdict {
    const struct swvi_launch *launch;
    bool allows_agent;
};

static void reach_verdict(void *argument)
{
    struct verdict *verdict = argument;
    verdict->allows_agent = judge_launch(verdict->launch);
}

bool swvi_launch_allows_agent(const struct swvi_launch *launch)
{
    if (swvi_sandbox_is_entered())
        return swvi_sandbox_reaches_agent();
    if (needs_hosts_descriptors(launch))
        return judge_launch(launch);
    struct verdict verdict = {launch, false};
    swvi_call_sparing_descriptors(reach_verdict, &verdict);
    return verdict.allows_agent;
}
