/* Linked statically in several ways. Exits with 0 if its walks find its own return addresses. */
#include <signal.h>

#include <stackweave/stackweave.h>

static void *expected[2];
static int failures;

static void check(const void *context)
{
    swv_native_frame frames[32];
    int count = swv_unwind(context, frames, 32), found = 0;
    for (int i = 0; i + 1 < count; i++)
        found +=
            frames[i].pc == (uintptr_t)expected[0] && frames[i + 1].pc == (uintptr_t)expected[1];
    failures += found != 1 || frames[count - 1].end != SWV_END_ROOT;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    check(context);
    check(NULL);
}

static __attribute__((noinline)) int inner(void)
{
    expected[0] = __builtin_return_address(0);
    check(NULL);
    return raise(SIGUSR1) + 1;
}

static __attribute__((noinline)) int outer(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    expected[1] = __builtin_return_address(0);
    return inner() + 1;
}

/* Nothing needs a warm-up: this runs before the library's own constructor. */
static void before_constructors(void)
{
    failures += outer() != 2;
}

__attribute__((section(".preinit_array"), used)) static void (*early)(void) = before_constructors;

int main(void)
{
    failures += outer() != 2;
    return failures;
}
