/*
 * loop COUNT SMALLEST LARGEST: a loop that only allocates. Each block takes the place of one of the
 * last 1024, and has a random size in the range. It prints the CPU time of the whole process.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/util.h"

#define HELD 1024

int main(int argc, char **argv)
{
    static void *volatile held[HELD];
    static size_t sizes[4099];
    if (argc != 4)
        return 2;
    size_t count = strtoul(argv[1], NULL, 10), smallest = strtoul(argv[2], NULL, 10);
    size_t choices = strtoul(argv[3], NULL, 10) - smallest + 1;
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
        sizes[i] = smallest + swvi_hash(1, swvi_hash(0, i)) % choices;
    for (size_t i = 0, next = 0; i < count; i++) {
        free(held[i % HELD]);
        held[i % HELD] = malloc(sizes[next]);
        next = next + 1 < ARRAY_LENGTH(sizes) ? next + 1 : 0;
    }
    printf("CPU %.4f\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
