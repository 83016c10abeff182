/*
 * A program that crashes in the way its argument names. Built twice: with EMBEDDED it installs the
 * handler itself, and without it knows nothing of stackweave.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), _exit(99)))

static int *volatile nowhere = (int *)0x10;
static volatile int zero, sink;

static void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) <= 0)
        _exit(99);
}

static void install(void)
{
#ifdef EMBEDDED
    swv_crash_options options = {.size = sizeof options, .dump_signal = SIGUSR1};
    options.command = getenv("VICTIM_COMMAND");
    options.timeout_ms = getenv("VICTIM_IMPATIENT") ? 200 : 60000;
    options.flags = getenv("VICTIM_RAW") ? SWV_CRASH_RAW_ONLY : 0;
    CHECK(swv_crash_install(&options) == 0);
#endif
}

REAL_FRAME static void bad_store(void)
{
    *nowhere = 1; /* the faulting line */
}

REAL_FRAME static void segv(void)
{
    bad_store();
}

REAL_FRAME static void bus(void)
{
    volatile char *past_the_end = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    sink = (unsigned char)*past_the_end;
}

REAL_FRAME static void ill(void)
{
    __asm__ volatile(".long 0x0b0f"); /* ud2, and on aarch64 udf */
}

REAL_FRAME static void fpe(void)
{
    sink = sink / zero;
    raise(SIGFPE); /* not every processor traps */
}

REAL_FRAME static void aborts(void)
{
    abort();
}

REAL_FRAME static void null_call(void)
{
    static void (*volatile missing)(void);
    missing(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
}

REAL_FRAME static void recurse(void)
{
    if (!zero)
        recurse();
}

REAL_FRAME static void overflow(void)
{
    recurse();
}

REAL_FRAME static void ping(void);

REAL_FRAME static void pong(void)
{
    if (!zero)
        ping();
}

REAL_FRAME static void ping(void)
{
    pong();
}

REAL_FRAME static void wander(uint64_t seed)
{
    if (zero)
        return;
    if (next_random(&seed) & 1) {
        wander(seed);
        sink = 1;
    } else {
        wander(seed + 1);
        zero = 0;
    }
}

REAL_FRAME static void irregular(void)
{
    wander(1);
}

REAL_FRAME static void *worker(void *body)
{
    ((void (*)(void))body)();
    return NULL;
}

static pthread_t start_thread(void (*body)(void), size_t stack_size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    CHECK(pthread_create(&thread, &attributes, worker, (void *)body) == 0);
    return thread;
}

static void thread_overflow(void)
{
    pthread_join(start_thread(overflow, 1 << 20), NULL);
}

static void huge_overflow(void)
{
    pthread_join(start_thread(overflow, 96 << 20), NULL);
}

static void masked_overflow(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    thread_overflow();
}

REAL_FRAME static int c11_worker(void *unused)
{
    overflow();
    return unused != NULL;
}

static void c11_overflow(void)
{
    thrd_t thread;
    CHECK(thrd_create(&thread, c11_worker, NULL) == thrd_success);
    thrd_join(thread, NULL);
}

static pthread_barrier_t barrier;

static void wait_then_overflow(void)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    overflow();
}

static void older_thread_overflow(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(wait_then_overflow, 1 << 20);
    pthread_barrier_wait(&barrier);
    install();
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

REAL_FRAME static void meet_then_segv(void)
{
    pthread_barrier_wait(&barrier);
    segv();
}

static void together(void)
{
    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 3; i++)
        start_thread(meet_then_segv, 1 << 20);
    meet_then_segv();
}

/* Returns from main as soon as the report has begun. stderr is a file. */
static void exit_during_report(void)
{
    start_thread(segv, 1 << 20);
    while (lseek(STDERR_FILENO, 0, SEEK_END) == 0)
        sched_yield();
}

static void sleep_for_ever(void)
{
    for (;;)
        pause();
}

/* With a second thread, malloc holds its lock as it finds the damage. */
REAL_FRAME static void corrupt_heap(void)
{
    start_thread(sleep_for_ever, 1 << 20);
    char *volatile block = malloc(30000);
    for (size_t i = 0; i < 30100; i++)
        ((volatile char *)block)[i] = (char)0xff;
    block = malloc(60000); /* NOLINT(clang-analyzer-unix.Malloc) */
}

static void no_descriptors(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    while (dup(STDOUT_FILENO) >= 0)
        continue;
    segv();
}

static void database_on_stderr(void)
{
    close(STDERR_FILENO);
    CHECK(open("database", O_RDWR | O_CREAT | O_TRUNC, 0600) == STDERR_FILENO);
    raise(SIGUSR1);
    segv();
}

static void closed_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    aborts();
}

static void full_pipe(void)
{
    int ends[2];
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], "12345678", 8) > 0)
        continue;
    CHECK(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    segv();
}

static void tiny_altstack(void)
{
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 1024;
    char *memory = mmap(NULL, size + 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory + 65536, size, PROT_READ | PROT_WRITE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory + 65536, .ss_size = size}, NULL) == 0);
    overflow();
}

static void in_child(void)
{
    int status;
    if (fork() == 0)
        segv();
    CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

#define LUA(name, result, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, name))

static void late_lua(void)
{
    CHECK(dlopen("liblua5.4.so.0", RTLD_NOW | RTLD_GLOBAL));
    void *lua = LUA("luaL_newstate", void *, void)();
    LUA("luaL_openlibs", void, void *)(lua);
    LUA("luaL_loadstring", int, void *, const char *)(lua, "arg = {'poke'} dofile 'app.lua'");
    LUA("lua_callk", void, void *, int, int, intptr_t, void *)(lua, 0, 0, 0, NULL);
}

/* Handlers of the host's own. */

static char *guarded;
static sigjmp_buf recovery;

static void reraises(int number)
{
    say("host handler\n");
    signal(number, SIG_DFL);
    raise(number);
}

static void kills(int number)
{
    say("host handler\n");
    signal(number, SIG_DFL);
    kill(getpid(), number);
    sleep_for_ever();
}

static void resets(int number)
{
    say("host handler\n");
    signal(number, SIG_DFL);
}

static void returns(int number)
{
    (void)number;
    say("host handler\n");
}

static void exits(int number)
{
    returns(number);
    _exit(42);
}

static void gives_abort(int number)
{
    returns(number);
    abort();
}

static void unprotects(int number)
{
    (void)number;
    mprotect(guarded, 1, PROT_READ | PROT_WRITE);
}

/* More than an alternate stack of ours holds. */
static void needs_room(int number)
{
    volatile char room[512 * 1024];
    for (size_t i = sizeof room; i > 0; i -= 1024)
        room[i - 1] = 1;
    siglongjmp(recovery, number);
}

static void jumps(int number)
{
    siglongjmp(recovery, number);
}

static void write_barrier(void)
{
    guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 1000; i++) {
        mprotect(guarded, 1, PROT_NONE);
        ++*(volatile char *)guarded;
    }
    CHECK(*guarded == (char)1000);
}

static void probe(void)
{
    for (volatile int i = 0; i < 100; i++)
        if (!sigsetjmp(recovery, 1))
            segv();
}

static void probe_then_exit(void)
{
    probe();
    exit(0);
}

static void probe_then_abort(void)
{
    probe();
    aborts();
}

static void probe_then_overflow(void)
{
    probe();
    signal(SIGSEGV, exits);
    overflow();
}

static void raise_abort_and_go_on(void)
{
    raise(SIGABRT);
}

static void thread_segv(void)
{
    pthread_join(start_thread(segv, 1 << 20), NULL);
}

static void sees_its_own_actions(void)
{
    struct sigaction action;
    CHECK(sigaction(SIGBUS, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(signal(SIGBUS, returns) == SIG_DFL && sigaction(SIGBUS, NULL, &action) == 0);
    CHECK(action.sa_handler == returns && !(action.sa_flags & (SA_SIGINFO | SA_ONSTACK)));
    CHECK(signal(SIGBUS, SIG_IGN) == returns && raise(SIGBUS) == 0);
}

/* Dumps. */

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static sem_t ready;

REAL_FRAME static void stuck_on_lock(void)
{
    prctl(PR_SET_NAME, "locker");
    sem_post(&ready);
    pthread_mutex_lock(&held);
}

REAL_FRAME static void spinning(void)
{
    sem_post(&ready);
    while (!zero)
        continue;
}

REAL_FRAME static void deaf(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    sem_post(&ready);
    sleep_for_ever();
}

static void on_child(int number)
{
    (void)number;
    say("SIGCHLD\n");
}

REAL_FRAME static void dump(void)
{
    signal(SIGCHLD, on_child);
    sem_init(&ready, 0, 0);
    pthread_mutex_lock(&held);
    pthread_t locker = start_thread(stuck_on_lock, 1 << 20);
    start_thread(spinning, 1 << 20);
    start_thread(deaf, 1 << 20);
    for (int i = 0; i < 3; i++)
        sem_wait(&ready);
    errno = EDOM;
    raise(SIGUSR1);
    CHECK(errno == EDOM);
    pthread_mutex_unlock(&held);
    pthread_join(locker, NULL);
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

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

#ifdef EMBEDDED
REAL_FRAME static void dump_by_call(void)
{
    start_thread(sleep_for_ever, 1 << 20);
    CHECK(swv_crash_dump_threads(STDERR_FILENO) == 0);
    CHECK(swv_crash_dump_threads(1000) == -EBADF);
}

static int faulty_walk(swv_walk *walk, void *user)
{
    (void)walk, (void)user;
    return *nowhere;
}

static void faulty_vm(void)
{
    swv_vm_desc desc = {.size = sizeof desc, .name = "faulty", .walk = faulty_walk};
    CHECK(swv_vm_register(&desc, NULL) == 0);
    aborts();
}

static int check_mask(swv_walk *walk, void *user)
{
    (void)walk, (void)user;
    uint64_t mask = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    sink += (mask >> 31 & 3) == 3; /* 32 and 33, which glibc keeps for itself */
    return 0;
}

static void dump_blocks_everything(void)
{
    swv_vm_desc desc = {.size = sizeof desc, .name = "watcher", .walk = check_mask};
    CHECK(swv_vm_register(&desc, NULL) == 0);
    sem_init(&ready, 0, 0);
    start_thread(spinning, 1 << 20);
    sem_wait(&ready);
    CHECK(swv_crash_dump_threads(STDERR_FILENO) == 0 && sink == 2);
}

static void uninstalled(void)
{
    swv_crash_uninstall();
    segv();
}

static void other_dump_signal(void)
{
    CHECK(raise(SIGUSR2) == 0);
}

static void reused_descriptor(void)
{
    swv_crash_options options = {.size = sizeof options, .fd = memfd_create("log", 0)};
    CHECK(swv_crash_install(&options) == 0 && dup2(STDOUT_FILENO, options.fd) >= 0);
    segv();
}

REAL_FRAME static void in_jit_code(void)
{
    /* sub $40, %rsp; movl $1, 0x10 */
    static const uint8_t bytes[] = {0x48, 0x83, 0xec, 40, 0xc7, 0x04, 0x25, 0x10,
                                    0,    0,    0,    1,  0,    0,    0};
    static const swv_layout_row rows[] = {
        {.cfa_reg = SWV_REG_SP, .cfa_offset = 8},
        {.code_offset = 4, .cfa_reg = SWV_REG_SP, .cfa_offset = 48},
    };
    void *memory =
        mmap(NULL, sizeof bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(memory, bytes, sizeof bytes);
    CHECK(mprotect(memory, sizeof bytes, PROT_READ | PROT_EXEC) == 0);
    swv_code_desc desc = {.size = sizeof desc,
                          .start = memory,
                          .length = sizeof bytes,
                          .name = "compiled\n\302\233\377store",
                          .rows = rows,
                          .row_count = 2};
    swv_code *code;
    CHECK(swv_code_register(&desc, &code) == 0);
    ((void (*)(void))memory)();
}
#endif

#define NAMED(function)     \
    {                       \
#function, function \
    }

static const struct {
    const char *name;
    void (*run)(void);
} scenes[] = {
    NAMED(segv),
    NAMED(database_on_stderr),
    NAMED(bus),
    NAMED(ill),
    NAMED(fpe),
    NAMED(aborts),
    NAMED(null_call),
    NAMED(overflow),
    NAMED(ping),
    NAMED(irregular),
    NAMED(thread_overflow),
    NAMED(huge_overflow),
    NAMED(masked_overflow),
    NAMED(c11_overflow),
    NAMED(older_thread_overflow),
    NAMED(together),
    NAMED(exit_during_report),
    NAMED(corrupt_heap),
    NAMED(no_descriptors),
    NAMED(closed_pipe),
    NAMED(full_pipe),
    NAMED(tiny_altstack),
    NAMED(in_child),
    NAMED(write_barrier),
    NAMED(probe_then_exit),
    NAMED(probe_then_abort),
    NAMED(probe_then_overflow),
    NAMED(raise_abort_and_go_on),
    NAMED(thread_segv),
    NAMED(sees_its_own_actions),
    NAMED(dump),
    NAMED(late_lua),
    NAMED(short_threads),
#ifdef EMBEDDED
    NAMED(dump_by_call),
    NAMED(uninstalled),
    NAMED(other_dump_signal),
    NAMED(dump_blocks_everything),
    NAMED(faulty_vm),
    NAMED(reused_descriptor),
    NAMED(in_jit_code),
#endif
};

static const struct {
    const char *name;
    void (*run)(int number);
} handlers[] = {NAMED(reraises),   NAMED(kills), NAMED(resets),
                NAMED(returns),    NAMED(exits), NAMED(gives_abort),
                NAMED(unprotects), NAMED(jumps), NAMED(needs_room)};

/* `how` holds the words nodefer, resethand or abrt, if any. */
static void set_handler(const char *name, const char *how)
{
    struct sigaction action = {.sa_flags = (int)((strstr(how, "nodefer") ? SA_NODEFER : 0) |
                                                 (strstr(how, "resethand") ? SA_RESETHAND : 0))};
    for (size_t i = 0; i < ARRAY_LENGTH(handlers); i++)
        if (strcmp(name, handlers[i].name) == 0)
            action.sa_handler = handlers[i].run;
    CHECK(action.sa_handler && !sigaction(strstr(how, "abrt") ? SIGABRT : SIGSEGV, &action, NULL));
}

/* victim SCENE [HANDLER HOW]. The handler is set after ours if HOW holds "later". */
int main(int argc, char **argv)
{
    bool later = argc > 3 && strstr(argv[3], "later");
    if (argc > 3 && !later)
        set_handler(argv[2], argv[3]);
    if (strcmp(argv[1], "older_thread_overflow") != 0)
        install();
    if (later)
        set_handler(argv[2], argv[3]);
    for (size_t i = 0; i < ARRAY_LENGTH(scenes); i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run();
            say("went on\n");
            return 0;
        }
    }
    return 98;
}
