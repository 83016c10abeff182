/* frames_host FUNCTION PLUGIN...: a program in C, which loads no unwinder but those of its plugins.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>

#include "tests/jitreg/import/stub_frames.h"

static void count_frames(void)
{
    void *pcs[32];
    printf("backtrace: %d\n", backtrace(pcs, 32));
}

/* Loads libgcc only if the process has no such function yet. */
static int probe(void)
{
    static uint8_t section[SECTION_BYTES(1)];
    char *code = generate_stubs(section, 1);
    void (*add)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "__register_frame");
    if (!add)
        add = (void (*)(void *))dlsym(dlopen("libgcc_s.so.1", RTLD_NOW), "__register_frame");
    add(section);
    ((call_stub_fn *)code)(count_frames);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return probe();
    void *plugins[8];
    for (int i = 2; i < argc; i++)
        if (!(plugins[i] = dlopen(argv[i], RTLD_LAZY | RTLD_LOCAL)))
            return 1;
    for (int i = 2; i < argc; i++)
        ((void (*)(void))dlsym(plugins[i], argv[1]))();
    return 0;
}
