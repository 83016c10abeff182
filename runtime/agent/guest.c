#include "runtime/agent/guest.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/each_module.h"
#include "base/handed_descriptor.h"
#include "runtime/agent/agent.h"
#include "runtime/sampler/state.h"
#include "runtime/signals/owner.h"

/*
 * Held while a guest loads libraries or changes the agent. A fork waits for that, or its child
 * would find the work half done. But it may hold a lock that the guest needs, so not for long.
 */
static pthread_mutex_t busy = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static SIGNAL_SAFE_TLS const struct swvi_guest_request *own_request;

static bool become_busy(unsigned seconds)
{
    struct timespec end = swvi_from_ns(swvi_clock_ns(CLOCK_MONOTONIC) + seconds * NS_PER_SECOND);
    return pthread_mutex_clocklock(&busy, CLOCK_MONOTONIC, &end) == 0;
}

static void before_fork(void)
{
    become_busy(1);
}

static void end_busy(void)
{
    pthread_mutex_unlock(&busy);
}

static void after_fork_in_child(void)
{
    busy = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static int stop_listing(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)info, (void)size, (void)user;
    return 1;
}

/* The first listing registers a handler that holds listings off, which must run after ours. */
static void watch_forks(void)
{
    swvi_each_module(stop_listing, NULL);
    pthread_atfork(before_fork, end_busy, after_fork_in_child);
}

pid_t swvi_guest_amend(struct swvi_hello *hello)
{
    if (!own_request)
        return 0;
    memcpy(hello->name, own_request->name, sizeof hello->name);
    hello->started = (struct timespec){0};
    hello->lineage = own_request->lineage;
    return gettid();
}

/* A recorder may come to a forked child that has just begun to sample for it. */
static int start_recording(struct swvi_guest_request *request, int connection)
{
    static uint64_t served;
    /* In a user namespace, the recorder's user has another number. */
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size))
        return -errno;
    request->invitation.uid = peer.uid;
    request->invitation.pid = (uint32_t)peer.pid;
    char text[INVITATION_TEXT_BYTES];
    swvi_invitation_text(&request->invitation, text);
    swvi_signals_owner->before_wait(&(sigset_t){{request->awaited}});
    own_request = request;
    int error = stackweave_agent_start(text, NULL);
    own_request = NULL;
    if (!error) {
        served = request->invitation.address;
        swvi_agent_redirect_own_hooks();
    }
    return error == -EBUSY && served == request->invitation.address ? 0 : error;
}

/* Does the part of a request that forks must wait for. */
static int prepare(struct swvi_guest_request *request, int connection, struct swvi_guest_dump *dump)
{
    bool begins_dump = request->task >= GUEST_CAPTURE && !dump->report;
    if (request->task != GUEST_RECORD && !begins_dump)
        return 0;
    if (!become_busy(10))
        return -EBUSY;
    int error = request->task == GUEST_RECORD ? start_recording(request, connection)
                                              : swvi_guest_dump_begin(dump);
    dlerror(); /* which frees the text of any error */
    end_busy();
    return error;
}

static void serve(struct swvi_guest_request *request, int file, int connection,
                  struct swvi_guest_dump *dump)
{
    struct swvi_guest_answer answer = {.error = prepare(request, connection, dump)};
    if (!answer.error) {
        switch (request->task) {
        case GUEST_RECORD:
            answer.value = swvi_mask_held_offset();
            break;
        case GUEST_ADOPT:
            swvi_adopt_strangers(request->tid);
            break;
        case GUEST_ADOPT_READER:
            if (swvi_mask_note_reader(request->tid))
                swvi_adopt_strangers(request->tid);
            break;
        case GUEST_CAPTURE:
            answer.error = swvi_guest_dump_capture(dump, request, file);
            break;
        case GUEST_NOTE:
            swvi_guest_dump_note(dump, request);
            break;
        default:
            swvi_guest_dump_send(dump, connection);
            return;
        }
    }
    send(connection, &answer, sizeof answer, MSG_NOSIGNAL);
}

void *stackweave_agent_guest(void *stub, size_t stub_size, int connection)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    munmap(stub, stub_size);
    prctl(PR_SET_NAME, OWN_THREAD_NAME);
    pthread_once(&once, watch_forks);
    struct swvi_guest_greeting greeting;
    memset(&greeting, 0, sizeof greeting);
    greeting.magic = GUEST_MAGIC;
    greeting.version = GUEST_VERSION;
    greeting.protocol_version = PROTOCOL_VERSION;
    greeting.tid = gettid();
    send(connection, &greeting, sizeof greeting, MSG_NOSIGNAL);

    struct swvi_guest_dump dump = {0};
    for (bool goes_on = true; goes_on;) {
        struct swvi_guest_request request;
        int file;
        goes_on = swvi_receive_with(connection, &request, sizeof request, &file) == sizeof request;
        if (goes_on)
            serve(&request, file, connection, &dump);
        if (file >= 0)
            close(file);
    }
    swvi_guest_dump_end(&dump);
    close(connection);
    return NULL;
}

void *stackweave_agent_rehouse(void *unused)
{
    (void)unused;
    pthread_detach(pthread_self());
    prctl(PR_SET_NAME, OWN_THREAD_NAME);
    if (!become_busy(10))
        return NULL;
    if (swvi_sampler_service()->step_aside(false))
        swvi_sampler_service()->step_back(true);
    end_busy();
    return NULL;
}
