/* Finding a variable of the main program as GDB does: in the file, whether exported or not. */
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/each_module.h"
#include "base/object.h"
#include "jitreg/publish/tools.h"

struct query {
    const char *name;
    size_t size;
    const uint8_t *file;
    size_t file_size;
    void *found;
};

static const void *part_of(const struct query *query, uint64_t offset, uint64_t size)
{
    return offset <= query->file_size && size <= query->file_size - offset ? query->file + offset
                                                                           : NULL;
}

static uint64_t search_table(const struct query *query, const Elf64_Shdr *table,
                             const Elf64_Shdr *strings)
{
    const Elf64_Sym *symbols = part_of(query, table->sh_offset, table->sh_size);
    const char *names = part_of(query, strings->sh_offset, strings->sh_size);
    size_t count = symbols && names ? table->sh_size / sizeof *symbols : 0;
    size_t size = strlen(query->name) + 1;
    /* sh_info is the number of local symbols, which come first. */
    for (size_t i = table->sh_info; i < count; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_name + size <= strings->sh_size &&
            memcmp(names + symbols[i].st_name, query->name, size) == 0)
            return symbols[i].st_value;
    return 0;
}

static uint64_t search_file(const struct query *query)
{
    const Elf64_Ehdr *header = part_of(query, 0, sizeof *header);
    const Elf64_Shdr *all =
        header ? part_of(query, header->e_shoff, header->e_shnum * sizeof *all) : NULL;
    uint64_t value = 0;
    for (size_t i = 0; all && !value && i < header->e_shnum; i++)
        if ((all[i].sh_type == SHT_SYMTAB || all[i].sh_type == SHT_DYNSYM) &&
            all[i].sh_link < header->e_shnum)
            value = search_table(query, &all[i], &all[all[i].sh_link]);
    return value;
}

/* The main program is the first object. */
static int search_program(struct dl_phdr_info *program, size_t size, void *user)
{
    (void)size;
    struct query *query = user;
    uint64_t value = search_file(query);
    const Elf64_Phdr *segment =
        value ? swvi_segment_find(program->dlpi_phdr, program->dlpi_phnum, value, query->size)
              : NULL;
    if (segment && segment->p_flags & PF_W)
        query->found = (void *)(program->dlpi_addr + value);
    return 1;
}

void *swvi_program_variable(const char *name, size_t size)
{
    struct query query = {.name = name, .size = size, .file = MAP_FAILED};
    struct stat status;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0) {
        query.file_size = (size_t)status.st_size;
        query.file = mmap(NULL, query.file_size, PROT_READ, MAP_PRIVATE, fd, 0);
    }
    close(fd);
    if (query.file == MAP_FAILED)
        return NULL;
    swvi_each_module(search_program, &query);
    munmap((void *)query.file, query.file_size);
    return query.found;
}
