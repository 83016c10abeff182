/*
 * A program that follows the manual of release 1.0, and is built against that release alone: see
 * build-program. Every scene runs at the inner end of this stack, and is built without
 * optimisation, so that each of these functions has a frame:
 *
 *   main > Lua's main chunk > Lua's handle > enter_toy > interpret > toy_function, of a made-up VM
 *        > toy_trace, which is JIT code > the scene
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/crash.h>
#include <stackweave/lua.h>
#include <stackweave/sampler.h>
#include <stackweave/vm.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(99)))

#define INTERPRETER_ROLE 1

/* Makes a frame, and calls its argument. */
#ifdef __x86_64__
static const uint8_t machine_code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static const uint32_t body_offset = 4, return_offset = 7;
#else
static const uint32_t machine_code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t body_offset = 8, return_offset = 16;
#endif

static const char script[] = "local function handle()\n"
                             "  enter_toy()\n"
                             "end\n"
                             "handle()\n";

static void (*trace)(void (*callee)(void));
static void (*scene)(void);
static volatile int sink;

static void burn(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (int i = 0; i < 100000; i++)
            sink = i;
}

static void work(void)
{
    static char buffer[SWV_CAPTURE_BYTES(128)];
    const swv_stack *stack;
    CHECK(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    CHECK(swv_stack_print(stack, STDOUT_FILENO) == 0);
    CHECK(swv_label_set("route", "/login") == 0);
    burn();
    CHECK(swv_label_set("route", NULL) == 0);
}

static int print_sample(const swv_sample *sample, void *user)
{
    (void)user;
    return swv_stack_print(sample->stack, STDOUT_FILENO);
}

static void sample_itself(void)
{
    swv_sampler *sampler;
    CHECK(swv_sampler_start(NULL, &sampler) == 0);
    burn();
    swv_sampler_stop(sampler);
    CHECK(swv_sampler_drain(sampler, print_sample, NULL) == 0);
    swv_sampler_destroy(sampler);
}

static void crash(void)
{
    swv_crash_options options = {.size = sizeof options, .timeout_ms = 60000};
    options.command = getenv("COMMAND");
    CHECK(swv_crash_install(&options) == 0);
    *(volatile int *)(16 + (uintptr_t)sink) = 1;
}

static void interpret(void)
{
    trace(scene);
}

static int enter_toy(lua_State *lua)
{
    (void)lua;
    interpret();
    return 0;
}

static int report_toy_frames(swv_walk *walk, void *user)
{
    (void)user;
    swv_vm_frame frame = {.size = sizeof frame,
                          .name = "toy_function",
                          .source = "a.toy",
                          .line = 8,
                          .first_line = 7};
    for (int i = 0; i < swv_walk_depth(walk); i++)
        if (swv_walk_role(walk, i) == INTERPRETER_ROLE)
            return swv_walk_emit(walk, i, &frame);
    return 0;
}

static void register_toy(void)
{
    uintptr_t start;
    swv_vm_range range = {.start = (void *)interpret, .role = INTERPRETER_ROLE};
    CHECK(swv_function_range((uintptr_t)interpret, &start, &range.length) == 0);
    swv_vm_desc vm = {.size = sizeof vm,
                      .name = "Toy",
                      .ranges = &range,
                      .range_count = 1,
                      .walk = report_toy_frames};
    CHECK(swv_vm_register(&vm, NULL) == 0);
}

static void compile_trace(void)
{
    size_t size = sizeof machine_code;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    memcpy(memory, machine_code, size);
    __builtin___clear_cache(memory, memory + size);
    CHECK(mprotect(memory, size, PROT_READ | PROT_EXEC) == 0);
    swv_code_desc code = {.size = sizeof code,
                          .start = memory,
                          .length = size,
                          .name = "toy_trace",
                          .shape = SWV_SHAPE_FRAME_POINTER,
                          .body_offset = body_offset,
                          .returns = &return_offset,
                          .return_count = 1};
    CHECK(swv_code_register(&code, NULL) == 0);
    trace = (void (*)(void (*)(void)))memory;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && strcmp(swv_version(), "1.0.0") == 0);
    scene = !strcmp(argv[1], "work") ? work : !strcmp(argv[1], "crash") ? crash : sample_itself;
    register_toy();
    compile_trace();
    CHECK(swv_lua_attach(NULL) == 1);

    lua_State *lua = luaL_newstate();
    CHECK(lua);
    lua_register(lua, "enter_toy", enter_toy);
    CHECK(luaL_loadbuffer(lua, script, sizeof script - 1, "=script") == LUA_OK);
    CHECK(lua_pcall(lua, 0, 0, 0) == LUA_OK);
    lua_close(lua);
    return 0;
}
