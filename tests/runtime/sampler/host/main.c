/* Usage: HOST SCENARIO. Prints the CPU time that the scenario took, in milliseconds. */
#include "tests/runtime/sampler/host/host.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/util.h"

#if !EMBEDDED
const struct scenario embedding_scenarios[] = {{0}};

void profile_begin(void)
{
}

void profile_so_far(void)
{
}

void profile_end(void)
{
}

void profile_this_thread(void)
{
}
#endif

void host_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: the host was harmed: %s (errno %d)\n", file, line, condition, errno);
    _exit(99);
}

double cpu_ms(clockid_t clock)
{
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void note_cpu(const char *name, double ms)
{
    FILE *file = fopen(name, "we");
    CHECK(file && fprintf(file, "%.0f", ms) > 0 && fclose(file) == 0);
}

REAL_FRAME void spin(unsigned turns)
{
    for (unsigned i = 0; i < turns; i++)
        __asm__ volatile("");
}

REAL_FRAME void burn(double ms)
{
    FOR_CPU_MS(ms)
    spin(100000);
}

long count_lines(const char *path, const char *part)
{
    FILE *file = fopen(path, "r");
    long count = 0;
    for (char line[512]; file && fgets(line, sizeof line, file);)
        count += strstr(line, part) != NULL;
    if (file)
        fclose(file);
    return count;
}

stack_t guarded_stack(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, page + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory + page, size, PROT_READ | PROT_WRITE) == 0);
    return (stack_t){.ss_sp = memory + page, .ss_size = size};
}

long status_kb(const char *field)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && strstr(text, field));
    close(fd);
    return strtol(strstr(text, field) + strlen(field), NULL, 10);
}

long count_perf_events(void)
{
    char parents[32];
    snprintf(parents, sizeof parents, "/proc/%d/maps", getppid());
    return count_lines("/proc/self/maps", "perf_event") + count_lines(parents, "perf_event");
}

void mask_sigurg(int how)
{
    uint64_t set = 1U << (SIGURG - 1);
    CHECK(syscall(SYS_rt_sigprocmask, how, &set, NULL, sizeof set) == 0);
}

void block_sigurg_until_pending(void)
{
    sigset_t pending;
    mask_sigurg(SIG_BLOCK);
    do {
        burn(5);
        sigpending(&pending);
    } while (!sigismember(&pending, SIGURG));
}

pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

void run_threads(int count, void *(*routine)(void *))
{
    pthread_t threads[500];
    CHECK(count <= 500);
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(routine, (void *)(intptr_t)i);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

void wait_for_success(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static const struct scenario *find_scenario(const char *name)
{
    const struct scenario *lists[] = {
        loading_scenarios, process_scenarios,      signal_scenarios,    sharing_scenarios,
        thread_scenarios,  surroundings_scenarios, embedding_scenarios, stack_scenarios,
        mask_scenarios,    version_scenarios,      agent_scenarios,     wait_scenarios};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        for (const struct scenario *scenario = lists[i]; scenario->name; scenario++)
            if (strcmp(scenario->name, name) == 0)
                return scenario;
    host_fail("there is such a scenario", __FILE__, __LINE__);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    const struct scenario *scenario = find_scenario(argv[1]);
    if (scenario->prepare)
        scenario->prepare();
    profile_begin();
    double start_ms = cpu_ms(CLOCK_PROCESS_CPUTIME_ID);
    scenario->run();
    printf("%.0f\n", cpu_ms(CLOCK_PROCESS_CPUTIME_ID) - start_ms);
    profile_end();
    return 0;
}
