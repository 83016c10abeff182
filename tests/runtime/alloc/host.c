/*
 * Programs whose allocations are known. Each scene prints nothing, and each function that the test
 * asks about allocates a number of bytes that the test knows too.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/runtime/alloc/host.h"

/* A pointer in the data, as many libraries keep one. */
static void (*volatile release)(void *) = free;

static void *volatile last;
static char text[1000];

static void *used(void *block)
{
    if (!block)
        abort();
    return last = block;
}

#define SITE(name, size, expression)                \
    static SITE_FRAME void name(void)               \
    {                                               \
        for (size_t i = 0; i < SHARE / (size); i++) \
            free(used(expression));                 \
    }

static inline __attribute__((always_inline)) void *through_pointer(size_t size)
{
    void *block = NULL;
    return posix_memalign(&block, 64, size) ? NULL : block;
}

SITE(by_malloc, 100, malloc(100))
SITE(by_calloc, 300, calloc(3, 100))
SITE(by_realloc, 500, realloc(used(malloc(100)), 400))
SITE(by_reallocarray, 200, reallocarray(NULL, 2, 100))
SITE(by_memalign, 256, memalign(128, 256))
SITE(by_aligned_alloc, 256, aligned_alloc(128, 256))
SITE(by_posix_memalign, 256, through_pointer(256))
SITE(by_strdup, sizeof text, strdup(text))
SITE(by_dlsym, 4000, ((void *(*)(size_t))dlsym(RTLD_DEFAULT, "malloc"))(4000))
SITE(in_large_blocks, SHARE / 8, malloc(SHARE / 8))

static SITE_FRAME void freed_through_pointer(void)
{
    for (size_t i = 0; i < SHARE / 100; i++)
        release(used(malloc(100)));
}

static SITE_FRAME void leak(size_t bytes)
{
    for (size_t i = 0; i < bytes / 64; i++)
        used(malloc(64));
}

static SITE_FRAME void family(void)
{
    memset(text, 'x', sizeof text - 1);
    void (*const sites[])(void) = {by_malloc,
                                   by_calloc,
                                   by_realloc,
                                   by_reallocarray,
                                   by_memalign,
                                   by_aligned_alloc,
                                   by_posix_memalign,
                                   by_strdup,
                                   by_dlsym,
                                   in_large_blocks,
                                   by_new,
                                   by_aligned_new,
                                   freed_through_pointer};
    leak(LEAK / 2);
    for (size_t i = 0; i < sizeof sites / sizeof *sites; i++)
        sites[i]();
    leak(LEAK / 2);
}

/* A round of these two is one interval, so a sampler with a fixed step would see only one. */
static SITE_FRAME void three_quarters(void)
{
    free(used(malloc(INTERVAL / 4 * 3)));
}

static SITE_FRAME void one_quarter(void)
{
    free(used(malloc(INTERVAL / 4)));
}

static void rhythm(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        three_quarters();
        one_quarter();
    }
}

static SITE_FRAME void *brief_thread(void *unused)
{
    (void)unused;
    return used(malloc(INTERVAL / 2));
}

static SITE_FRAME void *busy_thread(void *unused)
{
    by_malloc();
    leak(LEAK / 4);
    return unused;
}

static void threads(void)
{
    pthread_t busy[4], brief;
    for (int i = 0; i < 4; i++)
        pthread_create(&busy[i], NULL, busy_thread, NULL);
    for (int i = 0; i < BRIEF_THREADS; i++) {
        void *block;
        pthread_create(&brief, NULL, brief_thread, NULL);
        pthread_join(brief, &block);
        free(block);
    }
    for (int i = 0; i < 4; i++)
        pthread_join(busy[i], NULL);
}

static SITE_FRAME void *inherited(void)
{
    return used(malloc(LEAK));
}

/* The child frees its copy of the parent's block, leaks, and is killed. */
static SITE_FRAME void forks(void)
{
    void *block = inherited();
    if (fork() == 0) {
        free(block);
        leak(LEAK);
        raise(SIGKILL);
    }
    wait(NULL);
    if (_Fork() == 0) { /* with no fork handlers, and so with no ring */
        by_calloc();
        free(block); /* NOLINT(clang-analyzer-unix.Malloc): the first child has ended */
        _exit(0);
    }
    int status;
    if (wait(&status) < 0 || status)
        abort();
}

static SITE_FRAME void *huge(void)
{
    return last = malloc(HUGE_BYTES);
}

static SITE_FRAME void failures(void)
{
    volatile size_t too_many = (size_t)1 << 62;
    void *block = inherited(), *other;
    volatile int *error = &errno; /* clang takes it that malloc never sets this */
    *error = 0;
    if ((last = malloc(too_many)) || *error != ENOMEM || (last = calloc(too_many, 8)) ||
        (last = realloc(block, too_many)) || !posix_memalign(&other, 64, too_many) || !new_throws())
        abort();
    *error = EDOM;
    free(used(malloc(2 * INTERVAL)));
    if (*error != EDOM)
        abort();
    printf("%d\n", huge() != NULL);
}

static void small(void)
{
    leak(SMALL);
}

static SITE_FRAME void on_fiber(void)
{
    for (int i = 0; i < 16; i++) {
        free(used(malloc(LEAK)));
        last = NULL;
    }
    leak(LEAK);
    last = NULL;
}

/* The fiber's stack is enough for the allocator, once the loader has bound it. */
static void fiber(void)
{
    static ucontext_t outer, inner;
    size_t guard = (size_t)getpagesize();
    free(used(malloc(1)));
    char *memory = mmap(NULL, 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mprotect(memory + guard, guard, PROT_READ | PROT_WRITE) < 0 || getcontext(&inner) < 0)
        abort();
    inner.uc_stack = (stack_t){.ss_sp = memory + guard, .ss_size = 1536};
    inner.uc_link = &outer;
    makecontext(&inner, on_fiber, 0);
    swapcontext(&outer, &inner);
}

static void *allocate_for_ever(void *unused)
{
    for (;;)
        free(used(malloc(256)));
    return unused;
}

static void stay(int number)
{
    (void)number;
    for (;;)
        pause();
}

static void install_filter(struct sock_filter *code, size_t bytes)
{
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){bytes / sizeof *code, code});
}

static void allow_only_exit(void)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    install_filter(code, sizeof code);
}

/* Threads are stopped wherever they are, as a collector does it. The filter then ends the run. */
static void stopped(void)
{
    signal(SIGUSR1, stay);
    for (int i = 0; i < 12; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, allocate_for_ever, NULL);
        poll(NULL, 0, 10);
        pthread_kill(thread, SIGUSR1);
    }
    allow_only_exit();
    syscall(SYS_exit_group, 0);
}

/* Runs a command that may make no memory executable after mapping it. */
static void refuse_new_code(char **command)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_READ | PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(code, sizeof code);
    execv(command[0], command);
}

static void where_is_malloc(void)
{
    Dl_info info;
    if (dladdr(dlsym(RTLD_DEFAULT, "malloc"), &info))
        puts(basename(info.dli_fname));
}

/* Goes on until its input ends. */
static SITE_FRAME void serve(void)
{
    puts("ready");
    fflush(stdout);
    for (struct pollfd input = {.events = POLLIN}; poll(&input, 1, 2) <= 0;) {
        leak(INTERVAL);
        for (int i = 0; i < 8; i++)
            three_quarters();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"family", family},  {"rhythm", rhythm},         {"threads", threads},
                  {"forks", forks},    {"failures", failures},     {"serve", serve},
                  {"small", small},    {"where", where_is_malloc}, {"fiber", fiber},
                  {"stopped", stopped}};
    if (argc > 2 && strcmp(argv[1], "no-new-code") == 0)
        refuse_new_code(argv + 2);
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run();
            return 0;
        }
    }
    return 2;
}
