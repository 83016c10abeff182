/* GDB's list, and an image for it of the kind that LuaJIT writes: one function, and no code. */
#ifndef SWV_TESTS_JITREG_IMPORT_SMALL_IMAGE_H
#define SWV_TESTS_JITREG_IMPORT_SMALL_IMAGE_H

#include <elf.h>
#include <stdio.h>

#include "tests/jitreg/import/stub_frames.h"
#include ARCH_HEADER(jitreg, machine.h)

struct jit_entry {
    struct jit_entry *next, *previous;
    const void *image;
    uint64_t image_size;
};

struct jit_descriptor {
    uint32_t version, action;
    struct jit_entry *changed, *first;
};

/* At the head, or else after `previous`. */
static inline void list_entry(struct jit_descriptor *list, struct jit_entry *entry,
                              struct jit_entry *previous)
{
    struct jit_entry **link = previous ? &previous->next : &list->first;
    entry->next = *link;
    entry->previous = previous;
    __atomic_store_n(link, entry, __ATOMIC_SEQ_CST);
    if (entry->next)
        entry->next->previous = entry;
    list->changed = entry;
    list->action = 1;
}

/* The entry keeps its links, as one does that has been freed. */
static inline void unlist_entry(struct jit_descriptor *list, struct jit_entry *entry)
{
    *(entry->previous ? &entry->previous->next : &list->first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    list->changed = entry;
    list->action = 2;
}

struct small_image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[5];
    Elf64_Sym symbols[2];
    uint8_t eh_frame[SECTION_BYTES(1)];
    char names[64];
};

static inline void write_small_image(struct small_image *image, const void *code, const char *name)
{
    static const char names[] = "\0.text\0.eh_frame\0.symtab\0.strtab";
#define PART(field) .sh_offset = offsetof(struct small_image, field), .sh_size = sizeof image->field
    *image = (struct small_image){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, 1},
                   .e_type = ET_REL,
                   .e_machine = MACHINE_ELF,
                   .e_version = 1,
                   .e_shoff = offsetof(struct small_image, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 5,
                   .e_shstrndx = 4},
        .sections = {[1] = {.sh_name = 1,
                            .sh_type = SHT_NOBITS,
                            .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                            .sh_addr = (uintptr_t)code,
                            .sh_size = sizeof call_stub},
                     {.sh_name = 7, .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, PART(eh_frame)},
                     {.sh_name = 17,
                      .sh_type = SHT_SYMTAB,
                      PART(symbols),
                      .sh_link = 4,
                      .sh_info = 1,
                      .sh_entsize = sizeof(Elf64_Sym)},
                     {.sh_name = 25, .sh_type = SHT_STRTAB, PART(names)}},
        .symbols[1] = {.st_name = sizeof names,
                       .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                       .st_shndx = 1,
                       .st_size = sizeof call_stub}};
    write_cie(image->eh_frame, 0x20);
    write_fde(image->eh_frame, 0, 0, CALL_STUB_FRAME);
    memcpy(image->names, names, sizeof names);
    snprintf(image->names + sizeof names, sizeof image->names - sizeof names, "%s", name);
}

#endif
