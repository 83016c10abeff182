/* Finding the modules that keep a list of code for GDB, and those that call LLVM's libunwind. */
#include "runtime/agent/jits.h"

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
        descriptor = swvi_binary_find(binary, GDB_DESCRIPTOR);
        swvi_binary_close(binary);
    }
    if (descriptor)
        swvi_gdb_listen((uintptr_t)descriptor);
}

static bool holds(const struct swvi_binary *binary, uintptr_t address)
{
    return address >= binary->module.start && address < binary->module.end;
}

/* The loader's lock keeps the module loaded, and other threads out. `wanted` is 0 for all. */
static int examine(struct dl_phdr_info *info, size_t size, void *wanted)
{
    (void)size;
    if (wanted && !swvi_segment_find(info->dlpi_phdr, info->dlpi_phnum,
                                     (uintptr_t)wanted - info->dlpi_addr, 1))
        return 0;
    struct swvi_binary binary = swvi_binary_of(info);
    if (swvi_binary_find_exported(&binary, swvi_llvm_unwinder_sign))
        has_llvm_unwinder = true;
    if (!wanted)
        examined = info->dlpi_adds;
    if (listens && (!wanted || examined != info->dlpi_adds) && !holds(&binary, (uintptr_t)&listens))
        find_list(&binary);
    return wanted != NULL;
}

void swvi_agent_listen_to_jits(void)
{
    if (!atomic_exchange(&listens, true))
        dl_iterate_phdr(examine, NULL);
}

/* A module is started after those that it needs, so an unwinder is seen before its users. */
void swvi_agent_note_jit(uintptr_t address)
{
    dl_iterate_phdr(examine, (void *)address);
    if (has_llvm_unwinder)
        swvi_agent_redirect_llvm_calls(address);
}
