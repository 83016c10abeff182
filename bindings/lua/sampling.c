#include "bindings/lua/sampling.h"

#include <errno.h>
#include <string.h>

#include <lauxlib.h>

#include <stackweave/faults.h>
#include <stackweave/profiler.h>

#include "base/memory.h"
#include "base/util.h"
#include "bindings/lua/fields.h"
#include "bindings/lua/labels.h"

void swvi_module_prepare_reads(void)
{
    if (!swvi_can_read_wild())
        swv_fault_recovery_install();
}

/* Keys in the registry. The state's profiler is kept there so that closing the state stops it. */
#define PROFILER_KEY "stackweave.profiler"
#define PROFILE_TYPE "stackweave.profile"

static swv_profiler **own_profiler(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, PROFILER_KEY);
    swv_profiler **profiler = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return profiler;
}

static int discard_profiler(lua_State *L)
{
    swv_profiler **profiler = lua_touserdata(L, 1);
    if (*profiler)
        swv_profiler_stop(*profiler, NULL);
    *profiler = NULL;
    /* A finalizer that runs after this one must not be able to start another profiler. */
    lua_pushnil(L);
    lua_setfield(L, LUA_REGISTRYINDEX, PROFILER_KEY);
    return 0;
}

/* Refuses a string with a NUL in it, which the C functions would silently cut short. */
static const char *check_text(lua_State *L, int index)
{
    size_t length;
    const char *text = luaL_checklstring(L, index, &length);
    luaL_argcheck(L, strlen(text) == length, index, "it contains a zero byte");
    return text;
}

/* Returns the next option's name and leaves its value on top of the stack; NULL after the last. */
static const char *next_option(lua_State *L, int table, bool first)
{
    if (lua_isnoneornil(L, table))
        return NULL;
    luaL_checktype(L, table, LUA_TTABLE);
    if (first)
        lua_pushnil(L);
    else
        lua_pop(L, 1);
    if (!lua_next(L, table))
        return NULL;
    luaL_argcheck(L, lua_type(L, -2) == LUA_TSTRING, table, "options go by name");
    return lua_tostring(L, -2);
}

static uint32_t count_option(lua_State *L, const char *name, int max)
{
    lua_Number value = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : 0;
    if (!(value >= 1 && value <= max) || value != (uint32_t)value)
        luaL_error(L, "%s must be a whole number from 1 to %d", name, max);
    return (uint32_t)value;
}

static uint32_t clock_option(lua_State *L)
{
    static const char *const names[] = {
        [SWV_CLOCK_CPU] = "cpu", [SWV_CLOCK_TIMER] = "timer", [SWV_CLOCK_WALL] = "wall"};
    for (uint32_t i = 0; lua_type(L, -1) == LUA_TSTRING && i < ARRAY_LENGTH(names); i++) {
        if (strcmp(lua_tostring(L, -1), names[i]) == 0)
            return i;
    }
    return (uint32_t)luaL_error(L, "clock must be 'cpu', 'timer' or 'wall'");
}

static int start(lua_State *L)
{
    swv_sampler_options options = {.size = sizeof options};
    for (const char *name = next_option(L, 1, true); name; name = next_option(L, 1, false)) {
        if (strcmp(name, "hz") == 0)
            options.hz = count_option(L, name, SWV_MAX_HZ);
        else if (strcmp(name, "depth") == 0)
            options.max_depth = count_option(L, name, SWV_MAX_DEPTH);
        else if (strcmp(name, "clock") == 0)
            options.clock = clock_option(L);
        else
            return luaL_error(L, "unknown option '%s': there are hz, clock and depth", name);
    }

    swv_profiler **profiler = own_profiler(L);
    if (!profiler)
        return luaL_error(L, "cannot start sampling: the state is closing");
    /* In a child of fork, *profiler is the parent's, and does not keep a new one from starting. */
    swv_profiler *started;
    swvi_module_prepare_reads();
    int error = swv_profiler_start(&options, &started);
    if (error == -EBUSY && *profiler)
        return luaL_error(L, "sampling has already been started");
    if (error == -EBUSY)
        return luaL_error(L, "the process is already being sampled, by `stackweave record`, "
                             "another Lua state or the host");
    if (error)
        return luaL_error(L, "cannot start sampling: %s", strerror(-error));
    if (*profiler)
        swv_profiler_stop(*profiler, NULL);
    *profiler = started;
    return 0;
}

/* Returns a profile from swv_profiler_take, or from swv_profiler_stop. */
static int push_profile(lua_State *L, bool stops)
{
    /* The userdata is made first, so that running out of memory loses no samples. */
    swv_profile **profile = lua_newuserdata(L, sizeof(swv_profile *));
    *profile = NULL;
    luaL_getmetatable(L, PROFILE_TYPE);
    lua_setmetatable(L, -2);

    swv_profiler **profiler = own_profiler(L);
    if (!profiler || !*profiler)
        return luaL_error(L, "sampling has not been started");
    int error = (stops ? swv_profiler_stop : swv_profiler_take)(*profiler, profile);
    if (stops)
        *profiler = NULL;
    if (error == -ECHILD)
        return luaL_error(L, "sampling was started by the parent process");
    return error ? luaL_error(L, "cannot make the profile: %s", strerror(-error)) : 1;
}

static int stop(lua_State *L)
{
    return push_profile(L, true);
}

/*
 * The collector sees a profile as a few bytes, so in a program that makes little other garbage they
 * would pile up. A block of about a profile's size, which is never touched, keeps it going.
 */
static int take(lua_State *L)
{
    lua_newuserdata(L, (size_t)256 << 10);
    lua_pop(L, 1);
    return push_profile(L, false);
}

static int label(lua_State *L)
{
    const char *key = check_text(L, 1);
    luaL_argcheck(L, key[0], 1, "the key is empty");
    int error = swvi_module_set_label(L, key, lua_isnoneornil(L, 2) ? NULL : check_text(L, 2));
    if (error == -ENAMETOOLONG)
        return luaL_error(L, "label too long: a key may have %d bytes, and a value %d",
                          SWV_MAX_LABEL_KEY, SWV_MAX_LABEL_VALUE);
    if (error == -ENOSPC)
        return luaL_error(L, "too many labels: a thread or a coroutine may have %d",
                          SWV_MAX_LABELS);
    return error ? luaL_error(L, "cannot set the label: %s", strerror(-error)) : 0;
}

static swv_profile *check_profile(lua_State *L)
{
    swv_profile **profile = luaL_checkudata(L, 1, PROFILE_TYPE);
    luaL_argcheck(L, *profile, 1, "the profile has been collected");
    return *profile;
}

static int save(lua_State *L)
{
    swv_profile *profile = check_profile(L);
    const char *path = check_text(L, 2);
    swv_save_options options = {.size = sizeof options};
    for (const char *name = next_option(L, 3, true); name; name = next_option(L, 3, false)) {
        uint32_t flag = strcmp(name, "vm_internals") == 0   ? SWV_SHOW_VM_INTERNALS
                        : strcmp(name, "scripts_only") == 0 ? SWV_SHOW_SCRIPTS_ONLY
                                                            : 0;
        if (!flag)
            return luaL_error(L, "unknown option '%s': there are vm_internals and scripts_only",
                              name);
        options.show |= lua_toboolean(L, -1) ? flag : 0;
    }
    swv_profile_error error = {.size = sizeof error};
    if (swv_profile_save(profile, path, &options, &error) != 0)
        return luaL_error(L, "%s", error.text);
    lua_pushboolean(L, true);
    return 1;
}

static int samples(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)swv_profile_sample_count(check_profile(L)));
    return 1;
}

static int free_profile(lua_State *L)
{
    swv_profile **profile = luaL_checkudata(L, 1, PROFILE_TYPE);
    swv_profile_destroy(*profile);
    *profile = NULL;
    return 0;
}

void swvi_module_add_sampling(lua_State *L)
{
    /* The module may be loaded into one state more than once. */
    if (luaL_newmetatable(L, PROFILE_TYPE)) {
        set_function(L, "__gc", free_profile);
        lua_newtable(L);
        set_function(L, "save", save);
        set_function(L, "samples", samples);
        lua_setfield(L, -2, "__index");

        *(swv_profiler **)lua_newuserdata(L, sizeof(swv_profiler *)) = NULL;
        lua_newtable(L);
        set_function(L, "__gc", discard_profiler);
        lua_setmetatable(L, -2);
        lua_setfield(L, LUA_REGISTRYINDEX, PROFILER_KEY);
    }
    lua_pop(L, 1);
    set_function(L, "start", start);
    set_function(L, "stop", stop);
    set_function(L, "take", take);
    set_function(L, "label", label);
}
