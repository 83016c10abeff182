/* Where a VM's frames stand among the functions that are inlined at their physical frame. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/vm.h>

#include "tests/symbols/fixture.h"

static const char source[] = "REAL static int builtin(int x) { return AFTER(probe(x)); }\n"
                             "REAL static int hop(int x) { return builtin(x + 1); }\n"
                             "INLINE int helper(int x) { return AFTER(hop(x)); }\n"
                             "INLINE int dispatch(int x) { return helper(x); }\n"
                             "INLINE int load(int x) { return dispatch(x); }\n"
                             "REAL int run(int x) { return load(x); }\n"
                             "int entry(int x) { return AFTER(run(x)); }\n";

/* What the VM says of the physical frame of `run`. */
static struct claims {
    const char *builtin, *interpreter, *name;
    uint32_t inner_flags;
    bool folded;
} claims;

static void *library;

static int walk_toy(swv_walk *walk, void *run)
{
    int index = 0;
    while (swv_walk_frame(walk, index)->function_start != (uintptr_t)run)
        index++;
    const size_t size = sizeof(swv_vm_frame);
    const swv_vm_frame frames[] = {
        {size, .name = claims.builtin},
        {size, "inner", .source = "toy", .flags = claims.inner_flags},
        {size, "outer", .source = "toy"},
        {size, claims.interpreter, .flags = SWV_FRAME_INLINED},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(frames); i++)
        if (frames[i].name)
            swv_walk_emit(walk, index, &frames[i]);
    if (claims.name)
        swv_walk_set_name(walk, index, &(swv_vm_frame){size, .name = claims.name});
    if (claims.folded)
        swv_walk_fold(walk, index);
    return 0;
}

static int set_up(void **state)
{
    enter_scratch_folder(state);
    write_source("t.c", source);
    build("t", "gcc -O2 -g");
    library = load("t");
    swv_vm_desc desc = {sizeof desc, "toy", .walk = walk_toy, .user = dlsym(library, "run")};
    return swv_vm_register(&desc, NULL);
}

static const struct seen *see(struct claims made)
{
    claims = made;
    return resolve_captured(capture_in(library, 0), NULL);
}

#define HELPERS "load_[i];dispatch_[i];helper_[i]"
#define CALLEES "hop (tail call);builtin"

static void inlined_helpers_stand_inside_the_script(void **state)
{
    (void)state;
    const struct seen *seen = see((struct claims){0});
    assert_string_equal(seen->text, "entry;run;outer;inner;" HELPERS ";" CALLEES);
    const int lines[] = {1, 2, 3, 4, 5, 0, 0, 6, 7};
    for (int i = 0; i < seen->count; i++)
        assert_int_equal(seen->frames[i].line, lines[i]);
    const swv_resolver_options plain = {sizeof plain, .flags = SWV_RESOLVE_NO_INLINED};
    assert_string_equal(resolve_captured(capture_in(library, 0), &plain)->text,
                        "entry;run;outer;inner;" CALLEES);
}

static void a_gap_stays_beside_its_function(void **state)
{
    (void)state;
    assert_string_equal(see((struct claims){.inner_flags = SWV_FRAME_TAIL_CALLED})->text,
                        "entry;run;outer;[tail calls];inner;" HELPERS ";" CALLEES);
}

static void a_builtin_with_no_frame_stands_inside_the_helpers(void **state)
{
    (void)state;
    const struct seen *seen = see((struct claims){.builtin = "print"});
    assert_string_equal(seen->text, "entry;run;outer;inner;" HELPERS ";?;" CALLEES);
    assert_string_equal(seen->frames[2].vm_name, "print");
}

static void helpers_are_folded_with_the_interpreter_but_do_not_take_its_name(void **state)
{
    (void)state;
    const struct seen *seen = see((struct claims){.name = "eval", .folded = true});
    assert_string_equal(seen->text, "entry;run;outer;inner;" HELPERS ";" CALLEES);
    for (int i = 2; i < seen->count; i++) {
        assert_int_equal(!!(seen->frames[i].flags & SWV_FRAME_VM_INTERNAL), i < 5 || i == 7);
        assert_int_equal(seen->frames[i].vm_name != NULL, i == 7);
    }
}

static void an_inlined_interpreter_holds_the_script(void **state)
{
    (void)state;
    const struct seen *seen = see((struct claims){.interpreter = "dispatch"});
    assert_string_equal(seen->text,
                        "entry;run;load_[i];dispatch_[i];outer;inner;helper_[i];" CALLEES);
    assert_int_equal(seen->frames[5].line, 4);
}

/* Resolves the fixture's frames as a sample has them: an interpreted one has no pc. */
static void expect_as_sampled(bool vm_only, const char *expected)
{
    claims = (struct claims){.name = "eval"};
    const swv_stack *stack = capture_in(library, 0);
    swv_frame frames[8];
    size_t count = 0;
    for (const swv_frame *frame = swv_stack_next(stack, NULL);
         (frame = swv_stack_next(stack, frame))->function_start != (uintptr_t)capture_in;) {
        frames[count] = *frame;
        frames[count].pc = frame->kind == SWV_KIND_INTERPRETED ? 0 : frame->pc;
        frames[count].sp = frames[count].cfa = 0;
        count += !vm_only || frame->name;
    }
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    struct swvi_process *process =
        swvi_process_open(resolver, &(struct swvi_process_desc){.pid = getpid()});
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve(process, frames, count, &out), 0);
    char text[256];
    fold(out.frames, (int)out.count, text, sizeof text);
    assert_string_equal(text, expected);
    free(out.frames);
    swv_resolver_destroy(resolver);
}

/* Without the other physical frames, `run` may as well have called the script's interpreter. */
static void a_sample_is_ordered_by_place_if_it_has_its_physical_frames(void **state)
{
    (void)state;
    expect_as_sampled(false, "entry;run;outer;inner;" HELPERS ";" CALLEES);
    expect_as_sampled(true, "run;" HELPERS ";outer;inner");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inlined_helpers_stand_inside_the_script),
        cmocka_unit_test(a_gap_stays_beside_its_function),
        cmocka_unit_test(a_builtin_with_no_frame_stands_inside_the_helpers),
        cmocka_unit_test(helpers_are_folded_with_the_interpreter_but_do_not_take_its_name),
        cmocka_unit_test(an_inlined_interpreter_holds_the_script),
        cmocka_unit_test(a_sample_is_ordered_by_place_if_it_has_its_physical_frames),
    };
    return cmocka_run_group_tests(tests, set_up, leave_scratch_folder);
}
