/* Stack overflows, and the alternate stacks that their reports need. */
#include <sys/mman.h>
#include <threads.h>

#include "tests/runtime/crash/victim/victim.h"

REAL_FRAME static void recurse(void)
{
    if (!zero)
        recurse();
}

REAL_FRAME void overflow(void)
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
    block_everything();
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

static void tiny_altstack(void)
{
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 1024;
    char *memory = mmap(NULL, size + 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory + 65536, size, PROT_READ | PROT_WRITE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory + 65536, .ss_size = size}, NULL) == 0);
    overflow();
}

static char host_altstack[64 * 1024];

static void lend_altstack(stack_t *old)
{
    CHECK(!sigaltstack(&(stack_t){.ss_sp = host_altstack, .ss_size = sizeof host_altstack}, old));
}

static void disabled_altstack(void)
{
    stack_t off = {.ss_flags = SS_DISABLE}, old;
    lend_altstack(NULL);
    CHECK(sigaltstack(&off, &old) == 0 && old.ss_sp == host_altstack);
    CHECK(sigaltstack(&off, NULL) == 0);
    overflow();
}

static void restored_altstack(void)
{
    stack_t old;
    lend_altstack(&old);
    CHECK(old.ss_flags == SS_DISABLE && sigaltstack(&old, NULL) == 0);
    overflow();
}

static void thread_disabled_altstack(void)
{
    pthread_join(start_thread(disabled_altstack, 1 << 20), NULL);
}

static pthread_key_t key;

/* It puts itself off for one round. */
REAL_FRAME static void destructor(void *value)
{
    if (value == &key)
        pthread_setspecific(key, &barrier);
    else
        overflow();
}

static void set_key(void)
{
    CHECK(pthread_key_create(&key, destructor) == 0 && pthread_setspecific(key, &key) == 0);
}

static void destructor_overflow(void)
{
    pthread_join(start_thread(set_key, 1 << 20), NULL);
}

static void on_usr2(int number)
{
    (void)number;
    use_much_stack();
}

static void raise_usr2(void)
{
    raise(SIGUSR2);
}

static void roomy_onstack_handler(void)
{
    struct sigaction action = {.sa_handler = on_usr2, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR2, &action, NULL) == 0);
    raise_usr2();
    pthread_join(start_thread(raise_usr2, 1 << 20), NULL);
}

SCENES(NAMED(overflow), NAMED(ping), NAMED(irregular), NAMED(thread_overflow), NAMED(huge_overflow),
       NAMED(masked_overflow), NAMED(c11_overflow), NAMED(older_thread_overflow),
       NAMED(tiny_altstack), NAMED(disabled_altstack), NAMED(restored_altstack),
       NAMED(thread_disabled_altstack), NAMED(destructor_overflow), NAMED(roomy_onstack_handler))
