/* The Lua module. Its files use only the API that Lua 5.1 to 5.5 have in common. */
#include <stackweave/lua.h>

#include "bindings/lua/fields.h"
#include "bindings/lua/labels.h"
#include "bindings/lua/sampling.h"
#include "bindings/lua/stacks.h"

__attribute__((visibility("default"))) int luaopen_stackweave(lua_State *L);

int luaopen_stackweave(lua_State *L)
{
    lua_newtable(L);
    swvi_module_add_stacks(L);
    swvi_module_add_sampling(L);

    swvi_module_prepare_reads();
    /* A VM that is refused still has native frames, so loading goes on. */
    swv_lua_status status = {.size = sizeof status};
    if (swv_lua_attach(&status) > 0) {
        set_string(L, "vm", status.name);
        swvi_module_note_vm(status.name);
    } else {
        set_string(L, "refused", status.reason);
    }

    lua_pushfstring(L, "%d.%d.%d", SWV_VERSION_MAJOR, SWV_VERSION_MINOR, SWV_VERSION_PATCH);
    lua_setfield(L, -2, "version");
    return 1;
}
