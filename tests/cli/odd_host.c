/*
 * odd_host HOW FUNCTION [profiled|guarded|described]: loads ./lib.so in some way, and calls the
 * function; then the same with ./next.so, if there is one. As odd_embedder it takes the third word,
 * and uses the profiler or crash reports, or only asks whether the function has unwind data.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifdef EMBEDS
#include <stackweave/stackweave.h>
#endif

static void *load(const char *how)
{
    if (strcmp(how, "plain") == 0)
        return dlopen("./lib.so", RTLD_NOW);
    char path[32] = "./unpacked.so";
    bool in_memory = strcmp(how, "memfd") == 0;
    int fd = in_memory ? memfd_create("plugin", 0) : open(path, O_RDWR | O_CREAT | O_EXCL, 0700);
    if (in_memory)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (sendfile(fd, open("lib.so", O_RDONLY), NULL, 1 << 24) <= 0)
        return NULL;
    void *library = dlopen(path, RTLD_NOW);
    close(fd);
    if (!in_memory)
        unlink(path);
    return library;
}

int main(int argc, char **argv)
{
#ifdef EMBEDS
    swv_profiler *profiler = NULL;
    swv_profile *profile;
    if (strcmp(argv[3], "profiled") == 0 && swv_profiler_start(NULL, &profiler) != 0)
        return 1;
#endif
    void *library = argc > 2 ? load(argv[1]) : NULL;
    if (!library)
        return 1;
#ifdef EMBEDS
    if (strcmp(argv[3], "described") == 0)
        return swv_function_range((uintptr_t)dlsym(library, argv[2]), &(uintptr_t){0},
                                  &(size_t){0}) != 0;
    swv_crash_options options = {.size = sizeof options, .command = STACKWEAVE_COMMAND};
    if (!profiler && swv_crash_install(&options) != 0)
        return 1;
#endif
    ((void (*)(void))dlsym(library, argv[2]))();
    if (rename("next.so", "lib.so") == 0) {
        dlclose(library);
        ((void (*)(void))dlsym(load(argv[1]), argv[2]))();
    }
#ifdef EMBEDS
    return swv_profiler_stop(profiler, &profile) != 0 ||
           swv_profile_save(profile, "out.folded", NULL, NULL) != 0;
#endif
}
