#include "tests/support/test.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void assert_contains_at(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    fprintf(stderr, "expected \"%s\" in:\n%s\n", part, text ? text : "(null)");
    _fail(file, line);
}

static char *read_all(int fd, size_t *size)
{
    off_t length = lseek(fd, 0, SEEK_END);
    assert_true(length >= 0);
    char *bytes = calloc(1, (size_t)length + 1);
    assert_int_equal(pread(fd, bytes, (size_t)length, 0), length);
    close(fd);
    if (size)
        *size = (size_t)length;
    return bytes;
}

char *read_file(const char *path, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fail_msg("cannot open %s", path);
    return read_all(fd, size);
}

void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static bool wait_at_most(pid_t child, int seconds, int *status)
{
    for (int waited = 0; waited < seconds * 500; waited++) {
        if (waitpid(child, status, WNOHANG) == child)
            return true;
        usleep(2000);
    }
    kill(-child, SIGKILL);
    waitpid(child, status, 0);
    return false;
}

/* The file appends, or else a shell's children could write at the same offset at the same time. */
static int output_file(void)
{
    int fd = memfd_create("output", MFD_CLOEXEC);
    assert_int_equal(fcntl(fd, F_SETFL, O_APPEND), 0);
    return fd;
}

struct run run_command(int seconds, const char *format, ...)
{
    char *command;
    va_list arguments;
    va_start(arguments, format);
    assert_true(vasprintf(&command, format, arguments) >= 0);
    va_end(arguments);

    int out = output_file(), err = output_file();
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setpgid(0, 0);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(out, STDOUT_FILENO);
        dup2(err, STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    int status = 0;
    bool ended = wait_at_most(child, seconds, &status);
    struct run run = {
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = read_all(out, NULL),
        .err = read_all(err, NULL),
    };
    if (!ended)
        fail_msg("no end after %d s: %s\n%s", seconds, command, run.err);
    free(command);
    return run;
}

void run_free(struct run *run)
{
    free(run->out);
    free(run->err);
}

static char scratch[] = P_tmpdir "/stackweave-test-XXXXXX";

int enter_scratch_folder(void **state)
{
    (void)state;
    memset(scratch + sizeof scratch - 7, 'X', 6);
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

int leave_scratch_folder(void **state)
{
    (void)state;
    return chdir("/") ? -1 : nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
