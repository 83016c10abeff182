/* What threads cost the host. */
#include <sys/mman.h>

#include "tests/runtime/crash/victim/victim.h"

static int count_mappings(void)
{
    int lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

static void leave_thread(void)
{
    pthread_exit(NULL);
}

static void nothing(void)
{
}

static void short_threads(void)
{
    pthread_join(start_thread(leave_thread, 1 << 20), NULL);
    int before = count_mappings();
    for (int i = 0; i < 500; i++)
        pthread_join(start_thread(i % 2 ? leave_thread : nothing, 1 << 20), NULL);
    CHECK(count_mappings() < before + 20);
}

static long status_kb(const char *field)
{
    char text[8192] = "";
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status && fread(text, 1, sizeof text - 1, status) && fclose(status) == 0);
    return strtol(strstr(text, field) + strlen(field), NULL, 10);
}

#define THREADS 8
#define STACK_KB 128L

static long growth_kb_a_thread(const char *field)
{
    long before = status_kb(field);
    for (int i = 0; i < THREADS; i++) {
        start_thread(idle, STACK_KB * 1024);
        sem_wait(&ready);
    }
    return (status_kb(field) - before) / THREADS;
}

static void threads_get_no_arena(void)
{
    CHECK(growth_kb_a_thread("VmSize:") < 1024);
}

static void threads_under_mlockall(void)
{
    CHECK(mlockall(MCL_FUTURE) == 0);
    CHECK(growth_kb_a_thread("VmLck:") < STACK_KB + 100);
    CHECK(growth_kb_a_thread("RssAnon:") < STACK_KB + 100);
}

SCENES(NAMED(short_threads), NAMED(threads_get_no_arena), NAMED(threads_under_mlockall))
