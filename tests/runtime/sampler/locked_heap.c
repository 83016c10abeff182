/* A program whose allocator may not be used in the child of a fork, as if its lock were held. */
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static volatile pid_t parent;

static void take_lock(void)
{
    if (parent && getpid() != parent)
        _exit(99);
}

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size)
{
    take_lock();
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    take_lock();
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    take_lock();
    return __libc_realloc(block, size);
}

void free(void *block)
{
    if (block)
        take_lock();
    __libc_free(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility pop

int main(void)
{
    parent = getpid();
    pid_t child = fork();
    if (child == 0)
        _exit(poll(NULL, 0, 200));
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
