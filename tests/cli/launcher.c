/*
 * launcher [STEP]... WAY PROGRAM: takes the steps, runs the program in one of the ways that the C
 * library has, and exits as the program did.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(word) (strcmp(name, word) == 0)

static void *read_environment(void *unused)
{
    while (!getenv("NEVER_SET"))
        usleep(100);
    return unused;
}

/* From now on, to open a file or a socket is fatal. */
static bool enter_sandbox(bool by_prctl)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           (by_prctl ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
                     : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)) == 0;
}

static bool take_step(const char *name)
{
    pthread_t thread;
    if (IS("clear"))
        return clearenv() == 0;
    if (IS("thread"))
        return pthread_create(&thread, NULL, read_environment, NULL) == 0;
    if (IS("nobody"))
        return setgid(65534) == 0 && setuid(65534) == 0;
    if (IS("effective"))
        return seteuid(65534) == 0;
    if (IS("chroot"))
        return chroot("root") == 0 && chdir("/") == 0;
    return (IS("prctl") || IS("seccomp")) && enter_sandbox(IS("prctl"));
}

static void replace_by(const char *name, char *program)
{
    char *words[] = {program, NULL};
    if (IS("execv"))
        execv(program, words);
    else if (IS("execle"))
        execle(program, program, NULL, environ);
    else if (IS("execvp"))
        execvp(basename(program), words);
    else if (IS("execveat"))
        execveat(open(".", O_PATH), program, words, environ, 0);
    else if (IS("fexecve"))
        fexecve(open(program, O_PATH), words, environ);
    else if (IS("raw"))
        syscall(SYS_execve, program, words, environ);
    _exit(125);
}

static int spawn(const char *name, char *program)
{
    char *words[] = {program, NULL};
    pid_t child;
    int error = 0, status = -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (IS("spawn-elsewhere")) {
        posix_spawn_file_actions_addfchdir_np(&actions, open(".", O_PATH | O_CLOEXEC));
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDOUT_FILENO);
        posix_spawn_file_actions_addchdir_np(&actions, ".");
        error = chdir("/");
    }
    if (!error)
        error = IS("spawnp") ? posix_spawnp(&child, basename(program), NULL, NULL, words, environ)
                             : posix_spawn(&child, program, &actions, NULL, words, environ);
    if (!error)
        waitpid(child, &status, 0);
    return status;
}

static __attribute__((noinline)) int run_by_vfork(char *program)
{
    /* NOLINTBEGIN(clang-analyzer-*): hosts do this, so the agent must bear it */
    if (vfork() == 0)
        replace_by("execv", program);
    /* NOLINTEND(clang-analyzer-*) */
    int status = -1;
    wait(&status);
    return status;
}

static int read_from(const char *program)
{
    FILE *stream = popen(program, "r"); /* NOLINT(cert-env33-c) */
    for (int byte; stream && (byte = getc(stream)) != EOF;)
        putchar(byte);
    return stream ? pclose(stream) : -1;
}

static bool is_as_at_start(char **environment)
{
    struct sigaction action;
    sigset_t mask;
    sigaction(SIGINT, NULL, &action);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return environ == environment && action.sa_handler == SIG_DFL && !sigismember(&mask, SIGCHLD);
}

int main(int argc, char **argv)
{
    signal(SIGINT, SIG_DFL);
    for (int i = 1; i < argc - 2; i++)
        if (!take_step(argv[i]))
            return 124;
    char *name = argv[argc - 2], *program = argv[argc - 1], **environment = environ;
    if (strstr(name, "exec") || IS("raw"))
        replace_by(name, program);
    int status = IS("system")  ? system(program) /* NOLINT(cert-env33-c) */
                 : IS("popen") ? read_from(program)
                 : IS("vfork") ? run_by_vfork(program)
                               : spawn(name, program);
    if (!is_as_at_start(environment))
        return 123;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
