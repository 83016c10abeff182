#include "hosts/lua/jit/recognise.h"

/* A host with hidden symbols offers only Lua 5.1's API. Of the VMs that have it, one has labels. */
static bool compiles_a_label(const struct swvi_image *image)
{
    void *(*new_state)(void) = (void *(*)(void))image->find(image, "luaL_newstate");
    int (*load)(void *, const char *) =
        (int (*)(void *, const char *))image->find(image, "luaL_loadstring");
    void (*close_state)(void *) = (void (*)(void *))image->find(image, "lua_close");
    void *state = new_state && load && close_state ? new_state() : NULL;
    if (!state)
        return false;
    bool compiles = load(state, "::label::") == 0;
    close_state(state);
    return compiles;
}

bool swvi_lj_recognises(const struct swvi_image *image)
{
    return image->find(image, "luaJIT_setmode") ||
           (image->find(image, "lua_cpcall") && compiles_a_label(image));
}
