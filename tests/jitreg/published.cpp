/* published TOOL on|off: a JIT's host, for the tests to put under each tool. */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <string>

#ifdef WITH_LIBUNWIND
#include <libunwind.h>
#endif

#include "tests/jitreg/generated.h"

#ifdef OWN_DESCRIPTOR
/* As in a host that has another JIT. Its entry is never announced, and must stay in the list. */
struct entry {
    entry *next, *previous;
    const void *image;
    uint64_t size;
} own_entry;

extern "C" {
struct descriptor {
    uint32_t version, action;
    entry *changed, *first;
} __jit_debug_descriptor = {1, 0, nullptr, nullptr};

__attribute__((noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}
}
#endif

static bool enabled;
static void *into_main;

static swv_code *publish(swv_code_desc desc, uint32_t tool)
{
    swv_code *code;
    desc.publish = enabled ? tool : 0;
    int error = swv_code_register(&desc, &code);
    if (error) {
        fprintf(stderr, "cannot register: %s\n", strerror(-error));
        exit(2);
    }
    return code;
}

/* Publishes the stub, calls through it, and takes it back; then the same with a larger frame. */
static __attribute__((noinline)) void through_stub(uint32_t tool, void (*callee)())
{
    into_main = __builtin_return_address(0);
    void *stub = generate(call_stub, sizeof call_stub);
    swv_code_desc desc = describe_call_stub(stub, "generated_first");
    for (int round = 0; round < 2; round++) {
        swv_code *code = publish(desc, tool);
        try {
            reinterpret_cast<call_stub_fn *>(stub)(callee);
        } catch (int) {
            puts("caught");
        }
        swv_code_unregister(code);
        memcpy(stub, wide_call_stub, sizeof call_stub);
        __builtin___clear_cache(static_cast<char *>(stub), static_cast<char *>(stub) + desc.length);
        desc.frame_size += 16;
        desc.name = "generated_second";
    }
}

extern "C" __attribute__((noinline)) void stop_here()
{
    __asm__ volatile("");
}

/* Has a debugger attach after the stub is published. It must set `attached`, and continue. */
extern "C" volatile int attached;
volatile int attached;

static __attribute__((noinline)) void through_earlier_stub(const char *debugger)
{
    void *stub = generate(call_stub, sizeof call_stub);
    publish(describe_call_stub(stub, "generated_earlier"), SWV_PUBLISH_GDB);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (system((debugger + (" -p " + std::to_string(getpid())) + " &").c_str()) != 0)
        exit(2);
    while (!attached)
        usleep(10000);
    publish(describe_call_stub(generate(call_stub, sizeof call_stub), "later"), SWV_PUBLISH_GDB);
    reinterpret_cast<call_stub_fn *>(stub)(stop_here);
    stop_here(); /* so that the call above is no tail call */
}

static void throw_one()
{
    throw 1;
}

static void use_backtrace()
{
    void *pcs[16];
    for (int i = 0, count = backtrace(pcs, 16); i < count; i++)
        if (pcs[i] == into_main)
            puts("passed");
}

#ifdef WITH_LIBUNWIND
/* Counts the steps, because with no table libunwind guesses, and may find main by luck. */
static void use_libunwind()
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t pc = 0;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    for (int steps = 0; steps < 3 && unw_step(&cursor) > 0; steps++)
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
    if (pc == reinterpret_cast<unw_word_t>(into_main))
        puts("passed");
}
#endif

static void spin(uint32_t tool)
{
    static const swv_code_line lines[] = {{0, 42, 0, 0}};
    void *stub = generate(spin_stub, sizeof spin_stub);
    swv_code_desc desc = describe(stub, sizeof spin_stub, "generated_spin");
    desc.source = "spin.toy";
    desc.lines = lines;
    desc.line_count = 1;
    publish(desc, tool);
    printf("%d\n", getpid());
    while (clock() < CLOCKS_PER_SEC / 10)
        reinterpret_cast<void (*)(long)>(stub)(10000000);
}

static void *spinning_stub;

extern "C" __attribute__((noinline)) void call_spin()
{
    while (clock() < CLOCKS_PER_SEC / 10)
        reinterpret_cast<void (*)(long)>(spinning_stub)(10000000);
}

/* Both stubs lie in one page, as a JIT's functions would. */
extern "C" __attribute__((noinline)) void spin_in_calls()
{
    char bytes[256] = {};
    memcpy(bytes, call_stub, sizeof call_stub);
    memcpy(bytes + 192, spin_stub, sizeof spin_stub);
    char *code = static_cast<char *>(generate(bytes, sizeof bytes));
    publish(describe_call_stub(code, "generated_call"), SWV_PUBLISH_JITDUMP);
    swv_code_desc desc = describe(spinning_stub = code + 192, sizeof spin_stub, "generated_spin");
    desc.shape = SWV_SHAPE_LEAF;
    publish(desc, SWV_PUBLISH_JITDUMP);
    reinterpret_cast<call_stub_fn *>(code)(call_spin);
    stop_here(); /* so that the call above is no tail call */
}

struct cleanup {
    ~cleanup()
    {
        puts("cleaned up");
    }
};

static __attribute__((noinline)) void with_cleanup(void (*volatile callee)())
{
    cleanup guard;
    callee();
}

extern "C" const void *_Unwind_Find_FDE(void *pc, void *bases);

/* The compiler's own .eh_frame stands in for a JIT's: pc-relative, with a personality and LSDAs. */
static void through_own_eh_frame()
{
    void *function = reinterpret_cast<void *>(with_cleanup), *bases[3];
    dl_find_object object;
    _dl_find_object(function, &object);
    const char *pointer = static_cast<const char *>(object.dlfo_eh_frame) + 4;
    const char *section = pointer + *reinterpret_cast<const int32_t *>(pointer), *end = section;
    for (uint32_t length; memcpy(&length, end, 4), length;)
        end += 4 + length;
    swv_code_desc desc = describe(function, 4, "compiled");
    desc.eh_frame = section;
    desc.eh_frame_size = static_cast<size_t>(end - section);
    publish(desc, SWV_PUBLISH_LIBGCC);
    const void *fde = _Unwind_Find_FDE(function, bases);
    puts(fde >= section && fde < end ? "original" : "copy");
    try {
        with_cleanup(throw_one);
    } catch (int) {
        puts("caught");
    }
}

int main(int argc, char **argv)
{
    std::string tool = argc == 3 ? argv[1] : "";
    enabled = argc == 3 && strcmp(argv[2], "on") == 0;
    setvbuf(stdout, nullptr, _IOLBF, 0);
#ifdef OWN_DESCRIPTOR
    __jit_debug_descriptor.first = &own_entry;
#endif
    if (tool == "map" || tool == "dump")
        spin(tool == "map" ? SWV_PUBLISH_PERF_MAP : SWV_PUBLISH_JITDUMP);
    else if (tool == "dump_calls")
        spin_in_calls();
    else if (tool == "gdb")
        through_stub(SWV_PUBLISH_GDB, stop_here);
    else if (tool == "attach")
        through_earlier_stub(getenv("DEBUGGER"));
    else if (tool == "backtrace" || tool == "throw")
        through_stub(SWV_PUBLISH_LIBGCC, tool == "throw" ? throw_one : use_backtrace);
    else if (tool == "eh_frame")
        through_own_eh_frame();
#ifdef WITH_LIBUNWIND
    else if (tool == "libunwind")
        through_stub(SWV_PUBLISH_LIBUNWIND, use_libunwind);
#endif
    else
        return 2;
#ifdef OWN_DESCRIPTOR
    if (__jit_debug_descriptor.first == &own_entry && !own_entry.previous)
        puts("own list intact");
#endif
    return 0;
}
