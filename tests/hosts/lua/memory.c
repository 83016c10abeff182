/* What a capture may touch of the host's memory, and how much stack it takes. For each VM. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/stackweave.h>

#include "tests/hosts/lua/own_heap.h"
#include "tests/support/test.h"

/* What the headers and the manual promise, from the caller of swv_capture down. */
#define STACK_LIMIT 5120
#define PAINT 0xa5

/* Under the size of a new stack, and of the call records of 5.1. */
#define SMALLEST_MOVED 300
#define LOW_HEAP_SIZE ((size_t)64 << 20)

static char buffer[SWV_CAPTURE_BYTES(512)];

static const swv_stack *capture(const void *context)
{
    const swv_stack *stack = NULL;
    swv_capture(context, NULL, buffer, sizeof buffer, &stack);
    return stack;
}

static void run(lua_State *state, const char *script)
{
    if (luaL_dostring(state, script))
        fail_msg("%s", lua_tostring(state, -1));
}

/* Called with each block that the VM has just lost, and may still point to. */
static void (*on_moved)(void *pages, size_t size);
static int moves;

/* Each block has pages of its own, from malloc: on this thread, under the program break. */
static void *allocate_pages(void *user, void *block, size_t old_size, size_t size)
{
    (void)user;
    size_t page = (size_t)getpagesize();
    void *moved = size ? aligned_alloc(page, (size + page - 1) & -page) : NULL;
    if (moved && block)
        memcpy(moved, block, size < old_size ? size : old_size);
    if (on_moved && block && old_size >= SMALLEST_MOVED)
        on_moved(block, (old_size + page - 1) & -page);
    free(block);
    return moved;
}

/* The same for a VM that needs low addresses. No page is used twice. */
static void *allocate_low_pages(void *user, void *block, size_t old_size, size_t size)
{
    static char *heap;
    static size_t used;
    (void)user;
    heap = heap ? heap : map_heap(LOW_HEAP_SIZE);
    size_t page = (size_t)getpagesize();
    void *moved = size ? heap + used : NULL;
    used += (size + page - 1) & -page;
    assert_true(used <= LOW_HEAP_SIZE);
    if (moved && block)
        memcpy(moved, block, size < old_size ? size : old_size);
    if (on_moved && (uintptr_t)block - (uintptr_t)heap < used && old_size >= SMALLEST_MOVED)
        on_moved(block, (old_size + page - 1) & -page);
    return moved;
}

/* The stack grows by calls and by a C function's asking, and then the collector shrinks it. */
static void move_stacks(void (*action)(void *pages, size_t size))
{
    lua_State *state =
        new_state_with(has_narrow_references() ? allocate_low_pages : allocate_pages);
    luaL_openlibs(state);
    assert_int_equal(luaL_loadstring(state,
                                     "local function deep(n) if n > 0 then deep(n - 1) end end\n"
                                     "deep(40) string.byte(('a'):rep(1000), 1, -1)\n"
                                     "for i = 1, 3 do collectgarbage() end"),
                     0);
    moves = 0;
    on_moved = action;
    assert_int_equal(lua_pcall(state, 0, 0, 0), 0);
    on_moved = NULL;
    lua_close(state);
    assert_true(moves >= 3);
}

/* As if the block had at once become the guard page of a fiber's stack. */
static void capture_while_guarded(void *pages, size_t size)
{
    assert_int_equal(mprotect(pages, size, PROT_NONE), 0);
    assert_int_equal(capture(NULL)->end, SWV_END_ROOT);
    mprotect(pages, size, PROT_READ | PROT_WRITE);
    moves++;
}

static void a_freed_stack_may_become_a_guard_page(void **unused)
{
    (void)unused;
    move_stacks(capture_while_guarded);
}

struct flicker {
    void *pages;
    size_t size;
    atomic_int captures, rounds;
};

static bool flickered_enough(const struct flicker *flicker)
{
    return flicker->captures >= 100 && flicker->rounds >= 500;
}

static void *take_away_and_give_back(void *user)
{
    struct flicker *flicker = user;
    for (; !flickered_enough(flicker); flicker->rounds++) {
        mprotect(flicker->pages, flicker->size, PROT_NONE);
        mprotect(flicker->pages, flicker->size, PROT_READ | PROT_WRITE);
    }
    return NULL;
}

/* As if another thread were trimming the heap: a page that passes a probe may then be gone. */
static void capture_while_flickering(void *pages, size_t size)
{
    struct flicker flicker = {.pages = pages, .size = size};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, take_away_and_give_back, &flicker), 0);
    for (; !flickered_enough(&flicker); flicker.captures++)
        capture(NULL);
    pthread_join(thread, NULL);
    moves++;
}

static void another_thread_may_take_a_freed_stack_away(void **unused)
{
    (void)unused;
    move_stacks(capture_while_flickering);
}

static void capture_and_count(void *pages, size_t size)
{
    (void)pages, (void)size;
    swv_counters before = {.size = sizeof before}, after = before;
    capture(NULL);
    swv_counters_get(&before);
    uint32_t frames = capture(NULL)->frame_count;
    swv_counters_get(&after);
    /* Every object has a page here, and finding the innermost call takes a few dozen more. */
    uint32_t reads = 80 + 3 * frames, calls_each = EMULATED ? 5 : 1; /* qemu needs a pipe */
    assert_in_range(after.system_calls - before.system_calls, 1, reads * calls_each);
    moves++;
}

/* A handler that outlasts its timer's period would never let the VM finish the move. */
static void a_capture_during_a_move_stays_cheap(void **unused)
{
    (void)unused;
    move_stacks(capture_and_count);
}

static _Alignas(64) unsigned char signal_stack[128 * 1024];
static uintptr_t caller_sp, callback_sp;
static volatile sig_atomic_t samples;

/* It is called from where a VM's callback is. */
static int note_callback(swv_walk *walk, void *user)
{
    (void)walk, (void)user;
    callback_sp = (uintptr_t)__builtin_dwarf_cfa();
    return 0;
}

/* With little room the walk ends early, and the states beyond it are searched for. */
static void take_sample(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    static const swv_capture_options options[] = {
        {.size = sizeof *options, .flags = SWV_CAPTURE_UNCACHED, .walk = note_callback},
        {.size = sizeof *options, .walk = note_callback}};
    static const swv_stack *stack;
    caller_sp = (uintptr_t)__builtin_dwarf_cfa();
    swv_capture(context, &options[samples % 4 != 0], buffer,
                samples % 3 ? sizeof buffer : SWV_CAPTURE_BYTES(4), &stack);
    samples++;
}

static int sample_now(lua_State *state)
{
    (void)state;
    return raise(SIGPROF);
}

static int wants_more(lua_State *state)
{
    lua_pushboolean(state, samples < 600);
    return 1;
}

/* Functions are new each time, so their names are searched for in every way. Loops get traces. */
static const char dear_script[] =
    "local text = [[\n"
    "  local class, M = {}, {inner = {}}\n"
    "  class.__index = class\n"
    "  package.loaded.M = M\n"
    "  class['method'] = function(self, f) f() return 1 end\n"
    "  M.inner['field'] = function(f) return setmetatable({}, class):method(f) + 1 end\n"
    "  local function run(f) return (M.inner.field(f)) end\n"
    "  pcall(coroutine.wrap(function() run(function() ('a'):gsub('a', sample_now) end) end))\n"
    "  for i = 1, 20000 do run(math.random) end\n"
    "  local function fail() error {} end\n"
    "  for i = 1, 100 do pcall(fail) end\n"
    "]]\n"
    "local count = 0\n"
    "while wants_more() do\n"
    "  count = count + 1\n"
    "  assert((loadstring or load)(text .. (' '):rep(count), count % 2 == 0 and '=' .. count or "
    "nil))()\n"
    "end\n";

static void a_woven_capture_fits_its_stack_limit(void **unused)
{
    (void)unused;
    if (SANITIZED)
        skip_because("sanitizers enlarge every frame");
    memset(signal_stack, PAINT, sizeof signal_stack);
    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    assert_int_equal(sigaltstack(&stack, NULL), 0);
    sigaction(SIGPROF, &action, NULL);

    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "sample_now", sample_now);
    lua_register(state, "wants_more", wants_more);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    run(state, dear_script);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    lua_close(state);

    size_t untouched = 0;
    while (signal_stack[untouched] == PAINT)
        untouched++;
    size_t used = caller_sp - (uintptr_t)(signal_stack + untouched);
    print_message("%zu bytes of stack, %zu of them above a callback\n", used,
                  caller_sp - callback_sp);
    assert_in_range(used, 2048, STACK_LIMIT);
}

static int attach(void **unused)
{
    (void)unused;
    return swv_lua_attach(NULL) != 1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_freed_stack_may_become_a_guard_page),
        cmocka_unit_test(another_thread_may_take_a_freed_stack_away),
        cmocka_unit_test(a_capture_during_a_move_stays_cheap),
        cmocka_unit_test(a_woven_capture_fits_its_stack_limit),
    };
    return cmocka_run_group_tests(tests, attach, NULL);
}
