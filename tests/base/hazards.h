/* What the programs that test checked reads share: pages that fault, and seccomp filters. */
#ifndef SWV_TESTS_BASE_HAZARDS_H
#define SWV_TESTS_BASE_HAZARDS_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Not cmocka's assertions: those would go on with the next test inside a child process. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

static inline _Noreturn void check_failed(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: %s\n", file, line, condition);
    _exit(1);
}

/* The first byte of a page that cannot be read. The page before it holds bytes that count up. */
static inline uint8_t *make_hole(void)
{
    size_t page = (size_t)getpagesize();
    uint8_t *pages =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    for (size_t i = 0; i < page; i++)
        pages[i] = (uint8_t)i;
    return pages + page;
}

/* A page that lies beyond the end of its file, and so raises SIGBUS. */
static inline uint8_t *make_bus_error(void)
{
    int file = memfd_create("empty", MFD_CLOEXEC);
    uint8_t *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0);
    CHECK(page != MAP_FAILED && close(file) == 0);
    return page;
}

static inline void install_filter(struct sock_filter *code, unsigned short length)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, code}) == 0);
}

/* Answers one system call with a SECCOMP_RET_* action, and allows all others. */
static inline void filter_call(uint32_t number, uint32_t action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1), BPF_STMT(BPF_RET, action),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    install_filter(code, sizeof code / sizeof *code);
}

#endif
