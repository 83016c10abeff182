/* The labels of a VM's tasks, as an embedder gives them and as samples carry them. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <stackweave/stackweave.h>

#include "tests/support/budget.h"
#include "tests/support/test.h"

#define REPORT(walk, text) swv_walk_labels(walk, text, sizeof(text))

struct tally {
    const char *wanted;
    int right, wrong;
};

static int compare(const swv_sample *sample, void *user)
{
    struct tally *tally = user;
    char text[1024] = "", *end = text;
    for (uint32_t i = 0; i < sample->label_count; i++)
        end += sprintf(end, "%s=%s ", sample->labels[i].key, sample->labels[i].value);
    ++*(strcmp(text, tally->wanted) == 0 ? &tally->right : &tally->wrong);
    return 0;
}

static void assert_samples_have(swv_vm_desc desc, uint32_t flags, const char *wanted)
{
    swv_vm *vm;
    swv_sampler *sampler;
    swv_sampler_options options = {.size = sizeof options, .capture_flags = flags};
    struct tally tally = {wanted, 0, 0};
    desc.size = sizeof desc;
    assert_int_equal(swv_vm_register(&desc, &vm), 0);
    assert_int_equal(swv_sampler_start(&options, &sampler), 0);
    FOR_CPU_MS(30)
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
    swv_sampler_stop(sampler);
    assert_int_equal(swv_sampler_drain(sampler, compare, &tally), 0);
    swv_sampler_destroy(sampler);
    assert_int_equal(swv_vm_unregister(vm), 0);
    assert_int_not_equal(tally.right, 0);
    assert_int_equal(tally.wrong, 0);
}

static void report_two_tasks(swv_walk *walk, void *user)
{
    (void)user;
    REPORT(walk, "route\0inner");
    REPORT(walk, "route\0outer\0user\0ann");
}

static void tasks_come_before_their_thread_once_enabled(void **state)
{
    (void)state;
    swv_vm_desc desc = {.labels = report_two_tasks};
    assert_int_equal(swv_label_set("user", "thread"), 0);
    assert_int_equal(swv_label_set("host", "web"), 0);
    assert_samples_have(desc, 0, "user=thread host=web ");
    swv_task_labels_enable();
    assert_samples_have(desc, 0, "route=inner user=ann host=web ");
    assert_samples_have(desc, SWV_CAPTURE_NATIVE_ONLY, "route=inner user=ann host=web ");
    assert_samples_have((swv_vm_desc){0}, 0, "user=thread host=web ");
    assert_int_equal(swv_label_set("user", NULL), 0);
    assert_int_equal(swv_label_set("host", NULL), 0);
}

static void report_too_many(swv_walk *walk, void *user)
{
    for (int i = 0; i <= SWV_MAX_SAMPLE_LABELS; i++)
        *(int *)user = swv_walk_labels(walk, (char[]){(char)('A' + i), 0, 'v', 0}, 4);
}

static void a_sample_keeps_the_first_that_fit(void **state)
{
    (void)state;
    char wanted[1024], *end = wanted;
    int last = 0;
    for (int i = 0; i < SWV_MAX_SAMPLE_LABELS; i++)
        end += sprintf(end, "%c=v ", 'A' + i);
    swv_task_labels_enable();
    assert_samples_have((swv_vm_desc){.labels = report_too_many, .user = &last}, 0, wanted);
    assert_int_equal(last, -ENOBUFS);
}

static int results[8];

static void report_bad_text(swv_walk *walk, void *user)
{
    (void)user;
    static char long_value[SWV_MAX_LABEL_VALUE + 4] = "k";
    memset(long_value + 2, 'v', SWV_MAX_LABEL_VALUE + 1);
    results[0] = swv_walk_labels(walk, (const char *)8, 4);
    results[1] = REPORT(walk, "a\0b\0key with no value");
    results[2] = REPORT(walk, "\0no key");
    results[3] = swv_walk_labels(walk, "key\0no end", 6);
    results[4] = REPORT(walk, long_value);
    results[5] = swv_walk_labels(walk, "a\0b", SIZE_MAX);
    results[6] = REPORT(walk, "a\0\0b\0\0c\0\0d\0\0e\0\0f\0\0g\0\0h\0\0i\0");
}

static int report_in_a_walk(swv_walk *walk, void *user)
{
    (void)user;
    results[7] = REPORT(walk, "a\0b");
    return 0;
}

static void bad_text_adds_nothing(void **state)
{
    (void)state;
    swv_task_labels_enable();
    assert_samples_have((swv_vm_desc){.labels = report_bad_text, .walk = report_in_a_walk}, 0, "");
    for (size_t i = 0; i < ARRAY_LENGTH(results); i++)
        assert_int_equal(results[i], i ? -EINVAL : -EFAULT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_come_before_their_thread_once_enabled),
        cmocka_unit_test(a_sample_keeps_the_first_that_fit),
        cmocka_unit_test(bad_text_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
