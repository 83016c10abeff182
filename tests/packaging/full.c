/* A consumer of the whole library: it profiles itself, and must find its own function's name. */
#include <stackweave/stackweave.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

__attribute__((noinline)) static void consumer_spin(void)
{
    clock_t end = clock() + CLOCKS_PER_SEC / 10;
    while (clock() < end) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}

static bool file_mentions(const char *path, const char *word)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    char line[4096];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strstr(line, word) != NULL;
    fclose(file);
    return found;
}

static int fail(const char *what)
{
    fprintf(stderr, "%s\n", what);
    return 1;
}

int main(void)
{
    swv_profiler *profiler;
    swv_profile *profile;
    if (swv_profiler_start(NULL, &profiler) < 0)
        return fail("cannot start the profiler");
    consumer_spin();
    if (swv_profiler_stop(profiler, &profile) < 0)
        return fail("cannot stop the profiler");

    int error = swv_profile_save(profile, "full.folded", NULL, NULL);
    swv_profile_destroy(profile);
    if (error < 0)
        return fail("cannot save the profile");
    return file_mentions("full.folded", "main;consumer_spin") ? 0 : fail("the profile lacks names");
}
