/*
 * A program for late_vms.c, which loads Lua by dlopen. It looks into its ring to know what the
 * recorder has done, and stops the recorder to know what it has not. So nothing depends on timing.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/crash.h>
#include <stackweave/hosts.h>
#include <stackweave/sampler.h>
#include <stackweave/vm.h>

#include "base/proc_stat.h"
#include "base/util.h"
#include "hosts/parcel.h"
#include "tests/cli/own_ring.h"
#include "tests/support/budget.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

static _Noreturn void fail(const char *what, int line)
{
    fprintf(stderr, "line %d: %s\n", line, what);
    _exit(1);
}

struct lua {
    void *library, *state;
};

#define CALL(lua, result, name, parameters, ...) \
    ((result(*) parameters)dlsym((lua)->library, #name))(__VA_ARGS__)

static const char *library_name, *phase = "first";
static pid_t recorder;
static const struct swvi_ring *ring;
static bool saw_script, must_abort;

static struct lua load(const char *name)
{
    struct lua lua = {.library = dlopen(name, RTLD_NOW)};
    CHECK(lua.library);
    return lua;
}

static int look(void *state)
{
    (void)state;
    if (must_abort)
        abort();
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    CHECK(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    saw_script = false;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        saw_script |= frame->kind == SWV_KIND_INTERPRETED;
    return 0;
}

static void run(struct lua *lua, const char *script)
{
    if (!lua->state) {
        lua->state = CALL(lua, void *, luaL_newstate, (void));
        CALL(lua, void, luaL_openlibs, (void *), lua->state);
    }
    CHECK(CALL(lua, int, luaL_loadstring, (void *, const char *), lua->state, script) == 0);
    CALL(lua, void, lua_pushcclosure, (void *, int (*)(void *), int), lua->state, look, 0);
    if (dlsym(lua->library, "lua_callk"))
        CALL(lua, void, lua_callk, (void *, int, int, intptr_t, void *), lua->state, 1, 0, 0, NULL);
    else
        CALL(lua, void, lua_call, (void *, int, int), lua->state, 1, 0);
}

static bool is_attached(struct lua *lua)
{
    run(lua, "(...)()");
    return saw_script;
}

/* The label sets its samples apart from any in the library's start-up code, which come too early.
 */
static void work(struct lua *lua)
{
    swv_label_set("phase", phase);
    FOR_CPU_MS(40)
    run(lua, "local function work() for i = 1, 1e6 do X = i % 7 end end work()");
    swv_label_set("phase", NULL);
}

/* Sleeps until the recorder has put this many parcels into the mailbox. */
static void idle_until_mailed(int parcels)
{
    for (size_t at = 0; parcels; usleep(1000))
        while (parcels &&
               swvi_parcel_next((const char *)ring->mailbox.bytes, ring->mailbox.sent, &at))
            parcels--;
}

static void spin_until_adopted(void)
{
    while (!ring->mailbox.answered)
        continue;
}

static void stop_recorder(void)
{
    uint64_t fields[STAT_FIELDS];
    while (!ring->beats)
        usleep(1000);
    CHECK(kill(recorder, SIGSTOP) == 0);
    while (swvi_proc_stat(recorder, fields) && fields[STAT_STATE] != 'T')
        usleep(1000);
}

static void idles(void)
{
    struct lua first = load(library_name), second = load("liblua5.1.so.0");
    idle_until_mailed(2);
    work(&second);
    work(&first);
}

/* The child has its VM even before the recorder has heard of the child. */
static void forks(void)
{
    struct lua lua = load(library_name);
    idle_until_mailed(1);
    stop_recorder();
    pid_t child = fork();
    if (child == 0) {
        CHECK(is_attached(&lua));
        work(&lua);
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    kill(recorder, SIGCONT);
    CHECK(status == 0);
}

/* The process that loaded the VM has ended before the recorder hears of that. */
static void becomes_a_daemon(void)
{
    stop_recorder();
    struct lua lua = load(library_name);
    pid_t parent = getpid();
    if (fork())
        _exit(0);
    while (getppid() == parent)
        usleep(1000);
    kill(recorder, SIGCONT);
    ring = find_ring();
    idle_until_mailed(1);
    work(&lua);
}

static void hurries(void)
{
    stop_recorder();
    struct lua lua = load(library_name);
    work(&lua);
    kill(recorder, SIGCONT);
    spin_until_adopted();
    phase = "second";
    work(&lua);
}

/* Has the recorder go on only once this process has ended. The helper is not sampled. */
static void end_unheard(void)
{
    pid_t parent = getpid();
    if (_Fork())
        return;
    while (getppid() == parent)
        usleep(1000);
    kill(recorder, SIGCONT);
    _exit(0);
}

static void ends_early(void)
{
    stop_recorder();
    struct lua lua = load(library_name);
    work(&lua);
    end_unheard();
}

static void never_runs_it(void)
{
    load(library_name);
    idle_until_mailed(1);
}

static void attaches_it_itself(void)
{
    stop_recorder();
    struct lua lua = load(library_name);
    CHECK(swv_hosts_attach(NULL) == 1);
    work(&lua);
    end_unheard();
}

static int stay_in_capture(swv_walk *walk, void *lua)
{
    (void)walk;
    *(struct lua *)lua = load(library_name);
    spin_until_adopted();
    return 0;
}

static void capture_with(swv_walk_fn *walk, struct lua *lua)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    swv_capture_options options = {.size = sizeof options, .walk = walk, .user = lua};
    CHECK(swv_capture(NULL, &options, buffer, sizeof buffer, &stack) > 0);
}

static void captures(void)
{
    struct lua lua;
    capture_with(stay_in_capture, &lua);
    CHECK(is_attached(&lua));
}

/* Returns the last of the VMs that fill them. */
static swv_vm *take_all_places(void)
{
    swv_vm *vm = NULL;
    while (swv_vm_register(&(swv_vm_desc){.size = sizeof(swv_vm_desc)}, &vm) == 0)
        continue;
    return vm;
}

static void has_no_place(void)
{
    swv_vm *vm = take_all_places();
    struct lua lua = load(library_name);
    while (ring->mailbox.hindrance != -ENOSPC)
        continue;
    CHECK(!is_attached(&lua));
    CHECK(swv_vm_unregister(vm) == 0);
    spin_until_adopted();
    CHECK(is_attached(&lua));
}

/* To move the library, a page of ours is put at its old address. */
static void reload(struct lua *lua, bool elsewhere)
{
    Dl_info where;
    CHECK(dladdr(dlsym(lua->library, "lua_close"), &where));
    if (lua->state)
        CALL(lua, void, lua_close, (void *), lua->state);
    dlclose(lua->library);
    CHECK(!elsewhere ||
          mmap(where.dli_fbase, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
               0) == where.dli_fbase);
    *lua = load(library_name);
}

static void reloads(void)
{
    struct lua lua = load(library_name);
    spin_until_adopted();
    for (int round = 0; round < 6 * SWV_MAX_VMS; round++) {
        CHECK(is_attached(&lua));
        reload(&lua, round % 2 == 0);
    }
}

/* The scenarios for `catch`, which adopts a VM only when it writes a report. */

static void crash_in(struct lua *lua)
{
    must_abort = true;
    run(lua, "function doomed(look) look() end doomed(...)");
}

static int crash_in_callback(swv_walk *walk, void *lua)
{
    (void)walk;
    crash_in(lua);
    return 0;
}

static void crashes_in_a_capture(void)
{
    struct lua lua = load(library_name);
    capture_with(crash_in_callback, &lua);
}

/* The dump gives the VM the last place, which the report needs for the VM's new address. */
static void crashes_after_a_reload(void)
{
    CHECK(swv_vm_unregister(take_all_places()) == 0);
    struct lua lua = load(library_name);
    CHECK(swv_crash_dump_threads(open("/dev/null", O_WRONLY)) == 0);
    CHECK(is_attached(&lua));
    reload(&lua, true);
    crash_in(&lua);
}

/* Usage: late_host SCENARIO LIBRARY */
int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"idles", idles},
                     {"forks", forks},
                     {"daemon", becomes_a_daemon},
                     {"hurries", hurries},
                     {"ends-early", ends_early},
                     {"never-runs-it", never_runs_it},
                     {"attaches", attaches_it_itself},
                     {"captures", captures},
                     {"no-place", has_no_place},
                     {"reloads", reloads},
                     {"crashes-in-a-capture", crashes_in_a_capture},
                     {"crashes-after-a-reload", crashes_after_a_reload}};
    recorder = getppid();
    ring = find_ring();
    CHECK(argc == 3 && (ring || getenv("STACKWEAVE_CATCH")));
    library_name = argv[2];
    for (size_t i = 0; i < ARRAY_LENGTH(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            _exit(0); /* the states are not closed, which a leak checker would mind */
        }
    }
    return 2;
}
