/*
 * hazard_host SCENE [PROFILE]: spends CPU time where unwinders go wrong. With a profile's path it
 * samples itself. The functions that the test knows begin with h_.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(99)))

#define BUSY_SECONDS 0.3

void h_throws(void);

static volatile int sink;

static bool time_is_up(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    static __thread double start;
    double now = (double)used.tv_sec + (double)used.tv_nsec / 1e9;
    if (start == 0)
        start = now;
    return now - start > BUSY_SECONDS;
}

REAL_FRAME static void h_spin(void)
{
    for (int i = 0; i < 2000; i++)
        sink = i;
}

/* Each is given a pointer into PROT_NONE and a function to call, and hides its own caller. */
typedef void liar(void *forbidden, void (*function)(void));
liar h_no_cfi, h_cfa_forbidden, h_cfa_wrong;

#ifdef __x86_64__
#define LIAR(name, begin, lie, end)                                                 \
    __asm__(".pushsection .text; .type " #name ", @function\n" #name ":" begin "\n" \
            "push %rbp; mov %rdi, %rbp; push %rdi; push %rdi\n" lie "\n"            \
            "call *%rsi; pop %rdi; pop %rdi; pop %rbp; ret\n" end "\n"              \
            ".size " #name ", . - " #name "; .popsection")
LIAR(h_no_cfi, "", "", "");
LIAR(h_cfa_forbidden, ".cfi_startproc", ".cfi_def_cfa %rbp, 16", ".cfi_endproc");
LIAR(h_cfa_wrong, ".cfi_startproc", ".cfi_def_cfa_offset 16", ".cfi_endproc");

REAL_FRAME static void h_lies(void)
{
    static void *forbidden;
    if (!forbidden)
        forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    h_no_cfi(forbidden, h_spin);
    h_cfa_forbidden(forbidden, h_spin);
    h_cfa_wrong(forbidden, h_spin);
}
#endif

static ucontext_t home, fiber;

REAL_FRAME static void h_yield(void)
{
    swapcontext(&fiber, &home);
}

REAL_FRAME static void h_fiber(void)
{
    for (;;)
        h_yield();
}

REAL_FRAME static void h_swaps(void)
{
    static char stack[256 * 1024];
    if (!fiber.uc_stack.ss_sp) {
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        makecontext(&fiber, h_fiber, 0);
    }
    swapcontext(&home, &fiber);
}

static jmp_buf landing;

REAL_FRAME static void h_jumper(void)
{
    longjmp(landing, 1);
}

REAL_FRAME static void h_jumps(void)
{
    for (volatile int i = 0; i < 50; i++)
        if (!setjmp(landing))
            h_jumper();
}

__attribute__((used)) REAL_FRAME static void h_never_returns(void)
{
    h_spin();
    longjmp(landing, 1);
}

/* The call is h_last_call's last instruction, so it returns to h_neighbour's first. */
void h_last_call(void);
#ifdef __x86_64__
#define LAST_CALL "push %rax; .cfi_def_cfa_offset 16; call h_never_returns"
#else
#define LAST_CALL \
    "str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16; bl h_never_returns"
#endif
__asm__(".pushsection .text; .balign 16; .type h_last_call, %function\n"
        "h_last_call: .cfi_startproc\n" LAST_CALL "\n"
        ".cfi_endproc; .size h_last_call, . - h_last_call; .type h_neighbour, %function\n"
        "h_neighbour: .cfi_startproc; ret; .cfi_endproc; .size h_neighbour, . - h_neighbour\n"
        ".popsection");

REAL_FRAME static void h_noreturn(void)
{
    if (!setjmp(landing))
        h_last_call();
}

REAL_FRAME static void h_allocates(void)
{
    void *volatile blocks[16];
    for (size_t i = 0; i < ARRAY_LENGTH(blocks); i++)
        blocks[i] = malloc((size_t)16 << i);
    for (size_t i = 0; i < ARRAY_LENGTH(blocks); i++)
        free(blocks[i]);
}

REAL_FRAME static void *h_repeat(void *body)
{
    while (!time_is_up())
        for (int i = 0; i < 50; i++)
            ((void (*)(void))body)();
    return NULL;
}

static int lua_time_is_up(lua_State *lua)
{
    lua_pushboolean(lua, time_is_up());
    return 1;
}

REAL_FRAME static void h_lua(void)
{
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_register(lua, "time_is_up", lua_time_is_up);
    CHECK(luaL_dofile(lua, SOURCE_DIR "/tests/runtime/crash/hazard.lua") == 0);
    lua_close(lua);
}

/* Under `record` the module is refused a sampler of its own. */
static void load_and_unload_module(void)
{
    for (int i = 0; i < 3; i++) {
        lua_State *lua = luaL_newstate();
        luaL_openlibs(lua);
        CHECK(luaL_dostring(lua,
                            "local ok, why = pcall(require('stackweave').start, {hz = 10000})\n"
                            "assert(ok or why:find('record'))\n"
                            "for i = 1, 1e6 do end") == 0);
        lua_close(lua);
    }
}

/* Beside Lua runs a thread that has no VM, and allocates. */
static void run(const char *name)
{
    static const struct {
        const char *name;
        void (*body)(void);
    } scenes[] = {{"swaps", h_swaps},
                  {"jumps", h_jumps},
                  {"throws", h_throws},
                  {"noreturn", h_noreturn},
#ifdef __x86_64__
                  {"lies", h_lies}
#endif
    };
    pthread_t other;
    bool with_module = strcmp(name, "module") == 0;
    if (with_module)
        load_and_unload_module();
    if (with_module || strcmp(name, "lua") == 0) {
        CHECK(pthread_create(&other, NULL, h_repeat, (void *)h_allocates) == 0);
        h_lua();
        pthread_join(other, NULL);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(scenes); i++)
        if (strcmp(name, scenes[i].name) == 0)
            h_repeat((void *)scenes[i].body);
    swv_crash_options options = {.size = sizeof options, .timeout_ms = 60000};
    if (strcmp(name, "installed_crash") == 0)
        CHECK(swv_crash_install(&options) == 0);
    if (strstr(name, "crash"))
        *(volatile int *)(uintptr_t)(16 + sink) = 1;
}

int main(int argc, char **argv)
{
    swv_profiler *profiler = NULL;
    swv_profile *profile = NULL;
    if (argc > 2) {
        swv_sampler_options options = {.size = sizeof options, .hz = 10000};
        CHECK(swv_lua_attach(NULL) == 1 && swv_profiler_start(&options, &profiler) == 0);
    }
    run(argv[1]);
    if (profiler) {
        CHECK(swv_profiler_stop(profiler, &profile) == 0);
        CHECK(swv_profile_save(profile, argv[2], NULL, NULL) == 0);
        swv_profile_destroy(profile);
    }
    return 0;
}
