/* Running a function on another thread, from our handler of a SIGURG that is sent to it. */
#include <errno.h>

#include "runtime/signals/owner.h"

/* clang-format off */
#include ARCH_HEADER(runtime/signals, frame.h)
/* clang-format on */

#define ANSWER_MS 1000

/* A thread may block signals for a moment, as in a handler. */
#define UNBLOCK_MS 20

enum {
    NOBODY = 0,
    RUNNING = -1
};

static atomic_bool visiting;

static struct {
    _Atomic pid_t wanted; /* a thread, which alone may change it to RUNNING and then to NOBODY */
    void (*function)(ucontext_t *context, void *user);
    void *user;
} request;

bool swvi_visit_sent(const siginfo_t *info)
{
    return (info->si_code == SI_QUEUE || info->si_code == SI_TIMER) && info->si_ptr == &request;
}

/* Any SIGURG will do, since the kernel drops ours if another is pending. */
void swvi_visit_answer(ucontext_t *context)
{
    if (atomic_load_explicit(&request.wanted, memory_order_relaxed) == NOBODY)
        return;
    pid_t self = (pid_t)SYSTEM(gettid);
    if (!atomic_compare_exchange_strong(&request.wanted, &self, RUNNING))
        return;
    uint64_t mask = swvi_set_mask(UINT64_MAX);
    int saved_errno = errno;
    request.function(context, request.user);
    errno = saved_errno;
    request.wanted = NOBODY;
    swvi_set_mask(mask);
}

static int await_answer(pid_t tid)
{
    uint64_t limit = swvi_now_ms() + ANSWER_MS;
    while (request.wanted != NOBODY) {
        bool ended = SYSTEM(tgkill, SYSTEM(getpid), tid, 0) == -ESRCH;
        pid_t expected = tid;
        if ((ended || swvi_now_ms() > limit) &&
            atomic_compare_exchange_strong(&request.wanted, &expected, NOBODY))
            return ended ? -ESRCH : -ETIMEDOUT;
        swvi_nap_us(50);
    }
    return 0;
}

static int await_reachable(pid_t tid)
{
    static char text[TASK_TEXT_BYTES];
    for (int waited = 0, refused = 0;; waited++) {
        int error = swvi_thread_check_reachable(tid, text);
        refused += error == -EPERM;
        if (!error || error == -ESRCH || error == -ENOTSUP || refused > UNBLOCK_MS ||
            waited > ANSWER_MS)
            return error;
        swvi_nap_us(1000);
    }
}

static void send_signal(pid_t tid)
{
    siginfo_t info = {.si_signo = SIGURG, .si_code = SI_QUEUE};
    info.si_pid = (pid_t)SYSTEM(getpid);
    info.si_ptr = &request;
    SYSTEM(rt_tgsigqueueinfo, info.si_pid, tid, SIGURG, &info);
}

static int ask(pid_t tid, void (*function)(ucontext_t *context, void *user), void *user)
{
    int error = await_reachable(tid);
    if (error)
        return error;
    request.function = function;
    request.user = user;
    request.wanted = tid;
    return 0;
}

int swvi_visit(pid_t tid, void (*function)(ucontext_t *context, void *user), void *user)
{
    int error = ask(tid, function, user);
    if (error)
        return error;
    send_signal(tid);
    return await_answer(tid);
}

bool swvi_visits_begin(void)
{
    if (atomic_exchange(&visiting, true))
        return false;
    swvi_action_borrow_sigurg();
    return true;
}

void swvi_visits_end(void)
{
    swvi_action_return_sigurg();
    visiting = false;
}

void swvi_visits_after_fork(void)
{
    request.wanted = NOBODY;
    if (visiting)
        swvi_visits_end();
}

static void take_stack(ucontext_t *context, void *interrupted_call)
{
    struct swvi_thread_entry *self = swvi_thread_self();
    if (self)
        swvi_stack_offer(self, context, true);
    swvi_frame_restart_call(context, interrupted_call);
}

/* It fires at ticks that find the thread running. Returns its id, or an error. */
static int start_cpu_timer(pid_t tid)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGURG,
                             .sigev_value.sival_ptr = &request,
                             ._sigev_un._tid = tid};
    struct itimerspec times = {.it_value.tv_nsec = 200000, .it_interval.tv_nsec = 200000};
    int timer = -1;
    long error = SYSTEM(timer_create, (clockid_t)(~(unsigned)tid << 3 | 6U), &event, &timer);
    if (error)
        return (int)error;
    SYSTEM(timer_settime, timer, 0, &times, NULL);
    return timer;
}

/* Leaves the request open for a moment. Returns true if the thread has answered it. */
static bool offer_visit(pid_t tid)
{
    request.wanted = tid;
    swvi_nap_us(500);
    if (atomic_compare_exchange_strong(&request.wanted, &tid, NOBODY))
        return false;
    while (request.wanted != NOBODY)
        swvi_nap_us(50);
    return true;
}

int swvi_visit_at_tick(pid_t tid, uint64_t limit_ms,
                       void (*function)(ucontext_t *context, void *user),
                       bool (*instead)(void *user), void *user)
{
    static char text[TASK_TEXT_BYTES];
    request.function = function;
    request.user = user;
    int timer = -ETIMEDOUT; /* its id, or why there is none yet */
    bool is_done;
    do {
        if (timer < 0 && !(timer = swvi_thread_check_reachable(tid, text)))
            timer = start_cpu_timer(tid);
        is_done = offer_visit(tid) || instead(user);
    } while (!is_done && swvi_now_ms() < limit_ms);
    if (timer >= 0)
        SYSTEM(timer_delete, timer);
    return is_done ? 0 : timer < 0 ? timer : -ETIMEDOUT;
}

/*
 * A thread that sleeps gets a signal, and its system call is started again. One that runs might
 * enter a call just as the signal came, so it gets the signal of a CPU timer, which cannot do that.
 */
static void equip(pid_t tid)
{
    static struct swvi_call call;
    call = (struct swvi_call){0};
    if (ask(tid, take_stack, &call))
        return;
    int timer = -1;
    uint64_t limit = swvi_now_ms() + ANSWER_MS;
    while (request.wanted == tid && swvi_now_ms() < limit &&
           swvi_thread_call(tid, &call) == -EAGAIN) {
        if (timer < 0 && (timer = start_cpu_timer(tid)) < 0)
            break;
        swvi_nap_us(100);
    }
    if (request.wanted == tid)
        send_signal(tid);
    if (timer >= 0)
        SYSTEM(timer_delete, timer);
    await_answer(tid);
}

void swvi_threads_equip_all(void)
{
    swvi_threads_lock();
    swvi_threads_scan();
    swvi_threads_unlock();
    while (!swvi_visits_begin())
        swvi_nap_us(1000);
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next) {
        pid_t tid = entry->tid;
        if (tid && !entry->was_lent_stack)
            equip(tid);
    }
    swvi_visits_end();
}
