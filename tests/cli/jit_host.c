/*
 * jit_host STEP...: a JIT that never calls stackweave. Its code lies in slots of 0x100 bytes from
 * 0x20000000 on, each a loop that spins. The steps are:
 *
 *   map SLOT NAME, dump SLOT NAME   describe the slot in the perf map, or in the jitdump
 *   move SLOT SLOT                  say in the jitdump that code has moved
 *   run SLOT THREAD                 spin in the slot, in a new thread of that name
 *   renew SLOT THREAD               the same, but the thread then dumps the slot as `renewed`
 *   crash SLOT                      die in a function that the slot's code calls
 *   hold                            write nothing more to the files until the end
 *   truncate                        begin the perf map anew
 *   confine                         install a seccomp filter that allows every call
 *   fork N                          have a child do the next N words, after we have done the rest
 *   sh COMMAND                      run a shell command, with $MAP set
 *   exec PROGRAM...                 become that
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jitreg/jitdump.h"
#include "tests/jitreg/generated.h"
#include "tests/support/budget.h"

#define BASE 0x20000000
#define SLOT_SIZE 0x100
#define CALL_OFFSET 0x80

static FILE *map, *dump;
static bool holds;

static uintptr_t slot(const char *number)
{
    return BASE + SLOT_SIZE * strtoul(number, NULL, 10);
}

static void need(bool works)
{
    if (!works) {
        perror("jit_host");
        _exit(2);
    }
}

static const char *map_path(void)
{
    static char path[40];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    return path;
}

static void write_to_map(uintptr_t start, const char *name)
{
    need(map || (map = fopen(map_path(), "ae")));
    fprintf(map, "%" PRIxPTR " %x %s\n", start, SLOT_SIZE, name);
}

static struct dump_record begin_record(uint32_t type, size_t size)
{
    if (!dump) {
        char path[40];
        snprintf(path, sizeof path, "dumps/" JITDUMP_NAME, (uint32_t)getpid());
        need((dump = fopen(access("dumps", F_OK) == 0 ? path : basename(path), "w+e")));
        need(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
        struct dump_header header = {JITDUMP_MAGIC, 1, sizeof header, .pid = (uint32_t)getpid()};
        fwrite(&header, sizeof header, 1, dump);
    }
    return (struct dump_record){type, (uint32_t)size, swvi_clock_ns(CLOCK_MONOTONIC)};
}

static void write_to_dump(uintptr_t start, const char *name)
{
    struct dump_line line = {start, 42, 0};
    struct dump_lines lines = {begin_record(DUMP_LINES, sizeof lines + sizeof line + 6), start, 1};
    fwrite(&lines, sizeof lines, 1, dump);
    fwrite(&line, sizeof line, 1, dump);
    fwrite("a.toy", 6, 1, dump);
    struct dump_code code = {begin_record(DUMP_CODE, sizeof code + strlen(name) + 1 + SLOT_SIZE),
                             .pid = (uint32_t)getpid(), .address = start, .length = SLOT_SIZE};
    fwrite(&code, sizeof code, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite((void *)start, SLOT_SIZE, 1, dump);
}

static void write_move(uintptr_t from, uintptr_t to)
{
    struct dump_move move = {begin_record(DUMP_MOVE, sizeof move), .pid = (uint32_t)getpid(),
                             .old_address = from, .address = to, .length = SLOT_SIZE};
    fwrite(&move, sizeof move, 1, dump);
}

static void *spin(void *argument)
{
    char **words = argument;
    prctl(PR_SET_NAME, words[1]);
    FOR_CPU_MS(40)
    ((void (*)(long))slot(words[0]))(1000000);
    return NULL;
}

static void *spin_and_renew(void *argument)
{
    char **words = argument;
    spin(words);
    write_to_dump(slot(words[0]), "renewed");
    return NULL;
}

static void run(void *(*work)(void *), char **words)
{
    pthread_t thread;
    need(pthread_create(&thread, NULL, work, words) == 0 && pthread_join(thread, NULL) == 0);
}

static void confine(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    need(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
}

static void do_steps(char **words, char **end);

static void fork_for(char **words, char **childs_end, char **end)
{
    int gate[2], status;
    need(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        map = dump = NULL;
        close(gate[1]);
        need(read(gate[0], &status, 1) == 0);
        printf("%d\n", getpid());
        do_steps(words, childs_end);
        exit(0);
    }
    do_steps(childs_end, end);
    need(child > 0 && close(gate[1]) == 0 && waitpid(child, &status, 0) == child);
}

static void do_steps(char **words, char **end)
{
    for (int used; words < end; words += used) {
        if (!holds)
            fflush(NULL);
        const char *step = words[0];
        used = 3;
        if (strcmp(step, "map") == 0) {
            write_to_map(slot(words[1]), words[2]);
        } else if (strcmp(step, "dump") == 0) {
            write_to_dump(slot(words[1]), words[2]);
        } else if (strcmp(step, "move") == 0) {
            write_move(slot(words[1]), slot(words[2]));
        } else if (strcmp(step, "run") == 0) {
            run(spin, words + 1);
        } else if (strcmp(step, "renew") == 0) {
            run(spin_and_renew, words + 1);
        } else if (strcmp(step, "crash") == 0) {
            ((call_stub_fn *)(slot(words[1]) + CALL_OFFSET))(abort);
        } else if (strcmp(step, "hold") == 0) {
            holds = true;
            used = 1;
        } else if (strcmp(step, "truncate") == 0) {
            need((map = fopen(map_path(), "we")));
            used = 1;
        } else if (strcmp(step, "confine") == 0) {
            confine();
            used = 1;
        } else if (strcmp(step, "sh") == 0) {
            need(setenv("MAP", map_path(), 1) == 0 && system(words[1]) == 0);
            used = 2;
        } else if (strcmp(step, "fork") == 0) {
            fork_for(words + 2, words + 2 + strtoul(words[1], NULL, 10), end);
            break;
        } else {
            need(strcmp(step, "exec") == 0 && execvp(words[1], words + 1) == 0);
        }
    }
    fflush(NULL);
}

int main(int argc, char **argv)
{
    char *code = mmap((void *)BASE, 16 * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    need(code == (char *)BASE);
    for (char *at = code; at < code + 16 * SLOT_SIZE; at += SLOT_SIZE) {
        memcpy(at, spin_stub, sizeof spin_stub);
        memcpy(at + CALL_OFFSET, call_stub, sizeof call_stub);
    }
    __builtin___clear_cache(code, code + 16 * SLOT_SIZE);
    printf("%d\n", getpid()); /* by which the test removes the map */
    fflush(stdout);
    do_steps(argv + 1, argv + argc);
    return 0;
}
