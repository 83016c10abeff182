/* A VM's functions stay apart when their texts are cut, and stay one across tiers. */
#include <string.h>

#include <stackweave/vm.h>

#include "tests/native/frames.h"

#define LONG 3000

static char buffer[SWV_CAPTURE_BYTES(64)];

static int report(swv_walk *walk, void *frame)
{
    return swv_walk_emit(walk, 0, frame);
}

/* The definition in the innermost frame that has a name. */
static REAL_FRAME uint64_t capture(swv_vm_frame *reported)
{
    swv_capture_options options = {
        .size = sizeof options, .walk = reported ? report : NULL, .user = reported};
    const swv_stack *stack;
    assert_true(swv_capture(NULL, &options, buffer, sizeof buffer, &stack) > 0);
    const swv_frame *frame = swv_stack_next(stack, NULL);
    assert_non_null(frame->name);
    return frame->definition;
}

static uint64_t registered(swv_code_desc desc)
{
    swv_code *code;
    uintptr_t start;
    desc.size = sizeof desc;
    desc.start = (void *)capture;
    assert_int_equal(swv_function_range((uintptr_t)capture, &start, &desc.length), 0);
    assert_int_equal(swv_code_register(&desc, &code), 0);
    uint64_t definition = capture(NULL);
    assert_int_equal(swv_code_unregister(code), 0);
    return definition;
}

/* The definition of a function, which must be the same however the VM tells of it. */
static uint64_t in_every_tier(const char *name, const char *source, uint64_t given)
{
    swv_vm_frame frame = {
        .size = sizeof frame, .name = name, .source = source, .definition = given};
    uint64_t definition = capture(&frame);
    frame.name_length = strlen(name);
    frame.source_length = strlen(source);
    assert_int_equal(capture(&frame), definition);
    assert_int_equal(
        registered((swv_code_desc){.name = name, .source = source, .definition = given}),
        definition);

    swv_code_inline call = {.name = name, .definition = given};
    swv_code_line line = {.inlined = 1};
    swv_code_desc caller = {.name = "caller",
                            .source = source,
                            .lines = &line,
                            .line_count = 1,
                            .inlined = &call,
                            .inlined_count = 1};
    assert_int_equal(registered(caller), definition);
    call.source = source;
    caller.source = "elsewhere";
    assert_int_equal(registered(caller), definition);
    return definition;
}

static const char *text_of(size_t length, char last)
{
    static char text[LONG + 1];
    memset(text, 'x', length);
    text[length - 1] = last;
    text[length] = '\0';
    return text;
}

static void texts_that_fit_need_no_definition(void **state)
{
    (void)state;
    assert_int_equal(in_every_tier(text_of(SWV_MAX_NAME, 'a'), "app", 0), 0);
    assert_int_equal(in_every_tier("f", text_of(SWV_MAX_SOURCE, 'a'), 0), 0);
}

static void cut_texts_stay_apart(void **state)
{
    (void)state;
    const size_t lengths[][2] = {{SWV_MAX_NAME + 1, SWV_MAX_SOURCE + 1}, {LONG, LONG}};
    for (size_t i = 0; i < 2; i++) {
        uint64_t first = in_every_tier(text_of(lengths[i][0], 'a'), "app", 0);
        assert_int_not_equal(in_every_tier(text_of(lengths[i][0], 'b'), "app", 0), first);
        first = in_every_tier("f", text_of(lengths[i][1], 'a'), 0);
        assert_int_not_equal(in_every_tier("f", text_of(lengths[i][1], 'b'), 0), first);
    }
}

static void a_given_definition_is_kept(void **state)
{
    (void)state;
    assert_int_equal(in_every_tier("f", "app", 7), 7);
    assert_int_equal(in_every_tier(text_of(LONG, 'a'), "app", 7), 7);
}

static void a_cut_hint_defines_nothing(void **state)
{
    (void)state;
    swv_vm_frame frame = {.size = sizeof frame,
                          .name = text_of(LONG, 'a'),
                          .source = "app",
                          .flags = SWV_FRAME_NAME_HINT};
    assert_int_equal(capture(&frame), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_that_fit_need_no_definition), cmocka_unit_test(cut_texts_stay_apart),
        cmocka_unit_test(a_given_definition_is_kept), cmocka_unit_test(a_cut_hint_defines_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
