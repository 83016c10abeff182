/* Redirecting the imports of loaded objects, as the loader would have for a preloaded object. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arch.h"
#include "base/dynamic.h"
#include "base/each_module.h"
#include "base/notes.h"
#include "base/util.h"
#include "runtime/signals/hooks.h"

/* clang-format off */
#include ARCH_HEADER(runtime/signals, imports.h)
/* clang-format on */

#define FIRST_OBJECT (~0ULL)

/* Weak, so that a static program does not link the loader. */
#pragma weak dlsym

/* Hooks that go into every object. */
struct hook_set {
    const struct swvi_hook *hooks;
    size_t count;
    /* The loader's count of loads, when all objects were last gone through; or 0. */
    _Atomic unsigned long long loads_seen;
};

struct pass {
    const struct hook_set *set;
    unsigned long long loads;
};

/* Which imports of a hook's name are redirected. */
enum choice {
    ALL_IMPORTS,
    THOSE_OF_NEXT, /* one that is bound to anything else stays */
    THOSE_DEFINED  /* a weak one that the loader has left null stays */
};

struct object {
    const struct dl_phdr_info *info;
    uintptr_t start, end;
    uintptr_t sealed_start, sealed_end; /* what the loader made read-only after relocating */
    struct swvi_dynamic dynamic;
    const struct swvi_hook *hooks;
    size_t hook_count;
    enum choice choice;
};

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
    for (const struct swvi_hook *hook = object->hooks; hook < object->hooks + object->hook_count;
         hook++) {
        uintptr_t next = (uintptr_t)hook->next;
        /* In the object that holds `next`, the slot may be how that gets its work done. */
        if ((next || object->choice == THOSE_DEFINED) && strcmp(name, hook->name) == 0 &&
            (next < object->start || next >= object->end))
            return hook;
    }
    return NULL;
}

/*
 * Until its first call, a lazy import points into the object itself. Its version then tells whether
 * the object was linked against the C library's function, or against one of its own libraries.
 */
static bool is_bound_elsewhere(const struct object *object, size_t symbol, uintptr_t slot,
                               const struct swvi_hook *hook)
{
    uintptr_t target = *(const uintptr_t *)slot;
    if (target < object->start || target >= object->end)
        return target != (uintptr_t)hook->next;
    const char *version = swvi_dynamic_needed_version(&object->dynamic, symbol);
    return !version || strncmp(version, "GLIBC_", strlen("GLIBC_")) != 0;
}

static bool is_chosen(const struct object *object, size_t symbol, uintptr_t slot,
                      const struct swvi_hook *hook)
{
    if (object->choice == THOSE_DEFINED)
        return *(const uintptr_t *)slot != 0;
    return object->choice == ALL_IMPORTS || !is_bound_elsewhere(object, symbol, slot, hook);
}

static bool wants_old_behaviour(const struct object *object, size_t symbol, const char *name)
{
    static const char *const changed[] = {ARCH_CHANGED_SINCE_OLDEST};
    const char *version = swvi_dynamic_needed_version(&object->dynamic, symbol);
    for (size_t i = 0; version && i < ARRAY_LENGTH(changed); i++)
        if (strcmp(name, changed[i]) == 0 && strcmp(version, ARCH_OLDEST_VERSION) == 0)
            return true;
    return false;
}

static void rebind_table(const struct object *object, Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Rela *table = swvi_dynamic_table(&object->dynamic, table_tag);
    const Elf64_Sym *symbols = swvi_dynamic_table(&object->dynamic, DT_SYMTAB);
    const char *names = swvi_dynamic_table(&object->dynamic, DT_STRTAB);
    size_t count = table && symbols && names
                       ? swvi_dynamic_value(&object->dynamic, size_tag) / sizeof *table
                       : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        if (type != ARCH_IMPORT_CALL && type != ARCH_IMPORT_ADDRESS)
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        const struct swvi_hook *hook =
            symbol->st_shndx == SHN_UNDEF ? find_hook(object, names + symbol->st_name) : NULL;
        uintptr_t slot = object->info->dlpi_addr + table[i].r_offset;
        if (hook && !wants_old_behaviour(object, ELF64_R_SYM(table[i].r_info), hook->name) &&
            is_chosen(object, ELF64_R_SYM(table[i].r_info), slot, hook))
            write_slot(object, slot, hook->hook);
    }
}

static struct object describe(const struct dl_phdr_info *info, const struct swvi_hook *hooks,
                              size_t hook_count)
{
    struct object object = {
        .info = info,
        .hooks = hooks,
        .hook_count = hook_count,
        .dynamic = swvi_dynamic_of(info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr)};
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &info->dlpi_phdr[i];
        uintptr_t address = info->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_GNU_RELRO) {
            object.sealed_start = address & page_mask;
            object.sealed_end = (address + header->p_memsz) & page_mask;
        }
        if (header->p_type == PT_LOAD && !object.end)
            object.start = address;
        if (header->p_type == PT_LOAD)
            object.end = address + header->p_memsz;
    }
    return object;
}

static int rebind_object(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct pass *pass = user;
    if (info->dlpi_adds == pass->set->loads_seen)
        return 1;
    if (pass->loads == FIRST_OBJECT)
        pass->loads = info->dlpi_adds;
    struct object object = describe(info, pass->set->hooks, pass->set->count);
    /* An object that another thread is still relocating cannot be found yet. */
    struct dl_find_object found;
    if (object.dynamic.entries && _dl_find_object((void *)object.dynamic.entries, &found) == 0) {
        rebind_table(&object, DT_JMPREL, DT_PLTRELSZ);
        rebind_table(&object, DT_RELA, DT_RELASZ);
    } else if (object.dynamic.entries) {
        pass->loads = 0;
    }
    return 0;
}

void swvi_hooks_point_at(void *(*find)(const char *name))
{
    for (struct swvi_hook *hook = swvi_hooks; hook < swvi_hooks + HOOK_COUNT; hook++)
        hook->next = (void (*)(void))find(hook->name);
}

static void *find_first(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

/* At load: later, the thread that rebinds could not wait for the loader's lock, which dlsym takes.
 */
void swvi_hooks_prepare(void)
{
    /* A static program has no interpreter, and its dlsym would fail. */
    if (dlsym && _r_debug.r_ldbase && !swvi_hooks[0].next)
        swvi_hooks_point_at(find_first);
}

static bool rebind_everywhere(struct hook_set *set)
{
    if (!swvi_hooks[0].next)
        return false;
    struct pass pass = {set, FIRST_OBJECT};
    if (swvi_each_module(rebind_object, &pass) == 0)
        set->loads_seen = pass.loads;
    return true;
}

bool swvi_hooks_rebind(void)
{
    static struct hook_set all = {.hooks = swvi_hooks, .count = HOOK_COUNT};
    return rebind_everywhere(&all);
}

void swvi_hooks_rebind_masked_waits(void)
{
    static struct hook_set waits = {.hooks = &swvi_hooks[HOOK_sigsuspend],
                                    .count = HOOK_epoll_pwait2 - HOOK_sigsuspend + 1};
    rebind_everywhere(&waits);
}

struct one_object {
    uintptr_t address;
    const struct swvi_hook *hooks;
    size_t hook_count;
    enum choice choice;
};

static int rebind_if_it_holds(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    const struct one_object *one = user;
    if (!swvi_segment_find(info->dlpi_phdr, info->dlpi_phnum, one->address - info->dlpi_addr, 1))
        return 0;
    struct object object = describe(info, one->hooks, one->hook_count);
    object.choice = one->choice;
    rebind_table(&object, DT_JMPREL, DT_PLTRELSZ);
    rebind_table(&object, DT_RELA, DT_RELASZ);
    return 1;
}

void swvi_hooks_rebind_one(uintptr_t address, const struct swvi_hook *hooks, size_t count)
{
    swvi_each_module(rebind_if_it_holds,
                     &(struct one_object){address, hooks, count, THOSE_OF_NEXT});
}

void swvi_hooks_rebind_defined(uintptr_t address, const struct swvi_hook *hooks, size_t count)
{
    dl_iterate_phdr(rebind_if_it_holds, &(struct one_object){address, hooks, count, THOSE_DEFINED});
}
