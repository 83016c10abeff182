#include "native/indexing/debug_frame.h"

#include <errno.h>
#include <stdlib.h>

/*
 * Go's .debug_frame says neither where the frame pointer is saved nor that a function has changed
 * stacks, so it would lead to false frames. Go keeps frame pointers, which serve better.
 */
static const Elf64_Shdr *debug_frame_of(const struct swvi_elf_file *file)
{
    const Elf64_Shdr *section = swvi_elf_file_section(file, ".debug_frame");
    if (!section)
        section = swvi_elf_file_section(file, ".zdebug_frame");
    bool is_usable = section && section->sh_type != SHT_NOBITS && !swvi_elf_file_is_go(file);
    return is_usable ? section : NULL;
}

static bool has_debug_frame(const struct swvi_elf_file *file)
{
    return debug_frame_of(file);
}

void swvi_debug_frame_find(struct swvi_binary_files *files, const char *path)
{
    swvi_debug_file_find(files, path, has_debug_frame);
}

size_t swvi_elf_file_code(const struct swvi_elf_file *file, uintptr_t bias,
                          struct swvi_code_range **ranges)
{
    size_t count = 0;
    *ranges = calloc(file->section_count + 1, sizeof **ranges);
    for (size_t i = 0; *ranges && i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        uintptr_t start = bias + section->sh_addr;
        if (section->sh_flags & SHF_EXECINSTR && start + section->sh_size > start)
            (*ranges)[count++] = (struct swvi_code_range){start, start + section->sh_size};
    }
    return count;
}

int swvi_debug_frame_index(const struct swvi_binary_files *files, uintptr_t bias,
                           struct swvi_fde_index *index)
{
    const struct swvi_elf_file *file = files->debug.fd >= 0 ? &files->debug : &files->binary;
    const Elf64_Shdr *header = debug_frame_of(file);
    struct swvi_section section = {.address = bias, .is_debug_frame = true, .has_our_index = true};
    *index = (struct swvi_fde_index){0};
    section.data = swvi_elf_file_contents(file, header, &section.size);
    if (!section.data)
        return header ? -EBADMSG : -ENOENT;
    struct swvi_code_range *code;
    size_t count = swvi_elf_file_code(file, bias, &code);
    swvi_fde_index_build(index, &section, 0, code, count);
    free(code);
    return 0;
}
