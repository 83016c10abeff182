/* Samples each load at 10 kHz, and counts the stacks that are marked or impossible. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/hosts/lua/jit/loads.h"

static double percent(long part, const struct tally *tally)
{
    return 100.0 * (double)part / (double)tally->samples;
}

int main(int argc, char **argv)
{
    long samples = argc > 1 ? strtol(argv[1], NULL, 10) : 250000, impossible = 0;
    if (samples < LOAD_COUNT) {
        fprintf(stderr, "usage: %s [SAMPLES]\n", argv[0]);
        return 2;
    }
    loads_prepare();
    puts("| Load | Samples | Reach the root | Lua frames lost | Trimmed | No line | Impossible |\n"
         "|---|--:|--:|--:|--:|--:|--:|");
    for (int i = 0; i < LOAD_COUNT; i++) {
        struct tally tally = {.load = load_names[i]};
        loads_sample(&tally, i + 1, samples / LOAD_COUNT + 1);
        printf("| %s | %ld | %.2f%% | %.2f%% | %.2f%% | %.2f%% | %ld |\n", tally.load,
               tally.samples, percent(tally.rooted, &tally), percent(tally.lost, &tally),
               percent(tally.trimmed, &tally), percent(tally.no_line, &tally), tally.impossible);
        impossible += tally.impossible;
    }
    return impossible != 0;
}
