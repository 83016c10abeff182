/* What is remembered of Lua's functions changes no capture, and spares most of its work. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/stackweave.h>

#include "tests/support/step.h"
#include "tests/support/test.h"

static const swv_stack *capture(const void *context, uint32_t flags)
{
    static char buffers[2][SWV_CAPTURE_BYTES(128)];
    swv_capture_options options = {.size = sizeof options, .flags = flags | SWV_CAPTURE_VM_ONLY};
    const swv_stack *stack = NULL;
    swv_capture(context, &options, buffers[flags != 0], sizeof *buffers, &stack);
    return stack;
}

static bool texts_differ(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) != 0 : one != other;
}

static bool frames_differ(const swv_frame *one, const swv_frame *other)
{
    return texts_differ(one->name, other->name) || texts_differ(one->source, other->source) ||
           one->function_start != other->function_start || one->cfa != other->cfa ||
           memcmp(&one->line, &other->line, sizeof *one - offsetof(swv_frame, line)) != 0;
}

static struct {
    int captures, differences, frames;
    char first[200];
} tally;

/* Returns the capture that used the caches. */
static const swv_stack *compare(const void *context)
{
    const swv_stack *cached = capture(context, 0), *anew = capture(context, SWV_CAPTURE_UNCACHED);
    const swv_frame *one = NULL, *other = NULL;
    do {
        one = swv_stack_next(cached, one);
        other = swv_stack_next(anew, other);
        tally.frames += one && one->definition;
    } while (one && other && !frames_differ(one, other));
    tally.captures++;
    if ((one || other || cached->flags != anew->flags) && !tally.differences++)
        snprintf(tally.first, sizeof tally.first, "%s:%d, but uncached %s:%d",
                 one && one->name ? one->name : "", one ? one->line : 0,
                 other && other->name ? other->name : "", other ? other->line : 0);
    return cached;
}

static void expect_no_difference(int least_captures)
{
    if (tally.differences)
        fail_msg("%d of %d differ, first in %s", tally.differences, tally.captures, tally.first);
    assert_true(tally.captures >= least_captures && tally.frames >= least_captures);
    memset(&tally, 0, sizeof tally);
}

/* Returns the name, line and instance of the innermost Lua function. */
static int look(lua_State *state)
{
    const swv_stack *stack = compare(NULL);
    const swv_frame *frame = swv_stack_next(stack, NULL);
    while (frame && frame->kind == SWV_KIND_NATIVE)
        frame = swv_stack_next(stack, frame);
    if (!frame)
        return luaL_error(state, "no Lua frame");
    lua_pushstring(state, frame->name);
    lua_pushinteger(state, frame->line);
    lua_pushnumber(state, frame->instance);
    return 3;
}

static void compare_step(ucontext_t *context, void *state)
{
    (void)state;
    compare(context);
}

static void call_top(void *state)
{
    lua_call(state, 0, 0);
}

static int step(lua_State *state)
{
    single_step(call_top, compare_step, state);
    return 0;
}

static swv_counters counters(void)
{
    swv_counters now = {.size = sizeof now};
    swv_counters_get(&now);
    return now;
}

static swv_counters spent;

static void count_capture(const void *context)
{
    swv_counters before = counters();
    capture(context, 0);
    swv_counters after = counters();
    spent.system_calls = after.system_calls - before.system_calls;
    spent.frames_remembered = after.frames_remembered - before.frames_remembered;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    count_capture(context);
}

/* Returns a capture's system calls, and how many frames it had to work out. */
static int count(lua_State *state)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    if (lua_toboolean(state, 1))
        raise(SIGUSR1);
    else
        count_capture(NULL);
    lua_pushinteger(state, (lua_Integer)spent.system_calls);
    lua_pushinteger(state, (lua_Integer)spent.frames_remembered);
    return 2;
}

/* Each size of block has a list of its own, so what is freed is soon used for its like. */
#define SMALL_SIZES 64

static void *allocate(void *user, void *block, size_t old_size, size_t size)
{
    void **lists = user, *fresh = NULL;
    size_t list = (size + 15) / 16, old_list = (old_size + 15) / 16;
    if (size && list < SMALL_SIZES && (fresh = lists[list]))
        lists[list] = *(void **)fresh;
    else if (size && !(fresh = malloc(16 * list)))
        return NULL;
    if (fresh && block)
        memcpy(fresh, block, old_size < size ? old_size : size);
    if (block && old_list && old_list < SMALL_SIZES) {
        *(void **)block = lists[old_list];
        lists[old_list] = block;
    } else {
        free(block);
    }
    return fresh;
}

static void run_case(const char *name)
{
    static void *lists[SMALL_SIZES];
    lua_State *state = lua_newstate(allocate, lists);
    luaL_openlibs(state);
    lua_register(state, "look", look);
    lua_register(state, "step", step);
    lua_register(state, "count", count);
    if (luaL_dofile(state, SOURCE_DIR "/tests/hosts/lua/recall.lua"))
        fail_msg("%s", lua_tostring(state, -1));
    lua_getfield(state, -1, name);
    if (lua_pcall(state, 0, 0, 0))
        fail_msg("%s", lua_tostring(state, -1));
    lua_close(state);
}

/* cmocka sets handlers of its own around each test, so each test must do this. */
static void turn_recovery_on(void)
{
    assert_int_equal(swv_fault_recovery_install(), 0);
}

static void is_not_misled_by_successors(void **unused)
{
    (void)unused;
    run_case("replaces_functions");
    expect_no_difference(500);
    turn_recovery_on();
    run_case("replaces_functions");
    expect_no_difference(500);
}

static void is_equal_at_every_instruction(void **unused)
{
    (void)unused;
    if (SANITIZED)
        skip_because("the sanitizer's own code would be stepped through, and is not reentrant");
    turn_recovery_on();
    run_case("steps");
    expect_no_difference(1000);
}

static void a_warm_capture_makes_one_system_call_and_describes_nothing(void **unused)
{
    (void)unused;
    turn_recovery_on();
    run_case("counts");
}

static int attach(void **unused)
{
    (void)unused;
    return swv_lua_attach(NULL) != 1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_not_misled_by_successors),
        cmocka_unit_test(is_equal_at_every_instruction),
        cmocka_unit_test(a_warm_capture_makes_one_system_call_and_describes_nothing),
    };
    return cmocka_run_group_tests(tests, attach, NULL);
}
