/*
 * embedder LIBRARY closes a state for each of many requests, and the last state leaks. It loads its
 * Lua late, or finds it preloaded. It prints by how many pages the requests have made it grow.
 *
 * embedder LIBRARY ARGUMENT... loads a Python late, and runs it.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *library;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `parameters` brings its own */
#define CALL(result, name, parameters) ((result(*) parameters)dlsym(library, #name))

static void run_in_new_state(const char *script)
{
    void *state = CALL(void *, luaL_newstate, (void))();
    CALL(void, luaL_openlibs, (void *))(state);
    if (CALL(int, luaL_loadstring, (void *, const char *))(state, script))
        abort();
    if (dlsym(library, "lua_callk"))
        CALL(void, lua_callk, (void *, int, int, long, void *))(state, 0, 0, 0, NULL);
    else
        CALL(void, lua_call, (void *, int, int))(state, 0, 0);
    CALL(void, lua_close, (void *))(state);
}

static long pages(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file))
        abort();
    fclose(file);
    return strtol(line, NULL, 10);
}

int main(int argc, char **argv)
{
    library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library)
        return 2;
    if (argc > 2)
        return CALL(int, Py_BytesMain, (int, char **))(argc - 1, argv + 1);
    /* The recorder calibrates a late VM meanwhile, and a tick finds it. Both go by CPU time. */
    run_in_new_state("while os.getenv 'LATE' and os.clock() < 1 do for i = 1, 1e6 do end end");
    long before = pages();
    for (int i = 0; i < 200; i++)
        run_in_new_state("function request() for i = 1, 3000 do held = {held, i} end end "
                         "request()");
    printf("%ld\n", pages() - before);
    run_in_new_state("function leak() for i = 1, 5e5 do held = {held, i} end end leak()");
    return 0;
}
