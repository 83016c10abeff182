/* Code with no unwind data, wrong unwind data and smashed stacks: right, or ended with a reason. */
#include <sys/mman.h>

#include "tests/native/frames.h"

typedef void odd_fn(const void *argument);
odd_fn bare_leaf, with_frame_record, with_seeded_frame, with_misaligned_seeded_frame,
    with_wild_frame_pointer, described_by_wild_frame_pointer, described_wrongly,
    described_by_garbage, in_a_cycle, climbing_for_ever, with_distant_return;

static struct frames stops[2], scanned;
static const struct frames *const seen = stops;
static unsigned stop_count;
static bool agreed;
static void *callers_caller;

static void on_stop(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    agreed &= walk_every_way(context, &stops[stop_count++]);
    capture_frames(context, (swv_capture_options){.max_scan = 2}, &scanned);
}

static void begin(void *caller)
{
    handle(SIGTRAP, on_stop, 0);
    callers_caller = caller;
    stop_count = 0;
    agreed = true;
}

static REAL_FRAME void indirectly(odd_fn *function, const void *argument)
{
    begin(__builtin_return_address(0));
    function(argument);
    assert_true(agreed);
}

#define DIRECT_CALLER(function)                                      \
    static REAL_FRAME void directly_##function(const void *argument) \
    {                                                                \
        begin(__builtin_return_address(0));                          \
        function(argument);                                          \
        assert_true(agreed);                                         \
    }
DIRECT_CALLER(bare_leaf)
DIRECT_CALLER(with_frame_record)

static REAL_FRAME void *return_address(void)
{
    return __builtin_return_address(0);
}

/* Return addresses of calls that are over: one direct, and one that could have led anywhere. */
static REAL_FRAME void *dead_address(bool indirect)
{
    void *(*volatile function)(void) = return_address;
    return indirect ? function() : return_address();
}

static void assert_caller_found(const struct frames *frames, int trust)
{
    assert_int_equal(frames->at[1].trust, trust);
    assert_int_equal(frames->at[2].pc, callers_caller);
    assert_int_equal(end_of(frames), SWV_END_ROOT);
}

static void assert_ends_at_once(int end)
{
    assert_int_equal(seen->count, 1);
    assert_int_equal(end_of(seen), end);
}

static void a_leaf_keeps_its_caller(void **state)
{
    (void)state;
    directly_bare_leaf(NULL);
    assert_caller_found(seen, SWV_TRUST_CALL_SITE);
    indirectly(bare_leaf, NULL);
    assert_caller_found(seen, SWV_TRUST_CALL_SITE);
}

static void a_generated_leaf_keeps_its_caller(void **state)
{
    (void)state;
    /* int3; nop; ret at the very end of a mapping. */
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *code = memcpy(page + 4093, (uint8_t[]){0xcc, 0x90, 0xc3}, 3);
    assert_int_equal(mprotect(page, 4096, PROT_READ | PROT_EXEC), 0);
    assert_int_equal(mprotect(page + 4096, 4096, PROT_NONE), 0);
    indirectly((odd_fn *)code, NULL);
    assert_caller_found(seen, SWV_TRUST_CALL_SITE);
}

static void a_frame_record_is_followed_past_dead_addresses(void **state)
{
    (void)state;
    for (int round = 0; round < 4; round++) {
        if (round / 2)
            indirectly(with_frame_record, dead_address(round % 2));
        else
            directly_with_frame_record(dead_address(round % 2));
        assert_caller_found(&stops[0], SWV_TRUST_FRAME_POINTER);
        assert_caller_found(&stops[1], SWV_TRUST_FRAME_POINTER);
    }
}

static void dead_addresses_invent_no_frame(void **state)
{
    (void)state;
    for (int round = 0; round < 4; round++) {
        indirectly(round / 2 ? with_seeded_frame : with_misaligned_seeded_frame,
                   dead_address(round % 2));
        assert_ends_at_once(SWV_END_NO_UNWIND_DATA);
        indirectly(with_distant_return, dead_address(round % 2));
        assert_ends_at_once(SWV_END_NO_UNWIND_DATA);
    }
}

static void scanning_is_marked(void **state)
{
    (void)state;
    indirectly(with_seeded_frame, dead_address(false));
    assert_int_equal(scanned.at[1].pc, dead_address(false));
    assert_int_equal(scanned.at[1].trust, SWV_TRUST_SCAN);
    assert_false(scanned.at[0].flags & SWV_FRAME_SCANNED);
    for (int i = 1; i < scanned.count; i++)
        assert_true(scanned.at[i].flags & SWV_FRAME_SCANNED);
    assert_int_equal(scanned.stack_flags, SWV_STACK_SCANNED);
    assert_int_equal(seen->stack_flags, 0);
}

static void scanning_passes_over_what_follows_no_call(void **state)
{
    (void)state;
    indirectly(with_misaligned_seeded_frame, (const char *)bare_leaf + 2);
    assert_caller_found(&scanned, SWV_TRUST_SCAN);
}

static void frame_pointer_into_a_hole(void **state)
{
    (void)state;
    const void *holes[] = {mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), NULL,
                           (void *)-32, (void *)0x8000000000000000U};
    for (size_t i = 0; i < ARRAY_LENGTH(holes); i++) {
        indirectly(with_wild_frame_pointer, holes[i]);
        assert_ends_at_once(SWV_END_NO_UNWIND_DATA);
        indirectly(described_by_wild_frame_pointer, holes[i]);
        assert_ends_at_once(SWV_END_UNREADABLE);
    }
}

static void smashed_return_address(void **state)
{
    (void)state;
    static uint8_t like_a_call[8] = {0xe8};
    const void *values[] = {like_a_call + 5,
                            NULL,
                            (void *)0x4141414141414141,
                            &stop_count,
                            "constant text",
                            (const char *)described_wrongly + 1};
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        indirectly(described_wrongly, values[i]);
        assert_ends_at_once(SWV_END_BAD_RETURN);
    }
}

static void corrupt_unwind_data(void **state)
{
    (void)state;
    indirectly(described_by_garbage, NULL);
    assert_ends_at_once(SWV_END_BAD_UNWIND_DATA);
}

static void cycle(void **state)
{
    (void)state;
    indirectly(in_a_cycle, NULL);
    assert_in_range(seen->count, 2, 3);
    assert_int_equal(end_of(seen), SWV_END_CYCLE);
    indirectly(climbing_for_ever, NULL);
    assert_int_equal(seen->count, 2);
    assert_int_equal(end_of(seen), SWV_END_CYCLE);
}

/* Any registers over a stack of real return addresses, stack addresses and noise. */
static void random_stacks_always_end(void **state)
{
    (void)state;
    enum {
        WORDS = 512
    };
    uintptr_t *stack = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(stack, 4096, PROT_READ | PROT_WRITE), 0);
    void *real[MAX_FRAMES];
    uint64_t seed = 1, count = (uint64_t)swv_backtrace(real, MAX_FRAMES);
    real[count++] = (char *)in_a_cycle + 20;
    for (int round = 0; round < 3000; round++) {
        ucontext_t context = {0};
        for (int i = 0; i < WORDS; i++) {
            uint64_t pick = next_random(&seed);
            uintptr_t choices[] = {(uintptr_t)real[pick / 4 % count], pick,
                                   (uintptr_t)(stack + pick / 4 % (WORDS + 8)),
                                   (uintptr_t)real[pick / 4 % count] + pick / 1024 % 64};
            stack[i] = choices[pick % 4];
        }
        memcpy(context.uc_mcontext.gregs, stack, sizeof context.uc_mcontext.gregs);
        context.uc_mcontext.gregs[REG_RSP] = (greg_t)(stack + next_random(&seed) % WORDS);
        assert_true(walk_every_way(&context, stops));
        assert_in_range(end_of(seen), SWV_END_ROOT, SWV_END_SWITCHING);
        capture_frames(&context, (swv_capture_options){.max_scan = round % 64 ? 0 : 8}, &scanned);
        assert_true(scanned.count >= seen->count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leaf_keeps_its_caller),
        cmocka_unit_test(a_generated_leaf_keeps_its_caller),
        cmocka_unit_test(a_frame_record_is_followed_past_dead_addresses),
        cmocka_unit_test(dead_addresses_invent_no_frame),
        cmocka_unit_test(scanning_is_marked),
        cmocka_unit_test(scanning_passes_over_what_follows_no_call),
        cmocka_unit_test(frame_pointer_into_a_hole),
        cmocka_unit_test(smashed_return_address),
        cmocka_unit_test(corrupt_unwind_data),
        cmocka_unit_test(cycle),
        cmocka_unit_test(random_stacks_always_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
