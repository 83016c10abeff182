/* Scenarios of the loader and the allocator. */
#include "tests/runtime/sampler/host/host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <lua.h>
#include <sys/sendfile.h>

#define ALPHA PLUGIN_DIR "/libsampler_alpha.so"
#define OMEGA PLUGIN_DIR "/libsampler_omega.so"

typedef void spin_fn(void);

void __register_frame(const void *eh_frame);

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    return library;
}

static void *symbol(void *library, const char *name)
{
    void *address = dlsym(library, name);
    CHECK(address);
    return address;
}

static void copy_file(const char *from, const char *to)
{
    int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT | O_EXCL, 0755);
    CHECK(in >= 0 && out >= 0 && sendfile(out, in, NULL, 1 << 30) > 0);
    close(in);
    close(out);
}

static REAL_FRAME void *take_locks(void *index)
{
    profile_this_thread();
    FOR_CPU_MS(80)
    {
        dlclose(open_library((intptr_t)index % 2 ? ALPHA : OMEGA));
        void *volatile block = malloc(5000);
        free(block);
        throw_and_catch();
    }
    return NULL;
}

/* Once a frame is registered, libgcc takes a lock in every throw. */
static void locks(void)
{
    struct dl_find_object self;
    CHECK(_dl_find_object((void *)locks, &self) == 0);
    const char *pointer = (const char *)self.dlfo_eh_frame + 4;
    int32_t distance;
    memcpy(&distance, pointer, sizeof distance);
    __register_frame(pointer + distance);
    run_threads(4, take_locks);
}

/* The handler works on a stack of its own, so an allocation from there gives itself away. */
static __thread uintptr_t watched_stack;

#if !SANITIZED
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    CHECK(!watched_stack || watched_stack - here < 64 * 1024);
    return __libc_malloc(size);
}
#endif

static REAL_FRAME void *allocate(void *unused)
{
    profile_this_thread();
    watched_stack = (uintptr_t)__builtin_frame_address(0);
    FOR_CPU_MS(50)
    {
        for (int i = 0; i < 1000; i++) {
            void *volatile block = malloc(2000);
            free(block);
        }
    }
    watched_stack = 0;
    return unused;
}

static void tls_libraries(void)
{
    pthread_t old = start_thread(allocate, NULL);
    for (int i = 0; i < 20; i++) {
        char path[32];
        snprintf(path, sizeof path, "./tls-%d-%d.so", getpid(), i);
        copy_file(ALPHA, path);
        ((spin_fn *)symbol(open_library(path), "spin_in_alpha"))();
    }
    run_threads(2, allocate);
    allocate(NULL);
    pthread_join(old, NULL);
}

static uintptr_t use_plugin(const char *path, const char *name)
{
    void *library = open_library(path);
    spin_fn *function = (spin_fn *)symbol(library, name);
    FOR_CPU_MS(20)
    function();
    dlclose(library);
    return (uintptr_t)function;
}

static REAL_FRAME uintptr_t with_alpha(void)
{
    return use_plugin(ALPHA, "spin_in_alpha");
}

static REAL_FRAME uintptr_t with_omega(void)
{
    return use_plugin(OMEGA, "spin_in_omega");
}

/* An embedded profiler's thread maps files too, and now and then takes the address. */
static void same_address(void)
{
    int same = 0;
    for (int round = 0; round < 50 && same < 3; round++) {
        uintptr_t alpha = with_alpha();
        same += with_omega() == alpha;
    }
    CHECK(same == 3);
}

static void replaced_file(void)
{
    unlink("plugin.so");
    copy_file(ALPHA, "plugin.so");
    spin_fn *function = (spin_fn *)symbol(open_library("./plugin.so"), "spin_in_alpha");
    CHECK(unlink("plugin.so") == 0);
    copy_file(OMEGA, "plugin.so");
    FOR_CPU_MS(60)
    function();
}

#define LUA(function) ((__typeof__(&(function)))symbol(library, #function))

lua_State *luaL_newstate(void);
int luaL_loadstring(lua_State *state, const char *code);

/* As a server does: the VM comes as a module, after the environment has gone. */
static void late_lua(void)
{
    clearenv();
    void *library = open_library("liblua5.4.so.0");
    lua_State *state = LUA(luaL_newstate)();
    static const char code[] = "local function late() for i = 1, 1e5 do end end late()";
    for (int round = 0; round < 5; round++) {
        FOR_CPU_MS(40)
        {
            CHECK(LUA(luaL_loadstring)(state, code) == 0);
            CHECK(LUA(lua_pcallk)(state, 0, 0, 0, 0, NULL) == 0);
        }
        usleep(100000); /* for a recorder that has little of the machine */
    }
    LUA(lua_close)(state);
}

const struct scenario loading_scenarios[] = {{"locks", locks, NULL},
                                             {"tls", tls_libraries, NULL},
                                             {"same-address", same_address, NULL},
                                             {"replaced-file", replaced_file, NULL},
                                             {"late-lua", late_lua, NULL},
                                             {0}};
