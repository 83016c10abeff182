/*
 * Attaching Lua 5.1 to 5.5 and LuaJIT 2.1, after which captures hold their frames.
 *
 * What is attached is a VM's code, so one call covers every state, coroutine and thread that it
 * has or will have. Attaching proves the VM's layout in a private state, and touches no other.
 */
#ifndef STACKWEAVE_LUA_H
#define STACKWEAVE_LUA_H

#include <stackweave/capture.h>

SWV_BEGIN_DECLS

/* What a call found. It fills both texts, with "" if there is nothing to say. */
typedef struct swv_lua_status {
    size_t size;
    char name[128];   /* of the VMs that it proved, joined by ", ": "Lua 5.4" */
    char reason[384]; /* for the error, or for refusing one VM among several */
} swv_lua_status;

/*
 * Attaches every Lua that is loaded now: in a shared object, exported by the executable, or named
 * only in the executable's symbol table. It may be called again, and status may be NULL. It frees
 * the places, among SWV_MAX_VMS, of those that it attached before and that have been unloaded.
 * Returns how many are attached, now or earlier. If none is: -ENOENT (there is no Lua), -ENOTSUP
 * (its layout could not be proved), -ENOMEM, -EINVAL, or swv_vm_register's error.
 */
SWV_API int swv_lua_attach(swv_lua_status *status);

typedef struct swv_lua_symbol {
    const char *name;
    void (*address)(void);
} swv_lua_symbol;

/*
 * The same for one Lua whose symbols are hidden or stripped. Call it through SWV_LUA_ATTACH, which
 * compiles its list into the caller: names that are not known are ignored, and no later version
 * will need others for these versions of Lua.
 */
SWV_API int swv_lua_attach_symbols(const swv_lua_symbol *symbols, size_t count,
                                   swv_lua_status *status);

SWV_END_DECLS

/*
 * Attaches the Lua that the caller is linked with, whatever became of its symbols. Include lua.h,
 * lauxlib.h and lualib.h before using it. Its value is swv_lua_attach's.
 */
#define SWV_LUA_ATTACH(status)                                                                    \
    __extension__({                                                                               \
        const swv_lua_symbol swv_symbols_[] = {SWV_LUA_COMMON_ SWV_LUA_OF_(LUA_VERSION_NUM)};     \
        swv_lua_attach_symbols(swv_symbols_, sizeof swv_symbols_ / sizeof *swv_symbols_, status); \
    })

/* The rest serves that macro, and is chosen where it is used: the order of includes is free. */
/* clang-format off */
#define SWV_LUA_(function) {#function, (void (*)(void))(function)},
#define SWV_LUA_COMMON_                                                                            \
    SWV_LUA_(lua_newstate) SWV_LUA_(luaL_newstate) SWV_LUA_(lua_close) SWV_LUA_(lua_gc)            \
    SWV_LUA_(luaL_loadstring) SWV_LUA_(lua_load) SWV_LUA_(lua_resume) SWV_LUA_(lua_newthread)      \
    SWV_LUA_(lua_gettop) SWV_LUA_(lua_settop) SWV_LUA_(lua_pushvalue) SWV_LUA_(lua_type)           \
    SWV_LUA_(lua_pushnil) SWV_LUA_(lua_pushnumber) SWV_LUA_(lua_pushinteger)                       \
    SWV_LUA_(lua_pushstring) SWV_LUA_(lua_pushcclosure) SWV_LUA_(lua_pushlightuserdata)            \
    SWV_LUA_(lua_tolstring) SWV_LUA_(lua_topointer) SWV_LUA_(lua_touserdata)                       \
    SWV_LUA_(lua_tocfunction) SWV_LUA_(lua_toboolean) SWV_LUA_(lua_createtable)                    \
    SWV_LUA_(lua_getfield) SWV_LUA_(lua_setfield) SWV_LUA_(lua_rawgeti) SWV_LUA_(lua_next)         \
    SWV_LUA_(lua_getstack) SWV_LUA_(lua_getinfo)                                                   \
    SWV_LUA_(luaopen_base) SWV_LUA_(luaopen_string) SWV_LUA_(luaopen_table)
#define SWV_LUA_OF_(version) SWV_LUA_PASTE_(SWV_LUA_, version)
#define SWV_LUA_PASTE_(a, b) a##b##_
#define SWV_LUA_501_                                                                               \
    SWV_LUA_(lua_call) SWV_LUA_(lua_pcall) SWV_LUA_(lua_cpcall) SWV_LUA_(luaL_loadbuffer)          \
    SWV_LUA_(lua_tonumber) SWV_LUA_(lua_tointeger) SWV_LUA_(luaL_openlibs)
#define SWV_LUA_502_ SWV_LUA_(lua_callk) SWV_LUA_(lua_pcallk) SWV_LUA_(luaopen_coroutine)
#define SWV_LUA_503_ SWV_LUA_502_ SWV_LUA_(lua_rotate)
#define SWV_LUA_504_ SWV_LUA_503_ SWV_LUA_(lua_newuserdatauv)
#define SWV_LUA_505_ SWV_LUA_504_ SWV_LUA_(lua_pushexternalstring)
/* clang-format on */

#endif
