/* Finding, refusing and adopting VMs, in a program that is linked with none. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stackweave/hosts.h>
#include <stackweave/lua.h>
#include <stackweave/vm.h>

#include "tests/hosts/calibrated.h"

#define LUA_51 "liblua5.1.so.0"
#define LUA_53 "liblua5.3.so.0"
#define LUA_54 "liblua5.4.so.0"
#define LUAJIT "libluajit-5.1.so.2"

static char buffer[SWV_CAPTURE_BYTES(128)];
static const swv_stack *stack;

static int look(void *state)
{
    (void)state;
    swv_capture(NULL, NULL, buffer, sizeof buffer, &stack);
    return 0;
}

static void *open_library(const char *name)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    return library;
}

static uintptr_t bias_of(void *library)
{
    struct link_map *map;
    assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
    return map->l_addr;
}

/* Runs a chunk that calls look, and returns the name of the VM that reported it, or "". */
static const char *run_in(void *library)
{
    void *(*newstate)(void) = dlsym(library, "luaL_newstate");
    int (*loadstring)(void *, const char *) = dlsym(library, "luaL_loadstring");
    void (*pushcclosure)(void *, int (*)(void *), int) = dlsym(library, "lua_pushcclosure");
    int (*pcall)(void *, int, int, int, intptr_t, void *) = dlsym(library, "lua_pcallk");
    void (*close_state)(void *) = dlsym(library, "lua_close");
    if (!pcall)
        pcall = dlsym(library, "lua_pcall");
    void *state = newstate();
    assert_int_equal(loadstring(state, "(...)()"), 0);
    pushcclosure(state, look, 0);
    assert_int_equal(pcall(state, 1, 0, 0, 0, NULL), 0);
    close_state(state);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, 0);
    const char *vm = "";
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        if (frame->kind == SWV_KIND_INTERPRETED) {
            assert_string_equal(vm, "");
            vm = frame->vm;
        }
    }
    return vm;
}

static void no_lua_and_bad_arguments(void **unused)
{
    (void)unused;
    swv_lua_status status = {.size = sizeof status};
    assert_int_equal(swv_lua_attach(&status), -ENOENT);
    assert_contains(status.reason, "no Lua");
    assert_int_equal(swv_lua_attach(&(swv_lua_status){0}), -EINVAL);
    assert_int_equal(swv_lua_attach_symbols(NULL, 3, &status), -EINVAL);
    assert_contains(status.reason, "lua_newstate");
    assert_int_equal(swvi_adopt(NULL, 0, 0), -EINVAL);
    assert_int_equal(adopt(&(struct swvi_calibration){0}, 0), -EINVAL);
}

/* Lua 5.3, passed off as 5.4 by one more symbol. */
static void a_foreign_layout_is_refused(void **unused)
{
    (void)unused;
    void *library = open_library(LUA_53);
    const swv_lua_symbol symbols[] = {{"lua_newstate", dlsym(library, "lua_newstate")},
                                      {"lua_newuserdatauv", dlsym(library, "lua_newuserdata")}};
    swv_lua_status status = {.size = sizeof status};
    assert_int_equal(swv_lua_attach_symbols(symbols, ARRAY_LENGTH(symbols), &status), -ENOTSUP);
    assert_contains(status.reason, "not those of a stock build");
    assert_string_equal(status.name, "");
    assert_string_equal(run_in(library), "");
    dlclose(library);
}

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
static long callocs_to_failure;

void *__wrap_calloc(size_t count, size_t size)
{
    return --callocs_to_failure == 0 ? NULL : __real_calloc(count, size);
}

/* Lua 5.1 exits when an allocation fails outside a protected call, and the script catches others.
 */
static void running_out_of_memory_is_an_error(void **unused)
{
    (void)unused;
    if (EMULATED)
        skip_because("so many calibrations take minutes under the emulator");
    void *library = open_library(LUA_51);
    int result = -ENOMEM;
    for (long failing = 1; result == -ENOMEM; failing += failing < 1000 ? 1 : 97) {
        callocs_to_failure = failing;
        result = swv_lua_attach(NULL);
    }
    long left = callocs_to_failure;
    callocs_to_failure = 0;
    assert_int_equal(result, 1);
    assert_true(left > 0);
    dlclose(library);
}

static struct swvi_calibrator calibrate_in_child(const char *name)
{
    void *library = open_library(name);
    struct link_map *map;
    assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
    char *path = strdup(map->l_name);
    dlclose(library);
    /* So that the VM lies elsewhere in the child than it will here. */
    void *other = open_library(LUA_51);
    struct swvi_calibrator calibrator = examined(path);
    dlclose(other);
    free(path);
    assert_int_equal(calibrator.count, 1);
    assert_int_equal(calibrator.vms[0].finding.result, 0);
    return calibrator;
}

static void a_calibration_holds_only_for_its_build(void **unused)
{
    (void)unused;
    struct swvi_calibrator calibrator = calibrate_in_child(LUA_54);
    struct swvi_calibration *calibration = calibrator.vms[0].calibration;
    void *library = open_library(LUA_54);
    assert_string_equal(run_in(library), "");
    calibration->data[20] ^= 1;
    assert_int_equal(adopt(calibration, bias_of(library)), -EINVAL);
    calibration->data[20] ^= 1;
    assert_int_equal(adopt(calibration, bias_of(library)), 0);
    assert_int_equal(adopt(calibration, bias_of(library)), -EEXIST);
    assert_string_equal(run_in(library), "Lua 5.4");
    dlclose(library);

    /* As if this one had been loaded where the first was. */
    library = open_library(LUA_53);
    int result = adopt(calibration, bias_of(library));
    assert_true(result == 0 || result == -EEXIST);
    assert_string_equal(run_in(library), "");
    assert_int_equal(swv_lua_attach(NULL), 1);
    assert_string_equal(run_in(library), "Lua 5.3");
    dlclose(library);
    swvi_calibrator_release(&calibrator);
}

static void several_versions_at_once(void **unused)
{
    (void)unused;
    void *older = open_library(LUA_51), *newer = open_library(LUA_54);
    swv_lua_status status = {.size = sizeof status};
    assert_int_equal(swv_lua_attach(&status), 2);
    assert_string_equal(status.name, "Lua 5.1, Lua 5.4");
    swv_host_status all = {.size = sizeof all};
    assert_int_equal(swv_hosts_attach(&all), 2);
    assert_string_equal(all.name, "Lua 5.1, Lua 5.4");
    assert_null(dlerror());
    assert_string_equal(run_in(older), "Lua 5.1");
    assert_string_equal(run_in(newer), "Lua 5.4");
    dlclose(older);
    dlclose(newer);
    assert_null(dlopen(LUA_51, RTLD_NOW | RTLD_NOLOAD));
}

static void luajit_is_attached(void **unused)
{
    (void)unused;
    void *library = dlopen(LUAJIT, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        skip_because("LuaJIT is not installed");
        return;
    }
    swv_lua_status status = {.size = sizeof status};
    assert_int_equal(swv_lua_attach(&status), 1);
    assert_contains(status.name, "LuaJIT");
    dlclose(library);
}

/* What is put in each one's place makes the next lie elsewhere. */
static void load_at_many_addresses(const char *path, const char *name)
{
    void *places[3 * SWV_MAX_VMS];
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        void *library = open_library(path), *place = (void *)bias_of(library);
        const swv_lua_symbol symbol = {"lua_newstate", dlsym(library, "lua_newstate")};
        assert_int_equal(swv_lua_attach_symbols(&symbol, 1, NULL), 1);
        assert_string_equal(run_in(library), name);
        dlclose(library);
        places[i] =
            mmap(place, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        assert_ptr_equal(places[i], place);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++)
        munmap(places[i], 1);
}

static void an_unloaded_vm_gives_up_its_place(void **unused)
{
    (void)unused;
    if (EMULATED)
        skip_because("so many calibrations take minutes under the emulator");
    void *staying = open_library(LUA_53);
    assert_int_equal(swv_lua_attach(NULL), 1);
    load_at_many_addresses(LUA_54, "Lua 5.4");
    load_at_many_addresses(LUAJIT, "LuaJIT");
    assert_string_equal(run_in(staying), "Lua 5.3");
    dlclose(staying);
}

static void the_example_prints_a_woven_stack(void **unused)
{
    (void)unused;
    struct run run = run_command(60, "%s '%s'", EMULATOR, EXAMPLE);
    assert_int_equal(run.status, 0);
    static const char *const frames[] = {
        "wait_for_signal", "callback at example:2",   "string.gsub",      "compare at example:5",
        "table.sort",      "body at example:9",       "coroutine.resume", "guarded at example:12",
        "pcall",           "main chunk at example:14"};
    const char *rest = run.out;
    for (size_t i = 0; i < ARRAY_LENGTH(frames); i++) {
        assert_contains(rest, frames[i]);
        rest = strstr(rest, frames[i]);
    }
    run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_lua_and_bad_arguments),
        cmocka_unit_test(a_foreign_layout_is_refused),
        cmocka_unit_test(running_out_of_memory_is_an_error),
        cmocka_unit_test(a_calibration_holds_only_for_its_build),
        cmocka_unit_test(several_versions_at_once),
        cmocka_unit_test(luajit_is_attached),
        cmocka_unit_test(an_unloaded_vm_gives_up_its_place),
        cmocka_unit_test(the_example_prints_a_woven_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
