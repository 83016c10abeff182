/* Restored tail callers, one shape of call graph a test. */
#include <stdlib.h>
#include <string.h>

#include "tests/symbols/fixture.h"

#define LEAF "REAL static int leaf(int x) { return AFTER(probe(x)); }\n"
#define ENTRY(first) "int entry(int x) { return AFTER(" first "(x)); }\n"

static const char *const compilers[] = {"gcc -O2 -gdwarf-5", "gcc -O2 -gdwarf-4",
                                        "clang -O2 -gdwarf-5", "clang -O2 -gdwarf-4"};

static size_t compiler_count(void)
{
    static size_t count;
    if (!count)
        count = have_tool("clang") ? 4 : 2;
    return count;
}

static void assert_text(const char *compiler, const char *text, const char *expected)
{
    if (strcmp(text, expected) != 0)
        fail_msg("with %s\n     got %s\nexpected %s", compiler, text, expected);
}

/* The stack must read the same for each argument from 0 to `last`. */
static void expect(const char *source, int last, const char *expected)
{
    write_source("t.c", source);
    for (size_t i = 0; i < compiler_count(); i++) {
        build("t", compilers[i]);
        for (int argument = 0; argument <= last; argument++)
            assert_text(compilers[i], run_library("t", argument)->text, expected);
    }
}

static void a_chain_is_restored_with_lines_and_inlined_frames(void **state)
{
    (void)state;
    write_source("t.c", LEAF "REAL static int b(int x) { return leaf(x + 1); }\n"
                             "INLINE int within(int x) { return b(x * 3); }\n"
                             "REAL static int a(int x) { return within(x + 2); }\n" ENTRY("a"));
    for (size_t i = 0; i < compiler_count(); i++) {
        build("t", compilers[i]);
        const struct seen *seen = run_library("t", 0);
        assert_text(compilers[i], seen->text,
                    "entry;a (tail call);within (tail call)_[i];b (tail call);leaf");
        for (int frame = 0; frame < seen->count; frame++)
            assert_int_equal(seen->frames[frame].line, frame + 1);
    }
}

static void two_paths_show_what_they_share(void **state)
{
    (void)state;
    expect(LEAF "REAL static int join(int x) { return leaf(x + 1); }\n"
                "REAL static int left(int x) { return join(x + 2); }\n"
                "REAL static int right(int x) { return join(x * 5); }\n"
                "REAL static int split(int x) { return x & 1 ? left(x) : right(x); }\n"
                "REAL static int a(int x) { return split(x + 2); }\n" ENTRY("a"),
           1, "entry;a (tail call);split (tail call);[tail calls];join (tail call);leaf");
}

static void a_direct_path_beside_a_longer_one_is_ambiguous(void **state)
{
    (void)state;
    expect(LEAF "REAL static int detour(int x) { return leaf(x + 1); }\n"
                "REAL static int a(int x) { return x & 1 ? detour(x) : leaf(x); }\n" ENTRY("a"),
           1, "entry;a (tail call);[tail calls];leaf");
}

static void a_path_that_leads_elsewhere_is_no_rival(void **state)
{
    (void)state;
    expect(LEAF "volatile int sink;\n"
                "REAL static int dead_end(int x) { return sink = x; }\n"
                "REAL static int b(int x) { return leaf(x + 1); }\n"
                "REAL static int a(int x) { return x ? dead_end(x) : b(x + sink); }\n" ENTRY("a"),
           0, "entry;a (tail call);b (tail call);leaf");
}

static void an_indirect_tail_call_may_lead_anywhere(void **state)
{
    (void)state;
    expect(LEAF "int (*volatile pointer)(int) = leaf;\n"
                "REAL static int b(int x) { return leaf(x + 1); }\n"
                "REAL static int a(int x) { return x ? pointer(x) : b(x); }\n" ENTRY("a"),
           1, "entry;a (tail call);[tail calls];leaf");
}

static void an_indirect_call_proves_nothing(void **state)
{
    (void)state;
    expect(LEAF "REAL static int a(int x) { return leaf(x + 1); }\n"
                "int (*pointer)(int) = a;\n" ENTRY("pointer"),
           0, "entry;leaf");
}

/* clang describes no call to a reserved name. */
static void a_jump_that_the_compiler_does_not_list_is_still_a_rival(void **state)
{
    (void)state;
    write_source("other.c", "#pragma GCC visibility push(hidden)\n"
                            "int leaf(int x) { return AFTER(probe(x)); }\n"
                            "int __reserved(int x) { return leaf(x + 2); }\n"
                            "int plain(int x) { return leaf(x + 1); }\n");
    write_source("t.c", "#pragma GCC visibility push(hidden)\n"
                        "int __reserved(int), plain(int);\n"
                        "REAL static int a(int x) { return x ? __reserved(x) : plain(x); }\n"
                        "#pragma GCC visibility pop\n" ENTRY("a"));
    for (size_t i = 0; i < compiler_count(); i++) {
        shell("%s -fno-inline -shared -fPIC t.c other.c -o t.so", compilers[i]);
        assert_text(compilers[i], run_library("t", 1)->text,
                    "entry;a (tail call);[tail calls];leaf");
    }
}

static void recursion_through_a_tail_call_is_restored_at_each_level(void **state)
{
    (void)state;
    expect("static int hop(int);\n"
           "REAL static int down(int x) { return x > 1 ? AFTER(probe(x)) : AFTER(hop(x)); }\n"
           "REAL static int hop(int x) { return down(x + 1); }\n" ENTRY("down"),
           0, "entry;down;hop (tail call);down;hop (tail call);down");
}

static void a_cycle_of_tail_calls_is_a_gap(void **state)
{
    (void)state;
    expect("static int odd(int);\n"
           "REAL static int even(int x) { return x <= 0 ? AFTER(probe(x)) : odd(x - 1); }\n"
           "REAL static int odd(int x) { return even(x - 1); }\n" ENTRY("even"),
           3, "entry;[tail calls];even");
}

static void without_debug_information_the_target_is_shown_before_a_gap(void **state)
{
    (void)state;
    write_source("t.c", LEAF "REAL static int b(int x) { return leaf(x + 1); }\n"
                             "REAL static int a(int x) { return b(x + 2); }\n" ENTRY("a"));
    const char *const flags[] = {"gcc -O2", "gcc -O2 -g1", "gcc -O2 -g -fno-var-tracking"};
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++) {
        build("t", flags[i]);
        assert_text(flags[i], run_library("t", 0)->text, "entry;a (tail call);[tail calls];leaf");
    }
}

static void a_cold_part_is_no_tail_call(void **state)
{
    (void)state;
    write_source("t.c",
                 "__attribute__((cold)) REAL static int rare(int x) { return AFTER(probe(x)); }\n"
                 "volatile int sink;\n"
                 "REAL static int work(int x) {\n"
                 "    int y = sink;\n"
                 "    if (x == 7) { y += rare(x); sink = y * x; }\n"
                 "    return AFTER(sink ? y : probe(y)) + x;\n"
                 "}\n" ENTRY("work"));
    const char *const flags[] = {"gcc -O2 -g", "gcc -O2"};
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++) {
        build("t", flags[i]);
#ifdef __x86_64__
        shell("nm t.so | grep -q work.cold");
#endif
        assert_text(flags[i], run_library("t", 7)->text, "entry;work;rare");
    }
    shell("strip t.so");
    assert_int_equal(run_library("t", 7)->count, 3);
}

struct pair {
    swv_frame callee, caller;
};

static struct pair innermost_pair(const swv_stack *stack)
{
    const swv_frame *leaf = swv_stack_next(stack, swv_stack_next(stack, NULL));
    return (struct pair){*leaf, *swv_stack_next(stack, leaf)};
}

/* As for a process that is gone. */
static const char *resolve_pair(struct pair pair, uint32_t *restored_flags)
{
    static char text[1024];
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    struct swvi_process *process = swvi_process_open(resolver, &(struct swvi_process_desc){0});
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve(process, (swv_frame[]){pair.callee, pair.caller}, 2, &out), 0);
    fold(out.frames, (int)out.count, text, sizeof text);
    *restored_flags = out.frames[1].flags;
    free(out.frames);
    swv_resolver_destroy(resolver);
    return text;
}

static void resolve_through_public_api(void *library, char *text, size_t size)
{
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    static swv_source_frame frames[MAX_FRAMES];
    int count = swv_resolve(resolver, capture_in(library, 0), frames, MAX_FRAMES);
    assert_in_range(count, 1, MAX_FRAMES);
    fold(frames, count, text, size);
    swv_resolver_destroy(resolver);
}

/* No frame lies in the middle library. */
static void tail_calls_cross_libraries(void **state)
{
    (void)state;
    write_source("last.c", "int leaf(int x) { return AFTER(probe(x)); }\n");
    write_source("middle.c", "int leaf(int);\n"
                             "REAL static int inner(int x) { return leaf(x + 1); }\n"
                             "int hop(int x) { return inner(x + 1); }\n");
    write_source("t.c", "int hop(int);\n" ENTRY("hop"));
    const char *const ways[] = {"gcc", "gcc -fno-plt", "gcc -gdwarf-4 -Wl,-z,now", "clang",
                                "clang -fno-plt"};
    for (size_t i = 0; i < (compiler_count() > 2 ? 5 : 3); i++) {
        /* There such a call goes through a register, so its target is not in the code. */
        if (ON_AARCH64 && strstr(ways[i], "-fno-plt"))
            continue;
        shell("for step in last: middle:$PWD/last.so t:$PWD/middle.so; do %s -O2 -g -shared -fPIC "
              "${step%%:*}.c ${step#*:} -o ${step%%:*}.so || exit; done",
              ways[i]);
        void *library = load("t");
        char text[4096];
        resolve_through_public_api(library, text, sizeof text);
        assert_contains(text, ";entry;hop (tail call);inner (tail call);leaf;probe");
        /* From outside, that library is found in /proc. Without that, its name is all we know. */
        const swv_stack *stack = capture_in(library, 0);
        assert_text(ways[i], resolve_captured(stack, NULL)->text,
                    "entry;hop (tail call);inner (tail call);leaf");
        uint32_t flags;
        assert_text(ways[i], resolve_pair(innermost_pair(stack), &flags),
                    "entry;hop (tail call);[tail calls];leaf");
        unload(library);
    }
}

/* The library that the call does not lead to has a frame, and a function of the same name. */
static void a_namesake_is_not_taken_for_a_library_that_was_not_seen(void **state)
{
    (void)state;
    write_source("last.c", "int leaf(int x) { return AFTER(probe(x)); }\n"
                           "REAL static int never(int x) { return leaf(x + 1); }\n"
                           "int hop(int x) { return never(x + 1); }\n");
    write_source("middle.c", "int leaf(int);\nint hop(int x) { return leaf(x + 2); }\n");
    write_source("t.c", "int hop(int);\n" ENTRY("hop"));
    build("last", "gcc -O2 -g");
    build("middle", "gcc -O2 -g -Wl,--no-as-needed $PWD/last.so");
    build("t", "gcc -O2 -g -Wl,--no-as-needed $PWD/middle.so");
    void *library = load("t");
    const swv_stack *stack = capture_in(library, 0);
    const char *expected = "entry;hop (tail call);[tail calls];leaf";
    uint32_t flags;
    assert_string_equal(resolve_captured(stack, NULL)->text, expected);
    assert_string_equal(resolve_pair(innermost_pair(stack), &flags), expected);

    /* The process lives, but the library can no longer be read. */
    shell("rm middle.so");
    assert_string_equal(resolve_captured(stack, NULL)->text, expected);
    char text[4096];
    resolve_through_public_api(library, text, sizeof text);
    assert_contains(text, expected);
    unload(library);
}

static void an_ifunc_is_no_tail_caller(void **state)
{
    (void)state;
    write_source("last.c", "static int chosen(int x) { return AFTER(probe(x)); }\n"
                           "static void *choose(void) { return chosen; }\n"
                           "int fast(int) __attribute__((ifunc(\"choose\")));\n");
    write_source("t.c", "int fast(int);\n" ENTRY("fast"));
    build("last", "gcc -O2 -g");
    build("t", "gcc -O2 -g $PWD/last.so");
    assert_string_equal(run_library("t", 0)->text, "entry;chosen");
}

static void restored_frames_follow_what_is_known_of_their_neighbours(void **state)
{
    (void)state;
    write_source("t.c", LEAF "REAL static int a(int x) { return leaf(x + 1); }\n" ENTRY("a"));
    build("t", "gcc -O2 -g");
    void *library = load("t");
    const struct pair real = innermost_pair(capture_in(library, 0));
    uint32_t flags;

    struct pair pair = real;
    pair.callee.flags |= SWV_FRAME_VM_INTERNAL;
    assert_string_equal(resolve_pair(pair, &flags), "entry;a (tail call);leaf");
    assert_int_equal(flags, SWV_FRAME_RESTORED);
    pair.caller.flags |= SWV_FRAME_VM_INTERNAL | SWV_FRAME_SCANNED;
    resolve_pair(pair, &flags);
    assert_int_equal(flags, SWV_FRAME_RESTORED | SWV_FRAME_VM_INTERNAL | SWV_FRAME_SCANNED);

    pair = real;
    pair.caller.trust = SWV_TRUST_SCAN;
    assert_string_equal(resolve_pair(pair, &flags), "entry;leaf");
    pair = real;
    pair.caller.flags |= SWV_FRAME_INTERRUPTED | SWV_FRAME_EXACT_PC;
    assert_string_equal(resolve_pair(pair, &flags), "entry;leaf");
    pair = real;
    pair.caller.sp += 64;
    assert_string_equal(resolve_pair(pair, &flags), "entry;leaf");
    unload(library);
}

static void the_way_into_a_vm_is_folded_with_it(void **state)
{
    (void)state;
    write_source("t.c", LEAF
                 "REAL static int lua_call(int x) { return leaf(x + 1); }\n" ENTRY("lua_call"));
    build("t", "gcc -O2");
    void *library = load("t");
    struct pair pair = innermost_pair(capture_in(library, 0));
    pair.callee.flags |= SWV_FRAME_VM_INTERNAL;
    uint32_t flags;
    assert_string_equal(resolve_pair(pair, &flags), "entry;lua_call (tail call);[tail calls];leaf");
    assert_int_equal(flags, SWV_FRAME_TAIL_GAP | SWV_FRAME_VM_INTERNAL);
    unload(library);
}

/* A lazily bound function has been called, but has not begun to run. */
static void a_call_that_is_still_being_bound_is_no_tail_call(void **state)
{
    (void)state;
    write_source("last.c", "static int chosen(int x) { return x; }\n"
                           "static void *choose(void) { probe(0); return chosen; }\n"
                           "int late(int) __attribute__((ifunc(\"choose\")));\n");
    write_source("t.c",
                 "int late(int);\nREAL static int a(int x) { return late(x + 1); }\n" ENTRY("a"));
    build("last", "gcc -O2 -g");
    build("t", "gcc -O2 -g -Wl,-z,lazy $PWD/last.so");
    const struct seen *seen = run_library("t", 0);
    assert_contains(seen->text, "entry;a (tail call);");
    assert_null(strstr(seen->text, "late"));
    assert_null(strstr(seen->text, "[tail calls]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_chain_is_restored_with_lines_and_inlined_frames),
        fixture_test(two_paths_show_what_they_share),
        fixture_test(a_direct_path_beside_a_longer_one_is_ambiguous),
        fixture_test(a_path_that_leads_elsewhere_is_no_rival),
        fixture_test(an_indirect_tail_call_may_lead_anywhere),
        fixture_test(an_indirect_call_proves_nothing),
        fixture_test(a_jump_that_the_compiler_does_not_list_is_still_a_rival),
        fixture_test(recursion_through_a_tail_call_is_restored_at_each_level),
        fixture_test(a_cycle_of_tail_calls_is_a_gap),
        fixture_test(without_debug_information_the_target_is_shown_before_a_gap),
        fixture_test(a_cold_part_is_no_tail_call),
        fixture_test(tail_calls_cross_libraries),
        fixture_test(a_namesake_is_not_taken_for_a_library_that_was_not_seen),
        fixture_test(an_ifunc_is_no_tail_caller),
        fixture_test(restored_frames_follow_what_is_known_of_their_neighbours),
        fixture_test(the_way_into_a_vm_is_folded_with_it),
        fixture_test(a_call_that_is_still_being_bound_is_no_tail_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
