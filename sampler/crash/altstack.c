/* An alternate stack for every thread: without one, a thread that overflows dies unreported. */
#include <errno.h>
#include <unistd.h>

#include "sampler/crash/crash.h"
#include "sampler/crash/summon.h"

/* The host's handlers may run here too. Only the pages that they touch cost memory. */
#define ALTSTACK_SIZE (256 * 1024)
#define GUARD_SIZE (64 * 1024)

/* glibc keeps the values of this many keys in the thread itself, and allocates for the others. */
#define KEYS_WITHOUT_MALLOC 32

struct altstack {
    char guard[GUARD_SIZE];
    union {
        char bytes[ALTSTACK_SIZE];
        struct start { /* what a new thread is to run */
            void (*function)(void);
            void *argument;
        } start;
    };
};

static pthread_key_t key;
static int key_error;

static struct altstack *map_stack(void)
{
    struct altstack *stack = swvi_crash_map(sizeof *stack);
    if (stack)
        SYSTEM(mprotect, stack->guard, sizeof stack->guard, PROT_NONE);
    return stack;
}

static void unmap_stack(struct altstack *stack)
{
    SYSTEM(munmap, stack, sizeof *stack);
}

static stack_t current_stack(void)
{
    stack_t current = {0};
    SYSTEM(sigaltstack, NULL, &current);
    return current;
}

static void at_thread_end(void *value)
{
    struct altstack *stack = value;
    if (current_stack().ss_sp != stack->bytes ||
        SYSTEM(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}) == 0)
        unmap_stack(stack);
}

static void create_key(void)
{
    key_error = pthread_key_create(&key, at_thread_end);
}

static int prepare_key(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    return -key_error;
}

static int use_stack(struct altstack *stack)
{
    if (!(current_stack().ss_flags & SS_DISABLE)) {
        unmap_stack(stack);
        return 0;
    }
    struct altstack *disabled = pthread_getspecific(key);
    if (disabled) {
        unmap_stack(stack);
        stack = disabled;
    } else if (pthread_setspecific(key, stack)) {
        unmap_stack(stack);
        return -ENOMEM;
    }
    stack_t ours = {.ss_sp = stack->bytes, .ss_size = ALTSTACK_SIZE};
    return (int)SYSTEM(sigaltstack, &ours);
}

int swvi_altstack_attach(void)
{
    int error = prepare_key();
    if (error)
        return error;
    struct altstack *stack = map_stack();
    return stack ? use_stack(stack) : -ENOMEM;
}

/* In a handler, whose return sets the alternate stack to what the context says. */
static void equip(ucontext_t *context, void *user)
{
    (void)user;
    if (context->uc_stack.ss_size || pthread_getspecific(key))
        return;
    struct altstack *stack = map_stack();
    if (!stack)
        return;
    if (key < KEYS_WITHOUT_MALLOC)
        pthread_setspecific(key, stack);
    context->uc_stack = (stack_t){.ss_sp = stack->bytes, .ss_size = ALTSTACK_SIZE};
}

static void equip_task(const struct swvi_task *task, void *user)
{
    swvi_summon(task->tid, equip, user);
}

void swvi_altstack_give_to_all(void)
{
    while (atomic_exchange(&swvi_crash.dumping, true))
        swvi_crash_nap_us(1000);
    swvi_each_task(equip_task, NULL);
    swvi_crash.dumping = false;
}

/* Servers often start workers with all signals blocked. A fault would then pass by any handler. */
static struct start prepare_thread(struct altstack *stack)
{
    struct start start = stack->start;
    use_stack(stack);
    uint64_t wanted = swvi_crash.settings->signals | SIGNAL_BIT(SIGURG);
    SYSTEM(rt_sigprocmask, SIG_UNBLOCK, &wanted, NULL, sizeof wanted);
    return start;
}

/* These end in a tail call, and so leave no frame under the host's. */
static void *begin_thread(void *stack)
{
    struct start start = prepare_thread(stack);
    return ((void *(*)(void *))start.function)(start.argument);
}

static int begin_c11_thread(void *stack)
{
    struct start start = prepare_thread(stack);
    return ((thrd_start_t)start.function)(start.argument);
}

static struct altstack *stack_for_thread(void (*function)(void), void *argument)
{
    const struct swvi_crash_settings *settings = swvi_crash.settings;
    if (!settings->signals || (settings->flags & SWV_CRASH_NO_HOOKS))
        return NULL;
    struct altstack *stack = map_stack();
    if (stack)
        stack->start = (struct start){function, argument};
    return stack;
}

int swvi_altstack_create_thread(swvi_pthread_create_fn *next, pthread_t *thread,
                                const pthread_attr_t *attributes, void *(*start)(void *),
                                void *argument)
{
    struct altstack *stack = stack_for_thread((void (*)(void))start, argument);
    if (stack && next(thread, attributes, begin_thread, stack) == 0)
        return 0;
    if (stack)
        unmap_stack(stack); /* it may be what left no room for the thread */
    return next(thread, attributes, start, argument);
}

int swvi_altstack_create_c11_thread(swvi_thrd_create_fn *next, thrd_t *thread, thrd_start_t start,
                                    void *argument)
{
    struct altstack *stack = stack_for_thread((void (*)(void))start, argument);
    if (stack && next(thread, begin_c11_thread, stack) == thrd_success)
        return thrd_success;
    if (stack)
        unmap_stack(stack);
    return next(thread, start, argument);
}
