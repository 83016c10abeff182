/*
 * churn SECONDS [FOLDER]: a server in which nothing lasts. Each request has a new thread, a new
 * label and newly generated code with a new name and address; every few start a process too. It
 * keeps a third of a core busy. With a folder it profiles itself, and saves a profile each second.
 */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/profiler.h>

#include "base/clock.h"
#include "tests/jitreg/generated.h"

#define WORK_NS (6 * NS_PER_MS)
#define FUNCTIONS_A_REQUEST 20
#define REQUESTS_A_PROCESS 10
#define CODE_BYTES (4U << 20)
#define SLOT_BYTES 64

static char *code;
static uint64_t functions;

static void need(bool works, const char *what)
{
    if (!works) {
        fprintf(stderr, "churn: cannot %s\n", what);
        _exit(1);
    }
}

static void work(void)
{
    uint64_t end_ns = swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID) + WORK_NS / FUNCTIONS_A_REQUEST;
    while (swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void run_new_function(void)
{
    char name[96], *start = code + functions * SLOT_BYTES % CODE_BYTES;
    snprintf(name, sizeof name, "a_handler_that_was_compiled_for_one_request_only_%llu",
             (unsigned long long)functions++);
    swv_code_desc desc = describe_call_stub(start, name);
    swv_code *handle;
    need(swv_code_register(&desc, &handle) == 0, "register code");
    ((call_stub_fn *)start)(work);
    swv_code_unregister(handle);
}

static void *handle_request(void *unused)
{
    char label[32];
    snprintf(label, sizeof label, "%llu", (unsigned long long)functions);
    swv_label_set("request", label);
    for (int i = 0; i < FUNCTIONS_A_REQUEST; i++)
        run_new_function();
    return unused;
}

static void run_process(void)
{
    pid_t child;
    char *arguments[] = {"churn", "0", NULL};
    need(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0 &&
             waitpid(child, NULL, 0) == child,
         "run a process");
}

static void save_window(swv_profiler *profiler, const char *folder, uint64_t number)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/app-%d.pb.gz", folder, (int)(number % 10));
    swv_profile *profile;
    need(swv_profiler_take(profiler, &profile) == 0 &&
             swv_profile_save(profile, path, NULL, NULL) == 0,
         "save a profile");
    swv_profile_destroy(profile);
}

static void fill_with_code(void)
{
    code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    need(code != MAP_FAILED, "map memory");
    for (size_t at = 0; at < CODE_BYTES; at += SLOT_BYTES)
        memcpy(code + at, call_stub, sizeof call_stub);
    __builtin___clear_cache(code, code + CODE_BYTES);
}

int main(int argc, char **argv)
{
    need(argc > 1, "run without a number of seconds");
    uint64_t seconds = strtoull(argv[1], NULL, 10), start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    for (int i = 0; !seconds && i < FUNCTIONS_A_REQUEST; i++)
        work();
    if (!seconds)
        return 0;
    fill_with_code();
    swv_profiler *profiler = NULL;
    swv_sampler_options options = {.size = sizeof options, .hz = SWV_MAX_HZ};
    need(argc == 2 || swv_profiler_start(&options, &profiler) == 0, "start the profiler");
    printf("%d\n", getpid());
    fflush(stdout);
    for (uint64_t request = 1, windows = 0; windows < seconds; request++) {
        pthread_t thread;
        need(pthread_create(&thread, NULL, handle_request, NULL) == 0, "start a thread");
        pthread_join(thread, NULL);
        if (request % REQUESTS_A_PROCESS == 0)
            run_process();
        nanosleep(&(struct timespec){.tv_nsec = 2 * WORK_NS}, NULL);
        uint64_t passed = (swvi_clock_ns(CLOCK_MONOTONIC) - start_ns) / NS_PER_SECOND;
        if (profiler && passed > windows)
            save_window(profiler, argv[2], passed);
        windows = passed;
    }
    return 0;
}
