#include "symbols/file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/arch.h"
#include "cfi/eh_frame.h"
#include "symbols/branch.h"
#include "symbols/debug_files.h"
#include "symbols/digest.h"
#include "symbols/merged.h"
#include "symbols/sectionless.h"
#include "symbols/sections.h"

bool swvi_descriptors_to_spare(const swv_resolver *resolver)
{
    enum {
        MOST = 256
    };
    struct rlimit limit;
    return resolver->file_count < MOST && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           resolver->file_count < limit.rlim_cur / 4;
}

static struct file *add_file(swv_resolver *resolver, struct build_id id, const char *path)
{
    struct pool *pool = &resolver->pool;
    struct file *file = swvi_pool_alloc(pool, sizeof *file);
    id.bytes = swvi_pool_copy(pool, id.bytes, id.size);
    path = swvi_intern(pool, path);
    if (!file || !id.bytes || !path)
        return NULL;
    *file = (struct file){.next = resolver->files, resolver, path, id, .debug_info.pool = pool};
    resolver->files = file;
    resolver->file_count++;
    return file;
}

struct file *swvi_file_for_image(swv_resolver *resolver, struct image *image, const char *path)
{
    struct file *file = resolver->files;
    while (file && !(swvi_same_file(&file->binary.status, &image->status) &&
                     swvi_same_build_id(file->build_id, image->build_id) &&
                     swvi_image_unchanged(&file->binary)))
        file = file->next;
    if (!file && (file = add_file(resolver, image->build_id, path))) {
        file->is_vdso = image->memory != NULL;
        swvi_sectionless_mend(image);
        if (!swvi_descriptors_to_spare(resolver))
            swvi_image_move_to_memory(image);
        file->binary = *image;
    } else {
        swvi_image_close(image);
    }
    return file;
}

struct file *swvi_file_for_build_id(swv_resolver *resolver, struct build_id id, const char *path)
{
    for (struct file *file = resolver->files; file; file = file->next)
        if (swvi_same_build_id(file->build_id, id))
            return file;
    return add_file(resolver, id, path);
}

static void forget_contents(struct file *file)
{
    swvi_debug_info_close(&file->debug_info);
    file->debug_info.pool = &file->resolver->pool;
    dwarf_end(file->shared_dwarf);
    dwarf_cfi_end(file->cfi);
    file->shared_dwarf = NULL;
    file->cfi = NULL;
    swvi_linkage_free(&file->linkage);
    swvi_table_free(&file->merged);
    swvi_table_free(&file->codeless);
    file->symtab.spans.count = file->code.count = file->starts.count = 0;
    file->symtab.stems.count = 0;
    file->has_symtab = false;
    swvi_image_close(&file->mini_debug);
    swvi_image_close(&file->shared_debug);
    swvi_image_close(&file->debug);
    swvi_image_close(&file->binary);
}

void swvi_file_close(struct file *file)
{
    forget_contents(file);
    free(file->symtab.spans.items);
    free(file->symtab.stems.items);
    free(file->code.items);
    free(file->starts.items);
    free(file->scratch.items);
    swvi_table_free(&file->locations);
    swvi_table_free(&file->exits);
    swvi_builtins_free(file->builtins);
}

/* Drops a binary that was overwritten in place, and all that was read from it. */
static bool drop_if_changed(struct file *file)
{
    if (!file->binary.elf || swvi_image_unchanged(&file->binary))
        return false;
    forget_contents(file);
    return true;
}

const struct linkage *swvi_file_exports(struct file *file)
{
    if (!file->linkage_read) {
        file->linkage_read = true;
        drop_if_changed(file);
        swvi_exports_read(&file->resolver->pool, &file->linkage, &file->binary);
    }
    return &file->linkage;
}

static void read_code_ranges(struct file *file, Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            (void)PUSH(&file->resolver->pool, file->code,
                       (struct span){.start = header.sh_addr, header.sh_addr + header.sh_size});
    }
    swvi_spans_index(&file->code);
}

/* Reads the search table of .eh_frame_hdr, in the encoding that every linker writes. */
static void read_search_table(struct file *file)
{
    static const uint8_t encoding[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                       DW_EH_PE_datarel | DW_EH_PE_sdata4};
    GElf_Shdr header;
    Elf_Scn *section = swvi_image_section(&file->binary, ".eh_frame_hdr", &header);
    Elf_Data *data = elf_getdata(section, NULL);
    if (!section || !data || data->d_size < 12 || memcmp(data->d_buf, encoding, 4) != 0)
        return;
    for (size_t at = 12; at + 8 <= data->d_size; at += 8) {
        int32_t offset;
        memcpy(&offset, (const char *)data->d_buf + at, 4);
        (void)PUSH(&file->resolver->pool, file->starts, header.sh_addr + (uint64_t)offset);
    }
}

static void read_unwind_entries(struct file *file)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(swvi_image_section(&file->binary, ".eh_frame", &header), NULL);
    if (!data || !data->d_buf)
        return;
    struct swvi_section section = {
        .data = data->d_buf, .size = data->d_size, .address = header.sh_addr};
    struct swvi_fde fde;
    for (size_t offset = 0; swvi_eh_next_fde(&section, &offset, &fde) == 1;)
        (void)PUSH(&file->resolver->pool, file->starts, fde.start);
}

static void read_function_starts(struct file *file)
{
    GElf_Shdr header;
    read_search_table(file);
    if (!file->starts.count)
        read_unwind_entries(file);
    swvi_sort_by_key(file->starts.items, file->starts.count, sizeof(uint64_t));
    /* Without .eh_frame, libdw would read the whole file, and libelf leak what it had read. */
    if (swvi_image_section(&file->binary, ".eh_frame", &header))
        file->cfi = dwarf_getcfi_elf(file->binary.elf);
}

/* How many entries of .eh_frame begin at or before the address. */
static size_t starts_up_to(const struct file *file, uint64_t address)
{
    return swvi_count_below(file->starts.items, file->starts.count, sizeof address, address + 1);
}

static bool is_listed_start(const struct file *file, uint64_t address)
{
    size_t count = starts_up_to(file, address);
    return count && file->starts.items[count - 1] == address;
}

/*
 * Prefers the alias __vdso_clock_gettime to clock_gettime. The plain name, called by libc's
 * clock_gettime, would look like recursion.
 */
static void prefer_vdso_prefix(struct file *file)
{
    for (size_t i = 0; i < file->symtab.spans.count; i++) {
        struct symbol *symbol = file->symtab.spans.items[i].item;
        symbol->rank = symbol->linker_name[0] != '_';
    }
}

/* An entry point of the vDSO is often one jump to its body, which has no symbol. */
static void name_vdso_bodies(struct file *file)
{
    enum {
        LONGEST_ENTRY = 16
    };
    for (size_t i = 0, count = file->symtab.spans.count; i < count; i++) {
        struct symbol body = *(struct symbol *)file->symtab.spans.items[i].item;
        uint8_t code[LONGEST_ENTRY];
        if (body.size > sizeof code || !swvi_image_read(&file->binary, body.start, code, body.size))
            continue;
        for (size_t at = 0, size = body.size; at < size; at++) {
            struct branch jump;
            if (!swvi_branch_decode(code + at, size - at, body.start + at, &jump) ||
                at + jump.size != size || jump.is_call || !is_listed_start(file, jump.target))
                continue;
            size_t next = starts_up_to(file, jump.target);
            if (next == file->starts.count)
                break;
            body.start = jump.target;
            body.size = file->starts.items[next] - jump.target;
            body.rank += 2; /* ranks below any symbol that the body has itself */
            swvi_symtab_add(&file->resolver->pool, &file->symtab, &body);
            break;
        }
    }
}

static void read_symbols(struct file *file, const struct image *image, const char *path)
{
    long count = swvi_symtab_read(&file->resolver->pool, &file->symtab, image);
    if (count < 0)
        swvi_resolver_warn(file->resolver, path,
                           "its symbol table is corrupt, so names are missing");
    file->has_symtab |= count > 0;
}

static bool has_dwarf(const struct image *image)
{
    GElf_Shdr header;
    return swvi_image_section(image, ".debug_info", &header) ||
           swvi_image_section(image, ".zdebug_info", &header);
}

/*
 * Returns NULL if the DWARF is corrupt. libdw runs past the end of a string section that lacks its
 * last NUL, so that is checked here.
 */
static Dwarf *begin_dwarf(struct image *image)
{
    static const char *const names[] = {".debug_str", ".debug_line_str", ".zdebug_str",
                                        ".zdebug_line_str"};
    swvi_sections_prepare(image);
    Dwarf *dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    for (size_t i = 0; dwarf && i < ARRAY_LENGTH(names); i++) {
        GElf_Shdr header;
        const Elf_Data *data = elf_getdata(swvi_image_section(image, names[i], &header), NULL);
        if (data && data->d_buf && data->d_size && ((const char *)data->d_buf)[data->d_size - 1]) {
            dwarf_end(dwarf);
            return NULL;
        }
    }
    return dwarf;
}

/* Returns false if the DWARF must not be used. */
static bool join_shared_dwarf(struct file *file, Dwarf *dwarf, const char *path)
{
    const char *link;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id);
    if (size <= 0)
        return true;
    if (swvi_shared_debug_file_open(file->resolver, link, path, (struct build_id){id, (size_t)size},
                                    &file->shared_debug)) {
        file->shared_dwarf = begin_dwarf(&file->shared_debug);
        if (!file->shared_dwarf)
            swvi_resolver_warn(file->resolver, path, "its dwz file is corrupt, and is not used");
        swvi_image_detach(&file->shared_debug);
    }
    if (file->shared_dwarf) {
        dwarf_setalt(dwarf, file->shared_dwarf);
        return true;
    }
    /*
     * If we set no dwz file, libdw opens whatever file has the name, without checking its build ID.
     * That file is not the right one, or we would have found it.
     */
    if (dwarf_getalt(dwarf))
        return false;
    swvi_resolver_warn(file->resolver, path,
                       "its dwz file is missing, so inlined frames are missing");
    return true;
}

static void read_dwarf(struct file *file, struct image *image, const char *path)
{
    Dwarf *dwarf = begin_dwarf(image);
    if (!dwarf)
        swvi_resolver_warn(file->resolver, path,
                           "its debug information is corrupt, and is not used");
    else if (join_shared_dwarf(file, dwarf, path))
        swvi_debug_info_open(&file->debug_info, &file->resolver->pool, dwarf, &file->code,
                             &file->symtab);
    else
        dwarf_end(dwarf);
}

static void read_binary(struct file *file)
{
    if (!swvi_image_whole(&file->binary))
        swvi_resolver_warn(file->resolver, file->path, "the file is cut short or corrupt");
    read_symbols(file, &file->binary, file->path);
    read_function_starts(file);
    if (file->is_vdso) {
        prefer_vdso_prefix(file);
        name_vdso_bodies(file);
    }
    swvi_imports_read(&file->resolver->pool, &file->linkage, &file->binary, &file->symtab);
}

static void read_mini_debug(struct file *file)
{
    int error = swvi_mini_debug_open(&file->binary, &file->mini_debug);
    if (!error)
        read_symbols(file, &file->mini_debug, file->path);
    else if (error != -ENOENT)
        swvi_resolver_warn(file->resolver, file->path,
                           "its MiniDebugInfo is corrupt, and is not used");
}

static void read_contents(struct file *file)
{
    if (file->binary.elf)
        read_binary(file);
    if (!has_dwarf(&file->binary))
        file->debug_path = swvi_debug_file_open(file->resolver, &file->binary, file->path,
                                                file->build_id, &file->debug);
    struct image *source = file->debug.elf ? &file->debug : &file->binary;
    read_code_ranges(file, source->elf);
    if (file->debug.elf)
        read_symbols(file, &file->debug, file->debug_path);
    if (has_dwarf(source))
        read_dwarf(file, source, file->debug.elf ? file->debug_path : file->path);
    file->debug_info.linker_can_merge = swvi_linker_can_merge(source);
    if (file->debug.elf)
        swvi_image_detach(&file->debug);
    if (!file->has_symtab)
        read_mini_debug(file);
    swvi_spans_index(&file->symtab.spans);
}

void swvi_file_load(struct file *file)
{
    if (file->loaded)
        return;
    file->loaded = true;
    swvi_file_exports(file);
    drop_if_changed(file);
    read_contents(file);
    if (drop_if_changed(file))
        read_contents(file);
    if (!file->binary.elf && !file->debug.elf)
        swvi_resolver_warn(file->resolver, file->path, FILE_IS_LOST);
}

/* A symbol with no size covers the entry of .eh_frame that begins with it. */
static struct symbol *symbol_at(struct file *file, uint64_t address)
{
    struct symbol *symbol = swvi_symtab_find(&file->symtab, address);
    size_t count = symbol ? 0 : starts_up_to(file, address);
    if (!count)
        return symbol;
    symbol = swvi_symtab_find(&file->symtab, file->starts.items[count - 1]);
    Dwarf_Frame *frame;
    if (!symbol || symbol->size || dwarf_cfi_addrframe(file->cfi, address, &frame) != 0)
        return NULL;
    free(frame);
    return symbol;
}

/* Returns the symbol of the function at the address, or NULL, and fills in what that tells. */
static struct symbol *find_function(struct file *file, uint64_t address, struct location *location)
{
    struct symbol *symbol = symbol_at(file, address);
    location->in_plt = swvi_spans_next(&file->linkage.plt, address, NULL) != NULL;
    location->is_cold = symbol && swvi_symbol_is_cold(symbol);
    if (location->function && (!symbol || location->is_cold))
        location->entry = swvi_scope_entry(location->function);
    else if (symbol)
        location->entry = swvi_symbol_entry(&file->symtab, symbol);
    if (location->entry && (!symbol || location->is_cold)) {
        struct symbol *owner = swvi_symtab_find(&file->symtab, location->entry);
        if (owner && owner->start == location->entry)
            symbol = owner;
    }
    return symbol;
}

static const char *name_function(struct file *file, const struct location *location,
                                 struct symbol *symbol)
{
    struct pool *pool = &file->resolver->pool;
    if (swvi_is_merged(file, symbol, location->function))
        return swvi_merged_name(file, symbol, location->function);
    if (symbol)
        return swvi_symtab_readable_name(pool, &file->symtab, symbol);
    if (location->function)
        return swvi_scope_name(&file->debug_info, location->function);
    return location->in_plt ? swvi_intern(pool, "[plt]") : NULL;
}

const struct location *swvi_file_lookup(struct file *file, uint64_t address)
{
    struct location *location = swvi_table_get(&file->locations, address, 0);
    if (location)
        return location;
    swvi_file_load(file);
    struct pool *pool = &file->resolver->pool;
    level_list *levels = &file->scratch;
    levels->count = 0;
    struct scope *function = swvi_debug_info_levels(&file->debug_info, address, levels);
    if (file->debug_info.problem)
        swvi_resolver_warn(file->resolver, file->debug_path ? file->debug_path : file->path,
                           file->debug_info.problem);
    size_t size = levels->count * sizeof(struct level);
    location = swvi_pool_alloc(pool, sizeof *location + size);
    if (!location || !size)
        return NULL;
    location->function = function;
    location->level_count = (uint32_t)levels->count;
    memcpy(location->levels, levels->items, size);
    struct symbol *symbol = find_function(file, address, location);
    location->levels[levels->count - 1].name = name_function(file, location, symbol);
    swvi_digest_levels(file, location, symbol);
    swvi_table_put(pool, &file->locations, address, 0, location);
    return location;
}

bool swvi_file_starts_function(struct file *file, uint64_t address)
{
    swvi_file_load(file);
    const struct symbol *symbol = swvi_symtab_find(&file->symtab, address);
    return (symbol && symbol->start == address) || is_listed_start(file, address);
}

bool swvi_file_same_unwind_entry(const struct file *file, uint64_t a, uint64_t b)
{
    size_t count = starts_up_to(file, a);
    return count && count == starts_up_to(file, b);
}

bool swvi_file_starts_fragment(struct file *file, uint64_t address)
{
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(file->cfi, address, &frame) != 0)
        return true;
    Dwarf_Op *rule;
    size_t length;
    bool is_entry = dwarf_frame_cfa(frame, &rule, &length) == 0 && length == 1 &&
                    rule->atom == DW_OP_bregx && rule->number == ARCH_SP &&
                    rule->number2 == swvi_entry_cfa_offset;
    free(frame);
    return !is_entry;
}

int swvi_file_inspect(swv_resolver *resolver, const char *path, struct swvi_file_report *report)
{
    *report = (struct swvi_file_report){0};
    swvi_resolver_enter(resolver);
    struct image image;
    int error = swvi_image_open(&image, path);
    struct file *file = error ? NULL : swvi_file_for_image(resolver, &image, path);
    if (file) {
        swvi_file_load(file);
        *report = (struct swvi_file_report){file->build_id.size > 0, file->has_symtab,
                                            swvi_debug_info_has_code(&file->debug_info),
                                            file->debug_path};
    }
    int shortage = swvi_resolver_leave(resolver);
    return error ? error : shortage;
}
