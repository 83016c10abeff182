/* A consumer of the core, whose first call into it is made from a signal handler. */
#include <signal.h>
#include <stackweave/stackweave.h>
#include <stdio.h>

static swv_native_frame frames[64];
static volatile int count;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    count = swv_unwind(context, frames, 64);
}

/* Returns where it returns to, which the walk must have found. */
__attribute__((noinline)) static uintptr_t interrupted(void)
{
    raise(SIGUSR1);
    return (uintptr_t)__builtin_return_address(0);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    uintptr_t expected = interrupted();

    for (int i = 0; i < count; i++) {
        if (frames[i].pc == expected && frames[count - 1].end == SWV_END_ROOT)
            return 0;
    }
    fprintf(stderr, "%d frames do not lead through main to the root\n", count);
    return 1;
}
