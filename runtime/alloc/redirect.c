/*
 * Puts hooks in the place of the allocator's functions, in a program that is already linked. The
 * agent does not define those names, so that it costs nothing unless allocations are asked for.
 *
 * The allocator's own table of symbols is changed first. Whatever the loader binds from then on
 * leads to a hook: lazy imports, new libraries, and dlsym, through which an FFI finds malloc. Then
 * each pointer that the loader has already bound is replaced.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arch.h"
#include "base/each_module.h"
#include "runtime/alloc/parts.h"

/* clang-format off */
#include ARCH_HEADER(runtime/signals, imports.h)
/* clang-format on */

struct job {
    struct swvi_redirection *list; /* malloc comes first, and then free */
    size_t count;
    const Elf64_Phdr *allocator; /* the headers of the first object that defines malloc */
    bool allocator_is_libc, is_past_executable;
    uint64_t defined; /* a bit for each name that an object so far defines */
    uint32_t troubles;
};

static int protection_of(const struct dl_phdr_info *info, uintptr_t page, size_t page_size)
{
    int protection = 0;
    for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        uintptr_t start = info->dlpi_addr + header->p_vaddr, end = start + header->p_memsz;
        if (header->p_type == PT_GNU_RELRO && start < page + page_size && page + page_size <= end)
            return PROT_READ;
        if (header->p_type == PT_LOAD && start < page + page_size && page < end)
            protection |= PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0) |
                          (header->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static bool write_word(const struct dl_phdr_info *info, uintptr_t address, uintptr_t value)
{
    size_t page_size = (size_t)getpagesize();
    void *page = (void *)(address & -page_size);
    int protection = protection_of(info, (uintptr_t)page, page_size);
    bool is_sealed = !(protection & PROT_WRITE);
    if (!protection || (is_sealed && mprotect(page, page_size, protection | PROT_WRITE) < 0))
        return false;
    __atomic_store_n((uintptr_t *)address, value, __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect(page, page_size, protection);
    return true;
}

static const Elf64_Sym *find_definition(const struct swvi_dynamic *dynamic, const char *name)
{
    const Elf64_Sym *symbol = swvi_dynamic_symbol(dynamic, name);
    return symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
               ? symbol
               : NULL;
}

typedef void slot_fn(const struct job *job, const struct dl_phdr_info *info, uintptr_t slot,
                     const Elf64_Sym *symbol);

/* Passes on each word into which the loader writes the address of a symbol. */
static void each_slot(const struct job *job, const struct dl_phdr_info *info, slot_fn *each)
{
    static const Elf64_Sxword tags[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    struct swvi_dynamic dynamic =
        swvi_dynamic_of(info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr);
    const Elf64_Sym *symbols = swvi_dynamic_table(&dynamic, DT_SYMTAB);
    for (size_t i = 0; symbols && i < ARRAY_LENGTH(tags); i++) {
        const Elf64_Rela *entry = swvi_dynamic_table(&dynamic, tags[i][0]);
        size_t count = entry ? swvi_dynamic_value(&dynamic, tags[i][1]) / sizeof *entry : 0;
        for (; count; count--, entry++) {
            uint32_t type = ELF64_R_TYPE(entry->r_info);
            if ((type == ARCH_IMPORT_CALL || type == ARCH_IMPORT_ADDRESS ||
                 type == ARCH_IMPORT_POINTER) &&
                entry->r_offset % sizeof(uintptr_t) == 0)
                each(job, info, info->dlpi_addr + entry->r_offset,
                     &symbols[ELF64_R_SYM(entry->r_info)]);
        }
    }
}

/* An allocator's calls of its own functions stay as they are, or they would count twice. */
static void bind_to_itself(const struct job *job, const struct dl_phdr_info *info, uintptr_t slot,
                           const Elf64_Sym *symbol)
{
    uintptr_t function = info->dlpi_addr + symbol->st_value;
    for (size_t i = 0; symbol->st_shndx != SHN_UNDEF && i < job->count; i++)
        if (function == (uintptr_t)job->list[i].function)
            write_word(info, slot, function);
}

static void bind_to_hook(const struct job *job, const struct dl_phdr_info *info, uintptr_t slot,
                         const Elf64_Sym *symbol)
{
    (void)symbol;
    uintptr_t target = *(const uintptr_t *)slot;
    for (size_t i = 0; target && i < job->count; i++) {
        if (target == (uintptr_t)job->list[i].function) {
            write_word(info, slot, (uintptr_t)job->list[i].hook);
            return;
        }
    }
}

/* The loader takes the first definition, in the order in which it lists the objects. */
static int redirect_symbols(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct job *job = user;
    struct swvi_dynamic dynamic =
        swvi_dynamic_of(info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr);
    bool is_libc = find_definition(&dynamic, "gnu_get_libc_version");
    if (!job->allocator && find_definition(&dynamic, job->list[0].name)) {
        if (!job->is_past_executable) {
            job->troubles |= ALLOC_OWN_MALLOC;
            return 1;
        }
        job->allocator = info->dlpi_phdr;
        job->allocator_is_libc = is_libc;
    }
    job->is_past_executable = true;
    bool replaces_libc = job->allocator == info->dlpi_phdr && !is_libc;
    const Elf64_Sym *symbols[64] = {0};
    for (size_t i = 0; i < job->count; i++) {
        const Elf64_Sym *symbol = find_definition(&dynamic, job->list[i].name);
        if (!symbol || job->defined >> i & 1)
            continue;
        job->defined |= (uint64_t)1 << i;
        if (replaces_libc || (is_libc && strcmp(job->list[i].name, "reallocarray") != 0)) {
            symbols[i] = symbol;
            job->list[i].function = (void (*)(void))(info->dlpi_addr + symbol->st_value);
        }
    }
    if (job->allocator == info->dlpi_phdr)
        swvi_take_shortcuts(&job->list[0], &job->list[1]);
    if (replaces_libc)
        each_slot(job, info, bind_to_itself);
    for (size_t i = 0; i < job->count; i++)
        if (symbols[i] && !write_word(info, (uintptr_t)&symbols[i]->st_value,
                                      (uintptr_t)job->list[i].hook - info->dlpi_addr))
            job->troubles |= ALLOC_NO_REDIRECT;
    return 0;
}

static int redirect_slots(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    const struct job *job = user;
    /* An object that another thread is still relocating cannot be found yet. */
    struct dl_find_object found;
    if ((info->dlpi_phdr != job->allocator || job->allocator_is_libc) &&
        _dl_find_object((void *)info->dlpi_phdr, &found) == 0)
        each_slot(job, info, bind_to_hook);
    return 0;
}

uint32_t swvi_redirect_allocator(struct swvi_redirection *list, size_t count)
{
    struct job job = {.list = list, .count = count};
    swvi_each_module(redirect_symbols, &job);
    swvi_each_module(redirect_slots, &job);
    return job.troubles;
}
