/* The embedder's calls. */
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "runtime/signals/signals.h"
#include "tests/support/budget.h"
#include "tests/support/profiles.h"

static REAL_FRAME void burn(double ms)
{
    FOR_CPU_MS(ms)
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
}

static REAL_FRAME void early(void)
{
    burn(100);
}

static REAL_FRAME void late(void)
{
    burn(100);
}

static void save(swv_profile *profile)
{
    assert_int_equal(swv_profile_save(profile, "out.folded", NULL, NULL), 0);
    swv_profile_destroy(profile);
}

static void takes_the_samples_so_far_and_goes_on(void **state)
{
    (void)state;
    swv_profiler *profiler;
    swv_profile *so_far, *whole;
    assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
    early();
    assert_int_equal(swv_profiler_snapshot(profiler, &so_far), 0);
    late();
    assert_int_equal(swv_profiler_stop(profiler, &whole), 0);
    save(so_far);
    long early_weight = weight_of("early;burn");
    assert_at_least(early_weight, 85);
    assert_int_equal(weight_of(";late;"), 0);
    save(whole);
    assert_int_equal(weight_of("early;burn"), early_weight);
    assert_at_least(weight_of("late;burn"), 85);
}

static void refuses_bad_options_and_a_second_sampler(void **state)
{
    (void)state;
    swv_profiler *profiler, *second;
    swv_sampler_options options = {.size = sizeof options, .hz = SWV_MAX_HZ + 1};
    assert_int_equal(swv_profiler_start(&options, &profiler), -EINVAL);
    options = (swv_sampler_options){.size = sizeof options, .flags = 1 << 20};
    assert_int_equal(swv_profiler_start(&options, &profiler), -EOPNOTSUPP);
    assert_int_equal(swv_profiler_start(NULL, NULL), -EINVAL);
    assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
    assert_int_equal(swv_profiler_start(NULL, &second), -EBUSY);
    assert_int_equal(swv_profiler_stop(profiler, NULL), 0);
}

struct tally {
    const char *value; /* of the one label that counts, or NULL for none */
    uint32_t tid;      /* that counts, or 0 for any */
    uint64_t weight, others_weight;
};

static int add_up(const swv_sample *sample, void *user)
{
    struct tally *tally = user;
    bool labelled = sample->label_count == 1 && tally->value &&
                    strcmp(sample->labels[0].value, tally->value) == 0;
    if ((tally->value ? labelled : !sample->label_count) &&
        (!tally->tid || tally->tid == sample->tid))
        tally->weight += sample->weight;
    else
        tally->others_weight += sample->weight;
    return 0;
}

static uint64_t drain(swv_sampler *sampler, uint32_t tid)
{
    struct tally tally = {.tid = tid};
    assert_int_equal(swv_sampler_drain(sampler, add_up, &tally), 0);
    return tally.weight;
}

static void assert_all_samples_have(swv_sampler *sampler, const char *value)
{
    struct tally tally = {.value = value};
    drain(sampler, 0); /* those from before the label was set */
    burn(50);
    assert_int_equal(swv_sampler_drain(sampler, add_up, &tally), 0);
    assert_at_least(tally.weight, 37);
    assert_int_equal(tally.others_weight, 0);
}

static void labels_follow_the_thread(void **state)
{
    (void)state;
    swv_sampler *sampler;
    assert_int_equal(swv_label_set("user", "ann"), 0);
    assert_int_equal(swv_sampler_start(NULL, &sampler), 0);
    assert_all_samples_have(sampler, "ann");
    assert_int_equal(swv_label_set("user", "bo"), 0);
    assert_all_samples_have(sampler, "bo");
    assert_int_equal(swv_label_set("user", NULL), 0);
    assert_all_samples_have(sampler, NULL);
    swv_sampler_destroy(sampler);
}

static void labels_have_limits(void **state)
{
    (void)state;
    char text[SWV_MAX_LABEL_VALUE + 2] = "";
    memset(text, 'x', sizeof text - 1);
    assert_int_equal(swv_label_set(NULL, "x"), -EINVAL);
    assert_int_equal(swv_label_set("key", text), -ENAMETOOLONG);
    assert_int_equal(swv_label_set(text, "x"), -ENAMETOOLONG);
    for (char key[] = "a"; key[0] <= 'a' + SWV_MAX_LABELS; key[0]++)
        assert_int_equal(swv_label_set(key, text + 1), key[0] < 'a' + SWV_MAX_LABELS ? 0 : -ENOSPC);
    for (char key[] = "a"; key[0] <= 'a' + SWV_MAX_LABELS; key[0]++)
        assert_int_equal(swv_label_set(key, NULL), 0);
}

static int stop_at_early(const swv_sample *sample, void *user)
{
    swv_source_frame frames[32];
    int count = swv_resolve(user, sample->stack, frames, ARRAY_LENGTH(frames));
    assert_in_range(count, sample->stack->frame_count, ARRAY_LENGTH(frames));
    for (int i = 1; i < count; i++)
        if (!strcmp(frames[i].name, "early") && !strcmp(frames[i - 1].name, "burn"))
            return 7;
    return 0;
}

static void a_raw_sample_resolves_as_a_capture_does(void **state)
{
    (void)state;
    swv_sampler *sampler;
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    assert_int_equal(swv_sampler_start(NULL, &sampler), 0);
    early();
    swv_sampler_stop(sampler);
    assert_int_equal(swv_sampler_drain(sampler, stop_at_early, resolver), 7);
    swv_sampler_destroy(sampler);
    swv_resolver_destroy(resolver);
}

static int count_numbered(const swv_sample *sample, void *count)
{
    *(uint64_t *)count += sample->label_count;
    return 0;
}

/* Each sample brings a label that no other has, as a server's request numbers do. */
static void forgets_what_old_samples_were_made_of(void **state)
{
    (void)state;
    if (SANITIZED || EMULATED)
        skip_because("it counts glibc's heap, and needs perf events to take samples enough");
    swv_sampler *sampler;
    swv_sampler_options options = {.size = sizeof options, .hz = SWV_MAX_HZ};
    swv_sampler_stats stats = {.size = sizeof stats};
    assert_int_equal(swv_sampler_start(&options, &sampler), 0);
    size_t most[2] = {0};
    for (uint64_t count = 0, request = 0;
         count < 70000 && !(stats.troubles & SWV_TROUBLE_NO_PERF);) {
        for (int i = 0; i < 10000; i++) {
            char number[24];
            snprintf(number, sizeof number, "%" PRIu64, request++);
            assert_int_equal(swv_label_set("request", number), 0);
        }
        assert_int_equal(swv_sampler_drain(sampler, count_numbered, &count), 0);
        assert_int_equal(swv_sampler_stats_get(sampler, &stats), 0);
        size_t used = mallinfo2().uordblks, half = count >= 35000;
        most[half] = used > most[half] ? used : most[half];
    }
    swv_label_set("request", NULL);
    swv_sampler_destroy(sampler);
    if (stats.troubles & SWV_TROUBLE_NO_PERF)
        skip_because("perf events are refused");
    assert_false(stats.troubles & SWV_TROUBLE_CORRUPT);
    assert_in_range(most[1], 1, most[0] * 5 / 4);
}

static atomic_bool finished;
static _Atomic uint32_t worker_tid;

static void *work(void *unused)
{
    worker_tid = (uint32_t)gettid();
    while (!finished)
        burn(1);
    return unused;
}

static void finds_threads_that_never_call_it(void **state)
{
    (void)state;
    swv_sampler *sampler;
    pthread_t worker;
    finished = false;
    assert_int_equal(swv_sampler_start(NULL, &sampler), 0);
    assert_int_equal(pthread_create(&worker, NULL, work, NULL), 0);
    uint64_t weight = 0;
    for (int i = 0; i < 3000 && weight < 50; i++) {
        usleep(10000);
        weight += worker_tid ? drain(sampler, worker_tid) : 0;
    }
    finished = true;
    pthread_join(worker, NULL);
    swv_sampler_destroy(sampler);
    assert_at_least(weight, 50);
}

static void starts_and_stops_while_threads_run(void **state)
{
    (void)state;
    pthread_t workers[2];
    finished = false;
    for (size_t i = 0; i < ARRAY_LENGTH(workers); i++)
        assert_int_equal(pthread_create(&workers[i], NULL, work, NULL), 0);
    uint64_t weight = 0;
    for (uint32_t i = 0; i < 150; i++) {
        swv_sampler_options options = {.size = sizeof options, .hz = 10000, .clock = i % 3};
        swv_sampler *sampler;
        assert_int_equal(swv_sampler_start(&options, &sampler), 0);
        burn(1);
        swv_sampler_stop(sampler);
        weight += drain(sampler, 0);
        burn(0.2);
        assert_int_equal(drain(sampler, 0), 0);
        swv_sampler_destroy(sampler);
    }
    finished = true;
    for (size_t i = 0; i < ARRAY_LENGTH(workers); i++)
        pthread_join(workers[i], NULL);
    assert_at_least(weight, 500);
    struct sigaction action;
    assert_int_equal(__sigaction(SIGURG, NULL, &action), 0);
    assert_true(action.sa_flags & SA_SIGINFO);
    assert_int_equal(sigaction(SIGURG, NULL, &action), 0);
    assert_true(action.sa_handler == SIG_DFL);
}

static bool samples_itself(swv_sampler *parents)
{
    struct tally tally = {.tid = (uint32_t)gettid()};
    swv_sampler *own;
    if (swv_sampler_drain(parents, add_up, &tally) != -ECHILD || swv_sampler_start(NULL, &own))
        return false;
    swv_sampler_destroy(parents);
    burn(50);
    return swv_sampler_drain(own, add_up, &tally) == 0 && tally.weight >= 35;
}

static void a_child_has_a_sampler_of_its_own(void **state)
{
    (void)state;
    swv_sampler *sampler;
    assert_int_equal(swv_sampler_start(NULL, &sampler), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(!samples_itself(sampler));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(drain(sampler, (uint32_t)child), 0);
    swv_sampler_destroy(sampler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_the_samples_so_far_and_goes_on),
        cmocka_unit_test(refuses_bad_options_and_a_second_sampler),
        cmocka_unit_test(labels_follow_the_thread),
        cmocka_unit_test(labels_have_limits),
        cmocka_unit_test(forgets_what_old_samples_were_made_of),
        cmocka_unit_test(a_raw_sample_resolves_as_a_capture_does),
        cmocka_unit_test(finds_threads_that_never_call_it),
        cmocka_unit_test(starts_and_stops_while_threads_run),
        cmocka_unit_test(a_child_has_a_sampler_of_its_own),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
