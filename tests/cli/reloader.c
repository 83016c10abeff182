/*
 * reloader anew|over LIBRARY...: copies each library to plugin.so, as a new file or over the old
 * one, and calls its `outer` in a thread whose name is the library's.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *run(void *name)
{
    pthread_setname_np(pthread_self(), name);
    void *library = dlopen("./plugin.so", RTLD_NOW);
    void (*outer)(void) = library ? (void (*)(void))dlsym(library, "outer") : NULL;
    if (!outer)
        _exit(2);
    outer();
    dlclose(library);
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[1], "anew") == 0)
            unlink("plugin.so");
        int from = open(argv[i], O_RDONLY), to = creat("plugin.so", 0700);
        pthread_t thread;
        if (sendfile(to, from, NULL, 1 << 20) <= 0 || close(from) || close(to) ||
            pthread_create(&thread, NULL, run, argv[i]) || pthread_join(thread, NULL))
            return 2;
    }
    return 0;
}
