/*
 * Resolves 100,000 distinct addresses in each of some libraries, against llvm-symbolizer and
 * addr2line. Each tool is a fresh process that reads the addresses and prints every frame.
 *
 * Usage: bench_symbols [LIBRARY...]
 */
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"
#include "bench/timing.h"
#include "tests/symbols/offline.h"

enum {
    ADDRESSES = 100000,
    CPU_LIMIT_SECONDS = 5,
    ROUNDS = 3
};

struct cost {
    double seconds; /* of CPU time; 0 if the tool failed */
    long megabytes;
    bool stopped; /* at the limit */
};

static int symbolize(const char *path)
{
    struct offline offline;
    if (!offline_open(&offline, path, NULL))
        return 1;
    char line[64];
    while (fgets(line, sizeof line, stdin) &&
           offline_resolve(&offline, strtoull(line, NULL, 16)) == 0) {
        for (size_t i = 0; i < offline.stack.count; i++) {
            const swv_source_frame *frame = &offline.stack.frames[i];
            printf("%s\n%s:%d\n", frame->name, frame->source ? frame->source : "??", frame->line);
        }
        putchar('\n');
    }
    offline_close(&offline);
    return !feof(stdin);
}

static struct cost run(FILE *input, const char *const *command)
{
    lseek(fileno(input), 0, SEEK_SET);
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_LIMIT_SECONDS, CPU_LIMIT_SECONDS});
        unsetenv("DEBUGINFOD_URLS");
        if (dup2(fileno(input), 0) == 0 && freopen("/dev/null", "w", stdout))
            execvp(command[0], (char *const *)command);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) != child)
        return (struct cost){0};
    double seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                     (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    bool stopped = seconds > CPU_LIMIT_SECONDS - 0.2;
    return (struct cost){status == 0 || stopped ? seconds : 0, usage.ru_maxrss / 1024, stopped};
}

static struct cost best_run(FILE *input, const char *const *command)
{
    struct cost best = run(input, command);
    for (int round = 1; round < ROUNDS && best.seconds < 2; round++) {
        struct cost cost = run(input, command);
        best = cost.seconds < best.seconds ? cost : best;
    }
    return best;
}

static void print_cost(struct cost cost)
{
    if (cost.seconds > 0)
        printf(" %s%.2f s, %ld MB |", cost.stopped ? "over " : "", cost.seconds, cost.megabytes);
    else
        printf(" did not run |");
}

/* Nanoseconds an address, when each has been resolved before. */
static double time_again(struct offline *offline, const uint64_t *addresses)
{
    double start = 0;
    for (int pass = 0; pass < 2; pass++) {
        start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        for (size_t i = 0; i < ADDRESSES; i++)
            offline_resolve(offline, addresses[i]);
    }
    return (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start) / ADDRESSES;
}

static void compare(const char *path, FILE *input)
{
    struct cost ours = best_run(input, (const char *[]){"/proc/self/exe", "--stdin", path, NULL});
    struct cost llvm = best_run(input, (const char *[]){"llvm-symbolizer", "--obj", path, NULL});
    struct cost gnu = best_run(input, (const char *[]){"addr2line", "-fiC", "-e", path, NULL});
    print_cost(ours);
    print_cost(llvm);
    print_cost(gnu);
    bool llvm_wins = llvm.seconds > 0 && (gnu.seconds <= 0 || llvm.seconds < gnu.seconds);
    double peer = llvm_wins ? llvm.seconds : gnu.seconds;
    if (peer > 0 && ours.seconds > 0)
        printf(" %.2f |", ours.seconds / peer);
    else
        printf(" |");
}

static bool measure(const char *path)
{
    struct offline offline;
    if (!path || !offline_open(&offline, path, NULL))
        return false;
    uint64_t *addresses = offline_pick(&offline, ADDRESSES);
    FILE *input = addresses ? tmpfile() : NULL;
    if (input) {
        for (size_t i = 0; i < ADDRESSES; i++)
            fprintf(input, "0x%" PRIx64 "\n", addresses[i]);
        fflush(input);
        printf("| %s |", basename(path));
        compare(path, input);
        printf(" %.0f ns |", time_again(&offline, addresses));
        struct swvi_file_report report;
        swvi_file_inspect(offline.resolver, path, &report);
        puts(report.debug_info ? "" : " (it has no debug information)");
    }
    free(addresses);
    offline_close(&offline);
    return input && fclose(input) == 0;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--stdin") == 0)
        return symbolize(argv[2]);
    static const char *const defaults[] = {"libc.so.6", "libstdc++.so.6"};
    puts("| Library | stackweave | llvm-symbolizer | addr2line -fiC | Ratio to the faster | "
         "Address seen before |\n|---|---|---|---|---|---|");
    int failures = 0;
    for (int i = 0; i < (argc > 1 ? argc - 1 : (int)ARRAY_LENGTH(defaults)); i++) {
        char *path = argc > 1 ? realpath(argv[i + 1], NULL) : system_library(defaults[i]);
        if (!measure(path)) {
            fprintf(stderr, "%s: not an ELF file with a build ID and 200 kB of code\n",
                    argc > 1 ? argv[i + 1] : defaults[i]);
            failures++;
        }
        free(path);
    }
    return failures != 0;
}
