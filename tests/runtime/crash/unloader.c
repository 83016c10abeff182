/*
 * unloader LIBRARY...: loads them all, starts sampling from the last, and unloads them. Then it
 * works, starts a thread, and aborts.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <stackweave/stackweave.h>

/* Code with no unwind data, about which every VM's layout callback is asked. */
void undescribed(void (*function)(void));
#ifdef __x86_64__
#define BODY "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret"
#else
#define BODY "stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret"
#endif
__asm__(".pushsection .text; .balign 4\nundescribed: " BODY "\n.popsection");

static void spin(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static void *work(void *unused)
{
    undescribed(spin);
    return unused;
}

static int start(void *library)
{
    int (*plugin_start)(void) = dlsym(library, "plugin_start");
    if (plugin_start)
        return plugin_start();
    static swv_profiler *profiler;
    __typeof__(swv_crash_install) *install = dlsym(library, "swv_crash_install");
    __typeof__(swv_profiler_start) *profile = dlsym(library, "swv_profiler_start");
    return install(NULL) || profile(NULL, &profiler);
}

int main(int argc, char **argv)
{
    void *libraries[4] = {0};
    for (int i = 1; i < argc; i++)
        if (!(libraries[i] = dlopen(argv[i], RTLD_NOW)))
            return puts(dlerror()), 1;
    if (start(libraries[argc - 1]))
        return 2;
    work(NULL);
    for (int i = 1; i < argc; i++)
        dlclose(libraries[i]);
    work(NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
        return 3;
    abort();
}
