/* A frame is recalled if, and only if, the memory that described it is unchanged. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

/* A function of a made-up VM. Its frame's definition is a sum of its code. */
struct function {
    uint8_t mark; /* as a collector's: no part of the frame */
    const char *name;
    const uint8_t *code;
    size_t code_size;
};

/* A capture in which the function is running, `depth` times over. */
struct call {
    const struct function *function;
    int line, depth;
    uint32_t flags;
    bool vouches;
    bool is_sample; /* it begins from a context, and foresees its keys */
    int described;  /* how often the VM had to read the function */
    const swv_frame *frame;
    char buffer[SWV_CAPTURE_BYTES(64)];
};

static uint64_t add_code(uint64_t sum, const uint8_t *code, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum = sum * 1000003 + code[i];
    return sum;
}

static void describe(swv_walk *walk, const struct function *at, swv_vm_frame *frame)
{
    struct function function;
    uint8_t piece[100];
    frame->definition = 1;
    if (!swv_walk_read(walk, &function.name, (uintptr_t)&at->name,
                       sizeof function - offsetof(struct function, name)))
        return;
    frame->name = function.name;
    for (size_t done = 0, size; done < function.code_size; done += size) {
        size = function.code_size - done < sizeof piece ? function.code_size - done : sizeof piece;
        if (swv_walk_read(walk, piece, (uintptr_t)function.code + done, size))
            frame->definition = add_code(frame->definition, piece, size);
    }
}

static int walk_call(swv_walk *walk, void *user)
{
    struct call *call = user;
    if (call->vouches)
        swv_walk_vouch(walk);
    const uintptr_t objects[] = {0, (uintptr_t)call->function, UINTPTR_MAX};
    if (call->is_sample)
        swv_walk_foresee(walk, objects, sizeof objects / sizeof *objects, 0);
    for (int i = 0; i <= call->depth; i++) {
        swv_vm_frame frame = {.size = sizeof frame};
        if (!swv_walk_recall(walk, (uintptr_t)call->function, 0, &frame)) {
            call->described++;
            describe(walk, call->function, &frame);
            frame.source = "script";
            swv_walk_remember(walk, &frame);
        }
        frame.line = call->line;
        swv_walk_emit(walk, 0, &frame);
    }
    return 0;
}

/* Returns how often the function was described. */
static int capture(struct call *call)
{
    swv_capture_options options = {
        .size = sizeof options, .flags = call->flags, .walk = walk_call, .user = call};
    const swv_stack *stack;
    call->described = 0;
    call->line++;
    ucontext_t context;
    if (call->is_sample)
        getcontext(&context);
    assert_true(swv_capture(call->is_sample ? &context : NULL, &options, call->buffer,
                            sizeof call->buffer, &stack) > 0);
    call->frame = swv_stack_next(stack, NULL);
    return call->described;
}

static int expect_truth(struct call *call)
{
    const struct function *function = call->function;
    int described = capture(call);
    assert_string_equal(call->frame->name, function->name);
    assert_string_equal(call->frame->source, "script");
    assert_int_equal(call->frame->line, call->line);
    assert_int_equal(call->frame->definition, add_code(1, function->code, function->code_size));
    return described;
}

/* A memo that comes at the end of a block is kept only at the second try. */
static void expect_described_once(struct call *call)
{
    assert_true(expect_truth(call) > 0);
    expect_truth(call);
    assert_int_equal(expect_truth(call), 0);
}

static void foreseeing_changes_no_answer(void)
{
    const size_t size = (size_t)getpagesize();
    uint8_t *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static struct function function;
    static struct call call = {.function = &function, .is_sample = true};
    function = (struct function){.name = "foreseen", .code = code, .code_size = 40};
    expect_described_once(&call);
    code[39]++;
    expect_described_once(&call);
    assert_int_equal(munmap(code, size), 0);
    assert_int_equal(capture(&call), 1);
}

static void notices_each_byte_that_was_read_and_no_other(void)
{
    static _Alignas(16) uint8_t code[80];
    static char name[] = "a name that is longer than a cell\0and more";
    static struct function function = {.name = name, .code = code + 13, .code_size = 41};
    static struct call call = {.function = &function};
    for (int round = 0; round < 2; round++) {
        call.vouches = round;
        code[13]++;
        expect_described_once(&call);
        for (size_t i = 0; i < sizeof code; i++) {
            code[i] ^= 1 << i % 8;
            function.mark++;
            if (i >= 13 && i < 13 + 41)
                expect_described_once(&call);
            else
                assert_int_equal(expect_truth(&call), 0);
        }
        for (size_t i = 0, length = strlen(name); i <= length; i++) {
            name[i] ^= 1;
            expect_described_once(&call);
            name[i] ^= 1;
            expect_described_once(&call);
        }
        name[sizeof name - 2]++;
        assert_int_equal(expect_truth(&call), 0);
    }
}

static uint8_t *map_page(void)
{
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(page != MAP_FAILED);
    return page;
}

/* With the VM vouching for its reads, a load from the old code would be a crash. */
static void follows_no_pointer_of_a_freed_function(void)
{
    static struct function function = {.name = "reborn", .code_size = 64};
    static struct call call = {.function = &function, .vouches = true};
    for (int life = 0; life < 3; life++) {
        uint8_t *old = (uint8_t *)function.code;
        function.code = memset(map_page(), life, 64);
        if (old)
            mprotect(old, 1, PROT_NONE);
        expect_described_once(&call);
    }
}

static void keeps_nothing_that_could_not_be_read(void)
{
    static struct function function = {.name = "hidden", .code_size = 8};
    static struct call call = {.function = &function};
    uint8_t *page = memset(map_page(), 7, 8);
    function.code = page;
    for (int round = 0; round < 2; round++) {
        mprotect(page, 1, PROT_NONE);
        for (int i = 0; i < 3; i++) {
            assert_int_equal(capture(&call), 1);
            assert_int_equal(call.frame->definition, 1);
        }
        mprotect(page, 1, PROT_READ | PROT_WRITE);
        page[0]++;
        expect_described_once(&call);
    }
}

static void describes_anew_when_uncached(void)
{
    static struct function function = {.name = "again"};
    static struct call call = {.function = &function, .depth = 4};
    function.code++;
    call.flags = 0;
    expect_described_once(&call);
    call.flags = SWV_CAPTURE_UNCACHED;
    assert_int_equal(expect_truth(&call), 5);
}

static void keeps_each_vms_keys_apart(void)
{
    static struct function function = {.name = "shared"};
    static struct call theirs = {.function = &function}, ours = {.function = &function};
    for (int round = 0; round < 2; round++) {
        swv_vm *vm;
        swv_vm_desc desc = {.size = sizeof desc, .walk = walk_call, .user = &theirs};
        capture(&ours);
        assert_int_equal(swv_vm_register(&desc, &vm), 0);
        theirs.described = 0;
        for (int i = 0; i < 5; i++)
            capture(&ours);
        assert_in_range(theirs.described, 1, 2);
        assert_int_equal(swv_vm_unregister(vm), 0);
    }
}

#define SPREAD 16

/* These need several blocks of the store, and far from all of it. */
static int describe_many_meanwhile(swv_walk *walk, void *user)
{
    static const uint8_t code[8000];
    static struct function functions[SPREAD];
    static struct call call;
    int *described = user;
    swv_vm_frame frame = {.size = sizeof frame};
    if (!swv_walk_recall(walk, 0, 0, &frame))
        swv_walk_read(walk, &frame.line, (uintptr_t)code, sizeof frame.line);
    for (int pass = 0; pass < 4; pass++) {
        *described = 0;
        for (int i = 0; i < SPREAD; i++) {
            functions[i] = (struct function){.name = "one", .code = code, .code_size = sizeof code};
            call.function = &functions[i];
            *described += expect_truth(&call);
        }
    }
    return 0;
}

/* A child of fork inherits such a writer from any other thread that was describing a frame. */
static void goes_on_past_a_writer_that_stands_still(void)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    int described = -1;
    swv_capture_options options = {
        .size = sizeof options, .walk = describe_many_meanwhile, .user = &described};
    const swv_stack *stack;
    assert_true(swv_capture(NULL, &options, buffer, sizeof buffer, &stack) > 0);
    assert_int_equal(described, 0);
}

#define CHURNED 64

/* Each pass over these fills the store, and the first is too large ever to be kept. */
static void *churn(void *user)
{
    static const uint8_t code[100000] = {1, 2, 3, [9999] = 4};
    struct {
        struct call call;
        struct function functions[CHURNED];
        char names[CHURNED][32];
    } *own = calloc(1, sizeof *own);
    for (int i = 0; i < CHURNED; i++) {
        snprintf(own->names[i], sizeof own->names[i], "function %d of %p", i, user);
        own->functions[i] = (struct function){
            .name = own->names[i], .code = code, .code_size = i ? 500 * (size_t)i : sizeof code};
    }
    for (int i = 0; i < 3 * 3 * CHURNED; i++) {
        own->call.function = &own->functions[i / 3 % CHURNED];
        expect_truth(&own->call);
    }
    free(own);
    return NULL;
}

static void stays_true_while_threads_fill_the_store(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, (void *)i), 0);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (!swv_fault_recover(number, info, context))
        abort();
}

/* cmocka sets handlers of its own around each test, so this must be done inside. */
static void turn_recovery_on(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    assert_int_equal(swv_fault_recovery_declare(), 0);
}

static void (*const cases[])(void) = {notices_each_byte_that_was_read_and_no_other,
                                      follows_no_pointer_of_a_freed_function,
                                      keeps_nothing_that_could_not_be_read,
                                      describes_anew_when_uncached,
                                      foreseeing_changes_no_answer,
                                      keeps_each_vms_keys_apart,
                                      goes_on_past_a_writer_that_stands_still,
                                      stays_true_while_threads_fill_the_store};

static void holds_by_probes(void **unused)
{
    (void)unused;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cases[i]();
}

static void holds_by_loads(void **unused)
{
    turn_recovery_on();
    holds_by_probes(unused);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(holds_by_probes),
                                       cmocka_unit_test(holds_by_loads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
