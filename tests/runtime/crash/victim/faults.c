/* Each kind of fault, and hard places to have one. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/runtime/crash/victim/victim.h"

REAL_FRAME static void bad_store(void)
{
    *nowhere = 1; /* the faulting line */
}

REAL_FRAME void segv(void)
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

/* It never returns, so it need not declare what it overwrites. */
REAL_FRAME static void numbered_registers(void)
{
#ifdef __x86_64__
    __asm__ volatile(
        ".set .Lnumber, 0x101\n"
        ".irp name, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "mov $.Lnumber, %\\name\n"
        ".set .Lnumber, .Lnumber + 1\n"
        ".endr\n"
        "ud2");
#else
    __asm__ volatile("mov x0, 0x101; mov x1, 0x102; mov x9, 0x103; mov x15, 0x104\n"
                     "mov x19, 0x105; mov x28, 0x106; udf 0");
#endif
}

REAL_FRAME static void fpe(void)
{
    sink = sink / zero;
    raise(SIGFPE); /* not every processor traps */
}

REAL_FRAME void aborts(void)
{
    abort();
}

REAL_FRAME static void null_call(void)
{
    static void (*volatile missing)(void);
    missing(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
}

static void thread_segv(void)
{
    pthread_join(start_thread(segv, 1 << 20), NULL);
}

static pthread_barrier_t barrier;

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

static void as_daemon(void)
{
    CHECK(chdir("/") == 0);
    closefrom(0);
    raise(SIGUSR1);
    CHECK(open("/dev/null", O_RDONLY) == 0); /* the dump has left nothing open */
    segv();
}

static void closed_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    aborts();
}

void full_pipe(void)
{
    int ends[2];
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], "12345678", 8) > 0)
        continue;
    CHECK(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    segv();
}

static void replaced_command(void)
{
    CHECK(rename("replacement", "prefix/bin/stackweave") == 0);
    segv();
}

SCENES(NAMED(segv), NAMED(database_on_stderr), NAMED(as_daemon), NAMED(bus), NAMED(ill), NAMED(fpe),
       NAMED(aborts), NAMED(null_call), NAMED(together), NAMED(exit_during_report),
       NAMED(corrupt_heap), NAMED(no_descriptors), NAMED(closed_pipe), NAMED(full_pipe),
       NAMED(thread_segv), NAMED(replaced_command), NAMED(numbered_registers))
