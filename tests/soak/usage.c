/* What the process holds while the workers rest, and whether that grows. */
#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/sampler/ring.h"
#include "tests/soak/soak.h"

#define QUARTER (LEGS / 4)
#define LEAK_BYTES 64

enum resource {
    ALLOCATED_KIB,
    RESIDENT_KIB,
    MAPPINGS,
    DESCRIPTORS,
    TIMERS,
    RESOURCE_COUNT
};

/*
 * How far the least use in the last quarter may exceed that in the second. The quarters of the
 * shortest run lie 20,000 samples apart, in which a leak of 64 bytes a sample comes to 1,250 KiB.
 * In a long run the allocator's caches meet rarer sizes, so memory may grow by a little more.
 */
#define SAMPLES_AN_EXTRA_BYTE 8

static const struct {
    const char *name;
    long slack;
} resources[RESOURCE_COUNT] = {{"allocated KiB", 256},
                               {"resident KiB", 768},
                               {"mappings", 24},
                               {"descriptors", 4},
                               {"timers", 4}};

static long use[LEGS][RESOURCE_COUNT];
static long extra_kib;

static bool read_field(const char *line, const char *name, long *value)
{
    if (strncmp(line, name, strlen(name)) != 0)
        return false;
    *value = strtol(line + strlen(name), NULL, 10);
    return true;
}

/*
 * Pages of files are left out of resident memory, since they come and go with the page cache. So is
 * the ring, whose size is fixed, and of which a late drain touches more. No child inherits the
 * ring, which smaps shows as "dc".
 */
static void measure_mappings(long *now)
{
    FILE *file = fopen("/proc/self/smaps", "re");
    REQUIRE(file);
    char line[4096];
    long size = 0, anonymous = 0, rings = 0;
    while (fgets(line, sizeof line, file)) {
        if (read_field(line, "Size:", &size) || read_field(line, "Anonymous:", &anonymous) ||
            strncmp(line, "VmFlags:", 8) != 0)
            continue;
        bool ring = strstr(line, " dc ") && (size_t)size >= sizeof(struct swvi_ring) / 1024;
        rings += ring;
        now[RESIDENT_KIB] += ring ? 0 : anonymous;
        now[MAPPINGS]++;
    }
    fclose(file);
    REQUIRE(rings == 1);
}

static long count_timers(void)
{
    long count = 0, id;
    char line[256];
    FILE *file = fopen("/proc/self/timers", "re");
    while (file && fgets(line, sizeof line, file))
        count += read_field(line, "ID:", &id);
    if (file)
        fclose(file);
    return count;
}

static long count_descriptors(void)
{
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

void usage_measure(int leg, uint64_t samples)
{
    extra_kib = (long)(samples / SAMPLES_AN_EXTRA_BYTE / 1024);
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    use[leg][ALLOCATED_KIB] = (long)((heap.uordblks + heap.hblkhd) / 1024);
    measure_mappings(use[leg]);
    use[leg][DESCRIPTORS] = count_descriptors();
    use[leg][TIMERS] = count_timers();
    printf("leg %d of %d: %" PRIu64 " samples, %ld KiB allocated, %ld KiB resident\n", leg + 1,
           LEGS, samples, use[leg][ALLOCATED_KIB], use[leg][RESIDENT_KIB]);
    fflush(stdout);
}

static long least_use(int quarter, enum resource resource)
{
    long least = LONG_MAX;
    for (int leg = quarter * QUARTER; leg < (quarter + 1) * QUARTER; leg++)
        least = use[leg][resource] < least ? use[leg][resource] : least;
    return least;
}

void usage_conclude(void)
{
    puts("\n| Least use | Second quarter | Last quarter |\n|---|---|---|");
    for (int i = 0; i < RESOURCE_COUNT; i++)
        printf("| %s | %ld | %ld |\n", resources[i].name, least_use(1, i), least_use(3, i));
    fflush(stdout);
    /* A sanitizer holds freed memory back, and checks for leaks itself. */
    for (int i = SANITIZED ? DESCRIPTORS : 0; i < RESOURCE_COUNT; i++)
        if (least_use(3, i) >
            least_use(1, i) + resources[i].slack + (i <= RESIDENT_KIB ? extra_kib : 0))
            soak_fail("the use of %s grows", resources[i].name);
}

void leak_heap(void)
{
    static void *volatile lost;
    lost = malloc(LEAK_BYTES);
    REQUIRE(lost);
}

/* As a signal handler would leak, which cannot call malloc. */
void leak_mapped(void)
{
    enum {
        BLOCK_BYTES = 16 << 20
    };
    static char *next, *end;
    if (next == end) {
        next = mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(next != MAP_FAILED);
        end = next + BLOCK_BYTES;
    }
    memset(next, 1, LEAK_BYTES);
    next += LEAK_BYTES;
}
