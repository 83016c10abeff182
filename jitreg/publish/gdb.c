/* GDB's JIT interface: a list of ELF images in memory, and a function on which GDB stops. */
#include <pthread.h>
#include <string.h>

#include "base/util.h"
#include "jitreg/publish/tools.h"
#include ARCH_HEADER(jitreg, machine.h)

enum {
    ADDED = 1,
    REMOVED = 2
};

struct descriptor {
    uint32_t version, action;
    struct swvi_gdb_entry *changed, *first;
};

/*
 * GDB looks these two symbols up in each loaded object. Ours are hidden, so they do not clash with
 * those of a JIT in another object. They are also weak, so a JIT that is linked into the same
 * object overrides them, and we then share its list. In a shared object the linker makes hidden
 * symbols local, which GDB 15 passes over, so the build undoes that: see swv_show_to_gdb.
 */
__attribute__((weak)) struct descriptor __jit_debug_descriptor = {.version = 1};
void __jit_debug_register_code(void);

__attribute__((weak, noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}

enum {
    TEXT = 1,
    STRINGS,
    SYMBOLS,
    EH_FRAME,
    SECTION_COUNT
};

/* The one string table holds these, the code's name, and nothing else. */
struct names {
    char none[1], text[6], strings[8], symbols[8], eh_frame[10];
};

/* .eh_frame and the string table follow. */
struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[2];
};

static const struct names names = {"", ".text", ".strtab", ".symtab", ".eh_frame"};

static const struct image blank = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_REL,
               .e_machine = MACHINE_ELF,
               .e_version = EV_CURRENT,
               .e_shoff = offsetof(struct image, sections),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = SECTION_COUNT,
               .e_shstrndx = STRINGS},
    .sections = {[TEXT] = {.sh_name = offsetof(struct names, text),
                           .sh_type = SHT_NOBITS,
                           .sh_flags = SHF_ALLOC | SHF_EXECINSTR},
                 [STRINGS] = {.sh_name = offsetof(struct names, strings), .sh_type = SHT_STRTAB},
                 [SYMBOLS] = {.sh_name = offsetof(struct names, symbols),
                              .sh_type = SHT_SYMTAB,
                              .sh_offset = offsetof(struct image, symbols),
                              .sh_size = 2 * sizeof(Elf64_Sym),
                              .sh_link = STRINGS,
                              .sh_info = 1,
                              .sh_entsize = sizeof(Elf64_Sym)},
                 [EH_FRAME] = {.sh_name = offsetof(struct names, eh_frame),
                               .sh_type = SHT_PROGBITS,
                               .sh_offset = sizeof(struct image)}},
    .symbols = {[1] = {.st_name = sizeof names,
                       .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                       .st_shndx = TEXT}},
};

void swvi_gdb_write_image(struct swvi_byte_sink *out, const swv_code *code)
{
    const struct swvi_byte_sink *eh_frame = &code->publication->eh_frame;
    const char *name = swvi_published_name(code);
    struct image image = blank;
    image.sections[TEXT].sh_addr = code->range.start;
    image.sections[TEXT].sh_size = image.symbols[1].st_size = code->range.end - code->range.start;
    image.sections[EH_FRAME].sh_size = eh_frame->size;
    image.sections[STRINGS].sh_offset = sizeof image + eh_frame->size;
    image.sections[STRINGS].sh_size = sizeof names + strlen(name) + 1;
    swvi_put(out, &image, sizeof image);
    swvi_put(out, eh_frame->data, eh_frame->size);
    swvi_put(out, &names, sizeof names);
    swvi_put(out, name, strlen(name) + 1);
}

/*
 * GDB takes a global variable of a shared object for a copy of the main program's, if that has one
 * of the same name. When it stops in our function it then reads the program's descriptor.
 */
static struct descriptor *programs_descriptor;

static void find_programs_descriptor(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    struct descriptor *found = swvi_program_variable("__jit_debug_descriptor", sizeof *found);
    programs_descriptor = found == &__jit_debug_descriptor ? NULL : found;
    pthread_setcancelstate(state, NULL);
}

void swvi_gdb_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_programs_descriptor);
}

static void announce(struct descriptor *descriptor, uint32_t action, struct swvi_gdb_entry *entry)
{
    descriptor->action = action;
    descriptor->changed = entry;
}

/* Only a debugger reads the two fields that are borrowed. The program's list is never touched. */
static void notify(uint32_t action, struct swvi_gdb_entry *entry)
{
    struct descriptor *theirs = programs_descriptor;
    struct descriptor before = theirs ? *theirs : (struct descriptor){0};
    announce(&__jit_debug_descriptor, action, entry);
    if (theirs)
        announce(theirs, action, entry);
    __jit_debug_register_code();
    if (theirs)
        announce(theirs, before.action, before.changed);
}

/*
 * As it attaches, GDB reads the program's list in the place of ours. We cannot join that list,
 * whose lock we do not know. But GDB's breakpoint changes our function, and it is then told of our
 * entries one by one. Each is removed first, for a GDB that did find it.
 */
static void catch_up(void)
{
    static uint32_t seen;
    uint32_t instruction;
    if (!programs_descriptor)
        return;
    memcpy(&instruction, (const void *)__jit_debug_register_code, sizeof instruction);
    if (instruction == seen)
        return;
    seen = instruction;
    for (struct swvi_gdb_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        notify(REMOVED, entry);
        notify(ADDED, entry);
    }
}

void swvi_gdb_add(const swv_code *code)
{
    catch_up();
    struct swvi_publication *publication = code->publication;
    struct swvi_gdb_entry *entry = &publication->gdb;
    *entry = (struct swvi_gdb_entry){.next = __jit_debug_descriptor.first,
                                     .image = publication->image.data,
                                     .image_size = publication->image.size};
    /* GDB may attach, and another thread may fork, between any two stores. */
    atomic_signal_fence(memory_order_seq_cst);
    __jit_debug_descriptor.first = entry;
    if (entry->next)
        entry->next->previous = entry;
    notify(ADDED, entry);
}

void swvi_gdb_remove(const swv_code *code)
{
    catch_up();
    struct swvi_gdb_entry *entry = &code->publication->gdb;
    *(entry->previous ? &entry->previous->next : &__jit_debug_descriptor.first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    notify(REMOVED, entry);
}
