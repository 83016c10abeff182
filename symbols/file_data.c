#include "symbols/file_data.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/branch.h"

/* A file with more data than this is taken to be damaged. */
#define MAX_DATA_BYTES (256 << 20)

/* Names lie close together, so they are read by the block. */
#define BLOCK_BYTES 4096

struct reader {
    struct swvi_file_data public;
    struct file *file;
    uint64_t *words;
    struct pool pool;
    struct table blocks; /* by their address */
};

bool swvi_file_has_symbol(const struct file *file, bool (*matches)(const char *name))
{
    GElf_Shdr header;
    Elf_Scn *section = swvi_image_section(&file->binary, ".dynsym", &header);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; section && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(file->binary.elf, header.sh_link, symbol.st_name);
        if (name && matches(name))
            return true;
    }
    return false;
}

void swvi_file_read_range(const struct file *file, uint64_t start, void *bytes, size_t size)
{
    const struct image *image = &file->binary;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        uint64_t from = start > segment.p_vaddr ? start : segment.p_vaddr;
        if (segment.p_type != PT_LOAD || from - start >= size ||
            from - segment.p_vaddr >= segment.p_filesz)
            continue;
        uint64_t wanted = size - (from - start), held = segment.p_filesz - (from - segment.p_vaddr);
        swvi_image_read(image, from, (char *)bytes + (from - start), wanted < held ? wanted : held);
    }
}

static const char *block_at(struct reader *reader, uint64_t start)
{
    char *block = swvi_table_get(&reader->blocks, start, 0);
    if (!block && (block = swvi_pool_alloc(&reader->pool, BLOCK_BYTES))) {
        swvi_file_read_range(reader->file, start, block, BLOCK_BYTES);
        swvi_table_put(&reader->pool, &reader->blocks, start, 0, block);
    }
    return block;
}

static bool read_text(const struct swvi_file_data *data, uint64_t address, char *text, size_t size)
{
    const char *block = NULL;
    if (address >= data->start + data->count * sizeof *data->words)
        return false;
    for (size_t i = 0; i < size; i++, address++) {
        if (!block || address % BLOCK_BYTES == 0)
            block = block_at((struct reader *)data, address - address % BLOCK_BYTES);
        if (!block)
            return false;
        if (!(text[i] = block[address % BLOCK_BYTES]))
            return true;
    }
    return false;
}

static bool is_function(const struct swvi_file_data *data, uint64_t address)
{
    struct file *file = ((const struct reader *)data)->file;
    return swvi_spans_next(&file->code, address, NULL) &&
           (swvi_file_starts_function(file, address) ||
            swvi_spans_next(&file->linkage.plt, address, NULL));
}

/* Relocations that are packed need nothing, since they keep their value in place. */
static void relocate(struct reader *reader, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(reader->file->binary.elf, header->sh_link), NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        const uint64_t *place = swvi_file_words(&reader->public, relocation.r_offset, 1);
        int index = (int)GELF_R_SYM(relocation.r_info);
        GElf_Sym symbol = {0};
        if (!place || (index && !gelf_getsym(symbols, index, &symbol)))
            continue;
        bool is_foreign = (index && symbol.st_shndx == SHN_UNDEF) ||
                          swvi_slot_kind(GELF_R_TYPE(relocation.r_info)) == SLOT_IFUNC;
        reader->words[place - reader->words] =
            is_foreign ? SWVI_IMPORTED : symbol.st_value + (uint64_t)relocation.r_addend;
    }
}

static struct extent writable_extent(Elf *elf)
{
    struct extent extent = {UINT64_MAX, 0};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
            continue;
        if (segment.p_vaddr < extent.base)
            extent.base = segment.p_vaddr & ~(uint64_t)7;
        if (segment.p_vaddr + segment.p_filesz > extent.end)
            extent.end = segment.p_vaddr + segment.p_filesz;
    }
    return extent;
}

/* A file with no variables, or too many, counts as empty. Returns false if memory ran out. */
static bool begin(struct reader *reader, struct file *file)
{
    Elf *elf = file->binary.elf;
    struct extent extent = writable_extent(elf);
    bool fits = extent.base < extent.end && extent.end - extent.base <= MAX_DATA_BYTES;
    size_t count = fits ? (extent.end - extent.base) / sizeof(uint64_t) : 0;
    *reader = (struct reader){.file = file};
    reader->words = calloc(count + 1, sizeof(uint64_t));
    if (!reader->words)
        return false;
    reader->public =
        (struct swvi_file_data){extent.base, reader->words, count, is_function, read_text};
    swvi_file_read_range(file, extent.base, reader->words, count * sizeof(uint64_t));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            header.sh_flags & SHF_ALLOC)
            relocate(reader, section, &header);
    }
    return true;
}

int swvi_file_list_builtins(struct file *file, const struct swvi_naming *naming,
                            swvi_builtin_fn *each, void *user)
{
    struct reader reader;
    if (!begin(&reader, file))
        return -ENOMEM;
    int error = naming->list_builtins(&reader.public, each, user);
    error = reader.pool.exhausted ? -ENOMEM : error;
    swvi_table_free(&reader.blocks);
    swvi_pool_free(&reader.pool);
    free(reader.words);
    return error;
}

int swvi_file_list_pointers(struct file *file, void (*each)(uint64_t address, void *user),
                            void *user)
{
    struct reader reader;
    if (!begin(&reader, file))
        return -ENOMEM;
    for (size_t i = 0; i < reader.public.count; i++)
        if (reader.words[i] && swvi_spans_next(&file->code, reader.words[i], NULL))
            each(reader.words[i], user);
    free(reader.words);
    return 0;
}
