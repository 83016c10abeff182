/* Rules derived for code and stacks that are made by hand, and for code that is made at random. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "native/x86_64/paths.h"
#include "tests/native/frames.h"

#define PAGE 4096
#define STACK_WORDS 2048
#define STACK_LIMIT 4096
#define NOWHERE (-1)

/* The subject begins at ENTRY, and a function that cannot return at FAILS. */
#define ENTRY 256
#define FAILS 128

#define SET_CODE(text) set_code(text, sizeof(text) - 1)
#define PUT_CODE(offset, text) put_code(offset, text, sizeof(text) - 1)

static uint8_t *code;
static uintptr_t *stack;
static ucontext_t context;
static struct frames frames;

/* A page between two that cannot be read. */
static void *map_fenced(size_t size)
{
    char *memory = mmap(NULL, size + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(memory + PAGE, size, PROT_READ | PROT_WRITE), 0);
    return memory + PAGE;
}

static int set_up(void **state)
{
    (void)state;
    code = map_fenced(PAGE);
    stack = map_fenced(STACK_WORDS * sizeof *stack);
    return swv_decoder_load();
}

/* What a word of the stack holds: the return address of an indirect call, which may be any frame's.
 */
static uintptr_t planted(size_t word)
{
    return (uintptr_t)code + 2 * (word % 61 + 1);
}

static void put_code(size_t offset, const char *bytes, size_t size)
{
    memcpy(code + offset, bytes, size);
}

static void set_code(const char *bytes, size_t size)
{
    memset(code, 0xcc, PAGE);
    for (size_t word = 0; word < STACK_WORDS; word++)
        memcpy((void *)((stack[word] = planted(word)) - 2), "\xff\xd0", 2);
    PUT_CODE(FAILS, "\x50\x0f\x0b"); /* push %rax; ud2 */
    put_code(ENTRY, bytes, size);
    memset(&context, 0, sizeof context);
}

static void stop_at(uintptr_t pc, size_t word)
{
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)(stack + word);
}

/* The word that the walk takes for the return address, with pc at this offset and sp at this word.
 */
static int slot_found(size_t offset, size_t word)
{
    stop_at((uintptr_t)code + ENTRY + offset, word);
    assert_true(walk_every_way(&context, &frames));
    if (frames.count == 1)
        return NOWHERE;
    int slot = (int)((uintptr_t *)frames.at[0].cfa - stack) - 1;
    assert_int_equal(frames.at[1].pc, stack[slot]);
    return slot;
}

static uint64_t cache_misses(void)
{
    swv_counters counters = {.size = sizeof counters};
    swv_counters_get(&counters);
    return counters.cache_misses;
}

static void a_rule_is_kept_until_its_code_changes(void **state)
{
    (void)state;
    SET_CODE("\x90\xe9\x00\x04\x00\x00");            /* nop; jmp .+0x405 */
    PUT_CODE(ENTRY + 0x406, "\x48\x83\xc4\x18\xc3"); /* add $24, %rsp; ret */
    assert_int_equal(slot_found(0, 0), 3);
    assert_int_equal(frames.at[1].trust, SWV_TRUST_DERIVED);
    uint64_t misses = cache_misses();
    swv_unwind(&context, frames.at, 1);
    assert_int_equal(cache_misses(), misses);
    code[ENTRY + 0x409] = 40;
    assert_int_equal(slot_found(0, 0), 5);
}

static void what_follows_a_call_that_never_returns_is_not_believed(void **state)
{
    (void)state;
    /* call *%rax; then the next function: push %rbx; pop %rbx; ret */
    SET_CODE("\xff\xd0\x53\x5b\xc3");
    assert_int_equal(slot_found(0, 0), NOWHERE);
    /* call FAILS; then the cold part of another function, which is aligned: add $24, %rsp; ret */
    SET_CODE("\xe8\x7b\xff\xff\xff\x48\x83\xc4\x18\xc3");
    assert_int_equal(slot_found(0, 0), NOWHERE);
    code[FAILS] = 0xc3;
    assert_int_equal(slot_found(0, 0), 3);
    /* Two returns disagree: je 1f; call *%rax; pop %rbx; ret; 1: call *%rax; add $24, %rsp; ret */
    SET_CODE("\x74\x04\xff\xd0\x5b\xc3\xff\xd0\x48\x83\xc4\x18\xc3");
    assert_int_equal(slot_found(0, 0), NOWHERE);
    assert_int_equal(slot_found(2, 0), 1);
}

/* The same as slot_found, for a label of strays.S. */
#define SLOT_AT(label)                                               \
    ({                                                               \
        extern const char(label)[];                                  \
        slot_found((uintptr_t)(label) - (uintptr_t)code - ENTRY, 0); \
    })

static void a_path_does_not_stray_into_other_code(void **state)
{
    (void)state;
    SET_CODE("");
    assert_int_equal(SLOT_AT(cold_before_a_leap), NOWHERE);
    assert_int_equal(SLOT_AT(wrapped_before_a_leap), NOWHERE);
    assert_int_equal(SLOT_AT(cold_before_an_epilogue), NOWHERE);
    assert_int_equal(SLOT_AT(cold_after_many_calls), NOWHERE);
    assert_int_equal(SLOT_AT(cold_that_throws), NOWHERE);
    assert_int_equal(SLOT_AT(leaps_to_a_failure), NOWHERE);
    assert_int_equal(SLOT_AT(switch_with_a_cold_default), NOWHERE);
    assert_int_equal(SLOT_AT(switch_with_a_last_default), NOWHERE);
    assert_int_equal(SLOT_AT(pushes_and_fails), NOWHERE);
    assert_int_equal(SLOT_AT(before_the_next_function), NOWHERE);
    assert_int_equal(SLOT_AT(cold_with_a_leap), 3);
    assert_int_equal(SLOT_AT(passes_a_stack_guard), 3);
    assert_int_equal(SLOT_AT(like_goexit), NOWHERE);
    assert_int_equal(end_of(&frames), SWV_END_NO_UNWIND_DATA);
}

static void the_prologue_of_another_function_proves_no_record(void **state)
{
    (void)state;
    SET_CODE("");
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)(stack + 4);
    stack[5] = (uintptr_t)__builtin_return_address(0);
    assert_int_equal(SLOT_AT(after_a_prologue), NOWHERE);
}

static void a_loop_that_moves_sp_gives_no_rule(void **state)
{
    (void)state;
    /* 1: sub $16, %rsp; cmp %r11, %rsp; jne 1b; add $72, %rsp; ret */
    SET_CODE("\x48\x83\xec\x10\x4c\x39\xdc\x75\xf7\x48\x83\xc4\x48\xc3");
    for (size_t offset = 0; offset < 9; offset += offset ? 3 : 4)
        assert_int_equal(slot_found(offset, 8), NOWHERE);
    assert_int_equal(slot_found(9, 0), 9);
}

static void a_function_that_never_returns_is_found_from_its_entry(void **state)
{
    (void)state;
    SET_CODE("\x53\x48\x83\xec\x10\xeb\xfe"); /* push %rbx; sub $16, %rsp; jmp . */
    PUT_CODE(ENTRY - 16, "\xe8\x0b\x00\x00\x00");
    assert_int_equal(slot_found(5, 0), NOWHERE);
    stack[1] = (uintptr_t)code + ENTRY - 11;
    assert_int_equal(slot_found(5, 0), NOWHERE);
    stack[3] = stack[1];
    assert_int_equal(slot_found(5, 0), 3);
}

static void a_saved_sp_is_followed(void **state)
{
    (void)state;
    /* mov 8(%rsp), %rsi; mov -8(%rsi), %rbx; lea (%rsi), %rsp; ret */
    SET_CODE("\x48\x8b\x74\x24\x08\x48\x8b\x5e\xf8\x48\x8d\x26\xc3");
    stack[1] = (uintptr_t)(stack + 41);
    assert_int_equal(slot_found(0, 0), 41);
    /* A fiber's switch is no return: mov %rdi, %rsp; ret */
    SET_CODE("\x48\x89\xfc\xc3");
    context.uc_mcontext.gregs[REG_RDI] = (greg_t)(stack + 41);
    assert_int_equal(slot_found(0, 0), NOWHERE);
}

static void a_return_address_on_another_stack_counts_if_there_is_one_way_to_it(void **state)
{
    (void)state;
    /* je 1f; add $8, %r15; 1: mov 16(%r15), %rcx; push %rcx; ret */
    SET_CODE("\x74\x04\x49\x83\xc7\x08\x49\x8b\x4f\x10\x51\xc3");
    context.uc_mcontext.gregs[REG_R15] = (greg_t)(stack + 40);
    assert_int_equal(slot_found(0, 0), NOWHERE);
    stop_at((uintptr_t)code + ENTRY + 2, 0);
    assert_true(walk_every_way(&context, &frames));
    assert_true(frames.count > 1);
    assert_int_equal(frames.at[0].cfa, (uintptr_t)stack);
    assert_int_equal(frames.at[1].pc, stack[43]);
}

static void the_loops_of_a_long_kernel_are_skipped(void **state)
{
    (void)state;
    SET_CODE("");
    assert_int_equal(SLOT_AT(long_kernel), 3);
}

static NOINLINE void walk_from_here(void)
{
    frames.count = swv_unwind(NULL, frames.at, ARRAY_LENGTH(frames.at));
}

/* What these two return to follows no call. */
static void a_handler_and_a_fiber_need_no_unwind_data(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer stands between a handler or a fiber and its caller");
    /* push %rax; movabs $walk_from_here, %rax; call *%rax; pop %rax; ret */
    SET_CODE("\x50\x48\xb8........\xff\xd0\x58\xc3");
    memcpy(code + ENTRY + 3, &(uintptr_t){(uintptr_t)walk_from_here}, sizeof(uintptr_t));
    assert_int_equal(mprotect(code, PAGE, PROT_READ | PROT_EXEC), 0);
    void (*subject)(void) = (void (*)(void))(uintptr_t)(code + ENTRY);

    signal(SIGUSR1, (void (*)(int))subject);
    raise(SIGUSR1);
    assert_int_equal(end_of(&frames), SWV_END_ROOT);
    assert_true(frames.at[3].flags & SWV_FRAME_INTERRUPTED);

    ucontext_t home;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_WORDS * sizeof *stack};
    context.uc_link = &home;
    makecontext(&context, subject, 0);
    swapcontext(&home, &context);
    assert_int_equal(end_of(&frames), SWV_END_ROOT);
    assert_int_equal(frames.count, 3);
    assert_int_equal(mprotect(code, PAGE, PROT_READ | PROT_WRITE), 0);
}

static struct {
    uint32_t flags;
    int result;
    swv_layout_row row;
} asked;

static bool ask_for_row(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    (void)row, (void)user;
    if (index == 0)
        asked.result = swv_walk_derive(walk, asked.flags, &asked.row);
    return false;
}

static void expect_row(uint32_t flags, int result, uint32_t reg, int32_t offset)
{
    swv_vm *vm;
    swv_vm_desc desc = {.size = sizeof desc, .name = "asks", .layout = ask_for_row};
    assert_int_equal(swv_vm_register(&desc, &vm), 0);
    asked = (__typeof__(asked)){.flags = flags};
    stop_at((uintptr_t)code + ENTRY, 0);
    swv_unwind(&context, frames.at, 1);
    swv_vm_unregister(vm);
    assert_int_equal(asked.result, result);
    assert_int_equal(asked.row.cfa_reg, reg);
    assert_int_equal(asked.row.cfa_offset, offset);
}

static void a_layout_callback_chooses_the_conventions(void **state)
{
    (void)state;
    SET_CODE("\xff\xd0\xc3"); /* call *%rax; ret */
    expect_row(0, -ENOENT, 0, 0);
    expect_row(SWV_DERIVE_UNALIGNED, 0, SWV_REG_SP, 8);
    expect_row(SWV_DERIVE_UNALIGNED | SWV_DERIVE_CALLEE_POPS, -ENOENT, 0, 0);
    expect_row(1U << 20, -EINVAL, 0, 0);
    SET_CODE("\xff\xd0\xc9\xc2\x10\x00"); /* call *%rax; leave; ret $16 */
    expect_row(SWV_DERIVE_CALLEE_POPS, 0, SWV_REG_FP, 16);
    SET_CODE("\x58\xff\xe1"); /* pop %rax; jmp *%rcx */
    expect_row(0, -ENOENT, 0, 0);
    expect_row(SWV_DERIVE_TAIL_JUMPS, 0, SWV_REG_SP, 16);
    SET_CODE("\x55\x48\x89\xe5\xeb\xfe"); /* push %rbp; mov %rsp, %rbp; jmp . */
    expect_row(SWV_DERIVE_RECORDS, 0, SWV_REG_SP, 8);
    SET_CODE("\x48\x8d\x24\xc4\x51\xc3"); /* lea (%rsp,%rax,8), %rsp; push %rcx; ret */
    expect_row(SWV_DERIVE_CALLEE_POPS, 0, SWV_REG_SP, 0);
    assert_int_equal(asked.row.saved[0].reg, SWV_REG_RA);
    assert_int_equal(asked.row.saved[0].in_reg, SWV_REG_RCX);
}

/* Noise, real code with some noise, or a heap of the instructions that matter to a frame. */
static void make_random_code(uint64_t *seed)
{
    static const char *const pieces[] = {"\x55",
                                         "\x5d",
                                         "\x53",
                                         "\x5b",
                                         "\xc9",
                                         "\xc3",
                                         "\x48\x89\xe5",
                                         "\x48\x89\xec",
                                         "\x5c",
                                         "\x54",
                                         "\x48\x83\xec\x18",
                                         "\x48\x81\xc4\xf8\xff\xff\x7f",
                                         "\x74\x06",
                                         "\x75\xf0",
                                         "\xeb\x09",
                                         "\xff\xd0",
                                         "\xff\xe0",
                                         "\x48\x87\x24\x24",
                                         "\x48\x8b\x64\x24\x08",
                                         "\x48\x89\x65\xf8",
                                         "\x48\x83\xe4\xf0",
                                         "\x0f\x05",
                                         "\x8f\x44\x24\x08",
                                         "\xe8\xe0\xff\xff\xff",
                                         "\xe2\xfa"};
    uint64_t kind = next_random(seed) % 3;
    if (kind == 1)
        memcpy(code, (const char *)qsort - next_random(seed) % PAGE, PAGE);
    for (size_t at = 0; at < PAGE - 8;) {
        uint64_t noise = next_random(seed);
        const char *piece = pieces[noise % ARRAY_LENGTH(pieces)];
        size_t size = kind == 2 ? strlen(piece) : kind == 1 ? 1 : sizeof noise;
        memcpy(code + at, kind == 2 ? piece : (const char *)&noise, size);
        at += kind == 1 ? noise / 256 % 128 : size;
    }
}

/* FUZZ_ROUNDS and FUZZ_SEED give a longer or another run. */
static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void random_code_always_ends_and_the_cache_changes_nothing(void **state)
{
    (void)state;
    uint64_t seed = setting("FUZZ_SEED", 0) << 40, rounds = setting("FUZZ_ROUNDS", 1500);
    size_t derived = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        if (round % 8 == 0)
            make_random_code(&seed);
        for (size_t word = 0; word < 64 + NGREG; word++) {
            uint64_t pick = next_random(&seed);
            uintptr_t choices[] = {(uintptr_t)code + pick / 4 % PAGE, pick,
                                   (uintptr_t)(stack + pick / 4 % 80),
                                   (uintptr_t)__builtin_return_address(0)};
            stack[word] = choices[pick % 4];
        }
        memcpy(context.uc_mcontext.gregs, stack + 64, sizeof context.uc_mcontext.gregs);
        stop_at((uintptr_t)code + PAGE - 1 - next_random(&seed) % 256, next_random(&seed) % 32);
        assert_true(walk_every_way(&context, &frames));
        assert_in_range(end_of(&frames), SWV_END_ROOT, SWV_END_SWITCHING);
        derived += frames.count > 1 && frames.at[1].trust == SWV_TRUST_DERIVED;
    }
    assert_true(derived > rounds / 100);
}

/*
 * Distributions build Zydis with its assertions, and one that failed would abort the host. Noise
 * seldom reaches the long encodings, so each instruction begins with some prefixes and escapes.
 */
static void the_decoder_takes_any_bytes(void **state)
{
    (void)state;
    static const uint8_t openings[] = {0x0f, 0x0f, 0x38, 0x3a, 0x62, 0x62, 0xc4, 0xc5, 0x8f,
                                       0x66, 0x67, 0xf0, 0xf2, 0xf3, 0x48, 0x4f, 0x64, 0xff};
    uint64_t seed = setting("FUZZ_SEED", 0) << 40, rounds = 200 * setting("FUZZ_ROUNDS", 1500);
    struct swvi_decoder_memory memory;
    size_t decoded = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        uint64_t noise[] = {next_random(&seed), next_random(&seed)}, pick = next_random(&seed);
        size_t size = pick % 8 ? MAX_INSTRUCTION_BYTES : 1 + pick / 8 % MAX_INSTRUCTION_BYTES;
        uint8_t *bytes = memcpy(code + PAGE - size, noise, size);
        for (size_t i = 0; i < pick / 256 % 4 && i < size; i++)
            bytes[i] = openings[next_random(&seed) % ARRAY_LENGTH(openings)];
        struct swvi_instruction found;
        if (!swvi_decode(&memory, bytes, size, (uintptr_t)bytes, &found))
            continue;
        decoded++;
        assert_in_range(found.length, 1, size);
        assert_true(found.to.reg < GENERAL_REGS && found.from.reg < GENERAL_REGS);
    }
    assert_true(decoded > rounds / 4);
}

/* With no memory to search in, the checks of a cached rule cannot be made, and it is not used. */
static void a_check_that_cannot_run_does_not_pass(void **state)
{
    (void)state;
    SET_CODE("\xe8\x7b\xff\xff\xff\x48\x83\xc4\x18\xc3"); /* call FAILS; add $24, %rsp; ret */
    assert_int_equal(slot_found(0, 0), NOWHERE);
    code[FAILS] = 0x53; /* another push, which drops only the answer about the callee */
    struct swvi_cursor cursor = {0};
    struct swvi_paths *claimed[64];
    size_t count = 0;
    while ((claimed[count] = swvi_paths_begin(&cursor, 0, 0, NULL)))
        count++;
    int found = swv_unwind(&context, frames.at, 2);
    while (count)
        swvi_paths_end(claimed[--count]);
    assert_int_equal(found, 1);
}

static _Alignas(64) unsigned char signal_stack[64 * 1024];
static size_t stack_used;

static void measure_stack(int signal, siginfo_t *info, void *interrupted)
{
    (void)signal, (void)info, (void)interrupted;
    static char buffer[SWV_CAPTURE_BYTES(8)];
    const swv_stack *captured;
    swv_capture(&context, NULL, buffer, sizeof buffer, &captured);
    swv_unwind(NULL, frames.at, 1);
    size_t untouched = 0;
    while (!signal_stack[untouched])
        untouched++;
    stack_used = frames.at[0].cfa - (uintptr_t)(signal_stack + untouched);
}

static void deriving_fits_the_stack_limit(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("sanitizers enlarge every frame");
    /* vaddps (%rax,%rbx), %zmm1, %zmm2; call FAILS; add $24, %rsp; ret: this takes all three
     * searches. */
    SET_CODE("\x62\xf1\x74\x48\x58\x14\x18\xe8\x74\xff\xff\xff\x48\x83\xc4\x18\xc3");
    PUT_CODE(ENTRY - 16, "\xe8\x0b\x00\x00\x00");
    stack[3] = (uintptr_t)code + ENTRY - 11;
    stop_at((uintptr_t)code + ENTRY, 0);
    stack_t alternate = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    assert_int_equal(sigaltstack(&alternate, NULL), 0);
    handle(SIGUSR1, measure_stack, SA_ONSTACK);
    uint64_t misses = cache_misses();
    raise(SIGUSR1);
    print_message("%zu bytes of stack\n", stack_used);
    assert_true(cache_misses() >= misses + 3);
    assert_in_range(stack_used, 512, STACK_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_is_kept_until_its_code_changes),
        cmocka_unit_test(what_follows_a_call_that_never_returns_is_not_believed),
        cmocka_unit_test(a_path_does_not_stray_into_other_code),
        cmocka_unit_test(the_prologue_of_another_function_proves_no_record),
        cmocka_unit_test(a_handler_and_a_fiber_need_no_unwind_data),
        cmocka_unit_test(a_loop_that_moves_sp_gives_no_rule),
        cmocka_unit_test(a_function_that_never_returns_is_found_from_its_entry),
        cmocka_unit_test(a_saved_sp_is_followed),
        cmocka_unit_test(a_return_address_on_another_stack_counts_if_there_is_one_way_to_it),
        cmocka_unit_test(the_loops_of_a_long_kernel_are_skipped),
        cmocka_unit_test(a_layout_callback_chooses_the_conventions),
        cmocka_unit_test(random_code_always_ends_and_the_cache_changes_nothing),
        cmocka_unit_test(the_decoder_takes_any_bytes),
        cmocka_unit_test(a_check_that_cannot_run_does_not_pass),
        cmocka_unit_test(deriving_fits_the_stack_limit),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
