/*
 * What sampling at 1 kHz takes from the host. A loop reads the clock and adds up the gaps in its
 * own progress, which shows a tenth of a point where comparing whole runs would show only noise.
 */
#include <fcntl.h>
#include <lauxlib.h>
#include <linux/perf_event.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "bench/timing.h"

#define ROUNDS 9
#define ROUND_NS 1e8
#define SHORTEST_GAP_NS 500
#define LONGEST_GAP_NS 2e5 /* a longer one is another process's turn */

enum mode {
    NOTHING,
    EMPTY_HANDLER,
    NATIVE,
    WOVEN,
    MODES
};

/* Ten Lua frames, among about forty native ones. */
static const char program[] = "local function down(n)\n"
                              "  if n == 0 then return (measure()) end\n"
                              "  if n % 2 == 0 then return (down(n - 1)) end\n"
                              "  local _, taken = pcall(down, n - 1) return taken\n"
                              "end\n"
                              "return (down(8))";

static int measure(lua_State *state)
{
    double ran = 0, taken = 0, last = now_ns();
    while (ran + taken < ROUND_NS) {
        double now = now_ns(), gap = now - last;
        if (gap < LONGEST_GAP_NS)
            *(gap < SHORTEST_GAP_NS ? &ran : &taken) += gap;
        last = now;
    }
    lua_pushnumber(state, 100 * taken / (ran + taken));
    return 1;
}

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "cannot %s\n", what);
    exit(1);
}

static void do_nothing(int number)
{
    (void)number;
}

static int start_empty_handler(void)
{
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = 1000000,
                                    .exclude_kernel = 1};
    signal(SIGPROF, do_nothing);
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    require(fd >= 0 && !fcntl(fd, F_SETOWN, getpid()) && !fcntl(fd, F_SETSIG, SIGPROF) &&
                !fcntl(fd, F_SETFL, O_ASYNC),
            "open a perf event");
    return fd;
}

static double run_round(lua_State *state, enum mode mode)
{
    swv_sampler *sampler = NULL;
    swv_sampler_options options = {.size = sizeof options,
                                   .hz = 1000,
                                   .capture_flags = mode == NATIVE ? SWV_CAPTURE_NATIVE_ONLY : 0};
    int fd = mode == EMPTY_HANDLER ? start_empty_handler() : -1;
    if (mode >= NATIVE)
        require(swv_sampler_start(&options, &sampler) == 0, "start the sampler");
    require(luaL_dostring(state, program) == 0, "run the Lua program");
    swv_sampler_destroy(sampler);
    if (fd >= 0)
        close(fd);
    double taken = lua_tonumber(state, -1);
    lua_settop(state, 0);
    return taken;
}

int main(void)
{
    static const char *const names[MODES] = {"no sampling", "empty handler", "native stacks",
                                             "woven stacks"};
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "measure", measure);
    require(swv_lua_attach(NULL) > 0, "attach Lua");

    double taken[MODES][ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        for (enum mode mode = 0; mode < MODES; mode++)
            taken[mode][round] = run_round(state, mode);
    lua_close(state);

    double empty = median(taken[EMPTY_HANDLER], ROUNDS);
    puts("| At 1 kHz | CPU taken, % | Points above an empty handler |\n|---|---|---|");
    for (enum mode mode = 0; mode < MODES; mode++) {
        double share = median(taken[mode], ROUNDS);
        printf("| %s | %.2f | %+.2f |\n", names[mode], share, share - empty);
    }
    return 0;
}
