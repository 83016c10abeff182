/* What the embedded profiler's summary says of a VM that comes by dlopen while it runs. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include <stackweave/hosts.h>
#include <stackweave/profiler.h>

#include "profile/model.h"
#include "profile/recording/writer.h"
#include "tests/support/budget.h"
#include "tests/support/test.h"

#define CALL(result, name, parameters, ...) \
    ((result(*) parameters)dlsym(library, #name))(__VA_ARGS__)

static swv_profiler *profiler;
static void *library;

static void start_then_load(const char *name, uint32_t capture_flags)
{
    swv_sampler_options options = {
        .size = sizeof options, .hz = 1000, .capture_flags = capture_flags};
    assert_int_equal(swv_profiler_start(&options, &profiler), 0);
    assert_non_null(library = dlopen(name, RTLD_NOW));
}

static void work(void)
{
    void *state = CALL(void *, luaL_newstate, (void));
    FOR_CPU_MS(40)
    {
        CALL(int, luaL_loadstring, (void *, const char *), state, "for i = 1, 1e5 do X = i end");
        if (dlsym(library, "lua_callk"))
            CALL(void, lua_callk, (void *, int, int, intptr_t, void *), state, 0, 0, 0, NULL);
        else
            CALL(void, lua_call, (void *, int, int), state, 0, 0);
    }
    CALL(void, lua_close, (void *), state);
}

/* Expects one note about a VM, which holds this text; or, for NULL, none. */
static void stop_and_expect(const char *expected)
{
    swv_profile *profile;
    assert_int_equal(swv_profiler_stop(profiler, &profile), 0);
    int count = 0;
    for (uint32_t i = 1; i < count_of(profile, NOTES); i++) {
        const char *text = string_at(profile, note_at(profile, i)->text);
        if (strncmp(text, NOTE_OF_VM, strlen(NOTE_OF_VM)) != 0)
            continue;
        if (!expected || !strstr(text, expected))
            fail_msg("%s", text);
        count++;
    }
    swv_profile_destroy(profile);
    assert_int_equal(count, expected != NULL);
}

static void drain(void)
{
    swv_profile *profile;
    assert_int_equal(swv_profiler_snapshot(profiler, &profile), 0);
    swv_profile_destroy(profile);
}

static void one_that_ran_unattached_is_named_though_it_is_gone(void **state)
{
    (void)state;
    start_then_load("liblua5.4.so.0", 0);
    drain();
    work();
    dlclose(library);
    stop_and_expect("Lua in liblua5.4.so.0 was not attached");
}

static void native_stacks_miss_no_vm(void **state)
{
    (void)state;
    start_then_load("liblua5.3.so.0", SWV_CAPTURE_NATIVE_ONLY);
    work();
    stop_and_expect(NULL);
    dlclose(library);
}

static void one_that_never_ran_is_not_named(void **state)
{
    (void)state;
    assert_non_null(library = dlopen("liblua5.3.so.0", RTLD_NOW));
    assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
    FOR_CPU_MS(20)
    continue;
    stop_and_expect(NULL);
    dlclose(library);
}

/* Attaching itself runs the VM, so some samples always lack its frames. */
static void one_that_is_attached_is_not_named(void **state)
{
    (void)state;
    start_then_load("liblua5.1.so.0", 0);
    work();
    assert_int_equal(swv_hosts_attach(NULL), 1);
    stop_and_expect(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_that_ran_unattached_is_named_though_it_is_gone),
        cmocka_unit_test(native_stacks_miss_no_vm),
        cmocka_unit_test(one_that_never_ran_is_not_named),
        cmocka_unit_test(one_that_is_attached_is_not_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
