#include "symbols/object/functions.h"

#include <errno.h>

/* Where an FDE says which code it describes: after its length, and the distance to its CIE. */
#define FDE_START_OFFSET 8

static struct swvi_section section_of(const struct elf_bytes *object, const Elf64_Shdr *header)
{
    const char *bytes = elf_bytes_contents(object, header);
    if (!bytes || header->sh_flags & SHF_COMPRESSED)
        return (struct swvi_section){0};
    return (struct swvi_section){.data = (const uint8_t *)bytes, .size = header->sh_size};
}

void swvi_object_find_unwind_data(struct object_functions *functions,
                                  const struct elf_bytes *object)
{
    for (size_t i = 1; i < object->header.e_shnum; i++) {
        Elf64_Shdr section = elf_bytes_section(object, i);
        Elf64_Shdr target = elf_bytes_section(object, section.sh_info);
        const char *name = elf_bytes_name(object, &section);
        if (strcmp(name, ".eh_frame") == 0) {
            functions->eh_frame = section_of(object, &section);
            functions->eh_frame.address = section.sh_addr;
        } else if (strcmp(name, ".debug_frame") == 0) {
            functions->debug_frame = section_of(object, &section);
            functions->debug_frame.is_debug_frame = true;
        } else if (section.sh_type == SHT_RELA &&
                   strcmp(elf_bytes_name(object, &target), ".eh_frame") == 0) {
            functions->eh_relocations = section;
        }
    }
}

/*
 * Maps each relocated place in .eh_frame to the address that it stands for. The section itself is
 * left alone: it has no address, and its relative pointers might not reach all the code from one.
 */
static void read_targets(const struct elf_bytes *object, const Elf64_Shdr *table, struct pool *pool,
                         struct table *targets)
{
    Elf64_Shdr symbols = elf_bytes_section(object, table->sh_link);
    Elf64_Rela entry;
    Elf64_Sym symbol;
    for (size_t i = 0; elf_bytes_entry(object, table, i, &entry, sizeof entry); i++)
        if (elf_bytes_entry(object, &symbols, ELF64_R_SYM(entry.r_info), &symbol, sizeof symbol) &&
            !swvi_table_get(targets, entry.r_offset, 0))
            swvi_table_put(pool, targets, entry.r_offset, 0,
                           (void *)(symbol.st_value + (uint64_t)entry.r_addend));
}

static void add(struct object_functions *functions, struct file *file,
                const struct object_function *function)
{
    const struct span *code = swvi_spans_next(&file->code, function->start, NULL);
    if (code && function->start < function->end && function->end <= code->end)
        (void)PUSH(&file->resolver->pool, functions->list, *function);
}

/* `targets` is NULL if the FDEs hold their addresses themselves. */
static int add_fdes(struct object_functions *functions, struct file *file,
                    const struct swvi_section *section, const struct table *targets)
{
    struct object_function function = {.section = section};
    struct swvi_fde *fde = &function.fde;
    int found;
    for (size_t at = 0, end = 0; (found = swvi_eh_next_fde(section, &end, fde)) > 0; at = end) {
        for (size_t next; (next = swvi_eh_record_end(section, at)) && next < end;)
            at = next; /* past a CIE */
        if (targets)
            fde->start = (uintptr_t)swvi_table_get(targets, at + FDE_START_OFFSET, 0);
        function.start = fde->start;
        function.end = fde->start + fde->length;
        add(functions, file, &function);
    }
    return found < 0 ? -EBADMSG : 0;
}

/* Sorts the functions from `sure` on in among those before, and drops any that overlap another. */
static void merge(struct object_functions *functions, size_t sure)
{
    struct object_function *all = functions->list.items;
    size_t count = sure, kept = 0;
    for (size_t i = sure; i < functions->list.count; i++) {
        size_t below = swvi_count_below(all, sure, sizeof *all, all[i].end);
        if (!below || all[below - 1].end <= all[i].start)
            all[count++] = all[i];
    }
    swvi_sort_by_key(all, count, sizeof *all);
    for (size_t i = 0; i < count; i++)
        if (!kept || all[kept - 1].end <= all[i].start)
            all[kept++] = all[i];
    functions->list.count = kept;
}

int swvi_object_list_functions(struct object_functions *functions, const struct elf_bytes *object,
                               struct file *file)
{
    struct table targets = {0};
    read_targets(object, &functions->eh_relocations, &file->resolver->pool, &targets);
    int error = add_fdes(functions, file, &functions->eh_frame,
                         functions->eh_relocations.sh_size ? &targets : NULL);
    swvi_table_free(&targets);
    merge(functions, 0);

    size_t sure = functions->list.count;
    if (!error)
        error = add_fdes(functions, file, &functions->debug_frame, NULL);
    merge(functions, sure);

    sure = functions->list.count;
    for (size_t i = 0; i < file->symtab.spans.count; i++) {
        const struct symbol *symbol = file->symtab.spans.items[i].item;
        add(functions, file,
            &(struct object_function){.start = symbol->start, symbol->start + symbol->size});
    }
    merge(functions, sure);
    return error;
}
