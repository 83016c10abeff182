/* The embedder's calls, and frames that a VM reports. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "symbols/file.h"
#include "tests/symbols/fixture.h"

enum {
    THREADS = 6
};

static int make_resolver(void **state)
{
    return swv_resolver_create(NULL, (swv_resolver **)state);
}

static int free_resolver(void **state)
{
    swv_resolver_destroy(*state);
    return 0;
}

static REAL_FRAME int resolve_here(swv_resolver *resolver, swv_source_frame *frames, int max)
{
    char buffer[SWV_CAPTURE_BYTES(32)];
    const swv_stack *stack;
    int count = swv_capture(NULL, NULL, buffer, sizeof buffer, &stack);
    if (count > 0)
        count = swv_resolve(resolver, stack, frames, max);
    explicit_bzero(buffer, sizeof buffer);
    return count;
}

static void frames_outlive_the_capture_and_are_counted_past_max(void **state)
{
    swv_source_frame frames[3] = {0};
    int count = resolve_here(*state, frames, 2);
    assert_true(count > 3);
    assert_string_equal(frames[0].name, "resolve_here");
    assert_contains(frames[0].module ? frames[0].module->path : "", "test_symbols_api");
    assert_string_equal(frames[1].name, __func__);
    assert_null(frames[2].name);
    assert_int_equal(resolve_here(*state, NULL, 0), count);
}

static void an_address_is_looked_up_once(void **state)
{
    swv_resolver *resolver = *state;
    const char *high_water[3];
    for (volatile int i = 0; i < 3; i++) {
        resolve_here(resolver, NULL, 0);
        high_water[i] = resolver->pool.next;
    }
    assert_ptr_equal(high_water[0], high_water[2]);
}

static void misuse_is_an_error(void **state)
{
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, NULL), -EINVAL);
    assert_int_equal(swv_resolver_create(&(swv_resolver_options){0}, &resolver), -EINVAL);
    const swv_resolver_options unknown = {sizeof unknown, .flags = 1 << 20};
    assert_int_equal(swv_resolver_create(&unknown, &resolver), -EOPNOTSUPP);
    assert_int_equal(swv_resolve(*state, NULL, NULL, 0), -EINVAL);
    assert_int_equal(resolve_here(NULL, NULL, 0), -EINVAL);
    assert_int_equal(resolve_here(*state, NULL, 1), -EINVAL);
    assert_int_equal(swv_resolve_print(*state, NULL, -1), -EBADF);
    swv_resolver_destroy(NULL);
}

static void a_stack_is_printed_in_one_line(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(swv_resolve_print(NULL, NULL, ends[1]), 0);
    char text[8192] = {0}, expected[128];
    assert_true(read(ends[0], text, sizeof text - 1) > 0);
    close(ends[0]);
    close(ends[1]);
    assert_contains(text, " main ");
    assert_null(strstr(text, "truncated"));
    *strchrnul(text, '\n') = 0;
    snprintf(expected, sizeof expected, " %s ", __func__);
    assert_contains(text, expected);
}

static void *resolve_often(void *resolver)
{
    for (int i = 0; i < 300; i++) {
        swv_source_frame frames[2];
        if (resolve_here(resolver, frames, 2) < 2 || strcmp(frames[1].name, "resolve_often") != 0)
            return NULL;
    }
    return resolver;
}

static void threads_share_a_resolver(void **state)
{
    (void)state;
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, resolve_often, resolver), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, resolver);
    }
    swv_resolver_destroy(resolver);
}

static void *resolve_once(void *resolver)
{
    return resolve_here(resolver, NULL, 0) > 0 ? resolver : NULL;
}

/* libdw alone has a frame of over twice this size. */
static void a_small_stack_is_enough(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("sanitizers need larger stacks of their own");
    swv_resolver *resolver;
    pthread_attr_t small;
    pthread_t thread;
    void *result;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    pthread_attr_init(&small);
    assert_int_equal(pthread_attr_setstacksize(&small, 64 * 1024), 0);
    assert_int_equal(pthread_attr_setguardsize(&small, 512 * 1024), 0);
    assert_int_equal(pthread_create(&thread, &small, resolve_once, resolver), 0);
    pthread_join(thread, &result);
    assert_ptr_equal(result, resolver);
    swv_resolver_destroy(resolver);
}

static void a_descriptor_that_the_host_took_over_is_left_alone(void **state)
{
    (void)state;
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    resolve_here(resolver, NULL, 0);
    int fd = resolver->files->binary.fd, theirs = open("/dev/null", O_RDONLY);
    assert_int_equal(dup2(theirs, fd), fd);
    assert_true(resolve_here(resolver, NULL, 0) > 0);
    swv_resolver_destroy(resolver);
    assert_int_equal(close(fd), 0);
    close(theirs);
}

static void frames_of_a_vm_pass_through(void **state)
{
    char buffer[SWV_CAPTURE_BYTES(32)];
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    swv_frame frames[] = {
        *swv_stack_next(stack, NULL),
        {.name = "pcall", .vm = "Toy"},
        {.name = "two\nlines",
         .source = "a.toy",
         .line = 7,
         .kind = SWV_KIND_INTERPRETED,
         .flags = SWV_FRAME_TAIL_CALLED},
        {.name = "loop", .pc = 0x1234, .kind = SWV_KIND_JIT, .flags = SWV_FRAME_PHYSICAL},
        {.pc = 0x5678, .flags = SWV_FRAME_PHYSICAL},
    };
    frames[0].name = "string.gsub";
    frames[0].vm = "Toy";
    struct swvi_process *process =
        swvi_process_open(*state, &(struct swvi_process_desc){.pid = getpid()});
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve(process, frames, ARRAY_LENGTH(frames), &out), 0);
    swvi_process_close(process);
    assert_string_equal(out.frames[0].vm, "Toy");
    assert_null(out.frames[out.count - 1].vm);

    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    swvi_source_stack_print(file, &out, SWV_END_DEPTH);
    assert_int_equal(fclose(file), 0);
    assert_contains(text, " frames_of_a_vm_pass_through (string.gsub) ");
    assert_contains(text, "\n#1                  pcall\n"
                          "#2                  two\\x0alines at a.toy:7\n"
                          "#3                  [tail calls]\n"
                          "#4   0x000000001234 loop [jit]\n"
                          "#5   0x000000005678 [unknown]\n"
                          "[truncated: ");
    free(text);
    free(out.frames);
}

/* Such as a C function that left by a tail call, but that its VM still lists. */
static void a_native_function_with_no_frame_is_named_by_its_start(void **state)
{
    char buffer[SWV_CAPTURE_BYTES(32)];
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    const swv_frame *here = swv_stack_next(stack, NULL);
    swv_frame frame = {.pc = here->pc,
                       .function_start = (uintptr_t)resolve_here,
                       .module = here->module,
                       .vm = "Toy"};
    struct swvi_process *process =
        swvi_process_open(*state, &(struct swvi_process_desc){.pid = getpid()});
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve(process, &frame, 1, &out), 0);
    assert_int_equal(out.count, 1);
    assert_string_equal(out.frames[0].name, "resolve_here");
    free(out.frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_outlive_the_capture_and_are_counted_past_max),
        cmocka_unit_test(an_address_is_looked_up_once),
        cmocka_unit_test(misuse_is_an_error),
        cmocka_unit_test(a_stack_is_printed_in_one_line),
        cmocka_unit_test(threads_share_a_resolver),
        cmocka_unit_test(a_small_stack_is_enough),
        cmocka_unit_test(a_descriptor_that_the_host_took_over_is_left_alone),
        cmocka_unit_test(frames_of_a_vm_pass_through),
        cmocka_unit_test(a_native_function_with_no_frame_is_named_by_its_start),
    };
    return cmocka_run_group_tests(tests, make_resolver, free_resolver);
}
