/* The agent's part in `record`: gives the recorder a ring for each process image, and samples into
 * it. */
#include "runtime/agent/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/handed_descriptor.h"
#include "base/util.h"
#include "runtime/agent/guest.h"
#include "runtime/agent/handover.h"
#include "runtime/agent/jits.h"
#include "runtime/agent/launch.h"
#include "runtime/agent/loads.h"
#include "runtime/agent/modules.h"
#include "runtime/agent/protocol.h"
#include "runtime/agent/recorder_life.h"
#include "runtime/agent/sandbox.h"
#include "runtime/agent/vms.h"
#include "runtime/alloc/alloc.h"
#include "runtime/sampler/service.h"
#include "runtime/signals/service.h"
#include "runtime/signals/system.h"

static struct swvi_invitation invitation;
static struct swvi_hello hello;
static struct swvi_ring *own_ring;
static pid_t own_pid;
static bool follows_forks;

const char *__asan_default_options(void);

/* Without this, a host built with AddressSanitizer refuses to start behind any preloaded object. */
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

bool swvi_agent_in_own_process(void)
{
    return own_pid == getpid();
}

static bool read_invitation(const char *text)
{
    if (!text || strlen(text) != 2 * sizeof invitation)
        return false;
    for (size_t i = 0; i < sizeof invitation; i++) {
        char digits[] = {text[2 * i], text[2 * i + 1], 0};
        ((unsigned char *)&invitation)[i] = (unsigned char)strtoul(digits, NULL, 16);
    }
    const struct swvi_sampling *sampling = &invitation.sampling;
    return sampling->hz && sampling->hz <= SWV_MAX_HZ && sampling->interval <= MOST_INTERVAL &&
           sampling->max_depth <= SWV_MAX_DEPTH;
}

/* Never waits: a recorder that is stopped must not stop the host. */
static int connect_to_recorder(void)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    struct sockaddr_un address = swvi_recorder_address(&invitation);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        (peer.uid == invitation.uid || peer.pid == (pid_t)invitation.pid))
        return fd;
    close(fd);
    return -1;
}

/* Returns its descriptor or an error. Sealed, so that the recorder can read it without a fault. */
static int create_ring(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof *own_ring)
        return -EFBIG; /* ftruncate would raise SIGXFSZ */
    int fd = memfd_create("stackweave", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;
    void *ring = MAP_FAILED;
    if (fchmod(fd, 0600) == 0 && ftruncate(fd, sizeof *own_ring) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        ring = mmap(NULL, sizeof *own_ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        int error = -errno;
        close(fd);
        return error;
    }
    madvise(ring, sizeof *own_ring, MADV_DONTFORK);
    madvise(ring, sizeof *own_ring, MADV_DONTDUMP);
    own_ring = ring;
    own_ring->magic = RING_MAGIC;
    return fd;
}

static void send_hello(int connection, int ring_fd)
{
    memcpy(hello.secret, invitation.secret, sizeof hello.secret);
    swvi_send_with(connection, &hello, sizeof hello, ring_fd);
}

void swvi_agent_send_file(int fd)
{
    struct swvi_handed_file message = {.version = PROTOCOL_VERSION};
    memcpy(message.secret, invitation.secret, sizeof message.secret);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int connection = connect_to_recorder();
    if (connection >= 0) {
        swvi_send_with(connection, &message, sizeof message, fd);
        close(connection);
    }
    pthread_setcancelstate(cancel_state, NULL);
}

static void hand_over_first_modules(void)
{
    for (size_t i = 0; i < hello.first.count; i++)
        swvi_hand_over(hello.first.paths + hello.first.modules[i].path, own_ring);
}

static int begin_run(struct swvi_run_desc run)
{
    if (!run.sampling.interval)
        return swvi_sampler_service()->begin(&run);
    struct swvi_run_desc timer = run;
    timer.after_capture = swvi_alloc_meet_vms;
    int error = swvi_sampler_service()->begin(&timer);
    return error ? error : swvi_alloc_begin(&run);
}

static void before_capture(struct swvi_ring *ring)
{
    swvi_recorder_check(ring);
    swvi_loads_take_mail(ring);
}

static void begin_sampling(int connection, bool just_forked)
{
    swvi_recorder_meet(connection);
    int ring_fd = create_ring();
    if (ring_fd >= 0)
        swvi_loads_begin(own_ring, !(invitation.sampling.capture_flags & SWV_CAPTURE_NATIVE_ONLY));
    struct swvi_run_desc run = {.ring = own_ring,
                                .sampling = invitation.sampling,
                                .skipped_tid = swvi_guest_amend(&hello),
                                .has_recorder = true,
                                .just_forked = just_forked,
                                .before_capture = before_capture,
                                .after_capture = swvi_agent_send_jit_images};
    if (ring_fd >= 0 && !swvi_sampler_offer_to_1_0())
        own_ring->troubles |= SWV_TROUBLE_OLD_LABELS;
    hello.sampler_error = ring_fd < 0 ? ring_fd : begin_run(run);
    send_hello(connection, ring_fd);
    if (ring_fd >= 0)
        close(ring_fd);
    close(connection);
}

static void before_fork(void)
{
    int saved_errno = errno;
    if (follows_forks && !swvi_sandbox_is_entered())
        swvi_lineage_before_fork(&hello.lineage);
    errno = saved_errno;
    swvi_loads_before_fork();
}

static void after_fork_in_child(void)
{
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (follows_forks) {
        own_pid = getpid();
        /* The host's filter may forbid stat. The recorder then looks at the maps itself. */
        if (swvi_sandbox_is_entered())
            hello.lineage = (struct swvi_lineage){0};
        else
            swvi_lineage_in_child(&hello.lineage);
    }
    own_ring = NULL;
    swvi_loads_after_fork();
    swvi_alloc_after_fork();
    int connection = follows_forks ? connect_to_recorder() : -1;
    if (connection >= 0)
        begin_sampling(connection, true);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static int write_path(struct dl_phdr_info *object, size_t size, void *fd)
{
    (void)size;
    return write(*(int *)fd, object->dlpi_name, strlen(object->dlpi_name) + 1) < 0;
}

void swvi_agent_inspect_and_exit(int fd)
{
    hello.version = PROTOCOL_VERSION;
    swvi_agent_attach_vms(&hello.vms);
    if (write(fd, &hello, sizeof hello) == sizeof hello)
        dl_iterate_phdr(write_path, &fd);
    _exit(0);
}

/* After the sampler's own handler, which clears the parent's state. */
static void register_fork_handler(void)
{
    pthread_atfork(before_fork, NULL, after_fork_in_child);
}

int swvi_agent_start_recording(const char *invitation_text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!read_invitation(invitation_text))
        return -EINVAL;
    int connection = connect_to_recorder();
    if (connection < 0)
        return -ECONNREFUSED;
    own_pid = getpid();
    hello.version = PROTOCOL_VERSION;
    swvi_launch_report_to(&invitation);
    clock_gettime(CLOCK_REALTIME, &hello.started);
    /* A fork keeps this name. Its own would be that of whichever thread forked. */
    prctl(PR_GET_NAME, hello.name);
    swvi_lineage_begin(&hello.lineage);
    if (!getcwd(hello.directory, sizeof hello.directory))
        hello.directory[0] = 0;
    hello.first.count = hello.first.path_bytes = 0;
    swvi_agent_list_modules(&hello.first);
    swvi_agent_attach_vms(&hello.vms);
    swv_decoder_load();
    if (invitation.sampling.unwinder)
        swv_unwinder_load((int)invitation.sampling.unwinder);
    begin_sampling(connection, false);
    follows_forks = !hello.sampler_error;
    if (follows_forks) {
        hand_over_first_modules();
        pthread_once(&once, register_fork_handler);
    } else {
        swvi_agent_stop_recording();
    }
    return hello.sampler_error;
}

bool swvi_agent_is_abandoned(void)
{
    int connection = own_ring && !own_ring->closed ? connect_to_recorder() : -1;
    if (connection >= 0)
        close(connection);
    return connection < 0;
}

void swvi_agent_stop_recording(void)
{
    follows_forks = false;
    if (!own_ring || !swvi_agent_in_own_process())
        return;
    swvi_sampler_service()->end(own_ring);
    swvi_perf_await_all(own_ring);
    swvi_loads_end();
    if (swvi_alloc_end())
        munmap(own_ring, sizeof *own_ring);
    own_ring = NULL;
}

void swvi_agent_make_room_to_lock(void)
{
    static atomic_flag is_busy;
    if (!own_ring || !swvi_agent_in_own_process() || atomic_flag_test_and_set(&is_busy))
        return;
    own_ring->troubles |= SWV_TROUBLE_MEMORY_LOCK;
    swvi_agent_stop_recording();
    atomic_flag_clear(&is_busy);
}

bool swvi_agent_before_filter(enum swvi_work allowed)
{
    if (allowed == WORK_PROCESSES)
        return true;
    if (own_ring && swvi_agent_in_own_process()) {
        follows_forks = false;
        if (!own_ring->forbidden || own_ring->forbidden > allowed)
            own_ring->forbidden = allowed + 1;
        if (allowed < WORK_SAMPLING)
            swvi_agent_stop_recording();
    }
    if (allowed < WORK_THREADS)
        swvi_signals_owner->before_filter(allowed < WORK_SAMPLING);
    /* Crash reports alone start up with little more than what a new thread takes. */
    return allowed == WORK_THREADS && !own_pid;
}

__attribute__((destructor)) static void on_process_exit(void)
{
    if (own_ring)
        swvi_sampler_service()->end(own_ring);
}
