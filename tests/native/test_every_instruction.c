/* At every instruction, the walk must equal a shadow stack kept from the calls that were run. */
#include <dlfcn.h>
#include <stdio.h>

#include "tests/native/details.h"
#include "tests/support/step.h"

void subject_throw(void *unused);

struct shadow {
    int depth;
    struct {
        uintptr_t pc, cfa;
    } calls[MAX_FRAMES];
};

static _Alignas(16) char fiber_memory[256 * 1024];
static stack_t fiber_stack = {.ss_sp = fiber_memory, .ss_size = sizeof fiber_memory};

static struct {
    struct shadow main, fiber;
    uintptr_t pc;
    bool with_libunwind, with_registers;
    int may_end; /* a reason for which this code's stacks may be cut, beside switching */
    size_t exact, switching, wrong, wrong_cfa, disagreeing, unlike_libunwind, cut;
    uintptr_t first_bad;
    struct frames frames, theirs, bad_frames;
} seen;

static const struct shadow *follow(const ucontext_t *context)
{
    uintptr_t sp = *swvi_context_reg(context, ARCH_SP), return_address = step_called_from(context);
    bool on_fiber = sp - (uintptr_t)fiber_memory <= sizeof fiber_memory;
    struct shadow *shadow = on_fiber ? &seen.fiber : &seen.main;
    while (shadow->depth && step_has_left(context, shadow->calls[shadow->depth - 1].cfa,
                                          shadow->calls[shadow->depth - 1].pc))
        shadow->depth--;
    if (return_address) {
        shadow->calls[shadow->depth].pc = return_address;
        shadow->calls[shadow->depth++].cfa = sp + ARCH_CALL_PUSH;
    }
    seen.pc = *swvi_context_pc(context);
    return shadow;
}

/* A stack that is marked as cut must still be right as far as it goes. */
static bool matches(const struct frames *frames, const struct shadow *shadow, bool with_cfas)
{
    bool whole = end_of(frames) == SWV_END_ROOT;
    bool may_end =
        end_of(frames) == SWV_END_SWITCHING || (seen.may_end && end_of(frames) == seen.may_end);
    if (frames->at[0].pc != seen.pc || (whole ? frames->count <= shadow->depth : !may_end))
        return false;
    for (int i = 0; i < shadow->depth && i + 1 < frames->count; i++) {
        int call = shadow->depth - 1 - i;
        if ((with_cfas && frames->at[i].cfa != shadow->calls[call].cfa &&
             (frames->at[i].cfa || frames->at[i + 1].trust != SWV_TRUST_FRAME_POINTER)) ||
            frames->at[i + 1].pc != shadow->calls[call].pc)
            return false;
    }
    /* The fiber's function was entered with no call, and returns to the C library's root. */
    return !whole || shadow != &seen.fiber || frames->count <= shadow->depth + 2;
}

static void count_if(bool bad, size_t *counter)
{
    if (bad && !seen.first_bad) {
        seen.first_bad = seen.pc;
        seen.bad_frames = seen.frames;
    }
    *counter += bad;
}

static void check_step(ucontext_t *context, void *user)
{
    (void)user;
    const struct shadow *shadow = follow(context);
    count_if(!walk_every_way(context, &seen.frames), &seen.disagreeing);
    if (seen.with_registers)
        count_if(!caches_change_nothing(context, SIZE_MAX), &seen.disagreeing);
    count_if(!matches(&seen.frames, shadow, false), &seen.wrong);
    count_if(!matches(&seen.frames, shadow, true), &seen.wrong_cfa);
    seen.exact += end_of(&seen.frames) == SWV_END_ROOT;
    seen.switching += end_of(&seen.frames) == SWV_END_SWITCHING;
    seen.cut += end_of(&seen.frames) == seen.may_end;
    if (seen.with_libunwind) {
        capture_frames(context, (swv_capture_options){.unwinder = SWV_UNWINDER_LIBUNWIND},
                       &seen.theirs);
        count_if(!same_frames(&seen.frames, &seen.theirs), &seen.unlike_libunwind);
    }
}

static void print_bad_stack(void)
{
    for (int i = 0; i < seen.bad_frames.count; i++) {
        Dl_info info = {0};
        const swv_native_frame *frame = &seen.bad_frames.at[i];
        dladdr((void *)frame->pc, &info);
        print_message("%s+%#zx %s\n", info.dli_fname, frame->pc - (uintptr_t)info.dli_fbase,
                      frame->end ? swv_end_name(frame->end) : "");
    }
}

static void step_through(void (*body)(void *), bool with_libunwind, int may_end)
{
    assert_non_null(body);
    memset(&seen, 0, sizeof seen);
    seen.with_libunwind = with_libunwind;
    /* The other runs step through the same code again, or through code that has no rules. */
    seen.with_registers = !with_libunwind && may_end != SWV_END_NO_UNWIND_DATA;
    seen.may_end = may_end;
    size_t steps = single_step(body, check_step, &fiber_stack);
    print_bad_stack();
    assert_int_equal(seen.disagreeing, 0);
    assert_int_equal(seen.wrong, 0);
    /* A function that realigns its stack leaves a copy of its return address beside its record. */
    bool guesses = !ON_AARCH64 && may_end == SWV_END_NO_UNWIND_DATA;
    assert_in_range(seen.wrong_cfa, 0, guesses ? steps / 1000 : 0);
    assert_int_equal(seen.unlike_libunwind, 0);
    assert_true(seen.exact > 50);
}

static const char *const builds[] = {"gcc-O0",   "gcc-O2",   "gcc-fp",
                                     "clang-O0", "clang-O2", "clang-fp"};

/* Each test loads its subject anew, so that it binds its calls lazily while it is stepped. */
static void *load_subject(const char *build, const char *kind)
{
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    char path[4096];
    snprintf(path, sizeof path, TEST_LIB_DIR "/subject-%s%s.so", build, kind);
    void *library = dlopen(path, RTLD_LAZY);
    assert_non_null(library);
    return library;
}

static void step_through_subjects(const char *function, bool with_libunwind, bool switches)
{
    for (size_t i = 0; i < ARRAY_LENGTH(builds); i++) {
        void *library = load_subject(builds[i], "");
        /* There clang 14 describes a prologue only at its end. */
        bool lags = ON_AARCH64 && strstr(builds[i], "clang");
        step_through((void (*)(void *))dlsym(library, function), with_libunwind,
                     lags ? SWV_END_BAD_UNWIND_DATA : SWV_END_NONE);
        assert_int_equal(seen.switching > 0, switches);
        assert_in_range(seen.cut, 0, seen.exact / 100);
        dlclose(library);
    }
}

static void ordinary_code_is_exact(void **state)
{
    (void)state;
    step_through_subjects("subject_ordinary", false, false);
    assert_true(seen.exact > 5000);
}

static void code_with_no_unwind_data_is_guessed_well(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(builds); i++) {
        void *library = load_subject(builds[i], "-bare");
        step_through((void (*)(void *))dlsym(library, "subject_ordinary"), false,
                     SWV_END_NO_UNWIND_DATA);
        /* Frame pointers get through all but prologues. */
        assert_true(strstr(builds[i], "O2") || seen.cut < seen.exact / 4);
        dlclose(library);
    }
}

static void a_callers_record_is_not_taken_for_the_callees(void **state)
{
    (void)state;
#ifdef __x86_64__
    extern void subject_late_records(void *unused);
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    step_through(subject_late_records, false, SWV_END_NO_UNWIND_DATA);
#else
    skip_because("its subject is x86-64 code");
#endif
}

static void longjmp_is_right_or_marked(void **state)
{
    (void)state;
    step_through_subjects("subject_longjmp", false, true);
    assert_in_range(seen.switching, 1, ON_AARCH64 ? 30 : 20);
}

static void swapcontext_is_right_or_marked(void **state)
{
    (void)state;
    step_through_subjects("subject_fibers", false, true);
    assert_in_range(seen.switching, 1, ON_AARCH64 ? 300 : 150);
}

static void exceptions_are_right_or_marked(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    step_through(subject_throw, false, SWV_END_NONE);
    assert_in_range(seen.switching, 1, seen.exact / 10);
}

static void libunwind_agrees_frame_by_frame(void **state)
{
    (void)state;
    if (!WITH_LIBUNWIND)
        skip_because("built with STACKWEAVE_LIBUNWIND=OFF");
    assert_int_equal(swv_unwinder_load(SWV_UNWINDER_LIBUNWIND), 0);
    if (EMULATED) { /* it is slow there */
        void *library = load_subject(builds[0], "");
        step_through((void (*)(void *))dlsym(library, "subject_ordinary"), true, SWV_END_NONE);
        dlclose(library);
        return;
    }
    step_through_subjects("subject_ordinary", true, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_code_is_exact),
        cmocka_unit_test(code_with_no_unwind_data_is_guessed_well),
        cmocka_unit_test(a_callers_record_is_not_taken_for_the_callees),
        cmocka_unit_test(longjmp_is_right_or_marked),
        cmocka_unit_test(swapcontext_is_right_or_marked),
        cmocka_unit_test(exceptions_are_right_or_marked),
        cmocka_unit_test(libunwind_agrees_frame_by_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
