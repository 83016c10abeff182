/* The sampler's stacks, raw and with names. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "tests/emulated/work.h"
#include "tests/support/profiles.h"

#define LIGHT_MS 100
#define HEAVY_MS 200

struct worker {
    const char *name;
    void (*work)(long ms);
    long ms;
    pthread_t thread;
    uint32_t tid;
    uint64_t weight, in_leaf;
};

static struct worker workers[2];
static int wrong;

static REAL_FRAME void *run_worker(void *argument)
{
    struct worker *worker = argument;
    worker->tid = (uint32_t)gettid();
    if (swv_label_set("worker", worker->name) == 0 && swv_sampler_thread_attach() == 0)
        worker->work(worker->ms);
    return NULL;
}

/* How many of these functions the stack holds, or -1 unless each is called by the one before. */
static int depth_in(const swv_stack *stack, const void *const *chain, int length)
{
    int depth = 0, next = -1;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        int found = length - 1;
        while (found >= 0 && frame->function_start != (uintptr_t)chain[found])
            found--;
        if (depth && found != next)
            return -1;
        depth = depth ? depth : found + 1;
        next = found > 0 ? found - 1 : -1;
    }
    return depth;
}

static int check_sample(const swv_sample *sample, void *user)
{
    (void)user;
    for (struct worker *worker = workers; worker < workers + ARRAY_LENGTH(workers); worker++) {
        const void *const chain[] = {run_worker, worker->work, spin, leaf};
        int depth = sample->tid == worker->tid ? depth_in(sample->stack, chain, 4) : 0;
        if (!depth)
            continue;
        /* A thread is sampled from its birth, so also before it has set its label. */
        bool has_right_label = sample->label_count == 1
                                   ? strcmp(sample->labels[0].value, worker->name) == 0
                                   : sample->label_count == 0 && depth == 1;
        if (depth < 0 || sample->stack->end != SWV_END_ROOT || !has_right_label) {
            swv_stack_print(sample->stack, STDERR_FILENO);
            wrong++;
        }
        worker->weight += sample->weight;
        worker->in_leaf += depth == 4;
    }
    return 0;
}

static void sample_workers(uint32_t clock)
{
    swv_sampler_options options = {.size = sizeof options, .clock = clock};
    swv_sampler *sampler;
    workers[0] = (struct worker){.name = "light", .work = light, .ms = LIGHT_MS};
    workers[1] = (struct worker){.name = "heavy", .work = heavy, .ms = HEAVY_MS};
    wrong = 0;
    assert_int_equal(swv_sampler_start(&options, &sampler), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(workers); i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(workers); i++)
        pthread_join(workers[i].thread, NULL);
    swv_sampler_stop(sampler);
    assert_int_equal(swv_sampler_drain(sampler, check_sample, NULL), 0);
    swv_sampler_destroy(sampler);
    assert_int_equal(wrong, 0);
    assert_at_least(workers[1].in_leaf, 1);
}

static void each_thread_has_its_stacks_and_label(void **state)
{
    (void)state;
    sample_workers(SWV_CLOCK_CPU);
    assert_at_least(workers[0].weight, LIGHT_MS * 3 / 4);
    assert_at_least(workers[1].weight, HEAVY_MS * 3 / 4);
}

static void real_time_is_no_less(void **state)
{
    (void)state;
    sample_workers(SWV_CLOCK_WALL);
    assert_at_least(workers[1].weight, HEAVY_MS * 3 / 4);
}

static void the_profiler_names_native_and_lua_frames(void **state)
{
    (void)state;
    swv_profiler *profiler;
    swv_profile *profile;
    assert_int_equal(swv_lua_attach(NULL), 1);
    assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
    through_lua(heavy, HEAVY_MS);
    assert_int_equal(swv_profiler_stop(profiler, &profile), 0);
    assert_int_equal(swv_profile_save(profile, "out.folded", NULL, NULL), 0);
    swv_profile_destroy(profile);
    assert_at_least(weight_of(WOVEN_STACK), HEAVY_MS * 3 / 4);
    assert_int_equal(weight_of(WOVEN_STACK), weight_of(";spin"));
    assert_int_equal(weight_of(";spin;leaf$"), weight_of(";leaf"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_has_its_stacks_and_label),
        cmocka_unit_test(real_time_is_no_less),
        cmocka_unit_test(the_profiler_names_native_and_lua_frames),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
