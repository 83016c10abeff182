/* Rewriting a binary as tools do that the tests cannot count on having. */
#ifndef SWV_TESTS_NATIVE_INDEXING_ODD_FILES_H
#define SWV_TESTS_NATIVE_INDEXING_ODD_FILES_H

#include "tests/support/test.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define ONLY_DEBUG_FRAME "-g -fno-asynchronous-unwind-tables -fno-unwind-tables"

#define SHELL(...) expect_success(run_command(120, __VA_ARGS__))

static inline void expect_success(struct run run)
{
    if (run.status)
        fail_msg("status %d:\n%s%s", run.status, run.out, run.err);
    run_free(&run);
}

/* As a linker leaves .eh_frame_hdr when it cannot read an input's FDEs. */
static inline void omit_search_table(const char *path)
{
    size_t size;
    char *file = read_file(path, &size);
    const Elf64_Ehdr *elf = (Elf64_Ehdr *)file;
    const Elf64_Phdr *header = (Elf64_Phdr *)(file + elf->e_phoff);
    while (header->p_type != PT_GNU_EH_FRAME)
        header++;
    memset(file + header->p_offset + 2, 0xff, 2);
    write_file(path, file, size);
    free(file);
}

/* To the end of the file, where no segment maps them. */
static inline void move_program_headers(const char *path)
{
    size_t size;
    char *file = read_file(path, &size);
    Elf64_Ehdr elf = *(Elf64_Ehdr *)file;
    size_t length = elf.e_phnum * sizeof(Elf64_Phdr), end = (size + 7) / 8 * 8;
    char *longer = calloc(1, end + length);
    memcpy(longer, file, size);
    memcpy(longer + end, file + elf.e_phoff, length);
    memset(longer + elf.e_phoff, 0, length);
    ((Elf64_Ehdr *)longer)->e_phoff = end;
    write_file(path, longer, end + length);
    free(longer);
    free(file);
}

/* As sstrip does: only the segments stay. */
static inline void drop_section_headers(const char *path)
{
    char *file = read_file(path, NULL);
    Elf64_Ehdr *elf = (Elf64_Ehdr *)file;
    const Elf64_Phdr *headers = (Elf64_Phdr *)(file + elf->e_phoff);
    size_t size = 0;
    for (const Elf64_Phdr *each = headers; each < headers + elf->e_phnum; each++)
        size = each->p_offset + each->p_filesz > size ? each->p_offset + each->p_filesz : size;
    elf->e_shoff = elf->e_shnum = elf->e_shstrndx = 0;
    write_file(path, file, size);
    free(file);
}

#endif
