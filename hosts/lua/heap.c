#include "hosts/lua/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stackweave/vm.h>

/* start_brk in /proc/self/stat, counting from the field after the command's name. */
#define START_FIELD 45

extern void *__curbrk;

struct heap_source swvi_puc_heap_source;

static uintptr_t read_start(void)
{
    char line[1024];
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return 0;
    const char *at = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    for (int field = 0; at && field < START_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoul(at, NULL, 10) : 0;
}

void swvi_puc_find_heap(void)
{
    uintptr_t start = read_start(), end = (uintptr_t)__curbrk;
    uintptr_t page = start & -(uintptr_t)getpagesize(), mover;
    size_t length;
    /* An emulator's /proc may speak of its own heap. msync fails if the range has a hole. */
    if (!start || end < start || msync((void *)page, end - page, MS_ASYNC) < 0 ||
        swv_function_range((uintptr_t)brk, &mover, &length) < 0)
        return;
    swvi_puc_heap_source.mover = mover;
    swvi_puc_heap_source.end = &__curbrk;
    swvi_puc_heap_source.start = start;
}
