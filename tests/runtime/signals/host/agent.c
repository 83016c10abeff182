/* Scenarios that start and stop the agent by its calls. Run them under `record`, with AGENT set. */
#include "tests/runtime/sampler/host/host.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "runtime/agent/agent.h"
#include "runtime/agent/protocol.h"

#define ROUNDS 3

static REAL_FRAME void *while_started(void *unused)
{
    burn(30);
    return unused;
}

static REAL_FRAME void *while_stopped(void *unused)
{
    burn(30);
    return unused;
}

/* Here, in a new thread, and in a child that then crashes. */
static void work_everywhere(void *(*work)(void *))
{
    work(NULL);
    run_threads(1, work);
    pid_t child = fork();
    if (child == 0) {
        work(NULL);
        abort();
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGABRT);
}

static void start_and_stop(void *agent, const char *invitation)
{
    CHECK(agent);
    __typeof__(stackweave_agent_start) *start = dlsym(agent, "stackweave_agent_start");
    __typeof__(stackweave_agent_stop) *stop = dlsym(agent, "stackweave_agent_stop");
    CHECK(start && stop);
    stop();
    CHECK(start("no invitation", NULL) == -EINVAL);
    for (int round = 1; round <= ROUNDS; round++) {
        CHECK(start(invitation, "1,0,0,crashes") == 0 && start(invitation, NULL) == -EBUSY);
        work_everywhere(while_started);
        stop();
        CHECK(count_lines("/proc/self/timers", "ID:") == 0);
        CHECK(count_lines("/proc/self/maps", "memfd:stackweave") == 0);
        CHECK(count_lines("/proc/self/maps", "perf_event") == 0);
        work_everywhere(while_stopped);
        CHECK(count_lines("crashes", "stackweave: SIGABRT") == round);
    }
    CHECK(remove("crashes") == 0);
}

static void restarts_a_preloaded_agent(void)
{
    start_and_stop(dlopen(NULL, RTLD_NOW), getenv(INVITATION_VARIABLE));
}

static void loads_the_agent(void)
{
    CHECK(count_lines("/proc/self/maps", AGENT_FILE) == 0);
    start_and_stop(dlopen(getenv("AGENT"), RTLD_NOW), getenv("INVITATION"));
}

/* Past the agent, which would put its variables back. */
static void leaves_the_agent_behind(void)
{
    char *environment[] = {NULL, NULL, "ASAN_OPTIONS=detect_leaks=0", NULL};
    CHECK(asprintf(&environment[0], "AGENT=%s", getenv("AGENT")) > 0);
    CHECK(asprintf(&environment[1], "INVITATION=%s", getenv(INVITATION_VARIABLE)) > 0);
    syscall(SYS_execve, "/proc/self/exe", (char *[]){"host", "loads-agent", NULL}, environment);
    CHECK(!"exec failed");
}

const struct scenario agent_scenarios[] = {{"restarts-agent", restarts_a_preloaded_agent, NULL},
                                           {"leaves-agent", leaves_the_agent_behind, NULL},
                                           {"loads-agent", loads_the_agent, NULL},
                                           {0}};
