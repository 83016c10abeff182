/*
 * Holds today's core, and loads program.c as a library with the core of release 1.0. The two take
 * turns to sample. Preload the library to have the old copy come first.
 */
#include <dlfcn.h>

#include <stackweave/sampler.h>

#include "tests/support/budget.h"

static int add_weight(const swv_sample *sample, void *weight)
{
    *(uint64_t *)weight += sample->weight;
    return 0;
}

static bool samples_itself(void)
{
    swv_sampler *sampler;
    uint64_t weight = 0;
    if (swv_sampler_start(NULL, &sampler))
        return false;
    FOR_CPU_MS(60)
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
    swv_sampler_stop(sampler);
    swv_sampler_drain(sampler, add_weight, &weight);
    swv_sampler_destroy(sampler);
    return weight >= 30;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !samples_itself())
        return 1;
    void *library = dlopen(argv[1], RTLD_NOW);
    int (*old_main)(int, char **) = library ? (int (*)(int, char **))dlsym(library, "main") : NULL;
    if (!old_main || old_main(2, (char *[]){"program", "sample", NULL}))
        return 2;
    return samples_itself() ? 0 : 3;
}
