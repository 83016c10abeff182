#include "tests/native/derive/tally.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <stackweave/stackweave.h>

#include "base/util.h"
#include "native/module.h"
#include "weave/verify/x86_64/shadow.h"

#define MAX_FRAMES 256
#define MAX_EXAMPLES 4
#define MAX_UNCOUNTED_STEPS 100000
#define ADDRESS_SLOTS (1 << 18)

static struct {
    struct stepping stepping;
    struct tally tally;
    const struct swvi_true_frame *truth;
    bool has_wrong_register;
    int count;
    size_t uncounted;
    swv_native_frame frames[MAX_FRAMES];
    char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
    uintptr_t addresses[ADDRESS_SLOTS];
    size_t example_count;
    struct example {
        uintptr_t callee, found, truth;
    } examples[MAX_EXAMPLES];
} run;

static void count_address(uintptr_t pc)
{
    size_t slot = swvi_hash(0, pc) % ADDRESS_SLOTS;
    while (run.addresses[slot] && run.addresses[slot] != pc)
        slot = (slot + 1) % ADDRESS_SLOTS;
    if (!run.addresses[slot] && run.tally.addresses < ADDRESS_SLOTS / 2) {
        run.addresses[slot] = pc;
        run.tally.addresses++;
    }
}

/* A register may be lost, but none may have a wrong value. */
static int check_registers(swv_walk *walk, void *user)
{
    static const uint8_t callee_saved[] = {ARCH_CALLEE_SAVED};
    uintptr_t value;
    (void)user;
    for (size_t i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        run.has_wrong_register |= swv_walk_reg(walk, 1, SWV_REG_DWARF(callee_saved[i]), &value) &&
                                  value != run.truth->callee_saved[i];
    return 0;
}

static bool is_repeated(const ucontext_t *context)
{
    swv_capture_options options = {.size = sizeof options,
                                   .flags = run.stepping.checks_cache ? SWV_CAPTURE_UNCACHED : 0,
                                   .walk = run.stepping.checks_registers ? check_registers : NULL};
    const swv_stack *stack;
    run.has_wrong_register = false;
    if (swv_capture(context, &options, run.buffer, sizeof run.buffer, &stack) != run.count)
        return false;
    const swv_native_frame *first = run.frames;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame)); first++)
        if (frame->pc != first->pc || frame->cfa != first->cfa || frame->trust != first->trust)
            return false;
    return !run.has_wrong_register;
}

static size_t *blame(int index, const struct swvi_true_frame *truth, size_t *counter)
{
    if (run.example_count < MAX_EXAMPLES &&
        (!run.example_count || run.examples[run.example_count - 1].callee != run.frames[index].pc))
        run.examples[run.example_count++] =
            (struct example){run.frames[index].pc, run.frames[index + 1].pc, truth->return_address};
    return counter;
}

static bool is_generated(uintptr_t pc)
{
    struct swvi_module scratch;
    return !swvi_module_find(pc, &scratch);
}

/* The counter for this step. The frames further out than the stepped call are not compared. */
static size_t *judge(const struct swvi_true_frame *truth)
{
    size_t *counter = &run.tally.exact;
    for (int i = 0;; i++, truth--) {
        if (i + 1 == run.count)
            return run.frames[i].end == SWV_END_ROOT ? blame(i, truth, &run.tally.wrong)
                   : counter == &run.tally.exact     ? &run.tally.cut
                                                     : counter;
        const struct swvi_true_frame *next = truth;
        while (truth->return_address != run.frames[i + 1].pc && truth->depth &&
               is_generated(truth->return_address))
            truth--;
        if (truth->return_address != run.frames[i + 1].pc)
            return blame(i, next, &run.tally.wrong);
        if (truth != next)
            counter = run.stepping.checks_registers ? blame(i, next, &run.tally.skipped)
                                                    : &run.tally.skipped;
        if (run.stepping.checks_registers && run.frames[i].cfa != truth->cfa)
            return blame(i, truth, &run.tally.wrong);
        if (!truth->depth)
            return counter;
    }
}

static bool has_undescribed_code(size_t depth)
{
    for (int i = 1; i < run.count && (size_t)i <= depth + 1; i++)
        if (run.frames[i].trust != SWV_TRUST_UNWIND_DATA)
            return true;
    return run.frames[run.count - 1].end == SWV_END_NO_UNWIND_DATA;
}

static bool on_step(const ucontext_t *context, const struct swvi_true_frame *truth, void *data)
{
    (void)data;
    run.truth = truth;
    run.count = swv_unwind(context, run.frames, MAX_FRAMES - 1);
    if (!has_undescribed_code(truth->depth))
        return ++run.uncounted < MAX_UNCOUNTED_STEPS;
    size_t *counter = judge(truth);
    if (counter != &run.tally.wrong &&
        (run.stepping.checks_registers || run.stepping.checks_cache) && !is_repeated(context))
        counter = blame(0, truth, &run.tally.wrong);
    ++*counter;
    count_address(run.frames[0].pc);
    return ++run.tally.steps < run.stepping.limit;
}

static void print_address(const char *label, uintptr_t pc)
{
    Dl_info info = {.dli_fname = "generated"};
    dladdr((void *)pc, &info);
    fprintf(stderr, "%s %s+%#zx", label, info.dli_fname, pc - (uintptr_t)info.dli_fbase);
}

struct tally tally_steps(void (*body)(void *), void *user, struct stepping stepping)
{
    memset(&run, 0, sizeof run);
    run.stepping = stepping;
    if (swvi_shadow_run(body, user, on_step, NULL) < 0)
        return (struct tally){0};
    for (size_t i = 0; i < run.example_count; i++) {
        print_address("The caller of", run.examples[i].callee);
        print_address(" was given as", run.examples[i].found);
        print_address(", and is", run.examples[i].truth);
        fputc('\n', stderr);
    }
    return run.tally;
}

int tally_and_print(void (*body)(void *), void *user, size_t limit)
{
    if (swv_decoder_load() < 0) {
        fputs("The decoder cannot be loaded.\n", stderr);
        return 2;
    }
    swv_fault_recovery_install();
    struct tally tally = tally_steps(body, user, (struct stepping){.limit = limit});
    printf("%zu %zu %zu %zu %zu %zu\n", tally.steps, tally.addresses, tally.exact, tally.cut,
           tally.skipped, tally.wrong);
    return !tally.steps || tally.wrong;
}
