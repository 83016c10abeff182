/* The calls of lua.h, which attach Lua and no other VM. */
#include <errno.h>
#include <string.h>

#include <stackweave/lua.h>

#include "hosts/attach.h"
#include "hosts/table.h"

#define ABSENT "no Lua is loaded"

static bool is_lua(const struct swvi_host *host)
{
    return host == &swvi_puc_host || host == &swvi_luajit_host;
}

static int finish(struct swvi_tally *tally, const char *absent, swv_lua_status *status)
{
    int result = swvi_tally_result(tally, absent);
    if (status) {
        memcpy(status->name, tally->status.name, sizeof status->name);
        memcpy(status->reason, tally->status.reason, sizeof status->reason);
    }
    return result;
}

int swv_lua_attach(swv_lua_status *status)
{
    if (status && status->size < sizeof *status)
        return -EINVAL;
    struct swvi_tally tally = {0};
    swvi_attach_loaded(&(struct swvi_attachment){is_lua, swvi_tally_add, &tally});
    return finish(&tally, ABSENT, status);
}

struct listed {
    const swv_lua_symbol *symbols;
    size_t count;
};

static void *find_listed(const void *given, const char *name)
{
    const struct listed *listed = given;
    for (size_t i = 0; i < listed->count; i++) {
        const swv_lua_symbol *symbol = &listed->symbols[i];
        if (symbol->name && symbol->address && strcmp(symbol->name, name) == 0)
            return (void *)symbol->address;
    }
    return NULL;
}

static int match_definition(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct swvi_binary *binary = user;
    *binary = swvi_binary_of(info);
    return swvi_binary_find(binary, "lua_newstate") != NULL;
}

/* In a position-dependent executable, a shared function's address is that of a local stub. */
static bool follow_stub(struct swvi_binary *binary)
{
    const Elf64_Sym *stub = swvi_dynamic_symbol(&binary->dynamic, "lua_newstate");
    return !stub || stub->st_shndx != SHN_UNDEF || dl_iterate_phdr(match_definition, binary);
}

int swv_lua_attach_symbols(const swv_lua_symbol *symbols, size_t count, swv_lua_status *status)
{
    if (status && status->size < sizeof *status)
        return -EINVAL;
    struct listed listed = {symbols, symbols ? count : 0};
    struct swvi_tally tally = {0};
    struct swvi_binary binary;
    if (!swvi_binary_at((uintptr_t)find_listed(&listed, "lua_newstate"), &binary)) {
        finish(&tally, "the symbols do not give lua_newstate", status);
        return -EINVAL;
    }
    if (follow_stub(&binary)) {
        binary.runnable = true; /* the caller is linked with this Lua */
        binary.find_given = find_listed;
        binary.given = &listed;
        swvi_attach_binary(&binary, &(struct swvi_attachment){is_lua, swvi_tally_add, &tally});
    }
    return finish(&tally, ABSENT, status);
}
