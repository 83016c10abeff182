#include "cli/unwind_survey.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "native/indexing/debug_frame.h"

/* A function is aligned to at most this, so a shorter gap may be no code at all. */
#define LONGEST_PADDING 64

static bool has_eh_frame_header(const struct swvi_elf_file *file)
{
    Elf64_Phdr header;
    for (size_t i = 0; i < file->header.e_phnum; i++)
        if (swvi_elf_file_read(file, file->header.e_phoff + i * sizeof header, &header,
                               sizeof header) &&
            header.p_type == PT_GNU_EH_FRAME)
            return header.p_filesz;
    return false;
}

/* The end of the entry that covers the address, or else the address. */
static uintptr_t covered_until(const struct swvi_fde_index *index, uintptr_t address)
{
    const struct swvi_fde_entry *entry = swvi_fde_index_find(index, address);
    uintptr_t end = entry ? index->base + entry->start + entry->length : 0;
    return end > address ? end : address;
}

static uintptr_t next_start(const struct swvi_fde_index *index, uintptr_t address, uintptr_t limit)
{
    const struct swvi_fde_entry *entry = swvi_fde_index_find(index, address);
    size_t next = entry ? (size_t)(entry - index->entries) + 1 : 0;
    uintptr_t start = next < index->count ? index->base + index->entries[next].start : limit;
    return start < limit ? start : limit;
}

static uint64_t bytes_in_gaps(const struct swvi_fde_index *a, const struct swvi_fde_index *b,
                              struct swvi_code_range range)
{
    uint64_t sum = 0;
    for (uintptr_t at = range.start, end; at < range.end; at = end) {
        end = covered_until(b, covered_until(a, at));
        if (end == at) {
            end = next_start(b, at, next_start(a, at, range.end));
            sum += end - at < LONGEST_PADDING ? 0 : end - at;
        }
    }
    return sum;
}

static bool holds_stubs(const struct swvi_elf_file *file, struct swvi_code_range range)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        const Elf64_Shdr *section = swvi_elf_file_section(file, names[i]);
        if (section && section->sh_addr == range.start)
            return true;
    }
    return false;
}

static void measure(const struct swvi_elf_file *file, const struct swvi_fde_index *debug_frame,
                    struct swvi_unwind_survey *survey)
{
    struct swvi_code_range *code;
    size_t count = swvi_elf_file_code(file, 0, &code);
    const Elf64_Shdr *header = swvi_elf_file_section(file, ".eh_frame");
    struct swvi_section section = {.address = header ? header->sh_addr : 0};
    struct swvi_fde_index eh_frame = {0};
    section.data = swvi_elf_file_contents(file, header, &section.size);
    if (section.data)
        swvi_fde_index_build(&eh_frame, &section, 0, code, count);
    survey->has_eh_frame = eh_frame.count;
    for (size_t i = 0; i < count; i++) {
        if (holds_stubs(file, code[i]))
            continue;
        survey->code_bytes += code[i].end - code[i].start;
        survey->undescribed_bytes += bytes_in_gaps(&eh_frame, debug_frame, code[i]);
    }
    free(eh_frame.entries);
    free((void *)section.data);
    free(code);
}

bool swvi_unwind_survey(const char *path, struct swvi_unwind_survey *survey)
{
    uint8_t id[MAX_BUILD_ID];
    struct swvi_binary_files files = {.build_id = id};
    if (!swvi_elf_file_open(&files.binary, path))
        return false;
    files.build_id_size = swvi_elf_file_build_id(&files.binary, id);
    swvi_debug_frame_find(&files, path);
    struct swvi_fde_index debug_frame;
    int error = swvi_debug_frame_index(&files, 0, &debug_frame);
    *survey = (struct swvi_unwind_survey){.has_sections = files.binary.section_count,
                                          .is_go = swvi_elf_file_is_go(&files.binary),
                                          .has_debug_frame = debug_frame.count,
                                          .debug_frame_is_unreadable = error == -EBADMSG};
    if (files.debug.fd >= 0)
        memcpy(survey->debug_path, files.debug_path, strlen(files.debug_path));
    if (survey->has_sections)
        measure(&files.binary, &debug_frame, survey);
    else
        survey->has_eh_frame = has_eh_frame_header(&files.binary);
    free(debug_frame.entries);
    free((void *)debug_frame.section.data);
    swvi_elf_file_close(&files.binary);
    swvi_elf_file_close(&files.debug);
    return true;
}
