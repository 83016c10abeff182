/*
 * valgrind_host SCENARIO: a program that is itself free of errors, and leaves on its stack and in
 * its registers the unset and freed memory that any program does.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <stackweave/stackweave.h>

#include "base/valgrind.h"
#include "tests/base/hazards.h"
#include "tests/support/test.h"

#define WANTED_SAMPLES 150

static __thread char buffer[SWV_CAPTURE_BYTES(128)];

/* In bare.c, which has no unwind data. */
void call_from_bare_code(void (*function)(void));

/* Valgrind reports a branch on anything unset, so this branches on all that a capture returns. */
static int count_script_frames(const swv_stack *stack)
{
    int count = 0;
    CHECK(swv_end_name(stack->end) && stack->flags != UINT32_MAX && stack->activity != UINT8_MAX);
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        CHECK(frame->pc != 1 && frame->sp != 1 && frame->cfa != 1 && frame->function_start != 1);
        CHECK(frame->line != INT32_MIN && frame->flags != UINT32_MAX);
        CHECK(!frame->name || strlen(frame->name) < sizeof buffer);
        count += frame->kind != SWV_KIND_NATIVE && frame->source && strstr(frame->source, "work");
    }
    return count;
}

static const swv_stack *capture(swv_capture_options options)
{
    const swv_stack *stack;
    options.size = sizeof options;
    CHECK(swv_capture(NULL, &options, buffer, sizeof buffer, &stack) >= 2);
    count_script_frames(stack);
    return stack;
}

static REAL_FRAME void *take_backtrace(void *unused)
{
    void *pcs[16];
    int count = swv_backtrace(pcs, 16);
    CHECK(count >= 3 && pcs[1] == __builtin_return_address(0) && pcs[count - 1]);
    return unused;
}

static void on_fiber(void)
{
    take_backtrace(NULL);
    CHECK(capture((swv_capture_options){0})->end == SWV_END_ROOT);
}

static void take_backtraces(void)
{
    pthread_t thread;
    take_backtrace(NULL);
    CHECK(pthread_create(&thread, NULL, take_backtrace, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);

    ucontext_t fiber, home;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    fiber.uc_link = &home;
    /* Valgrind would warn of the host's own switch. */
    swvi_valgrind(VALGRIND_ADD_STACK, (uintptr_t)fiber.uc_stack.ss_sp,
                  (uintptr_t)fiber.uc_stack.ss_sp + fiber.uc_stack.ss_size);
    makecontext(&fiber, on_fiber, 0);
    CHECK(swapcontext(&home, &fiber) == 0);
    free(fiber.uc_stack.ss_sp);
}

/* As a VM's callback does when the VM is between two states. */
static int read_garbage(swv_walk *walk, void *freed)
{
    uintptr_t word, sp = swv_walk_frame(walk, 0)->sp;
    uint8_t *hole = make_hole();
    CHECK(swv_walk_read(walk, &word, (uintptr_t)freed, sizeof word) && word != 1);
    CHECK(swv_walk_read_wild(walk, &word, (uintptr_t)freed + 4096, sizeof word) && word != 1);
    CHECK(!swv_walk_read(walk, &word, (uintptr_t)hole, sizeof word));
    CHECK(!swv_walk_read_wild(walk, &word, (uintptr_t)hole, sizeof word));
    for (uintptr_t at = sp - 256; at < sp + 512; at += sizeof word)
        CHECK(swv_walk_read(walk, &word, at, sizeof word) && word != UINT64_C(0x5eed5eed5eed));
    for (int index = 0; index < swv_walk_depth(walk); index++)
        for (int reg = 0; reg < ARCH_REG_COUNT; reg++)
            CHECK(!swv_walk_reg(walk, index, SWV_REG_DWARF(reg), &word) ||
                  word != UINT64_C(0x5eed5eed5eed));
    return 0;
}

static bool scanned;

static REAL_FRAME void capture_in_every_way(void)
{
    void *volatile freed = malloc(8192);
    free(freed);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the callback is to read freed memory */
    capture((swv_capture_options){.walk = read_garbage, .user = freed});
    capture((swv_capture_options){.flags = SWV_CAPTURE_UNCACHED});
    scanned = capture((swv_capture_options){.max_scan = 8})->flags & SWV_STACK_SCANNED;
    void *pcs[16];
    CHECK(swv_backtrace(pcs, 16) >= 2);
}

static void take_captures(void)
{
    capture_in_every_way();
    call_from_bare_code(capture_in_every_way);
    CHECK(scanned);
}

static int capture_script(lua_State *lua)
{
    (void)lua;
    CHECK(count_script_frames(capture((swv_capture_options){0})) >= 2);
    return 0;
}

static void run_script(void)
{
    static const char script[] =
        "local function deep(n) if n == 0 then capture() return 0 end return 1 + deep(n - 1) end\n"
        "local function again() for i = 1, 3 do coroutine.yield(deep(i * 15)) end end\n"
        "for _ in coroutine.wrap(again) do string.gsub('xx', 'x', function() deep(2) end) end\n"
        "for i = 1, 3000 do local t = { tostring(i) } end\n";
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_register(lua, "capture", capture_script);
    CHECK(!luaL_loadbuffer(lua, script, strlen(script), "=work") && !lua_pcall(lua, 0, 0, 0));
    lua_close(lua);
}

static void take_lua_captures(void)
{
    CHECK(swv_lua_attach(NULL) == 1);
    run_script();
}

static int woven_samples;

static int count_sample(const swv_sample *sample, void *user)
{
    (void)user;
    woven_samples += count_script_frames(sample->stack) > 0;
    return 0;
}

static void *run_scripts(void *unused)
{
    static char alternate[64 << 10];
    static int threads;
    if (threads++ % 2)
        CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    CHECK(swv_sampler_thread_attach() == 0);
    run_script();
    return unused;
}

static void take_samples(void)
{
    swv_sampler *sampler;
    CHECK(swv_fault_recovery_install() == 0);
    CHECK(swv_lua_attach(NULL) == 1 && swv_sampler_start(NULL, &sampler) == 0);
    while (woven_samples < WANTED_SAMPLES) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run_scripts, NULL) == 0);
        run_script();
        CHECK(pthread_join(thread, NULL) == 0);
        CHECK(swv_sampler_drain(sampler, count_sample, NULL) == 0);
    }
    swv_sampler_destroy(sampler);
}

/* Hiding our own reads must not hide the host's. */
static void make_an_error(void)
{
    take_captures();
    char *volatile freed = malloc(1);
    free(freed);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): Valgrind is to find this */
    CHECK(*freed != 1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"backtrace", take_backtraces},
                     {"capture", take_captures},
                     {"lua", take_lua_captures},
                     {"sampling", take_samples},
                     {"error", make_an_error}};
    for (size_t i = 0; i < ARRAY_LENGTH(scenarios); i++) {
        if (argc == 2 && strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
