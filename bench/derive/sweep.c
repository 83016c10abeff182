/*
 * bench_derive_sweep LIBRARY BARE_COPY: tries a walk at each instruction that standard input lists,
 * whether or not a run would ever reach it, and compares the frame with the library's unwind data.
 * A line is an offset in hex, then 1 if the instruction before it is a call, then 1 if it is no
 * padding.
 *
 * The stack is the worst there can be. Every word is the return address of an indirect call, so a
 * wrong rule always finds a caller, and fp points to the frame record of some caller further out.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <stackweave/stackweave.h>

#define STACK_WORDS (1 << 14)
#define WORD sizeof(uintptr_t)
#define MAX_EXAMPLES 20

static _Alignas(16) uintptr_t stack[STACK_WORDS];
static uintptr_t stale, leaf;

struct counts {
    size_t tried, right, wrong;
};

static uintptr_t load(const char *path)
{
    const struct link_map *map;
    void *library = dlopen(path, RTLD_LAZY);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map)) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    return map->l_addr;
}

static void make_stack(void)
{
    static const uint8_t bytes[] = {0xff, 0xd0, 0xcc, 0xc3}; /* call *%rax; int3; ret */
    uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code + 64, bytes, sizeof bytes);
    stale = (uintptr_t)code + 66;
    leaf = stale + 1;
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = stale;
}

/* The CFA that a walk finds for the frame at pc, or 0. A frame in a call has a leaf under it. */
static uintptr_t find_cfa(uintptr_t pc, bool in_call, uintptr_t *sp, const uintptr_t *fp,
                          bool by_unwind_data)
{
    ucontext_t context = {0};
    swv_native_frame frames[3];
    sp[-1] = in_call ? pc : stale;
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)(in_call ? leaf : pc);
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)(sp - in_call);
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)fp;
    int count = swv_unwind(&context, frames, in_call + 2);
    sp[-1] = stale;
    if (count < in_call + 2 || (by_unwind_data && frames[count - 1].trust != SWV_TRUST_UNWIND_DATA))
        return 0;
    return frames[in_call].cfa;
}

/* The frame's size in words by its unwind data, or 0 unless that counts from sp. */
static size_t true_size(uintptr_t pc, bool in_call)
{
    uintptr_t *sp = stack + 64, cfa = find_cfa(pc, in_call, sp, NULL, true);
    size_t words = (cfa - (uintptr_t)sp) / WORD;
    return cfa && words < STACK_WORDS / 2 ? words : 0;
}

static void try_frame(uintptr_t described, uintptr_t bare, size_t offset, bool in_call,
                      struct counts *counts)
{
    size_t words = true_size(described + offset, in_call);
    if (!words)
        return;
    uintptr_t *sp = stack + 64 + words % 2, *cfa = sp + words, *record = cfa + offset % 5 * 2;
    record[0] = 0;
    record[1] = (uintptr_t)__builtin_return_address(0);
    uintptr_t found = find_cfa(bare + offset, in_call, sp, record, false);
    record[0] = record[1] = stale;
    /* A function may keep an address in its own frame in rbp, which this stack does not imitate. */
    if (found && found != (uintptr_t)cfa && found != (uintptr_t)(record + 2) &&
        find_cfa(bare + offset, in_call, sp, record + 2, false) == found + 2 * WORD)
        return;
    counts->tried++;
    counts->right += found == (uintptr_t)cfa;
    if (found && found != (uintptr_t)cfa && counts->wrong++ < MAX_EXAMPLES)
        fprintf(stderr, "%zx %s: %zu bytes, not %zu%s\n", offset,
                in_call ? "in a call" : "interrupted", found - (uintptr_t)sp, words * WORD,
                found == (uintptr_t)(record + 2) ? " (fp)" : "");
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    uintptr_t described = load(arguments[1]), bare = load(arguments[2]);
    struct counts counts = {0};
    char line[64], *end;
    if (swv_decoder_load() < 0)
        return 2;
    swv_fault_recovery_install();
    make_stack();
    while (fgets(line, sizeof line, stdin)) {
        size_t offset = strtoul(line, &end, 16);
        if (strtoul(end, &end, 10))
            try_frame(described, bare, offset, true, &counts);
        if (strtoul(end, &end, 10))
            try_frame(described, bare, offset, false, &counts);
    }
    printf("%zu %zu %zu\n", counts.tried, counts.right, counts.wrong);
    return !counts.tried || counts.wrong;
}
