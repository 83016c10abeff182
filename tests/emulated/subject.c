/* Usage: subject work|fault|overflow|abort. Each runs under Lua's frames. */
#include <stdlib.h>
#include <string.h>

#include <stackweave/stackweave.h>

#include "tests/emulated/work.h"
#include "tests/support/test.h"

static REAL_FRAME void fault(long value)
{
    static volatile long *volatile nowhere = (long *)16;
    *nowhere = value;
}

static REAL_FRAME void overflow(long depth)
{
    volatile char room[2000];
    room[0] = 1;
    if (room[0])
        overflow(depth + 1);
}

static void give_up(long unused)
{
    (void)unused;
    abort();
}

int main(int count, char **arguments)
{
#if EMBEDDED
    if (swv_lua_attach(NULL) != 1 || swv_crash_install(NULL) != 0)
        return 1;
#endif
    static const struct {
        const char *name;
        void (*function)(long);
    } scenes[] = {{"work", heavy}, {"fault", fault}, {"overflow", overflow}, {"abort", give_up}};
    for (size_t i = 0; count == 2 && i < ARRAY_LENGTH(scenes); i++)
        if (strcmp(arguments[1], scenes[i].name) == 0)
            through_lua(scenes[i].function, 200);
    return 0;
}
