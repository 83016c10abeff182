/* What only a host that links the library can do. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/runtime/crash/victim/victim.h"

REAL_FRAME static void dump_by_call(void)
{
    start_thread(sleep_for_ever, 1 << 20);
    CHECK(swv_crash_dump_threads(STDERR_FILENO) == 0);
    CHECK(swv_crash_dump_threads(1000) == -EBADF);
}

static int faulty_walk(swv_walk *walk, void *user)
{
    (void)walk, (void)user;
    return *nowhere;
}

static void faulty_vm(void)
{
    swv_vm_desc desc = {.size = sizeof desc, .name = "faulty", .walk = faulty_walk};
    CHECK(swv_vm_register(&desc, NULL) == 0);
    aborts();
}

static int check_mask(swv_walk *walk, void *user)
{
    (void)walk, (void)user;
    uint64_t mask = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    sink += (mask >> 31 & 3) == 3; /* 32 and 33, which glibc keeps for itself */
    return 0;
}

static void dump_blocks_everything(void)
{
    swv_vm_desc desc = {.size = sizeof desc, .name = "watcher", .walk = check_mask};
    CHECK(swv_vm_register(&desc, NULL) == 0);
    start_thread(spinning, 1 << 20);
    sem_wait(&ready);
    CHECK(swv_crash_dump_threads(STDERR_FILENO) == 0 && sink == 2);
}

static void uninstalled(void)
{
    swv_crash_uninstall();
    segv();
}

static void other_dump_signal(void)
{
    CHECK(raise(SIGUSR2) == 0);
}

static void reused_descriptor(void)
{
    swv_crash_options options = {.size = sizeof options, .fd = memfd_create("log", 0)};
    CHECK(swv_crash_install(&options) == 0 && dup2(STDOUT_FILENO, options.fd) >= 0);
    segv();
}

static void *as_code(const uint8_t *bytes, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(memory, bytes, size);
    CHECK(mprotect(memory, size, PROT_READ | PROT_EXEC) == 0);
    return memory;
}

REAL_FRAME static void in_jit_code(void)
{
    /* sub $40, %rsp; movl $1, 0x10 */
    static const uint8_t bytes[] = {0x48, 0x83, 0xec, 40, 0xc7, 0x04, 0x25, 0x10,
                                    0,    0,    0,    1,  0,    0,    0};
    static const swv_layout_row rows[] = {
        {.cfa_reg = SWV_REG_SP, .cfa_offset = 8},
        {.code_offset = 4, .cfa_reg = SWV_REG_SP, .cfa_offset = 48},
    };
    void *memory = as_code(bytes, sizeof bytes);
    swv_code_desc desc = {.size = sizeof desc,
                          .start = memory,
                          .length = sizeof bytes,
                          .name = "compiled\n\302\233\377store",
                          .rows = rows,
                          .row_count = 2};
    swv_code *code;
    CHECK(swv_code_register(&desc, &code) == 0);
    ((void (*)(void))memory)();
}

/* A function with a frame pointer calls one with no frame, and neither has unwind data. */
REAL_FRAME static void in_undescribed_code(void)
{
    /* push %rbp; mov %rsp, %rbp; call 1f; pop %rbp; ret; 1: movl $1, 0x10; ret */
    static const uint8_t bytes[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, 2, 0, 0, 0, 0x5d, 0xc3, 0xc7,
                                    0x04, 0x25, 0x10, 0,    0,    0, 1, 0, 0, 0,    0xc3};
    ((void (*)(void))as_code(bytes, sizeof bytes))();
}

static int emit_longest_frame(swv_walk *walk, void *escapes)
{
    swv_vm_frame frame = {.size = sizeof frame,
                          .name = escapes,
                          .source = escapes,
                          .line = 7,
                          .flags = SWV_FRAME_APPROXIMATE | SWV_FRAME_TAIL_CALLED};
    return swv_walk_emit(walk, SWV_WALK_UNPLACED, &frame);
}

static void longest_frame(void)
{
    static char escapes[SWV_MAX_SOURCE + 1];
    memset(escapes, '\x1b', SWV_MAX_SOURCE);
    swv_vm_desc desc = {.size = sizeof desc, .walk = emit_longest_frame, .user = escapes};
    CHECK(swv_vm_register(&desc, NULL) == 0);
    CHECK(pthread_setname_np(pthread_self(), "a\nb") == 0);
    aborts();
}

SCENES(NAMED(in_undescribed_code), NAMED(longest_frame), NAMED(dump_by_call), NAMED(uninstalled),
       NAMED(other_dump_signal), NAMED(dump_blocks_everything), NAMED(faulty_vm),
       NAMED(reused_descriptor), NAMED(in_jit_code))
