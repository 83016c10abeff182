/* Handlers of the host's own, and the faults that they are for. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/runtime/crash/victim/victim.h"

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

/* More than the usual alternate stack of ours holds. */
void use_much_stack(void)
{
    volatile char room[512 * 1024];
    for (size_t i = sizeof room; i > 0; i -= 1024)
        room[i - 1] = 1;
}

static void needs_room(int number)
{
    use_much_stack();
    siglongjmp(recovery, number);
}

static void jumps(int number)
{
    siglongjmp(recovery, number);
}

/* As one does that has a child write a log. */
static void fork_helpers(void)
{
    if (fork() == 0)
        _exit(0);
    CHECK(wait(NULL) > 0);
    if (fork() == 0)
        exit(0);
    CHECK(wait(NULL) > 0);
    if (fork() == 0)
        kill(getpid(), SIGKILL);
    CHECK(wait(NULL) > 0);
}

static void forks_and_reraises(int number)
{
    fork_helpers();
    reraises(number);
}

static void forks_and_jumps(int number)
{
    fork_helpers();
    jumps(number);
}

static void probe_once(void)
{
    if (!sigsetjmp(recovery, 1))
        segv();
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
    for (int i = 0; i < 100; i++)
        probe_once();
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

static void sees_its_own_actions(void)
{
    struct sigaction action;
    CHECK(sigaction(SIGBUS, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(signal(SIGBUS, returns) == SIG_DFL && sigaction(SIGBUS, NULL, &action) == 0);
    CHECK(action.sa_handler == returns && !(action.sa_flags & (SA_SIGINFO | SA_ONSTACK)));
    CHECK(signal(SIGBUS, SIG_IGN) == returns && raise(SIGBUS) == 0);
}

static const struct {
    const char *name;
    void (*run)(int number);
} handlers[] = {NAMED(reraises),       NAMED(kills),
                NAMED(resets),         NAMED(returns),
                NAMED(exits),          NAMED(gives_abort),
                NAMED(unprotects),     NAMED(jumps),
                NAMED(needs_room),     NAMED(forks_and_reraises),
                NAMED(forks_and_jumps)};

void set_handler(const char *name, const char *how)
{
    struct sigaction action = {.sa_flags = (int)((strstr(how, "nodefer") ? SA_NODEFER : 0) |
                                                 (strstr(how, "onstack") ? SA_ONSTACK : 0) |
                                                 (strstr(how, "resethand") ? SA_RESETHAND : 0))};
    for (size_t i = 0; i < ARRAY_LENGTH(handlers); i++)
        if (strcmp(name, handlers[i].name) == 0)
            action.sa_handler = handlers[i].run;
    CHECK(action.sa_handler && !sigaction(strstr(how, "abrt") ? SIGABRT : SIGSEGV, &action, NULL));
}

SCENES(NAMED(write_barrier), NAMED(probe_then_exit), NAMED(probe_then_abort),
       NAMED(probe_then_overflow), NAMED(raise_abort_and_go_on), NAMED(sees_its_own_actions),
       NAMED(probe_once))
