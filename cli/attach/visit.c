#include "cli/attach/visit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>

#include "base/handed_descriptor.h"
#include "cli/attach/inject.h"
#include "cli/attach/status.h"

/* Our thread may wait for the loader's lock, and be one among many on a busy machine. */
#define ANSWER_MS 20000
#define LOADING_MS 250

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static int ms_until(uint64_t end_ns)
{
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    return end_ns > now_ns ? (int)((end_ns - now_ns) / NS_PER_MS) : 0;
}

/* Anybody can connect, so only the process itself is given the secret and the agent. */
static void admit(struct swvi_visit *visit, int timeout_ms)
{
    uint64_t end_ns = swvi_clock_ns(CLOCK_MONOTONIC) + (uint64_t)timeout_ms * NS_PER_MS;
    while (visit->connection < 0 && ms_until(end_ns) &&
           is_readable(visit->door, ms_until(end_ns))) {
        int fd = accept4(visit->door, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        struct ucred peer;
        socklen_t size = sizeof peer;
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
            peer.pid == visit->target->pid &&
            swvi_send_with(fd, visit->secret, sizeof visit->secret, visit->agent) > 0)
            visit->connection = fd;
        else if (fd >= 0)
            close(fd);
    }
}

void swvi_visit_await(const struct swvi_visit *visit, int timeout_ms)
{
    if (visit->connection >= 0)
        is_readable(visit->connection, timeout_ms);
}

/* Loading takes a millisecond or two. A child that was forked meanwhile might never load more. */
static void await_loading(void *argument)
{
    admit(argument, LOADING_MS);
    swvi_visit_await(argument, LOADING_MS);
}

static bool report_silence(struct swvi_visit *visit, bool has_hung_up)
{
    struct swvi_target *target = visit->target;
    if (!swvi_target_check(target))
        return false;
    return has_hung_up
               ? swvi_target_fail(target, "it has ended, or has run another program; try again")
               : swvi_target_fail(target,
                                  "our thread in it did not answer; another may be stuck "
                                  "in the loader or the allocator, or sockets be forbidden");
}

bool swvi_visit_hear(struct swvi_visit *visit, void *bytes, size_t *size)
{
    if (visit->connection < 0 || !is_readable(visit->connection, ANSWER_MS))
        return report_silence(visit, false);
    ssize_t received = recv(visit->connection, bytes, *size, 0);
    *size = received > 0 ? (size_t)received : 0;
    return received > 0 || report_silence(visit, true);
}

bool swvi_visit_ask(struct swvi_visit *visit, const struct swvi_guest_request *request, int file,
                    struct swvi_guest_answer *answer)
{
    size_t size = sizeof *answer;
    *answer = (struct swvi_guest_answer){.error = -EPROTO};
    if (request && swvi_send_with(visit->connection, request, sizeof *request, file) < 0)
        return report_silence(visit, true);
    if (!swvi_visit_hear(visit, answer, &size))
        return false;
    if (answer->error > 0 || answer->error < -4095)
        answer->error = -EPROTO;
    return true;
}

static bool hear_greeting(struct swvi_visit *visit)
{
    char text[512] = "";
    size_t size = sizeof text - 1;
    for (int waited = 0;
         waited < ANSWER_MS && visit->connection < 0 && swvi_living_thread(visit->target->pid);
         waited += 100)
        admit(visit, 100);
    if (!swvi_visit_hear(visit, text, &size))
        return false;
    if (*text)
        return swvi_target_fail(
            visit->target,
            "it could not load the agent: %s. Its glibc must be as new as ours, "
            "and it must be able to read the agent's file, by its path or "
            "through /proc",
            text);
    struct swvi_guest_greeting greeting;
    memcpy(&greeting, text, sizeof greeting);
    visit->guest_tid = greeting.tid;
    return (greeting.magic == GUEST_MAGIC && greeting.version == GUEST_VERSION &&
            greeting.protocol_version == PROTOCOL_VERSION) ||
           swvi_target_fail(visit->target, "it holds the agent of another version of stackweave; "
                                           "use that version, or restart it");
}

/* In another mount namespace, the path may lead nowhere, or to a different file. */
static bool sees_same_file(pid_t pid, const char *path)
{
    char through_root[PATH_MAX + 32];
    snprintf(through_root, sizeof through_root, "/proc/%d/root%s", swvi_living_thread(pid), path);
    struct stat ours, theirs;
    return stat(path, &ours) == 0 && stat(through_root, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* Given a descriptor of the file itself, a container's root could open that again for writing. */
static bool copy_agent(struct swvi_visit *visit, const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    visit->agent = memfd_create(AGENT_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    ssize_t sent = visit->agent < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(visit->agent, file, NULL, 1 << 20);
    close(file);
    return !sent &&
           fcntl(visit->agent, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) == 0;
}

bool swvi_visit_begin(struct swvi_visit *visit, struct swvi_target *target, const char *agent_path)
{
    *visit = (struct swvi_visit){.target = target, .door = -1, .connection = -1, .agent = -1};
    if (!swvi_target_check(target) || (visit->door = swvi_target_socket(target)) < 0)
        return false;
    struct swvi_invitation chance = {0};
    bool is_random = getrandom(&chance, sizeof chance, 0) == sizeof chance;
    struct swvi_stub_orders orders = {.secret = {chance.secret[0], chance.secret[1]},
                                      .entry_name = GUEST_ENTRY,
                                      .address = swvi_recorder_address(&chance)};
    memcpy(visit->secret, chance.secret, sizeof visit->secret);
    if (!is_random || !copy_agent(visit, agent_path) ||
        bind(visit->door, (struct sockaddr *)&orders.address, sizeof orders.address) ||
        listen(visit->door, SOMAXCONN))
        return swvi_target_fail(target, "cannot get ready: %s", strerror(errno));
    if (sees_same_file(target->pid, agent_path))
        snprintf(orders.path, sizeof orders.path, "%s", agent_path);
    return swvi_inject(target, &orders, await_loading, visit) && hear_greeting(visit);
}

void swvi_visit_end(struct swvi_visit *visit)
{
    const int held[] = {visit->connection, visit->door, visit->agent};
    for (size_t i = 0; i < ARRAY_LENGTH(held); i++)
        if (held[i] >= 0)
            close(held[i]);
    visit->connection = visit->door = visit->agent = -1;
}
