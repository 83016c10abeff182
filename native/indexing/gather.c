#include "native/indexing/gather.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/descriptors.h"
#include "base/mapped_file.h"
#include "base/notes.h"
#include "native/indexing/debug_frame.h"

static const Elf64_Phdr *segment_at(const struct swvi_module *module, uintptr_t address,
                                    size_t length)
{
    return swvi_segment_find(module->headers, module->header_count, address - module->info.bias,
                             length);
}

/* Whether the file holds what the module has in memory there. */
static bool agrees_at(const struct swvi_elf_file *file, const struct swvi_module *module,
                      uintptr_t address, size_t length)
{
    const Elf64_Phdr *segment = segment_at(module, address, length);
    return segment &&
           swvi_elf_file_has(file,
                             segment->p_offset + (address - module->info.bias - segment->p_vaddr),
                             (const void *)address, length);
}

/* A path may lead to another file by now. Closes one that is not the module's. */
static bool keep_if_modules(struct swvi_elf_file *file, const struct swvi_module *module)
{
    const swv_module *info = &module->info;
    if (file->header.e_phnum == module->header_count &&
        swvi_elf_file_has(file, file->header.e_phoff, module->headers,
                          module->header_count * sizeof *module->headers) &&
        (!info->build_id_size ||
         agrees_at(file, module, (uintptr_t)info->build_id, info->build_id_size)))
        return true;
    swvi_elf_file_close(file);
    return false;
}

static void open_binary(struct swvi_elf_file *file, const struct swvi_module *module)
{
    bool is_program = (uintptr_t)module->headers == getauxval(AT_PHDR);
    if (swvi_elf_file_open(file, is_program ? "/proc/self/exe" : module->info.path) &&
        keep_if_modules(file, module))
        return;
    /* Without /proc, or if the loader was run as a command, that was not the program. */
    if (is_program && swvi_elf_file_open(file, (const char *)getauxval(AT_EXECFN)) &&
        keep_if_modules(file, module))
        return;
    const Elf64_Phdr *first = segment_at(module, module->info.start, 1);
    if (first && !first->p_offset && !(first->p_flags & PF_W) && swvi_may_make_rare_calls() &&
        swvi_elf_file_adopt(file, swvi_mapped_file_copy(module->info.start)))
        keep_if_modules(file, module);
}

/* Without a build ID, only the code itself shows that the file's unwind data is for this module. */
static bool has_same_code(const struct swvi_elf_file *file, const struct swvi_module *module)
{
    for (const Elf64_Phdr *each = module->headers; each < module->headers + module->header_count;
         each++)
        if (each->p_type == PT_LOAD && each->p_flags & PF_X &&
            !agrees_at(file, module, module->info.bias + each->p_vaddr, each->p_filesz))
            return false;
    return true;
}

static void index_memory(struct swvi_fde_index *index, const struct swvi_module *module,
                         uintptr_t address, size_t size)
{
    struct swvi_section section;
    struct swvi_code_range *code = calloc(module->header_count, sizeof *code);
    size_t count = 0;
    for (const Elf64_Phdr *each = module->headers;
         code && each < module->headers + module->header_count; each++) {
        uintptr_t start = module->info.bias + each->p_vaddr;
        if (each->p_type == PT_LOAD && each->p_flags & PF_X)
            code[count++] = (struct swvi_code_range){start, start + each->p_filesz};
    }
    if (count && swvi_module_segment(module, address, &section)) {
        size_t first = address - section.address;
        section.size = size < section.size - first ? first + size : section.size;
        section.has_our_index = true;
        swvi_fde_index_build(index, &section, first, code, count);
    }
    free(code);
}

/* Only a section header tells where .eh_frame ends, and without an .eh_frame_hdr where it is. */
static void index_eh_frame(struct swvi_fde_index *index, const struct swvi_module *module,
                           const struct swvi_binary_files *files)
{
    struct swvi_eh_header header;
    bool has_header = swvi_module_eh_header(module, &header) == 0;
    if (has_header && header.count)
        return;
    const Elf64_Shdr *section = swvi_elf_file_section(&files->binary, ".eh_frame");
    if (!section)
        section = swvi_elf_file_section(&files->debug, ".eh_frame");
    if (section)
        index_memory(index, module, module->info.bias + section->sh_addr, section->sh_size);
    else if (has_header)
        index_memory(index, module, header.eh_frame, SIZE_MAX);
}

/* The walk reads the code of an entry, so a file's word that there is code is not enough. */
static void keep_loaded_entries(struct swvi_supplement *supplement,
                                const struct swvi_module *module)
{
    struct swvi_fde_index *index = &supplement->debug_frame;
    size_t kept = 0;
    for (size_t i = 0; i < index->count; i++) {
        struct swvi_fde_entry entry = index->entries[i];
        const Elf64_Phdr *segment = segment_at(module, index->base + entry.start, entry.length);
        if (!segment || !(segment->p_flags & PF_X))
            continue;
        if (supplement->checks_code)
            entry.code_hash = swvi_supplement_hash_code(index, &entry);
        index->entries[kept++] = entry;
    }
    index->count = kept;
}

static void index_debug_frame(struct swvi_supplement *supplement, const struct swvi_module *module,
                              const struct swvi_binary_files *files)
{
    if (swvi_debug_frame_index(files, module->info.bias, &supplement->debug_frame) != 0)
        return;
    if (!module->info.build_id_size && !has_same_code(&files->binary, module))
        supplement->debug_frame.count = 0;
    supplement->checks_code = !module->info.build_id_size && !module->permanent;
    keep_loaded_entries(supplement, module);
}

struct swvi_supplement *swvi_supplement_gather(const struct swvi_module *module)
{
    if (module->info.start == getauxval(AT_SYSINFO_EHDR))
        return NULL;
    struct swvi_supplement *supplement = calloc(1, sizeof *supplement);
    struct swvi_binary_files *files = malloc(sizeof *files);
    if (supplement && files) {
        supplement->module_id = module->info.id;
        files->build_id = module->info.build_id;
        files->build_id_size = module->info.build_id_size;
        open_binary(&files->binary, module);
        swvi_debug_frame_find(files, module->info.path);
        index_eh_frame(&supplement->eh_frame, module, files);
        index_debug_frame(supplement, module, files);
        swvi_elf_file_close(&files->binary);
        swvi_elf_file_close(&files->debug);
    }
    free(files);
    if (supplement && (supplement->eh_frame.count || supplement->debug_frame.count))
        return supplement;
    swvi_supplement_free(supplement);
    return NULL;
}

void swvi_supplement_free(struct swvi_supplement *supplement)
{
    if (!supplement)
        return;
    free(supplement->eh_frame.entries);
    free(supplement->debug_frame.entries);
    free((void *)supplement->debug_frame.section.data);
    free(supplement);
}
