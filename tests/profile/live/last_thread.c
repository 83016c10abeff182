/* A process ends with the last of the host's threads, though the profiler has one of its own. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include <stackweave/profiler.h>

#include "base/clock.h"
#include "tests/support/test.h"

static swv_profiler *profiler;

static void *work(void *unused)
{
    while (swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID) < 200 * NS_PER_MS)
        continue;
    puts("worked");
    return unused;
}

static void finish(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    swv_profile *profile = NULL;
    int error = swv_profiler_stop(profiler, &profile);
    printf("error %d, %s, SIGTERM %s\n", error,
           swv_profile_sample_count(profile) ? "samples" : "no samples",
           sigismember(&blocked, SIGTERM) ? "blocked" : "open");
    swv_profile_destroy(profile);
}

static int run_as_host(void)
{
    pthread_t worker;
    if (swv_profiler_start(NULL, &profiler) || atexit(finish) ||
        pthread_create(&worker, NULL, work, NULL) || pthread_detach(worker))
        return 1;
    pthread_exit(NULL);
}

static void the_process_ends_and_its_exit_handler_gets_the_profile(void **state)
{
    (void)state;
    /* LeakSanitizer cannot stop a process whose first thread has ended. */
    struct run run = run_command(60, "ASAN_OPTIONS=detect_leaks=0 /proc/%d/exe host", getpid());
    assert_string_equal(run.out, "worked\nerror 0, samples, SIGTERM open\n");
    assert_int_equal(run.status, 0);
    run_free(&run);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return run_as_host();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_process_ends_and_its_exit_handler_gets_the_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
