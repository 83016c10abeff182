/* Makes a test program a Lua module, to test a LuaJIT that exists only inside some program. */
#include <lua.h>
#include <pthread.h>
#include <stdlib.h>

int test_main(int argc, char **argv); /* the test's main, renamed by the build */
__attribute__((visibility("default"))) int luaopen_inside(lua_State *state);

static void *run(void *unused)
{
    (void)unused;
    exit(test_main(1, (char *[]){NULL, NULL}));
}

/* The tests get a thread, so that the frames of the script are not under theirs. */
int luaopen_inside(lua_State *state)
{
    (void)state;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) == 0)
        pthread_join(thread, NULL);
    exit(1);
}
