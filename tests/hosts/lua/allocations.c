/* A capture at every call of a VM's allocator, which vouches for its heap. For each VM. */
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/stackweave.h>

#include "tests/hosts/lua/own_heap.h"
#include "tests/support/test.h"

#define NEW_STATE_SIZE 65536
#define HEAP_SIZE ((size_t)64 << 20)

/* No other allocation of the script is this large, and no overhead of a string is. */
#define MARKED_SIZE 300000
#define MARKED_SLACK 64

static char *heap;
static uintptr_t born; /* the state, if the VM's own allocator had to make it */
static size_t heap_used;

static struct {
    bool on;
    int captures, differing, marked;
    uint64_t checked_calls, vouched_calls;
    uint64_t hashes[8];
    char packed[8][4096];
} seen;

static bool is_in_heap(uintptr_t from, size_t length, void *user)
{
    (void)user;
    return (from >= (uintptr_t)heap && from + length <= (uintptr_t)heap + HEAP_SIZE) ||
           (born && from >= born && from + length <= born + NEW_STATE_SIZE);
}

static uint64_t system_calls(void)
{
    swv_counters counters = {.size = sizeof counters};
    swv_counters_get(&counters);
    return counters.system_calls;
}

static bool is_in_trace(const swv_stack *stack)
{
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        if (frame->flags & SWV_FRAME_PHYSICAL && !frame->module)
            return true;
    return false;
}

/* The vouched capture is first, so that it is the one that finds the caches cold. */
static REAL_FRAME const swv_stack *capture_both_ways(void)
{
    static char buffers[2][SWV_CAPTURE_BYTES(128)];
    const swv_stack *stacks[2] = {NULL, NULL};
    uint64_t calls[2] = {0};
    for (volatile int i = 0; i < 2; i++) {
        swv_capture_options options = {.size = sizeof options, .readable = i ? NULL : is_in_heap};
        uint64_t before = system_calls();
        swv_capture(NULL, &options, buffers[i], sizeof buffers[i], &stacks[i]);
        calls[i] = system_calls() - before;
    }
    seen.checked_calls += calls[1];
    /*
     * LuaJIT's machine code is not from the allocator, so its pages are still probed. So is what a
     * freed Lua stack seems to refer to, where references have 32 bits and a frame has no tag.
     */
    if (is_in_trace(stacks[0]))
        assert_in_range(calls[0], 0, 2);
    else if (!born || !(stacks[0]->flags & SWV_STACK_VM_LOST))
        seen.vouched_calls += calls[0];
    seen.captures++;
    seen.differing += !swv_stack_equal(stacks[0], stacks[1]);
    return stacks[0];
}

static void note(size_t size)
{
    const swv_stack *stack = capture_both_ways();
    if (size - MARKED_SIZE - 1 < MARKED_SLACK && seen.marked < 8) {
        seen.hashes[seen.marked] = swv_stack_hash(stack);
        swv_stack_pack(stack, seen.packed[seen.marked++], sizeof seen.packed[0]);
    }
}

/* A freed block is filled with wild addresses before the capture. */
static void *allocate(void *user, void *block, size_t old_size, size_t size)
{
    (void)user;
    if (size > HEAP_SIZE - heap_used)
        return NULL;
    char *moved = size ? heap + heap_used : NULL;
    heap_used += (size + 15) & ~(size_t)15;
    if (block && moved)
        memcpy(moved, block, size < old_size ? size : old_size);
    if (block)
        memset(block, 0x48, old_size);
    if (seen.on)
        note(size);
    return moved;
}

static int make_marked(lua_State *state)
{
    lua_newuserdata(state, MARKED_SIZE);
    return 1;
}

/* The state is closed before this returns. */
static void run(const char *script)
{
    memset(&seen, 0, sizeof seen);
    heap_used = 0;
    lua_State *state = new_state_with(allocate);
    born = lj_is_narrow_thread(state) ? (uintptr_t)state : 0;
    luaL_openlibs(state);
    lua_register(state, "make_marked", make_marked);
    assert_int_equal(luaL_loadbuffer(state, script, strlen(script), "=script"), 0);
    seen.on = true;
    int error = lua_pcall(state, 0, 0, 0);
    seen.on = false;
    if (error)
        fail_msg("%s", lua_tostring(state, -1));
    lua_close(state);
    memset(heap, 0x48, heap_used);
}

static void vouching_spares_every_system_call_and_changes_no_stack(void **unused)
{
    (void)unused;
    run("local function deep(n) if n > 0 then return {deep(n - 1)} end end\n"
        "local function work(i)\n"
        "  local t = {}\n"
        "  for j = 1, 10 do t[j] = ('x'):rep(j) .. i; t[t[j]] = function() return j end end\n"
        "  table.sort(t, function(a, b) return a .. b < b .. a end)\n"
        "  pcall(error, {})\n"
        "  return (table.concat(t):gsub('%d+', function(s) return s .. '!' end))\n"
        "end\n"
        "for i = 1, 6 do coroutine.wrap(function() coroutine.yield(work(i)) end)() end\n"
        "deep(60) collectgarbage() collectgarbage()\n"
        "local sum = 0\n"
        "for i = 1, 300 do sum = sum + #tostring(i + 0.5) end\n"
        "assert((loadstring or load)('return {}'))()\n");
    assert_true(seen.captures > 1000);
    assert_true(seen.checked_calls > (uint64_t)seen.captures);
    assert_int_equal(seen.vouched_calls, 0);
    assert_int_equal(seen.differing, 0);
}

/* The lines of the script's frames, innermost first, two digits each. */
static int lines_in(const char *packed)
{
    static char buffer[SWV_CAPTURE_BYTES(128)];
    const swv_stack *stack = NULL;
    int lines = 0;
    assert_true(swv_stack_unpack(packed, sizeof seen.packed[0], buffer, sizeof buffer, &stack) > 0);
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        if (frame->source && strcmp(frame->source, "script") == 0)
            lines = 100 * lines + frame->line;
    return lines;
}

static void allocations_are_grouped_by_their_calls_and_outlast_the_state(void **unused)
{
    (void)unused;
    uint64_t hashes[2];
    for (volatile int i = 0; i < 2; i++) {
        run("local function make() local made = make_marked() return made end\n"
            "for i = 1, 2 do\n"
            "  make()\n"
            "  make()\n"
            "end\n");
        hashes[i] = seen.hashes[0];
        heap += 4096; /* the next state's functions have other addresses */
    }
    assert_int_equal(seen.marked, 4);
    assert_int_equal(hashes[0], hashes[1]);
    assert_int_not_equal(seen.hashes[0], seen.hashes[1]);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(seen.hashes[i], seen.hashes[i % 2]);
        assert_int_equal(lines_in(seen.packed[i]), 103 + i % 2);
    }
}

static int attach(void **unused)
{
    (void)unused;
    heap = map_heap(2 * HEAP_SIZE);
    return swv_thread_attach() || swv_lua_attach(NULL) != 1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vouching_spares_every_system_call_and_changes_no_stack),
        cmocka_unit_test(allocations_are_grouped_by_their_calls_and_outlast_the_state)};
    return cmocka_run_group_tests(tests, attach, NULL);
}
