/* swv_capture_thread. Each worker runs one function, called by `outer`, until it is told to end. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include <stackweave/thread.h>
#include <stackweave/vm.h>

#include "tests/support/test.h"

/* No capture should need more than a tick, but the machine may be busy. */
#define PATIENCE_MS 60000

struct worker {
    void (*work)(struct worker *self);
    pthread_t thread;
    _Atomic pid_t tid; /* set once it is in `work` */
    atomic_bool must_end;
    atomic_int failures;
    int ends[2];
    struct worker *other;
    char buffer[SWV_CAPTURE_BYTES(64)];
};

static REAL_FRAME void spin(struct worker *self)
{
    self->tid = gettid();
    while (!self->must_end) {
    }
}

static REAL_FRAME void wait_for_pipe(struct worker *self)
{
    self->tid = gettid();
    self->failures += poll(&(struct pollfd){self->ends[0], POLLIN, 0}, 1, -1) != 1;
}

/* Neither way of capturing can count on this one to stay as it is. */
static REAL_FRAME void doze(struct worker *self)
{
    self->tid = gettid();
    for (uint64_t seed = 0; !self->must_end;) {
        for (volatile uint64_t left = next_random(&seed) % 100000; left; left--) {
        }
        self->failures += usleep((useconds_t)(next_random(&seed) % 200)) != 0;
    }
}

/* It opens SIGURG only for a moment and in its wait, so a tick's signal is mostly left pending. */
static REAL_FRAME void wait_with_mask(struct worker *self)
{
    sigset_t urgent, open, pending;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    self->tid = gettid();
    while (!self->must_end) {
        for (volatile int left = 1000000; left; left--) {
        }
        pthread_sigmask(SIG_BLOCK, &urgent, &open);
        for (int left = 20000; left && !sigpending(&pending) && !sigismember(&pending, SIGURG);)
            left--;
        self->failures += ppoll(NULL, 0, &(struct timespec){0}, &open) != 0;
        pthread_sigmask(SIG_SETMASK, &open, NULL);
    }
}

static REAL_FRAME void spin_deaf(struct worker *self)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGURG);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    spin(self);
    sigpending(&set);
    self->failures += sigismember(&set, SIGURG);
}

static REAL_FRAME void *outer(void *argument)
{
    struct worker *self = argument;
    self->work(self);
    return NULL;
}

static void start(struct worker *worker)
{
    assert_int_equal(pipe(worker->ends), 0);
    assert_int_equal(pthread_create(&worker->thread, NULL, outer, worker), 0);
    while (!worker->tid)
        usleep(100);
}

static void finish(struct worker *worker)
{
    worker->must_end = true;
    close(worker->ends[1]);
    pthread_join(worker->thread, NULL);
    close(worker->ends[0]);
    assert_int_equal(worker->failures, 0);
}

/* Returns the stack if it shows the worker's function under `outer`, and goes on to the root. */
static const swv_stack *capture(const struct worker *worker, const swv_capture_options *options,
                                char buffer[SWV_CAPTURE_BYTES(64)])
{
    const swv_stack *stack;
    if (swv_capture_thread(worker->tid, PATIENCE_MS, options, buffer, SWV_CAPTURE_BYTES(64),
                           &stack) <= 0)
        return NULL;
    const swv_frame *frame = swv_stack_next(stack, NULL);
    while (frame && frame->function_start != (uintptr_t)worker->work)
        frame = swv_stack_next(stack, frame);
    frame = frame ? swv_stack_next(stack, frame) : NULL;
    return frame && frame->function_start == (uintptr_t)outer && stack->end == SWV_END_ROOT ? stack
                                                                                            : NULL;
}

static atomic_int hosts_signals;

static void count_signal(int number)
{
    (void)number;
    hosts_signals++;
}

static void a_running_thread_and_the_hosts_handler(void **state)
{
    (void)state;
    struct sigaction action = {.sa_handler = count_signal};
    sigaction(SIGURG, &action, NULL);
    struct worker worker = {.work = spin};
    start(&worker);
    const swv_stack *stack = capture(&worker, NULL, worker.buffer);
    finish(&worker);
    assert_non_null(stack);
    assert_int_equal(stack->flags, 0);
    assert_int_equal(hosts_signals, 0);
    assert_ptr_equal(signal(SIGURG, SIG_DFL), count_signal);
}

static void a_blocked_thread_sleeps_on(void **state)
{
    (void)state;
    struct worker worker = {.work = wait_for_pipe};
    start(&worker);
    const swv_stack *stack;
    do /* a tick may find it on its way there */
        assert_non_null(stack = capture(&worker, NULL, worker.buffer));
    while (!(stack->flags & SWV_STACK_WAITING));
    finish(&worker);
}

static void no_short_sleep_is_ended(void **state)
{
    (void)state;
    struct worker worker = {.work = doze};
    start(&worker);
    for (int i = 0; i < 300; i++)
        assert_non_null(capture(&worker, NULL, worker.buffer));
    finish(&worker);
}

static void no_wait_that_opens_the_signal_is_ended(void **state)
{
    (void)state;
    struct worker worker = {.work = wait_with_mask};
    start(&worker);
    for (int i = 0; i < 10; i++)
        assert_non_null(capture(&worker, NULL, worker.buffer));
    finish(&worker);
}

static int note_thread(swv_walk *walk, void *user)
{
    struct worker *worker = user;
    int id;
    worker->failures += swv_walk_thread(walk, &id) != (uintptr_t)worker->thread;
    worker->failures += id != worker->tid;
    worker->other = worker;
    return 0;
}

static void a_callback_is_told_whose_stack_it_is(void **state)
{
    (void)state;
    struct worker workers[] = {{.work = spin}, {.work = wait_for_pipe}};
    for (struct worker *worker = workers; worker < workers + ARRAY_LENGTH(workers); worker++) {
        start(worker);
        swv_capture_options options = {.size = sizeof options, .walk = note_thread, .user = worker};
        assert_non_null(capture(worker, &options, worker->buffer));
        assert_non_null(worker->other);
        finish(worker);
    }
}

static REAL_FRAME void watch_other(struct worker *self)
{
    self->tid = gettid();
    for (int i = 0; i < 20; i++)
        self->failures += !capture(self->other, NULL, self->buffer);
}

static void several_threads_ask_at_once(void **state)
{
    (void)state;
    struct worker worker = {.work = spin}, watchers[3];
    start(&worker);
    for (size_t i = 0; i < ARRAY_LENGTH(watchers); i++) {
        watchers[i] = (struct worker){.work = watch_other, .other = &worker};
        start(&watchers[i]);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(watchers); i++)
        finish(&watchers[i]);
    finish(&worker);
}

static void the_caller_may_name_itself(void **state)
{
    (void)state;
    struct worker worker = {.work = watch_other, .other = &worker};
    start(&worker);
    finish(&worker);
}

static void a_thread_out_of_reach_gives_an_error(void **state)
{
    (void)state;
    const swv_stack *stack = NULL;
    struct worker worker = {.work = spin_deaf};
    start(&worker);
    size_t size = sizeof worker.buffer;
    assert_int_equal(swv_capture_thread(worker.tid, 20, NULL, worker.buffer, size, &stack), -EPERM);
    finish(&worker);

    /* The kernel ends a thread a little after pthread_join has returned. */
    pid_t gone[] = {worker.tid, getppid(), 0, -1};
    for (size_t i = 0; i < ARRAY_LENGTH(gone); i++)
        assert_int_equal(
            swv_capture_thread(gone[i], PATIENCE_MS, NULL, worker.buffer, size, &stack), -ESRCH);
    assert_null(stack);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_running_thread_and_the_hosts_handler),
        cmocka_unit_test(a_blocked_thread_sleeps_on),
        cmocka_unit_test(no_short_sleep_is_ended),
        cmocka_unit_test(no_wait_that_opens_the_signal_is_ended),
        cmocka_unit_test(a_callback_is_told_whose_stack_it_is),
        cmocka_unit_test(several_threads_ask_at_once),
        cmocka_unit_test(the_caller_may_name_itself),
        cmocka_unit_test(a_thread_out_of_reach_gives_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
