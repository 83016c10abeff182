/* Preparing threads for a crash: the caller, those that run already, and those that start. */
#include <errno.h>

#include "base/util.h"
#include "runtime/crash/altstack.h"
#include "runtime/crash/crash.h"
#include "runtime/crash/summon.h"
#include "runtime/sampler/state.h"

/* glibc keeps the values of this many keys in the thread itself, and allocates for the others. */
#define KEYS_WITHOUT_MALLOC 32

/* Its value is the number of the next round of destructors, from 1. */
static pthread_key_t key;
static int key_error;

static int call_in_round(uintptr_t round)
{
    return -pthread_setspecific(key, (void *)round);
}

/* The host's destructors may overflow too, so the stack stays until the last round. */
static void at_thread_end(void *value)
{
    uintptr_t round = (uintptr_t)value;
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS && call_in_round(round + 1) == 0)
        swvi_altstack_enable(); /* the sampler may have just taken its own away */
    else
        swvi_altstack_release();
}

static void create_key(void)
{
    key_error = -pthread_key_create(&key, at_thread_end);
}

int swvi_crash_attach_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    if (key_error)
        return key_error;
    if ((!pthread_getspecific(key) && call_in_round(1)) || !swvi_altstack_provide()) {
        swvi_altstack_release();
        return -ENOMEM;
    }
    swvi_altstack_enable();
    return 0;
}

/* In a handler, whose return sets the alternate stack to what the context says. */
static void equip(ucontext_t *context, void *user)
{
    (void)user;
    const stack_t *stack = swvi_altstack_provide();
    if (key < KEYS_WITHOUT_MALLOC && !pthread_getspecific(key))
        call_in_round(1);
    if (stack && !context->uc_stack.ss_size)
        context->uc_stack = *stack;
}

static void equip_task(const struct swvi_task *task, void *user)
{
    swvi_summon(task->tid, equip, user);
}

void swvi_crash_attach_others(void)
{
    while (atomic_exchange(&swvi_crash.dumping, true))
        swvi_crash_nap_us(1000);
    swvi_each_task(equip_task, NULL);
    swvi_crash.dumping = false;
}

/* Not by __sigaction: under `record`, the host's action is known to the interposer alone. */
static bool host_handles_sigurg(void)
{
    struct sigaction action;
    return sigaction(SIGURG, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
           action.sa_handler != SIG_IGN && action.sa_sigaction != swvi_sample_handler &&
           action.sa_sigaction != swvi_summon_handler;
}

/* Nothing here may allocate or free: glibc would reserve an arena of 64 MB for the thread. */
static struct swvi_thread_start prepare_thread(struct swvi_altstack *stack)
{
    struct swvi_thread_start start = stack->start;
    swvi_altstack_adopt(stack);
    swvi_crash_attach_thread();
    swvi_mask_open(start.opened, host_handles_sigurg());
    return start;
}

/* These end in a tail call, and so leave no frame under the host's. */
static void *begin_thread(void *stack)
{
    struct swvi_thread_start start = prepare_thread(stack);
    return ((void *(*)(void *))start.function)(start.argument);
}

static int begin_c11_thread(void *stack)
{
    struct swvi_thread_start start = prepare_thread(stack);
    return ((thrd_start_t)start.function)(start.argument);
}

static struct swvi_altstack *stack_for_thread(void (*function)(void), void *argument)
{
    const struct swvi_crash_settings *settings = swvi_crash.settings;
    if (!settings->signals || (settings->flags & SWV_CRASH_NO_HOOKS))
        return NULL;
    struct swvi_altstack *stack = swvi_altstack_create();
    if (stack)
        stack->start = (struct swvi_thread_start){function, argument, swvi_mask_opened()};
    return stack;
}

int swvi_crash_create_thread(swvi_pthread_create_fn *next, pthread_t *thread,
                             const pthread_attr_t *attributes, void *(*start)(void *),
                             void *argument)
{
    struct swvi_altstack *stack = stack_for_thread((void (*)(void))start, argument);
    if (stack && next(thread, attributes, begin_thread, stack) == 0)
        return 0;
    if (stack)
        swvi_altstack_destroy(stack); /* it may be what left no room for the thread */
    return next(thread, attributes, start, argument);
}

int swvi_crash_create_c11_thread(swvi_thrd_create_fn *next, thrd_t *thread, thrd_start_t start,
                                 void *argument)
{
    struct swvi_altstack *stack = stack_for_thread((void (*)(void))start, argument);
    if (stack && next(thread, begin_c11_thread, stack) == thrd_success)
        return thrd_success;
    if (stack)
        swvi_altstack_destroy(stack);
    return next(thread, start, argument);
}
