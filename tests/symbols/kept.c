/* Naming stacks long after they were taken: packed copies, and plain pcs. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <stackweave/stackweave.h>

#include "tests/symbols/fixture.h"

static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)], packed[4096];
static void *pcs[MAX_FRAMES];
static int pc_count;
static swv_source_frame frames[MAX_FRAMES];

/* The library calls this, and not the fixture's probe. */
REAL_FRAME int take_stacks(int value);
REAL_FRAME int take_stacks(int value)
{
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    assert_true(swv_stack_pack(stack, packed, sizeof packed) > 0);
    memset(buffer, 0, sizeof buffer);
    pc_count = swv_backtrace(pcs, MAX_FRAMES);
    return value;
}

#define LIBRARY(prefix, more)                                                         \
    "int take_stacks(int);\n"                                                         \
    "INLINE int " prefix "_inner(int x) { return AFTER(take_stacks(x)); }\n"          \
    "static REAL int " prefix "_leaf(int x) { return AFTER(" prefix "_inner(x)); }\n" \
    "static REAL int " prefix "_jump(int x) { return " prefix "_leaf(x + 1); }\n"     \
    "int entry(int x) { return AFTER(" prefix "_jump(x)); }\n" more

static const char old_names[] = "entry;old_jump (tail call);old_leaf;old_inner_[i];take_stacks";

static void *make_and_load(const char *text, const char *compiler)
{
    write_source("plugin.c", text);
    shell("rm -f plugin.so");
    build("plugin", compiler);
    return load("plugin");
}

static REAL_FRAME void enter(void *library)
{
    int (*entry)(int) = dlsym(library, "entry");
    assert_int_equal(entry ? entry(1) : 0, 2);
}

/* The names inside `enter`, from the outside in. */
static const char *names(int count)
{
    static char text[1024];
    int inside = 0;
    assert_in_range(count, 1, MAX_FRAMES);
    while (inside < count && strcmp(frames[inside].name, "enter") != 0)
        inside++;
    fold(frames, inside, text, sizeof text);
    return text;
}

static swv_resolver *new_resolver(void)
{
    static swv_resolver *resolver;
    swv_resolver_destroy(resolver);
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    return resolver;
}

/* Frames further out are left unnamed, which saves reading libc's debug file. */
static const char *names_of_pcs(void)
{
    return names(swv_resolve_pcs(new_resolver(), pcs, 4, frames, MAX_FRAMES));
}

static const char *names_of_copy(void)
{
    const swv_stack *stack = NULL;
    assert_true(swv_stack_unpack(packed, sizeof packed, buffer, sizeof buffer, &stack) > 0);
    return names(swv_resolve(new_resolver(), stack, frames, MAX_FRAMES));
}

static void pcs_get_inlined_frames_tail_callers_and_lines(void **state)
{
    (void)state;
    void *library = make_and_load(LIBRARY("old", ""), "gcc -O2 -g");
    enter(library);
    assert_string_equal(names_of_pcs(), old_names);
    for (int i = 1; i <= 4; i++)
        assert_int_equal(frames[i].line, i + 1);
    assert_int_equal(swv_resolve_pcs(new_resolver(), pcs, 4, NULL, 0), 6);
    unload(library);
    assert_string_equal(names_of_pcs(), "[unknown];[unknown];take_stacks");
}

static void a_copy_is_named_after_its_module_has_gone(void **state)
{
    (void)state;
    void *library = make_and_load(LIBRARY("old", ""), "gcc -O2 -g");
    enter(library);
    unload(library);
    assert_string_equal(names_of_copy(), old_names);
}

static void *replace(void *library, const char *text, const char *compiler)
{
    Dl_info old, new;
    assert_true(dladdr(pcs[1], &old));
    unload(library);
    library = make_and_load(text, compiler);
    if (!dladdr(pcs[1], &new) || new.dli_fbase != old.dli_fbase) {
        unload(library);
        skip_because("the loader put the new library elsewhere");
    }
    return library;
}

static void assert_copy_is_not_misnamed(const char *compiler)
{
    void *library = make_and_load(LIBRARY("old", ""), compiler);
    enter(library);
    library = replace(library, LIBRARY("new", "int more(int x) { return 3 * x; }"), compiler);
    const char *text = names_of_copy();
    assert_contains(text, "plugin.so+0x");
    assert_null(strstr(text, "new_"));
    enter(library);
    assert_contains(names_of_copy(), "new_leaf");
    unload(library);
}

static void a_copy_never_gets_the_names_of_a_successor(void **state)
{
    (void)state;
    assert_copy_is_not_misnamed("gcc -O2 -g");
}

static void nor_does_it_without_a_build_id(void **state)
{
    (void)state;
    assert_copy_is_not_misnamed("gcc -O2 -g -Wl,--build-id=none");
}

static void a_pc_that_follows_no_call_of_a_successor_is_unknown(void **state)
{
    (void)state;
    void *library = make_and_load(LIBRARY("old", ""), "gcc -O2 -g");
    enter(library);
    library = replace(library, "int entry(int x) { __asm__(\".rept 200; nop; .endr\"); return x; }",
                      "gcc -O2 -g");
    assert_string_equal(names_of_pcs(), "[unknown];[unknown];take_stacks");
    unload(library);
}

/* Each physical frame of a capture, but for the first, which made two calls. */
static void assert_pcs_agree_with_capture(uint32_t flags_seen)
{
    static char other[sizeof buffer];
    const swv_stack *captured = NULL, *made = NULL;
    assert_true(swv_stack_unpack(packed, sizeof packed, buffer, sizeof buffer, &captured) > 0);
    int needed = swv_stack_from_pcs(pcs, pc_count, NULL, 0, NULL);
    assert_int_equal(swv_stack_from_pcs(pcs, pc_count, other, (size_t)needed - 1, &made), -ENOBUFS);
    assert_int_equal(swv_stack_from_pcs(pcs, pc_count, other, (size_t)needed, &made), needed);
    assert_int_equal(made->frame_count, captured->frame_count);
    assert_int_equal(made->end, SWV_END_UNKNOWN);
    const swv_frame *a = swv_stack_next(captured, NULL), *b = swv_stack_next(made, NULL);
    while ((a = swv_stack_next(captured, a)) && (b = swv_stack_next(made, b))) {
        assert_int_equal(b->pc, a->pc);
        assert_int_equal(b->flags, a->flags);
        assert_int_equal(b->module ? b->module->id : 0, a->module ? a->module->id : 0);
        flags_seen &= ~b->flags;
    }
    assert_int_equal(flags_seen, 0);
}

static REAL_FRAME void handle(int number)
{
    take_stacks(number);
}

static void pcs_from_a_handler_keep_the_interrupted_one_exact(void **state)
{
    (void)state;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    raise(SIGUSR1);
    assert_pcs_agree_with_capture(SWV_FRAME_SIGNAL | SWV_FRAME_INTERRUPTED);
}

static REAL_FRAME void run_fiber(void)
{
    take_stacks(0);
}

static void pcs_from_a_fiber_keep_its_root_exact(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("ASan does not support swapcontext");
    static char memory[256 * 1024];
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof memory};
    fiber.uc_link = &home;
    makecontext(&fiber, run_fiber, 0);
    swapcontext(&home, &fiber);
    assert_pcs_agree_with_capture(SWV_FRAME_EXACT_PC);
}

static void pcs_in_registered_code_get_its_names_while_it_lasts(void **state)
{
    (void)state;
    char *start = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char name[SWV_MAX_NAME + 1] = {0};
    swv_code_inline calls[20];
    for (uint32_t i = 0; i < ARRAY_LENGTH(calls); i++)
        calls[i] = (swv_code_inline){memset(name, 'n', SWV_MAX_NAME), .call_line = 5, .caller = i};
    const swv_code_line lines[] = {{.line = 9, .inlined = 20}, {.code_offset = 16, .line = 6}};
    swv_code_desc desc = {.size = sizeof desc,
                          .start = start,
                          .length = 64,
                          .name = "outer",
                          .shape = SWV_SHAPE_LEAF,
                          .source = "job.toy",
                          .lines = lines,
                          .line_count = 2,
                          .inlined = calls,
                          .inlined_count = 20};
    swv_code *code;
    swv_resolver *resolver = new_resolver();
    void *pc = start + 16;
    assert_int_equal(swv_code_register(&desc, &code), 0);
    assert_int_equal(swv_resolve_pcs(resolver, &pc, 1, frames, MAX_FRAMES), 21);
    assert_string_equal(frames[0].name, name);
    assert_int_equal(frames[0].line, 9);
    assert_int_equal(frames[0].flags, SWV_FRAME_INLINED);
    assert_string_equal(frames[20].name, "outer");
    assert_string_equal(frames[20].source, "job.toy");
    assert_int_equal(frames[20].line, 5);
    assert_int_equal(frames[20].kind, SWV_KIND_JIT);
    assert_int_equal(swv_code_unregister(code), 0);
    assert_int_equal(swv_resolve_pcs(resolver, &pc, 1, frames, MAX_FRAMES), 1);
    assert_string_equal(frames[0].name, "[unknown]");
    munmap(start, 4096);
}

static void garbage_is_unknown_and_bad_arguments_are_refused(void **state)
{
    (void)state;
    void *garbage[] = {NULL, (void *)1, (void *)-1, (void *)(UINT64_C(1) << 63), buffer, &state};
    swv_resolver *resolver = new_resolver();
    assert_int_equal(swv_resolve_pcs(resolver, garbage, 6, frames, MAX_FRAMES), 6);
    for (int i = 0; i < 6; i++)
        assert_string_equal(frames[i].name, "[unknown]");
    assert_int_equal(swv_resolve_pcs(resolver, NULL, 0, frames, 1), 0);
    assert_int_equal(swv_resolve_pcs(resolver, NULL, 1, frames, 1), -EINVAL);
    assert_int_equal(swv_resolve_pcs(resolver, garbage, -1, frames, 1), -EINVAL);
    assert_int_equal(swv_resolve_pcs(resolver, garbage, 1, NULL, 1), -EINVAL);
    assert_int_equal(swv_resolve_pcs(NULL, garbage, 1, frames, 1), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(pcs_get_inlined_frames_tail_callers_and_lines),
        fixture_test(a_copy_is_named_after_its_module_has_gone),
        fixture_test(a_copy_never_gets_the_names_of_a_successor),
        fixture_test(nor_does_it_without_a_build_id),
        fixture_test(a_pc_that_follows_no_call_of_a_successor_is_unknown),
        cmocka_unit_test(pcs_from_a_handler_keep_the_interrupted_one_exact),
        cmocka_unit_test(pcs_from_a_fiber_keep_its_root_exact),
        cmocka_unit_test(pcs_in_registered_code_get_its_names_while_it_lasts),
        cmocka_unit_test(garbage_is_unknown_and_bad_arguments_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
