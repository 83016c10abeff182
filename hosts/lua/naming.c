/* The part that names frames outside the handler, which is the same for both Luas. */
#include <ctype.h>
#include <string.h>

#include "base/util.h"
#include "hosts/lua/definitions.h"
#include "hosts/table.h"

static bool is_plumbing(const char *function)
{
    static const char *const prefixes[] = {"lua_", "luaD_", "lj_"};
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (strncmp(function, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* The functions that these return take their names. */
static bool names_several(const char *name)
{
    return strcmp(name, "coroutine.wrap") == 0 || strcmp(name, "string.gmatch") == 0 ||
           strcmp(name, "ipairs") == 0;
}

/* Such as lua, lua5.4, liblua5.3-c++.so.0, libluajit-5.1.so.2 and luajit-2.1.0-beta3. */
static bool is_vm_alone(const char *file)
{
    file += strncmp(file, "lib", strlen("lib")) == 0 ? strlen("lib") : 0;
    if (strncmp(file, "lua", strlen("lua")) != 0)
        return false;
    file += strlen("lua");
    file += strncmp(file, "jit", strlen("jit")) == 0 ? strlen("jit") : 0;
    return !*file || *file == '.' || isdigit((unsigned char)file[*file == '-']);
}

const struct swvi_naming swvi_lua_naming = {.vm_prefix = "Lua",
                                            .list_functions = swvi_lua_list_functions,
                                            .is_plumbing = is_plumbing,
                                            .names_several = names_several,
                                            .is_vm_alone = is_vm_alone};
