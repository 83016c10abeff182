/*
 * The labels of coroutines, in exact captures. The module sets them in its copy of the core, and
 * the captures are made by this program's copy. labels.lua has the scenes.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/faults.h>
#include <stackweave/lua.h>

#include "tests/support/step.h"
#include "tests/support/test.h"
#include "weave/owner.h"

#define MAX_DEPTH 512

static swv_capture_options options = {.size = sizeof options};
static size_t depth = MAX_DEPTH;

/* "key=value " for each label, innermost task first. is_whole may be NULL. */
static const char *labels_at(const ucontext_t *context, bool *is_whole)
{
    static char buffer[SWV_CAPTURE_BYTES(MAX_DEPTH)];
    static struct swvi_task_labels labels;
    struct swvi_sample_labels *found = &labels.found;
    const swv_stack *stack;
    found->count = found->size = 0;
    if (swvi_owner.capture_sample(context, &options, buffer, SWV_CAPTURE_BYTES(depth), &stack,
                                  &(struct swvi_sample_parts){.labels = &labels}) < 0)
        abort();
    if (is_whole)
        *is_whole = stack->end == SWV_END_ROOT;
    for (size_t at = 0, ends = 0; at < found->size; at++)
        if (!found->text[at])
            found->text[at] = ends++ % 2 ? ' ' : '=';
    found->text[found->size] = '\0';
    return found->text;
}

static REAL_FRAME const char *labels_here(void)
{
    ucontext_t context;
    getcontext(&context);
    return labels_at(&context, NULL);
}

static int seen(lua_State *L)
{
    lua_pushstring(L, labels_here());
    return 1;
}

static REAL_FRAME int descend(lua_State *L, lua_Integer frames)
{
    return frames ? descend(L, frames - 1) : seen(L);
}

static int seen_from_below(lua_State *L)
{
    return descend(L, lua_tointeger(L, 1));
}

/* As a server does it, with no Lua frame between the host and the coroutine. */
static int resume(lua_State *coroutine)
{
#if LUA_VERSION_NUM >= 504
    int results;
    return lua_resume(coroutine, NULL, 0, &results);
#elif LUA_VERSION_NUM >= 502
    return lua_resume(coroutine, NULL, 0);
#else
    return lua_resume(coroutine, 0);
#endif
}

/* The different answers that the captures gave, in order, each after a bar. */
static struct {
    char text[4096], *last;
} answers;

static void note_answer(ucontext_t *context, void *user)
{
    (void)user;
    bool is_whole;
    const char *labels = labels_at(context, &is_whole);
    size_t used = strlen(answers.text), length = strlen(labels);
    if (!is_whole || (answers.last && strcmp(answers.last, labels) == 0) ||
        used + length + 2 > sizeof answers.text)
        return;
    answers.text[used] = '|';
    answers.last = memcpy(answers.text + used + 1, labels, length + 1);
}

static void call_top(void *L)
{
    lua_call((lua_State *)L, 0, 0);
}

static int seen_at_each_step(lua_State *L)
{
    memset(&answers, 0, sizeof answers);
    single_step(call_top, note_answer, L);
    lua_pushstring(L, answers.text);
    return 1;
}

static void check(lua_State *L, int status)
{
    if (status)
        fail_msg("%s", lua_tostring(L, -1));
}

static lua_State *open_state(void)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "seen", seen);
    lua_register(L, "seen_from_below", seen_from_below);
    lua_register(L, "seen_at_each_step", seen_at_each_step);
    lua_pushboolean(L, SANITIZED);
    lua_setglobal(L, "SANITIZED");
    check(L, luaL_dostring(L, "package.cpath = '" MODULE_PATH "'"));
    check(L, luaL_dofile(L, SOURCE_DIR "/tests/hosts/lua/labels.lua"));
    return L;
}

static void play(const char *scene)
{
    lua_State *L = open_state();
    lua_getglobal(L, scene);
    check(L, lua_pcall(L, 0, 0, 0));
    lua_close(L);
}

#define SCENE(name)                \
    static void name(void **state) \
    {                              \
        (void)state;               \
        play(#name);               \
    }

SCENE(each_coroutine_keeps_its_own)
SCENE(a_resumer_lends_its_labels)
SCENE(inner_overrides_outer_until_it_is_removed)
SCENE(a_tail_call_keeps_them)
SCENE(each_coroutine_has_its_own_limits)
SCENE(c_functions_and_finalizers_have_them)
SCENE(a_reused_address_has_none)
SCENE(nothing_is_kept_of_a_collected_coroutine)
SCENE(thousands_are_told_apart)

static void depth_and_options_change_nothing(void **state)
{
    (void)state;
    static const uint32_t flags[] = {SWV_CAPTURE_NATIVE_ONLY, SWV_CAPTURE_VM_ONLY, 0};
    static const size_t depths[] = {1, 7, MAX_DEPTH};
    for (size_t i = 0; i < ARRAY_LENGTH(flags) * ARRAY_LENGTH(depths); i++) {
        options.flags = flags[i / ARRAY_LENGTH(depths)];
        depth = depths[i % ARRAY_LENGTH(depths)];
        play("deep_stacks");
    }
}

#ifndef LUA_JITLIBNAME
/* glibc's unwinder gives no CFAs, so the coroutines must be searched for on the stack. */
static void puc_lua_finds_them_beyond_the_native_walk(void **state)
{
    (void)state;
    assert_int_equal(swv_unwinder_load(SWV_UNWINDER_BACKTRACE), 0);
    options.unwinder = SWV_UNWINDER_BACKTRACE;
    play("inner_overrides_outer_until_it_is_removed");
    options.unwinder = SWV_UNWINDER_BUILTIN;
}
#endif

/* The coroutine stays on the state's stack, which keeps it alive. */
static lua_State *begin_request(lua_State *L, const char *route)
{
    lua_State *coroutine = lua_newthread(L);
    lua_getglobal(L, "request");
    lua_pushstring(L, route);
    check(L, lua_pcall(L, 1, 1, 0));
    lua_xmove(L, coroutine, 1);
    assert_int_equal(resume(coroutine), LUA_YIELD);
    return coroutine;
}

/* Returns the labels that the request saw. */
static void *go_on(void *coroutine)
{
    lua_settop(coroutine, 0);
    return resume(coroutine) == LUA_YIELD ? (void *)lua_tostring(coroutine, -1) : "no yield";
}

static void a_host_resumes_them_in_any_state_thread_and_process(void **state)
{
    (void)state;
    lua_State *one = open_state(), *other = open_state();
    lua_State *a = begin_request(one, "a"), *b = begin_request(one, "b");
    lua_State *c = begin_request(other, "c");
    assert_string_equal(go_on(a), "route=a ");
    assert_string_equal(labels_here(), "");
    assert_string_equal(go_on(c), "route=c ");
    lua_close(other);

    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, go_on, b), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_string_equal(result, "route=b ");

    int status;
    pid_t child = fork();
    if (!child)
        _exit(strcmp(go_on(a), "route=a ") != 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    lua_close(one);
}

#ifdef LUA_JITLIBNAME
/* nginx keeps finished coroutines for later requests. */
static void run_to_the_end(lua_State *coroutine, const char *script)
{
    lua_settop(coroutine, 0);
    check(coroutine, luaL_loadstring(coroutine, script));
    check(coroutine, resume(coroutine));
}

static void luajit_notices_that_a_coroutine_has_another_handler(void **state)
{
    (void)state;
    lua_State *L = open_state(), *coroutine = lua_newthread(L);
    lua_gc(L, LUA_GCSTOP, 0); /* as in nginx, the handlers stay alive */
    run_to_the_end(coroutine, "label('route', 'a') label('user', 'ann')");
    run_to_the_end(coroutine, "assert(seen() == '', seen())");
    run_to_the_end(coroutine, "label('route', 'b') assert(seen() == 'route=b ', seen())");
    lua_close(L);
}
#endif

static void a_thread_for_plain_calls_keeps_its_labels(void **state)
{
    (void)state;
    lua_State *L = open_state(), *worker = lua_newthread(L);
    check(worker, luaL_dostring(worker, "label('route', 'a')"));
    check(worker, luaL_dostring(worker, "assert(seen() == 'route=a ', seen())"));
    lua_close(L);
}

static void every_instruction_has_the_right_ones(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitizer's allocator takes too many steps");
    /* The tests before this one have read the VM without it. */
    assert_true(swv_fault_recovery_install() >= 0);
    options.flags = SWV_CAPTURE_NATIVE_ONLY;
    play("steps");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_coroutine_keeps_its_own),
        cmocka_unit_test(a_resumer_lends_its_labels),
        cmocka_unit_test(inner_overrides_outer_until_it_is_removed),
        cmocka_unit_test(a_tail_call_keeps_them),
        cmocka_unit_test(each_coroutine_has_its_own_limits),
        cmocka_unit_test(c_functions_and_finalizers_have_them),
        cmocka_unit_test(a_reused_address_has_none),
        cmocka_unit_test(nothing_is_kept_of_a_collected_coroutine),
        cmocka_unit_test(thousands_are_told_apart),
        cmocka_unit_test(depth_and_options_change_nothing),
        cmocka_unit_test(a_host_resumes_them_in_any_state_thread_and_process),
#ifdef LUA_JITLIBNAME
        cmocka_unit_test(luajit_notices_that_a_coroutine_has_another_handler),
#else
        cmocka_unit_test(puc_lua_finds_them_beyond_the_native_walk),
#endif
        cmocka_unit_test(a_thread_for_plain_calls_keeps_its_labels),
        cmocka_unit_test(every_instruction_has_the_right_ones),
    };
    return swv_lua_attach(NULL) == 1 ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
