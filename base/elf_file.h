/*
 * The sections of an ELF file, read with libc alone. The file may be damaged in any way. It is not
 * mapped, because a mapping faults if the file shrinks.
 */
#ifndef SWV_BASE_ELF_FILE_H
#define SWV_BASE_ELF_FILE_H

#include <elf.h>

#include "base/util.h"

#define MAX_BUILD_ID 64

struct swvi_elf_file {
    int fd; /* -1 if it is closed, and then it has no sections */
    uint64_t size;
    Elf64_Ehdr header;
    Elf64_Shdr *sections;
    size_t section_count;
    char *names;
    size_t names_size;
};

/* Both leave the file closed if they fail. The second takes over fd, which may be negative. */
bool swvi_elf_file_open(struct swvi_elf_file *file, const char *path);
bool swvi_elf_file_adopt(struct swvi_elf_file *file, int fd);
void swvi_elf_file_close(struct swvi_elf_file *file);

bool swvi_elf_file_read(const struct swvi_elf_file *file, uint64_t offset, void *to, size_t size);

/* Whether the file has these bytes at that offset. */
bool swvi_elf_file_has(const struct swvi_elf_file *file, uint64_t offset, const void *bytes,
                       size_t size);

/* NULL if there is none. In a debug file, most sections have a header and no contents. */
const Elf64_Shdr *swvi_elf_file_section(const struct swvi_elf_file *file, const char *name);

/* Whether Go's linker had a part in it. */
bool swvi_elf_file_is_go(const struct swvi_elf_file *file);

/* The section's bytes, unpacked and followed by a NUL, from malloc; or NULL. `section` may be NULL.
 */
void *swvi_elf_file_contents(const struct swvi_elf_file *file, const Elf64_Shdr *section,
                             size_t *size);

/* Returns the ID's size, or 0. */
size_t swvi_elf_file_build_id(const struct swvi_elf_file *file, uint8_t id[MAX_BUILD_ID]);

#endif
