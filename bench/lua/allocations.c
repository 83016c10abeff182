/* A stack at each allocation of Lua 5.4 as it runs luacheck, as a ratio to the plain run. */
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/stackweave.h>

#include "bench/timing.h"

#define ROUNDS 5
#define DEPTH 256
#define SITES (1 << 17)

static const char prepare[] =
    "package.path = '/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua;' .. package.path\n"
    "local lint = require 'luacheck'\n"
    "return function() assert(lint{'/usr/share/lua/5.1/luacheck/parser.lua'}.fatals == 0) end\n";

/* What a run tells the parent. */
static struct result {
    double ns;
    uint64_t allocations, frames, system_calls, sites, packed_bytes, site_frames;
} * result;

static char buffer[SWV_CAPTURE_BYTES(DEPTH)];
static const swv_stack *stack;
static uintptr_t heap_start;

/* With one thread and no mapped blocks, malloc's heap is all that lies under the break. */
static bool is_in_heap(uintptr_t from, size_t length, void *user)
{
    (void)user;
    return from >= heap_start && from + length <= (uintptr_t)sbrk(0);
}

static void nothing(void)
{
}

static void trace_back(void)
{
    static void *pcs[DEPTH];
    result->frames += (uint64_t)swv_backtrace(pcs, DEPTH);
}

static void capture(swv_capture_options options)
{
    options.size = sizeof options;
    result->frames += (uint64_t)swv_capture(NULL, &options, buffer, sizeof buffer, &stack);
}

static void capture_native(void)
{
    capture((swv_capture_options){.flags = SWV_CAPTURE_NATIVE_ONLY});
}

static void capture_checked(void)
{
    capture((swv_capture_options){0});
}

static void capture_vouched(void)
{
    capture((swv_capture_options){.readable = is_in_heap});
}

static struct site {
    uint64_t hash;
    void *packed;
    size_t size;
} sites[SITES];

static bool holds_stack(const struct site *site)
{
    static char other[sizeof buffer];
    const swv_stack *kept;
    return swv_stack_unpack(site->packed, site->size, other, sizeof other, &kept) > 0 &&
           swv_stack_equal(kept, stack);
}

static void keep(bool compares)
{
    static char packed[sizeof buffer];
    capture_vouched();
    uint64_t hash = swv_stack_hash(stack);
    struct site *site = &sites[hash % SITES];
    for (; site->hash; site = &sites[(size_t)(site - sites + 1) % SITES])
        if (site->hash == hash && (!compares || holds_stack(site)))
            return;
    int size = swv_stack_pack(stack, packed, sizeof packed);
    void *copy = size > 0 && ++result->sites < SITES ? malloc((size_t)size) : NULL;
    if (!copy)
        _exit(1);
    *site = (struct site){hash, memcpy(copy, packed, (size_t)size), (size_t)size};
    result->packed_bytes += site->size;
    result->site_frames += stack->frame_count;
}

static void keep_by_hash(void)
{
    keep(false);
}

static void keep_by_equality(void)
{
    keep(true);
}

static const struct mode {
    const char *title;
    void (*hook)(void);
    bool recovers;
} modes[] = {{"Nothing", nothing, false},
             {"`swv_backtrace`", trace_back, false},
             {"`swv_capture`, native only", capture_native, false},
             {"Woven", capture_checked, false},
             {"Woven, with fault recovery", capture_checked, true},
             {"Woven, vouched for", capture_vouched, false},
             {"The same, hashed, and packed if new", keep_by_hash, false},
             {"The same, and each hit unpacked and compared", keep_by_equality, false}};

#define MODES (sizeof modes / sizeof *modes)

static void (*hook)(void);

static void *allocate(void *user, void *block, size_t old_size, size_t size)
{
    (void)user;
    if (!size) {
        free(block);
        return NULL;
    }
    if (hook && (!block || size > old_size)) {
        result->allocations++;
        hook();
    }
    return realloc(block, size);
}

/* Each run has a process of its own, so all begin with the same heap and with cold caches. */
static struct result run(lua_State *state, const struct mode *mode)
{
    int status;
    *result = (struct result){0};
    if (fork() == 0) {
        swv_counters before = {.size = sizeof before}, after = before;
        if (mode->recovers && swv_fault_recovery_install() < 0)
            _exit(1);
        hook = mode->hook;
        swv_counters_get(&before);
        double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        int error = lua_pcall(state, 0, 0, 0);
        result->ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        swv_counters_get(&after);
        result->system_calls = after.system_calls - before.system_calls;
        _exit(error);
    }
    if (wait(&status) < 0 || status) {
        fprintf(stderr, "%s: the run failed\n", mode->title);
        exit(1);
    }
    return *result;
}

static void print_table(double ns[MODES][ROUNDS], const struct result last[MODES])
{
    double plain = median(ns[0], ROUNDS);
    puts("| At each allocation | Over the plain run | µs each | Frames | System calls each |\n"
         "|---|--:|--:|--:|--:|");
    for (size_t i = 1; i < MODES; i++) {
        double time = median(ns[i], ROUNDS), count = (double)last[i].allocations;
        printf("| %s | %.2f | %.2f | %.0f | %.2f |\n", modes[i].title, time / plain,
               (time - plain) / count / 1e3, (double)last[i].frames / count,
               (double)last[i].system_calls / count);
    }
    const struct result *kept = &last[MODES - 1];
    printf("\nThe plain run takes %.0f ms for %.0f allocations. They have %.0f distinct stacks, of "
           "%.0f frames and %.0f packed bytes on average.\n",
           plain / 1e6, (double)kept->allocations, (double)kept->sites,
           (double)kept->site_frames / (double)kept->sites,
           (double)kept->packed_bytes / (double)kept->sites);
}

int main(void)
{
    double ns[MODES][ROUNDS];
    struct result last[MODES];
    mallopt(M_MMAP_MAX, 0);
    heap_start = (uintptr_t)sbrk(0) - mallinfo2().arena;
    result = mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED || swv_lua_attach(NULL) != 1 || swv_thread_attach())
        return 1;
    lua_State *state = lua_newstate(allocate, NULL);
    luaL_openlibs(state);
    if (luaL_dostring(state, prepare)) {
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
        return 1;
    }
    for (int round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < MODES; i++)
            ns[i][round] = (last[i] = run(state, &modes[i])).ns;
    print_table(ns, last);
    return 0;
}
