/*
 * listing_host ACTION OBJECT...: a JIT that loads the code of ELF objects, each in turn at the same
 * addresses, and tells only GDB. It does not export its list. As a plugin, its entry is `run`.
 */
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/jitreg/import/small_image.h"
#include "tests/support/budget.h"

#define CODE_AT 0x30000000 /* where the linked objects expect to be */
#define CODE_ROOM 65536
#define IMAGE_ROOM (16 << 20)
#define KEPT __attribute__((noinline))

__attribute__((visibility("default"))) int run(int argc, char **argv);

__attribute__((visibility("hidden"))) struct jit_descriptor __jit_debug_descriptor = {.version = 1};

static char *code, *image;
static struct jit_entry entry;
static double spin_ms;
static volatile int sink;

static KEPT void in_first(void)
{
    FOR_CPU_MS(spin_ms)
    sink += 1;
}

static KEPT void in_second(void)
{
    FOR_CPU_MS(spin_ms)
    sink += 2;
}

static KEPT void crash(void)
{
    raise(SIGSEGV);
    sink++;
}

static KEPT void ask_for_dump(void)
{
    raise(SIGUSR1);
    sink++;
}

/* Returns the address of the last function. */
static uintptr_t place_code(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    Elf64_Shdr *sections = (Elf64_Shdr *)(image + header->e_shoff);
    uintptr_t free = (uintptr_t)code, last = 0;
    for (Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (!(section->sh_flags & SHF_EXECINSTR))
            continue;
        if (header->e_type == ET_REL)
            section->sh_addr = free;
        memcpy((void *)section->sh_addr, image + section->sh_offset, section->sh_size);
        free += (section->sh_size + 15) & ~(uintptr_t)15;
    }
    __builtin___clear_cache(code, code + CODE_ROOM);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols;
             i++)
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC) {
                uintptr_t base =
                    header->e_type == ET_REL ? sections[symbols[i].st_shndx].sh_addr : 0;
                last = base + symbols[i].st_value > last ? base + symbols[i].st_value : last;
            }
    }
    return last;
}

/* With no file, the image is a small one of our own. */
static uintptr_t load(const char *path)
{
    FILE *file = fopen(path, "rb");
    entry.image = image;
    if (file) {
        entry.image_size = fread(image, 1, IMAGE_ROOM, file);
        fclose(file);
        return place_code();
    }
    memcpy(code, call_stub, sizeof call_stub);
    __builtin___clear_cache(code, code + CODE_ROOM);
    write_small_image((struct small_image *)image, code, path);
    entry.image_size = sizeof(struct small_image);
    return (uintptr_t)code;
}

static KEPT void run_object(const char *path, void (*callee)(void))
{
    uintptr_t function = load(path);
    if (!function)
        abort();
    list_entry(&__jit_debug_descriptor, &entry, NULL);
    ((int (*)(void (*)(void), int))function)(callee, 1);
    unlist_entry(&__jit_debug_descriptor, &entry);
    memset(image, 0, sizeof(Elf64_Ehdr));
}

int run(int argc, char **argv)
{
    code = mmap((void *)CODE_AT, CODE_ROOM, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    image = malloc(IMAGE_ROOM);
    if (argc < 3 || code == MAP_FAILED || !image)
        return 2;
    bool takes_turns = strcmp(argv[1], "turns") == 0;
    spin_ms = takes_turns ? 0.4 : strtod(argv[1], NULL);
    if (takes_turns) {
        FOR_CPU_MS(200)
        {
            run_object(argv[2], in_first);
            run_object(argv[3], in_second);
        }
    } else if (strcmp(argv[1], "fork") == 0) {
        spin_ms = 50;
        run_object(argv[2], in_first);
        if (fork() == 0)
            run_object(argv[2], in_second);
        wait(NULL);
    } else {
        run_object(argv[2], spin_ms > 0 ? in_first : argv[1][0] == 'd' ? ask_for_dump : crash);
    }
    return 0;
}

int main(int argc, char **argv)
{
    const char *plugin = getenv("JIT_PLUGIN");
    __typeof__(run) *start =
        plugin ? (__typeof__(run) *)dlsym(dlopen(plugin, RTLD_NOW | RTLD_LOCAL), "run") : run;
    sink = start(argc, argv);
    return sink;
}
