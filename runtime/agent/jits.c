/* Finding the modules that keep a list of code for GDB, and those that call LLVM's libunwind. */
#include "runtime/agent/jits.h"

#include "base/each_module.h"
#include "base/notes.h"
#include "hosts/binary.h"
#include "jitreg/import/gdb_list.h"
#include "runtime/agent/unwinders.h"

static _Atomic bool listens, has_llvm_unwinder;

/* The loader's count of modules when all were examined. Those that start later are among them. */
static unsigned long long examined;

/* GDB reads a module's full symbol table, so a JIT need not export its list. */
static void find_list(struct swvi_binary *binary)
{
    void *descriptor = swvi_binary_find_exported(binary, GDB_DESCRIPTOR);
    if (!descriptor) {
        swvi_binary_open_file(binary);
        descriptor = swvi_binary_find_variable(binary, GDB_DESCRIPTOR, GDB_DESCRIPTOR_BYTES);
        swvi_binary_close(binary);
    }
    if (descriptor)
        swvi_gdb_listen((uintptr_t)descriptor);
}

static bool holds(const struct swvi_binary *binary, uintptr_t address)
{
    return address >= binary->module.start && address < binary->module.end;
}

/* The loader's lock keeps the module loaded, and other threads out. */
static struct swvi_binary examine(const struct dl_phdr_info *info, bool is_new)
{
    struct swvi_binary binary = swvi_binary_of(info);
    if (swvi_binary_find_exported(&binary, swvi_llvm_unwinder_sign))
        has_llvm_unwinder = true;
    if (listens && is_new && !holds(&binary, (uintptr_t)&listens))
        find_list(&binary);
    return binary;
}

static int examine_each(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size, (void)user;
    examined = info->dlpi_adds;
    examine(info, true);
    return 0;
}

void swvi_agent_listen_to_jits(void)
{
    if (!atomic_exchange(&listens, true))
        swvi_each_module(examine_each, NULL);
}

struct starting {
    uintptr_t address;
    struct swvi_binary binary;
};

static int examine_starting(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct starting *module = user;
    if (!swvi_segment_find(info->dlpi_phdr, info->dlpi_phnum, module->address - info->dlpi_addr, 1))
        return 0;
    /* The executable starts last of all, when the agent itself may have loaded something. */
    module->binary = examine(info, examined != info->dlpi_adds && *info->dlpi_name);
    if (has_llvm_unwinder)
        swvi_agent_redirect_llvm_calls(module->address);
    return 1;
}

/* A module is started after those that it needs, so an unwinder is seen before its users. */
void swvi_agent_note_jit(uintptr_t address)
{
    struct starting module = {.address = address};
    /* A fork handler of ours must not be registered ahead of those of the program's libraries. */
    if ((listens ? swvi_each_module : dl_iterate_phdr)(examine_starting, &module))
        swvi_unwinder_clear_weak_imports(&module.binary);
}
