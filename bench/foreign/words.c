/* For lli: generated code calls the C library, which calls generated code that has inlined calls.
 */
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))
#define WORDS 2000

static unsigned mix(unsigned hash, int letter)
{
    for (int i = 0; i < 8; i++)
        hash = (hash ^ (unsigned)letter) * 16777619U + (hash >> 13);
    return hash;
}

static KEPT unsigned score(const char *word)
{
    unsigned hash = 0;
    for (; *word; word++)
        hash = mix(hash, *word);
    return hash;
}

static KEPT int by_score(const void *a, const void *b)
{
    unsigned left = score(a), right = score(b);
    return (left > right) - (left < right);
}

static void keep(void *word)
{
    (void)word;
}

static KEPT int count_words(long round)
{
    static char words[WORDS][16];
    void *tree = NULL;
    int count = 0;
    for (int i = 0; i < WORDS; i++) {
        snprintf(words[i], sizeof words[i], "word-%ld", (i * 37L + round) % 1500);
        count += *(char **)tsearch(words[i], &tree, by_score) == words[i];
    }
    tdestroy(tree, keep);
    return count;
}

int main(int argc, char **argv)
{
    long total = 0;
    for (long round = argc > 1 ? 20 * strtol(argv[1], NULL, 10) : 0; round > 0; round--)
        total += count_words(round);
    printf("%ld\n", total);
    return 0;
}
