/* At every instruction, the walk must equal a shadow stack kept from the calls that were run. */
#include <dlfcn.h>
#include <stdio.h>

#include "tests/native/frames.h"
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
    const uint8_t *previous;
    bool with_libunwind;
    size_t exact, switching, wrong, disagreeing, unlike_libunwind;
    uintptr_t first_bad;
    struct frames frames, theirs, bad_frames;
} seen;

static bool is_call(const uint8_t *code)
{
    while (*code == 0x66 || *code == 0x67 || *code == 0x3e || *code == 0xf2 || *code >> 4 == 4)
        code++;
    return code[0] == 0xe8 || (code[0] == 0xff && (code[1] >> 3 & 7) == 2);
}

__attribute__((no_sanitize("address"))) static const struct shadow *follow(const greg_t *regs)
{
    uintptr_t sp = (uintptr_t)regs[REG_RSP];
    bool on_fiber = sp - (uintptr_t)fiber_memory <= sizeof fiber_memory;
    struct shadow *shadow = on_fiber ? &seen.fiber : &seen.main;
    while (shadow->depth && shadow->calls[shadow->depth - 1].cfa <= sp)
        shadow->depth--;
    if (seen.previous && is_call(seen.previous)) {
        shadow->calls[shadow->depth].pc = *(const uintptr_t *)sp;
        shadow->calls[shadow->depth++].cfa = sp + 8;
    }
    seen.previous = (const uint8_t *)regs[REG_RIP];
    return shadow;
}

/* A stack that is marked as cut must still be right as far as it goes. */
static bool matches(const struct frames *frames, const struct shadow *shadow)
{
    bool whole = end_of(frames) == SWV_END_ROOT;
    if (frames->at[0].pc != (uintptr_t)seen.previous ||
        (whole ? frames->count <= shadow->depth : end_of(frames) != SWV_END_SWITCHING))
        return false;
    for (int i = 0; i < shadow->depth && i + 1 < frames->count; i++) {
        int call = shadow->depth - 1 - i;
        if (frames->at[i].cfa != shadow->calls[call].cfa ||
            frames->at[i + 1].pc != shadow->calls[call].pc)
            return false;
    }
    /* The fiber's function was entered with no call, and returns to the C library's root. */
    return !whole || shadow != &seen.fiber || frames->count <= shadow->depth + 2;
}

static void count_if(bool bad, size_t *counter)
{
    if (bad && !seen.first_bad) {
        seen.first_bad = (uintptr_t)seen.previous;
        seen.bad_frames = seen.frames;
    }
    *counter += bad;
}

static void check_step(ucontext_t *context, void *user)
{
    (void)user;
    const struct shadow *shadow = follow(context->uc_mcontext.gregs);
    count_if(!walk_every_way(context, &seen.frames), &seen.disagreeing);
    count_if(!matches(&seen.frames, shadow), &seen.wrong);
    *(end_of(&seen.frames) == SWV_END_ROOT ? &seen.exact : &seen.switching) += 1;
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

static void step_through(void (*body)(void *), bool with_libunwind)
{
    assert_non_null(body);
    memset(&seen, 0, sizeof seen);
    seen.with_libunwind = with_libunwind;
    single_step(body, check_step, &fiber_stack);
    print_bad_stack();
    assert_int_equal(seen.disagreeing, 0);
    assert_int_equal(seen.wrong, 0);
    assert_int_equal(seen.unlike_libunwind, 0);
    assert_true(seen.exact > 100);
}

/* Each test loads its subject anew, so that it binds its calls lazily while it is stepped. */
static void step_through_subjects(const char *function, bool with_libunwind, bool switches)
{
    static const char *const builds[] = {"gcc-O0",   "gcc-O2",   "gcc-fp",
                                         "clang-O0", "clang-O2", "clang-fp"};
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    for (size_t i = 0; i < ARRAY_LENGTH(builds); i++) {
        char path[4096];
        snprintf(path, sizeof path, TEST_LIB_DIR "/subject-%s.so", builds[i]);
        void *library = dlopen(path, RTLD_LAZY);
        assert_non_null(library);
        step_through((void (*)(void *))dlsym(library, function), with_libunwind);
        assert_int_equal(seen.switching > 0, switches);
        dlclose(library);
    }
}

static void ordinary_code_is_exact(void **state)
{
    (void)state;
    step_through_subjects("subject_ordinary", false, false);
    assert_true(seen.exact > 5000);
}

static void longjmp_is_right_or_marked(void **state)
{
    (void)state;
    step_through_subjects("subject_longjmp", false, true);
    assert_in_range(seen.switching, 1, 20);
}

static void swapcontext_is_right_or_marked(void **state)
{
    (void)state;
    step_through_subjects("subject_fibers", false, true);
    assert_in_range(seen.switching, 1, 150);
}

static void exceptions_are_right_or_marked(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    step_through(subject_throw, false);
    assert_in_range(seen.switching, 1, seen.exact / 10);
}

static void libunwind_agrees_frame_by_frame(void **state)
{
    (void)state;
    if (!WITH_LIBUNWIND)
        skip_because("built with STACKWEAVE_LIBUNWIND=OFF");
    assert_int_equal(swv_unwinder_load(SWV_UNWINDER_LIBUNWIND), 0);
    step_through_subjects("subject_ordinary", true, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_code_is_exact),
        cmocka_unit_test(longjmp_is_right_or_marked),
        cmocka_unit_test(swapcontext_is_right_or_marked),
        cmocka_unit_test(exceptions_are_right_or_marked),
        cmocka_unit_test(libunwind_agrees_frame_by_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
