/* Redirecting the imports of loaded objects, as the loader would have for a preloaded object. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arch.h"
#include "base/notes.h"
#include "runtime/crash/hooks.h"

/* clang-format off */
#include ARCH_HEADER(runtime/crash, imports.h)
/* clang-format on */

/* Weak, so that a static program does not link the loader. */
#pragma weak dlsym

struct object {
    const struct dl_phdr_info *info;
    uintptr_t start, end;
    uintptr_t sealed_start, sealed_end; /* what the loader made read-only after relocating */
    const Elf64_Dyn *dynamic;
};

static uintptr_t dynamic_value(const struct object *object, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = object->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has added the bias, unless the dynamic section is read-only. */
static const void *dynamic_address(const struct object *object, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return (const void *)(value && value < object->start ? value + object->info->dlpi_addr : value);
}

static void write_slot(const struct object *object, uintptr_t slot, void (*hook)(void))
{
    const struct dl_phdr_info *info = object->info;
    const Elf64_Phdr *segment =
        swvi_segment_find(info->dlpi_phdr, info->dlpi_phnum, slot - info->dlpi_addr, sizeof hook);
    if (!segment || !(segment->p_flags & PF_W) || *(void (**)(void))slot == hook)
        return;
    size_t page_size = (size_t)getpagesize();
    void *page = (void *)(slot & -page_size);
    bool sealed = slot >= object->sealed_start && slot < object->sealed_end;
    if (sealed && mprotect(page, page_size, PROT_READ | PROT_WRITE) < 0)
        return;
    __atomic_store_n((void (**)(void))slot, hook, __ATOMIC_RELEASE);
    if (sealed)
        mprotect(page, page_size, PROT_READ);
}

static const struct swvi_hook *find_hook(const struct object *object, const char *name)
{
    for (const struct swvi_hook *hook = swvi_hooks; hook < swvi_hooks + HOOK_COUNT; hook++) {
        uintptr_t next = (uintptr_t)hook->next;
        /* In the object that holds `next`, the slot may be how that gets its work done. */
        if (next && strcmp(name, hook->name) == 0 && (next < object->start || next >= object->end))
            return hook;
    }
    return NULL;
}

static void rebind_table(const struct object *object, Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Rela *table = dynamic_address(object, table_tag);
    const Elf64_Sym *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    size_t count = table && symbols && names ? dynamic_value(object, size_tag) / sizeof *table : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        if (type != ARCH_IMPORT_CALL && type != ARCH_IMPORT_ADDRESS)
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        const struct swvi_hook *hook =
            symbol->st_shndx == SHN_UNDEF ? find_hook(object, names + symbol->st_name) : NULL;
        if (hook)
            write_slot(object, object->info->dlpi_addr + table[i].r_offset, hook->hook);
    }
}

static int rebind_object(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size, (void)user;
    struct object object = {.info = info};
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &info->dlpi_phdr[i];
        uintptr_t address = info->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_DYNAMIC)
            object.dynamic = (const Elf64_Dyn *)address;
        if (header->p_type == PT_GNU_RELRO) {
            object.sealed_start = address & page_mask;
            object.sealed_end = (address + header->p_memsz) & page_mask;
        }
        if (header->p_type == PT_LOAD && !object.end)
            object.start = address;
        if (header->p_type == PT_LOAD)
            object.end = address + header->p_memsz;
    }
    /* An object that another thread is still relocating cannot be found yet. */
    struct dl_find_object found;
    if (object.dynamic && _dl_find_object((void *)object.dynamic, &found) == 0) {
        rebind_table(&object, DT_JMPREL, DT_PLTRELSZ);
        rebind_table(&object, DT_RELA, DT_RELASZ);
    }
    return 0;
}

void swvi_hooks_rebind(void)
{
    if (!dlsym)
        return;
    for (struct swvi_hook *hook = swvi_hooks; hook < swvi_hooks + HOOK_COUNT; hook++)
        if (!hook->next)
            hook->next = (void (*)(void))dlsym(RTLD_DEFAULT, hook->name);
    dl_iterate_phdr(rebind_object, NULL);
}
